/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One line of a dump, as text or JSON. It is held back until it is known to be whole. */
#ifndef FORMATS_DUMP_LINE_H
#define FORMATS_DUMP_LINE_H

#include "base/text.h"

struct line {
	bool json;
	const char *record; /* the name of its type */
	bool after_value; /* so what comes next needs a separator */
	FILE *stream; /* writes to @bytes */
	char *bytes;
	size_t size;
};

void line_init(struct line *line, bool json);
void line_free(struct line *line);

/* Drops whatever has not been printed. */
void line_begin(struct line *line, u64 offset, const char *record, unsigned int type);
void line_print(struct line *line, FILE *out);

/* A key that comes from the trace. Its value follows, with a NULL @key. */
void line_key(struct line *line, struct mt_text key);

/* In a list, @key is NULL. */
void line_unsigned(struct line *line, const char *key, u64 value);
void line_signed(struct line *line, const char *key, s64 value);
void line_pointer(struct line *line, const char *key, u64 value);
void line_double(struct line *line, const char *key, double value);
void line_literal(struct line *line, const char *key, const char *literal); /* null, true, false */
void line_word(struct line *line, const char *key, const char *word); /* ours: needs no escapes */
void line_text(struct line *line, const char *key, struct mt_text text);
void line_hex(struct line *line, const char *key, struct mt_text bytes);

/* Around an object or a list. */
void line_open(struct line *line, const char *key, char bracket);
void line_close(struct line *line, char bracket);

#endif
