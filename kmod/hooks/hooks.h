/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The layer that hears of what traced processes do. Its files are listed here
 * from the lowest, and each calls only those before it.
 *
 * Handlers run in three kinds of context:
 *  - uprobe handlers and holds may sleep;
 *  - tracepoints, kretprobe returns and perf samples may not;
 *  - kretprobe entries count as NMIs where the kernel lacks ftrace, so they
 *    take no lock and allocate nothing.
 *
 * Functions that an ioctl reaches run one at a time, except those of RESUME
 * and BEAT. Each mt_*_stop() undoes however much of its
 * start succeeded, and waits for the handlers. Only mt_holds_stop() does not wait:
 * a held process wakes in its own time, which is why a hold has a reference.
 */
#ifndef MT_HOOKS_H
#define MT_HOOKS_H

#include <linux/kref.h>
#include <linux/workqueue.h>

#include "stacks/stacks.h"

/* targets.c: which processes are traced. */
struct mt_targets {
	struct pid *reader;
	const struct mm_struct *reader_mm; /* only compared */
	struct pid_namespace *pid_ns; /* the reader's, which its pid keeps alive */
	bool has_launched; /* a command, and so all targets are it or its descendants */
	bool whole_machine; /* and then the table stays empty */
	struct mt_cgroups cgroups;
	unsigned long *joined; /* a bit for each pid; NULL unless a v1 hierarchy is followed */
	size_t cgroup_length; /* of the path; it publishes the two above */
	spinlock_t lock;
	unsigned int count;
	DECLARE_HASHTABLE(by_pid, MT_TABLE_BITS);
	DECLARE_HASHTABLE(by_mm, MT_TABLE_BITS); /* searched with the lock held */
};

/* Current becomes the reader. */
void mt_targets_init(struct mt_targets *targets);
void mt_targets_free(struct mt_targets *targets);
int mt_targets_set_cgroups(struct mt_targets *targets, const struct mt_cgroups *cgroups);
/* These two keep track of who is in a v1 cgroup. They take no lock. */
void mt_targets_note_move(struct mt_targets *targets, struct task_struct *task, u32 hierarchy,
			  const char *path);
void mt_targets_note_fork(struct mt_targets *targets, struct task_struct *parent,
			  struct task_struct *child);
bool mt_has_target(struct mt_targets *targets, const struct pid *pid);
bool mt_traces(struct mt_targets *targets, struct task_struct *task);
/* Whether current is in a process that was attached to for its next exec. */
bool mt_is_launched(struct mt_targets *targets);
/* Whether @mm should get breakpoints. The caller may be anyone: the reader, a debugger. */
bool mt_traces_mm(struct mt_targets *targets, const struct mm_struct *mm);
/* With no @mm, the process is traced from its next exec on. */
int mt_target_add(struct mt_targets *targets, struct pid *pid, const struct mm_struct *mm,
		  gfp_t gfp);
/* Add current if it is in the cgroup. */
int mt_target_adopt(struct mt_targets *targets);
void mt_target_set_mm(struct mt_targets *targets, struct task_struct *task);
void mt_target_remove(struct mt_targets *targets, struct pid *pid);

/* sampled.c: the sampled blocks that are live, as memtrace/sample.h keeps them. */
struct mt_sampled *mt_sampled_create(void);
/* These two take NULL too. */
void mt_sampled_stop(struct mt_sampled *sampled);
void mt_sampled_free(struct mt_sampled *sampled);
/* Of current's address space, and valid as long as that. May sleep, and return NULL. */
struct mt_space *mt_sampled_space(struct mt_sampled *sampled);
void mt_space_add_block(struct mt_space *space, u16 pool, u64 address);
/* Remove it, and return whether it may have been there. */
bool mt_space_take_block(struct mt_space *space, u16 pool, u64 address);

/* In the order of registering: releases first, so that nothing is seen mapped but not unmapped. */
enum mt_kretprobe_id {
	MT_SHMDT_KRETPROBE,
	MT_MUNMAP_KRETPROBE,
	MT_MREMAP_KRETPROBE,
	MT_BRK_KRETPROBE,
	MT_MMAP_KRETPROBE,
	MT_NR_SYSCALLS,
	MT_CODE_KRETPROBE = MT_NR_SYSCALLS,
	MT_OOM_KRETPROBE,
	MT_NR_KRETPROBES,
};

