// SPDX-License-Identifier: GPL-2.0-or-later
#include "arch/machine.h"

/* The x32 ABI has the same machine number, in 32-bit files. */
const u8 breakpoint_byte = 0xcc; /* int3 */

bool is_native_elf(const GElf_Ehdr *header)
{
	return header->e_machine == EM_X86_64 && header->e_ident[EI_CLASS] == ELFCLASS64;
}

bool fills_address_table(const GElf_Rela *relocation)
{
	return GELF_R_TYPE(relocation->r_info) == R_X86_64_GLOB_DAT;
}
