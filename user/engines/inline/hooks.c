// SPDX-License-Identifier: GPL-2.0-or-later
#include "engines/inline/hooks.h"
#include "arch/displace.h"
#include "engines/roles.h"

#include <sys/syscall.h>

static const struct system_function {
	const char *name;
	enum mt_hook_kind kind;
	u16 number;
	bool is_optional; /* nothing is missed without it */
} system_functions[] = {
	{ "mmap", MT_HOOK_SYSTEM_CALL, SYS_mmap },
	{ "munmap", MT_HOOK_SYSTEM_CALL, SYS_munmap },
	{ "mremap", MT_HOOK_SYSTEM_CALL, SYS_mremap },
	{ "brk", MT_HOOK_SYSTEM_CALL, SYS_brk },
	{ "shmat", MT_HOOK_SYSTEM_CALL, SYS_shmat },
	{ "shmdt", MT_HOOK_SYSTEM_CALL, SYS_shmdt },
	{ "execve", MT_HOOK_SYSTEM_CALL, SYS_execve },
	{ "execveat", MT_HOOK_SYSTEM_CALL, SYS_execveat },
	{ "prctl", MT_HOOK_SYSTEM_CALL, SYS_prctl },
	{ "mlockall", MT_HOOK_SYSTEM_CALL, SYS_mlockall, .is_optional = true },
	{ "_Exit", MT_HOOK_SYSTEM_CALL, SYS_exit_group, .is_optional = true },
	{ "syscall", MT_HOOK_SYSCALL },
	{ "fexecve", MT_HOOK_FEXECVE },
	{ "fork", MT_HOOK_FORK },
	{ "dlclose", MT_HOOK_DLCLOSE, .is_optional = true },
	{ "_dl_debug_state", MT_HOOK_LOADER },
	{ "_dl_find_object", MT_HOOK_FIND_OBJECT },
	{ "dl_iterate_phdr", MT_HOOK_EACH_OBJECT },
};

struct candidate {
	struct planned_hook hook;
	u64 address;
	u64 limit; /* the next address at which other code may enter; 0 if that is not known */
	bool is_optional;
};

struct planner {
	struct entries entries;
	VEC(struct candidate) candidates;
	u64 errno_location;
};

static void note_way_in(void *context, u64 target)
{
	struct planner *planner = context;

	vec_for_each(candidate, &planner->candidates)
		if (target > candidate->address)
			candidate->limit = min(candidate->limit, target);
}

/* Aliases share one, which is the first's. */
static struct candidate *add_candidate(struct planner *planner, u64 address, const char *name,
				       enum mt_hook_kind kind)
{
	struct candidate added = { { name, .kind = kind }, address };
	struct function_summary summary;

	vec_for_each(candidate, &planner->candidates)
		if (candidate->address == address)
			return NULL;
	summarize(&planner->entries, address, &summary);
	added.limit = summary.start ? UINT64_MAX : 0;
	vec_for_each(target, &summary.inner_targets)
		if (*target > address)
			added.limit = min(added.limit, *target);
	function_summary_free(&summary);
	vec_push(&planner->candidates, added);
	return &planner->candidates.at[planner->candidates.count - 1];
}

/* The quick heads change three scratch registers, which a known allocator changes anyway. */
static enum mt_hook_kind kind_of(const struct entries *entries, const struct entry *entry)
{
	const struct mt_probe *probe = &entry->probe;
	const struct mt_probe plain_malloc = { .type = MT_MALLOC, .size_arg = FIRST_ARGUMENT };
	const struct mt_probe plain_calloc = { .type = MT_CALLOC,
					       .count_arg = FIRST_ARGUMENT,
					       .size_arg = FIRST_ARGUMENT + 1 };

	if (probe->pool)
		return MT_HOOK_POOL;
	if (is_leaf(entries, entry, "malloc") && !memcmp(probe, &plain_malloc, sizeof(*probe)))
		return MT_HOOK_MALLOC;
	if (is_leaf(entries, entry, "calloc") && !memcmp(probe, &plain_calloc, sizeof(*probe)))
		return MT_HOOK_CALLOC;
	if ((entries->is_known_allocator || entries->is_libc) && releases_first_argument(entry))
		return MT_HOOK_FREE;
	return MT_HOOK_HEAP;
}

static void add_allocators(struct planner *planner, struct hook_plan *plan, struct pools *pools)
{
	struct entries *entries = &planner->entries;

	add_pool_functions(entries, pools);
	entries_add_allocators(entries);
	plan->has_malloc = entries->has_malloc;
	if (entries->unresolved.count)
		plan->unhookable = entries->unresolved.at[0];
	vec_for_each(entry, &entries->list) {
		struct candidate *candidate = NULL;

		if (needs_watching(entries, entry))
			candidate = add_candidate(planner, entry->address, entry->name,
						  kind_of(entries, entry));
		if (!candidate)
			continue;
		candidate->hook.probe = entry->probe;
		/* Go passes arguments in other registers, and moves its stacks. */
		if (entry->probe.pool && entries->binary->is_go && strchr(entry->name, '.'))
			candidate->limit = 0;
		plan->may_throw |= entry->probe.pool || entry->probe.flags & MT_PROBE_OWN_RETURNS;
	}
}

