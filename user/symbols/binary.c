// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/binary.h"
#include "symbols/compression.h"
#include "symbols/lines.h"
#include "symbols/mini_debug_info.h"
#include "symbols/sorting.h"

struct dynamic_section {
	const char *soname; /* may be NULL */
	bool is_pie;
};

static struct dynamic_section read_dynamic_section(const struct elf_file *file)
{
	struct dynamic_section dynamic = {};
	struct elf_table table = {};
	GElf_Dyn entry;
	int i;

	if (!elf_file_next_table(file, SHT_DYNAMIC, &table))
		return dynamic;
	for (i = 0; gelf_getdyn(table.data, i, &entry); i++) {
		if (entry.d_tag == DT_SONAME)
			dynamic.soname = elf_strptr(file->elf, table.strings, entry.d_un.d_val);
		if (entry.d_tag == DT_FLAGS_1 && entry.d_un.d_val & DF_1_PIE)
			dynamic.is_pie = true;
	}
	return dynamic;
}

static void add_code_segment(struct binary *binary, const GElf_Phdr *header)
{
	struct segment segment = {
		.address = header->p_vaddr,
		.size = header->p_filesz,
		.offset = header->p_offset,
	};

	vec_push(&binary->code, segment);
}

static void read_headers(struct binary *binary)
{
	struct dynamic_section dynamic;
	bool has_interpreter = false;
	GElf_Phdr segment;
	GElf_Ehdr header;
	int i;

	if (!gelf_getehdr(binary->file.elf, &header))
		return;
	for (i = 0; gelf_getphdr(binary->file.elf, i, &segment); i++) {
		if (segment.p_type == PT_INTERP)
			has_interpreter = true;
		if (segment.p_type == PT_LOAD && segment.p_flags & PF_X)
			add_code_segment(binary, &segment);
	}
	dynamic = read_dynamic_section(&binary->file);
	binary->soname = dynamic.soname;
	binary->is_native = is_native_elf(&header);
	binary->is_go = elf_file_section(&binary->file, ".go.buildinfo");
	binary->is_glibc_loader = dynamic.soname && starts_with(dynamic.soname, "ld-linux");
	binary->is_program = header.e_type == ET_EXEC || dynamic.is_pie;
	binary->is_static_program = binary->is_program && !has_interpreter;
}

struct binary *binary_create(const char *path, struct elf_file file)
{
	struct binary *binary = zalloc(sizeof(*binary));

	binary->path = must(strdup(path));
	binary->file = file;
	if (file.elf)
		read_headers(binary);
	return binary;
}

struct binary *binary_create_vdso(void)
{
	struct elf_file file;

	elf_file_open_vdso(&file);
	return binary_create(VDSO_PATH, file);
}

void binary_free(struct binary *binary)
{
	if (!binary)
		return;
	unpacker_free(binary->unpacker);
	dwarf_index_free(binary->dwarf);
	dwarf_cfi_end(binary->frame_rules);
	elf_file_close(&binary->file);
	elf_file_close(&binary->debug);
	elf_file_close(&binary->mini);
	vec_free(&binary->code);
	vec_free(&binary->breakpoints);
	vec_free(&binary->symbols);
	vec_free(&binary->resolvers);
	vec_free(&binary->variables);
	vec_free(&binary->thread_locals);
	free(binary->python);
	free(binary->path);
	free(binary->root);
	free(binary);
}

u64 binary_address(const struct binary *binary, u64 offset)
{
	vec_for_each(segment, &binary->code)
		if (offset - segment->offset < segment->size)
			return offset - segment->offset + segment->address;
	return offset;
}

static const struct segment *segment_at(const struct binary *binary, u64 address)
{
	vec_for_each(segment, &binary->code)
		if (address - segment->address < segment->size)
			return segment;
	return NULL;
}

bool binary_offset(const struct binary *binary, u64 address, u64 *offset)
{
	const struct segment *segment = segment_at(binary, address);

	if (!segment)
		return false;
	*offset = address - segment->address + segment->offset;
	return true;
}

struct machine_code binary_code(const struct binary *binary, u64 address)
{
	const struct segment *segment = segment_at(binary, address);
	struct machine_code code = { .address = address };
	u64 into_segment, offset;
	const u8 *file_bytes;
	size_t file_size;

	if (!segment)
		return code;
	into_segment = address - segment->address;
	offset = segment->offset + into_segment;
	file_bytes = (const u8 *)elf_rawfile(binary->file.elf, &file_size);
	if (!file_bytes || offset >= file_size)
		return code;
	code.bytes = file_bytes + offset;
	code.size = min(file_size - offset, segment->size - into_segment);
	return code;
}

static const char *dynamic_symbol_name(const struct elf_file *file, int index)
{
	struct elf_table table = {};
	GElf_Sym entry;

	if (!elf_file_next_table(file, SHT_DYNSYM, &table))
		return NULL;
	if (!gelf_getsym(table.data, index, &entry))
		return NULL;
	return elf_strptr(file->elf, table.strings, entry.st_name);
}

