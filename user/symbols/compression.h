/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What an ELF file holds in compressed form: debug sections, and MiniDebugInfo. */
#ifndef SYMBOLS_COMPRESSION_H
#define SYMBOLS_COMPRESSION_H

#include "symbols/elf_file.h"

/* The bytes of a section such as ".debug_info", however they are stored. NULL if there are none. */
Elf_Data *section_contents(struct elf_file *file, const char *name);
/* Decompress the sections that libdw may be unable to, and would then pass over. */
void decompress_zstd_sections(struct elf_file *file);
/* Open the ELF file in .gnu_debugdata, where Fedora and RHEL keep a stripped binary's symbols. */
bool open_mini_debug_info(struct elf_file *file, struct elf_file *mini);

#endif
