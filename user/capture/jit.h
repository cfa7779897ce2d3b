/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Names for generated code, from the /tmp/perf-PID.map that its runtime writes. */
#ifndef CAPTURE_JIT_H
#define CAPTURE_JIT_H

#include "base/ranges.h"

/* Zeroed is empty. */
struct jit_map {
	struct ranges ranges; /* owned by indexes of names */
	VEC(char *) names;
	char *path; /* through the process's own root */
	long read_to;
};

/* "START SIZE NAME", in hexadecimal. */
void jit_map_add(struct jit_map *map, char *line);
const char *jit_name(struct jit_map *map, u32 pid, u64 address);
void jit_map_free(struct jit_map *map);

#endif
