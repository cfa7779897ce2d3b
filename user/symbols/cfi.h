/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Compiling a binary's call frame information into the stack walker's rows. */
#ifndef SYMBOLS_CFI_H
#define SYMBOLS_CFI_H

#include "symbols/binary.h"

#include <memtrace/unwind.h>

/* Zeroed is empty. */
struct unwind_table {
	/*
	 * Set before compiling, if no walk will start from a sample. Functions that have no frame
	 * information and make no calls then get no rows. OpenBLAS has megabytes of them.
	 */
	bool is_for_calls;
	VEC(struct mt_row) rows;
	VEC(struct extent) functions; /* in order; known even where there are no symbols */
};

void unwind_table_compile(struct unwind_table *table, struct binary *binary);
/* Give @simple the rows of @table, less what the module of release 0.1.0 refuses. */
void unwind_table_simplify(struct unwind_table *simple, const struct unwind_table *table);
void unwind_table_free(struct unwind_table *table);

/* The function that holds @address, by @table or else by symbol. Zeroed if neither has it. */
struct extent function_extent(struct binary *binary, const struct unwind_table *table, u64 address);

#endif
