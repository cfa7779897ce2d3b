/* SPDX-License-Identifier: GPL-2.0-or-later OR MIT */
/* The allocator functions that are known by name, for the reader and the agent. */
#ifndef MEMTRACE_SIGNATURES_H
#define MEMTRACE_SIGNATURES_H

#include <memtrace/device.h>

/* A family counts only in a binary that has both its malloc and its free. */
enum mt_family {
	MT_FAMILY_PLAIN,
	MT_FAMILY_LIBC,
	MT_FAMILY_JE,
	MT_FAMILY_TC,
	MT_FAMILY_MI,
	MT_FAMILY_TBB,
	MT_NR_FAMILIES
};

/* jemalloc may have any other, which the reader finds from its symbols. */
static const struct mt_prefix {
	const char *text;
	enum mt_family family;
} mt_prefixes[] = {
	{ "__libc_", MT_FAMILY_LIBC },
	{ "je_", MT_FAMILY_JE },
	{ "_rjem_", MT_FAMILY_JE },
	{ "tc_", MT_FAMILY_TC },
	{ "mi_", MT_FAMILY_MI },
	{ "scalable_", MT_FAMILY_TBB },
	{ "__TBB_malloc_safer_", MT_FAMILY_TBB },
	{ "", MT_FAMILY_PLAIN },
};

struct mt_signature {
	const char *name;
	/* Which argument each is, from 1, as in struct mt_probe. With only a block, it is a release. */
	__u8 size, count, block, result, buffer;
	__u8 flags; /* MT_PROBE_* */
	bool zeroed, aligned;
	enum mt_type changes_heap; /* MT_HEAP_*, or 0 */
};

#define MT_MAY_THROW .flags = MT_PROBE_OWN_RETURNS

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
	{ "xallocx", .block = 1, .size = 2, .flags = MT_PROBE_IN_PLACE },
	{ "dallocx", .block = 1 },
	{ "sdallocx", .block = 1 },
	{ NULL },
};

/* Only under the prefixes of tcmalloc, mimalloc and oneTBB: without those, such names are too common. */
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
	{ "expand", .block = 1, .size = 2, .flags = MT_PROBE_NEVER_MOVES },
	{ "_expand", .block = 1, .size = 2, .flags = MT_PROBE_NEVER_MOVES },
	{ "strdup", .flags = MT_PROBE_STRING },
	{ "strndup", .flags = MT_PROBE_STRING },
	{ "mbsdup", .flags = MT_PROBE_STRING },
	{ "realpath", .buffer = 2, .flags = MT_PROBE_STRING },
	{ "umalloc", .size = 1 },
	{ "umalloc_small", .size = 1 },
	{ "uzalloc_small", .size = 1, .zeroed = true },
	{ "ucalloc", .count = 1, .size = 2, .zeroed = true },
	{ "umalloc_aligned", .size = 1, .aligned = true },
	{ "uzalloc_aligned", .size = 1, .aligned = true },
	{ "urealloc", .block = 1, .size = 2 },
	{ "aligned_recalloc", .block = 1, .count = 2, .size = 3 },
	{ "aligned_offset_recalloc", .block = 1, .count = 2, .size = 3 },
	{ "reallocn", .block = 1, .count = 2, .size = 3 },
	{ "rezalloc", .block = 1, .size = 2 },
	{ "recalloc", .block = 1, .count = 2, .size = 3 },
	{ "realloc_aligned", .block = 1, .size = 2 },
	{ "realloc_aligned_at", .block = 1, .size = 2 },
	{ "rezalloc_aligned", .block = 1, .size = 2 },
	{ "rezalloc_aligned_at", .block = 1, .size = 2 },
	{ "recalloc_aligned", .block = 1, .count = 2, .size = 3 },
	{ "recalloc_aligned_at", .block = 1, .count = 2, .size = 3 },
	{ "alloc_new", .size = 1, MT_MAY_THROW },
	{ "alloc_new_n", .count = 1, .size = 2, MT_MAY_THROW },
	{ "new_n", .count = 1, .size = 2, MT_MAY_THROW },
	{ "new_realloc", .block = 1, .size = 2, MT_MAY_THROW },
	{ "new_reallocn", .block = 1, .count = 2, .size = 3, MT_MAY_THROW },
	{ "free_size", .block = 1 },
	{ "free_size_aligned", .block = 1 },
	{ "free_aligned", .block = 1 },
	{ "free_small", .block = 1 },
	{ "ufree", .block = 1 },
	/* oneTBB */
	{ "aligned_malloc", .size = 1, .aligned = true },
	{ "aligned_realloc", .block = 1, .size = 2 },
	{ "aligned_free", .block = 1 },
	/* tcmalloc and mimalloc */
	{ "new", .size = 1, MT_MAY_THROW },
	{ "new_nothrow", .size = 1, MT_MAY_THROW },
	{ "new_aligned", .size = 1, .aligned = true, MT_MAY_THROW },
	{ "new_aligned_nothrow", .size = 1, .aligned = true, MT_MAY_THROW },
	{ NULL },
};

