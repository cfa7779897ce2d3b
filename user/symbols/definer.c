// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/definer.h"
#include "symbols/demangler.h"

/* Rust's older symbols are mangled as C++'s are, but end with a hash of 17 letters, "h" first. */
#define RUST_HASH_START "17h"
/* In the name of the function that memtrace/annotate.h inlines at each annotation. */
#define ANNOTATION_FUNCTION "memtrace_site_"

static bool is_absolute(const char *path)
{
	return path && path[0] == '/';
}

static char *full_path(const struct source_frame *frame)
{
	const char *file = frame->file;

	if (!file)
		return must(strdup(""));
	/* A relative directory, as distributions use, is already part of the file's name. */
	if (is_absolute(file) || !is_absolute(frame->directory))
		return must(strdup(file));
	if (starts_with(file, "./"))
		file += strlen("./");
	return format("%s/%s", frame->directory, file);
}

/* Without a version (@@GLIBC_2.2.5), and for C++ without the compiler's suffix (.isra.0). */
static char *plain_symbol(const struct source_frame *frame)
{
	const char *symbol = frame->symbol;
	bool is_cxx = starts_with(symbol, "_Z") && !strstr(symbol, RUST_HASH_START);

	if (frame->is_text)
		return must(strdup(symbol));
	return must(strndup(symbol, strcspn(symbol, is_cxx ? "@." : "@")));
}

static int put_function(struct definer *definer, u32 id, const struct source_frame *frame,
			const char *file)
{
	struct mt_event event = { .type = MT_FUNCTION, .time = *definer->now };
	autofree char *symbol = plain_symbol(frame);
	autofree char *demangled = demangle(symbol, true);

	event.arg.function.id = id;
	event.arg.function.line = frame->first_line;
	event.arg.function.is_bare = frame->is_bare;
	event.text[MT_TEXT_NAME] = clipped(demangled ?: symbol);
	event.text[MT_TEXT_FUNCTION_SYMBOL] = clipped(demangled ? symbol : "");
	event.text[MT_TEXT_FUNCTION_FILE] = clipped(file);
	return sink_put(definer->sink, &event);
}

s64 define_function(struct definer *definer, u32 object, const struct source_frame *frame)
{
	autofree char *file = full_path(frame);
	/* The file's length tells where the symbol begins, whatever bytes the two hold. */
	autofree char *key = format("%x %x %llx %zx %s%s", object, frame->first_line, frame->entry,
				    strlen(file), file, frame->symbol);
	bool is_new;
	u32 id = intern(&definer->functions, key, strlen(key), &is_new);

	if (is_new && put_function(definer, id, frame, file))
		return -1;
	return id;
}

int define_location(struct definer *definer, u32 id, u32 object, u64 address,
		    const struct source_frame *frames, size_t count)
{
	struct mt_event event = { .type = MT_LOCATION, .time = *definer->now };
	struct source_line lines[MAX_INLINE_DEPTH];
	size_t i;

	for (i = 0; i < count; i++) {
		s64 function = define_function(definer, object, &frames[i]);

		if (function < 0)
			return -1;
		lines[i] = (struct source_line){ function, frames[i].line };
	}
	event.arg.location.id = id;
	event.arg.location.object = object;
	event.arg.location.address = address;
	event.text[MT_TEXT_LOCATION_LINES] = (struct mt_text){ lines, count * sizeof(*lines) };
	return sink_put(definer->sink, &event);
}

int define_location_in(struct definer *definer, u32 id, u32 object, u64 address,
		       struct binary *binary)
{
	autofree char *unknown = format("%s+%#llx", base_name(binary->path), address);
	struct source_frame frames[MAX_INLINE_DEPTH];
	size_t i, count;

	count = binary_frames(binary, definer->search, address, frames, ARRAY_SIZE(frames));
	count = max(count, 1);
	for (i = 0; i < count; i++) {
		if (!frames[i].symbol) {
			frames[i].symbol = unknown;
			frames[i].is_text = true;
		}
	}
	/* What annotate.h inlines is not the program's. */
	if (count > 1 && strstr(frames[0].symbol, ANNOTATION_FUNCTION))
		return define_location(definer, id, object, address, frames + 1, count - 1);
	return define_location(definer, id, object, address, frames, count);
}
