/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Taking the fields out of any tool's FXT records, with the tables that they refer to. */
#ifndef FORMATS_DUMP_FXT_FIELDS_H
#define FORMATS_DUMP_FXT_FIELDS_H

#include "base/map.h"

struct fxt_ids {
	u64 pid, tid;
};

struct fxt_provider {
	bool is_memtrace;
	u64 ticks_per_second;
	struct map strings; /* struct mt_text * by index */
	struct map threads; /* struct fxt_ids * by index */
};

/* Zeroed is empty. */
struct fxt_providers {
	struct map by_id;
};

/* A provider that has not been seen begins with empty tables. */
struct fxt_provider *fxt_provider(struct fxt_providers *providers, u32 id);
/* Empties the tables, even of a provider that has been seen. */
struct fxt_provider *fxt_declare_provider(struct fxt_providers *providers, u32 id,
					  struct mt_text name);
void fxt_providers_free(struct fxt_providers *providers);

void fxt_define_string(struct fxt_provider *provider, unsigned int index, struct mt_text text);
void fxt_define_thread(struct fxt_provider *provider, unsigned int index, struct fxt_ids ids);
/* Fails if the tick rate is 0, or the result is too large. */
bool fxt_nanoseconds(const struct fxt_provider *provider, u64 ticks, u64 *nanoseconds);

/* The unread words of a record or an argument. Past their end, every field is 0 or empty. */
struct fxt_fields {
	const struct fxt_provider *provider;
	const u64 *next, *end;
	bool overrun;
};

u64 fxt_take_word(struct fxt_fields *fields);
struct mt_text fxt_take_bytes(struct fxt_fields *fields, size_t size);
/* Its data is NULL if @ref is an undefined index. */
struct mt_text fxt_take_string(struct fxt_fields *fields, unsigned int ref);
/* Fails if @ref is an undefined index. */
bool fxt_take_thread(struct fxt_fields *fields, unsigned int ref, struct fxt_ids *ids);
/* The next argument, from its header on. */
struct fxt_fields fxt_take_argument(struct fxt_fields *fields);

#endif
