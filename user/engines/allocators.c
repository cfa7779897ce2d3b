// SPDX-License-Identifier: GPL-2.0-or-later
#include "engines/allocators.h"
#include "arch/disassembly.h"
#include "base/map.h"
#include "engines/roles.h"

/* The most functions that are searched for one allocator's return instructions. */
#define MAX_TAIL_FUNCTIONS 64

typedef VEC(u64) address_list;

/* Where a function may end: its return instructions, and jumps that are as good as one. */
struct exits {
	address_list returns, jumps;
	bool has_unknown; /* it may also jump through a pointer to another function */
};

struct planner {
	struct probe_plan *plan;
	const struct probe_settings *settings;
	struct entries entries;
	struct map probed; /* a set of addresses */
};

static bool add_exit_named(struct entries *entries, const char *name)
{
	size_t count = entries->list.count;

	vec_for_each(symbol, &entries->binary->symbols)
		if (!strcmp(symbol->name, name))
			entries_add(entries, &(struct entry){ symbol->name, symbol->address,
							      .probe.action = MT_PROBE_EXIT });
	return entries->list.count > count;
}

/* In glibc the two are one function. In musl, both exit() and _exit() end in the first. */
static void add_exit(struct entries *entries)
{
	if (!add_exit_named(entries, "_Exit"))
		add_exit_named(entries, "_exit");
}

static void add_probe(struct planner *planner, struct mt_probe probe, u64 address)
{
	if (binary_offset(planner->entries.binary, address, &probe.file_offset))
		vec_push(&planner->plan->probes, probe);
}

/* Whether the function that this tail call goes to has probes that will see the return. */
static bool returns_through_probe(const struct planner *planner, const struct transfer *transfer)
{
	const struct entry *callee = callee_of(&planner->entries, transfer);
	struct mt_probe probe;
	enum mt_family family;

	if (callee)
		return acquires(callee) && !(callee->probe.flags & MT_PROBE_OWN_RETURNS);
	return transfer->import && mt_known_signature(transfer->import, &family, &probe);
}

/* calloc() ends in such a jump. It leaves the stack as a return instruction would find it. */
static bool returns_its_argument(const struct transfer *transfer)
{
	static const char *const names[] = { "memset", "memcpy", "memmove" };
	size_t i;

	for (i = 0; transfer->jump_at && transfer->import && i < ARRAY_SIZE(names); i++)
		if (!strcmp(transfer->import, names[i]))
			return true;
	return false;
}

static void add_once(address_list *list, u64 address)
{
	vec_for_each(item, list)
		if (*item == address)
			return;
	vec_push(list, address);
}

/*
 * Gather the return instructions of a function and of all that it jumps to.
 * Returns false if some may have been missed.
 */
static bool find_returns(struct planner *planner, u64 address, struct exits *exits)
{
	struct function_summary summary;
	address_list functions = {};
	bool found_all = true;
	size_t i;

	vec_push(&functions, address);
	for (i = 0; i < functions.count && found_all; i++) {
		summarize(&planner->entries, functions.at[i], &summary);
		found_all = summary.is_whole && i < MAX_TAIL_FUNCTIONS;
		exits->has_unknown |= summary.has_computed_exit;
		vec_for_each(instruction, &summary.returns)
			add_once(&exits->returns, *instruction);
		vec_for_each(transfer, &summary.transfers) {
			if (returns_its_argument(transfer))
				add_once(&exits->jumps, transfer->jump_at);
			else if (!transfer->is_call && !returns_through_probe(planner, transfer))
				add_once(&functions, target_of(&planner->entries, transfer));
		}
		function_summary_free(&summary);
	}
	vec_free(&functions);
	return found_all;
}

/* Functions that jump to common code share its return instructions. */
static void plan_return(struct planner *planner, u64 address, u8 flags)
{
	if (map_get(&planner->probed, address))
		return;
	map_set(&planner->probed, address, 1);
	add_probe(planner, (struct mt_probe){ .action = MT_PROBE_RETURN, .flags = flags }, address);
}

/* Probe all of a function's return instructions, or fail and probe none. */
static bool plan_returns(struct planner *planner, const struct entry *entry, u8 own_flags)
{
	struct exits exits = {};
	bool found_all = find_returns(planner, entry->address, &exits);

	if (found_all) {
		vec_for_each(address, &entry->summary.returns)
			plan_return(planner, *address, own_flags);
		vec_for_each(address, &exits.returns)
			plan_return(planner, *address, 0);
		vec_for_each(address, &exits.jumps)
			plan_return(planner, *address, MT_PROBE_RETURNS_ARG);
	}
	vec_free(&exits.returns);
	vec_free(&exits.jumps);
	return found_all;
}

/* A probe costs one trap on an instruction that the kernel emulates, and two on any other. */
static u64 cheapest_site(const struct planner *planner, const struct entry *entry)
{
	const struct function_summary *summary = &entry->summary;
	u64 site = first_emulated(binary_code(planner->entries.binary, entry->address));
	bool knows_all_jumps = summary->is_whole && summary->start == entry->address &&
			       !summary->has_computed_jump;

	/* A jump back to the site, or to just before it, would look like another call. */
	if (!knows_all_jumps || summary->first_inner_target <= site)
		return entry->address;
	return site;
}

/* Code that enters at @target would hit a probe without having called the probed function. */
static void keep_sites_clear_of(void *context, u64 target)
{
	struct planner *planner = context;

	vec_for_each(entry, &planner->entries.list)
		if (target > entry->address && target <= entry->site)
			entry->site = entry->address;
}

