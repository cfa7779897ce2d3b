/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * With -gsplit-dwarf, a binary has only a skeleton of each unit: its addresses and
 * its lines. The functions are in a .dwo file, or in a .dwp package of many.
 */
#ifndef SYMBOLS_SPLIT_DWARF_H
#define SYMBOLS_SPLIT_DWARF_H

#include "symbols/debug_files.h"

#include <elfutils/libdw.h>

struct split_view {
	struct elf_file dwo; /* empty for a unit of a package */
	Elf *elf;
	Dwarf *dwarf;
};

/* What has been opened for one binary. It starts zeroed, but for the first two. */
struct split_dwarf {
	struct binary *binary;
	struct debug_search *search;
	bool has_opened_packages;
	VEC(struct elf_file) packages;
	VEC(struct split_view) views;
};

/*
 * Returns false if @skeleton is a whole unit, or if its other half is missing. libdw does not
 * know that the two belong together, so the caller takes the base address and the names of
 * source files from the skeleton.
 */
bool split_dwarf_find(struct split_dwarf *split, Dwarf_Die *skeleton, Dwarf_Die *unit);
void split_dwarf_free(struct split_dwarf *split);

#endif
