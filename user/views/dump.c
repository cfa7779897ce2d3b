// SPDX-License-Identifier: GPL-2.0-or-later
#include "views/dump.h"
#include "views/dump_internal.h"

static int dump_all(struct dump *dump, struct input *input, FILE *out)
{
	enum fxt_next next;

	while ((next = fxt_next(input, &dump->record)) == FXT_GOT) {
		if (!dump_record(dump))
			return fxt_damaged(input, dump->record.offset,
					   "a record's fields do not fit it");
		line_print(&dump->line, out);
		/* Whoever owns the stream knows its name, and reports this. */
		if (ferror(out))
			return -1;
	}
	if (next == FXT_CUT) {
		fflush(out);
		say("warning: %s is cut short at offset %llu, and was read up to there",
		    input->name, dump->record.offset);
	}
	return next == FXT_FAILED || ferror(out) ? -1 : 0;
}

int dump_fxt(struct input *input, FILE *out, bool json)
{
	struct dump dump = {};
	int result;

	if (fxt_expect(input))
		return -1;
	/* Records may come before any provider is declared. */
	dump.provider = fxt_provider(&dump.providers, 0);
	line_init(&dump.line, json);
	result = dump_all(&dump, input, out);
	line_free(&dump.line);
	fxt_providers_free(&dump.providers);
	return result;
}
