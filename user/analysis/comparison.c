// SPDX-License-Identifier: GPL-2.0-or-later
#include "analysis/comparison.h"
#include "report/report.h"
#include "report/stack_text.h"

#include <json-c/json.h>

#define SHOWN_FRAMES 4
#define MAX_JSON_BYTES (1U << 30)

/* Lines, directories and the compiler's suffixes, as in grow.isra.0, change with every build. */
static u32 sign(struct comparable *comparable, const frame_list *frames, const char *type)
{
	autofree char *signature = NULL;
	size_t size;
	FILE *out = must(open_memstream(&signature, &size));

	fputs(type, out);
	vec_for_each(frame, frames) {
		const char *name = frame->function->name;

		fprintf(out, "\n%.*s %s",
			(int)(strpbrk(name, "+(:") ? strlen(name) : strcspn(name, ".")), name,
			base_name(frame->function->file));
	}
	fclose(out);
	return intern(&comparable->signatures, signature, size, NULL);
}

/* This shortens @frames. */
static void add_site(struct comparable *comparable, frame_list *frames, const char *type,
		     const u64 *values)
{
	struct signed_site *site =
		vec_reach(&comparable->sites, sign(comparable, frames, type) - 1);
	unsigned int column;
	size_t size;
	FILE *out;

	for (column = 0; column < NR_COLUMNS; column++)
		site->values[column] += values[column];
	if (site->text)
		return;
	out = must(open_memstream(&site->text, &size));
	shorten_frames(frames);
	print_frames(out, frames, "", SHOWN_FRAMES);
	fclose(out);
}

void comparable_from_summary(struct comparable *comparable, const struct summary *summary)
{
	const struct catalog *catalog = &summary->model->catalog;
	frame_list frames = {};

	vec_for_each(row, &summary->rows) {
		list_frames(catalog, row->stack, &frames);
		add_site(comparable, &frames, catalog->pools.at[row->pool], row->values);
	}
	vec_free(&frames);
	memcpy(comparable->totals, summary->totals, sizeof(summary->totals));
	comparable->peak_rss = summary->peak_rss;
	comparable->complete = is_complete(summary->model);
	comparable->has_heap = summary->model->recording.flags & MT_TRACE_HEAP;
}

static json_object *member(json_object *parent, const char *key, json_type type)
{
	json_object *value = NULL;

	json_object_object_get_ex(parent, key, &value);
	return json_object_is_type(value, type) ? value : NULL;
}

static char *text_member(json_object *parent, const char *key)
{
	return printable(text_of(json_object_get_string(member(parent, key, json_type_string))));
}

static u64 number_member(json_object *parent, const char *key)
{
	return min(json_object_get_uint64(member(parent, key, json_type_int)), MAX_TIME);
}

static void read_values(json_object *parent, u64 *values)
{
	unsigned int column;

	for (column = 0; column < NR_COLUMNS; column++)
		values[column] = number_member(parent, column_name(column));
}

static void read_site(struct comparable *comparable, json_object *site)
{
	json_object *stack = member(site, "stack", json_type_array);
	size_t i, count = stack ? json_object_array_length(stack) : 0;
	autofree struct function *functions = zalloc(count * sizeof(*functions));
	autofree struct object *objects = zalloc(count * sizeof(*objects));
	autofree char *type = text_member(site, "type");
	u64 values[NR_COLUMNS];
	frame_list frames = {};

	for (i = 0; i < count; i++) {
		json_object *frame = json_object_array_get_idx(stack, i);

		functions[i].name = text_member(frame, "function");
		functions[i].file = text_member(frame, "file");
		objects[i].path = text_member(frame, "object");
		vec_push(&frames, (struct frame){ &functions[i], &objects[i],
						  number_member(frame, "line") });
	}
	read_values(site, values);
	if (count)
		add_site(comparable, &frames, type, values);
	for (i = 0; i < count; i++) {
		free(functions[i].name);
		free(functions[i].file);
		free(objects[i].path);
	}
	vec_free(&frames);
}

