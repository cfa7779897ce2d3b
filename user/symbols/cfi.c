// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/cfi.h"
#include "arch/prologues.h"
#include "base/map.h"
#include "symbols/cfi_program.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

/* Bounds the time that a process is held. */
#define MAX_DERIVED 20000

struct section {
	Elf_Data *data;
	const u8 *ident;
	u64 address;
	bool is_eh_frame;
	/* The last common entry that a function named. */
	Dwarf_Off common_offset;
	Dwarf_CFI_Entry common;
	u8 encoding;
};

struct function {
	struct cfi_program program;
	bool is_signal_frame;
};

typedef VEC(struct function) function_list;

static u64 read_number(struct cfi_bytes *bytes, u8 encoding)
{
	switch (encoding & 0x0f) {
	case DW_EH_PE_uleb128:
		return cfi_unsigned(bytes);
	case DW_EH_PE_sleb128:
		return cfi_signed(bytes);
	case DW_EH_PE_udata2:
		return cfi_fixed(bytes, 2);
	case DW_EH_PE_sdata2:
		return (int16_t)cfi_fixed(bytes, 2);
	case DW_EH_PE_udata4:
		return cfi_fixed(bytes, 4);
	case DW_EH_PE_sdata4:
		return (s32)cfi_fixed(bytes, 4);
	default:
		return cfi_fixed(bytes, 8);
	}
}

static u8 address_encoding(const Dwarf_CIE *common)
{
	struct cfi_bytes data = { common->augmentation_data, common->augmentation_data };
	const char *letter;

	if (common->augmentation[0] != 'z')
		return DW_EH_PE_absptr;
	data.end += common->augmentation_data_size;
	for (letter = common->augmentation; *letter; letter++) {
		if (*letter == 'R')
			return cfi_fixed(&data, 1);
		if (*letter == 'L')
			cfi_fixed(&data, 1);
		if (*letter == 'P')
			read_number(&data, cfi_fixed(&data, 1));
	}
	return DW_EH_PE_absptr;
}

static bool load_common(struct section *section, Dwarf_Off offset)
{
	Dwarf_Off next;

	if (section->common_offset == offset)
		return true;
	section->common_offset = -1;
	if (dwarf_next_cfi(section->ident, section->data, section->is_eh_frame, offset, &next,
			   &section->common) ||
	    !dwarf_cfi_cie_p(&section->common))
		return false;
	section->common_offset = offset;
	section->encoding = address_encoding(&section->common.cie);
	return true;
}

static void add_function(function_list *functions, struct section *section, const Dwarf_FDE *entry)
{
	const Dwarf_CIE *common = &section->common.cie;
	struct cfi_bytes bytes = { entry->start, entry->end };
	struct function *function;
	u64 start, size, skipped;

	if (entry->CIE_pointer == (Dwarf_Off)-1 || !load_common(section, entry->CIE_pointer))
		return;
	start = read_number(&bytes, section->encoding);
	if ((section->encoding & 0x70) == DW_EH_PE_pcrel)
		start += section->address + (entry->start - (const u8 *)section->data->d_buf);
	size = read_number(&bytes, section->encoding);
	if (common->augmentation[0] == 'z') {
		skipped = cfi_unsigned(&bytes);
		bytes.at += min(skipped, bytes.end - bytes.at);
	}
	if (!start || start + size <= start)
		return;

	function = vec_add(functions);
	function->is_signal_frame = strchr(common->augmentation, 'S');
	function->program = (struct cfi_program){
		.initial = { common->initial_instructions, common->initial_instructions_end },
		.instructions = bytes,
		.code_factor = common->code_alignment_factor,
		.data_factor = common->data_alignment_factor,
		.start = start,
		.end = start + size,
	};
}

