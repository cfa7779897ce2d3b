// SPDX-License-Identifier: GPL-2.0-or-later OR MIT
/* Recording the calls of an allocator, and its standard entry points. */
#include "agent.h"

#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <sys/mman.h>

#define FILTER_BITS 15

struct library allocator, ourselves;

/* The functions that ours stand in front of. */
static struct {
	void *(*malloc)(size_t);
	void (*free)(void *);
	void *calloc, *realloc, *posix_memalign, *aligned_alloc, *memalign, *valloc, *pvalloc;
} next;

/* Set once a sampled recording has begun. */
static struct mt_sampled_set *sampled;
/* How many sampled blocks have each hash. It fits the CPU's cache, as the set does not. */
static __u16 filter[1 << FILTER_BITS];

void heap_start(void)
{
	if (next.malloc)
		return;
	next.calloc = find_next("calloc", NULL);
	next.realloc = find_next("realloc", NULL);
	next.posix_memalign = find_next("posix_memalign", NULL);
	next.aligned_alloc = find_next("aligned_alloc", NULL);
	next.memalign = find_next("memalign", NULL);
	next.valloc = find_next("valloc", NULL);
	next.pvalloc = find_next("pvalloc", NULL);
	next.free = find_next("free", NULL);
	next.malloc = find_next("malloc", &allocator);
}

/* Libraries come in the order of symbol lookup, so a malloc before ours takes every call. */
static bool find_ourselves(const struct library *library, void *context)
{
	bool *has_earlier_malloc = context;

	ourselves = *library;
	if (library_holds(library, (__u64)heap_start))
		return true;
	if (find_in(library, "malloc"))
		*has_earlier_malloc = true;
	return false;
}

