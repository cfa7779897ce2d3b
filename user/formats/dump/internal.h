/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Between the files of the dump. Each dump_*() takes fields from the record and shows them. */
#ifndef FORMATS_DUMP_INTERNAL_H
#define FORMATS_DUMP_INTERNAL_H

#include "formats/dump/fxt_fields.h"
#include "formats/dump/line.h"
#include "formats/framing.h"
#include "formats/packed.h"

struct dump {
	struct fxt_providers providers;
	struct fxt_provider *provider; /* of the current record */
	struct fxt_record record;
	struct fxt_fields fields;
	struct line line;
	struct unpacker *unpacker;
	const char *problem; /* with the packed record that was dumped last, or NULL */
};

static inline u64 header_bits(const struct dump *dump, struct fxt_range range)
{
	return fxt_bits(dump->record.words[0], range);
}

/* dump_fields.c */
void dump_number(struct dump *dump, const char *key);
void dump_pointer(struct dump *dump, const char *key);
void dump_string(struct dump *dump, const char *key, unsigned int ref);
/* @prefix goes before each key. */
void dump_time(struct dump *dump, const char *prefix);
void dump_thread(struct dump *dump, const char *prefix, unsigned int ref);
void dump_arguments(struct dump *dump, unsigned int count);

/* dump_records.c; makes the record's line, and returns false if its fields do not fit it. */
bool dump_record(struct dump *dump);

/* dump_memtrace.c */
void dump_memtrace_event(struct line *line, const struct mt_event *event);
/* Returns false if the blob is not one of ours that this version knows. */
bool dump_memtrace_blob(struct dump *dump);

#endif
