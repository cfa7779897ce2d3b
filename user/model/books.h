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

static inline bool is_books_record(enum mt_type type)
{
	return type == MT_BREAKDOWN || type == MT_BOOKS;
}

/* A breakdown record begins a reading, and the books record after it adds the rest. */
static inline void books_apply(struct books *books, const struct mt_event *event)
{
	if (event->type == MT_BREAKDOWN) {
		*books = (struct books){ .time = event->time };
		memcpy(books->parts, event->arg.parts, sizeof(event->arg.parts));
		return;
	}
	memcpy(&books->parts[MT_NR_BREAKDOWN_PARTS], event->arg.books.parts,
	       sizeof(event->arg.books.parts));
	books->charged = event->arg.books.charged;
	books->proportional = event->arg.books.proportional;
	books->processes = event->arg.books.processes;
}

/* Fills in the types and arguments of the two records. */
static inline void books_encode(const struct books *books, struct mt_event *breakdown,
				struct mt_event *rest)
{
	breakdown->type = MT_BREAKDOWN;
	memcpy(breakdown->arg.parts, books->parts, sizeof(breakdown->arg.parts));
	rest->type = MT_BOOKS;
	memcpy(rest->arg.books.parts, &books->parts[MT_NR_BREAKDOWN_PARTS],
	       sizeof(rest->arg.books.parts));
	rest->arg.books.charged = books->charged;
	rest->arg.books.proportional = books->proportional;
	rest->arg.books.processes = books->processes;
}

/* As in a trace. */
static inline const char *part_name(enum mt_part part)
{
	if (part < MT_NR_BREAKDOWN_PARTS)
		return mt_layouts[MT_BREAKDOWN].args[part];
	return mt_layouts[MT_BOOKS].args[part - MT_NR_BREAKDOWN_PARTS];
}

/* RSS and hugetlb, as the parts add up. */
static inline u64 books_resident(const struct books *books)
{
	u64 total = 0;
	enum mt_part part;

	for (part = 0; part < MT_NR_RESIDENT_PARTS; part++)
		if (part != MT_PART_TRIMMABLE)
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
