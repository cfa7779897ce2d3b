// SPDX-License-Identifier: GPL-2.0-or-later
#include "model/folding/excerpt.h"

void excerpt_begin(struct catalog_excerpt *excerpt, const struct catalog *whole)
{
	struct mt_event pool = { .type = MT_POOL };
	size_t id;

	*excerpt = (struct catalog_excerpt){ .whole = whole };
	catalog_init(&excerpt->part);
	for (id = 1; catalog_describe(whole, id, &pool); id++)
		catalog_define(&excerpt->part, &pool);
}

static struct map *ids_of(struct catalog_excerpt *excerpt, enum mt_type type)
{
	return &excerpt->ids[type - MT_OBJECT];
}

/* Define @event, whose references are to the excerpt, as the copy of @id. Returns its new id. */
static u32 add_copy(struct catalog_excerpt *excerpt, const struct mt_event *event, u64 id)
{
	struct map *ids = ids_of(excerpt, event->type);

	catalog_define(&excerpt->part, event);
	map_set(ids, id, ids->count + 1);
	return ids->count;
}

/* An object or a function, which refers to nothing. */
static u32 copy_leaf(struct catalog_excerpt *excerpt, enum mt_type type, u32 id)
{
	u32 known = map_get(ids_of(excerpt, type), id);
	struct mt_event event = { .type = type };

	if (known)
		return known;
	catalog_describe(excerpt->whole, id, &event);
	return add_copy(excerpt, &event, id);
}

static u32 copy_location(struct catalog_excerpt *excerpt, u32 id)
{
	const struct location *location = &excerpt->whole->locations.at[id];
	u32 i, known = map_get(ids_of(excerpt, MT_LOCATION), id);
	struct mt_event event = { .type = MT_LOCATION };
	struct source_line lines[MAX_INLINE_DEPTH] = {};

	if (known)
		return known;
	catalog_describe(excerpt->whole, id, &event);
	for (i = 0; i < location->nr_lines; i++) {
		lines[i] = location_lines(excerpt->whole, location)[i];
		lines[i].function = copy_leaf(excerpt, MT_FUNCTION, lines[i].function);
	}
	event.arg.location.object = copy_leaf(excerpt, MT_OBJECT, location->object);
	event.text[MT_TEXT_LOCATION_LINES].data = lines;
	return add_copy(excerpt, &event, id);
}

u32 excerpt_add(struct catalog_excerpt *excerpt, u32 id)
{
	const struct stack *stack = &excerpt->whole->stacks.at[id];
	u32 i, known = map_get(ids_of(excerpt, MT_STACK), id);
	struct mt_event event = { .type = MT_STACK };
	u32 locations[MT_MAX_FRAMES];

	if (known || !id)
		return known;
	catalog_describe(excerpt->whole, id, &event);
	for (i = 0; i < stack->nr_frames; i++)
		locations[i] = copy_location(excerpt, stack_frames(excerpt->whole, stack)[i]);
	event.text[MT_TEXT_STACK_LOCATIONS].data = locations;
	return add_copy(excerpt, &event, id);
}

u32 excerpt_add_marker(struct catalog_excerpt *excerpt, const char *name)
{
	const u64 no_id = UINT64_MAX;
	struct mt_event object = { MT_OBJECT, .text[MT_TEXT_OBJECT_PATH] = text_of(name) };
	struct mt_event function = { MT_FUNCTION, .text[MT_TEXT_NAME] = text_of(name) };
	struct mt_event location = { MT_LOCATION }, stack = { MT_STACK };
	struct source_line line = { .function = add_copy(excerpt, &function, no_id) };
	u32 frame;

	object.arg.object.size = MT_SMALLEST_PAGE;
	location.arg.location.object = add_copy(excerpt, &object, no_id);
	location.text[MT_TEXT_LOCATION_LINES] = (struct mt_text){ &line, sizeof(line) };
	frame = add_copy(excerpt, &location, no_id);
	stack.text[MT_TEXT_STACK_LOCATIONS] = (struct mt_text){ &frame, sizeof(frame) };
	return add_copy(excerpt, &stack, no_id);
}

void excerpt_replace(struct catalog_excerpt *excerpt, struct catalog *catalog)
{
	size_t i;

	for (i = 0; i < ARRAY_SIZE(excerpt->ids); i++)
		map_free(&excerpt->ids[i]);
	catalog_free(catalog);
	*catalog = excerpt->part;
}
