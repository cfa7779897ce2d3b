/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Where events go, behind one interface, so that a live capture and a file feed them alike. */
#ifndef EXPORT_EXPORT_H
#define EXPORT_EXPORT_H

#include "cli/options.h"
#include "formats/output.h"
#include "model/measures.h"

struct export
{
	const struct export_format *format;
	const struct options *options;
	struct model *model; /* fed before @sink */
	bool live; /* so that what is written as the events come is readable as it grows */
	struct output output;
	struct sink *sink; /* NULL if the format needs only the final model */
	u64 bytes; /* in other outputs than @output */
};

struct export_format {
	const char *name;
	unsigned int output_flags;
	bool is_trace;
	/* These two replace the opening and closing of the output. */
	int (*open)(struct export *export);
	int (*close)(struct export *export, bool keep);
	struct sink *(*begin)(struct export *export);
	int (*flush)(struct export *export);
	int (*end)(struct export *export);
};

/* --max-size and --every. */
extern const struct export_format rolling_format, snapshot_format;

#define SNAPSHOT_PATTERN "memtrace-*.fxt.zst"
/* The paths of a directory's snapshots, oldest first. */
word_list list_snapshots(const char *directory);
void free_words(word_list *words);

/* Check the options, and create the model. Fails for wrong usage. */
int export_prepare(struct export *export, const struct options *options, const char *format);
int export_open(struct export *export);
int export_flush(struct export *export);
int export_close(struct export *export, bool keep);

#endif
