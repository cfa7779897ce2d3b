/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One ELF file, with its separate debug file if it has one. Addresses are the file's own. */
#ifndef SYMBOLS_BINARY_H
#define SYMBOLS_BINARY_H

#include "base/text.h"

#include <gelf.h>

struct elf_file {
	int fd;
	Elf *elf; /* NULL if there is no file */
	struct mt_text build_id;
};

/* These two fail quietly, since most candidates are not there. The first takes over @fd. */
bool elf_file_from_fd(struct elf_file *file, int fd);
bool elf_file_open(struct elf_file *file, const char *path);
void elf_file_close(struct elf_file *file);
Elf_Scn *elf_file_section(const struct elf_file *file, const char *name);

struct segment {
	u64 address, size, offset;
};

struct symbol {
	u64 address, size;
	const char *name;
	bool global;
};

struct binary {
	char *path;
	struct elf_file file, debug;
	VEC(struct segment) code;
	bool is_x86_64;
	bool is_program, is_static_program;
	bool is_glibc_loader;
	/* Functions, by address; the best name of each comes last. */
	VEC(struct symbol) symbols;
	bool has_read_symbols;
	struct dwarf_index *dwarf;
};

/* Takes over @file, which may be empty: then nothing is known of the binary but its path. */
struct binary *binary_create(const char *path, struct elf_file file);
/* This kernel's, which every 64-bit process shares. */
struct binary *binary_create_vdso(void);
void binary_free(struct binary *binary);

/* An offset outside the code is its own address. */
u64 binary_address(const struct binary *binary, u64 offset);
bool binary_offset(const struct binary *binary, u64 address, u64 *offset);
/* The code from @address to the end of its segment. */
struct mt_text binary_code(const struct binary *binary, u64 address);

void binary_read_symbols(struct binary *binary);
const struct symbol *binary_symbol_at(struct binary *binary, u64 address);
/* The name of the function that the loader stores at @address, or NULL. */
const char *binary_import_at(const struct binary *binary, u64 address);

#endif
