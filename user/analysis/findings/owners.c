// SPDX-License-Identifier: GPL-2.0-or-later
/* The culprits of the machine's books, or of a cgroup's. */
#include "analysis/findings/internal.h"

/* For a trace that has no census. */
#define NOTABLE_OUTSIDE_BYTES (16 * MIB)

void blame_culprit(const struct inquiry *inquiry, struct finding *finding, struct culprit culprit)
{
	finding->obstacle = IN_USE;
	finding->culprit = culprit;
	finding->bytes = culprit.bytes;
	finding->process = culprit_process(inquiry->model, &culprit);
}

static bool is_same_culprit(const struct culprit *a, const struct culprit *b)
{
	if (!a->census || a->use != b->use)
		return false;
	if (!a->owner || !b->owner)
		return a->owner == b->owner;
	/* A file has another key once it is closed. */
	if (a->owner->kind == MT_OWNER_FILES && !strcmp(a->owner->name, b->owner->name))
		return true;
	return a->owner->key == b->owner->key || (a->owner->pid && a->owner->pid == b->owner->pid);
}

/* The lines that --kernel has found say more than the name of a cache, or than no name. */
static bool has_kernel_lines(const struct inquiry *inquiry, const struct culprit *culprit)
{
	const struct owner *owner = culprit->owner;
	u64 bytes = 0;

	if (owner ? owner->kind != MT_OWNER_CACHE && owner->kind != MT_OWNER_CALLER :
		    culprit->use == MT_USE_SHARED)
		return false;
	vec_for_each(finding, &inquiry->findings)
		if (finding->kind == FOUND_KERNEL)
			bytes += finding->bytes;
	return bytes > max(culprit->grew / 2, culprit->bytes / 4);
}

/* A process's own memory may have a finding already, which knows more. */
static bool is_told(const struct inquiry *inquiry, const struct finding *fresh)
{
	vec_for_each(old, &inquiry->findings) {
		if (is_same_culprit(&old->culprit, &fresh->culprit))
			return true;
		if (old->kill && fresh->culprit.use == MT_USE_PROCESSES &&
		    fresh->culprit.owner->pid == old->kill->pid &&
		    fresh->culprit.owner->processes == 1)
			return true;
		if (!is_of_processes(fresh->culprit.use) || !old->process || old->culprit.census ||
		    old->kind == FOUND_KERNEL)
			continue;
		if (!strcmp(old->process->name, fresh->culprit.owner->name) &&
		    max(old->bytes, old->peers.total) >= fresh->bytes / 2)
			return true;
	}
	return false;
}

/* One census may fail to find the owners that another has named, which must not read as a denial. */
static bool has_named_owners(const struct inquiry *inquiry, const struct culprit *culprit)
{
	u64 named = 0;

	if (culprit->owner)
		return false;
	vec_for_each(finding, &inquiry->findings)
		if (finding->culprit.owner && finding->culprit.use == culprit->use)
			named += finding->culprit.bytes;
	return less(culprit->census->uses[culprit->use], named) < culprit->bytes / 2;
}

static void add_culprits(struct inquiry *inquiry, const struct census *first,
			 const struct census *census)
{
	culprit_list culprits = {};
	enum mt_use use;

	for (use = 0; use < MT_NR_USES; use++)
		if (is_taken(use))
			list_culprits(&culprits, first, census, use);
	vec_for_each(culprit, &culprits) {
		struct finding finding = { .kind = FOUND_NO_SITE };

		blame_culprit(inquiry, &finding, *culprit);
		if (!is_told(inquiry, &finding) && !has_kernel_lines(inquiry, culprit) &&
		    !has_named_owners(inquiry, culprit))
			vec_push(&inquiry->findings, finding);
	}
	vec_free(&culprits);
}

static void add_outside(struct inquiry *inquiry, enum obstacle obstacle, u64 grew)
{
	if (grew >= NOTABLE_OUTSIDE_BYTES)
		vec_push(&inquiry->findings, (struct finding){ .kind = FOUND_NO_SITE,
							       .obstacle = obstacle,
							       .bytes = grew });
}

/* What grew after the worst moment shows only in the last census. */
void find_owners(struct inquiry *inquiry)
{
	const struct model *model = inquiry->model;
	const struct cgroup_memory *machine = model_cgroup(model, "");
	const struct censuses *censuses = &model->censuses;
	const char *top = top_of_books(model);

	if (top) {
		add_culprits(inquiry, first_census(censuses, top), worst_census(censuses, top));
		add_culprits(inquiry, first_census(censuses, top), last_census(censuses, top));
	} else if (machine && model->recording.flags & MT_TRACE_MACHINE) {
		add_outside(inquiry, IN_TMPFS, less(machine->last.shared, machine->first.shared));
		add_outside(inquiry, IN_SLAB, less(machine->last.slab, machine->first.slab));
	}
}
