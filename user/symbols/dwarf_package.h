/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The index of a .dwp package, in DWARF 5's format or in GNU's earlier one. */
#ifndef SYMBOLS_DWARF_PACKAGE_H
#define SYMBOLS_DWARF_PACKAGE_H

#include "base/byte_reader.h"

/* DWARF 5's DW_SECT_* numbers. GNU's differ only in the last, and there a unit has no such lists. */
enum package_column {
	PACKAGE_INFO = 1,
	PACKAGE_ABBREV = 3,
	PACKAGE_STR_OFFSETS = 6,
	PACKAGE_RNGLISTS = 8,
	NR_PACKAGE_COLUMNS,
};

/* A unit's share of one section. */
struct contribution {
	u32 offset, size;
};

/* @index is the .debug_cu_index section. Returns false if it has no unit with that @id. */
bool package_find_unit(struct byte_reader index, u64 id,
		       struct contribution row[NR_PACKAGE_COLUMNS]);

#endif
