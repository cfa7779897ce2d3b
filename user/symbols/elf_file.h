/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Opening an ELF file with libelf, and finding its sections. */
#ifndef SYMBOLS_ELF_FILE_H
#define SYMBOLS_ELF_FILE_H

#include "base/text.h"

#include <gelf.h>

struct elf_file {
	int fd;
	Elf *elf; /* NULL if there is no file */
	struct mt_text build_id;
	VEC(void *) buffers; /* that @elf points into, and that libelf does not free */
};

/* These fail quietly, leaving @file empty, since most of the paths that are tried do not exist. */
bool elf_file_open(struct elf_file *file, const char *path);
/* Takes over @fd. */
bool elf_file_from_fd(struct elf_file *file, int fd);
/* Takes over @image, which is from malloc(). */
bool elf_file_from_memory(struct elf_file *file, void *image, size_t size);
/* The running kernel's vDSO, which every 64-bit process shares. */
bool elf_file_open_vdso(struct elf_file *file);
/* The file stays readable, through its mapping. */
void elf_file_drop_descriptor(struct elf_file *file);
void elf_file_close(struct elf_file *file);

/* Empty if the section has no name, or no contents in this file. */
const char *elf_file_section_name(const struct elf_file *file, Elf_Scn *section);
/* NULL if there is no such section, or it has no contents in this file. */
Elf_Scn *elf_file_section(const struct elf_file *file, const char *name);
/* Whether its read-only data has this text, which stripping leaves. */
bool elf_file_has_constant(const struct elf_file *file, const char *text);
bool elf_file_has_dwarf(const struct elf_file *file);

/* A section that is an array: of symbols, of relocations or of dynamic entries. */
struct elf_table {
	Elf_Scn *section;
	Elf_Data *data;
	size_t strings; /* the index of the section that holds the names of its entries */
};

/* Move @table to the next section of @type, or to the first if it is zeroed. */
bool elf_file_next_table(const struct elf_file *file, u32 type, struct elf_table *table);
bool elf_file_allows_shadow_stack(const struct elf_file *file);

#endif
