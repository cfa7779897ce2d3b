/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The stream between sources and their consumers: struct mt_event, in order of
 * time, with each definition before its first use and ids that count from 1.
 * Sources guarantee that, so consumers do not check.
 */
#ifndef BASE_EVENT_H
#define BASE_EVENT_H

#include "base/text.h"

#include <memtrace/arch/cpu.h>

/* The event and its texts last only for the call. */
struct sink {
	int (*put)(struct sink *sink, const struct mt_event *event);
	/* Optional. A hint that these events are about to come. */
	void (*expect)(struct sink *sink, const struct mt_event *events, size_t count);
};

/* How many events a source decodes before it puts them, so that a sink can fetch what they need. */
#define LOOK_AHEAD 48

static inline int sink_put(struct sink *sink, const struct mt_event *event)
{
	return sink->put(sink, event);
}

static inline void sink_expect(struct sink *sink, const struct mt_event *events, size_t count)
{
	if (sink->expect)
		sink->expect(sink, events, count);
}

struct tee {
	struct sink sink;
	struct sink *first, *second;
};

static inline int tee_put(struct sink *sink, const struct mt_event *event)
{
	struct tee *tee = container_of(sink, struct tee, sink);

	if (sink_put(tee->first, event))
		return -1;
	return sink_put(tee->second, event);
}

static inline void tee_expect(struct sink *sink, const struct mt_event *events, size_t count)
{
	struct tee *tee = container_of(sink, struct tee, sink);

	sink_expect(tee->first, events, count);
	sink_expect(tee->second, events, count);
}

/* A sink that feeds both, either of which may be NULL. It may be @tee's. */
static inline struct sink *join_sinks(struct tee *tee, struct sink *first, struct sink *second)
{
	*tee = (struct tee){ .sink = { tee_put, tee_expect }, .first = first, .second = second };
	return first && second ? &tee->sink : first ?: second;
}

/* The most objects, functions, locations, stacks or pools that a trace may define. */
#define MAX_DEFINITIONS (1U << 24)
/* Longer texts are cut, so that every record fits. */
#define MAX_TEXT_BYTES 8000
#define MAX_INLINE_DEPTH 512
/* No address, size or time is beyond these, which keeps sums of them from overflowing soon. */
#define MAX_ADDRESS (1ULL << 57)
#define MAX_TIME (1ULL << 62)

/* For processes of a job whose pids clash: above all that Linux gives out, and below Perfetto's stand-ins. */
#define FIRST_SPARE_PID 5000000U
#define LAST_SPARE_PID 9999999U

/* For what is no one user's. */
#define NO_UID UINT32_MAX

/* In an exit record: the process went on to exec a program that a selection has left out. */
#define STATUS_REPLACED (MT_STATUS_UNKNOWN - 1)

/* Of the stand-in that has the kernel's memory where no running process caused it. Linux's pids are lower. */
#define KERNEL_PID 4500000U
#define KERNEL_NAME "[kernel]"
/* The path of the kernel's code is that name. That of a module is this, its own name, and any mark. */
#define MODULE_PATH_PREFIX "[kernel] "
#define OUT_OF_TREE_MARK " (out of tree)"

/* The paths of code that has no file, of a file that could not be opened, and of all Python code. */
#define ANONYMOUS_CODE_PATH "[anonymous]"
#define UNREADABLE_CODE_PATH "[unknown]"
#define PYTHON_CODE_PATH "[python]"
/* The innermost frame of each mapping that Python makes for small objects. */
#define PYTHON_ARENA_NAME "[arena for small objects, estimated]"

/* An item of a location's lines, innermost first. */
struct source_line {
	u32 function, line;
};

/* An item of a resident record's sites. */
struct resident_site {
	u32 tid, stack;
	u64 touched, idle, pinned;
};

/* An item of a paged record's sites. */
struct paged_site {
	u32 tid, stack;
	u64 swapped; /* of its live blocks */
	u64 touched_mapped; /* of its direct mappings, resident or in swap */
};

/* An item of a pointer_scan record's sites. */
struct lost_site {
	u32 tid, stack;
	u64 bytes, blocks;
};

/* An item of a holder record's sites. */
struct held_site {
	u32 stack;
	u32 from; /* of the blocks that first led to it, or 0 for the holder itself */
	u64 bytes;
};