static void start_sampling(void)
{
	void *set = mmap(NULL, sizeof(*sampled), PROT_READ | PROT_WRITE,
			 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (set != MAP_FAILED) {
		sampled = set;
		return;
	}
	tell_gap("a process had no memory for the preload engine, and is not traced");
	process->silent = true;
}

void heap_connect(void)
{
	bool has_earlier_malloc = false;

	each_library(find_ourselves, &has_earlier_malloc);
	if (has_earlier_malloc)
		tell_gap(
			"a program has its own malloc, which the preload engine cannot wrap; use --engine uprobe");
	if (channel->sample_bytes)
		start_sampling();
	/* Not the C library's: other preloaded wrappers call __libc_malloc() for a recorded block. */
	if (!find_in(&allocator, "__libc_start_main"))
		wrap_own_entries();
}

static inline __u16 *filter_slot(__u64 address)
{
	return &filter[mt_hash_to_bits(address, FILTER_BITS)];
}

/* Whether the block's allocation was recorded, so that its release must be. */
static bool take_block(__u64 address)
{
	__u64 key = mt_sampled_key(0, address);

	if (!sampled)
		return true;
	if (!load(*filter_slot(address)))
		return false;
	/* A block that the set had no room for keeps its count in the filter for good. */
	if (!mt_sampled_remove(sampled, key))
		return mt_sampled_overflowed(sampled, key);
	__atomic_fetch_sub(filter_slot(address), 1, __ATOMIC_RELAXED);
	return true;
}

static void keep_block(__u64 address)
{
	if (!sampled || !address)
		return;
	mt_sampled_add(sampled, mt_sampled_key(0, address));
	__atomic_fetch_add(filter_slot(address), 1, __ATOMIC_RELAXED);
}

/*
 * A call is forwarded if the allocator made it, or jumped to it from under our own
 * wrapper. One from a signal handler or a new_handler is the program's own.
 */
static inline enum mt_nesting nesting_of(const struct frame *caller)
{
	if (self.in_allocator && (library_holds(&allocator, caller->return_address) ||
				  library_holds(&ourselves, caller->return_address)))
		return MT_FORWARDED;
	return MT_NOT_NESTED;
}

static inline bool is_recorded(const struct frame *caller)
{
	if (mt_unlikely(!channel))
		start();
	watch_loader(caller);
	if (mt_call_counts(nesting_of(caller)))
		return join();
	/* The sampler may have chosen this call, and must not choose the next instead. */
	if (sampled && channel)
		mt_sampler_draw(&self.sampler, channel->sample_bytes);
	return false;
}

/* Arguments are passed in registers, so a function ignores those that it does not have. */
mt_inline void *invoke(void *function, const __u64 *args)
{
	void *(*callee)(__u64, ...) = function;

	return callee(args[0], args[1], args[2], args[3], args[4], args[5]);
}

mt_inline void *enter_allocator(void *function, const __u64 *args)
{
	void *result;

	self.in_allocator = true;
	result = invoke(function, args);
	self.in_allocator = false;
	return result;
}

mt_inline void put_release(enum mt_type type, __u64 address, __u64 caller, enum mt_loss loss)
{
	struct mt_event event;

	event.type = type;
	event.arg = (union mt_args){ .heap = { .address = address, .caller = caller } };
	emit(&event, NULL, loss);
}

mt_inline bool read_result(__u64 address, __u64 *word)
{
	*word = *(const __u64 *)address;
	return true;
}

mt_inline void *acquire(const struct mt_probe *probe, void *function, const __u64 *args,
			const struct frame *caller)
{
	struct mt_call call = mt_call_begin(probe, args);
	struct mt_event event;
	struct mt_heap_call *record = &event.arg.heap;
	void *result;

	if (sampled)
		mt_call_sample(&call, &self.sampler, channel->sample_bytes);
	if (call.old && !take_block(call.old))
		call.old = 0;
	if (call.old)
		put_release(MT_RELEASING, call.old, 0, MT_LOSS_OTHER);
	result = enter_allocator(function, args);

	event.type = probe->type;
	event.arg = (union mt_args){};
	if (!mt_call_end(&call, mt_returned_block(probe, &call, (__u64)result, read_result),
			 record))
		return result;
	keep_block(mt_surviving_block(record));
	emit(&event, mt_call_failed(record) ? NULL : caller, mt_call_loss(record));
	return result;
}

/* @function is read only once the agent has started, which is what fills it in. */
mt_inline void *dispatch(const struct mt_probe *probe, void *const *function, const __u64 *args,
			 const struct frame *caller)
{
	__u64 block = mt_argument(args, probe->block_arg, 0);

	if (mt_unlikely(!is_recorded(caller)))
		return invoke(*function, args);
	if (probe->action == MT_PROBE_ACQUIRE)
		return acquire(probe, *function, args, caller);
	if (block && take_block(block))
		put_release(MT_FREE, block, caller->return_address, MT_LOSS_HEAP);
	return enter_allocator(*function, args);
}

void *forward(const struct mt_probe *probe, void *const *function, const __u64 *args,
	      const struct frame *caller)
{
	return dispatch(probe, function, args, caller);
}

#define ARGS(...) ((const __u64[MT_MAX_PROBE_ARG]){ __VA_ARGS__ })

/* malloc() and free() have copies of dispatch() that are fitted to their probes. */
mt_out_of_line void *record_malloc(size_t size, const struct frame *caller)
{
	static const struct mt_probe probe = { .type = MT_MALLOC, .size_arg = 1 };

	return with_frame(dispatch(&probe, (void **)&next.malloc, ARGS(size), caller));
}

mt_out_of_line void record_free(void *block, const struct frame *caller)
{
	static const struct mt_probe probe = { .action = MT_PROBE_RELEASE, .block_arg = 1 };

	dispatch(&probe, (void **)&next.free, ARGS((__u64)block), caller);
	keep_frame();
}

mt_out_of_line void *record_calloc(size_t count, size_t size, const struct frame *caller)
{
	static const struct mt_probe probe = { .type = MT_CALLOC, .count_arg = 1, .size_arg = 2 };

	return with_frame(forward(&probe, &next.calloc, ARGS(count, size), caller));
}

mt_out_of_line void *record_realloc(void *block, size_t size, const struct frame *caller)
{
	static const struct mt_probe probe = { .type = MT_REALLOC, .block_arg = 1, .size_arg = 2 };

	return with_frame(forward(&probe, &next.realloc, ARGS((__u64)block, size), caller));
}

/* The sampler's quick path. Without sampling, its count stays at zero and nothing is skipped. */
static inline bool skip_bytes(size_t size)
{
	if (size >= self.sampler.until)
		return false;
	self.sampler.until -= size;
	return true;
}

static inline bool is_unsampled(const void *block)
{
	return sampled && !*filter_slot((__u64)block);
}

EXPORT void *malloc(size_t size)
{
	if (skip_bytes(size))
		return next.malloc(size);
	return with_frame(record_malloc(size, THIS_FRAME));
}

EXPORT void free(void *block)
{
	if (is_unsampled(block)) {
		next.free(block);
		return;
	}
	record_free(block, THIS_FRAME);
	keep_frame();
}

/* Some allocators' calloc and realloc call malloc, so even a skipped call is marked as entered. */
EXPORT void *calloc(size_t count, size_t size)
{
	if (skip_bytes(mt_total_size(count, size)))
		return enter_allocator(next.calloc, ARGS(count, size));
	return with_frame(record_calloc(count, size, THIS_FRAME));
}

EXPORT void *realloc(void *block, size_t size)
{
	if (is_unsampled(block) && skip_bytes(size))
		return enter_allocator(next.realloc, ARGS((__u64)block, size));
	return with_frame(record_realloc(block, size, THIS_FRAME));
}

EXPORT void *reallocarray(void *block, size_t count, size_t size)
{
	size_t total = mt_total_size(count, size);

	if (total == MT_IMPOSSIBLE_SIZE) {
		errno = ENOMEM;
		return NULL;
	}
	return with_frame(record_realloc(block, total, THIS_FRAME));
}

EXPORT int posix_memalign(void **block, size_t alignment, size_t size)
{
	static const struct mt_probe probe = { .type = MT_ALIGNED, .result_arg = 1, .size_arg = 3 };

	return (int)(long)with_frame(forward(&probe, &next.posix_memalign,
					     ARGS((__u64)block, alignment, size), THIS_FRAME));
}

static const struct mt_probe aligned_probe = { .type = MT_ALIGNED, .size_arg = 2 };
static const struct mt_probe page_aligned_probe = { .type = MT_ALIGNED, .size_arg = 1 };

EXPORT void *aligned_alloc(size_t alignment, size_t size)
{
	return with_frame(
		forward(&aligned_probe, &next.aligned_alloc, ARGS(alignment, size), THIS_FRAME));
}

EXPORT void *memalign(size_t alignment, size_t size)
{
	return with_frame(
		forward(&aligned_probe, &next.memalign, ARGS(alignment, size), THIS_FRAME));
}

EXPORT void *valloc(size_t size)
{
	return with_frame(forward(&page_aligned_probe, &next.valloc, ARGS(size), THIS_FRAME));
}

EXPORT void *pvalloc(size_t size)
{
	return with_frame(forward(&page_aligned_probe, &next.pvalloc, ARGS(size), THIS_FRAME));
}

/* The hook of annotate.h. */
EXPORT void memtrace_annotate(const char *name, const volatile void *address, unsigned long count,
			      unsigned long size, int kind);

void memtrace_annotate(const char *name, const volatile void *address, unsigned long count,
		       unsigned long size, int kind)
{
	struct mt_event event = { .type = MT_ITEM_ALLOC + kind };
	bool needs_stack;

	if (event.type > MT_COUNTED || !is_recorded(THIS_FRAME))
		return;
	event.text[MT_TEXT_NAME] = text_within(name, MT_MAX_NAME_BYTES);
	needs_stack = mt_describe_annotation(&event, (__u64)address, count, size);
	emit(&event, needs_stack ? THIS_FRAME : NULL, MT_LOSS_HEAP);
	keep_frame();
}
