/* SPDX-License-Identifier: GPL-2.0-or-later */
/* From an address to its functions, files and lines, by DWARF or else by symbol. */
#ifndef SYMBOLS_LINES_H
#define SYMBOLS_LINES_H

#include "symbols/debug_files.h"

#include <elfutils/libdw.h>

/* The strings belong to the binary, and any of them may be NULL. */
struct source_frame {
	const char *symbol; /* mangled, if it is C++ or Rust */
	bool is_text; /* @symbol is not from a symbol table, and is to be shown as it is */
	bool is_bare; /* @symbol is mangled, but DWARF has only a name with no scope */
	const char *directory, *file;
	u32 line, first_line;
	u64 entry; /* the function's address, where nothing else tells it from its namesakes */
};

/*
 * Fills in @frames, innermost first, and returns how many. That is 0 for unknown
 * code, and the first frame is then one with no symbol and no file.
 */
size_t binary_frames(struct binary *binary, struct debug_search *search, u64 address,
		     struct source_frame *frames, size_t capacity);
/* The function that has @address, and not one that is inlined there; or NULL. */
Dwarf_Die *binary_function_entry(struct binary *binary, struct debug_search *search, u64 address);
/* How much DWARF the first call of binary_frames() has yet to read. */
u64 binary_unread_dwarf(struct binary *binary, struct debug_search *search);
/* Begin to decompress that on another thread. */
void binary_prepare_lines(struct binary *binary);
/* Take the lines from @dwarf, which stays the caller's and must outlive the binary. */
void binary_borrow_dwarf(struct binary *binary, struct debug_search *search, Dwarf *dwarf);
void dwarf_index_free(struct dwarf_index *index);

#endif
