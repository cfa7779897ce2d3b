// SPDX-License-Identifier: GPL-2.0-or-later
/* libdw splits a section into entries, but leaves the addresses in each FDE encoded. */
#include "symbols/cfi_entries.h"
#include "symbols/compression.h"
#include "symbols/sorting.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

/* The two parts of a DW_EH_PE_* encoding: how a number is stored, and what it counts from. */
#define ENCODING_FORMAT_MASK 0x0f
#define ENCODING_BASE_MASK 0x70

#define NO_CIE ((Dwarf_Off)-1)

/* The letters of a CIE's augmentation string. */
enum augmentation {
	HAS_DATA = 'z', /* comes first; the CIE and each FDE then have a block of data */
	HAS_ADDRESS_ENCODING = 'R',
	HAS_LSDA_ENCODING = 'L',
	HAS_PERSONALITY = 'P',
	IS_SIGNAL_FRAME = 'S',
};

struct section {
	Elf_Data *data;
	const u8 *ident;
	u64 address;
	bool is_eh_frame;
	/* The common information entry that the last FDE named. Most share one. */
	Dwarf_Off cie_offset;
	Dwarf_CIE cie;
	u8 address_encoding;
};

static u64 read_encoded(struct byte_reader *bytes, u8 encoding)
{
	switch (encoding & ENCODING_FORMAT_MASK) {
	case DW_EH_PE_uleb128:
		return read_uleb128(bytes);
	case DW_EH_PE_sleb128:
		return read_sleb128(bytes);
	case DW_EH_PE_udata2:
		return read_little_endian(bytes, sizeof(u16));
	case DW_EH_PE_sdata2:
		return (int16_t)read_little_endian(bytes, sizeof(u16));
	case DW_EH_PE_udata4:
		return read_little_endian(bytes, sizeof(u32));
	case DW_EH_PE_sdata4:
		return (s32)read_little_endian(bytes, sizeof(u32));
	default:
		return read_little_endian(bytes, sizeof(u64));
	}
}

static u8 find_address_encoding(const Dwarf_CIE *cie)
{
	struct byte_reader data;
	const char *letter;
	u8 encoding;

	if (cie->augmentation[0] != HAS_DATA)
		return DW_EH_PE_absptr;
	data.at = cie->augmentation_data;
	data.end = data.at + cie->augmentation_data_size;
	for (letter = cie->augmentation; *letter; letter++) {
		if (*letter == HAS_ADDRESS_ENCODING)
			return read_byte(&data);
		if (*letter == HAS_LSDA_ENCODING)
			read_byte(&data);
		if (*letter == HAS_PERSONALITY) {
			encoding = read_byte(&data);
			read_encoded(&data, encoding);
		}
	}
	return DW_EH_PE_absptr;
}

/* Read the entry at @offset, and move @offset to the next. Returns false at the end. */
static bool read_entry(const struct section *section, Dwarf_Off *offset, Dwarf_CFI_Entry *entry)
{
	return !dwarf_next_cfi(section->ident, section->data, section->is_eh_frame, *offset, offset,
			       entry);
}

static bool load_cie(struct section *section, Dwarf_Off offset)
{
	Dwarf_Off next = offset;
	Dwarf_CFI_Entry entry;

	if (offset == NO_CIE)
		return false;
	if (offset == section->cie_offset)
		return true;
	if (!read_entry(section, &next, &entry) || !dwarf_cfi_cie_p(&entry))
		return false;
	section->cie_offset = offset;
	section->cie = entry.cie;
	section->address_encoding = find_address_encoding(&entry.cie);
	return true;
}

static u64 read_address(const struct section *section, struct byte_reader *bytes)
{
	u64 own_address = section->address + (bytes->at - (const u8 *)section->data->d_buf);
	u64 value = read_encoded(bytes, section->address_encoding);

	if ((section->address_encoding & ENCODING_BASE_MASK) == DW_EH_PE_pcrel)
		return own_address + value;
	return value;
}

static void add_fde(fde_list *fdes, struct section *section, const Dwarf_FDE *entry)
{
	struct byte_reader bytes = { entry->start, entry->end };
	const Dwarf_CIE *cie = &section->cie;
	struct fde *fde;
	u64 start, size;

	if (!load_cie(section, entry->CIE_pointer))
		return;
	start = read_address(section, &bytes);
	size = read_encoded(&bytes, section->address_encoding);
	if (cie->augmentation[0] == HAS_DATA)
		read_block(&bytes);
	/* The linker leaves the entries of discarded code at address 0. */
	if (!start || start + size <= start)
		return;

	fde = vec_add(fdes);
	fde->is_signal_frame = strchr(cie->augmentation, IS_SIGNAL_FRAME);
	fde->program = (struct cfi_program){
		.initial = { cie->initial_instructions, cie->initial_instructions_end },
		.instructions = bytes,
		.code_factor = cie->code_alignment_factor,
		.data_factor = cie->data_alignment_factor,
		.start = start,
		.end = start + size,
	};
}

static bool open_section(struct section *section, struct elf_file *file, const char *name)
{
	Elf_Data *data = section_contents(file, name);
	GElf_Shdr header = {};

	if (!data)
		return false;
	/* This finds no .zdebug_frame, whose address is 0 anyway. */
	gelf_getshdr(elf_file_section(file, name), &header);
	*section = (struct section){
		.data = data,
		.ident = (const u8 *)elf_getident(file->elf, NULL),
		.address = header.sh_addr,
		.is_eh_frame = !strcmp(name, ".eh_frame"),
		.cie_offset = NO_CIE,
	};
	return true;
}

static void add_section(fde_list *fdes, struct elf_file *file, const char *name)
{
	struct section section;
	Dwarf_CFI_Entry entry;
	Dwarf_Off offset = 0;

	if (!open_section(&section, file, name))
		return;
	while (read_entry(&section, &offset, &entry))
		if (!dwarf_cfi_cie_p(&entry))
			add_fde(fdes, &section, &entry.fde);
}

static void add_plt(fde_list *fdes, const struct elf_file *file, const char *name)
{
	GElf_Shdr header = {};

	gelf_getshdr(elf_file_section(file, name), &header);
	if (plt_instructions.at && header.sh_addr + header.sh_size > header.sh_addr)
		vec_add(fdes)->program =
			(struct cfi_program){ .initial = plt_instructions,
					      .start = header.sh_addr,
					      .end = header.sh_addr + header.sh_size };
}

static void add_signal_return(fde_list *fdes, const struct binary *vdso)
{
	vec_for_each(segment, &vdso->code) {
		struct extent code = find_signal_return(binary_code(vdso, segment->address));

		if (code.end)
			vec_push(fdes,
				 (struct fde){ { .start = code.start, .end = code.end }, true });
	}
}

fde_list list_fdes(struct binary *binary)
{
	fde_list fdes = {};

	add_section(&fdes, &binary->file, ".eh_frame");
	add_section(&fdes, binary_dwarf_file(binary), ".debug_frame");
	add_plt(&fdes, &binary->file, ".plt");
	add_plt(&fdes, &binary->file, ".iplt");
	if (!strcmp(binary->path, VDSO_PATH))
		add_signal_return(&fdes, binary);
	vec_sort_by(&fdes, program.start);
	return fdes;
}
