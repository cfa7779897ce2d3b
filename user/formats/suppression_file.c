// SPDX-License-Identifier: GPL-2.0-or-later
#include "formats/suppression_file.h"
#include "base/text.h"

#include <iconv.h>
#include <strings.h>

#define LINE_START "leak:"
/* What LeakSanitizer passes over at the ends of a line. */
#define SANITIZER_BLANKS " \t"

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

static void remove_trailing_comment(char *line)
{
	char *comment = strstr(line, " #") ?: strstr(line, "\t#");

	if (comment)
		*comment = '\0';
}

/* Returns what is wrong, or NULL. Sets @pattern unless the line has none. */
static const char *parse_untidy_line(char *line, char **pattern)
{
	const char *kind;

	remove_trailing_comment(line);
	line = trim(line);
	if (!*line || *line == '#')
		return NULL;
	if (*line == '{')
		return "this is Valgrind's form";
	kind = trim(strsep(&line, ":"));
	if (!line || strcasecmp(kind, "leak") != 0)
		return "it does not begin with \"" LINE_START "\"";
	*pattern = trim(line);
	return NULL;
}

/* For a file that passes suits_sanitizer(). Returns NULL if the line has no pattern. */
static char *parse_exact_line(char *line)
{
	size_t length = strlen(line);

	while (length && strchr(SANITIZER_BLANKS, line[length - 1]))
		length--;
	line[length] = '\0';
	line += strspn(line, SANITIZER_BLANKS);
	return starts_with(line, LINE_START) ? line + strlen(LINE_START) : NULL;
}

/* Whether LeakSanitizer would read @text, and find the same lines in it. */
static bool suits_sanitizer(const char *text)
{
	while (*text) {
		text += strspn(text, SANITIZER_BLANKS);
		if (*text && *text != '\n' && *text != '#' && !starts_with(text, LINE_START))
			return false;
		text += strcspn(text, "\r\n");
		if (*text == '\r' && text[1] != '\n')
			return false;
		text = strchrnul(text, '\n');
		if (*text)
			text++;
	}
	return true;
}

static bool has_stray_text(const char *pattern)
{
	autofree char *tidied = must(strdup(pattern));

	remove_trailing_comment(tidied);
	return strcmp(trim(tidied), pattern) != 0;
}

static int read_line(const struct input *input, size_t number, char *line, bool is_exact,
		     pattern_list *patterns)
{
	const char *problem = NULL;
	char *pattern = NULL;

	if (is_exact)
		pattern = parse_exact_line(line);
	else
		problem = parse_untidy_line(line, &pattern);
	if (pattern && !*pattern)
		problem = "its pattern is empty, and would hide every leak";
	if (problem)
		return fail("%s, line %zu: %s; write leak:PATTERN, as for LeakSanitizer",
			    input->name, number, problem);
	if (!pattern)
		return 0;
	if (has_stray_text(pattern))
		say("warning: %s, line %zu: as in LeakSanitizer, the pattern is all of \"%s\", with any space or comment",
		    input->name, number, pattern);
	/* Escaped, like the names that it is to match. */
	vec_push(patterns, printable(text_of(pattern)));
	return 0;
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

int suppression_file_read(struct input *input, pattern_list *patterns)
{
	autofree char *text = NULL;
	size_t number;
	bool is_exact;
	char *line;

	if (input_fill(input, INPUT_WINDOW))
		return -1;
	if (input->size == INPUT_WINDOW)
		return fail("%s is over the limit of 256 KiB for suppressions", input->name);
	text = decode_text(input->data, input->size);
	if (!text)
		return fail("%s is not a text file; save it as UTF-8", input->name);
	is_exact = !has_utf16_mark(input->data, input->size) && suits_sanitizer(text);
	line = text;
	for (number = 1; *line; number++) {
		char *next = split_line(line);

		if (read_line(input, number, line, is_exact, patterns))
			return -1;
		line = next;
	}
	return 0;
}
