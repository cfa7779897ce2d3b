// SPDX-License-Identifier: GPL-2.0-or-later
#include "analysis/suppressions.h"
#include "report/stack_text.h"

#include <ctype.h>
#include <iconv.h>
#include <strings.h>

/* A star stands for anything. Unless ^ or $ ties it down, a pattern matches anywhere. */
static bool matches(const char *pattern, const char *text)
{
	bool tied = *pattern == '^';
	const char *end = text + strlen(text);
	size_t size;

	for (pattern += tied; text < end || *pattern;
	     pattern += size + !!pattern[size], tied = false) {
		size = strcspn(pattern, "*");
		if (size && !pattern[size] && pattern[size - 1] == '$')
			return (size_t)(end - text) >= --size && (!tied || text + size == end) &&
			       !memcmp(end - size, pattern, size);
		text = tied ? (strncmp(text, pattern, size) ? NULL : text) :
			      memmem(text, end - text, pattern, size);
		if (!text || !pattern[size])
			return text;
		text += size;
	}
	return true;
}

/* Only within the runtime's own frames: what a program's constructor allocates is the program's. */
static bool is_runtimes_own(const frame_list *frames)
{
	static const char *const owners[] = {
		"_IO_file_doallocate",
		"_IO_wfile_doallocate",
		"setlocale",
		"tzset",
		"__tz_convert",
		"__new_exitfn",
		"__cxa_atexit",
		"_dl_allocate_tls",
		"tls_get_addr",
		"__libc_dlopen_mode",
		"_dl_non_dynamic_init",
		"eh_alloc.cc",
		"ios_base::Init",
		"sync_with_stdio",
		"nss_database",
	};
	size_t i;

	vec_for_each(frame, frames) {
		const char *object = base_name(frame->object->path);

		for (i = 0; i < ARRAY_SIZE(owners); i++)
			if (strstr(frame->function->name, owners[i]) &&
			    (is_runtime_object(frame->object) || *owners[i] == '_' ||
			     strchr(owners[i], '.')))
				return true;
		/* The loader's own blocks, and those of the runtimes' constructors that it runs. */
		if (starts_with(object, "ld-linux"))
			return true;
		if (!is_runtime_object(frame->object))
			break;
	}
	return false;
}

bool is_suppressed(const struct suppressions *suppressions, const frame_list *frames)
{
	vec_for_each(pattern, &suppressions->patterns)
		vec_for_each(frame, frames)
			if (matches(*pattern, frame->function->name) ||
			    (*frame->function->file && matches(*pattern, frame->function->file)) ||
			    (*frame->object->path && matches(*pattern, frame->object->path)))
				return true;
	return !suppressions->no_built_in && is_runtimes_own(frames);
}

/* Windows editors save UTF-16. Returns a string to free, or NULL if the bytes are not text. */
static char *decode_text(const u8 *bytes, size_t size)
{
	bool wide = size >= 2 && (!memcmp(bytes, "\xff\xfe", 2) || !memcmp(bytes, "\xfe\xff", 2));
	size_t room = 2 * size;
	char *text = zalloc(room + 1), *out = text, *in = (char *)bytes;
	iconv_t converter = wide ? iconv_open("UTF-8", "UTF-16") : (iconv_t)-1;

	if (converter == (iconv_t)-1) {
		out = mempcpy(text, bytes, size);
		size = 0;
	} else {
		iconv(converter, &in, &size, &out, &room);
		iconv_close(converter);
	}
	if (!size && !memchr(text, 0, out - text))
		return text;
	free(text);
	return NULL;
}

/* With the marks and no-break spaces that editors and web pages leave. */
static char *trim(char *text)
{
	static const char *const blanks[] = { " ", "\t", "\f", "\x1a", "\xc2\xa0", "\xef\xbb\xbf" };
	size_t i, size, length = strlen(text);

	for (i = 0; i < ARRAY_SIZE(blanks); i++) {
		size = strlen(blanks[i]);
		if (length < size ||
		    (!starts_with(text, blanks[i]) && strcmp(text + length - size, blanks[i]) != 0))
			continue;
		text += starts_with(text, blanks[i]) ? size : 0;
		length -= size;
		text[length] = '\0';
		i = -1;
	}
	return text;
}

/* Returns what is wrong, or NULL. */
static const char *add_line(struct suppressions *suppressions, char *line)
{
	char *kind, *comment = strstr(line, " #") ?: strstr(line, "\t#");

	if (comment)
		*comment = '\0';
	line = trim(line);
	if (!*line || *line == '#')
		return NULL;
	kind = trim(strsep(&line, ":"));
	if (!line || strcasecmp(kind, "leak") != 0)
		return *kind == '{' ? "this is Valgrind's form" :
				      "it does not begin with \"leak:\"";
	line = trim(line);
	if (!*line)
		return "its pattern is empty, and would hide every leak";
	vec_push(&suppressions->patterns, printable(text_of(line)));
	return NULL;
}

int suppressions_read(struct suppressions *suppressions, struct input *input)
{
	autofree char *text = NULL;
	char *line, *next;
	const char *problem;
	size_t number = 1;

	if (input_fill(input, INPUT_WINDOW))
		return -1;
	if (input->size == INPUT_WINDOW)
		return fail("%s is over the limit of 256 KiB for suppressions", input->name);
	text = decode_text(input->data, input->size);
	if (!text)
		return fail("%s is not a text file; save it as UTF-8", input->name);
	for (line = text; *line; line = next, number++) {
		char *end = line + strcspn(line, "\r\n");

		next = end + (starts_with(end, "\r\n") ? 2 : !!*end);
		*end = '\0';
		problem = add_line(suppressions, line);
		if (problem)
			return fail("%s, line %zu: %s; write leak:PATTERN, as for LeakSanitizer",
				    input->name, number, problem);
	}
	return 0;
}

void suppressions_free(struct suppressions *suppressions)
{
	vec_for_each(pattern, &suppressions->patterns)
		free(*pattern);
	vec_free(&suppressions->patterns);
}
