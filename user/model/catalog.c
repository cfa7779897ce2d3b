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

static bool is_allocator_name(const char *name)
{
	static const char *const prefixes[] = { "GI_", "libc_", "je_", "rjem_", "tc_", "mi_" };
	static const char *const names[] = { "malloc",	       "calloc",	  "realloc",
					     "free",	       "memalign",	  "posix_memalign",
					     "aligned_alloc",  "valloc",	  "pvalloc",
					     "mallocx",	       "rallocx",	  "sysmalloc",
					     "malloc_default", "malloc_init_hard" };
	size_t i;

	for (i = 0; i < ARRAY_SIZE(prefixes); i++) {
		name += strspn(name, "_");
		name += starts_with(name, prefixes[i]) ? strlen(prefixes[i]) : 0;
	}
	for (i = 0; i < ARRAY_SIZE(names); i++)
		if (!strcmp(name, names[i]))
			return true;
	return starts_with(name, "tcmalloc::");
}

static enum mapping_kind judge_location(const struct catalog *catalog, u32 object, u32 function)
{
	const char *library = base_name(catalog->objects.at[object].path);
	const char *name = catalog->functions.at[function].name;

	if (is_allocator_name(name) || starts_with(library, "libjemalloc") ||
	    starts_with(library, "libtcmalloc") || starts_with(library, "libmimalloc"))
		return MAPPED_BY_ALLOCATOR;
	return strstr(name, "pthread_create") ? MAPPED_AS_STACK : MAPPED_DIRECTLY;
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
	for (i = 0; i < location->nr_lines; i++) {
		vec_push(&catalog->lines, lines[i]);
		location->mapping_kind =
			location->mapping_kind ?:
				judge_location(catalog, location->object, lines[i].function);
	}
}

static void define_stack(struct catalog *catalog, const struct mt_event *event)
{
	struct stack *stack = vec_add(&catalog->stacks);
	u32 i, *frames;

	stack->cut = event->arg.frames.cut;
	stack->first_frame = catalog->frames.count;
	stack->nr_frames = event->text[0].size / sizeof(*frames);
	frames = vec_extend(&catalog->frames, stack->nr_frames);
	if (event->text[0].data)
		memcpy(frames, event->text[0].data, stack->nr_frames * sizeof(*frames));
	for (i = 0; i < stack->nr_frames && !stack->mapping_kind; i++)
		stack->mapping_kind = catalog->locations.at[frames[i]].mapping_kind;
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

/* Fills in @event, unless @id is beyond the last of its type. */
static bool recall(const struct catalog *catalog, size_t id, struct mt_event *event)
{
	if (event->type == MT_OBJECT && id < catalog->objects.count) {
		const struct object *object = &catalog->objects.at[id];

		event->arg = (union mt_args){ .object = { id, object->start, object->size,
							  object->offset } };
		event->text[0] = clipped(object->path);
		event->text[1] = (struct mt_text){ object->build_id, object->build_id_size };
	} else if (event->type == MT_FUNCTION && id < catalog->functions.count) {
		const struct function *function = &catalog->functions.at[id];

		event->arg = (union mt_args){ .function = { id, function->line } };
		event->text[0] = clipped(function->name);
		event->text[1] = clipped(function->symbol);
		event->text[2] = clipped(function->file);
	} else if (event->type == MT_LOCATION && id < catalog->locations.count) {
		const struct location *location = &catalog->locations.at[id];

		event->arg =
			(union mt_args){ .location = { id, location->object, location->address } };
		event->text[0] =
			(struct mt_text){ location_lines(catalog, location),
					  location->nr_lines * sizeof(struct source_line) };
	} else if (event->type == MT_STACK && id < catalog->stacks.count) {
		const struct stack *stack = &catalog->stacks.at[id];

		event->arg = (union mt_args){ .frames = { id, stack->cut } };
		event->text[0] = (struct mt_text){ stack_frames(catalog, stack),
						   stack->nr_frames * sizeof(u32) };
	} else if (event->type == MT_POOL && id < catalog->pools.count) {
		event->arg = (union mt_args){ .pool = { id } };
		event->text[0] = clipped(catalog->pools.at[id]);
	} else {
		return false;
	}
	return true;
}

int catalog_write(const struct catalog *catalog, struct sink *sink, u64 time)
{
	struct mt_event event = { .time = time };
	size_t id;

	for (event.type = MT_OBJECT; event.type <= MT_POOL; event.type++)
		for (id = 1; recall(catalog, id, &event); id++)
			if (sink_put(sink, &event))
				return -1;
	return 0;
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

void list_frames(const struct catalog *catalog, u32 id, frame_list *frames)
{
	static const struct function markers[] = { { NO_STACK_NAME, "", "", 0 },
						   { CUT_STACK_NAME, "", "", 0 } };
	const struct stack *stack = &catalog->stacks.at[id];
	u32 i, j;

	frames->count = 0;
	for (i = 0; i < stack->nr_frames; i++) {
		const struct location *location =
			&catalog->locations.at[stack_frames(catalog, stack)[i]];
		const struct source_line *lines = location_lines(catalog, location);

		for (j = 0; j < location->nr_lines; j++)
			vec_push(frames, (struct frame){ &catalog->functions.at[lines[j].function],
							 &catalog->objects.at[location->object],
							 lines[j].line });
	}
	if (stack->cut || !stack->nr_frames)
		vec_push(frames,
			 (struct frame){ &markers[!!stack->nr_frames], catalog->objects.at, 0 });
}
