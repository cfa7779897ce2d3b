// SPDX-License-Identifier: GPL-2.0-or-later
#include "formats/dump/line.h"

#include <float.h>
#include <math.h>
#include <stdio_ext.h>

void line_init(struct line *line, bool json)
{
	*line = (struct line){ .json = json };
	line->stream = must(open_memstream(&line->bytes, &line->size));
	__fsetlocking(line->stream, FSETLOCKING_BYCALLER);
}

void line_free(struct line *line)
{
	fclose(line->stream);
	free(line->bytes);
}

void line_begin(struct line *line, u64 offset, const char *record, unsigned int type)
{
	rewind(line->stream);
	line->record = record;
	if (line->json)
		fprintf(line->stream, "{\"offset\": %llu, \"record\": \"%s\", \"type\": %u", offset,
			record, type);
	else
		fprintf(line->stream, "%llu %s", offset, record);
	line->after_value = true;
}

void line_print(struct line *line, FILE *out)
{
	fputs(line->json ? "}\n" : "\n", line->stream);
	if (fflush(line->stream) || ferror(line->stream))
		out_of_memory();
	fwrite(line->bytes, 1, line->size, out);
}

static void separate(struct line *line)
{
	if (line->after_value)
		fputs(line->json ? ", " : " ", line->stream);
	line->after_value = false;
}

static void put_text(struct line *line, struct mt_text text, const char *quote)
{
	autofree char *safe = NULL;

	if (line->json) {
		print_json_string(line->stream, text);
		return;
	}
	safe = printable(text);
	fputs(quote, line->stream);
	fputs(safe, line->stream);
	fputs(quote, line->stream);
}

void line_key(struct line *line, struct mt_text key)
{
	separate(line);
	put_text(line, key, "");
	fputs(line->json ? ": " : "=", line->stream);
}

static FILE *begin_value(struct line *line, const char *key)
{
	separate(line);
	if (key)
		fprintf(line->stream, line->json ? "\"%s\": " : "%s=", key);
	line->after_value = true;
	return line->stream;
}

void line_unsigned(struct line *line, const char *key, u64 value)
{
	fprintf(begin_value(line, key), "%llu", value);
}

void line_signed(struct line *line, const char *key, s64 value)
{
	fprintf(begin_value(line, key), "%lld", value);
}

/* JSON readers keep numbers as doubles, which would round an address. */
void line_pointer(struct line *line, const char *key, u64 value)
{
	fprintf(begin_value(line, key), line->json ? "\"0x%llx\"" : "0x%llx", value);
}

void line_double(struct line *line, const char *key, double value)
{
	char digits[32];

	if (isnan(value)) {
		line_word(line, key, "nan");
		return;
	}
	if (isinf(value)) {
		line_word(line, key, value < 0 ? "-inf" : "inf");
		return;
	}
	/* 0.1 should not show as 0.10000000000000001. */
	snprintf(digits, sizeof(digits), "%.*g", DBL_DIG, value);
	if (strtod(digits, NULL) != value)
		snprintf(digits, sizeof(digits), "%.*g", DBL_DECIMAL_DIG, value);
	line_literal(line, key, digits);
}

void line_literal(struct line *line, const char *key, const char *literal)
{
	fputs(literal, begin_value(line, key));
}

void line_word(struct line *line, const char *key, const char *word)
{
	/* "event instant" reads better than "event event=instant". */
	if (!line->json && key && !strcmp(key, line->record))
		key = NULL;
	fprintf(begin_value(line, key), line->json ? "\"%s\"" : "%s", word);
}

void line_text(struct line *line, const char *key, struct mt_text text)
{
	begin_value(line, key);
	put_text(line, text, "\"");
}

void line_hex(struct line *line, const char *key, struct mt_text bytes)
{
	autofree char *hex = hex_string(bytes);

	line_word(line, key, hex);
}

void line_open(struct line *line, const char *key, char bracket)
{
	putc(bracket, begin_value(line, key));
	line->after_value = false;
}

void line_close(struct line *line, char bracket)
{
	putc(bracket, line->stream);
	line->after_value = true;
}
