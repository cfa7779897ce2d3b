/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which places in a binary an engine must watch, by probes or by jumps, and how they call each other. */
#ifndef ENGINES_ROLES_H
#define ENGINES_ROLES_H

#include "engines/entries.h"
#include "engines/pools.h"

/* As struct mt_probe numbers them. */
#define FIRST_ARGUMENT 1

/* It sets "found" in each function that the binary has. */
void add_pool_functions(struct entries *entries, struct pools *pools);

u64 target_of(const struct entries *entries, const struct transfer *transfer);
/* NULL unless that is an entry. */
const struct entry *callee_of(const struct entries *entries, const struct transfer *transfer);
bool releases_first_argument(const struct entry *entry);
/* Otherwise another entry sees all that it does. */
bool needs_watching(const struct entries *entries, const struct entry *entry);
/* A function whose name ends so, and that hands its request to no other entry. */
bool is_leaf(const struct entries *entries, const struct entry *entry, const char *suffix);

typedef void (*annotation_fn)(void *context, u64 address, enum mt_type type);

void each_annotation(const struct binary *binary, annotation_fn found, void *context);

#endif
