/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A session is one recording. It owns everything below, and frees it only
 * after mt_session_stop() has removed its hooks and waited for their handlers.
 *
 * Handlers run in three kinds of context:
 *  - uprobe handlers and holds may sleep;
 *  - tracepoints, kretprobe returns and perf samples may not;
 *  - kretprobe entries count as NMIs where the kernel lacks ftrace, so they
 *    take no lock and allocate nothing.
 */
#ifndef MEMTRACE_H
#define MEMTRACE_H

#undef pr_fmt
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/hashtable.h>
#include <linux/irq_work.h>
#include <linux/kref.h>
#include <linux/path.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>
#include <linux/wait.h>
#include <linux/workqueue.h>
#include <memtrace/device.h>
#include <memtrace/memo.h>
#include <memtrace/sample.h>

#include "arch/x86.h"
#include "compat.h"

struct mt_ring {
	struct mt_ring_head *shared;
	const u64 *tail; /* the reader's: any value is possible */
	u64 head;
	u64 last_time;
	u64 stuck_tail; /* one more than the tail at which a writer gave up waiting */
	u32 size;
	bool reader_woken;
};

#define MT_RULE_CACHE_BITS 12

struct mt_stack_cache {
	struct mt_frames frames;
	struct mt_memos memos;
	struct {
		u64 key;
		struct mt_rule rule;
	} rules[1 << MT_RULE_CACHE_BITS];
	u64 hashes[MT_STACK_SLOTS];
	u64 copy[MT_MAX_COPY_BYTES / sizeof(u64)];
};

enum { MT_CLOCK_COUNTER, MT_FAULT_COUNTER, MT_NR_COUNTERS };

/* Written only by its own CPU, with interrupts off. */
struct mt_cpu {
	struct mt_ring ring;
	unsigned int number;
	bool has_untold_losses;
	u64 lost[MT_NR_LOSSES];
	u64 told[MT_NR_LOSSES];
	u64 traps, trap_time; /* estimates, so a handler that migrates may race for these two */
	struct mt_stack_cache stacks;
	struct perf_event *counters[MT_NR_COUNTERS]; /* these belong to sampling.c */
};

/* One version of a file that a traced process has mapped as code. */
struct mt_object {
	struct hlist_node node;
	struct path path;
	struct inode *inode;
	struct timespec64 mtime;
	loff_t size;
	u64 last_mapped; /* under the tables lock */
	u32 id;
	u32 nr_rows;
	struct mt_row *rows;
	bool ready; /* the reader has dealt with it; publishes the rows */
};

struct mt_kretprobe {
	struct kretprobe probe;
	struct mt_session *session; /* NULL unless registered */
};

struct mt_kretprobe_call {
	struct mt_session *session;
	unsigned long saved[2];
};

enum { MT_NR_SYSCALLS = 4, MT_CODE_KRETPROBE = MT_NR_SYSCALLS, MT_OOM_KRETPROBE, MT_NR_KRETPROBES };

#define MT_GENERATION_BITS 10

struct mt_session {
	/* Fixed once @ready is set. */
	struct mt_setup setup;
	struct mt_cpu **cpus;
	struct mt_ring_tail *tails;
	struct mt_sampled_set *sampled;
	struct pid *reader;
	const struct mm_struct *reader_mm; /* only compared */
	struct pid_namespace *pid_ns;
	bool ready;
	bool stopped;
	bool unprobed; /* for good */
	struct mt_cgroup cgroup;
	size_t cgroup_length; /* publishes the path */

	/* Held by every ioctl but BEAT and RESUME, which must get through while others wait. */
	struct mutex lock;
	struct kref ref;
	struct list_head node;
	struct mt_failure failure;
	bool started;
	unsigned int nr_tracepoints;
	struct mt_kretprobe kretprobes[MT_NR_KRETPROBES];
	struct delayed_work counter_work;
	struct list_head batches;
	unsigned int nr_probes;
	size_t rows_bytes;

	struct irq_work wake_work;
	wait_queue_head_t reader_wait, task_wait;
	unsigned long last_beat;
	u64 resumed_until;
	bool urgent;
	bool unprobing; /* the reader is waiting for uprobe handlers, so they must not wait for it */

