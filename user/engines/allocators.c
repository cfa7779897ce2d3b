// SPDX-License-Identifier: GPL-2.0-or-later
#include "engines/allocators.h"
#include "arch/disassembly.h"
#include "base/map.h"

#define MAX_TAIL_FUNCTIONS 64
#define NOP 0x90

struct entry {
	const char *name;
	u64 address;
	u64 site; /* where the probe goes */
	enum mt_family family;
	struct mt_probe probe;
	struct function_summary summary;
};

struct planner {
	struct probe_plan *plan;
	struct binary *binary;
	const struct unwind_table *table;
	const struct probe_settings *settings;
	VEC(struct entry) entries;
	bool is_known_allocator; /* jemalloc, tcmalloc or mimalloc */
	bool is_libc;
	struct map returns; /* the addresses that have a probe of that kind */
};

static struct entry *entry_at(const struct planner *planner, u64 address)
{
	vec_for_each(entry, &planner->entries)
		if (entry->address == address)
			return entry;
	return NULL;
}

/* Aliases get one probe, which is safe for all of them. */
static void add_entry(struct planner *planner, const struct entry *entry)
{
	struct entry *alias = entry_at(planner, entry->address);

	if (!alias)
		vec_push(&planner->entries, *entry);
	else if (alias->probe.action == MT_PROBE_ACQUIRE)
		alias->probe.flags |= entry->probe.flags & MT_PROBE_OWN_RETURNS;
}

static bool is_named(const struct entry *entry, const char *suffix)
{
	size_t length = strcspn(entry->name, "@"), size = strlen(suffix);

	return length >= size && !strncmp(entry->name + length - size, suffix, size);
}

static void find_known(struct planner *planner)
{
	bool has_malloc[MT_NR_FAMILIES] = {}, has_free[MT_NR_FAMILIES] = {};
	VEC(struct entry) found = {};

	vec_for_each(symbol, &planner->binary->symbols) {
		struct entry entry = { .name = symbol->name, .address = symbol->address };

		if (!mt_known_signature(symbol->name, &entry.family, &entry.probe))
			continue;
		has_malloc[entry.family] |= is_named(&entry, "malloc") ||
					    is_named(&entry, "mallocx");
		has_free[entry.family] |= is_named(&entry, "free") || is_named(&entry, "dallocx");
		vec_push(&found, entry);
	}
	vec_for_each(entry, &found) {
		if (!has_malloc[entry->family] || !has_free[entry->family])
			continue;
		planner->is_known_allocator |= entry->family > MT_FAMILY_LIBC ||
					       is_named(entry, "mallocx");
		planner->is_libc |= entry->family == MT_FAMILY_LIBC;
		planner->plan->has_malloc = true;
		add_entry(planner, entry);
	}
	vec_free(&found);
}

static void find_requested(struct planner *planner)
{
	vec_for_each(symbol, &planner->binary->symbols) {
		struct entry entry = { .name = symbol->name, .address = symbol->address };

		vec_for_each(function, &planner->settings->pools->functions) {
			if (!pool_function_is(function, symbol->name))
				continue;
			function->found = true;
			entry.probe = function->probe;
			add_entry(planner, &entry);
		}
		if (planner->settings->hold_at_exit && !strcmp(symbol->name, "_exit")) {
			entry.probe = (struct mt_probe){ .action = MT_PROBE_EXIT };
			add_entry(planner, &entry);
		}
	}
}

/* Where @transfer goes if that is within this binary, as it is unless interposed; or 0. */
static u64 target_of(const struct planner *planner, const struct transfer *transfer)
{
	if (!transfer->import)
		return transfer->address;
	vec_for_each(symbol, &planner->binary->symbols)
		if (symbol->global && !strcmp(symbol->name, transfer->import))
			return symbol->address;
	return 0;
}

static bool reaches_allocator(const struct planner *planner, const struct entry *entry)
{
	vec_for_each(transfer, &entry->summary.transfers) {
		const struct entry *callee = entry_at(planner, target_of(planner, transfer));

		if (callee && callee->probe.action == MT_PROBE_ACQUIRE)
			return true;
	}
	return false;
}

/* It can free its block only by jumping to another release, whose probe will see that. */
static bool only_forwards(const struct planner *planner, const struct entry *entry)
{
	const struct function_summary *summary = &entry->summary;

	if (!summary->is_whole || summary->has_effects || summary->has_computed_jump ||
	    summary->has_computed_call || entry->probe.block_arg != 1)
		return false;
	vec_for_each(transfer, &summary->transfers) {
		const struct entry *callee = entry_at(planner, target_of(planner, transfer));

		if (transfer->is_call || !callee || callee->probe.action != MT_PROBE_RELEASE ||
		    callee->probe.pool != entry->probe.pool || callee->probe.block_arg != 1)
			return false;
	}
	return summary->transfers.count;
}

static bool needs_probe(const struct planner *planner, const struct entry *entry)
{
	if (entry->probe.action == MT_PROBE_RELEASE)
		return !only_forwards(planner, entry);
	/* The C++ library's operator new, linked statically, is seen through malloc. */
	return planner->is_known_allocator || !starts_with(entry->name, "_Zn") ||
	       !reaches_allocator(planner, entry);
}

static void add_probe(struct planner *planner, struct mt_probe probe, u64 address)
{
	if (binary_offset(planner->binary, address, &probe.file_offset))
		vec_push(&planner->plan->probes, probe);
}

/* Whether a call that jumps to @transfer is finished by the probes of the function there. */
static bool returns_through_probe(const struct planner *planner, const struct transfer *transfer)
{
	const struct entry *callee = entry_at(planner, target_of(planner, transfer));
	struct mt_probe probe;
	enum mt_family family;

	if (callee)
		return callee->probe.action == MT_PROBE_ACQUIRE &&
		       !(callee->probe.flags & MT_PROBE_OWN_RETURNS);
	return transfer->import && mt_known_signature(transfer->import, &family, &probe);
}

