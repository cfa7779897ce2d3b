// SPDX-License-Identifier: GPL-2.0-or-later OR MIT
/* Recording the calls of an allocator, and its standard entry points. */
#include "agent.h"

#include <errno.h>
#include <malloc.h>
#include <stdlib.h>

#define FILTER_BITS 15
/* The most stack that lies between a call of operator new and the unwinder. */
#define DEEPEST_THROW (64UL << 10)

struct library allocator, ourselves, c_library;

/* The functions that ours stand in front of. */
static struct {
	void *(*malloc)(size_t);
	void (*free)(void *);
	void *calloc, *realloc, *posix_memalign, *aligned_alloc, *memalign, *valloc, *pvalloc;
} next;

/* What a malloc() that is not sampled calls. */
static void *(*unsampled_malloc)(size_t);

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
	/* Sanitizers, and libpthread before glibc 2.34, stand in front of much of it, but not of this. */
	find_next("__ctype_get_mb_cur_max", &c_library);
	next.malloc = find_next("malloc", &allocator);
	unsampled_malloc = next.malloc;
}

/* Libraries come in the order of symbol lookup, so a malloc before ours takes every call. */
static bool find_ourselves(const struct library *library, void *context)
{
	void **earlier_malloc = context;

	ourselves = *library;
	if (library_holds(library, (__u64)heap_start))
		return true;
	if (!*earlier_malloc)
		*earlier_malloc = find_in(library, "malloc");
	return false;
}

static void start_sampling(void)
{
	long set = map_privately(0, sizeof(*sampled));

	if (set > 0) {
		sampled = (void *)set;
		return;
	}
	tell_gap("had no memory for the preload engine, and is not traced");
	process->silent = true;
}

/* Arguments are passed in registers, so a function ignores those that it does not have. */
mt_inline void *invoke(void *function, const __u64 *args)
{
	void *(*callee)(__u64, ...) = function;

	return callee(args[0], args[1], args[2], args[3], args[4], args[5]);
}

#define ARGS(...) ((const __u64[MT_MAX_PROBE_ARG]){ __VA_ARGS__ })

mt_inline void *enter_allocator(void *function, const struct span *code, const __u64 *args)
{
	void *result;

	self.inside = code;
	result = invoke(function, args);
	self.inside = NULL;
	return result;
}

/* It may hand the request on to an entry that has a stub, which must not sample it again. */
static void *enter_malloc(size_t size)
{
	return enter_allocator(next.malloc, &allocator.span, ARGS(size));
}

void heap_connect(void)
{
	void *earlier_malloc = NULL;

	each_library(find_ourselves, &earlier_malloc);
	if (channel->sample_bytes)
		start_sampling();
	/* Not the C library's: other preloaded wrappers call __libc_malloc() for a recorded block. */
	if (allocator.base != c_library.base) {
		unsampled_malloc = enter_malloc;
		wrap_own_entries();
	}
	patch_new_code();
	if (earlier_malloc && !is_patched(earlier_malloc))
		tell_gap(
			"has its own malloc, which the preload engine cannot wrap; use --engine uprobe");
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
	if (self.inside && (span_holds(self.inside, caller->return_address) ||
			    library_holds(&ourselves, caller->return_address)))
		return MT_FORWARDED;
	return MT_NOT_NESTED;
}

