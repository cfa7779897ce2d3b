/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Text for people and for JSON, from bytes that may be anything. */
#ifndef BASE_TEXT_H
#define BASE_TEXT_H

#include "base/util.h"

#include <memtrace/schema.h>
#include <stdio.h>

static inline struct mt_text text_of(const char *string)
{
	return (struct mt_text){ string, string ? strlen(string) : 0 };
}

static inline bool texts_equal(struct mt_text a, struct mt_text b)
{
	return a.size == b.size && (!a.size || !memcmp(a.data, b.data, a.size));
}

static inline bool starts_with(const char *string, const char *prefix)
{
	return !strncmp(string, prefix, strlen(prefix));
}

static inline bool text_ends_with(struct mt_text text, const char *ending)
{
	size_t size = strlen(ending);

	return text.size >= size &&
	       !memcmp((const char *)text.data + text.size - size, ending, size);
}

static inline bool ends_with(const char *string, const char *ending)
{
	return text_ends_with(text_of(string), ending);
}

/* @prefixes ends with NULL. */
static inline bool starts_with_any(const char *string, const char *const *prefixes)
{
	for (; *prefixes; prefixes++)
		if (starts_with(string, *prefixes))
			return true;
	return false;
}

/* What follows the last slash. This is GNU's basename(), which never changes @path. */
static inline const char *base_name(const char *path)
{
	return basename(path);
}

/* Each of these returns a string to free. */
char *text_dup(struct mt_text text);
/* Valid UTF-8 with no control characters: offending bytes become \xNN. */
char *printable(struct mt_text text);
/* The same, but control characters stay. A zero byte ends the string. */
char *valid_utf8(struct mt_text text);
/* From code points of @width bytes each. Python's stand-ins for undecodable bytes become those. */
char *utf8_of_code_points(struct mt_text characters, size_t width);
/* Quoted if a shell would need that. @stand_in replaces NULL, and a text with a quote in it. */
char *shell_word(const char *text, const char *stand_in);
char *hex_string(struct mt_text bytes);

/*
 * At most @limit bytes, without a last character that is cut in two. A text of
 * just @limit bytes is taken to have been cut there already.
 */
struct mt_text text_cut(struct mt_text text, size_t limit);

/* With its quotes. Invalid bytes become the text \xNN, and it is safe within a <script>. */
void print_json_string(FILE *out, struct mt_text text);

/* Erases from the cursor to the end of the line, on a styled terminal. */
#define ERASE_LINE "\033[K"

bool is_styled_terminal(int fd);
bool wants_colour(int fd);

/* A value, so that several can be arguments of one printf(). */
struct short_text {
	char text[32];
};

struct short_text size_text(s64 bytes); /* 1.50 MiB */
struct short_text count_text(u64 count); /* 1,234,567 */
struct short_text duration_text(u64 nanoseconds); /* 2.5 s */

/* These say nothing when they fail. */
bool parse_count(const char *text, u64 *count);
bool parse_size(const char *text, u64 *bytes); /* 4096, 5M, 1.5GiB: always powers of 1024 */
bool parse_duration(const char *text, u64 *nanoseconds); /* 2.5, 100ms, 90s, 10m, 1h, 2d */

#endif
