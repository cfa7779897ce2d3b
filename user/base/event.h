/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The stream between sources and their consumers: struct mt_event, in order of
 * time, with each definition before its first use and ids that count from 1.
 * Sources guarantee that, so consumers do not check.
 */
#ifndef BASE_EVENT_H
#define BASE_EVENT_H

#include "base/text.h"

/* The event and its texts last only for the call. */
struct sink {
	int (*put)(struct sink *sink, const struct mt_event *event);
};

static inline int sink_put(struct sink *sink, const struct mt_event *event)
{
	return sink->put(sink, event);
}

/* The most objects, functions, locations, stacks or pools that a trace may define. */
#define MAX_DEFINITIONS (1U << 24)
/* Longer texts are cut, so that every record fits. */
#define MAX_TEXT_BYTES 8000
#define MAX_INLINE_DEPTH 512

/* An item of a location's lines, innermost first. */
struct source_line {
	u32 function, line;
};

/* An item of a resident record's sites. */
struct resident_site {
	u32 tid, stack;
	u64 touched, idle;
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

static inline bool has_stack(enum mt_type type)
{
	return type >= MT_MALLOC && type <= MT_FAULT;
}

static inline bool is_definition(enum mt_type type)
{
	return (type >= MT_OBJECT && type <= MT_STACK) || type == MT_POOL;
}

static inline struct mt_text clipped(const char *string)
{
	return (struct mt_text){ string, string ? strnlen(string, MAX_TEXT_BYTES) : 0 };
}

/* Something that whoever reads the numbers must know; @incomplete if it makes them wrong. */
static inline int put_notice(struct sink *sink, u64 time, bool incomplete, const char *text)
{
	struct mt_event event = { .type = MT_NOTICE, .time = time };

	event.arg.notice.incomplete = incomplete;
	event.text[0] = clipped(text);
	return sink_put(sink, &event);
}

#endif
