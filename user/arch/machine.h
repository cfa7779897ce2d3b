/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Machine code, as the reader hands it to the code for a CPU. The headers of
 * this folder name no CPU; each subfolder implements all of them for one.
 */
#ifndef ARCH_MACHINE_H
#define ARCH_MACHINE_H

#include "base/util.h"

#include <gelf.h>
#include <memtrace/arch/cpu.h>

/* What a uprobe puts at the start of an instruction. */
extern const u8 breakpoint[MT_NOP_BYTES];

/* Addresses are those of the ELF file, not of a process. */
struct machine_code {
	u64 address;
	const u8 *bytes;
	size_t size;
};

/* The addresses of a function, up to but not including @end. */
struct extent {
	u64 start, end;
};

/* Whether the file holds 64-bit code for this CPU. The other functions take no other kind. */
static inline bool is_native_elf(const GElf_Ehdr *header)
{
	/* x32 and ILP32 have the same machine numbers, in 32-bit files. */
	return header->e_machine == MT_ELF_MACHINE && header->e_ident[EI_CLASS] == ELFCLASS64;
}

/* Whether the loader puts a symbol's address in a word of the GOT for it, when it loads the file. */
static inline bool fills_address_table(const GElf_Rela *relocation)
{
	return GELF_R_TYPE(relocation->r_info) == MT_RELOCATE_GOT;
}

#endif
