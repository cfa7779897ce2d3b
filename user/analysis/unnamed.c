// SPDX-License-Identifier: GPL-2.0-or-later
#include "analysis/unnamed.h"
#include "analysis/frames.h"
#include "model/code/scripts.h"

#define LARGE_SHARE 0.2

/* Of equal shares, the first is given. */
static const unsigned int heap_columns[] = { LIVE_SPACE, PEAK_SPACE, ALLOC_SPACE };

/* What one object's frames hide, in one column. */
struct tally {
	u64 without[NR_LACKS];
	const struct row *last_without_names, *last_without_lines; /* so that each counts once */
};

/* Nobody looks for a leak in strdup() or Vec::push(), but in their callers. */
static bool is_runtime(const struct frame *frame)
{
	if (!*frame->object->path || frame->object->role == ROLE_RUNTIME)
		return true;
	return frame_has_name(frame) && frame->function->role == ROLE_RUNTIME;
}

/* Its runtime names generated code, and has no way to give lines. */
static bool is_resolved(const struct frame *frame)
{
	return frame->line || (frame->object->path[0] == '[' && frame_has_name(frame));
}

static void count_frame(struct tally *tally, const struct frame *frame, const struct row *row,
			u64 value)
{
	if (tally->last_without_lines != row)
		tally->without[LACKS_LINES] += value;
	tally->last_without_lines = row;
	if (frame_has_name(frame))
		return;
	if (tally->last_without_names != row)
		tally->without[LACKS_NAMES] += value;
	tally->last_without_names = row;
}

/* The file of the JVM or of V8, or NULL. */
static const struct object *find_compiler(const struct catalog *catalog)
{
	vec_for_each(object, &catalog->objects)
		if (flags_for_script_names(object->path))
			return object;
	return NULL;
}

/* The runtime that keeps the stack from having a script's name, or NULL. */
static const struct object *find_hider(const frame_list *frames, const struct object *compiler)
{
	const struct frame *frame = find_hidden_script(frames);

	if (!frame)
		return NULL;
	return frame->function->language == LANGUAGE_NATIVE ? frame->object : compiler;
}

static bool has_script(const frame_list *frames)
{
	vec_for_each(frame, frames)
		if (is_script(frame))
			return true;
	return false;
}

/* The frames that matter are those up to the first that says where it is. */
static void count_frames(const struct catalog *catalog, const frame_list *frames,
			 const struct row *row, u64 value, struct tally *tallies)
{
	bool needs_libraries = !has_script(frames);

	vec_for_each(frame, frames) {
		if (is_runtime(frame) || (!needs_libraries && frame_role(frame) != ROLE_OWN))
			continue;
		/* These allocate for their own ends too, which no debug file would make the user's. */
		if (runs_scripts(frame->object->path))
			continue;
		if (is_resolved(frame))
			break;
		count_frame(&tallies[frame->object - catalog->objects.at], frame, row, value);
	}
}

static void count_rows(const struct summary *summary, unsigned int column, struct tally *tallies)
{
	const struct catalog *catalog = &summary->model->catalog;
	const struct object *compiler = find_compiler(catalog);
	frame_list frames = {};

	vec_for_each(row, &summary->rows) {
		const struct object *hider;

		if (!row->values[column])
			continue;
		list_frames(catalog, row->stack, &frames);
		hider = find_hider(&frames, compiler);
		if (hider)
			tallies[hider - catalog->objects.at].without[LACKS_SCRIPTS] +=
				row->values[column];
		else
			count_frames(catalog, &frames, row, row->values[column], tallies);
	}
	vec_free(&frames);
}

/* Missing names are the worse lack, whatever the share of the missing lines. */
static bool is_worse(const struct unnamed_file *a, const struct unnamed_file *b)
{
	return a->lack == b->lack ? a->share > b->share : a->lack > b->lack;
}

/* @worst is indexed by object. */
static void weigh_column(const struct summary *summary, unsigned int column,
			 struct unnamed_file *worst)
{
	const struct catalog *catalog = &summary->model->catalog;
	autofree struct tally *tallies = zalloc(catalog->objects.count * sizeof(*tallies));
	double total = (double)max(summary->totals[column], 1);
	size_t id;

	count_rows(summary, column, tallies);
	for (id = 0; id < catalog->objects.count; id++) {
		struct unnamed_file file = { .object = &catalog->objects.at[id], .column = column };

		for (file.lack = 0; file.lack < NR_LACKS; file.lack++) {
			file.share = (double)tallies[id].without[file.lack] / total;
			if (file.share >= LARGE_SHARE && is_worse(&file, &worst[id]))
				worst[id] = file;
		}
	}
}

static int compare_files(const void *left, const void *right)
{
	const struct unnamed_file *a = left, *b = right;

	if (a->share != b->share)
		return a->share > b->share ? -1 : 1;
	return compare((uintptr_t)a->object, (uintptr_t)b->object);
}

unnamed_list find_unnamed_files(const struct summary *summary)
{
	size_t i, nr_objects = summary->model->catalog.objects.count;
	autofree struct unnamed_file *worst = zalloc(nr_objects * sizeof(*worst));
	unnamed_list files = {};

	for (i = 0; i < ARRAY_SIZE(heap_columns); i++)
		weigh_column(summary, heap_columns[i], worst);
	if (!recording_has_heap(&summary->model->recording))
		weigh_column(summary, PAGE_FAULTS, worst);
	for (i = 0; i < nr_objects; i++)
		if (worst[i].object)
			vec_push(&files, worst[i]);
	vec_sort(&files, compare_files);
	return files;
}