typedef VEC(u64) address_list;

static void add_once(address_list *list, u64 address)
{
	vec_for_each(item, list)
		if (*item == address)
			return;
	vec_push(list, address);
}

/* Gather the return instructions of a function and of all that it jumps to. */
static bool find_returns(struct planner *planner, u64 address, address_list *returns)
{
	struct function_summary summary;
	address_list functions = {};
	bool whole = true;
	size_t i;

	vec_push(&functions, address);
	for (i = 0; i < functions.count && whole; i++) {
		summarize_function(planner->binary, planner->table, functions.at[i], &summary);
		whole = summary.is_whole && i < MAX_TAIL_FUNCTIONS;
		vec_for_each(instruction, &summary.returns)
			add_once(returns, *instruction);
		vec_for_each(transfer, &summary.transfers)
			if (!transfer->is_call && !returns_through_probe(planner, transfer))
				add_once(&functions, target_of(planner, transfer));
		function_summary_free(&summary);
	}
	vec_free(&functions);
	return whole;
}

static bool probe_returns(struct planner *planner, const struct entry *entry)
{
	address_list returns = {};
	bool found = find_returns(planner, entry->address, &returns);

	vec_for_each(address, &returns) {
		if (!found || map_get(&planner->returns, *address))
			continue;
		map_set(&planner->returns, *address, 1);
		add_probe(planner, (struct mt_probe){ .action = MT_PROBE_RETURN }, *address);
	}
	vec_free(&returns);
	if (!found)
		vec_push(&planner->plan->unprobed, entry->name);
	return found;
}

static void keep_sites_clear_of(void *context, u64 target)
{
	struct planner *planner = context;

	vec_for_each(entry, &planner->entries)
		if (target > entry->address && target <= entry->site)
			entry->site = entry->address;
}

/* A probe costs one trap on an instruction that the kernel emulates, and two on any other. */
static void choose_sites(struct planner *planner)
{
	u64 low = UINT64_MAX, high = 0;

	vec_for_each(entry, &planner->entries) {
		const struct function_summary *summary = &entry->summary;

		entry->site = first_emulated(planner->binary, entry->address);
		if (!summary->is_whole || summary->start != entry->address ||
		    summary->has_computed_jump || summary->first_inner_target <= entry->site)
			entry->site = entry->address;
		if (entry->site != entry->address) {
			low = min(low, entry->address);
			high = max(high, entry->site);
		}
	}
	vec_for_each(entry, &planner->entries)
		keep_sites_clear_of(planner, entry->address);
	if (high)
		find_long_jumps(planner->binary, low, high, keep_sites_clear_of, planner);
}

static void plan_entry(struct planner *planner, struct entry *entry)
{
	if (!needs_probe(planner, entry))
		return;
	if (entry->probe.flags & MT_PROBE_OWN_RETURNS && !probe_returns(planner, entry))
		return;
	if ((planner->is_known_allocator || planner->is_libc) && !entry->probe.pool &&
	    entry->probe.action == MT_PROBE_ACQUIRE && is_named(entry, "malloc") &&
	    !reaches_allocator(planner, entry))
		entry->probe.flags |= MT_PROBE_LEAF;
	add_probe(planner, entry->probe, entry->site);
}

/* The linker leaves the notes of code that it has discarded, so look for the nop. */
static void plan_annotations(struct planner *planner)
{
	Elf_Scn *section = elf_file_section(&planner->binary->file, ".note.memtrace");
	Elf_Data *notes = section ? elf_getdata(section, NULL) : NULL;
	struct mt_probe probe = { .action = MT_PROBE_ANNOTATION };
	size_t at = 0, name, content;
	struct map seen = {};
	struct mt_text code;
	GElf_Nhdr note;
	u64 address;

	while (notes && (at = gelf_getnote(notes, at, &note, &name, &content))) {
		if (note.n_descsz != sizeof(address) || note.n_type > MT_COUNTED - MT_ITEM_ALLOC)
			continue;
		memcpy(&address, (const u8 *)notes->d_buf + content, sizeof(address));
		code = binary_code(planner->binary, address);
		probe.type = MT_ITEM_ALLOC + note.n_type;
		if (code.size && *(const u8 *)code.data == NOP && !map_get(&seen, address))
			add_probe(planner, probe, address);
		map_set(&seen, address, 1);
	}
	map_free(&seen);
}

void plan_probes(struct probe_plan *plan, struct binary *binary, const struct unwind_table *table,
		 const struct probe_settings *settings)
{
	struct planner planner = { plan, binary, table, settings };

	/* The loader's own malloc serves only until the real one is ready, and never frees. */
	if (!binary->is_x86_64 || binary->is_glibc_loader)
		return;
	binary_read_symbols(binary);
	find_requested(&planner);
	find_known(&planner);
	vec_for_each(entry, &planner.entries) {
		summarize_function(binary, table, entry->address, &entry->summary);
		if (settings->avoid_return_probes && entry->probe.action == MT_PROBE_ACQUIRE)
			entry->probe.flags |= MT_PROBE_OWN_RETURNS;
	}
	choose_sites(&planner);
	vec_for_each(entry, &planner.entries)
		plan_entry(&planner, entry);
	plan_annotations(&planner);

	vec_for_each(entry, &planner.entries)
		function_summary_free(&entry->summary);
	vec_free(&planner.entries);
	map_free(&planner.returns);
}

void probe_plan_free(struct probe_plan *plan)
{
	vec_free(&plan->probes);
	vec_free(&plan->unprobed);
}
