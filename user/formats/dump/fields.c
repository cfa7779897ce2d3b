// SPDX-License-Identifier: GPL-2.0-or-later
/* The fields that FXT's records have in common. An undefined reference is shown, not refused. */
#include "formats/dump/internal.h"

void dump_number(struct dump *dump, const char *key)
{
	line_unsigned(&dump->line, key, fxt_take_word(&dump->fields));
}

void dump_pointer(struct dump *dump, const char *key)
{
	line_pointer(&dump->line, key, fxt_take_word(&dump->fields));
}

/* The text of an undefined reference is written into @placeholder. */
static struct mt_text take_string(struct fxt_fields *fields, unsigned int ref,
				  struct short_text *placeholder)
{
	struct mt_text text = fxt_take_string(fields, ref);

	if (text.data)
		return text;
	snprintf(placeholder->text, sizeof(placeholder->text), "[undefined string %u]", ref);
	return text_of(placeholder->text);
}

void dump_string(struct dump *dump, const char *key, unsigned int ref)
{
	struct short_text placeholder;

	line_text(&dump->line, key, take_string(&dump->fields, ref, &placeholder));
}

static void put_prefixed(struct line *line, const char *prefix, const char *key, u64 value)
{
	struct short_text whole;
	char *end = stpcpy(whole.text, prefix);

	strcpy(end, key);
	line_unsigned(line, whole.text, value);
}

void dump_time(struct dump *dump, const char *prefix)
{
	u64 time, ticks = fxt_take_word(&dump->fields);

	if (fxt_nanoseconds(dump->provider, ticks, &time))
		put_prefixed(&dump->line, prefix, "time", time);
	else
		put_prefixed(&dump->line, prefix, "ticks", ticks);
}

void dump_thread(struct dump *dump, const char *prefix, unsigned int ref)
{
	struct fxt_ids ids;

	if (!fxt_take_thread(&dump->fields, ref, &ids)) {
		put_prefixed(&dump->line, prefix, "undefined_thread", ref);
		return;
	}
	put_prefixed(&dump->line, prefix, "pid", ids.pid);
	put_prefixed(&dump->line, prefix, "tid", ids.tid);
}

static double as_double(u64 word)
{
	double value;

	memcpy(&value, &word, sizeof(value));
	return value;
}

static void put_unknown_value(struct line *line, u64 header)
{
	line_open(line, NULL, '{');
	line_unsigned(line, "type", fxt_type(header));
	line_unsigned(line, "size", fxt_words(header) * sizeof(u64));
	line_close(line, '}');
}

static void put_value(struct line *line, struct fxt_fields *argument, u64 header)
{
	u32 in_header = fxt_bits(header, FXT_ARG_VALUE_BITS);
	unsigned int string_ref = fxt_bits(header, FXT_ARG_STRING_BITS);
	struct short_text placeholder;

	switch (fxt_type(header)) {
	case FXT_ARG_NULL:
		line_literal(line, NULL, "null");
		break;
	case FXT_ARG_INT32:
		line_signed(line, NULL, (s32)in_header);
		break;
	case FXT_ARG_UINT32:
		line_unsigned(line, NULL, in_header);
		break;
	case FXT_ARG_INT64:
		line_signed(line, NULL, (s64)fxt_take_word(argument));
		break;
	case FXT_ARG_UINT64:
	case FXT_ARG_KOID:
		line_unsigned(line, NULL, fxt_take_word(argument));
		break;
	case FXT_ARG_DOUBLE:
		line_double(line, NULL, as_double(fxt_take_word(argument)));
		break;
	case FXT_ARG_STRING:
		line_text(line, NULL, take_string(argument, string_ref, &placeholder));
		break;
	case FXT_ARG_POINTER:
		line_pointer(line, NULL, fxt_take_word(argument));
		break;
	case FXT_ARG_BOOL:
		line_literal(line, NULL, fxt_bits(header, FXT_ARG_BOOL_BITS) ? "true" : "false");
		break;
	case FXT_ARG_BLOB:
		line_hex(line, NULL, fxt_take_bytes(argument, in_header));
		break;
	default:
		put_unknown_value(line, header);
	}
}

static void dump_argument(struct dump *dump)
{
	struct fxt_fields argument = fxt_take_argument(&dump->fields);
	u64 header = fxt_take_word(&argument);
	unsigned int name_ref = fxt_bits(header, FXT_ARG_NAME_BITS);
	struct short_text placeholder;

	line_key(&dump->line, take_string(&argument, name_ref, &placeholder));
	put_value(&dump->line, &argument, header);
	if (argument.overrun)
		dump->fields.overrun = true;
}

void dump_arguments(struct dump *dump, unsigned int count)
{
	line_open(&dump->line, "args", '{');
	for (; count; count--)
		dump_argument(dump);
	line_close(&dump->line, '}');
}
