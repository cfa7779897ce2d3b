/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Sorting a binary's tables, for which qsort() is too slow while a process is held. */
#ifndef SYMBOLS_SORTING_H
#define SYMBOLS_SORTING_H

#include "base/util.h"

#include <stddef.h>

/* By the u64 at @key_offset in each item. Equal items keep their order. */
void sort_by_key(void *items, size_t count, size_t item_size, size_t key_offset);

#define vec_sort_by(vec, member)                                             \
	sort_by_key((vec)->at, (vec)->count, sizeof(__typeof__(*(vec)->at)), \
		    offsetof(__typeof__(*(vec)->at), member))

#endif
