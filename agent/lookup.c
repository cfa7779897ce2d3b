// SPDX-License-Identifier: GPL-2.0-or-later OR MIT
/* The loaded libraries' dynamic symbols. */
#include "agent.h"

#define VERSION_HIDDEN 0x8000

/* The chains are in the order of the symbols, so the last symbol ends the last chain. */
static size_t count_hashed_symbols(const __u32 *table)
{
	const __u32 *buckets = table + 4 + 2 * table[2], *chains = buckets + table[0] - table[1];
	__u32 i, last = 0;

	for (i = 0; i < table[0]; i++)
		last = buckets[i] > last ? buckets[i] : last;
	while (last && !(chains[last] & 1))
		last++;
	return last ? last + 1 : 0;
}

static void read_dynamic(struct library *library, const Elf64_Dyn *entry)
{
	for (; entry->d_tag != DT_NULL; entry++) {
		/* Only glibc relocates these, and not for the vDSO. */
		__u64 value = entry->d_un.d_val;
		void *address =
			(void *)(library_holds(library, value) ? value : library->base + value);

		if (entry->d_tag == DT_STRTAB)
			library->names = address;
		else if (entry->d_tag == DT_SYMTAB)
			library->symbols = address;
		else if (entry->d_tag == DT_VERSYM)
			library->versions = address;
		else if (entry->d_tag == DT_GNU_HASH)
			library->gnu_hash = address;
		else if (entry->d_tag == DT_HASH)
			library->nr_symbols = ((const __u32 *)address)[1];
		else if (entry->d_tag == DT_RELA || entry->d_tag == DT_JMPREL)
			library->relocations[entry->d_tag == DT_JMPREL] = address;
		else if (entry->d_tag == DT_RELASZ || entry->d_tag == DT_PLTRELSZ)
			library->nr_relocations[entry->d_tag == DT_PLTRELSZ] = value /
									       sizeof(Elf64_Rela);
	}
}

size_t count_symbols(const struct library *library)
{
	return library->gnu_hash ? count_hashed_symbols(library->gnu_hash) : library->nr_symbols;
}

struct visitor {
	bool (*visit)(const struct library *library, void *context);
	void *context;
};

static int visit_library(struct dl_phdr_info *info, size_t size __attribute__((unused)),
			 void *context)
{
	struct library library = { .base = info->dlpi_addr,
				   .start = UINT64_MAX,
				   .path = info->dlpi_name };
	const struct visitor *visitor = context;
	const Elf64_Dyn *dynamic = NULL;
	const Elf64_Phdr *segment;

	for (segment = info->dlpi_phdr; segment < info->dlpi_phdr + info->dlpi_phnum; segment++) {
		__u64 start = library.base + segment->p_vaddr;

		if (segment->p_type == PT_DYNAMIC)
			dynamic = (const void *)start;
		if (segment->p_type == PT_LOAD) {
			library.start = start < library.start ? start : library.start;
			library.end = start + segment->p_memsz;
		}
	}
	if (dynamic)
		read_dynamic(&library, dynamic);
	return library.symbols && visitor->visit(&library, visitor->context);
}

void each_library(bool (*visit)(const struct library *library, void *context), void *context)
{
	dl_iterate_phdr(visit_library, &(struct visitor){ visit, context });
}

bool is_function(const struct library *library, size_t index)
{
	const Elf64_Sym *symbol = &library->symbols[index];

	return symbol->st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbol->st_info) == STT_FUNC &&
	       !(library->versions && library->versions[index] & VERSION_HIDDEN);
}

/* The symbols that may have that name: one chain of the hash table, or else all. */
static void narrow(const struct library *library, const char *name, size_t *first, size_t *end)
{
	const __u32 *table = library->gnu_hash, *buckets;
	__u32 hash = 5381;

	*first = 0;
	*end = library->nr_symbols;
	if (!table)
		return;
	for (; *name; name++)
		hash = hash * 33 + (__u8)*name;
	buckets = table + 4 + 2 * table[2];
	*first = *end = buckets[hash % table[0]];
	while (*first && !(buckets[table[0] + ((*end)++ - table[1])] & 1))
		;
}

void *find_in(const struct library *library, const char *name)
{
	size_t i, end;

	for (narrow(library, name, &i, &end); i < end; i++)
		if (is_function(library, i) &&
		    !strcmp(library->names + library->symbols[i].st_name, name))
			return (void *)(library->base + library->symbols[i].st_value);
	return NULL;
}

struct search {
	const char *name;
	struct library *found_in;
	void *address;
	bool past_ours;
};

static bool search_library(const struct library *library, void *context)
{
	struct search *search = context;

	if (!search->past_ours) {
		search->past_ours = library_holds(library, (__u64)find_next);
		return false;
	}
	search->address = find_in(library, search->name);
	if (search->address && search->found_in)
		*search->found_in = *library;
	return search->address;
}

void *find_next(const char *name, struct library *found_in)
{
	struct search search = { name, found_in, NULL, false };

	each_library(search_library, &search);
	return search.address;
}
