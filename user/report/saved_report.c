// SPDX-License-Identifier: GPL-2.0-or-later
#include "report/saved_report.h"

#include <json-c/json.h>

#define MAX_JSON_BYTES (1U << 30)
/* Numbers are cut to this, so that sums of a few cannot overflow. */
#define MAX_NUMBER (1ULL << 62)

/* NULL if it is missing or of another type. json-c reads NULL as empty, zero or false. */
static json_object *member(json_object *parent, const char *key, json_type type)
{
	json_object *value = json_object_object_get(parent, key);

	return json_object_is_type(value, type) ? value : NULL;
}

/* Returns a string to free. */
static char *text_member(json_object *parent, const char *key)
{
	return printable(text_of(json_object_get_string(member(parent, key, json_type_string))));
}

static u64 number_member(json_object *parent, const char *key)
{
	s64 number = json_object_get_int64(member(parent, key, json_type_int));

	return number < 0 ? 0 : min(number, MAX_NUMBER);
}

static bool flag_member(json_object *parent, const char *key)
{
	return json_object_get_boolean(member(parent, key, json_type_boolean));
}

static void read_values(json_object *parent, u64 *values)
{
	unsigned int column;

	for (column = 0; column < NR_COLUMNS; column++)
		values[column] = number_member(parent, column_name(column));
}

/* What a struct frame points to, which in a trace would be in the catalog. */
struct frame_storage {
	struct function function;
	struct object object;
};

static struct frame read_frame(json_object *frame, struct frame_storage *storage)
{
	storage->function.name = text_member(frame, "function");
	storage->function.file = text_member(frame, "file");
	storage->object.path = text_member(frame, "object");
	storage->function.role =
		role_of_function(storage->function.name, "", storage->function.file);
	set_language(&storage->function, storage->object.path);
	storage->object.role = role_of_object(storage->object.path);
	return (struct frame){
		.function = &storage->function,
		.object = &storage->object,
		.line = number_member(frame, "line"),
	};
}

static void free_frame(struct frame_storage *storage)
{
	free(storage->function.name);
	free(storage->function.file);
	free(storage->object.path);
}

static void read_site(struct comparable *comparable, json_object *site)
{
	json_object *stack = member(site, "stack", json_type_array);
	size_t count = stack ? json_object_array_length(stack) : 0;
	autofree struct frame_storage *storage = zalloc(count * sizeof(*storage));
	autofree char *type = text_member(site, "type");
	u64 values[NR_COLUMNS];
	frame_list frames = {};
	size_t i;

	if (!count)
		return;
	for (i = 0; i < count; i++)
		vec_push(&frames, read_frame(json_object_array_get_idx(stack, i), &storage[i]));
	read_values(site, values);
	comparable_add_site(comparable, &frames, type, values);
	for (i = 0; i < count; i++)
		free_frame(&storage[i]);
	vec_free(&frames);
}

static int read_report(struct comparable *comparable, json_object *root, const char *name)
{
	json_object *recording = member(root, "recording", json_type_object);
	json_object *totals = member(root, "totals", json_type_object);
	json_object *sites = member(root, "sites", json_type_array);
	size_t i;

	if (!sites || !member(totals, "peak_space", json_type_int))
		return fail(
			"%s is not a saved report; make one with \"fxtread report TRACE --json\"",
			name);
	for (i = 0; i < json_object_array_length(sites); i++)
		read_site(comparable, json_object_array_get_idx(sites, i));
	read_values(totals, comparable->totals);
	comparable->peak_rss = number_member(totals, "peak_rss");
	comparable->complete = flag_member(root, "complete");
	comparable->has_heap = flag_member(recording, "heap");
	comparable->has_lost = member(totals, column_name(LOST_SPACE), json_type_int);
	return 0;
}

/* The input may be compressed or a pipe, so it is fed to json-c piece by piece. */
static json_object *parse(json_tokener *tokener, struct input *input)
{
	enum json_tokener_error error = json_tokener_continue;

	while (error == json_tokener_continue && input->offset < MAX_JSON_BYTES) {
		json_object *root;

		if (input_fill(input, 1))
			return NULL;
		if (!input->size)
			break;
		root = json_tokener_parse_ex(tokener, (const char *)input->data, (int)input->size);
		if (root)
			return root;
		error = json_tokener_get_error(tokener);
		/* json-c has a function for this only from 0.14. */
		input_skip(input, tokener->char_offset);
	}
	say("%s is not valid JSON at offset %llu: %s", input->name, input->offset,
	    error == json_tokener_continue ? "it is cut short" : json_tokener_error_desc(error));
	return NULL;
}

int comparable_from_json(struct comparable *comparable, struct input *input)
{
	json_tokener *tokener = must(json_tokener_new());
	json_object *root = parse(tokener, input);
	int result;

	json_tokener_free(tokener);
	if (!root)
		return -1;
	result = read_report(comparable, root, input->name);
	json_object_put(root);
	return result;
}
