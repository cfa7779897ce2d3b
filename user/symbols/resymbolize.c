// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/resymbolize.h"

static void find_binary(struct resymbolizer *stage, const struct mt_event *event)
{
	autofree char *path = text_dup(event->text[MT_TEXT_OBJECT_PATH]);
	struct binary **binary = vec_reach(&stage->binaries, event->arg.object.id);
	struct elf_file file;

	if (debug_find_by_id(stage->definer.search, event->text[MT_TEXT_OBJECT_BUILD_ID], &file))
		*binary = binary_create(path, file);
}

/* Functions are held back until a location needs them, since the new ones take ids too. */
static void keep_function(struct resymbolizer *stage, const struct mt_event *event)
{
	struct recorded_function *function = vec_reach(&stage->functions, event->arg.function.id);
	struct mt_text symbol = event->text[MT_TEXT_FUNCTION_SYMBOL];

	function->name = text_dup(symbol.size ? symbol : event->text[MT_TEXT_NAME]);
	function->file = text_dup(event->text[MT_TEXT_FUNCTION_FILE]);
	function->line = event->arg.function.line;
	function->is_bare = event->arg.function.is_bare;
}

static struct source_frame recorded_frame(const struct resymbolizer *stage, u32 id)
{
	const struct recorded_function *function = &stage->functions.at[id];

	return (struct source_frame){
		.symbol = function->name,
		.is_text = true,
		.is_bare = function->is_bare,
		.file = function->file,
		.first_line = function->line,
		.entry = id, /* keeps namesakes apart, as they were */
	};
}

/* Only generated code is renamed, and that has no lines to be bettered. */
static int put_rename(struct resymbolizer *stage, struct mt_event event)
{
	u32 object = stage->functions.at[event.arg.function.id].object;
	struct source_frame frame = recorded_frame(stage, event.arg.function.id);
	s64 id = define_function(&stage->definer, object, &frame);

	event.arg.function.id = id;
	return id < 0 ? -1 : sink_put(stage->definer.sink, &event);
}

static int put_as_recorded(struct resymbolizer *stage, const struct mt_event *event)
{
	const __typeof__(event->arg.location) *location = &event->arg.location;
	const struct source_line *lines = event->text[MT_TEXT_LOCATION_LINES].data;
	size_t i, count = event->text[MT_TEXT_LOCATION_LINES].size / sizeof(*lines);
	struct source_frame frames[MAX_INLINE_DEPTH];

	for (i = 0; i < count; i++) {
		frames[i] = recorded_frame(stage, lines[i].function);
		frames[i].line = lines[i].line;
		stage->functions.at[lines[i].function].object = location->object;
	}
	return define_location(&stage->definer, location->id, location->object, location->address,
			       frames, count);
}

static bool knows_address(struct resymbolizer *stage, struct binary *binary, u64 address)
{
	struct source_frame frame;

	return binary && binary_frames(binary, stage->definer.search, address, &frame, 1);
}

static int put_location(struct resymbolizer *stage, const struct mt_event *event)
{
	const __typeof__(event->arg.location) *location = &event->arg.location;
	const struct source_line *innermost = event->text[MT_TEXT_LOCATION_LINES].data;
	struct binary *binary = stage->binaries.at[location->object];

	/* What was recorded with lines cannot be bettered. */
	if (innermost->line || !knows_address(stage, binary, location->address))
		return put_as_recorded(stage, event);
	stage->renamed++;
	return define_location_in(&stage->definer, location->id, location->object,
				  location->address, binary);
}

static int put(struct sink *sink, const struct mt_event *event)
{
	struct resymbolizer *stage = container_of(sink, struct resymbolizer, sink);

	stage->now = event->time;
	if (event->type == MT_FUNCTION) {
		keep_function(stage, event);
		return 0;
	}
	if (event->type == MT_RENAME)
		return put_rename(stage, *event);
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
