// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/definer.h"

#include <libiberty/demangle.h>

char *demangle(const char *symbol, bool with_parameters)
{
	if (symbol[0] != '_')
		return NULL;
	return cplus_demangle(symbol, DMGL_AUTO | DMGL_ANSI | (with_parameters ? DMGL_PARAMS : 0));
}

static char *full_path(const struct source_frame *frame)
{
	/* A relative directory, as distributions use, is already part of the file's name. */
	if (frame->file && frame->file[0] != '/' && frame->directory && frame->directory[0] == '/')
		return format("%s/%s", frame->directory,
			      frame->file + (starts_with(frame->file, "./") ? 2 : 0));
	return must(strdup(frame->file ?: ""));
}

/* Without a version (@@GLIBC_2.2.5), and for C++ without the compiler's suffix (.isra.0). */
static char *plain_symbol(const char *symbol)
{
	bool cxx = starts_with(symbol, "_Z") && !strstr(symbol, "17h");

	return must(strndup(symbol, strcspn(symbol, cxx ? "@." : "@")));
}

s64 define_function(struct definer *definer, u32 object, const struct source_frame *frame)
{
	struct mt_event event = { .type = MT_FUNCTION, .time = *definer->now };
	autofree char *file = full_path(frame), *name = NULL, *symbol = NULL;
	autofree char *key = format("%x %x %llx %zx %s%s", object, frame->first_line, frame->entry,
				    strlen(file), file, frame->symbol);
	bool added;
	u32 id = intern(&definer->functions, key, strlen(key), &added);

	if (!added)
		return id;
	symbol = frame->is_text ? must(strdup(frame->symbol)) : plain_symbol(frame->symbol);
	name = demangle(symbol, true);
	event.arg.function.id = id;
	event.arg.function.line = frame->first_line;
	event.text[0] = clipped(name ?: symbol);
	event.text[1] = clipped(name ? symbol : "");
	event.text[2] = clipped(file);
	return sink_put(definer->sink, &event) ?: (s64)id;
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
	event.text[0] = (struct mt_text){ lines, count * sizeof(*lines) };
	return sink_put(definer->sink, &event);
}

int define_location_in(struct definer *definer, u32 id, u32 object, u64 address,
		       struct binary *binary)
{
	autofree char *unknown = format("%s+%#llx", base_name(binary->path), address);
	struct source_frame frames[MAX_INLINE_DEPTH];
	size_t i,
		count = binary_frames(binary, definer->search, address, frames, ARRAY_SIZE(frames));

	for (i = 0; i < max(count, 1); i++) {
		frames[i].is_text = !frames[i].symbol;
		frames[i].symbol = frames[i].symbol ?: unknown;
	}
	/* What annotate.h inlines is not the program's. */
	i = count > 1 && strstr(frames[0].symbol, "memtrace_site_");
	return define_location(definer, id, object, address, frames + i, max(count, 1) - i);
}
