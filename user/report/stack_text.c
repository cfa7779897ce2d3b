// SPDX-License-Identifier: GPL-2.0-or-later
#include "report/stack_text.h"

bool is_runtime_object(const struct object *object)
{
	static const char *const names[] = { "libc.so",	 "libc-2.",    "ld-linux",
					     "ld-musl",	 "libstdc++",  "libc++",
					     "libgcc_s", "libpthread", "libdl" };
	size_t i;

	for (i = 0; i < ARRAY_SIZE(names); i++)
		if (starts_with(base_name(object->path), names[i]))
			return true;
	return false;
}

static bool is_library_frame(const struct frame *frame)
{
	const struct function *function = frame->function;

	return is_runtime_object(frame->object) || strstr(function->file, "/include/c++/") ||
	       starts_with(function->file, "/rustc/") || starts_with(function->name, "std::") ||
	       starts_with(function->name, "__gnu_cxx::") || starts_with(function->name, "alloc::");
}

static size_t count_library_frames(const frame_list *frames)
{
	size_t count = 0;

	while (count < frames->count && is_library_frame(&frames->at[count]))
		count++;
	return count == frames->count || !strcmp(frames->at[count].function->name, CUT_STACK_NAME) ?
		       0 :
		       count;
}

size_t telling_frame(const frame_list *frames)
{
	size_t i, own = count_library_frames(frames);

	for (i = own; i < frames->count && !is_library_frame(&frames->at[i]); i++) {
		const char *name = frames->at[i].function->name;

		if (*name != '[' && !strstr(name, "+0x") && !strcasestr(name, "malloc") &&
		    !strcasestr(name, "calloc") && !strcasestr(name, "realloc"))
			return i;
	}
	return own;
}

void shorten_frames(frame_list *frames)
{
	size_t end, first = count_library_frames(frames);

	for (end = first + 1; end < frames->count; end++)
		if (!strcmp(frames->at[end - 1].function->name, "main") ||
		    starts_with(frames->at[end].function->name, "start_thread"))
			break;
	/* The library function that the program called says what the memory is. */
	first -= !!first;
	frames->count = end - first;
	memmove(frames->at, frames->at + first, frames->count * sizeof(*frames->at));
}

char *short_name(const char *function)
{
	char *name = zalloc(strlen(function) + 1), *out = name;
	const char *at;
	int depth = 0;

	for (at = function; *at; at++) {
		bool is_operator = out - name >= 8 && !strncmp(out - 8, "operator", 8);

		if (!depth && (is_operator || starts_with(at, "(anonymous") || at == function)) {
			size_t size = is_operator ? (*at == '(' ? 2 : strcspn(at, "(")) :
				      *at == '('  ? strcspn(at, ":") :
				      *at == '<'  ? strlen(at) :
						    1;

			out = mempcpy(out, at, strnlen(at, size));
			at += strnlen(at, size) - 1;
		} else if (*at == '<' || *at == '(') {
			depth++;
		} else if (depth) {
			depth -= *at == '>' || *at == ')';
		} else {
			*out++ = *at;
		}
	}
	/* Brackets that do not pair up are not C++'s. */
	return depth ? strcpy(name, function) : name;
}

char *frame_place(const struct frame *frame)
{
	const char *object = base_name(frame->object->path);

	if (frame->line)
		return format("%s:%u", base_name(frame->function->file), frame->line);
	return format("%s", starts_with(frame->function->name, object) ? "" : object);
}

char *frame_text(const struct frame *frame)
{
	autofree char *name = short_name(frame->function->name), *place = frame_place(frame);

	return format("%s%s%s", name, *place ? "  " : "", place);
}