static void choose_sites(struct planner *planner)
{
	const struct binary *binary = planner->entries.binary;
	u64 lowest = UINT64_MAX, highest = 0;

	vec_for_each(entry, &planner->entries.list) {
		entry->site = cheapest_site(planner, entry);
		if (entry->site != entry->address) {
			lowest = min(lowest, entry->address);
			highest = max(highest, entry->site);
		}
	}
	if (!highest)
		return;
	vec_for_each(entry, &planner->entries.list)
		keep_sites_clear_of(planner, entry->address);
	vec_for_each(segment, &binary->code)
		find_long_jumps(binary_code(binary, segment->address), lowest, highest,
				keep_sites_clear_of, planner);
}

static bool jumps_to(const struct planner *planner, u64 function, u64 target)
{
	struct function_summary summary;
	bool found = false;

	summarize(&planner->entries, function, &summary);
	vec_for_each(transfer, &summary.transfers)
		found |= !transfer->is_call && target_of(&planner->entries, transfer) == target;
	found &= summary.start == function;
	function_summary_free(&summary);
	return found;
}

/* From glibc 2.43, free() leaves to set up a thread's cache, and is then entered again. */
static void plan_reentries(struct planner *planner, const struct entry *entry)
{
	vec_for_each(transfer, &entry->summary.transfers) {
		u64 helper = target_of(&planner->entries, transfer);

		if (transfer->is_call || !helper || callee_of(&planner->entries, transfer) ||
		    map_get(&planner->probed, helper) || !jumps_to(planner, helper, entry->address))
			continue;
		map_set(&planner->probed, helper, 1);
		add_probe(planner, (struct mt_probe){ .action = MT_PROBE_REENTRY }, helper);
	}
}

/*
 * An unknown allocator that calls out may wait for a lock by yielding its fiber. If another
 * thread resumed that, a return probe would kill the process.
 */
static bool may_yield(const struct planner *planner, const struct entry *entry)
{
	const struct entries *entries = &planner->entries;
	bool calls_out = entry->summary.has_computed_call;

	if (entries->is_known_allocator || entries->is_libc || entry->probe.pool ||
	    !acquires(entry))
		return false;
	vec_for_each(transfer, &entry->summary.transfers)
		calls_out |= transfer->is_call;
	return calls_out && !entry->summary.has_computed_jump &&
	       entry->summary.start == entry->address;
}

static void plan_entry(struct planner *planner, struct entry *entry)
{
	if (!needs_watching(&planner->entries, entry))
		return;
	if (may_yield(planner, entry) && plan_returns(planner, entry, MT_PROBE_OWN_RETURNS))
		entry->probe.flags |= MT_PROBE_OWN_RETURNS;
	if (entry->probe.flags & MT_PROBE_OWN_RETURNS && !plan_returns(planner, entry, 0)) {
		vec_push(&planner->plan->unprobed, entry->name);
		return;
	}
	if (entry->probe.action == MT_PROBE_RELEASE)
		plan_reentries(planner, entry);
	if (is_leaf(&planner->entries, entry, "malloc"))
		entry->probe.flags |= MT_PROBE_LEAF;
	if (entry->summary.signs_return)
		entry->probe.flags |= MT_PROBE_SIGNS_RETURN;
	add_probe(planner, entry->probe, entry->site);
}

static bool has_known_returns(struct planner *planner, const struct entry *entry)
{
	struct exits exits = {};
	bool found_all = find_returns(planner, entry->address, &exits);

	vec_free(&exits.returns);
	vec_free(&exits.jumps);
	return found_all && !exits.has_unknown;
}

/* A loader gives a process no shadow stack unless all of its files are marked for one. */
static bool avoids_return_probe(struct planner *planner, const struct entry *entry)
{
	if (planner->settings->hazard == HAZARD_LINK_REGISTER)
		return has_known_returns(planner, entry);
	if (planner->settings->hazard != HAZARD_SHADOW_STACK)
		return planner->settings->hazard != HAZARD_NONE;
	return elf_file_allows_shadow_stack(&planner->entries.binary->file) ||
	       has_known_returns(planner, entry);
}

static void plan_annotation(void *planner, u64 address, enum mt_type type)
{
	add_probe(planner, (struct mt_probe){ .action = MT_PROBE_ANNOTATION, .type = type },
		  address);
}

void plan_probes(struct probe_plan *plan, struct binary *binary, const struct unwind_table *table,
		 const struct probe_settings *settings)
{
	struct planner planner = { .plan = plan, .settings = settings };

	if (!entries_begin(&planner.entries, binary, table))
		return;
	add_pool_functions(&planner.entries, settings->pools);
	if (settings->hold_at_exit)
		add_exit(&planner.entries);
	entries_add_allocators(&planner.entries);
	plan->has_malloc = planner.entries.has_malloc;
	vec_for_each(name, &planner.entries.unresolved)
		vec_push(&plan->unprobed, *name);
	vec_for_each(entry, &planner.entries.list)
		if (acquires(entry) && avoids_return_probe(&planner, entry))
			entry->probe.flags |= MT_PROBE_OWN_RETURNS;
	choose_sites(&planner);
	vec_for_each(entry, &planner.entries.list)
		plan_entry(&planner, entry);
	each_annotation(binary, plan_annotation, &planner);
	entries_free(&planner.entries);
	map_free(&planner.probed);
}

void probe_plan_free(struct probe_plan *plan)
{
	vec_free(&plan->probes);
	vec_free(&plan->unprobed);
}
