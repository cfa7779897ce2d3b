// SPDX-License-Identifier: GPL-2.0-or-later
#include "model/catalog.h"
#include "model/code/scripts.h"

/* A definition refers only to those of the types before it. */
static const enum mt_type definition_types[] = { MT_OBJECT, MT_FUNCTION, MT_LOCATION, MT_STACK,
						 MT_POOL };

static char *printable_or_null(struct mt_text text)
{
	return text.size ? printable(text) : NULL;
}

static void mark_if_within(struct object *object, const char *folder)
{
	if (starts_with(object->path, folder))
		object->role = max(object->role, ROLE_INSTALLED);
}

/* In a process that is attached to, the interpreter need not come first. */
static void mark_pythons_libraries(struct catalog *catalog, struct object *added)
{
	char *folder = is_interpreter(added->path) ? libraries_beside(added->path) : NULL;

	vec_for_each(known, &catalog->library_folders)
		mark_if_within(added, *known);
	if (!folder)
		return;
	vec_push(&catalog->library_folders, folder);
	vec_for_each(object, &catalog->objects)
		mark_if_within(object, folder);
}

static void define_object(struct catalog *catalog, const struct mt_event *event)
{
	struct mt_text build_id = event->text[MT_TEXT_OBJECT_BUILD_ID];
	struct object *object = vec_add(&catalog->objects);

	object->path = printable(event->text[MT_TEXT_OBJECT_PATH]);
	object->link = printable_or_null(event->text[MT_TEXT_OBJECT_LINK]);
	object->build_id_size = build_id.size;
	object->build_id = zalloc(build_id.size);
	if (build_id.size)
		memcpy(object->build_id, build_id.data, build_id.size);
	object->start = event->arg.object.start;
	object->size = event->arg.object.size;
	object->offset = event->arg.object.offset;
	object->role = role_of_object(object->path);
	mark_pythons_libraries(catalog, object);
}

static void define_function(struct catalog *catalog, const struct mt_event *event)
{
	struct function *function = vec_add(&catalog->functions);

	function->name = printable(event->text[MT_TEXT_NAME]);
	function->symbol = printable(event->text[MT_TEXT_FUNCTION_SYMBOL]);
	function->file = printable(event->text[MT_TEXT_FUNCTION_FILE]);
	function->line = event->arg.function.line;
	function->is_bare = event->arg.function.is_bare;
	function->role = role_of_function(function->name, function->symbol, function->file);
}

static void judge_script(struct function *function)
{
	if (function->language == LANGUAGE_PYTHON)
		function->role = role_of_python(function->name, function->file);
	else if (function->language == LANGUAGE_GENERATED)
		function->role = role_of_generated(function->name, function->file);
}

void set_language(struct function *function, const char *object_path)
{
	if (!strcmp(object_path, PYTHON_CODE_PATH))
		function->language = LANGUAGE_PYTHON;
	else if (!strcmp(object_path, ANONYMOUS_CODE_PATH))
		function->language = LANGUAGE_GENERATED;
	judge_script(function);
}

void catalog_rename(struct catalog *catalog, const struct mt_event *event)
{
	struct function *function = &catalog->functions.at[event->arg.function.id];

	free(function->name);
	function->name = printable(event->text[MT_TEXT_NAME]);
	judge_script(function);
}

static void define_location(struct catalog *catalog, const struct mt_event *event)
{
	const struct source_line *lines = event->text[MT_TEXT_LOCATION_LINES].data;
	const char *object_path = catalog->objects.at[event->arg.location.object].path;
	struct location *location = vec_add(&catalog->locations);
	size_t i;

	location->object = event->arg.location.object;
	location->address = event->arg.location.address;
	location->first_line = catalog->lines.count;
	location->nr_lines = event->text[MT_TEXT_LOCATION_LINES].size / sizeof(*lines);
	for (i = 0; i < location->nr_lines; i++) {
		struct function *function = &catalog->functions.at[lines[i].function];

		set_language(function, object_path);
		vec_push(&catalog->lines, lines[i]);
		if (location->mapping_kind == MAPPED_DIRECTLY)
			location->mapping_kind =
				mapping_kind_of_caller(object_path, function->name);
	}
}

static bool has_real_name(const struct catalog *catalog, const struct location *location)
{
	return !location->nr_lines ||
	       is_real_name(
		       catalog->functions.at[location_lines(catalog, location)->function].name);
}

/*
 * Whether the program's call into glibc went on in a function that has no name. In 2.43, malloc()
 * jumps to such a one, and so leaves no frame of its own. Other ways to mmap() keep theirs.
 */