struct mt_kretprobe {
	struct kretprobe probe;
	struct mt_tracer *tracer; /* NULL unless registered */
};

enum mt_counter { MT_CLOCK_COUNTER, MT_FAULT_COUNTER, MT_NR_COUNTERS };

struct mt_cpu {
	u64 traps;
	u64 trap_time; /* an estimate, so a handler that migrates may race for it */
	struct perf_event *counters[MT_NR_COUNTERS];
};

/*
 * tracer.c: all that one recording's handlers use. The session has a reference,
 * and drops it once every hook is stopped. Each hold has another.
 */
struct mt_tracer {
	struct kref ref;

	/* Fixed before any hook starts. */
	struct mt_setup setup;
	struct mt_cpu __percpu *cpus;
	struct mt_sampled *sampled; /* NULL unless the heap is sampled */

	struct mt_rings rings;
	struct mt_walker walker;
	struct mt_threads threads;
	struct mt_targets targets;

	struct mt_failure failure;
	struct mt_kretprobe kretprobes[MT_NR_KRETPROBES];
	unsigned int nr_tracepoints;
	struct delayed_work counter_work;
	struct mt_kmem *kmem; /* NULL unless the kernel's memory has been asked for */

	struct list_head batches;
	unsigned int nr_probes;
	bool probes_changing; /* the reader is waiting for uprobe handlers */
	bool probes_stopped; /* for good */

	/* In jiffies: a second past the last headway with probes or rows, and with scans. */
	unsigned long loading_until, scanning_until;
	u64 resumed_until;
	u64 overdue_hold; /* the time of one that got no answer. None is waited for until it has */
	spinlock_t holds_lock; /* guards the next two */
	struct list_head spare_holds;
	unsigned int nr_spare_holds;

	struct mt_objects objects;
};

struct mt_tracer *mt_tracer_create(void);
void mt_tracer_configure(struct mt_tracer *tracer, const struct mt_setup *setup);
/* Fills in the results in @tracer->setup. */
int mt_tracer_allocate(struct mt_tracer *tracer);
void mt_tracer_put(struct mt_tracer *tracer);
/* Note the hook's name for MT_IOC_FAILURE, and return @err. */
int mt_hook_failed(struct mt_tracer *tracer, const char *hook, int err);

static inline bool mt_traces_heap(const struct mt_tracer *tracer)
{
	return tracer->setup.flags & MT_SETUP_HEAP && !READ_ONCE(tracer->probes_stopped);
}

/* emit.c. Texts are left for the caller, since most events have none. */
void mt_event_init(struct mt_event *event, enum mt_type type, const struct mt_tracer *tracer,
		   struct task_struct *task);
/* Write @event, with current's user stack from @stack if that is given, or else count a @loss. */
bool mt_emit(struct mt_tracer *tracer, struct mt_event *event, struct mt_cursor *stack,
	     enum mt_loss loss);
/* With interrupts off and no stack. It fails if the ring is locked, and counts no loss. */
bool mt_try_emit(struct mt_tracer *tracer, struct mt_event *event);
/* As mt_emit(), but it first sleeps until there is room, for MT_LONGEST_WAIT at most. */
bool mt_emit_waiting(struct mt_tracer *tracer, struct mt_event *event, struct mt_cursor *stack,
		     enum mt_loss loss);

static inline struct mt_text mt_task_name(const char *comm)
{
	return (struct mt_text){ comm, strnlen(comm, TASK_COMM_LEN) };
}

/* kretprobes.c */
struct mt_kretprobe_spec {
	const char *symbol;
	kretprobe_handler_t on_entry, on_return;
};

/* What an entry handler returns. */
enum { MT_FOLLOW_CALL, MT_IGNORE_CALL };

/* What an entry handler leaves for its return handler. */
struct mt_kretprobe_call {
	struct mt_tracer *tracer;
	union {
		unsigned long old_break;
		struct vm_area_struct *vma;
		struct {
			struct task_struct *victim;
			struct mem_cgroup *memcg;
		} oom;
	};
};