	/* Guards changes to what follows, never from an interrupt. Lookups use RCU. */
	spinlock_t tables_lock;
	unsigned int nr_targets, nr_threads, nr_spare_holds;
	struct list_head spare_holds;
	DECLARE_HASHTABLE(targets, 10);
	DECLARE_HASHTABLE(threads, 10);
	DECLARE_HASHTABLE(objects, 10);
	struct mt_object *objects_by_id[MT_MAX_OBJECTS];

	atomic_t last_generation;
	u32 generations[1 << MT_GENERATION_BITS];
};

/* session.c */
extern struct list_head mt_sessions; /* RCU */
struct mt_session *mt_session_create(void);
int mt_session_setup(struct mt_session *session, struct mt_setup *setup);
int mt_session_attach(struct mt_session *session, const struct mt_attach *attach);
int mt_session_start(struct mt_session *session);
void mt_session_stop(struct mt_session *session);
void mt_session_close(struct mt_session *session);
void mt_session_put(struct mt_session *session);
int mt_hook_failed(struct mt_session *session, const char *hook, int err);

static inline bool mt_traces_machine(const struct mt_session *session)
{
	return session->setup.flags & MT_SETUP_MACHINE;
}

static inline bool mt_traces_heap(const struct mt_session *session)
{
	return session->setup.flags & MT_SETUP_HEAP && !READ_ONCE(session->unprobed);
}

/* ring.c */
size_t mt_ring_area(u32 size);
int mt_ring_init(struct mt_ring *ring, u32 size, const u64 *tail);
void mt_ring_free(struct mt_ring *ring);
bool mt_ring_write(struct mt_ring *ring, struct mt_event *event);

static inline u32 mt_ring_room(const struct mt_ring *ring)
{
	/* Pairs with the reader's release: it is done with the bytes before the tail. */
	u64 used = ring->head - smp_load_acquire(ring->tail);

	return used > ring->size ? 0 : ring->size - used;
}

static inline bool mt_ring_needs_draining(const struct mt_ring *ring)
{
	return mt_ring_room(ring) < ring->size - ring->size / 4;
}

/* Enough for a stack's addresses and the records around them. */
#define MT_EVENT_ROOM (4U << 10)

/* The last quarter is kept for the writers that cannot wait. */
static inline bool mt_ring_is_roomy(const struct mt_ring *ring)
{
	return mt_ring_room(ring) >= ring->size / 4 + MT_EVENT_ROOM + MT_MAX_COPY_BYTES;
}

/* For a reader that beats but is stuck, perhaps on a file that the waiting process serves. */
#define MT_LONGEST_WAIT (120 * HZ)

/* emit.c */
void mt_event_init(struct mt_event *event, enum mt_type type, const struct mt_session *session,
		   struct task_struct *task);
bool mt_emit(struct mt_session *session, struct mt_event *event, struct mt_cursor *stack,
	     enum mt_loss loss);
bool mt_emit_waiting(struct mt_session *session, struct mt_event *event, struct mt_cursor *stack,
		     enum mt_loss loss);
void mt_count_loss(struct mt_session *session, enum mt_loss loss);
void mt_sum_losses(struct mt_session *session, u64 *lost);
bool mt_may_wait(const struct mt_session *session);

/* stacks.c */
u64 mt_stack_write(struct mt_session *session, struct mt_cpu *cpu, struct mt_cursor *cursor,
		   const struct mt_event *owner);
void mt_stacks_invalidate(struct mt_session *session, const struct mm_struct *mm);

/* objects.c */
bool mt_is_trampoline(u64 address);
u32 mt_object_id(struct mt_session *session, struct vm_area_struct *vma, bool create);
struct mt_object *mt_object_by_id(struct mt_session *session, u32 id);
struct mt_object *mt_object_by_inode(struct mt_session *session, const struct inode *inode);
bool mt_object_is_current(const struct mt_object *object);
int mt_object_open(struct mt_session *session, u32 id);
int mt_object_set_rows(struct mt_session *session, const struct mt_rows *request);
int mt_object_forget(struct mt_session *session, const struct mt_forget *request);
int mt_objects_init(struct mt_session *session);
void mt_objects_free(struct mt_session *session);

