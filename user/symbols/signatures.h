/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The allocator functions that are known by name, and those that the user describes. */
#ifndef SYMBOLS_SIGNATURES_H
#define SYMBOLS_SIGNATURES_H

#include "base/util.h"

#include <memtrace/device.h>

/* Prefixes count only in a binary that has both malloc and free under them. */
enum family {
	FAMILY_PLAIN,
	FAMILY_LIBC,
	FAMILY_JE,
	FAMILY_RJEM,
	FAMILY_TC,
	FAMILY_MI,
	NR_FAMILIES
};

/* Fills in all but the probe's offset. */
bool known_signature(const char *symbol, enum family *family, struct mt_probe *probe);

struct pool_function {
	char *name;
	struct mt_probe probe;
	bool found;
};

/* Pool N is names.at[N - 1]. */
struct pools {
	VEC(char *) names;
	VEC(struct pool_function) functions;
};

/* Add a pool such as "nodes: pool_get(_, size); pool_put(_, ptr)". */
int pools_parse(struct pools *pools, const char *text);
bool pool_function_is(const struct pool_function *function, const char *symbol);
void pools_free(struct pools *pools);

#endif