/* After mi_heap_. */
static const struct mt_signature mt_heap_signatures[] = {
	{ "destroy", .changes_heap = MT_HEAP_DESTROY },
	{ "delete", .changes_heap = MT_HEAP_DELETE },
	{ "set_default", .changes_heap = MT_HEAP_DEFAULT },
	{ NULL },
};

/* Move @text past @prefix, if it begins with that. */
static inline bool mt_skip_prefix(const char **text, const char *prefix)
{
	const char *rest = *text;

	/* Every symbol of a binary comes here, and most differ at once: a call would cost more. */
	for (; *prefix; prefix++, rest++)
		if (*rest != *prefix)
			return false;
	*text = rest;
	return true;
}

/* A symbol's version, from its "@" on, does not count. */
static inline const struct mt_signature *mt_find_signature(const struct mt_signature *table,
							   const char *name)
{
	for (; table->name; table++) {
		const char *rest = name;

		if (mt_skip_prefix(&rest, table->name) && (!*rest || *rest == '@'))
			return table;
	}
	return NULL;
}

/* The standard operators, and not those for placement or for a program's own arenas. */
static inline const struct mt_signature *mt_operator_signature(const char *mangled)
{
	static const struct mt_signature plain_new = { .size = 1, MT_MAY_THROW };
	static const struct mt_signature aligned_new = { .size = 1, .aligned = true, MT_MAY_THROW };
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
	if (!probe->size_arg && !probe->fixed_size && !(probe->flags & MT_PROBE_STRING)) {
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
		.flags = signature->flags,
		.type = MT_MALLOC,
		.size_arg = mt_shift_argument(signature->size, nr_leading),
		.count_arg = mt_shift_argument(signature->count, nr_leading),
		.block_arg = mt_shift_argument(signature->block, nr_leading),
		.result_arg = mt_shift_argument(signature->result, nr_leading),
		.buffer_arg = mt_shift_argument(signature->buffer, nr_leading),
	};

	if (signature->changes_heap)
		return (struct mt_probe){ .action = MT_PROBE_HEAP,
					  .type = signature->changes_heap };
	if (signature->zeroed)
		probe.type = MT_CALLOC;
	if (signature->aligned)
		probe.type = MT_ALIGNED;
	mt_finish_probe(&probe);
	return probe;
}

static inline enum mt_family mt_skip_family(const char **symbol)
{
	const struct mt_prefix *prefix = mt_prefixes;

	while (!mt_skip_prefix(symbol, prefix->text))
		prefix++;
	return prefix->family;
}

static inline const struct mt_signature *mt_family_signature(enum mt_family family,
							     const char *name)
{
	const struct mt_signature *signature = mt_find_signature(mt_signatures, name);

	if (!signature && family >= MT_FAMILY_TC)
		return mt_find_signature(mt_prefixed_signatures, name);
	if (!signature && family == MT_FAMILY_PLAIN)
		return mt_operator_signature(name);
	return signature;
}

/* mi_heap_malloc() and its like take a heap first. mi_heap_new() makes one, not a block. */
static inline bool mt_heap_function(const char *name, bool names_heap, struct mt_probe *probe)
{
	const struct mt_signature *signature = mt_family_signature(MT_FAMILY_MI, name);

	if (!signature && names_heap)
		signature = mt_find_signature(mt_heap_signatures, name);
	if (!signature || mt_skip_prefix(&name, "new"))
		return false;
	*probe = mt_probe_of(signature, 1);
	probe->heap_arg = names_heap;
	return true;
}

/* Fills in all but the probe's offset. */
static inline bool mt_known_signature(const char *symbol, enum mt_family *family,
				      struct mt_probe *probe)
{
	const struct mt_signature *signature;

	*family = mt_skip_family(&symbol);
	if (*family == MT_FAMILY_MI && mt_skip_prefix(&symbol, "heap_"))
		return mt_heap_function(symbol, true, probe);
	/* A thread's part of a heap. Which heap's it is cannot be told from outside. */
	if (*family == MT_FAMILY_MI && mt_skip_prefix(&symbol, "theap_"))
		return mt_heap_function(symbol, false, probe);
	signature = mt_family_signature(*family, symbol);
	if (signature)
		*probe = mt_probe_of(signature, 0);
	return signature;
}

#endif