static void add_section(function_list *functions, const struct elf_file *file, const char *name)
{
	struct section section = { .common_offset = -1, .is_eh_frame = !strcmp(name, ".eh_frame") };
	Elf_Scn *found = elf_file_section(file, name);
	Dwarf_Off offset, next;
	Dwarf_CFI_Entry entry;
	GElf_Shdr header;

	if (!found || !gelf_getshdr(found, &header) ||
	    (header.sh_flags & SHF_COMPRESSED && elf_compress(found, 0, 0) < 0))
		return;
	section.address = header.sh_addr;
	section.ident = (const u8 *)elf_getident(file->elf, NULL);
	section.data = elf_getdata(found, NULL);
	if (!section.data || !section.data->d_buf)
		return;
	for (offset = 0; !dwarf_next_cfi(section.ident, section.data, section.is_eh_frame, offset,
					 &next, &entry);
	     offset = next)
		if (!dwarf_cfi_cie_p(&entry))
			add_function(functions, &section, &entry.fde);
}

static int compare_functions(const void *a, const void *b)
{
	return compare(((const struct function *)a)->program.start,
		       ((const struct function *)b)->program.start);
}

struct compiler {
	struct unwind_table *table;
	u64 bias; /* from addresses to file offsets */
	u64 done; /* an offset */
	size_t next_symbol, nr_derived;
};

/* A row replaces one at the same place, and is left out if it says nothing new. */
static void add_row(void *context, u64 address, struct mt_rule rule)
{
	struct compiler *compiler = context;
	__auto_type rows = &compiler->table->rows;
	u32 offset = address + compiler->bias;

	if (rows->count && rows->at[rows->count - 1].file_offset == offset)
		rows->count--;
	if (!rows->count || memcmp(&rows->at[rows->count - 1].rule, &rule, sizeof(rule)) != 0)
		vec_push(rows, (struct mt_row){ offset, rule });
}

static bool begin_function(struct compiler *compiler, const struct binary *binary, u64 start,
			   u64 end)
{
	u64 offset;

	if (!binary_offset(binary, start, &offset) || offset < compiler->done ||
	    offset > UINT32_MAX || end - start > UINT32_MAX - offset)
		return false;
	compiler->bias = offset - start;
	compiler->done = end + compiler->bias;
	vec_push(&compiler->table->functions, (struct extent){ start, end });
	return true;
}

/* For the functions before @limit that have a symbol but no frame information, as musl's. */
static void add_undescribed(struct compiler *compiler, const struct binary *binary, u64 limit)
{
	for (; compiler->next_symbol < binary->symbols.count; compiler->next_symbol++) {
		const struct symbol *symbol = &binary->symbols.at[compiler->next_symbol];
		u64 end = symbol->address + symbol->size;

		if (symbol->address >= limit)
			break;
		if (!symbol->size || end > limit || compiler->nr_derived == MAX_DERIVED ||
		    strstr(symbol->name, ".cold") ||
		    !begin_function(compiler, binary, symbol->address, end))
			continue;
		compiler->nr_derived++;
		derive_rules(binary, symbol->address, end, add_row, compiler);
		add_row(compiler, end, (struct mt_rule){ .kind = MT_RULE_GUESS });
	}
}

void unwind_table_compile(struct unwind_table *table, struct binary *binary)
{
	struct compiler compiler = { table, 0 };
	function_list functions = {};

	if (!binary->is_x86_64)
		return;
	add_section(&functions, &binary->file, ".eh_frame");
	add_section(&functions, binary->debug.elf ? &binary->debug : &binary->file, ".debug_frame");
	vec_sort(&functions, compare_functions);
	/* Go always keeps a frame pointer. */
	if (elf_file_section(&binary->file, ".go.buildinfo"))
		compiler.nr_derived = MAX_DERIVED;
	binary_read_symbols(binary);

	vec_for_each(function, &functions) {
		const struct cfi_program *program = &function->program;

		add_undescribed(&compiler, binary, program->start);
		if (!begin_function(&compiler, binary, program->start, program->end))
			continue;
		if (function->is_signal_frame)
			add_row(&compiler, program->start,
				(struct mt_rule){ .kind = MT_RULE_SIGNAL });
		else
			cfi_run(program, add_row, &compiler);
		add_row(&compiler, program->end, (struct mt_rule){ .kind = MT_RULE_GUESS });
	}
	add_undescribed(&compiler, binary, UINT64_MAX);
	vec_free(&functions);
}

void unwind_table_free(struct unwind_table *table)
{
	vec_free(&table->rows);
	vec_free(&table->functions);
}
