// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/resymbolize.h"

static void find_binary(struct resymbolizer *stage, const struct mt_event *event)
{
	autofree char *path = text_dup(event->text[0]);
	struct binary **binary = vec_reach(&stage->binaries, event->arg.object.id);
	struct elf_file file;

	if (debug_find_by_id(stage->definer.search, event->text[1], &file))
		*binary = binary_create(path, file);
}

/* Functions are held back until a location needs them, since the new ones take ids too. */
static void keep_function(struct resymbolizer *stage, const struct mt_event *event)
{
	*vec_reach(&stage->functions, event->arg.function.id) = (struct recorded_function){
		.name = text_dup(event->text[event->text[1].size ? 1 : 0]),
		.file = text_dup(event->text[2]),
		.line = event->arg.function.line,
	};
}

static int put_location(struct resymbolizer *stage, const struct mt_event *event)
{
	const __typeof__(event->arg.location) *location = &event->arg.location;
	struct binary *binary = stage->binaries.at[location->object];
	const struct source_line *lines = event->text[0].data;
	size_t i, count = event->text[0].size / sizeof(*lines);
	struct source_frame frames[MAX_INLINE_DEPTH];

	/* What was recorded with lines cannot be bettered. */
	if (binary && !lines[0].line &&
	    binary_frames(binary, stage->definer.search, location->address, frames, 1)) {
		stage->renamed++;
		return define_location_in(&stage->definer, location->id, location->object,
					  location->address, binary);
	}
	for (i = 0; i < count; i++) {
		const struct recorded_function *function = &stage->functions.at[lines[i].function];

		frames[i] = (struct source_frame){ .symbol = function->name,
						   .is_text = true,
						   .file = function->file,
						   .line = lines[i].line,
						   .first_line = function->line,
						   .entry = lines[i].function };
	}
	return define_location(&stage->definer, location->id, location->object, location->address,
			       frames, count);
}

static int put(struct sink *sink, const struct mt_event *event)
{
	struct resymbolizer *stage = container_of(sink, struct resymbolizer, sink);

	stage->now = event->time;
	if (event->type == MT_FUNCTION) {
		keep_function(stage, event);
		return 0;
	}
	if (event->type == MT_LOCATION)
		return put_location(stage, event);
	if (event->type == MT_OBJECT)
		find_binary(stage, event);
	return sink_put(stage->definer.sink, event);
}

void resymbolizer_init(struct resymbolizer *stage, struct debug_search *search, struct sink *next)
{
	*stage = (struct resymbolizer){
		.sink.put = put,
		.definer = { .sink = next, .now = &stage->now, .search = search },
	};
}

void resymbolizer_free(struct resymbolizer *stage)
{
	vec_for_each(binary, &stage->binaries)
		binary_free(*binary);
	vec_for_each(function, &stage->functions) {
		free(function->name);
		free(function->file);
	}
	vec_free(&stage->binaries);
	vec_free(&stage->functions);
	intern_free(&stage->definer.functions);
}