int mt_kretprobe_register(struct mt_tracer *tracer, enum mt_kretprobe_id id,
			  const struct mt_kretprobe_spec *spec, int max_active);
void mt_kretprobes_stop(struct mt_tracer *tracer);
void mt_kretprobes_add_misses(const struct mt_tracer *tracer, u64 *lost);
/* For entry handlers. Returns NULL if unregistering has begun. */
struct mt_kretprobe_call *mt_kretprobe_enter(struct kretprobe_instance *instance);
/* The same, but also NULL if current is not traced. */
struct mt_kretprobe_call *mt_kretprobe_enter_traced(struct kretprobe_instance *instance);

static inline struct mt_kretprobe_call *mt_kretprobe_call(struct kretprobe_instance *instance)
{
	return (void *)instance->data;
}

/* holds.c */
void mt_hold_for_last_look(struct mt_tracer *tracer, bool is_failure);
/* Keep current out of user mode until the reader has dealt with @object. Never sleeps. */
void mt_hold_on_return(struct mt_tracer *tracer, u32 object);
#define MT_HOLD_ALWAYS MT_MAX_OBJECTS /* an @object that is never dealt with */
/* Call mt_code_find() before current is back in user mode, if processes are held. Never sleeps. */
void mt_find_code_on_return(struct mt_tracer *tracer, u64 address);
void mt_holds_note_loading(struct mt_tracer *tracer);
void mt_holds_note_scanning(struct mt_tracer *tracer);
void mt_holds_resume(struct mt_tracer *tracer, u64 time);
int mt_holds_refill(struct mt_tracer *tracer);
void mt_holds_stop(struct mt_tracer *tracer);

/* syscalls.c */
int mt_syscalls_start(struct mt_tracer *tracer);
/* For a new area of current's. shmat() names no size, so its record is made from that. */
bool mt_is_new_segment(const struct vm_area_struct *vma);
void mt_record_segment(struct mt_tracer *tracer, const struct vm_area_struct *vma);

/* sampling.c. Unlike the others, a start that fails leaves nothing to stop. */
int mt_sampling_start(struct mt_tracer *tracer);
void mt_sampling_stop(struct mt_tracer *tracer);

/* code.c */
int mt_code_start(struct mt_tracer *tracer);
/* For what mremap has put at @address, which perf_event_mmap() does not hear of. */
void mt_code_remapped(struct mt_tracer *tracer, u64 address);
/* The same, but it may sleep. */
void mt_code_find(struct mt_tracer *tracer, u64 address);
/* Write a record for all the code that @task has mapped already. May sleep. */
int mt_code_describe(struct mt_tracer *tracer, struct task_struct *task, struct mm_struct *mm);

/* copies.c: breakpoints that a process has copied. May sleep. */
int mt_code_unbreak(struct mt_tracer *tracer, const struct mt_unbreak *request);

/* tasks.c */
/* NULL if the kernel has none of that name. */
struct tracepoint *mt_find_tracepoint(const char *name);
int mt_tasks_start(struct mt_tracer *tracer);
void mt_tasks_stop(struct mt_tracer *tracer);

/* attach.c */
/* The leader may have exited before the others. The caller puts the thread and @mm. */
struct task_struct *mt_get_live_thread(struct pid *pid, struct mm_struct **mm);
int mt_task_attach(struct mt_tracer *tracer, struct pid *pid, bool at_exec);

/* files.c */
int mt_list_files(struct mt_open_files *request);
/* Make @task the holder in @kill, if it has more behind its descriptors. Never sleeps. */
void mt_note_holder(struct mt_tracer *tracer, struct task_struct *task, struct mt_event *kill);

/* oom.c */
void mt_oom_start(struct mt_tracer *tracer);

/* kmem/. A start that fails is stopped, and cannot be tried again. The last two take NULL too. */
int mt_kmem_start(struct mt_tracer *tracer, struct mt_kernel *request);
void mt_kmem_add_losses(const struct mt_tracer *tracer, u64 *lost);
void mt_kmem_stop(struct mt_kmem *kmem);
void mt_kmem_free(struct mt_kmem *kmem);

#endif
