// SPDX-License-Identifier: GPL-2.0-or-later
#include "engines/entries.h"
#include "base/map.h"

/* One function with such a name may be chance, but two under one prefix are jemalloc. */
#define JEMALLOC_EVIDENCE 2

/* Only jemalloc has these. "sdallocx" comes before the name that it ends with. */
static const char *const jemalloc_names[] = { "mallocx",  "rallocx", "xallocx",
					      "sdallocx", "dallocx", "mallctl" };

struct prefixes {
	struct intern texts;
	VEC(u32) names_seen; /* by id in @texts; a bit for each of jemalloc_names */
};

struct entry *entry_at(const struct entries *entries, u64 address)
{
	vec_for_each(entry, &entries->list)
		if (entry->address == address)
			return entry;
	return NULL;
}

bool name_ends_with(const char *name, const char *suffix)
{
	return text_ends_with((struct mt_text){ name, strcspn(name, "@") }, suffix);
}

void summarize(const struct entries *entries, u64 address, struct function_summary *summary)
{
	struct code_source source = binary_code_source(entries->binary);
	struct extent extent = function_extent(entries->binary, entries->table, address);

	summarize_function(&source, extent, summary);
}

bool entries_begin(struct entries *entries, struct binary *binary, const struct unwind_table *table)
{
	*entries = (struct entries){ .binary = binary, .table = table };
	/* The loader's own malloc serves only until the real one is ready, and never frees. */
	if (!binary->is_native || binary->is_glibc_loader)
		return false;
	binary_read_symbols(binary);
	return true;
}

/* If any of the aliases may throw, they must use no return probe. */
void entries_add(struct entries *entries, const struct entry *entry)
{
	struct entry *alias = entry_at(entries, entry->address);

	if (!alias) {
		alias = vec_add(&entries->list);
		*alias = *entry;
		summarize(entries, entry->address, &alias->summary);
	} else if (acquires(alias)) {
		alias->probe.flags |= entry->probe.flags & MT_PROBE_OWN_RETURNS;
	}
}

void entries_free(struct entries *entries)
{
	vec_for_each(entry, &entries->list)
		function_summary_free(&entry->summary);
	vec_free(&entries->list);
	vec_free(&entries->unresolved);
}

static bool starts_function(const struct entries *entries, u64 address)
{
	return binary_code(entries->binary, address).size &&
	       function_extent(entries->binary, entries->table, address).start == address;
}

/* An IFUNC stands for every function whose address its resolver takes. */
static void list_choices(struct entries *entries, entry_list *known, struct entry entry)
{
	size_t nr_before = known->count;
	struct function_summary resolver;

	summarize(entries, entry.address, &resolver);
	vec_for_each(address, &resolver.constants) {
		entry.address = *address;
		if (starts_function(entries, *address))
			vec_push(known, entry);
	}
	function_summary_free(&resolver);
	if (known->count == nr_before)
		vec_push(&entries->unresolved, entry.name);
}

static bool is_known(const struct symbol *symbol, struct entry *entry)
{
	struct mt_probe probe;
	enum mt_family family;

	if (!mt_known_signature(symbol->name, &family, &probe))
		return false;
	*entry = (struct entry){
		.name = symbol->name,
		.address = symbol->address,
		.family = family,
		.probe = probe,
	};
	return true;
}

static entry_list list_known_functions(struct entries *entries)
{
	entry_list known = {};
	struct entry entry;

	vec_for_each(symbol, &entries->binary->symbols)
		if (is_known(symbol, &entry))
			vec_push(&known, entry);
	vec_for_each(symbol, &entries->binary->resolvers)
		if (is_known(symbol, &entry))
			list_choices(entries, &known, entry);
	return known;
}

/* A linker that drops unused functions may leave a program only mi_malloc_aligned(). */
static bool has_malloc_and_free(const entry_list *known, enum mt_family family)
{
	bool has_malloc = false, has_free = false;

	vec_for_each(entry, known) {
		if (entry->family != family)
			continue;
		if (strstr(entry->name, "malloc"))
			has_malloc = true;
		if (name_ends_with(entry->name, "free") || name_ends_with(entry->name, "dallocx"))
			has_free = true;
	}
	return has_malloc && has_free;
}

/* A family without both malloc and free is no allocator: its functions only share the names. */
static void add_family(struct entries *entries, const entry_list *known, enum mt_family family)
{
	if (!has_malloc_and_free(known, family))
		return;
	entries->has_malloc = true;
	entries->is_known_allocator |= family > MT_FAMILY_LIBC;
	vec_for_each(entry, known)
		if (entry->family == family)
			entries_add(entries, entry);
}

static void note_prefix(struct prefixes *prefixes, const char *name)
{
	size_t i, length = strchrnul(name, '@') - name;
	u32 id;

	/* Each of jemalloc_names ends with one of these letters, and few other names do. */
	if (!length || (name[length - 1] != 'x' && name[length - 1] != 'l'))
		return;
	for (i = 0; i < ARRAY_SIZE(jemalloc_names); i++) {
		if (!name_ends_with(name, jemalloc_names[i]))
			continue;
		id = intern(&prefixes->texts, name, length - strlen(jemalloc_names[i]), NULL);
		*vec_reach(&prefixes->names_seen, id) |= 1U << i;
		return;
	}
}

static void add_jemalloc_under(struct entries *entries, const char *prefix)
{
	entry_list known = {};

	vec_for_each(symbol, &entries->binary->symbols) {
		const struct mt_signature *signature;
		const char *name = symbol->name;

		if (!mt_skip_prefix(&name, prefix))
			continue;
		signature = mt_family_signature(MT_FAMILY_JE, name);
		if (signature)
			vec_push(&known, (struct entry){ .name = symbol->name,
							 .address = symbol->address,
							 .family = MT_FAMILY_JE,
							 .probe = mt_probe_of(signature, 0) });
	}
	add_family(entries, &known, MT_FAMILY_JE);
	vec_free(&known);
}

/* Each project that links jemalloc in chooses a prefix of its own, or none. */
static void add_jemallocs(struct entries *entries)
{
	struct prefixes prefixes = {};
	u32 id;

	vec_for_each(symbol, &entries->binary->symbols)
		note_prefix(&prefixes, symbol->name);
	for (id = 1; id < prefixes.names_seen.count; id++)
		if (__builtin_popcount(prefixes.names_seen.at[id]) >= JEMALLOC_EVIDENCE)
			add_jemalloc_under(entries, interned(&prefixes.texts, id).data);
	intern_free(&prefixes.texts);
	vec_free(&prefixes.names_seen);
}

void entries_add_allocators(struct entries *entries)
{
	entry_list known = list_known_functions(entries);
	enum mt_family family;

	vec_for_each(symbol, &entries->binary->symbols) {
		const char *name = symbol->name;

		if (mt_skip_prefix(&name, "__libc_start_main"))
			entries->is_libc = true;
	}
	for (family = 0; family < MT_NR_FAMILIES; family++)
		add_family(entries, &known, family);
	vec_free(&known);
	add_jemallocs(entries);
}
