/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the kernel charges to a process, or to several together, and the parts that it divides into. */
#ifndef MODEL_BOOKS_H
#define MODEL_BOOKS_H

#include "base/event.h"

struct books {
	u64 time; /* 0 if there has been no reading */
	u64 parts[MT_NR_PARTS];
	/* The kernel's own figure: RSS, hugetlb, swap and page tables. 0 in a trace that lacks it. */
	u64 charged;
	u64 proportional; /* the same, with each shared page divided among its users */
	u64 processes;
	u64 known_heap,
		known_peak; /* of one process: its heap in the model then, and the peak so far */
};

/* A reading's records, in order. */
enum { BREAKDOWN_RECORD, MANAGED_RECORD, BOOKS_RECORD, RECORDS_OF_A_READING };

static inline bool is_books_record(enum mt_type type)
{
	return type == MT_BREAKDOWN || type == MT_MANAGED || type == MT_BOOKS;
}

static inline u64 books_managed(const struct books *books)
{
	return books->parts[MT_PART_ARENAS] + books->parts[MT_PART_COLLECTED];
}

/* A breakdown record begins a reading, and those after it add the rest. */
static inline void books_apply(struct books *books, const struct mt_event *event)
{
	u64 *parts = books->parts;

	if (event->type == MT_BREAKDOWN) {
		*books = (struct books){ .time = event->time };
		memcpy(parts, event->arg.parts, sizeof(event->arg.parts));
	} else if (event->type == MT_MANAGED) {
		parts[MT_PART_ARENAS] = event->arg.managed.arenas;
		parts[MT_PART_COLLECTED] = event->arg.managed.collected;
		parts[MT_PART_MAPPINGS] = less(parts[MT_PART_MAPPINGS], books_managed(books));
	} else {
		memcpy(&parts[MT_NR_BREAKDOWN_PARTS], event->arg.books.parts,
		       sizeof(event->arg.books.parts));
		books->charged = event->arg.books.charged;
		books->proportional = event->arg.books.proportional;
		books->processes = event->arg.books.processes;
	}
}

/* Fills in the type and arguments of one of those. Returns false if it would say nothing. */
static inline bool books_encode(const struct books *books, unsigned int record,
				struct mt_event *event)
{
	event->arg = (union mt_args){};
	if (record == BREAKDOWN_RECORD) {
		event->type = MT_BREAKDOWN;
		memcpy(event->arg.parts, books->parts, sizeof(event->arg.parts));
		event->arg.parts[MT_PART_MAPPINGS] += books_managed(books);
	} else if (record == MANAGED_RECORD) {
		event->type = MT_MANAGED;
		event->arg.managed.arenas = books->parts[MT_PART_ARENAS];
		event->arg.managed.collected = books->parts[MT_PART_COLLECTED];
	} else {
		event->type = MT_BOOKS;
		memcpy(event->arg.books.parts, &books->parts[MT_NR_BREAKDOWN_PARTS],
		       sizeof(event->arg.books.parts));
		event->arg.books.charged = books->charged;
		event->arg.books.proportional = books->proportional;
		event->arg.books.processes = books->processes;
	}
	return record != MANAGED_RECORD || books_managed(books);
}

/* As in a trace. */
static inline const char *part_name(enum mt_part part)
{
	if (part < MT_NR_BREAKDOWN_PARTS)
		return mt_layouts[MT_BREAKDOWN].args[part];
	if (part < MT_NR_BOOKS_PARTS)
		return mt_layouts[MT_BOOKS].args[part - MT_NR_BREAKDOWN_PARTS];
	return mt_layouts[MT_MANAGED].args[part - MT_NR_BOOKS_PARTS];
}

static inline bool is_resident_part(enum mt_part part)
{
	return part < MT_PART_SWAP || part > MT_PART_SWAPPED_HEAP;
}

/* RSS and hugetlb, as the parts add up. */
static inline u64 books_resident(const struct books *books)
{
	u64 total = 0;
	enum mt_part part;

	for (part = 0; part < MT_NR_PARTS; part++)
		if (is_resident_part(part) && part != MT_PART_TRIMMABLE)
			total += books->parts[part];
	return total;
}

static inline u64 books_in_use(const struct books *books)
{
	return books_resident(books) + books->parts[MT_PART_SWAP];
}

/* What the program itself has written, resident or not: no files, shared memory or page tables. */
static inline u64 books_anonymous(const struct books *books)
{
	const u64 *parts = books->parts;

	return books_in_use(books) - parts[MT_PART_FILE] - parts[MT_PART_SHARED] -
	       parts[MT_PART_TRACER];
}

#endif
