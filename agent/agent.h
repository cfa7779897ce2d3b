/* SPDX-License-Identifier: GPL-2.0-or-later OR MIT */
/*
 * The agent. It runs within the traced program, in any thread, signal
 * handler or stage of start-up. So it never allocates, keeps errno as it is,
 * holds no descriptor, and takes no lock that it could wait on for good.
 *
 * It is built twice: with preload/ as a library for the loader, and with inline/
 * as an image that needs neither a loader nor a C library.
 */
#ifndef AGENT_AGENT_H
#define AGENT_AGENT_H

#include <memtrace/agent/channel.h>
#include <memtrace/calls.h>
#include <memtrace/maps.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>

#include "arch/arch.h"

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define SECOND 1000000000ULL
#define load(place) __atomic_load_n(&(place), __ATOMIC_ACQUIRE)
#define store(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELEASE)

#pragma GCC visibility push(hidden)

static inline long system_call(long number, long a, long b, long c, long d)
{
	return long_system_call(number, a, b, c, d, 0, 0);
}

static inline __u64 page_of(__u64 address)
{
	return address & -page_bytes();
}

/* What can be read is found out in pieces of the smallest page's size, whatever the kernel's is. */
static inline __u64 piece_of(__u64 address)
{
	return address & -MT_SMALLEST_PAGE;
}

/* @string may be NULL. */
static inline struct mt_text text_within(const char *string, size_t limit)
{
	return (struct mt_text){ string, string ? strnlen(string, limit) : 0 };
}

struct span {
	__u64 start, end;
};

static inline bool span_holds(const struct span *span, __u64 address)
{
	return address - span->start < span->end - span->start;
}

/* In a page that fork leaves zeroed in the child. */
struct process {
	__u32 pid;
	__u32 code_lock; /* a tid; guards the code ranges */
	__u32 stuck_holder; /* of that lock, whom others have given up on */
	__u64 salt; /* of the rule cache and the memos; unique to the process and its code */
	__u32 python_walks[2]; /* in progress, by the side on which they began */
	__u32 nr_unloading; /* calls of dlclose() in progress */
	bool python_side; /* of the next walk */
	bool has_stuck_walk;
	bool silent; /* it has exited, or cannot be traced */
	bool has_failed; /* to get memory */
	bool lacked_rows; /* so that a stack was cut */
	bool is_starting; /* its program has yet to run */
	bool gave_up; /* on waiting for a ring that others have, until it gets one again */
} __attribute__((aligned(MT_LARGEST_PAGE)));

struct thread {
	__u32 pid, tid; /* stale after a fork */
	unsigned int ring;
	const struct span *inside; /* the code of the allocator that it has entered, or NULL */
	/* Its innermost call of an operator new, or the like, that may yet throw. */
	struct attempt {
		const struct frame *caller; /* or NULL */
		__u64 size;
	} attempt;
	__u64 mapping_call; /* a hash of the one that is being recorded, or 0 */
	bool has_unmapped; /* just now, and may be about to map something at that very address */
	struct mt_sampler sampler;
	__u64 stack_low, stack_high; /* of the thread's own stack, as far as it is known */
};

extern struct mt_channel *channel; /* NULL if there is no reader */
extern struct process *process;

/* These give @self, the calling thread's struct thread, and invoke(). */
#ifdef MT_INLINE_AGENT
#include "inline/self.h"
#else
#include "preload/self.h"
#endif

/* @thread is @self, which takes some finding. The call may return in another thread. */
mt_inline void *enter_allocator(struct thread **thread, void *function, const struct span *code,
				const __u64 *args)
{
	void *result;

	(*thread)->inside = code;
	result = invoke(function, args);
	*thread = &self;
	(*thread)->inside = NULL;
	return result;
}

/* process.c */
extern __u32 last_pid; /* a child finds its parent's here */
extern __u32 id_tag; /* of its pid namespace, as memtrace/agent/channel.h has it */
extern __u64 time_namespace; /* its inode, or 0 */

#define TIME_NAMESPACE "/proc/self/ns/time"

/* Returns its inode, or 0. */
__u64 own_namespace(const char *path);
/* For a child: whether its ids or its clock mean nothing to the reader. */
bool is_in_new_namespace(void);

