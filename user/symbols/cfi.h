/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Compiling a binary's call frame information into the walker's rows. */
#ifndef SYMBOLS_CFI_H
#define SYMBOLS_CFI_H

#include "symbols/binary.h"

#include <memtrace/unwind.h>

struct extent {
	u64 start, end;
};

/* Zeroed is empty. */
struct unwind_table {
	VEC(struct mt_row) rows;
	VEC(struct extent) functions; /* in order; known even where there are no symbols */
};

void unwind_table_compile(struct unwind_table *table, struct binary *binary);
void unwind_table_free(struct unwind_table *table);

#endif
