/* SPDX-License-Identifier: GPL-2.0-or-later OR MIT */
/*
 * The agent. It runs within the traced program, in any thread, signal
 * handler or stage of start-up. So it never allocates, keeps errno as it is,
 * holds no descriptor, and takes no lock that it could wait on for good.
 */
#ifndef AGENT_AGENT_H
#define AGENT_AGENT_H

#include <link.h>
#include <memtrace/agent/channel.h>
#include <memtrace/calls.h>
#include <memtrace/maps.h>
#include <sys/syscall.h>
#include <time.h>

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
static inline long long_system_call(long number, long a, long b, long c, long d, long e, long f)
{
	register long fourth __asm__("r10") = d;
	register long fifth __asm__("r8") = e;
	register long sixth __asm__("r9") = f;

	__asm__ volatile("syscall"
			 : "+a"(number)
			 : "D"(a), "S"(b), "d"(c), "r"(fourth), "r"(fifth), "r"(sixth)
			 : "rcx", "r11", "memory");
	return number;
}

static inline long system_call(long number, long a, long b, long c, long d)
{
	return long_system_call(number, a, b, c, d, 0, 0);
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
} __attribute__((aligned(PAGE_BYTES)));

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
extern __thread struct thread self __attribute__((tls_model("initial-exec")));

/* process.c */
void start(void);
bool join_slowly(void);
/* Makes the trace incomplete. @text is a sentence, for which this gives the subject. */
void tell_gap(const char *text);
/* The process may be about to abort, and the reader is to see its limits and pages before that. */
void hold_at_first_failure(void);
void report_exec(enum mt_hold_reason reason, __u32 pid, const char *path);
void report_cancellation(__u32 child, int status);

/* Whether to record. Brings @self up to date in a new thread or process. */
static inline bool join(void)
{
	if (mt_likely(channel && self.pid && self.pid == process->pid))
		return !process->silent && !channel->stopped;
	return join_slowly();
}

/* channel/waits.c */
extern int (*read_clock)(clockid_t clock, struct timespec *time);
void waits_start(void);

static inline __u64 now(void)
{
	struct timespec time;

	read_clock(CLOCK_MONOTONIC, &time);
	return time.tv_sec * SECOND + time.tv_nsec;
}

void wake_reader(void);
/*
 * Sleep until @resumes has changed, or for @nap at most. Returns false, at once, if the wait that
 * began at @since has lasted long enough, or if the reader is not worth waiting for.
 */
bool wait_for_reader(__u32 resumes, __u64 since, __u64 nap);
#define LONG_NAP (SECOND / 50)
void hold(enum mt_hold_reason reason);

/* channel/segments.c */
void segments_start(void);
/* For each system call that the program makes through syscall() or prctl(). */
void note_seccomp(long number, long a, long b, long c);
bool may_attach(void);
/* Whether the first segment, or one of rows, begins there. */
bool is_segment(const void *address);
/* These two return NULL if the process cannot have it. */
void *attach_segment(int id, int flags);
const struct mt_row *rows_of(const struct mt_channel_object *object);

/* channel/rings.c */
void rings_start(void);
bool is_ring_area(const void *address);
/* Fills in the ids and the time. @caller, if given, is where the stack starts. */
bool emit(struct mt_event *event, const struct frame *caller, enum mt_loss loss);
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

/* lookup.c */
struct relocations {
	const Elf64_Rela *entries;
	size_t count;
};

struct library {
	__u64 base;
	struct span span;
	const char *path, *names;
	Elf64_Sym *symbols;
	size_t nr_symbols; /* unless it has @gnu_hash */
	const Elf64_Half *versions;
	const struct gnu_hash *gnu_hash;
	struct relocations data_relocations, plt_relocations;
};

/* @library needs its base and its span. */
void read_dynamic_section(struct library *library, const Elf64_Dyn *entry);
/* Stops when @visit returns true. */
void each_library(bool (*visit)(const struct library *library, void *context), void *context);
size_t count_symbols(const struct library *library);
bool is_function(const struct library *library, size_t index);
/* What a call of a function's symbol reaches, which for an IFUNC its resolver says. */
void *function_of(const struct library *library, const Elf64_Sym *symbol);
Elf64_Sym *find_symbol(const struct library *library, const char *name);
void *find_in(const struct library *library, const char *name);
/* As dlsym(RTLD_NEXT), but it never allocates. */
void *find_next(const char *name, struct library *found_in);

static inline bool library_holds(const struct library *library, __u64 address)
{
	return span_holds(&library->span, address);
}

/* A lookup takes the loader's lock, which a forked child may inherit held: so each is done early. */
static inline void *find_once(void **function, const char *name)
{
	if (!*function)
		*function = find_next(name, NULL);
	return *function;
}

/* The function that ours stands in front of, kept in the file's own structure "next". */
#define NEXT(name) ((__typeof__(next.name))find_once((void **)&next.name, #name))

/* imports.c; find_next() calls it, and comes before any call of the C library. */
void bind_imports(void);

/* A function of an allocator. */
struct entry {
	void *function;
	const struct span *code; /* all of that allocator's */
	struct mt_probe probe;
};

/* heap.c */
extern struct library allocator, ourselves, c_library;
void heap_start(void);
void heap_connect(void);
/* Make the call, and record it. */
void *forward(const struct entry *entry, const __u64 *args, const struct frame *caller);
/* For an exception that is leaving an allocator. */
void heap_throws(void);

/* stubs.c */
/* A function that records a call of @entry's, and makes it. NULL if there is no room for one. */
void *stub_create(const struct entry *entry);
/* The one that was made for @function, or NULL. */
void *stub_for(const void *function);

/* own_entries.c */
void wrap_own_entries(void);
/* Make the symbols of @library that we export too lead to us. */
void wrap_standard_entries(const struct library *library);

/* patches.c */
/* For when no thread can be running the code that has been mapped since the last call. */
void patch_new_code(void);
/* Patches nothing, and tells of the gap if there is code that needs it. */
void look_for_unpatched_code(void);
bool is_patched(const void *function);

/* loader.c */
void loader_start(void);
void loader_finish(void);
void follow_loader(const struct frame *caller);

/*
 * glibc's loader calls calloc() for a table of symbol versions, of items of this size, after it has
 * mapped libraries and before it runs any of their code. It holds its lock meanwhile.
 */
#define LOADER_VERSION_BYTES 24

static inline void note_calloc(__u64 item_size, const struct frame *caller)
{
	if (mt_unlikely(item_size == LOADER_VERSION_BYTES))
		follow_loader(caller);
}

/* mappings.c */
void mappings_start(void);
/* The agent's own memory, which is not recorded. Returns a negative errno. */
long map_privately(__u64 hint, size_t size);

/* locking.c. As the system call, but it sets errno. */
int lock_all(int flags);

/* execs.c */
void execs_start(void);
/* The second returns @result. They do not use the cached pid, which after vfork is the parent's. */
void announce_exec(const char *path);
long exec_failed(long result);
/* The process is about to end with no exit record, or may do so later. */
void announce_unseen_exit(void);

#pragma GCC visibility pop

#endif