static bool is_in_nameless_malloc(const struct catalog *catalog, const u32 *frames, u32 count)
{
	const struct location *outermost = NULL;
	u32 i;

	for (i = 0; i < count; i++) {
		const struct location *location = &catalog->locations.at[frames[i]];

		if (!is_glibc(catalog->objects.at[location->object].path))
			return outermost && !has_real_name(catalog, outermost);
		outermost = location;
	}
	return false;
}

/* The runtime with a garbage collector that the stack's innermost frame is part of, or NULL. */
static const char *stack_collector(const struct catalog *catalog, const struct stack *stack)
{
	const struct location *location;

	if (!stack->nr_frames)
		return NULL;
	location = &catalog->locations.at[stack_frames(catalog, stack)[0]];
	if (!location->nr_lines)
		return NULL;
	return collector_in(
		catalog->objects.at[location->object].path,
		catalog->functions.at[location_lines(catalog, location)->function].name);
}

static void define_stack(struct catalog *catalog, const struct mt_event *event)
{
	struct mt_text locations = event->text[MT_TEXT_STACK_LOCATIONS];
	struct stack *stack = vec_add(&catalog->stacks);
	u32 *frames;
	u32 i;

	stack->allocator = printable_or_null(event->text[MT_TEXT_STACK_ALLOCATOR]);
	stack->cut = event->arg.frames.cut;
	stack->first_frame = catalog->frames.count;
	stack->nr_frames = locations.size / sizeof(*frames);
	frames = vec_extend(&catalog->frames, stack->nr_frames);
	if (locations.data)
		memcpy(frames, locations.data, stack->nr_frames * sizeof(*frames));
	for (i = 0; i < stack->nr_frames && stack->mapping_kind == MAPPED_DIRECTLY; i++)
		stack->mapping_kind = catalog->locations.at[frames[i]].mapping_kind;
	if (stack->mapping_kind == MAPPED_DIRECTLY &&
	    is_in_nameless_malloc(catalog, frames, stack->nr_frames))
		stack->mapping_kind = MAPPED_BY_ALLOCATOR;
	if (stack->mapping_kind == MAPPED_DIRECTLY && stack_collector(catalog, stack))
		stack->mapping_kind = MAPPED_BY_COLLECTOR;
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
		vec_push(&catalog->pools, printable(event->text[MT_TEXT_NAME]));
}

void catalog_note_allocation(struct catalog *catalog, u32 id, enum mt_type type)
{
	struct stack *stack = &catalog->stacks.at[id];

	/* A type is named for its function. Stack 0 is shared by unrelated calls. */
	if (id && !stack->allocator)
		stack->allocator = must(strdup(mt_layouts[type].name));
}

static void describe_object(const struct catalog *catalog, size_t id, struct mt_event *event)
{
	const struct object *object = &catalog->objects.at[id];

	event->arg.object.id = id;
	event->arg.object.start = object->start;
	event->arg.object.size = object->size;
	event->arg.object.offset = object->offset;
	event->text[MT_TEXT_OBJECT_PATH] = clipped(object->path);
	event->text[MT_TEXT_OBJECT_BUILD_ID] = object_build_id(object);
	event->text[MT_TEXT_OBJECT_LINK] = clipped(object->link);
}

static void describe_function(const struct catalog *catalog, size_t id, struct mt_event *event)
{
	const struct function *function = &catalog->functions.at[id];

	event->arg.function.id = id;
	event->arg.function.line = function->line;
	event->arg.function.is_bare = function->is_bare;
	event->text[MT_TEXT_NAME] = clipped(function->name);
	event->text[MT_TEXT_FUNCTION_SYMBOL] = clipped(function->symbol);
	event->text[MT_TEXT_FUNCTION_FILE] = clipped(function->file);
}

static void describe_location(const struct catalog *catalog, size_t id, struct mt_event *event)
{
	const struct location *location = &catalog->locations.at[id];

	event->arg.location.id = id;
	event->arg.location.object = location->object;
	event->arg.location.address = location->address;
	event->text[MT_TEXT_LOCATION_LINES].data = location_lines(catalog, location);
	event->text[MT_TEXT_LOCATION_LINES].size = location->nr_lines * sizeof(struct source_line);
}

