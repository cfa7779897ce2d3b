// SPDX-License-Identifier: GPL-2.0-or-later
/* Adding members to objects and lists. */
#include "analysis/frames.h"
#include "base/labels.h"
#include "report/json/json.h"

json_object *add_member(json_object *parent, const char *key, json_object *value)
{
	if (key)
		json_object_object_add(parent, key, value);
	else
		json_object_array_add(parent, value);
	return value;
}

json_object *add_object(json_object *parent, const char *key)
{
	return add_member(parent, key, must(json_object_new_object()));
}

json_object *add_list(json_object *parent, const char *key)
{
	return add_member(parent, key, must(json_object_new_array()));
}

void add_null(json_object *parent, const char *key)
{
	add_member(parent, key, NULL);
}

void add_number(json_object *parent, const char *key, s64 value)
{
	add_member(parent, key, json_object_new_int64(value));
}

void add_number_if(bool is_known, json_object *parent, const char *key, s64 value)
{
	if (is_known)
		add_number(parent, key, value);
	else
		add_null(parent, key);
}

void add_flag(json_object *parent, const char *key, bool value)
{
	add_member(parent, key, json_object_new_boolean(value));
}

void add_text(json_object *parent, const char *key, const char *text)
{
	if (text && *text)
		add_member(parent, key, json_object_new_string(text));
	else
		add_null(parent, key);
}

void add_time(const struct report *report, json_object *parent, const char *key, u64 time)
{
	add_number(parent, key, time_since_start(&report->model->recording, time));
}

static void fill_frame(json_object *object, const struct frame *frame)
{
	add_text(object, "function", frame->function->name);
	add_text(object, "file", frame->function->file);
	add_number(object, "line", frame->line);
	add_text(object, "object", frame->object->path);
}

void add_naming_frame(const struct report *report, json_object *parent, const char *key, u32 stack)
{
	frame_list frames = {};

	if (!stack) {
		add_null(parent, key);
		return;
	}
	list_frames(&report->model->catalog, stack, &frames);
	fill_frame(add_object(parent, key), &frames.at[naming_frame(&frames)]);
	vec_free(&frames);
}

static void add_label(json_object *parent, const char *key, struct mt_text label)
{
	autofree char *text = text_dup(label);

	add_text(parent, key, text);
}

void add_identity(const struct report *report, json_object *parent, const struct process *process)
{
	const struct origin *origin = &process->origin;
	struct labels labels = cgroup_labels(process->cgroup);

	add_number(parent, "pid", shown_pid(process));
	add_text(parent, "host", *origin->host ? origin->host : report->model->recording.host);
	add_number_if(origin->has_rank, parent, "rank", origin->rank);
	add_label(parent, "job", labels.job);
	add_label(parent, "step", labels.step);
	add_label(parent, "service", labels.service);
}

void add_identity_at(const struct report *report, json_object *parent, u32 pid, u64 time)
{
	const struct process *process = process_at(report->model, pid, time);

	if (process)
		add_identity(report, parent, process);
	else
		add_number(parent, "pid", pid);
}

void add_stack(const struct report *report, json_object *parent, u32 stack, u32 pool)
{
	json_object *list = add_list(parent, "stack");
	frame_list frames = {};

	list_frames(&report->model->catalog, stack, &frames);
	vec_for_each(frame, &frames)
		fill_frame(add_object(list, NULL), frame);
	add_text(parent, "type", report->model->catalog.pools.at[pool]);
	vec_free(&frames);
}

void add_values(const struct report *report, json_object *parent, const u64 *values)
{
	unsigned int column;

	for (column = 0; column < NR_COLUMNS; column++)
		if (column >= NR_MEASURES || is_measured(report->model, column))
			add_number(parent, column_name(column), values[column]);
}
