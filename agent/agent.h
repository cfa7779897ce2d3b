/* SPDX-License-Identifier: GPL-2.0-or-later OR MIT */
/*
 * The agent. It runs within the traced program, in any thread, signal
 * handler or stage of start-up. So it never allocates, keeps errno as it is,
 * holds no descriptor, and takes no lock that it could wait on for good.
 */
#ifndef AGENT_AGENT_H
#define AGENT_AGENT_H

#include <link.h>
#include <memtrace/calls.h>
#include <memtrace/channel.h>
#include <memtrace/maps.h>
#include <sys/syscall.h>

#define EXPORT __attribute__((visibility("default")))
#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define SECOND 1000000000ULL
#define PAGE_BYTES 4096UL
#define load(place) __atomic_load_n(&(place), __ATOMIC_ACQUIRE)
#define store(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELEASE)

/* What a wrapper's frame pointer points at. A stack walk starts from it. */
struct frame {
	__u64 saved_bp, return_address;
};

#define THIS_FRAME ((const struct frame *)__builtin_frame_address(0))
/* After a call that must not become a jump, because it needs the wrapper's frame. */
#define keep_frame() __asm__ volatile("" : : : "memory")
#define with_frame(call)                \
	({                              \
		void *result_ = (call); \
		keep_frame();           \
		result_;                \
	})

#pragma GCC visibility push(hidden)

/* Returns a negative errno, and leaves errno alone. */
static inline long system_call(long number, long a, long b, long c, long d)
{
	register long fourth __asm__("r10") = d;

	__asm__ volatile("syscall"
			 : "+a"(number)
			 : "D"(a), "S"(b), "d"(c), "r"(fourth)
			 : "rcx", "r11", "memory");
	return number;
}

static inline __u64 page_of(__u64 address)
{
	return address & ~(PAGE_BYTES - 1);
}

/* @string may be NULL. */
static inline struct mt_text text_within(const char *string, size_t limit)
{
	return (struct mt_text){ string, string ? strnlen(string, limit) : 0 };
}

/* In a page that fork leaves zeroed in the child. */
struct process {
	__u32 pid;
	__u32 code_lock; /* a tid; guards the code ranges */
	__u32 stuck_holder; /* of that lock, whom others have given up on */
	__u64 salt; /* of the rule cache and the memos; unique to the process and its code */
	bool silent; /* it has exited, or cannot be traced */
	bool gave_up; /* on waiting for a ring, until one has room again */
} __attribute__((aligned(PAGE_BYTES)));

struct thread {
	__u32 pid, tid; /* stale after a fork */
	unsigned int ring;
	bool in_allocator; /* stays set after an exception, until the next call from outside */
	struct mt_sampler sampler;
	__u64 stack_low, stack_high; /* of the thread's own stack, as far as it is known */
};

extern struct mt_channel *channel; /* NULL if there is no reader */
extern struct process *process;
extern __thread struct thread self __attribute__((tls_model("initial-exec")));

/* process.c */
void start(void);
bool join_slowly(void);
void tell_gap(const char *text);
void report_exec(enum mt_hold_reason reason, __u32 pid, const char *path);

/* Whether to record. Brings @self up to date in a new thread or process. */
static inline bool join(void)
{
	if (mt_likely(channel && self.pid && self.pid == process->pid))
		return !process->silent && !channel->stopped;
	return join_slowly();
}

/* rings.c */
void rings_start(void);
/* Fills in the ids and the time. @caller, if given, is where the stack starts. */
bool emit(struct mt_event *event, const struct frame *caller, enum mt_loss loss);
void count_loss(enum mt_loss loss);
void hold(enum mt_hold_reason reason);

/* stacks.c; both return the stack's hash. The first returns 0 if the stack needs the second. */
__u64 recall_stack(const struct frame *caller, const struct mt_channel_stacks *stacks);
__u64 walk_stack(const struct frame *caller, struct mt_channel_stacks *stacks, bool *cut);

/* code.c */
struct mt_rule look_up_rule(__u64 pc);
void find_code(void);
void tell_inherited_code(void);
void forget_code(void);
/* Whether @path is among the system's files, which do not vanish just after they are loaded. */
bool is_installed(const char *path);

/* loads.c */
void look_for_new_library(const struct frame *caller);

/* musl has no such thing. */
#pragma weak _r_debug

static inline void watch_loader(const struct frame *caller)
{
	if (mt_unlikely(&_r_debug && _r_debug.r_state == RT_ADD))
		look_for_new_library(caller);
}

/* maps.c */
/* Stops when @visit returns true. Returns false if /proc cannot be read. */
bool each_mapping(bool (*visit)(const struct mt_maps_line *line, void *context), void *context);
/* Returns the PROT_* bits at @address, or 0. */
int protection_at(__u64 address);

/* lookup.c */
struct relocations {
	const Elf64_Rela *entries;
	size_t count;
};

struct library {
	__u64 base, start, end;
	const char *path, *names;
	Elf64_Sym *symbols;
	size_t nr_symbols; /* unless it has @gnu_hash */
	const Elf64_Half *versions;
	const struct gnu_hash *gnu_hash;
	struct relocations data_relocations, plt_relocations;
};

/* Stops when @visit returns true. */
void each_library(bool (*visit)(const struct library *library, void *context), void *context);
size_t count_symbols(const struct library *library);
bool is_function(const struct library *library, size_t index);
void *find_in(const struct library *library, const char *name);
/* As dlsym(RTLD_NEXT), but it never allocates. */
void *find_next(const char *name, struct library *found_in);

static inline bool library_holds(const struct library *library, __u64 address)
{
	return address - library->start < library->end - library->start;
}

/* heap.c */
extern struct library allocator, ourselves;
void heap_start(void);
void heap_connect(void);
/* Make the call that @probe describes. */
void *forward(const struct mt_probe *probe, void *const *function, const __u64 *args,
	      const struct frame *caller);

/* own_entries.c */
void wrap_own_entries(void);
void look_for_other_allocators(void);

/* execs.c */
void execs_start(void);

#pragma GCC visibility pop

#endif