static inline bool is_recorded(const struct frame *caller)
{
	if (mt_call_counts(nesting_of(caller)))
		return join();
	/* The sampler may have chosen this call, and must not choose the next instead. */
	if (sampled && channel)
		mt_sampler_draw(&self.sampler, channel->sample_bytes);
	return false;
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

mt_inline void put_allocation(const struct mt_probe *probe, struct mt_call *call, void *result,
			      const struct frame *caller)
{
	__u64 block = mt_returned_block(probe, call, (__u64)result, read_result);
	struct mt_event event;
	struct mt_heap_call *record = &event.arg.heap;

	/* A fiber that has yielded within the call may have been resumed by a new thread. */
	if (mt_unlikely(!self.pid) && !join())
		return;
	if (call->awaits_size && block)
		mt_call_measure(call, strlen((const char *)block) + 1, &self.sampler,
				channel->sample_bytes);
	event.type = probe->type;
	event.arg = (union mt_args){};
	if (!mt_call_end(probe, call, block, record))
		return;
	keep_block(mt_surviving_block(record));
	emit(&event, caller, mt_call_loss(record));
	if (mt_unlikely(mt_call_failed(record)) && !record->nested)
		hold_at_first_failure();
}

mt_out_of_line void *attempt(const struct entry *entry, const __u64 *args, struct attempt this)
{
	struct attempt outer = self.attempt;
	void *result;

	self.attempt = this;
	result = enter_allocator(entry->function, entry->code, args);
	self.attempt = outer;
	return result;
}

/* The call's frame is still there, unless a jump or a change of fibers has left it behind. */
void heap_throws(void)
{
	struct attempt failed = self.attempt;
	struct mt_event event = { MT_MALLOC, .arg.heap.size = failed.size };

	self.inside = NULL;
	self.attempt.caller = NULL;
	if ((__u64)failed.caller - (__u64)THIS_FRAME > DEEPEST_THROW || !join())
		return;
	emit(&event, failed.caller, MT_LOSS_OTHER);
	hold_at_first_failure();
}

mt_inline void *acquire(const struct entry *entry, const __u64 *args, const struct frame *caller)
{
	struct mt_call call = mt_call_begin(&entry->probe, args);
	void *result;

	if (sampled)
		mt_call_sample(&call, &self.sampler, channel->sample_bytes);
	if (call.old && !take_block(call.old))
		call.old = 0;
	if (call.old)
		put_release(MT_RELEASING, call.old, 0, MT_LOSS_OTHER);
	if (entry->probe.flags & MT_PROBE_OWN_RETURNS)
		result = attempt(entry, args, (struct attempt){ caller, call.size });
	else
		result = enter_allocator(entry->function, entry->code, args);
	put_allocation(&entry->probe, &call, result, caller);
	return result;
}

mt_inline void *dispatch(const struct entry *entry, const __u64 *args, const struct frame *caller)
{
	__u64 block = mt_argument(args, entry->probe.block_arg, 0);

	if (mt_unlikely(!is_recorded(caller)))
		return invoke(entry->function, args);
	if (entry->probe.action == MT_PROBE_ACQUIRE)
		return acquire(entry, args, caller);
	if (block && take_block(block))
		put_release(MT_FREE, block, caller->return_address, MT_LOSS_HEAP);
	return enter_allocator(entry->function, entry->code, args);
}

/* It is not marked as entered: the heap itself may be a block, which the allocator now frees. */
static void *change_heap(const struct entry *entry, const __u64 *args)
{
	struct mt_event event = { entry->probe.type };

	event.arg.heap.heap = mt_argument(args, entry->probe.heap_arg, 0);
	if (join())
		emit(&event, NULL, MT_LOSS_HEAP);
	return invoke(entry->function, args);
}

/*
 * An operator new frees nothing and asks for no less than it was asked for, but its new_handler
 * and its exception do. With an allocator that is linked in, those lie in the same code.
 */
static bool is_aside(const struct entry *entry, const __u64 *args)
{
	return entry->probe.action == MT_PROBE_RELEASE ||
	       mt_call_begin(&entry->probe, args).size < self.attempt.size;
}

static void *forward_aside(const struct entry *entry, const __u64 *args, const struct frame *caller)
{
	const struct span *inside = self.inside;
	struct attempt outer = self.attempt;
	void *result;

	self.inside = NULL;
	self.attempt.caller = NULL;
	result = forward(entry, args, caller);
	self.inside = inside;
	self.attempt = outer;
	return result;
}

void *forward(const struct entry *entry, const __u64 *args, const struct frame *caller)
{
	if (mt_unlikely(entry->probe.action == MT_PROBE_HEAP))
		return change_heap(entry, args);
	if (mt_unlikely(self.attempt.caller) && is_aside(entry, args))
		return forward_aside(entry, args, caller);
	return dispatch(entry, args, caller);
}

/* The first call starts the agent, which is what fills in "next". */
#define ENTRY(name, ...)                            \
	(mt_unlikely(!channel) ? start() : (void)0, \
	 &(const struct entry){ next.name, &allocator.span, { __VA_ARGS__ } })

/* malloc() and free() have copies of dispatch() that are fitted to their probes. */
mt_out_of_line void *record_malloc(size_t size, const struct frame *caller)
{
	return with_frame(
		dispatch(ENTRY(malloc, .type = MT_MALLOC, .size_arg = 1), ARGS(size), caller));
}

mt_out_of_line void record_free(void *block, const struct frame *caller)
{
	dispatch(ENTRY(free, .action = MT_PROBE_RELEASE, .block_arg = 1), ARGS((__u64)block),
		 caller);
	keep_frame();
}

mt_out_of_line void *record_calloc(size_t count, size_t size, const struct frame *caller)
{
	return with_frame(forward(ENTRY(calloc, .type = MT_CALLOC, .count_arg = 1, .size_arg = 2),
				  ARGS(count, size), caller));
}

mt_out_of_line void *record_realloc(void *block, size_t size, const struct frame *caller)
{
	return with_frame(forward(ENTRY(realloc, .type = MT_REALLOC, .block_arg = 1, .size_arg = 2),
				  ARGS((__u64)block, size), caller));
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
		return unsampled_malloc(size);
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
	note_calloc(size, THIS_FRAME);
	if (skip_bytes(mt_total_size(count, size)))
		return enter_allocator(next.calloc, &allocator.span, ARGS(count, size));
	return with_frame(record_calloc(count, size, THIS_FRAME));
}

EXPORT void *realloc(void *block, size_t size)
{
	if (is_unsampled(block) && skip_bytes(size))
		return enter_allocator(next.realloc, &allocator.span, ARGS((__u64)block, size));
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
	return (int)(long)with_frame(
		forward(ENTRY(posix_memalign, .type = MT_ALIGNED, .result_arg = 1, .size_arg = 3),
			ARGS((__u64)block, alignment, size), THIS_FRAME));
}

/* The size is the last of their arguments. */
#define FORWARD_ALIGNED(name, nr_args, ...)                                        \
	with_frame(forward(ENTRY(name, .type = MT_ALIGNED, .size_arg = (nr_args)), \
			   ARGS(__VA_ARGS__), THIS_FRAME))

EXPORT void *aligned_alloc(size_t alignment, size_t size)
{
	return FORWARD_ALIGNED(aligned_alloc, 2, alignment, size);
}

EXPORT void *memalign(size_t alignment, size_t size)
{
	return FORWARD_ALIGNED(memalign, 2, alignment, size);
}

EXPORT void *valloc(size_t size)
{
	return FORWARD_ALIGNED(valloc, 1, size);
}

EXPORT void *pvalloc(size_t size)
{
	return FORWARD_ALIGNED(pvalloc, 1, size);
}

/* The hook of annotate.h. */
EXPORT void memtrace_annotate(const char *name, const volatile void *address, unsigned long count,
			      unsigned long size, int kind);

void memtrace_annotate(const char *name, const volatile void *address, unsigned long count,
		       unsigned long size, int kind)
{
	struct mt_event event = { .type = MT_ITEM_ALLOC + kind };
	bool needs_stack;

	if (event.type > MT_COUNTED || !join())
		return;
	event.text[MT_TEXT_NAME] = text_within(name, MT_MAX_NAME_BYTES);
	needs_stack = mt_describe_annotation(&event, (__u64)address, count, size);
	emit(&event, needs_stack ? THIS_FRAME : NULL, MT_LOSS_HEAP);
	keep_frame();
}
