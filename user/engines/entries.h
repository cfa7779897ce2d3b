/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finding the entry points of the allocators in one binary. */
#ifndef ENGINES_ENTRIES_H
#define ENGINES_ENTRIES_H

#include "symbols/cfi.h"

#include <memtrace/signatures.h>

/* A function that may get a probe or a jump at its entry. */
struct entry {
	const char *name;
	u64 address;
	u64 site; /* where a probe goes: at the address, or a few instructions on */
	enum mt_family family;
	struct mt_probe probe;
	struct function_summary summary;
};

typedef VEC(struct entry) entry_list;

struct entries {
	struct binary *binary;
	const struct unwind_table *table;
	entry_list list;
	VEC(const char *) unresolved; /* IFUNCs whose choices could not be found */
	bool has_malloc;
	bool is_known_allocator; /* jemalloc, tcmalloc, mimalloc or oneTBB's */
	bool is_libc;
};

/* Returns false, and there is nothing to free, for a binary that is not to be searched. */
bool entries_begin(struct entries *entries, struct binary *binary,
		   const struct unwind_table *table);
/* Aliases share one entry, which is the first's. */
void entries_add(struct entries *entries, const struct entry *entry);
void entries_add_allocators(struct entries *entries);
void entries_free(struct entries *entries);

struct entry *entry_at(const struct entries *entries, u64 address);
/* A version, as in "malloc@GLIBC_2.2.5", is not part of the name. */
bool name_ends_with(const char *name, const char *suffix);
void summarize(const struct entries *entries, u64 address, struct function_summary *summary);

static inline bool acquires(const struct entry *entry)
{
	return entry->probe.action == MT_PROBE_ACQUIRE;
}

#endif
