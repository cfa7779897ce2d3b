/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The pools that the user describes with --allocator. */
#ifndef ENGINES_POOLS_H
#define ENGINES_POOLS_H

#include "base/util.h"

#include <memtrace/signatures.h>

struct pool_function {
	char *name;
	struct mt_probe probe;
	bool found; /* in some binary */
};

/* Pool N is names.at[N - 1]. */
struct pools {
	VEC(char *) names;
	VEC(struct pool_function) functions;
};

/* Add a pool such as "nodes: pool_get(_, size); pool_put(_, ptr)". */
int pools_parse(struct pools *pools, const char *text);
/* @symbol may be mangled. */
bool pool_function_is(const struct pool_function *function, const char *symbol);
void pools_free(struct pools *pools);

#endif