static void add_annotation(void *context, u64 address, enum mt_type type)
{
	struct candidate *candidate =
		add_candidate(context, address, "an annotation", MT_HOOK_ANNOTATION);

	if (candidate)
		candidate->hook.probe.type = type;
}

static bool is_named(const struct symbol *symbol, const char *name)
{
	return *symbol->name == *name && starts_with(symbol->name, name) &&
	       strcspn(symbol->name, "@") == strlen(name);
}

static void add_system_function(struct planner *planner, const struct symbol *symbol)
{
	const struct system_function *function = system_functions;
	struct candidate *candidate;

	while (!is_named(symbol, function->name))
		if (++function == system_functions + ARRAY_SIZE(system_functions))
			return;
	if (planner->entries.binary->is_glibc_loader && function->kind != MT_HOOK_LOADER)
		return;
	candidate = add_candidate(planner, symbol->address, function->name, function->kind);
	if (!candidate)
		return;
	candidate->hook.number = function->number;
	candidate->is_optional = function->is_optional;
}

/* A program's symbols for them may be its own functions, unless it has the C library in it. */
static void add_system_functions(struct planner *planner)
{
	struct binary *binary = planner->entries.binary;

	if (!planner->entries.is_libc && !binary->is_glibc_loader)
		return;
	binary_read_symbols(binary);
	vec_for_each(symbol, &binary->symbols) {
		add_system_function(planner, symbol);
		if (is_named(symbol, "__errno_location"))
			planner->errno_location = symbol->address;
	}
}

static void find_ways_in(struct planner *planner)
{
	const struct binary *binary = planner->entries.binary;
	u64 lowest = UINT64_MAX, highest = 0;

	vec_for_each(candidate, &planner->candidates) {
		lowest = min(lowest, candidate->address);
		highest = max(highest, candidate->address + MT_MAX_DISPLACED_BYTES);
	}
	vec_for_each(symbol, &binary->symbols)
		if (symbol->address >= lowest && symbol->address <= highest)
			note_way_in(planner, symbol->address);
	vec_for_each(segment, &binary->code)
		find_long_jumps(binary_code(binary, segment->address), lowest, highest, note_way_in,
				planner);
}

static void note_unhookable(struct hook_plan *plan, const struct candidate *candidate)
{
	const struct planned_hook *hook = &candidate->hook;

	if (hook->kind <= MT_HOOK_POOL)
		plan->unhookable = hook->name;
	else if (is_for_unwinders(hook->kind))
		plan->unhookable_for_unwinders = hook->name;
	else if (!candidate->is_optional)
		vec_push(&plan->left_out, hook->name);
}

static bool make_room(const struct planner *planner, struct candidate *candidate, u64 site)
{
	const struct binary *binary = planner->entries.binary;
	struct machine_code code = binary_code(binary, site);
	struct planned_hook *hook = &candidate->hook;

	code.size = min(code.size, less(candidate->limit, site));
	if (planner->errno_location)
		hook->to_errno_location = (s64)(planner->errno_location - site);
	return displace_entry(code, &hook->displaced) &&
	       binary_offset(binary, site, &hook->probe.file_offset);
}

/* A landing pad is covered only where there is no room after it. Linux requires none in programs. */
static void finish(const struct planner *planner, struct hook_plan *plan,
		   struct candidate *candidate)
{
	u64 address = candidate->address;
	size_t pad = landing_pad_bytes(binary_code(planner->entries.binary, address));

	if (make_room(planner, candidate, address + pad) || make_room(planner, candidate, address))
		vec_push(&plan->hooks, candidate->hook);
	else
		note_unhookable(plan, candidate);
}

void plan_hooks(struct hook_plan *plan, struct binary *binary, const struct unwind_table *table,
		struct pools *pools)
{
	struct planner planner = {};

	*plan = (struct hook_plan){ .path = binary->path, .is_unreadable = !binary->file.elf };
	if (entries_begin(&planner.entries, binary, table)) {
		add_allocators(&planner, plan, pools);
		each_annotation(binary, add_annotation, &planner);
	}
	if (binary->is_native)
		add_system_functions(&planner);
	if (planner.candidates.count)
		find_ways_in(&planner);
	vec_for_each(candidate, &planner.candidates)
		finish(&planner, plan, candidate);
	vec_free(&planner.candidates);
	entries_free(&planner.entries);
}
