// SPDX-License-Identifier: GPL-2.0-or-later
/* The memory of cgroups and of the machine, which includes what lies outside processes. */
#include "report/text/sections.h"

static void print_level(FILE *out, u64 first, u64 last)
{
	s64 change = (s64)(last - first);
	autofree char *text = format("%s (%s%s)", size_text(last).text, change < 0 ? "" : "+",
				     size_text(change).text);

	fprintf(out, "  %-21s", text);
}

static void print_cgroup(FILE *out, const struct cgroup_memory *cgroup)
{
	print_level(out, cgroup->first.used, cgroup->last.used);
	print_level(out, cgroup->first.shared, cgroup->last.shared);
	print_level(out, cgroup->first.slab, cgroup->last.slab);
	fprintf(out, "  %s", cgroup->last.limit ? size_text(cgroup->last.limit).text : "none");
	fprintf(out, ", %s\n", *cgroup->path ? cgroup->path : "the machine");
}

static int compare_cgroups(const void *left, const void *right)
{
	const struct cgroup_memory *a = left, *b = right;

	return compare(b->last.used, a->last.used);
}

void print_cgroups(const struct report *report)
{
	bool shows_machine = report->model->recording.flags & MT_TRACE_MACHINE;
	VEC(struct cgroup_memory) cgroups = {};
	size_t i;

	vec_for_each(cgroup, &report->model->cgroups)
		if (*cgroup->path || shows_machine)
			vec_push(&cgroups, *cgroup);
	if (!cgroups.count)
		return;
	vec_sort(&cgroups, compare_cgroups);
	print_heading(report, "  %-21s  %-21s  %-21s  %s", "In use (and change)",
		      "tmpfs and shared", "Kernel slab", "Limit and cgroup");
	for (i = 0; i < limited(cgroups.count, report->top); i++)
		print_cgroup(report->out, &cgroups.at[i]);
	vec_free(&cgroups);
}
