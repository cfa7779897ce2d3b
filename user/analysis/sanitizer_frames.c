// SPDX-License-Identifier: GPL-2.0-or-later
#include "analysis/sanitizer_frames.h"
#include "analysis/frames.h"
#include "symbols/demangler.h"

/*
 * LeakSanitizer's innermost frame is the sanitizer's own allocator, and patterns match that too:
 * "malloc" takes in calloc(), by the name of its file. What precedes these paths varies.
 */
#define INTERCEPTOR_PREFIX "__interceptor_"
#define SANITIZER_MODULE "libasan.so"
#define MALLOC_FILE "asan/asan_malloc_linux.cpp"
#define NEW_FILE "asan/asan_new_delete.cpp"
#define STRDUP_FILE "asan/asan_interceptors.cpp"

#define UNKNOWN_MODULE "<unknown module>"

static void add_text(text_list *texts, const char *text)
{
	if (*text)
		vec_push(texts, must(strdup(text)));
}

static void add_interceptor(text_list *texts, const char *function)
{
	vec_push(texts, format(INTERCEPTOR_PREFIX "%s", function));
}

static void add_allocator(text_list *texts, const char *symbol)
{
	autofree char *operator_name = demangle(symbol, true);

	if (operator_name) {
		add_text(texts, operator_name);
		add_text(texts, NEW_FILE);
	} else {
		add_interceptor(texts, symbol);
		add_text(texts, strcmp(symbol, "strdup") == 0 ? STRDUP_FILE : MALLOC_FILE);
	}
	add_text(texts, SANITIZER_MODULE);
}

/* What follows the last "::" that is in no brackets. */
static const char *without_scope(const char *name)
{
	const char *last = name;
	int depth = 0;

	for (; *name; name++) {
		if (strchr("<({", *name))
			depth++;
		else if (strchr(">)}", *name))
			depth--;
		else if (!depth && starts_with(name, "::"))
			last = name + strlen("::");
	}
	return last;
}

/* The sanitizer takes a name from the debug information, where we prefer the symbol's fuller one. */
static void add_function(text_list *texts, const struct function *function)
{
	autofree char *scoped = function->is_bare ? demangle(function->symbol, false) : NULL;

	if (scoped)
		add_text(texts, without_scope(scoped));
	else if (is_real_name(function->name))
		add_text(texts, function->name);
}

static const char *module_name(const struct object *object)
{
	if (!strcmp(object->path, "[anonymous]"))
		return UNKNOWN_MODULE;
	return object->link ?: object->path;
}

static void add_frame(text_list *texts, const struct frame *frame)
{
	add_function(texts, frame->function);
	add_text(texts, frame->function->file);
	add_text(texts, module_name(frame->object));
}

/* The number of innermost frames that are the C library's. */
static size_t count_libc_frames(const frame_list *frames)
{
	size_t count = 0;

	while (count < frames->count && is_glibc(frames->at[count].object->path))
		count++;
	return count;
}

text_list sanitizer_texts(const frame_list *frames, const char *allocator)
{
	size_t in_libc = allocator ? count_libc_frames(frames) : 0;
	const char *called = in_libc ? frames->at[in_libc - 1].function->name : "";
	/* The sanitizer has its own of these two, and its strdup() does not call malloc(). */
	bool is_strdup = strcmp(called, "strdup") == 0;
	bool is_replaced = is_strdup || strcmp(called, "strndup") == 0;
	text_list texts = {};
	size_t i;

	if (allocator)
		add_allocator(&texts, is_strdup ? called : allocator);
	/* It stands in front of most other functions that allocate for their caller. */
	if (in_libc && is_real_name(called))
		add_interceptor(&texts, called);
	for (i = is_replaced ? in_libc : 0; i < frames->count; i++)
		add_frame(&texts, &frames->at[i]);
	return texts;
}

void free_texts(text_list *texts)
{
	vec_for_each(text, texts)
		free(*text);
	vec_free(texts);
}
