// SPDX-License-Identifier: GPL-2.0-or-later
#include "analysis/frames.h"

bool is_runtime_object(const struct object *object)
{
	static const char *const prefixes[] = { "libc.so",  "libc-2.",	  "ld-linux",
						"ld-musl",  "libstdc++",  "libc++",
						"libgcc_s", "libpthread", "libdl" };
	const char *name = base_name(object->path);
	size_t i;

	for (i = 0; i < ARRAY_SIZE(prefixes); i++)
		if (starts_with(name, prefixes[i]))
			return true;
	return false;
}

/* The standard libraries of C++ and Rust are largely compiled into the program. */
static bool is_standard_function(const struct function *function)
{
	return strstr(function->file, "/include/c++/") || starts_with(function->file, "/rustc/") ||
	       starts_with(function->name, "std::") || starts_with(function->name, "__gnu_cxx::") ||
	       starts_with(function->name, "alloc::");
}

static bool is_library_frame(const struct frame *frame)
{
	return is_runtime_object(frame->object) || is_standard_function(frame->function);
}

/* The index of the innermost frame that is not a library's, or 0 if they all are. */
static size_t first_own_frame(const frame_list *frames)
{
	size_t i;

	for (i = 0; i < frames->count; i++) {
		const struct frame *frame = &frames->at[i];

		if (!is_library_frame(frame))
			return strcmp(frame->function->name, CUT_STACK_NAME) == 0 ? 0 : i;
	}
	return 0;
}

/* Code without a symbol is called OBJECT+0xOFFSET, and a marker's name is in brackets. */
bool is_real_name(const char *name)
{
	return *name != '[' && !strstr(name, "+0x");
}

static bool is_allocator_wrapper(const char *name)
{
	return strcasestr(name, "malloc") || strcasestr(name, "calloc") ||
	       strcasestr(name, "realloc");
}

size_t naming_frame(const frame_list *frames)
{
	size_t first = first_own_frame(frames);
	size_t i;

	for (i = first; i < frames->count && !is_library_frame(&frames->at[i]); i++) {
		const char *name = frames->at[i].function->name;

		if (is_real_name(name) && !is_allocator_wrapper(name))
			return i;
	}
	return first;
}

/* The index after main(), or after a thread's first function, or else after the last frame. */
static size_t end_of_own_frames(const frame_list *frames, size_t first)
{
	size_t end;

	for (end = first + 1; end < frames->count; end++) {
		const char *callee = frames->at[end - 1].function->name;
		const char *caller = frames->at[end].function->name;

		if (!strcmp(callee, "main") || starts_with(caller, "start_thread"))
			break;
	}
	return end;
}

void shorten_frames(frame_list *frames)
{
	size_t first = first_own_frame(frames);
	size_t end = end_of_own_frames(frames, first);

	/* The library function that the program called stays, as it says what the memory is. */
	if (first > 0)
		first--;
	frames->count = end - first;
	memmove(frames->at, frames->at + first, frames->count * sizeof(*frames->at));
}