/* By a system call, since after vfork the cached ones are the parent's. */
static inline __u32 own_pid(void)
{
	return system_call(SYS_getpid, 0, 0, 0, 0) | id_tag;
}

/* Tells of the exec with which the process has begun. */
void begin_program(const char *path);
/* For a process that is about to exit. */
void finish(int status);
/* The process is about to end with no exit record, or may do so later. */
void announce_unseen_exit(void);
bool join_slowly(void);
/* Makes the trace incomplete. @text is a sentence, for which this gives the subject. */
void tell_gap(const char *text);
/* The process may be about to abort, and the reader is to see its limits and pages before that. */
void hold_at_first_failure(void);
void report_exec(enum mt_hold_reason reason, __u32 pid, const char *path);
void report_cancellation(__u32 child, int status);

static inline bool has_reader(void)
{
	return mt_channel_reader(channel);
}

/* Whether to record. Brings @self up to date in a new thread or process. */
mt_inline bool join_as(const struct thread *thread)
{
	if (mt_likely(channel && thread->pid && thread->pid == process->pid))
		return !process->silent && has_reader();
	return join_slowly();
}

static inline bool join(void)
{
	return join_as(&self);
}

/* channel/waits.c */
extern int (*read_clock)(clockid_t clock, struct timespec *time);
extern __u64 clock_offset; /* of its time namespace */

static inline __u64 now(void)
{
	struct timespec time;

	read_clock(CLOCK_MONOTONIC, &time);
	return time.tv_sec * SECOND + time.tv_nsec - clock_offset;
}

void wake_reader(void);
/*
 * Sleep until @resumes has changed, or for @nap at most. Returns false, at once, if the wait that
 * began at @since has lasted long enough, or if the reader is not worth waiting for.
 */
bool wait_for_reader(__u32 resumes, __u64 since, __u64 nap);
#define LONG_NAP (SECOND / 50)
/* Whether a hold has had no answer, so that no other is worth waiting for. */
bool is_reader_behind(void);
void hold_for_code(void);
void hold_for_last_look(bool is_failure);

/* channel/segments.c */
/* For each system call that the program makes through syscall() or prctl(). */
void note_seccomp(long number, long a, long b, long c);
bool has_new_filter(void);
bool may_attach(void);
/* Returns NULL if the process cannot have them. */
const struct mt_row *rows_of(const struct mt_channel_object *object);
/* Whether the first segment, or one of rows, begins there. */
bool is_segment(const void *address);

/* channel/rings.c */
void find_first_rings(struct mt_channel *shared);
/* An exec keeps the pid but ends the other threads, which may have left rings locked. */
void unlock_own_rings(void);
bool is_ring_area(const void *address);
/* Fills in the ids and the time. @caller, if given, is where the stack starts. */
bool emit(struct mt_event *event, const struct frame *caller, enum mt_loss loss);
/* The same, fitted to the two commonest records. */
void emit_malloc(const struct thread *thread, __u64 address, __u64 size,
		 const struct frame *caller);
void emit_free(const struct thread *thread, __u64 address, __u64 return_address);
void count_loss(enum mt_loss loss);

/* stacks/native.c */
struct native_stack {
	__u64 hash;
	__u64 interpreter; /* that it passes through, or 0 */
	bool cut;
};

/* Its hash is 0 if it needs a walk. */
struct native_stack recall_stack(const struct frame *caller,
				 const struct mt_channel_stacks *stacks);
struct native_stack walk_stack(const struct frame *caller, struct mt_channel_stacks *stacks);
/* Whether a word at @address can be read just now. It takes a system call. */
bool is_readable(__u64 address);

/* stacks/python.c. An interpreter is a word, as memtrace/python/layout.h has it. */
extern __u64 interpreter;
void python_adopt(__u64 found, struct span code);
/* The one that a stack passes through, or 0. */
__u64 python_in(const struct mt_frames *frames);
/*
 * Returns NULL if the thread has no Python frames, or else the count to give python_end_walk().
 * @found is 0 for a stack that is cut before any interpreter.
 */
__u32 *python_walk(struct mt_python_walk *walk, struct mt_channel_python *rings, __u64 found,
		   __u64 time);
