// SPDX-License-Identifier: GPL-2.0-or-later OR MIT
/* The allocator's standard entry points, and the hook of annotate.h. */
#include "agent.h"

#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <sys/mman.h>

#define FILTER_BITS 15

struct library allocator, ourselves;

static struct {
	void *(*malloc)(size_t);
	void (*free)(void *);
	void *calloc, *realloc, *posix_memalign, *aligned_alloc, *memalign, *valloc, *pvalloc;
} next;

/* Set once a sampled recording has begun. */
static struct mt_sampled_set *sampled;
/* How many sampled blocks have each hash. It fits the CPU's cache, as the set does not. */
static __u16 filter[1 << FILTER_BITS];

static bool find_ourselves(const struct library *library, void *in_program)
{
	ourselves = *library;
	if (library_holds(library, (__u64)heap_start))
		return true;
	*(bool *)in_program |= !!find_in(library, "malloc");
	return false;
}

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

void heap_connect(void)
{
	bool in_program = false;
	void *set;

	each_library(find_ourselves, &in_program);
	if (in_program)
		tell_gap(
			"a program has its own malloc, which the preload engine cannot wrap; use --engine uprobe");
	if (channel->sample_bytes) {
		set = mmap(NULL, sizeof(*sampled), PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
		sampled = set == MAP_FAILED ? NULL : set;
		if (!sampled)
			tell_gap(
				"a process had no memory for the preload engine, and is not traced");
		process->silent |= !sampled;
	}
	/* Other wrappers call the C library's own names, with blocks that have been recorded. */
	if (!find_in(&allocator, "__libc_start_main"))
		wrap_own_entries();
}

static inline __u16 *filter_slot(__u64 address)
{
	return &filter[address * 0x9e3779b97f4a7c15ULL >> (64 - FILTER_BITS)];
}

/* A bucket that has overflowed claims every block, so its slots in the filter are never lowered. */
static bool take_block(__u64 address)
{
	__u64 key = mt_sampled_key(0, address);

	if (!sampled)
		return true;
	if (!load(*filter_slot(address)))
		return false;
	if (!mt_sampled_replace(&sampled->buckets[key >> (64 - MT_SAMPLED_BUCKET_BITS)], key, 0))
		return mt_sampled_take(sampled, key);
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

/* One entry point may call or jump to another, for the same block. */
static inline bool is_recorded(const __u64 *caller)
{
	if (mt_unlikely(!channel))
		start();
	if (!self.in_allocator ||
	    !(library_holds(&allocator, caller[1]) || library_holds(&ourselves, caller[1])))
		return join();
	/* The sampler may have chosen this call, and must not choose the next instead. */
	if (sampled && channel)
		mt_sampler_draw(&self.sampler, channel->sample_bytes);
	return false;
}

static inline __u64 argument(const __u64 *args, unsigned int number, __u64 otherwise)
{
	return number ? args[number - 1] : otherwise;
}

mt_inline void *call(void *function, const __u64 *args)
{
	void *result;

	self.in_allocator = true;
	result = ((void *(*)(__u64, ...))function)(args[0], args[1], args[2], args[3], args[4],
						   args[5]);
	self.in_allocator = false;
	return result;
}

mt_inline void put_release(enum mt_type type, __u64 address, const __u64 *caller)
{
	struct mt_event event;

	event.type = type;
	event.arg = (union mt_args){ .heap = { .address = address,
					       .caller = type == MT_FREE ? caller[1] : 0 } };
	emit(&event, NULL, type == MT_FREE ? MT_LOSS_HEAP : MT_LOSS_OTHER);
}

/* The records mean what the module's do: see finish_call() in kmod/calls.c. */
mt_inline void *acquire(const struct mt_probe *probe, void *function, const __u64 *args,
			const __u64 *caller)
{
	__u64 size, block, old = argument(args, probe->block_arg, 0);
	bool wanted, failed;
	struct mt_event event;
	void *result;

	if (__builtin_mul_overflow(args[probe->size_arg - 1], argument(args, probe->count_arg, 1),
				   &size))
		size = UINT64_MAX;
	wanted = !sampled || mt_sampler_takes(&self.sampler, size, channel->sample_bytes);
	old = old && take_block(old) ? old : 0;
	if (old)
		put_release(MT_RELEASING, old, caller);
	result = call(function, args);

	block = (__u64)result;
	if (probe->flags & MT_PROBE_IN_PLACE)
		block = block >= size ? args[probe->block_arg - 1] : 0;
	else if (probe->result_arg)
		block = (int)block ? 0 : *(const __u64 *)args[probe->result_arg - 1];
	failed = !block && size;
	block = wanted ? block : 0;
	if (!block && !old)
		return result;
	keep_block(failed ? old : block);
	event.type = probe->type;
	event.arg = (union mt_args){
		.heap = { .address = block, .size = block || failed ? size : 0, .old = old }
	};
	emit(&event, failed ? NULL : caller, failed ? MT_LOSS_OTHER : MT_LOSS_HEAP);
	return result;
}

mt_inline void *dispatch(const struct mt_probe *probe, void *const *function, const __u64 *args,
			 const __u64 *caller)
{
	__u64 block = argument(args, probe->block_arg, 0);

	if (mt_unlikely(!is_recorded(caller)))
		return ((void *(*)(__u64, ...)) * function)(args[0], args[1], args[2], args[3],
							    args[4], args[5]);
	if (probe->action == MT_PROBE_ACQUIRE)
		return acquire(probe, *function, args, caller);
	if (block && take_block(block))
		put_release(MT_FREE, block, caller);
	return call(*function, args);
}

void *forward(const struct mt_probe *probe, void *const *function, const __u64 *args,
	      const __u64 *caller)
{
	return dispatch(probe, function, args, caller);
}

/* clang-format off */
#define AT_FRAME(call) ({ void *result = (call); keep_frame(); result; })
#define WRAP(how, function, a, b, c, ...) ({ \
	static const struct mt_probe probe = { __VA_ARGS__ }; \
	AT_FRAME(how(&probe, (void **)&next.function, \
		     (const __u64[6]){ (__u64)(a), (__u64)(b), (__u64)(c) }, caller)); \
})
/* clang-format on */