/* An item of a saved_sites record begins with these, and its totals follow. */
struct saved_site_key {
	u32 tid, stack;
	u64 pool;
};

/* An item of a levels record's sites. */
struct site_change {
	u32 stack, pool;
	s64 amount;
};

/* An item of a kernel_levels record's sites. */
struct kernel_level {
	u64 stack, bytes;
};

/* An item of a saved_sizes record. */
struct size_count {
	u64 size, count;
};

static inline bool is_allocation(enum mt_type type)
{
	return type >= MT_MALLOC && type <= MT_REALLOC;
}

static inline bool is_heap_call(enum mt_type type)
{
	return type >= MT_MALLOC && type <= MT_FREE;
}

static inline bool is_mapping_call(enum mt_type type)
{
	return type >= MT_MMAP && type <= MT_BRK;
}

static inline bool is_annotation(enum mt_type type)
{
	return type >= MT_ITEM_ALLOC && type <= MT_COUNTED;
}

static inline bool has_stack(enum mt_type type)
{
	return (type >= MT_MALLOC && type <= MT_COUNTED) || type == MT_FAILED;
}

static inline bool changes_heap(enum mt_type type)
{
	return type >= MT_HEAP_DESTROY && type <= MT_HEAP_DEFAULT;
}

static inline bool is_python_record(enum mt_type type)
{
	return type == MT_PYTHON_CODE || type == MT_PYTHON_STACK;
}

static inline bool is_kernel_record(enum mt_type type)
{
	return type >= MT_KERNEL_ALLOC && type <= MT_KERNEL_MODULE;
}

static inline bool is_census_record(enum mt_type type)
{
	return type == MT_OWNER || type == MT_CENSUS;
}

static inline bool is_reach_record(enum mt_type type)
{
	return type >= MT_POINTER_SCAN && type <= MT_HOLDER;
}

/* Those that give a thread its name, in MT_TEXT_NAME. */
static inline bool names_thread(enum mt_type type)
{
	return type == MT_FORK || type == MT_EXEC || type == MT_ATTACH || type == MT_NAME;
}

/* Whether the memory that a call speaks of can exist. */
static inline bool is_within_memory(const struct mt_event *event)
{
	const union mt_args *arg = &event->arg;
	u64 bytes;

	if (is_heap_call(event->type))
		return arg->heap.size <= MAX_ADDRESS;
	if (is_mapping_call(event->type))
		return arg->map.error ||
		       (arg->map.address | arg->map.size | arg->map.old_size) <= MAX_ADDRESS;
	if (!is_annotation(event->type) || event->type == MT_COUNTED)
		return true;
	if (__builtin_mul_overflow(arg->item.size, arg->item.count, &bytes))
		return false;
	return (arg->item.address | bytes) <= MAX_ADDRESS;
}

static inline bool describes_process(enum mt_type type)
{
	return names_thread(type) || type == MT_EXIT || type == MT_RSS || type == MT_IDENTITY ||
	       type == MT_ORIGIN || type == MT_SAVED_PROCESS;
}

/* Those that only a trace without events has, once it is unpacked. */
static inline bool is_timeline_record(enum mt_type type)
{
	return type >= MT_LEVELS && type <= MT_SAVED_SIZES;
}

static inline bool is_definition(enum mt_type type)
{
	return (type >= MT_OBJECT && type <= MT_STACK) || type == MT_POOL;
}

/* As much of @string, which may be NULL, as a record can hold. */
static inline struct mt_text clipped(const char *string)
{
	return text_cut(text_of(string), MAX_TEXT_BYTES);
}

/* Something that whoever reads the numbers must know; @incomplete if it makes them wrong. */
static inline int put_notice(struct sink *sink, u64 time, bool incomplete, const char *text)
{
	struct mt_event event = { .type = MT_NOTICE, .time = time };

	event.arg.notice.incomplete = incomplete;
	event.text[MT_TEXT_NOTICE] = clipped(text);
	return sink_put(sink, &event);
}

/* Of the machine that a trace record is from. One that names no possible size is x86-64's. */
static inline u64 trace_page_bytes(const union mt_args *arg)
{
	const u64 largest = 256 << 10, bytes = arg->trace.page_bytes;

	if (bytes < MT_SMALLEST_PAGE || bytes > largest || bytes & (bytes - 1))
		return MT_SMALLEST_PAGE;
	return bytes;
}

#endif
