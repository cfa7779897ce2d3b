// SPDX-License-Identifier: GPL-2.0-or-later
/* The holders, and each process's scan for pointers. */
#include "report/finding_text.h"
#include "report/json/json.h"

static void fill_path(const struct report *report, json_object *list,
		      const struct ranked_holder *ranked)
{
	vec_for_each(stack, &ranked->path)
		add_naming_frame(report, list, NULL, *stack);
}

static void fill_holder(const struct report *report, json_object *object,
			const struct ranked_holder *ranked)
{
	const struct holder *holder = ranked->holder;
	autofree char *name = holder_name(holder);

	add_text(object, "name", name);
	add_number(object, "bytes", (s64)ranked->bytes);
	add_number(object, "objects", (s64)ranked->blocks);
	add_text(object, "kind", holder->sharers > 1 ? "shared" : holder_kind_name(holder));
	add_text(object, "function", holder->sharers > 1 ? NULL : holder->detail);
	add_identity(report, object, ranked->process);
	add_naming_frame(report, object, "frame", ranked->main.stack);
	add_number(object, "bytes_at_frame", (s64)ranked->main.bytes);
	fill_path(report, add_list(object, "path"), ranked);
	add_stack(report, object, ranked->main.stack, 0);
}

void fill_holders(const struct report *report, json_object *list)
{
	size_t i;

	for (i = 0; i < limited(report->holders.count, report->top); i++)
		fill_holder(report, add_object(list, NULL), &report->holders.at[i]);
}

void add_pointer_scan(const struct report *report, json_object *parent, const struct reach *reach)
{
	json_object *object;

	if (!reach->time) {
		add_null(parent, "pointer_scan");
		return;
	}
	object = add_object(parent, "pointer_scan");
	add_time(report, object, "time_ns", reach->time);
	add_flag(object, "partial", reach->is_partial);
	add_number(object, "bytes", (s64)reach->bytes);
	add_number(object, "objects", (s64)reach->blocks);
	add_number(object, "unread", (s64)reach->unread);
	add_number(object, "took_ns", (s64)reach->took);
	add_number(object, "paused_ns", (s64)reach->paused);
}