/* Of the IFUNC's names, a public one; or NULL. */
static const char *resolved_name(const struct binary *binary, u64 resolver)
{
	vec_for_each(symbol, &binary->resolvers)
		if (symbol->address == resolver && *symbol->name != '_')
			return symbol->name;
	return NULL;
}

static const char *import_at(const void *context, u64 slot)
{
	const struct binary *binary = context;
	struct elf_table table = {};
	GElf_Rela relocation;
	int i;

	while (elf_file_next_table(&binary->file, SHT_RELA, &table)) {
		for (i = 0; gelf_getrela(table.data, i, &relocation); i++) {
			int symbol = (int)GELF_R_SYM(relocation.r_info);

			if (relocation.r_offset != slot)
				continue;
			if (symbol != STN_UNDEF)
				return dynamic_symbol_name(&binary->file, symbol);
			return resolved_name(binary, relocation.r_addend);
		}
	}
	return NULL;
}

static struct machine_code code_at(const void *binary, u64 address)
{
	return binary_code(binary, address);
}

struct code_source binary_code_source(const struct binary *binary)
{
	return (struct code_source){ .file = binary, .code_at = code_at, .import_at = import_at };
}

/* Returns false if @file has no table of that type. */
static bool read_symbol_table(struct binary *binary, const struct elf_file *file, u32 type)
{
	struct elf_table table = {};
	GElf_Sym entry;
	int i;

	if (!elf_file_next_table(file, type, &table))
		return false;
	for (i = 0; gelf_getsym(table.data, i, &entry); i++) {
		int kind = GELF_ST_TYPE(entry.st_info);
		struct symbol symbol = {
			.address = entry.st_value,
			.size = entry.st_size,
			.global = GELF_ST_BIND(entry.st_info) != STB_LOCAL,
		};

		if ((kind != STT_FUNC && kind != STT_GNU_IFUNC) || entry.st_shndx == SHN_UNDEF)
			continue;
		symbol.name = elf_strptr(file->elf, table.strings, entry.st_name);
		if (!symbol.name || !*symbol.name)
			continue;
		if (kind == STT_FUNC)
			vec_push(&binary->symbols, symbol);
		else
			vec_push(&binary->resolvers, symbol);
	}
	return true;
}

/* Of aliases, "malloc" is better than "__libc_malloc", and both than a local name. */
static int compare_names(const char *a, const char *b)
{
	size_t a_underscores = strspn(a, "_"), b_underscores = strspn(b, "_");

	if (a_underscores != b_underscores)
		return compare(b_underscores, a_underscores);
	if (strlen(a) != strlen(b))
		return compare(strlen(b), strlen(a));
	return strcmp(b, a);
}

static int compare_aliases(const void *left, const void *right)
{
	const struct symbol *a = left, *b = right;
	bool a_has_size = a->size, b_has_size = b->size;

	if (a_has_size != b_has_size)
		return compare(a_has_size, b_has_size);
	if (a->global != b->global)
		return compare(a->global, b->global);
	/* Most are one function, in both the full table and the dynamic one. */
	if (!strcmp(a->name, b->name))
		return 0;
	return compare_names(a->name, b->name);
}

static void sort_symbols(struct binary *binary)
{
	struct symbol *symbols = binary->symbols.at;
	size_t first = 0, i;
	bool is_in_order = true;

	vec_sort_by(&binary->symbols, address);
	for (i = 1; i <= binary->symbols.count; i++) {
		if (i < binary->symbols.count && symbols[i].address == symbols[first].address) {
			if (compare_aliases(&symbols[i - 1], &symbols[i]) > 0)
				is_in_order = false;
			continue;
		}
		if (!is_in_order)
			qsort(&symbols[first], i - first, sizeof(*symbols), compare_aliases);
		first = i;
		is_in_order = true;
	}
}

static void read_full_symbol_table(struct binary *binary)
{
	binary->has_symbol_table = read_symbol_table(binary, &binary->debug, SHT_SYMTAB) ||
				   read_symbol_table(binary, &binary->file, SHT_SYMTAB);
	if (binary->has_symbol_table)
		return;
	if (open_mini_debug_info(&binary->file, &binary->mini))
		read_symbol_table(binary, &binary->mini, SHT_SYMTAB);
}

void binary_read_symbols(struct binary *binary)
{
	if (binary->has_read_symbols)
		return;
	binary->has_read_symbols = true;
	read_full_symbol_table(binary);
	/* A symbol table may have been stripped of all but a few names. MiniDebugInfo omits these. */
	read_symbol_table(binary, &binary->file, SHT_DYNSYM);
	sort_symbols(binary);
}

const struct symbol *binary_symbol_at(struct binary *binary, u64 address)
{
	const struct symbol *symbol;

	binary_read_symbols(binary);
	symbol = vec_floor(&binary->symbols, address, address);
	if (!symbol || address - symbol->address >= symbol->size)
		return NULL;
	return symbol;
}