static __attribute__((noinline)) void *record_malloc(size_t size, const __u64 *caller)
{
	return WRAP(dispatch, malloc, size, 0, 0, .type = MT_MALLOC, .size_arg = 1);
}

static __attribute__((noinline)) void *record_calloc(size_t count, size_t size, const __u64 *caller)
{
	return WRAP(forward, calloc, count, size, 0, .type = MT_CALLOC, .count_arg = 1,
		    .size_arg = 2);
}

static __attribute__((noinline)) void *record_realloc(void *block, size_t size, const __u64 *caller)
{
	return WRAP(forward, realloc, block, size, 0, .type = MT_REALLOC, .block_arg = 1,
		    .size_arg = 2);
}

static __attribute__((noinline)) void record_free(void *block, const __u64 *caller)
{
	WRAP(dispatch, free, block, 0, 0, .action = MT_PROBE_RELEASE, .block_arg = 1);
}

/* Without sampling, the sampler's count stays at zero. */
static inline bool is_skipped(size_t size)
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

/* Some allocators' calloc and realloc call malloc, which must not get a second chance. */
mt_inline void *pass_on(void *function, __u64 first, __u64 second)
{
	return call(function, (const __u64[6]){ first, second });
}

EXPORT void *malloc(size_t size)
{
	return is_skipped(size) ? next.malloc(size) : AT_FRAME(record_malloc(size, CALLER));
}

EXPORT void free(void *block)
{
	if (is_unsampled(block))
		return next.free(block);
	record_free(block, CALLER);
	keep_frame();
}

EXPORT void *calloc(size_t count, size_t size)
{
	return is_skipped(count * size) ? pass_on(next.calloc, count, size) :
					  AT_FRAME(record_calloc(count, size, CALLER));
}

EXPORT void *realloc(void *block, size_t size)
{
	return is_unsampled(block) && is_skipped(size) ?
		       pass_on(next.realloc, (__u64)block, size) :
		       AT_FRAME(record_realloc(block, size, CALLER));
}

EXPORT void *reallocarray(void *block, size_t count, size_t size)
{
	const __u64 *caller = CALLER;

	if (__builtin_mul_overflow(count, size, &size)) {
		errno = ENOMEM;
		return NULL;
	}
	return AT_FRAME(record_realloc(block, size, caller));
}

EXPORT int posix_memalign(void **block, size_t alignment, size_t size)
{
	const __u64 *caller = CALLER;

	return (int)(long)WRAP(forward, posix_memalign, block, alignment, size, .type = MT_ALIGNED,
			       .result_arg = 1, .size_arg = 3);
}

EXPORT void *aligned_alloc(size_t alignment, size_t size)
{
	const __u64 *caller = CALLER;

	return WRAP(forward, aligned_alloc, alignment, size, 0, .type = MT_ALIGNED, .size_arg = 2);
}

EXPORT void *memalign(size_t alignment, size_t size)
{
	const __u64 *caller = CALLER;

	return WRAP(forward, memalign, alignment, size, 0, .type = MT_ALIGNED, .size_arg = 2);
}

EXPORT void *valloc(size_t size)
{
	const __u64 *caller = CALLER;

	return WRAP(forward, valloc, size, 0, 0, .type = MT_ALIGNED, .size_arg = 1);
}

EXPORT void *pvalloc(size_t size)
{
	const __u64 *caller = CALLER;

	return WRAP(forward, pvalloc, size, 0, 0, .type = MT_ALIGNED, .size_arg = 1);
}

EXPORT void memtrace_annotate(const char *name, const volatile void *address, unsigned long count,
			      unsigned long size, int kind);

void memtrace_annotate(const char *name, const volatile void *address, unsigned long count,
		       unsigned long size, int kind)
{
	struct mt_event event = { .type = MT_ITEM_ALLOC + kind };

	if (event.type > MT_COUNTED || !is_recorded(CALLER))
		return;
	event.text[0] = (struct mt_text){ name, name ? strnlen(name, MT_MAX_NAME_BYTES) : 0 };
	event.arg.item.address = event.type == MT_COUNTED ? 0 : (__u64)address;
	event.arg.item.count = count;
	event.arg.item.size = size;
	emit(&event, event.type >= MT_ARENA_RESET ? NULL : CALLER, MT_LOSS_HEAP);
	keep_frame();
}
