// SPDX-License-Identifier: GPL-2.0-or-later OR MIT
/* The standard entry points of an allocator. */
#include "preload.h"

#include <errno.h>
#include <malloc.h>
#include <stdlib.h>

struct library allocator, ourselves, c_library;

/* The functions that ours stand in front of. */
static struct {
	void *(*malloc)(size_t);
	void (*free)(void *);
	void *calloc, *realloc, *posix_memalign, *aligned_alloc, *memalign, *valloc, *pvalloc;
} next;

/* What a malloc() that is not sampled calls. */
static void *(*unsampled_malloc)(size_t);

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

#define ARGS(...) ((const __u64[MT_MAX_PROBE_ARG]){ __VA_ARGS__ })

mt_inline void *enter_unrecorded(void *function, const __u64 *args)
{
	struct thread *thread = &self;

	return enter_allocator(&thread, function, &allocator.span, args);
}

/* It may hand the request on to an entry that has a stub, which must not sample it again. */
static void *enter_malloc(size_t size)
{
	return enter_unrecorded(next.malloc, ARGS(size));
}

void heap_connect(void)
{
	void *earlier_malloc = NULL;

	each_library(find_ourselves, &earlier_malloc);
	own_code = ourselves.span;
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

/* The first call starts the agent, which is what fills in "next". */
#define ENTRY(name, ...)                            \
	(mt_unlikely(!channel) ? start() : (void)0, \
	 &(const struct entry){ next.name, &allocator.span, { __VA_ARGS__ } })

mt_out_of_line void *record_malloc(size_t size, const struct frame *caller)
{
	if (mt_unlikely(!channel))
		start();
	return with_frame(forward_malloc(&self, next.malloc, &allocator.span, ARGS(size), caller));
}

mt_out_of_line void record_free(void *block, const struct frame *caller)
{
	if (mt_unlikely(!channel))
		start();
	forward_free(&self, next.free, &allocator.span, ARGS((__u64)block), caller);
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
		return enter_unrecorded(next.calloc, ARGS(count, size));
	return with_frame(record_calloc(count, size, THIS_FRAME));
}

EXPORT void *realloc(void *block, size_t size)
{
	if (is_unsampled(block) && skip_bytes(size))
		return enter_unrecorded(next.realloc, ARGS((__u64)block, size));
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
	record_annotation(MT_ITEM_ALLOC + kind, ARGS((__u64)name, (__u64)address, count, size),
			  THIS_FRAME);
	keep_frame();
}
