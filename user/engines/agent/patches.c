// SPDX-License-Identifier: GPL-2.0-or-later
#include "engines/agent/patches.h"
#include "arch/displace.h"
#include "engines/entries.h"

/* Code may enter a function elsewhere than at its start. A jump must not cover such a place. */
static void note_way_in(void *context, u64 target)
{
	struct entries *entries = context;

	vec_for_each(entry, &entries->list)
		if (target > entry->address)
			entry->summary.first_inner_target =
				min(entry->summary.first_inner_target, target);
}

static void find_ways_in(struct entries *entries)
{
	u64 lowest = UINT64_MAX, highest = 0;

	vec_for_each(entry, &entries->list) {
		lowest = min(lowest, entry->address);
		highest = max(highest, entry->address + MT_MAX_DISPLACED_BYTES);
		note_way_in(entries, entry->address);
	}
	vec_for_each(segment, &entries->binary->code)
		find_long_jumps(binary_code(entries->binary, segment->address), lowest, highest,
				note_way_in, entries);
}

static bool plan_patch(const struct binary *binary, const struct entry *entry,
		       struct mt_patch *patch)
{
	struct machine_code code = binary_code(binary, entry->address);

	memset(patch, 0, sizeof(*patch));
	patch->probe = entry->probe;
	code.size = min(code.size, entry->summary.first_inner_target - entry->address);
	if (!entry->summary.start || !displace_entry(code, &patch->displaced) ||
	    !binary_offset(binary, entry->address, &patch->probe.file_offset))
		return false;
	patch->check = mt_patch_check(patch);
	return true;
}

/*
 * Only for allocators that are known. A compiler that has seen which registers a small
 * function leaves alone may have let its callers rely on that.
 */
struct patch_plan plan_patches(struct binary *binary, const struct unwind_table *table)
{
	struct patch_plan plan = {};
	struct entries entries;
	struct mt_patch patch;

	if (!entries_begin(&entries, binary, table))
		return plan;
	entries_add_allocators(&entries);
	plan.has_malloc = entries.has_malloc;
	if (entries.is_known_allocator || entries.is_libc) {
		plan.lacks_patches = entries.unresolved.count;
		find_ways_in(&entries);
		vec_for_each(entry, &entries.list) {
			if (plan_patch(binary, entry, &patch))
				vec_push(&plan.patches, patch);
			else
				plan.lacks_patches = true;
		}
	}
	entries_free(&entries);
	return plan;
}
