// SPDX-License-Identifier: GPL-2.0-or-later
#include "formats/dump.h"
#include "formats/dump/internal.h"
#include "formats/memtrack.h"

/* Whoever owns the stream knows its name, and reports its errors. */
static int status_of(FILE *out)
{
	return ferror(out) ? -1 : 0;
}

/* They all have the offset of the packed record that ended their run. */
static void dump_unpacked(struct dump *dump, FILE *out)
{
	struct mt_event event;

	while (unpacker_next(dump->unpacker, &event)) {
		line_begin(&dump->line, dump->record.offset, "unpacked", FXT_BLOB);
		dump_memtrace_event(&dump->line, &event);
		line_print(&dump->line, out);
	}
}

static int dump_all(struct dump *dump, struct input *input, FILE *out)
{
	enum fxt_next next = fxt_next(input, &dump->record);

	while (next == FXT_GOT) {
		if (!dump_record(dump))
			return fxt_damaged(input, dump->record.offset,
					   "a record's fields do not fit it");
		line_print(&dump->line, out);
		if (dump->problem)
			return fxt_damaged(input, dump->record.offset, dump->problem);
		dump_unpacked(dump, out);
		if (ferror(out))
			return -1;
		next = fxt_next(input, &dump->record);
	}
	if (next == FXT_FAILED)
		return -1;
	if (next == FXT_CUT) {
		fflush(out);
		say("warning: %s is cut short at offset %llu, and was read up to there",
		    input->name, dump->record.offset);
	}
	return status_of(out);
}

int dump_fxt(struct input *input, FILE *out, bool json)
{
	autofree struct unpacker *unpacker = zalloc(sizeof(*unpacker));
	struct dump dump = { .unpacker = unpacker };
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

struct artifact_dump {
	struct sink sink;
	struct input *input;
	struct line line;
	FILE *out;
};

static int put_event(struct sink *sink, const struct mt_event *event)
{
	struct artifact_dump *dump = container_of(sink, struct artifact_dump, sink);

	if (event->type == MT_NOTICE)
		say("%s: %.*s", event->arg.notice.incomplete ? "warning" : "note",
		    (int)event->text[MT_TEXT_NOTICE].size,
		    (const char *)event->text[MT_TEXT_NOTICE].data);
	if (!has_stack(event->type))
		return 0;
	line_begin(&dump->line, dump->input->offset, "event", FXT_EVENT);
	dump_memtrace_event(&dump->line, event);
	line_print(&dump->line, dump->out);
	return status_of(dump->out);
}

int dump_artifact(struct input *input, FILE *out, bool json)
{
	struct artifact_dump dump = { .sink.put = put_event, .input = input, .out = out };
	int result;

	line_init(&dump.line, json);
	result = memtrack_read(input, &dump.sink);
	line_free(&dump.line);
	return result;
}
