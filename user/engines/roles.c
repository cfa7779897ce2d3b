// SPDX-License-Identifier: GPL-2.0-or-later
#include "engines/roles.h"
#include "base/map.h"

/* How each mangled operator new and new[] begins. */
#define OPERATOR_NEW_PREFIX "_Zn"

void add_pool_functions(struct entries *entries, struct pools *pools)
{
	vec_for_each(symbol, &entries->binary->symbols) {
		vec_for_each(function, &pools->functions) {
			if (!pool_function_is(function, symbol->name))
				continue;
			function->found = true;
			entries_add(entries, &(struct entry){ symbol->name, symbol->address,
							      .probe = function->probe });
		}
	}
}

/*
 * Where @transfer goes in this binary, or 0 if it leaves it. An import that the
 * binary defines itself is taken not to be interposed.
 */
u64 target_of(const struct entries *entries, const struct transfer *transfer)
{
	if (!transfer->import)
		return transfer->address;
	vec_for_each(symbol, &entries->binary->symbols)
		if (symbol->global && !strcmp(symbol->name, transfer->import))
			return symbol->address;
	return 0;
}

const struct entry *callee_of(const struct entries *entries, const struct transfer *transfer)
{
	return entry_at(entries, target_of(entries, transfer));
}

static bool calls_allocator(const struct entries *entries, const struct entry *entry)
{
	vec_for_each(transfer, &entry->summary.transfers) {
		const struct entry *callee = callee_of(entries, transfer);

		if (callee && acquires(callee))
			return true;
	}
	return false;
}

bool releases_first_argument(const struct entry *entry)
{
	return entry->probe.action == MT_PROBE_RELEASE && entry->probe.block_arg == FIRST_ARGUMENT;
}

/* It can free its block only by jumping to another release, whose probe will see that. */
static bool only_forwards_release(const struct entries *entries, const struct entry *entry)
{
	const struct function_summary *summary = &entry->summary;
	bool has_computed_transfer = summary->has_computed_jump || summary->has_computed_call;

	if (!summary->is_whole || summary->has_effects || has_computed_transfer)
		return false;
	if (!releases_first_argument(entry))
		return false;
	vec_for_each(transfer, &summary->transfers) {
		const struct entry *callee = callee_of(entries, transfer);

		if (transfer->is_call || !callee)
			return false;
		if (!releases_first_argument(callee) || callee->probe.pool != entry->probe.pool)
			return false;
	}
	return summary->transfers.count > 0;
}

/* The C++ library's operator new, linked statically, is seen through the malloc that it calls. */
static bool is_new_over_malloc(const struct entries *entries, const struct entry *entry)
{
	return !entries->is_known_allocator && starts_with(entry->name, OPERATOR_NEW_PREFIX) &&
	       calls_allocator(entries, entry);
}

bool needs_watching(const struct entries *entries, const struct entry *entry)
{
	if (entry->probe.action == MT_PROBE_RELEASE)
		return !only_forwards_release(entries, entry);
	return !is_new_over_malloc(entries, entry);
}

/* The malloc of an unknown library may be a wrapper that calls the next one through a pointer. */
bool is_leaf(const struct entries *entries, const struct entry *entry, const char *suffix)
{
	if (!entries->is_known_allocator && !entries->is_libc)
		return false;
	if (entry->probe.pool || !acquires(entry) || !name_ends_with(entry->name, suffix))
		return false;
	return !calls_allocator(entries, entry);
}

/* Each note of memtrace/annotate.h has the annotation's kind as its type, and holds an address. */
void each_annotation(const struct binary *binary, annotation_fn found, void *context)
{
	Elf_Scn *section = elf_file_section(&binary->file, ".note.memtrace");
	Elf_Data *notes = section ? elf_getdata(section, NULL) : NULL;
	size_t next = 0, name_offset, content_offset;
	struct map seen = {};
	GElf_Nhdr note;
	u64 address;

	if (!notes)
		return;
	for (;;) {
		next = gelf_getnote(notes, next, &note, &name_offset, &content_offset);
		if (!next)
			break;
		if (note.n_descsz != sizeof(address) || note.n_type > MT_COUNTED - MT_ITEM_ALLOC)
			continue;
		memcpy(&address, (const u8 *)notes->d_buf + content_offset, sizeof(address));
		if (map_get(&seen, address))
			continue;
		map_set(&seen, address, 1);
		/* The linker leaves the notes of code that it has discarded. */
		if (starts_with_nop(binary_code(binary, address)))
			found(context, address, MT_ITEM_ALLOC + note.n_type);
	}
	map_free(&seen);
}
