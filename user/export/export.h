/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Where events go, behind one interface, so that a live capture and a file feed them alike. */
#ifndef EXPORT_EXPORT_H
#define EXPORT_EXPORT_H

#include "formats/output.h"
#include "model/measures.h"

struct export_settings {
	const struct export_format *format;
	const char *path; /* NULL or "-" for standard output */

	/* For a format that takes_measure. Without one, it writes default_measure(). */
	bool has_measure;
	enum measure measure;

	/* For a format that takes_interval. Without one, it chooses. */
	bool has_interval;
	u64 interval;

	u64 max_size; /* for rolling_format */
	u64 snapshot_interval, kept_snapshots; /* for snapshot_format */
};

struct export
{
	const struct export_format *format;
	struct export_settings settings;
	struct model *model; /* fed before @sink */
	bool live; /* so that what is written as the events come is readable as it grows */
	struct output output;
	struct sink *sink; /* NULL if the format needs only the final model */
	u64 bytes; /* in other outputs than @output */
	u64 scan_wanted_at; /* or 0. A snapshot waits for a scan for pointers, and snapshots_go_on() */
};

/* Each format is one file that defines this, and an entry in export_formats[]. */
struct export_format {
	const char *name;
	unsigned int output_flags;
	bool is_trace; /* which fxtread can read again */
	bool takes_measure, takes_interval;
	bool needs_every_process; /* so the model must not fold them */

	/* Optional. Returns the sink that is to get each event. */
	struct sink *(*begin)(struct export *export);
	/* Optional. Write out what the sink holds back. */
	int (*flush)(struct export *export);
	/* Write the rest, now that the model is final. */
	int (*end)(struct export *export);

	/* A format that manages its own files has these two instead of begin() and end(). */
	int (*open)(struct export *export);
	int (*close)(struct export *export, bool keep);
	/* Optional. See export_checkpoint(). */
	bool (*checkpoint)(struct export *export, bool is_last_try);
};

/* Those that have a name, and then NULL. */
extern const struct export_format *const export_formats[];

extern const struct export_format folded_format;
extern const struct export_format fxt_format;
extern const struct export_format memtrack_format;
extern const struct export_format perfetto_format;
extern const struct export_format pprof_format;
/* Three ways to write FXT within bounds, which have no name. */
extern const struct export_format rolling_format;
extern const struct export_format snapshot_format;
extern const struct export_format totals_format;

/* Create the model. Fails if the format cannot go where @settings send it. */
int export_prepare(struct export *export, const struct export_settings *settings);
int export_open(struct export *export);
int export_flush(struct export *export);
/*
 * Write any checkpoint that is due; for when no event is half handled. Returns false if it did not
 * fit. The caller then folds what it can, and makes a last try.
 */
bool export_checkpoint(struct export *export, bool is_last_try);
/* Write the present totals to a file that appears whole, and say which. A failure ends nothing. */
void export_snapshot(struct export *export);
/* Unless @keep, this fails, and discards what it can. */
int export_close(struct export *export, bool keep);

#endif
