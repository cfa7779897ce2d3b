// SPDX-License-Identifier: GPL-2.0-or-later
/* Processes and cgroups, with their books. */
#include "report/json/json.h"

static void add_fate(json_object *object, const struct process *process)
{
	autofree char *fate = process_fate(process);
	u32 status = process->status;
	bool has_status = process->state == PROCESS_EXITED && status != MT_STATUS_UNKNOWN;

	add_text(object, "fate", fate);
	add_flag(object, "running", process->state == PROCESS_RUNNING);
	add_number_if(has_status && WIFEXITED(status), object, "exit_status", WEXITSTATUS(status));
	add_number_if(has_status && !WIFEXITED(status), object, "signal", WTERMSIG(status));
	add_flag(object, "oom_killed", process->oom_killed);
}

static void fill_resident(const struct report *report, json_object *object,
			  const struct books *books)
{
	enum mt_part part;

	for (part = 0; part < MT_NR_PARTS; part++)
		if (is_resident_part(part))
			add_number(object, part_name(part), books->parts[part]);
	add_time(report, object, "time_ns", books->time);
}

static void fill_charged(json_object *object, const struct books *books)
{
	enum mt_part part;

	add_number(object, "total", books->charged);
	add_number(object, "proportional", books->proportional);
	add_number(object, "resident", books_resident(books));
	for (part = 0; part < MT_NR_PARTS; part++)
		if (!is_resident_part(part))
			add_number(object, part_name(part), books->parts[part]);
}

static void add_books(const struct report *report, json_object *parent, const struct books *books)
{
	if (books->time)
		fill_resident(report, add_object(parent, "resident"), books);
	else
		add_null(parent, "resident");
	if (books->charged)
		fill_charged(add_object(parent, "charged"), books);
	else
		add_null(parent, "charged");
}

void add_together(const struct report *report, json_object *root)
{
	const struct books *books = &report->model->together;
	json_object *object;

	if (!books->time) {
		add_null(root, "together");
		return;
	}
	object = add_object(root, "together");
	add_number(object, "processes", books->processes);
	add_books(report, object, books);
}

static void fill_process(const struct report *report, json_object *object,
			 const struct process *process)
{
	add_identity(report, object, process);
	add_number(object, "parent", own_pid_of(report->model, process->parent));
	add_text(object, "name", process->name);
	add_text(object, "user", process->user);
	add_text(object, "cgroup", process->cgroup);
	add_number(object, "count", process->count);
	add_fate(object, process);
	add_number(object, "peak_heap", process->peak_heap);
	add_number(object, "peak_rss", process->peak_rss);
	add_number(object, "heap", process->heap);
	add_number(object, "mapped", process->mapped);
	add_pointer_scan(report, object, &process->reach);
	add_number(object, "rss", rss_total(&process->rss));
	add_number(object, "swap", process->rss.swap);
	add_number(object, "older_frees", process->older_frees);
	add_books(report, object, &process->books);
	add_books(report, add_object(object, "at_peak"), &process->peak_books);
}

void fill_processes(const struct report *report, json_object *list)
{
	vec_for_each(process, &report->model->processes)
		fill_process(report, add_object(list, NULL), *process);
}

/* The figures have the names that they have in a trace. */
static void fill_cgroup_reading(json_object *object, const struct mt_group *reading)
{
	const struct mt_layout *layout = &mt_layouts[MT_GROUP];
	union mt_args args = { .group = *reading };
	unsigned int i;

	for (i = 0; i < layout->nr_args; i++)
		add_number(object, layout->args[i], args.word[i]);
}

void fill_cgroups(const struct report *report, json_object *list)
{
	vec_for_each(cgroup, &report->model->cgroups) {
		json_object *object = add_object(list, NULL);

		fill_cgroup_reading(add_object(object, "first"), &cgroup->first);
		fill_cgroup_reading(add_object(object, "last"), &cgroup->last);
		add_text(object, "cgroup", cgroup->path);
	}
}
