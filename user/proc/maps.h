/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The mappings of an address space: /proc/PID/maps, which is far quicker to read than smaps. */
#ifndef PROC_MAPS_H
#define PROC_MAPS_H

#include "base/util.h"

#include <memtrace/maps.h>

/* Zeroed is empty. */
struct maps {
	VEC(struct mt_maps_line) lines; /* in order of address */
	char *text; /* which the paths point into */
};

/* In place of what @maps had. It is empty if the address space has gone, or may not be read. */
void maps_read(struct maps *maps, u32 tid);
void maps_free(struct maps *maps);
/* Returns NULL if @address is not mapped. */
const struct mt_maps_line *maps_find(const struct maps *maps, u64 address);

/* The one that brk() grows. */
static inline bool is_brk_heap(const struct mt_maps_line *line)
{
	return !strcmp(line->path, "[heap]");
}

static inline bool is_main_stack(const struct mt_maps_line *line)
{
	return !strcmp(line->path, "[stack]");
}

#endif