bool python_describe(const struct mt_python_walk *walk, unsigned int ring, struct mt_event *event);
void python_end_walk(__u32 *walks);
/* Around each call that takes pages away, and each dlclose(). */
void python_before_unmapping(void);
void python_forget_pages(void);
void python_begin_unloading(void);
void python_end_unloading(void);

/* code.c */
struct mt_rule look_up_rule(__u64 pc);
void tell_inherited_code(void);
/* @code begins at @offset in the object's file. */
typedef void (*code_visitor)(const struct mt_channel_object *object, struct span code,
			     __u64 offset);
/* Visit all the code that is mapped from files. Returns false if some may be missed. */
bool each_code(code_visitor visit);
void forget_code(void);
/* each_mapping(), for a caller that does not have the lock. */
bool visit_mappings(bool (*visit)(const struct mt_maps_line *line, void *context), void *context);

/* maps.c */
/* Stops when @visit returns true. Returns false if /proc cannot be read. Needs code_lock. */
bool each_mapping(bool (*visit)(const struct mt_maps_line *line, void *context), void *context);
/* Returns the PROT_* bits at @address, or 0. */
int protection_at(__u64 address);

/* A function of an allocator. */
struct entry {
	void *function;
	const struct span *code; /* all of that allocator's */
	struct mt_probe probe;
};

/* heap.c */
#define FILTER_BITS 15
extern struct span own_code;
/* Set once a sampled recording has begun. */
extern struct mt_sampled_set *sampled;
/* How many sampled blocks have each hash. It fits the CPU's cache, as the set does not. */
extern __u16 filter[1 << FILTER_BITS];

#define FILTER_GRAIN_BITS 5

/* Blocks are often freed in order of address, and then most find their line in the nearest cache. */
static inline __u16 *filter_slot(__u64 address)
{
	__u64 grain = address >> FILTER_GRAIN_BITS;

	return &filter[(grain + (grain >> FILTER_BITS)) % ARRAY_SIZE(filter)];
}

/* Make the call, and record it. The last two are fitted to malloc() and free(). */
void *forward(const struct entry *entry, const __u64 *args, const struct frame *caller);
void *forward_malloc(struct thread *thread, void *function, const struct span *code,
		     const __u64 *args, const struct frame *caller);
void forward_free(struct thread *thread, void *function, const struct span *code, const __u64 *args,
		  const struct frame *caller);
/* For a call that is not to be recorded, but that the sampler may have chosen. */
void skip_forwarded_call(void);
/* The parts of forward(). The first is for a call that mt_call_sample() has yet to see. */
void begin_allocation(const struct mt_probe *probe, struct mt_call *call);
void end_allocation(const struct mt_probe *probe, struct mt_call *call, void *result,
		    const struct frame *caller);
void record_release(const struct mt_probe *probe, __u64 block, const struct frame *caller);
/* For an exception that is leaving an allocator. */
void heap_throws(void);
/* @args are the name, the address, the count and the size. */
void record_annotation(enum mt_type type, const __u64 *args, const struct frame *caller);

/* mappings.c */
struct mapping_call {
	long number; /* of the system call */
	const void *callee; /* for pass_on() */
	long arg[MT_MAX_PROBE_ARG];
};

bool maps_memory(long number);
/* Whether record_mapping() has anything to do. @flags is the fourth argument. */
bool is_mapping_followed(long number, long flags);
long record_mapping(const struct mapping_call *call, const struct frame *caller);

/* locking.c. As the system call, but it leaves the agent out. */
long lock_all(int flags);

/* What each way in defines for itself, in preload/ or in inline/. */
void start(void);
/* Makes the call, with the arguments that the program gave. */
long pass_on(const struct mapping_call *call);
/* The errno of one that has just failed. */
int error_of(const struct mapping_call *call);
/* For such a child. Returns whether it can be traced all the same. */
bool enter_namespaces(void);
/* The process cannot be traced from within. */
void leave_recording(void);
/* For a child, once it has said that it is one. */
void child_has_begun(void);
/* Returns NULL if the process cannot have it. */
void *attach_segment(int id, size_t size, bool is_writable);
void detach_segment(void *address, size_t size);
/* Addresses at the top of the first thread's stack, and of this thread's if it is another. */
__u64 first_stack_top(void);
__u64 thread_stack_top(void);

#pragma GCC visibility pop

#endif
