// SPDX-License-Identifier: GPL-2.0-or-later
#include "formats/suppression_file.h"
#include "base/text.h"

#include <iconv.h>
#include <strings.h>

#define UTF16_MARK_SIZE 2
/* UTF-8 takes at most three bytes for a character that UTF-16 has in two. */
#define UTF8_BYTES_PER_UTF16_BYTE 2

/* With the marks and spaces that editors and web pages leave. */
static const char *const blanks[] = {
	" ",
	"\t",
	"\f",
	"\x1a", /* the end of a file in DOS */
	"\xc2\xa0", /* a no-break space */
	"\xef\xbb\xbf", /* a byte order mark */
};

static bool has_utf16_mark(const u8 *bytes, size_t size)
{
	if (size < UTF16_MARK_SIZE)
		return false;
	return !memcmp(bytes, "\xff\xfe", UTF16_MARK_SIZE) ||
	       !memcmp(bytes, "\xfe\xff", UTF16_MARK_SIZE);
}

/* Returns a string to free, or NULL if there is a zero byte. */
static char *string_from_utf8(const void *bytes, size_t size)
{
	if (memchr(bytes, 0, size))
		return NULL;
	return text_dup((struct mt_text){ bytes, size });
}

static char *string_from_utf16(const u8 *bytes, size_t size)
{
	size_t room = UTF8_BYTES_PER_UTF16_BYTE * size;
	autofree char *utf8 = zalloc(room);
	iconv_t converter = iconv_open("UTF-8", "UTF-16");
	char *in = (char *)bytes;
	char *out = utf8;
	bool converted;

	if (converter == (iconv_t)-1)
		return NULL;
	converted = iconv(converter, &in, &size, &out, &room) != (size_t)-1;
	iconv_close(converter);
	return converted ? string_from_utf8(utf8, out - utf8) : NULL;
}

/* Windows editors save UTF-16. Returns a string to free, or NULL if the bytes are not text. */
static char *decode_text(const u8 *bytes, size_t size)
{
	if (has_utf16_mark(bytes, size))
		return string_from_utf16(bytes, size);
	return string_from_utf8(bytes, size);
}

/* The size of the blank that @text starts with, or 0. */
static size_t leading_blank(const char *text)
{
	size_t i;

	for (i = 0; i < ARRAY_SIZE(blanks); i++)
		if (starts_with(text, blanks[i]))
			return strlen(blanks[i]);
	return 0;
}

static size_t trailing_blank(const char *text, size_t length)
{
	size_t i;

	for (i = 0; i < ARRAY_SIZE(blanks); i++) {
		size_t size = strlen(blanks[i]);

		if (size <= length && !memcmp(text + length - size, blanks[i], size))
			return size;
	}
	return 0;
}

static char *trim(char *text)
{
	size_t length;

	while (leading_blank(text))
		text += leading_blank(text);
	length = strlen(text);
	while (trailing_blank(text, length))
		length -= trailing_blank(text, length);
	text[length] = '\0';
	return text;
}

/* In a pattern only a star is a wildcard, and it matches anywhere unless ^ or $ anchors it. */
static char *glob_of(const char *pattern)
{
	VEC(char) glob = {};
	const char *end = pattern + strlen(pattern);
	bool anchors_end = end[-1] == '$';

	if (anchors_end)
		end--;
	if (*pattern == '^')
		pattern++;
	else
		vec_push(&glob, '*');
	for (; pattern < end; pattern++) {
		if (strchr("?[\\", *pattern))
			vec_push(&glob, '\\');
		vec_push(&glob, *pattern);
	}
	if (!anchors_end)
		vec_push(&glob, '*');
	vec_push(&glob, '\0');
	return glob.at;
}

static void remove_trailing_comment(char *line)
{
	char *comment = strstr(line, " #") ?: strstr(line, "\t#");

	if (comment)
		*comment = '\0';
}

/* Returns what is wrong, or NULL. */
static const char *read_line(char *line, glob_list *globs)
{
	autofree char *pattern = NULL;
	const char *kind;

	remove_trailing_comment(line);
	line = trim(line);
	if (!*line || *line == '#')
		return NULL;
	if (*line == '{')
		return "this is Valgrind's form";
	kind = trim(strsep(&line, ":"));
	if (!line || strcasecmp(kind, "leak") != 0)
		return "it does not begin with \"leak:\"";
	/* Escaped, like the names that it is to match. */
	pattern = printable(text_of(trim(line)));
	if (!*pattern)
		return "its pattern is empty, and would hide every leak";
	vec_push(globs, glob_of(pattern));
	return NULL;
}

/* Ends the string @line at its LF, CR or CR LF, and returns the text after that. */
static char *split_line(char *line)
{
	char *end = line + strcspn(line, "\r\n");
	size_t break_size = starts_with(end, "\r\n") ? 2 : 1;

	if (!*end)
		return end;
	*end = '\0';
	return end + break_size;
}

int suppression_file_read(struct input *input, glob_list *globs)
{
	autofree char *text = NULL;
	size_t number;
	char *line;

	if (input_fill(input, INPUT_WINDOW))
		return -1;
	if (input->size == INPUT_WINDOW)
		return fail("%s is over the limit of 256 KiB for suppressions", input->name);
	text = decode_text(input->data, input->size);
	if (!text)
		return fail("%s is not a text file; save it as UTF-8", input->name);
	line = text;
	for (number = 1; *line; number++) {
		char *next = split_line(line);
		const char *problem = read_line(line, globs);

		if (problem)
			return fail("%s, line %zu: %s; write leak:PATTERN, as for LeakSanitizer",
				    input->name, number, problem);
		line = next;
	}
	return 0;
}
