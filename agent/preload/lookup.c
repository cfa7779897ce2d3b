// SPDX-License-Identifier: GPL-2.0-or-later OR MIT
/* The loaded libraries' dynamic symbols. */
#include "preload.h"

#define VERSION_HIDDEN 0x8000

/* DT_HASH. It has a chain entry for each symbol. */
struct sysv_hash {
	__u32 nr_buckets, nr_chain_entries;
};

/*
 * DT_GNU_HASH. After the Bloom filter come the buckets, each with the first symbol
 * of its chain, and then a word for each symbol from @first_symbol on.
 */
struct gnu_hash {
	__u32 nr_buckets, first_symbol, nr_bloom_words, bloom_shift;
	__u64 bloom[];
};

#define GNU_HASH_SEED 5381
#define GNU_HASH_FACTOR 33
#define GNU_HASH_ENDS_CHAIN 1

static const __u32 *buckets_of(const struct gnu_hash *table)
{
	return (const __u32 *)&table->bloom[table->nr_bloom_words];
}

/* The symbol after the chain that starts at @first. An empty chain starts and ends at 0. */
static size_t end_of_chain(const struct gnu_hash *table, size_t first)
{
	const __u32 *words = buckets_of(table) + table->nr_buckets;
	size_t last = first;

	if (!first)
		return 0;
	while (!(words[last - table->first_symbol] & GNU_HASH_ENDS_CHAIN))
		last++;
	return last + 1;
}

/* The chains are in the order of the symbols, so the last symbol ends the last chain. */
size_t count_symbols(const struct library *library)
{
	const struct gnu_hash *table = library->gnu_hash;
	__u32 i, last_chain = 0;

	if (!table)
		return library->nr_symbols;
	for (i = 0; i < table->nr_buckets; i++)
		if (buckets_of(table)[i] > last_chain)
			last_chain = buckets_of(table)[i];
	return end_of_chain(table, last_chain);
}

static void read_dynamic_entry(struct library *library, const Elf64_Dyn *entry)
{
	__u64 value = entry->d_un.d_val;
	/* glibc has added the base to each address, except in the vDSO. musl never does. */
	void *address = (void *)(library_holds(library, value) ? value : library->base + value);

	switch (entry->d_tag) {
	case DT_STRTAB:
		library->names = address;
		break;
	case DT_SYMTAB:
		library->symbols = address;
		break;
	case DT_VERSYM:
		library->versions = address;
		break;
	case DT_GNU_HASH:
		library->gnu_hash = address;
		break;
	case DT_HASH:
		library->nr_symbols = ((const struct sysv_hash *)address)->nr_chain_entries;
		break;
	case DT_RELA:
		library->data_relocations.entries = address;
		break;
	case DT_RELASZ:
		library->data_relocations.count = value / sizeof(Elf64_Rela);
		break;
	case DT_JMPREL:
		library->plt_relocations.entries = address;
		break;
	case DT_PLTRELSZ:
		library->plt_relocations.count = value / sizeof(Elf64_Rela);
		break;
	}
}

void read_dynamic_section(struct library *library, const Elf64_Dyn *entry)
{
	for (; entry && entry->d_tag != DT_NULL; entry++)
		read_dynamic_entry(library, entry);
}

static void describe_library(struct library *library, const struct dl_phdr_info *info)
{
	const Elf64_Dyn *entry = NULL;
	const Elf64_Phdr *segment;

	*library = (struct library){
		.base = info->dlpi_addr,
		.span.start = UINT64_MAX,
		.path = info->dlpi_name,
	};
	for (segment = info->dlpi_phdr; segment < info->dlpi_phdr + info->dlpi_phnum; segment++) {
		__u64 start = library->base + segment->p_vaddr;

		if (segment->p_type == PT_DYNAMIC)
			entry = (const void *)start;
		if (segment->p_type != PT_LOAD)
			continue;
		if (start < library->span.start)
			library->span.start = start;
		library->span.end = start + segment->p_memsz;
	}
	read_dynamic_section(library, entry);
}

struct visitor {
	bool (*visit)(const struct library *library, void *context);
	void *context;
};

static int visit_library(struct dl_phdr_info *info, size_t size __attribute__((unused)),
			 void *context)
{
	const struct visitor *visitor = context;
	struct library library;

	describe_library(&library, info);
	return library.symbols && visitor->visit(&library, visitor->context);
}

void each_library(bool (*visit)(const struct library *library, void *context), void *context)
{
	dl_iterate_phdr(visit_library, &(struct visitor){ visit, context });
}

bool is_function(const struct library *library, size_t index)
{
	const Elf64_Sym *symbol = &library->symbols[index];
	unsigned int type = ELF64_ST_TYPE(symbol->st_info);

	return symbol->st_shndx != SHN_UNDEF && (type == STT_FUNC || type == STT_GNU_IFUNC);
}

void *function_of(const struct library *library, const Elf64_Sym *symbol)
{
	void *address = (void *)(library->base + symbol->st_value);
	/* On arm64 it takes the CPU's features, and makes do with none. */
	void *(*resolver)(__u64 features) = address;

	return ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC ? resolver(0) : address;
}

static size_t chain_for(const struct gnu_hash *table, const char *name)
{
	__u32 hash = GNU_HASH_SEED;

	for (; *name; name++)
		hash = hash * GNU_HASH_FACTOR + (__u8)*name;
	return buckets_of(table)[hash % table->nr_buckets];
}

/* Not strcmp(), since bind_imports() needs this. */
static bool is_named(const struct library *library, size_t index, const char *name)
{
	const char *own = library->names + library->symbols[index].st_name;

	for (; *own && *own == *name; own++)
		name++;
	return *own == *name;
}

/*
 * The default version, or else any. A program asks for the version that the C library has,
 * and libc_malloc_debug.so has that one, though not as a default.
 */
Elf64_Sym *find_symbol(const struct library *library, const char *name)
{
	size_t i = 0, end = library->nr_symbols;
	Elf64_Sym *found = NULL;

	if (library->gnu_hash) {
		i = chain_for(library->gnu_hash, name);
		end = end_of_chain(library->gnu_hash, i);
	}
	for (; i < end; i++) {
		if (!is_function(library, i) || !is_named(library, i, name))
			continue;
		found = &library->symbols[i];
		if (!library->versions || !(library->versions[i] & VERSION_HIDDEN))
			break;
	}
	return found;
}

void *find_in(const struct library *library, const char *name)
{
	const Elf64_Sym *symbol = find_symbol(library, name);

	return symbol ? function_of(library, symbol) : NULL;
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
	struct search search = { .name = name, .found_in = found_in };

	bind_imports();
	each_library(search_library, &search);
	return search.address;
}
