/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the live view shows: each stack's bytes and rates, and their lines of text. */
#ifndef REPORT_TOP_TABLE_H
#define REPORT_TOP_TABLE_H

#include "model/model.h"

enum top_order { BY_BYTES, BY_GROWTH, BY_RATE };

/* Without the heap, the bytes are mapped ones and the calls are page faults. */
struct top_entry {
	u32 stack;
	u64 bytes, calls;
	double growth, rate; /* of the bytes and of the calls, in a second */
};

typedef VEC(struct top_entry) top_entry_list;

struct top_table {
	const struct model *model;
	top_entry_list entries; /* in @order */
	enum top_order order;
	char *title;
	u64 measured_at; /* 0 before the first time */
};

void top_table_init(struct top_table *table, const struct model *model);
/* The time since the table was measured, or else since the recording began. */
u64 top_table_age(const struct top_table *table, u64 now);
void top_table_measure(struct top_table *table, u64 now);
void top_table_sort(struct top_table *table, enum top_order order);
void top_table_free(struct top_table *table);

/* These return strings to free. */
char *top_table_heading(const struct top_table *table);
char *top_table_line(const struct top_table *table, size_t index);

#endif