/* targets.c */
bool mt_traces(struct mt_session *session, struct task_struct *task);
bool mt_traces_mm(struct mt_session *session, const struct mm_struct *mm);
bool mt_has_target(struct mt_session *session, const struct pid *pid);
int mt_target_add(struct mt_session *session, struct pid *pid, const struct mm_struct *mm,
		  gfp_t gfp);
int mt_targets_set_cgroup(struct mt_session *session, const struct mt_cgroup *cgroup);
void mt_target_adopt(struct mt_session *session);
void mt_target_set_mm(struct mt_session *session, struct task_struct *task);
void mt_target_remove(struct mt_session *session, struct pid *pid);
void mt_targets_free(struct mt_session *session);

/* tasks.c */
int mt_tasks_start(struct mt_session *session);
void mt_tasks_stop(struct mt_session *session);
int mt_task_attach(struct mt_session *session, struct pid *pid, bool at_exec);

/* syscalls.c */
int mt_kretprobe_register(struct mt_session *session, struct mt_kretprobe *kretprobe,
			  const char *symbol, kretprobe_handler_t on_entry,
			  kretprobe_handler_t on_return, int max_active);
void mt_kretprobes_stop(struct mt_session *session);
u64 mt_kretprobe_misses(const struct mt_kretprobe *kretprobe);
struct mt_kretprobe_call *mt_kretprobe_call(struct kretprobe_instance *instance);
struct mt_kretprobe_call *mt_kretprobe_enter(struct kretprobe_instance *instance);
int mt_syscalls_start(struct mt_session *session);

/* oom.c */
void mt_oom_start(struct mt_session *session);

/* sampling.c */
void mt_sampling_init(struct mt_session *session);
int mt_sampling_start(struct mt_session *session);
void mt_sampling_stop(struct mt_session *session);

/* probes.c */
int mt_probes_add(struct mt_session *session, const struct mt_probes *request);
int mt_probes_spread(struct mt_session *session);
void mt_probes_costs(struct mt_session *session, struct mt_costs *costs);
void mt_probes_forget(struct mt_session *session, const struct mt_object *object);
void mt_probes_stop(struct mt_session *session);

/* An allocator call that has yet to return. */
struct mt_call {
	struct mt_probe probe;
	u64 sp, return_address;
	u64 size, old, result_at;
	u64 began; /* 0 unless this call is being timed */
	bool nested; /* within another call to the same pool */
	bool old_released;
	bool unsampled;
};

#define MT_MAX_CALLS 12

/* Changed only by the thread itself. Its interrupts may read the calls. */
struct mt_thread {
	struct hlist_node node;
	struct rcu_head rcu;
	const struct task_struct *task;
	struct mt_sampler sampler;
	struct {
		u64 address, sp, return_address, file_offset;
		u16 pool;
	} last_release;
	unsigned int nr_calls, nr_recorded;
	struct mt_call calls[MT_MAX_CALLS];
};

/* threads.c */
struct mt_thread *mt_thread_find(struct mt_session *session);
struct mt_thread *mt_thread_create(struct mt_session *session);
void mt_thread_remove(struct mt_session *session);
void mt_threads_free(struct mt_session *session);
u64 mt_real_return_address(u64 slot, u64 word);

enum mt_call_mode {
	MT_CALL_RECORD,
	MT_CALL_SKIPPABLE, /* the caller can do without the return probe */
	MT_CALL_MUTED,
};

/* calls.c */
bool mt_call_acquire(struct mt_session *session, struct mt_thread *thread,
		     const struct mt_probe *probe, struct pt_regs *regs, enum mt_call_mode mode);
void mt_call_return(struct mt_session *session, struct mt_thread *thread, struct pt_regs *regs,
		    bool returned);
void mt_call_release(struct mt_session *session, struct mt_thread *thread,
		     const struct mt_probe *probe, struct pt_regs *regs);

/* annotations.c */
void mt_annotate(struct mt_session *session, enum mt_type type, struct pt_regs *regs);

/* holds.c */
void mt_hold(struct mt_session *session, enum mt_hold_reason reason);
void mt_hold_on_return(struct mt_session *session, u32 object);
void mt_holds_resume(struct mt_session *session, u64 time);
int mt_holds_refill(struct mt_session *session);
void mt_holds_stop(struct mt_session *session);

#endif
