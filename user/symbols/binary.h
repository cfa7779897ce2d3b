/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One ELF file, with its separate debug file if it has one. Addresses are the file's own. */
#ifndef SYMBOLS_BINARY_H
#define SYMBOLS_BINARY_H

#include "arch/disassembly.h"
#include "symbols/elf_file.h"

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
	char *root; /* where its own file system can be seen; may be NULL */
	const char *soname; /* may be NULL */
	struct elf_file file, debug;
	struct elf_file mini; /* MiniDebugInfo, opened only if there is no other symbol table */
	VEC(struct segment) code; /* the executable segments */
	bool is_native; /* it is 64-bit, and for this CPU */
	bool is_program, is_static_program;
	bool is_glibc_loader;
	bool is_go;
	struct interpreter *python; /* its own, if a capture has found one in it */
	/* Functions, by address; the best name of each comes last. */
	VEC(struct symbol) symbols;
	VEC(struct symbol) resolvers; /* of IFUNCs, under the names of what they choose */
	VEC(struct symbol) variables, thread_locals; /* by address; the second's are offsets */
	bool has_read_symbols, has_read_variables;
	bool has_symbol_table; /* a full one, once they are read */
	struct unpacker
		*unpacker; /* of its DWARF, from binary_prepare_lines() until that is read */
	struct dwarf_index *dwarf;
	struct Dwarf_CFI_s *frame_rules; /* libdw's, once a stack has been followed through it */
	VEC(u64) breakpoints; /* the file offsets at which an engine has put probes */
};

/* Takes over @file, which may be empty: then nothing is known of the binary but its path. */
struct binary *binary_create(const char *path, struct elf_file file);
/* This kernel's, which every 64-bit process shares. */
#define VDSO_PATH "[vdso]"
struct binary *binary_create_vdso(void);
void binary_free(struct binary *binary);

/* The file to read DWARF from. */
static inline struct elf_file *binary_dwarf_file(struct binary *binary)
{
	return binary->debug.elf ? &binary->debug : &binary->file;
}

/* An offset outside the code is its own address. */
u64 binary_address(const struct binary *binary, u64 offset);
/* Returns false for an address outside the code. */
bool binary_offset(const struct binary *binary, u64 address, u64 *offset);
/* The code from @address to the end of its segment; empty if there is none. */
struct machine_code binary_code(const struct binary *binary, u64 address);
struct code_source binary_code_source(const struct binary *binary);

void binary_read_symbols(struct binary *binary);
const struct symbol *binary_symbol_at(struct binary *binary, u64 address);

#endif
