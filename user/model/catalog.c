// SPDX-License-Identifier: GPL-2.0-or-later
#include "model/catalog.h"

static void define_object(struct catalog *catalog, const struct mt_event *event)
{
	struct object *object = vec_add(&catalog->objects);

	object->path = printable(event->text[0]);
	object->build_id_size = event->text[1].size;
	object->build_id = zalloc(object->build_id_size);
	if (object->build_id_size)
		memcpy(object->build_id, event->text[1].data, object->build_id_size);
	object->start = event->arg.object.start;
	object->size = event->arg.object.size;
	object->offset = event->arg.object.offset;
}

static void define_function(struct catalog *catalog, const struct mt_event *event)
{
	struct function *function = vec_add(&catalog->functions);

	function->name = printable(event->text[0]);
	function->symbol = printable(event->text[1]);
	function->file = printable(event->text[2]);
	function->line = event->arg.function.line;
}

static void define_location(struct catalog *catalog, const struct mt_event *event)
{
	struct location *location = vec_add(&catalog->locations);
	const struct source_line *lines = event->text[0].data;
	size_t i;

	location->object = event->arg.location.object;
	location->address = event->arg.location.address;
	location->first_line = catalog->lines.count;
	location->nr_lines = event->text[0].size / sizeof(*lines);
	for (i = 0; i < location->nr_lines; i++)
		vec_push(&catalog->lines, lines[i]);
}

static void define_stack(struct catalog *catalog, const struct mt_event *event)
{
	struct stack *stack = vec_add(&catalog->stacks);
	u32 *frames;

	stack->cut = event->arg.frames.cut;
	stack->first_frame = catalog->frames.count;
	stack->nr_frames = event->text[0].size / sizeof(*frames);
	frames = vec_extend(&catalog->frames, stack->nr_frames);
	if (stack->nr_frames)
		memcpy(frames, event->text[0].data, stack->nr_frames * sizeof(*frames));
}

void catalog_define(struct catalog *catalog, const struct mt_event *event)
{
	if (event->type == MT_OBJECT)
		define_object(catalog, event);
	else if (event->type == MT_FUNCTION)
		define_function(catalog, event);
	else if (event->type == MT_LOCATION)
		define_location(catalog, event);
	else if (event->type == MT_STACK)
		define_stack(catalog, event);
	else if (event->type == MT_POOL)
		vec_push(&catalog->pools, printable(event->text[0]));
}

void catalog_init(struct catalog *catalog)
{
	struct mt_event nothing = {};

	*catalog = (struct catalog){};
	for (nothing.type = MT_OBJECT; nothing.type <= MT_POOL; nothing.type++)
		catalog_define(catalog, &nothing);
}

void catalog_free(struct catalog *catalog)
{
	vec_for_each(object, &catalog->objects) {
		free(object->path);
		free(object->build_id);
	}
	vec_for_each(function, &catalog->functions) {
		free(function->name);
		free(function->symbol);
		free(function->file);
	}
	vec_for_each(pool, &catalog->pools)
		free(*pool);
	vec_free(&catalog->objects);
	vec_free(&catalog->functions);
	vec_free(&catalog->locations);
	vec_free(&catalog->stacks);
	vec_free(&catalog->pools);
	vec_free(&catalog->lines);
	vec_free(&catalog->frames);
}
