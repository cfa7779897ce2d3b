/* SPDX-License-Identifier: GPL-2.0-or-later OR MIT */
/* The allocator functions that are known by name, for the reader and the agent. */
#ifndef MEMTRACE_SIGNATURES_H
#define MEMTRACE_SIGNATURES_H

#include <memtrace/device.h>

/* Prefixes count only in a binary that has both malloc and free under them. */
enum mt_family {
	MT_FAMILY_PLAIN,
	MT_FAMILY_LIBC,
	MT_FAMILY_JE,
	MT_FAMILY_RJEM,
	MT_FAMILY_TC,
	MT_FAMILY_MI,
	MT_NR_FAMILIES
};

static const char *const mt_family_prefixes[MT_NR_FAMILIES] = {
	[MT_FAMILY_PLAIN] = "",	     [MT_FAMILY_LIBC] = "__libc_", [MT_FAMILY_JE] = "je_",
	[MT_FAMILY_RJEM] = "_rjem_", [MT_FAMILY_TC] = "tc_",	   [MT_FAMILY_MI] = "mi_",
};

struct mt_signature {
	const char *name;
	/* Which argument each is, from 1, as in struct mt_probe. With no size, it is a release. */
	__u8 size, count, block, result;
	bool zeroed, aligned, in_place, may_throw;
};

/* Under any prefix, or none. */
static const struct mt_signature mt_signatures[] = {
	{ "malloc", .size = 1 },
	{ "calloc", .count = 1, .size = 2, .zeroed = true },
	{ "realloc", .block = 1, .size = 2 },
	{ "reallocf", .block = 1, .size = 2 },
	{ "reallocarray", .block = 1, .count = 2, .size = 3 },
	{ "free", .block = 1 },
	{ "cfree", .block = 1 },
	{ "free_sized", .block = 1 },
	{ "free_aligned_sized", .block = 1 },
	{ "posix_memalign", .result = 1, .size = 3, .aligned = true },
	{ "aligned_alloc", .size = 2, .aligned = true },
	{ "memalign", .size = 2, .aligned = true },
	{ "valloc", .size = 1, .aligned = true },
	{ "pvalloc", .size = 1, .aligned = true },
	/* jemalloc */
	{ "mallocx", .size = 1 },
	{ "rallocx", .block = 1, .size = 2 },
	{ "xallocx", .block = 1, .size = 2, .in_place = true },
	{ "dallocx", .block = 1 },
	{ "sdallocx", .block = 1 },
	{ NULL },
};

/* Only under tc_ or mi_: without those, such names are too common. */
static const struct mt_signature mt_prefixed_signatures[] = {
	/* tcmalloc, whose other names for new and delete are aliases of the operators */
	{ "malloc_skip_new_handler", .size = 1 },
	/* mimalloc */
	{ "malloc_small", .size = 1 },
	{ "mallocn", .count = 1, .size = 2 },
	{ "zalloc", .size = 1, .zeroed = true },
	{ "zalloc_small", .size = 1, .zeroed = true },
	{ "malloc_aligned", .size = 1, .aligned = true },
	{ "malloc_aligned_at", .size = 1, .aligned = true },
	{ "zalloc_aligned", .size = 1, .aligned = true },
	{ "zalloc_aligned_at", .size = 1, .aligned = true },
	{ "calloc_aligned", .count = 1, .size = 2, .aligned = true },
	{ "calloc_aligned_at", .count = 1, .size = 2, .aligned = true },
	{ "expand", .block = 1, .size = 2 },
	{ "reallocn", .block = 1, .count = 2, .size = 3 },
	{ "rezalloc", .block = 1, .size = 2 },
	{ "recalloc", .block = 1, .count = 2, .size = 3 },
	{ "realloc_aligned", .block = 1, .size = 2 },
	{ "realloc_aligned_at", .block = 1, .size = 2 },
	{ "rezalloc_aligned", .block = 1, .size = 2 },
	{ "rezalloc_aligned_at", .block = 1, .size = 2 },
	{ "recalloc_aligned", .block = 1, .count = 2, .size = 3 },
	{ "recalloc_aligned_at", .block = 1, .count = 2, .size = 3 },
	{ "alloc_new", .size = 1, .may_throw = true },
	{ "alloc_new_n", .count = 1, .size = 2, .may_throw = true },
	{ "new_n", .count = 1, .size = 2, .may_throw = true },
	{ "new_realloc", .block = 1, .size = 2, .may_throw = true },
	{ "new_reallocn", .block = 1, .count = 2, .size = 3, .may_throw = true },
	{ "free_size", .block = 1 },
	{ "free_size_aligned", .block = 1 },
	{ "free_aligned", .block = 1 },
	/* both */
	{ "new", .size = 1, .may_throw = true },
	{ "new_nothrow", .size = 1, .may_throw = true },
	{ "new_aligned", .size = 1, .aligned = true, .may_throw = true },
	{ "new_aligned_nothrow", .size = 1, .aligned = true, .may_throw = true },
	{ NULL },
};

