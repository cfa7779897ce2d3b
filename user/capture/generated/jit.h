/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Names for generated code, from the /tmp/perf-PID.map that its runtime writes. */
#ifndef CAPTURE_GENERATED_JIT_H
#define CAPTURE_GENERATED_JIT_H

#include "base/map.h"
#include "base/ranges.h"

/* Zeroed is empty. */
struct jit_map {
	struct ranges ranges; /* owned by ids of names */
	struct intern names;
	u32 nr_replaced; /* times that a line has taken the addresses of an earlier one */
	char *path; /* through the process's own root */
	long read_to;
};

/* "START SIZE NAME", in hexadecimal. */
void jit_map_add(struct jit_map *map, char *line);
/* Add the lines that are new. */
void jit_map_read(struct jit_map *map, u32 pid);
/* Valid until the next line is added. */
const char *jit_name(const struct jit_map *map, u64 address);
void jit_map_free(struct jit_map *map);

#endif
