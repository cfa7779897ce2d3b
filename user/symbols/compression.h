/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Sections that may be compressed. */
#ifndef SYMBOLS_COMPRESSION_H
#define SYMBOLS_COMPRESSION_H

#include "symbols/elf_file.h"

/* The bytes of a section such as ".debug_info", however they are stored. NULL if there are none. */
Elf_Data *section_contents(struct elf_file *file, const char *name);
/* The size, once decompressed, of the DWARF that names and lines come from. */
u64 dwarf_size(const struct elf_file *file);

/* Decompresses one file's DWARF. The file must stay open until the unpacker is freed. */
struct unpacker;

struct unpacker *unpacker_create(struct elf_file *file);
/* Begin on another thread, if one can be had. The file may be used meanwhile. */
void unpacker_start(struct unpacker *unpacker);
/*
 * Do what is left, and give the file the result. libdw then has nothing to decompress, which it
 * does slowly, for all sections, and for zstd perhaps not at all. This frees @unpacker.
 */
void unpacker_finish(struct unpacker *unpacker);
/* Drop the result. @unpacker may be NULL. */
void unpacker_free(struct unpacker *unpacker);

#endif