static void describe_stack(const struct catalog *catalog, size_t id, struct mt_event *event)
{
	const struct stack *stack = &catalog->stacks.at[id];

	event->arg.frames.id = id;
	event->arg.frames.cut = stack->cut;
	event->text[MT_TEXT_STACK_LOCATIONS].data = stack_frames(catalog, stack);
	event->text[MT_TEXT_STACK_LOCATIONS].size = stack->nr_frames * sizeof(u32);
	event->text[MT_TEXT_STACK_ALLOCATOR] = clipped(stack->allocator);
}

static void describe_pool(const struct catalog *catalog, size_t id, struct mt_event *event)
{
	event->arg.pool.id = id;
	event->text[MT_TEXT_NAME] = clipped(catalog->pools.at[id]);
}

bool catalog_describe(const struct catalog *catalog, size_t id, struct mt_event *event)
{
	if (event->type == MT_OBJECT && id < catalog->objects.count)
		describe_object(catalog, id, event);
	else if (event->type == MT_FUNCTION && id < catalog->functions.count)
		describe_function(catalog, id, event);
	else if (event->type == MT_LOCATION && id < catalog->locations.count)
		describe_location(catalog, id, event);
	else if (event->type == MT_STACK && id < catalog->stacks.count)
		describe_stack(catalog, id, event);
	else if (event->type == MT_POOL && id < catalog->pools.count)
		describe_pool(catalog, id, event);
	else
		return false;
	return true;
}

int catalog_write(const struct catalog *catalog, struct sink *sink, u64 time)
{
	size_t i, id;

	for (i = 0; i < ARRAY_SIZE(definition_types); i++) {
		struct mt_event event = { .type = definition_types[i], .time = time };

		for (id = 1; catalog_describe(catalog, id, &event); id++)
			if (sink_put(sink, &event))
				return -1;
	}
	return 0;
}

/* An empty definition of each type makes the entries with id 0. */
void catalog_init(struct catalog *catalog)
{
	size_t i;

	*catalog = (struct catalog){};
	for (i = 0; i < ARRAY_SIZE(definition_types); i++)
		catalog_define(catalog, &(struct mt_event){ .type = definition_types[i] });
}

void catalog_free(struct catalog *catalog)
{
	vec_for_each(object, &catalog->objects) {
		free(object->path);
		free(object->link);
		free(object->build_id);
	}
	vec_for_each(function, &catalog->functions) {
		free(function->name);
		free(function->symbol);
		free(function->file);
	}
	vec_for_each(stack, &catalog->stacks)
		free(stack->allocator);
	vec_for_each(pool, &catalog->pools)
		free(*pool);
	vec_for_each(folder, &catalog->library_folders)
		free(*folder);
	vec_free(&catalog->library_folders);
	vec_free(&catalog->objects);
	vec_free(&catalog->functions);
	vec_free(&catalog->locations);
	vec_free(&catalog->stacks);
	vec_free(&catalog->pools);
	vec_free(&catalog->lines);
	vec_free(&catalog->frames);
}

static void add_location_frames(const struct catalog *catalog, u32 id, frame_list *frames)
{
	const struct location *location = &catalog->locations.at[id];
	const struct source_line *lines = location_lines(catalog, location);
	u32 i;

	for (i = 0; i < location->nr_lines; i++) {
		struct frame *frame = vec_add(frames);

		frame->function = &catalog->functions.at[lines[i].function];
		frame->object = &catalog->objects.at[location->object];
		frame->line = lines[i].line;
	}
}

void list_frames(const struct catalog *catalog, u32 id, frame_list *frames)
{
	static const struct function no_stack = {
		.name = NO_STACK_NAME, .symbol = "", .file = "", .role = ROLE_RUNTIME
	};
	static const struct function cut_stack = {
		.name = CUT_STACK_NAME, .symbol = "", .file = "", .role = ROLE_RUNTIME
	};
	const struct object *no_object = &catalog->objects.at[0];
	const struct stack *stack = &catalog->stacks.at[id];
	u32 i;

	frames->count = 0;
	for (i = 0; i < stack->nr_frames; i++)
		add_location_frames(catalog, stack_frames(catalog, stack)[i], frames);
	if (!stack->nr_frames)
		vec_push(frames, (struct frame){ .function = &no_stack, .object = no_object });
	else if (stack->cut)
		vec_push(frames, (struct frame){ .function = &cut_stack, .object = no_object });
}

/* Code that has no name is called "object+0xoffset". */
bool frame_has_name(const struct frame *frame)
{
	const char *file = base_name(frame->object->path), *name = frame->function->name;

	return !starts_with(name, file) || !starts_with(name + strlen(file), "+0x");
}
