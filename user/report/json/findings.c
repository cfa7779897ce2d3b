// SPDX-License-Identifier: GPL-2.0-or-later
/* The findings, and the growth, kills and failures that they rest on. */
#include "analysis/oom.h"
#include "report/finding_text.h"
#include "report/json/json.h"

/* A request that failed may have any size. json-c has unsigned numbers only from 0.14. */
static void add_unsigned(json_object *parent, const char *key, u64 value)
{
	autofree char *digits = format("%llu", value);

	add_member(parent, key, json_object_new_double_s((double)value, digits));
}

static void fill_finding(const struct report *report, json_object *object,
			 const struct finding *finding)
{
	autofree char *text = finding_text(report->model, finding);
	autofree char *advice = finding_advice(report->model, finding);
	const struct growth *growth = &finding->growth;
	bool is_growth = finding->kind == FOUND_GROWTH || finding->obstacle == RSS_GREW ||
			 finding->kept_growing;
	bool is_of_scan = finding->kind == FOUND_LOST || finding->kind == FOUND_HELD;
	autofree char *holder = finding->holder ? holder_name(finding->holder) : NULL;

	add_text(object, "kind", finding_kind_name(finding->kind));
	add_text(object, "text", text);
	add_unsigned(object, "bytes", finding->bytes);
	add_flag(object, "estimate",
		 (is_of_scan && report->model->recording.sample_bytes) || is_estimate(finding) ||
			 finding->has_nameless || finding->kind == FOUND_KERNEL);
	if (finding->process)
		add_identity(report, object, finding->process);
	else
		add_null(object, "pid");
	add_text(object, "name", finding->process ? finding->process->name : NULL);
	add_naming_frame(report, object, "frame", finding->stack);
	add_culprit(object, &finding->culprit);
	if (holder)
		add_text(object, "holder", holder);
	add_text(object, "next", advice);
	add_number_if(is_growth && growth_has_rate(growth), object, "bytes_per_hour",
		      growth_rate(growth));
	add_number(object, "processes", (s64)max(finding->peers.alike, 1));
	add_stack(report, object, finding->stack, finding->pool);
}

void fill_findings(const struct report *report, json_object *list)
{
	vec_for_each(finding, &report->findings)
		fill_finding(report, add_object(list, NULL), finding);
}

void fill_growths(const struct report *report, json_object *list, const growth_list *growths)
{
	static const char *const kinds[] = {
		[SERIES_LIVE] = "live",
		[SERIES_MAPPED] = "mapped",
		[SERIES_FAULTED] = "faulted",
	};

	vec_for_each(growth, growths) {
		json_object *object = add_object(list, NULL);

		add_identity(report, object, growth->process);
		add_text(object, "kind", kinds[growth->series]);
		add_number(object, "bytes", growth->bytes);
		if (growth->per_hour > 0)
			add_number(object, "bytes_per_hour", growth_rate(growth));
		add_stack(report, object, growth->stack, growth->pool);
	}
}

static void fill_grown_processes(const struct report *report, json_object *list,
				 const struct oom_cause *cause)
{
	vec_for_each(grown, &cause->processes) {
		json_object *object = add_object(list, NULL);

		add_identity(report, object, grown->process);
		add_text(object, "name", grown->process->name);
		add_number(object, "bytes", grown->grew);
		fill_growths(report, add_list(object, "sites"), &grown->stacks);
	}
}

void fill_oom_kills(const struct report *report, json_object *list)
{
	static const char *const evidences[] = {
		[MT_KILL_SEEN] = "seen",
		[MT_KILL_COUNTED] = "counted",
		[MT_KILL_PROBABLE] = "probable",
	};

	vec_for_each(kill, &report->model->oom_kills) {
		struct oom_cause cause = find_oom_cause(report->history, kill, NULL);
		json_object *object = add_object(list, NULL);

		add_time(report, object, "time_ns", kill->time);
		add_identity_at(report, object, kill->pid, kill->time);
		add_text(object, "name", kill->name);
		add_number(object, "rss", kill->rss);
		add_number(object, "swap", cause.victim_swap);
		add_text(object, "cgroup", kill->cgroup);
		add_number(object, "limit", kill->limit);
		add_text(object, "evidence", evidences[kill->evidence]);
		add_number(object, "reader_bytes", kill->reader_bytes);
		add_number(object, "shared_grew", cause.shared_grew);
		add_number(object, "slab_grew", cause.slab_grew);
		add_culprit(object, &cause.culprit);
		fill_grown_processes(report, add_list(object, "grew"), &cause);
		oom_cause_free(&cause);
	}
}

void fill_failures(const struct report *report, json_object *list)
{
	vec_for_each(failure, &report->model->failures) {
		json_object *object = add_object(list, NULL);

		add_time(report, object, "time_ns", failure->time);
		add_identity_at(report, object, failure->pid, failure->time);
		add_text(object, "name", failure->name);
		add_text(object, "kind", failure->is_mapping ? "mapping" : "heap");
		add_unsigned(object, "size", failure->size);
		add_number(object, "count", failure->count);
		add_number_if(failure->limit, object, "address_limit", failure->limit);
		add_number_if(failure->mapped, object, "address_space", failure->mapped);
		add_stack(report, object, failure->stack, 0);
	}
}
