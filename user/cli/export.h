/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The formats of --to, behind one interface, so that a live capture and a file feed them alike. */
#ifndef CLI_EXPORT_H
#define CLI_EXPORT_H

#include "formats/output.h"
#include "model/model.h"

struct export
{
	const struct export_format *format;
	struct model *model; /* fed before @sink */
	struct output output;
	struct sink *sink; /* NULL if the format needs only the final model */
};

/* Fails if there is no such format. */
const struct export_format *find_format(const char *name);
bool is_trace_format(const struct export_format *format);

int export_check(const struct export *export, const char *path);
/* A @live export of events is readable as it grows. */
int export_open(struct export *export, const char *path, bool live);
int export_flush(struct export *export);
int export_close(struct export *export, bool keep);

#endif