static json_object *parse(struct input *input)
{
	json_tokener *tokener = must(json_tokener_new());
	enum json_tokener_error error = json_tokener_continue;
	json_object *root = NULL;
	bool failed = false;

	while (error == json_tokener_continue && input->offset < MAX_JSON_BYTES &&
	       !(failed = input_fill(input, 1)) && input->size) {
		root = json_tokener_parse_ex(tokener, (const char *)input->data, (int)input->size);
		error = json_tokener_get_error(tokener);
		input_skip(input, json_tokener_get_parse_end(tokener));
	}
	json_tokener_free(tokener);
	if (!root && !failed)
		say("%s is not valid JSON at offset %llu: %s", input->name, input->offset,
		    error == json_tokener_continue ? "it is cut short" :
						     json_tokener_error_desc(error));
	return root;
}

int comparable_from_json(struct comparable *comparable, struct input *input)
{
	json_object *root = parse(input), *totals = member(root, "totals", json_type_object);
	json_object *sites = member(root, "sites", json_type_array);
	bool valid = sites && member(totals, "peak_space", json_type_int);
	size_t i;

	if (root && !valid)
		say("%s is not a saved report; make one with \"fxtread report TRACE --json\"",
		    input->name);
	for (i = 0; valid && i < json_object_array_length(sites); i++)
		read_site(comparable, json_object_array_get_idx(sites, i));
	read_values(totals, comparable->totals);
	comparable->peak_rss = number_member(totals, "peak_rss");
	comparable->complete = json_object_get_boolean(member(root, "complete", json_type_boolean));
	comparable->has_heap = json_object_get_boolean(
		member(member(root, "recording", json_type_object), "heap", json_type_boolean));
	json_object_put(root);
	return valid ? 0 : -1;
}

void comparable_free(struct comparable *comparable)
{
	vec_for_each(site, &comparable->sites)
		free(site->text);
	vec_free(&comparable->sites);
	intern_free(&comparable->signatures);
}

static const struct signed_site *twin_in(const struct comparable *other,
					 const struct comparable *own,
					 const struct signed_site *site)
{
	struct mt_text signature = interned(&own->signatures, site - own->sites.at + 1);
	u32 id = intern_find(&other->signatures, signature.data, signature.size);

	return id ? &other->sites.at[id - 1] : NULL;
}

static int compare_differences(const void *left, const void *right)
{
	const struct difference *a = left, *b = right;

	return compare(b->new + a->old, a->new + b->old) ?: strcmp(a->text, b->text);
}

difference_list list_differences(const struct comparable *old, const struct comparable *new,
				 unsigned int column)
{
	difference_list list = {};

	vec_for_each(site, &new->sites) {
		const struct signed_site *twin = twin_in(old, new, site);
		u64 before = twin ? twin->values[column] : 0;

		if (before != site->values[column])
			vec_push(&list,
				 (struct difference){ site->text, before, site->values[column] });
	}
	vec_for_each(site, &old->sites)
		if (site->values[column] && !twin_in(new, old, site))
			vec_push(&list, (struct difference){ site->text, site->values[column], 0 });
	vec_sort(&list, compare_differences);
	return list;
}

struct short_text change_text(unsigned int column, u64 old, u64 new)
{
	struct short_text text;

	snprintf(text.text, sizeof(text.text), "%s%.30s", new > old ? "+" : "",
		 column_text(column, (s64)(new - old)).text);
	return text;
}

void print_difference(FILE *out, const struct difference *difference, unsigned int column)
{
	const char *line = difference->text;
	int indent = fprintf(out, "  %11s  to %10s",
			     change_text(column, difference->old, difference->new).text,
			     column_text(column, difference->new).text);

	for (; *line; line += strcspn(line, "\n") + 1)
		fprintf(out, "%*s%.*s\n", line == difference->text ? 0 : indent, "",
			(int)strcspn(line, "\n"), line);
}