/* Move @text past @prefix, if it begins with that. */
static inline bool mt_skip_prefix(const char **text, const char *prefix)
{
	size_t length = strlen(prefix);

	if (strncmp(*text, prefix, length) != 0)
		return false;
	*text += length;
	return true;
}

/* A symbol's version, from its "@" on, does not count. */
static inline const struct mt_signature *mt_find_signature(const struct mt_signature *table,
							   const char *name)
{
	size_t length = strcspn(name, "@");

	for (; table->name; table++)
		if (table->name[0] == name[0] && !strncmp(table->name, name, length) &&
		    !table->name[length])
			return table;
	return NULL;
}

/* The standard operators, and not those for placement or for a program's own arenas. */
static inline const struct mt_signature *mt_operator_signature(const char *mangled)
{
	static const struct mt_signature plain_new = { .size = 1, .may_throw = true };
	static const struct mt_signature aligned_new = { .size = 1,
							 .aligned = true,
							 .may_throw = true };
	static const struct mt_signature any_delete = { .block = 1 };
	const struct mt_signature *signature;

	if (mt_skip_prefix(&mangled, "_Znwm") || mt_skip_prefix(&mangled, "_Znam")) {
		signature = mt_skip_prefix(&mangled, "St11align_val_t") ? &aligned_new : &plain_new;
	} else if (mt_skip_prefix(&mangled, "_ZdlPv") || mt_skip_prefix(&mangled, "_ZdaPv")) {
		signature = &any_delete;
		mt_skip_prefix(&mangled, "m"); /* a size_t */
		mt_skip_prefix(&mangled, "St11align_val_t");
	} else {
		return NULL;
	}
	mt_skip_prefix(&mangled, "RKSt9nothrow_t");
	return *mangled ? NULL : signature;
}

/* Make a probe a release or a resize, if its arguments say so. */
static inline void mt_finish_probe(struct mt_probe *probe)
{
	if (!probe->size_arg && !probe->fixed_size) {
		probe->action = MT_PROBE_RELEASE;
		probe->flags = 0;
	} else if (probe->block_arg) {
		probe->type = MT_REALLOC;
	}
}

static inline __u8 mt_shift_argument(__u8 number, __u8 nr_leading)
{
	return number ? number + nr_leading : 0;
}

/* @nr_leading arguments come before those that the signature numbers. */
static inline struct mt_probe mt_probe_of(const struct mt_signature *signature, __u8 nr_leading)
{
	struct mt_probe probe = {
		.action = MT_PROBE_ACQUIRE,
		.type = MT_MALLOC,
		.size_arg = mt_shift_argument(signature->size, nr_leading),
		.count_arg = mt_shift_argument(signature->count, nr_leading),
		.block_arg = mt_shift_argument(signature->block, nr_leading),
		.result_arg = mt_shift_argument(signature->result, nr_leading),
	};

	if (signature->zeroed)
		probe.type = MT_CALLOC;
	if (signature->aligned)
		probe.type = MT_ALIGNED;
	if (signature->in_place)
		probe.flags |= MT_PROBE_IN_PLACE;
	if (signature->may_throw)
		probe.flags |= MT_PROBE_OWN_RETURNS;
	mt_finish_probe(&probe);
	return probe;
}

static inline enum mt_family mt_skip_family(const char **symbol)
{
	enum mt_family family;

	for (family = MT_FAMILY_LIBC; family < MT_NR_FAMILIES; family++)
		if (mt_skip_prefix(symbol, mt_family_prefixes[family]))
			return family;
	return MT_FAMILY_PLAIN;
}

/* Fills in all but the probe's offset. */
static inline bool mt_known_signature(const char *symbol, enum mt_family *family,
				      struct mt_probe *probe)
{
	const struct mt_signature *signature;
	__u8 nr_leading = 0;

	*family = mt_skip_family(&symbol);
	/* mi_heap_malloc() and its like take a heap first. mi_heap_new() makes one, not a block. */
	if (*family == MT_FAMILY_MI && mt_skip_prefix(&symbol, "heap_")) {
		if (mt_skip_prefix(&symbol, "new"))
			return false;
		nr_leading = 1;
	}
	signature = mt_find_signature(mt_signatures, symbol);
	if (!signature && (*family == MT_FAMILY_TC || *family == MT_FAMILY_MI))
		signature = mt_find_signature(mt_prefixed_signatures, symbol);
	if (!signature && *family == MT_FAMILY_PLAIN)
		signature = mt_operator_signature(symbol);
	if (signature)
		*probe = mt_probe_of(signature, nr_leading);
	return signature;
}

#endif
