/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Sections that may be compressed. */
#ifndef SYMBOLS_COMPRESSION_H
#define SYMBOLS_COMPRESSION_H

#include "symbols/elf_file.h"

/* The bytes of a section such as ".debug_info", however they are stored. NULL if there are none. */
Elf_Data *section_contents(struct elf_file *file, const char *name);
/* Decompress the sections that libdw may be unable to, and would then pass over. */
void decompress_zstd_sections(struct elf_file *file);

#endif
