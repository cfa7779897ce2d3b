/* SPDX-License-Identifier: GPL-2.0-or-later OR MIT */
/* The allocator functions that are known by name, for the reader and the preload library. */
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

static inline bool mt_starts_with(const char *string, const char *prefix)
{
	return !strncmp(string, prefix, strlen(prefix));
}

/*
 * A letter for each argument: s size, n count, p block, o where the result
 * goes, _ anything else. Then, after a space: a for aligned, c for zeroed,
 * i for in place, t if it may throw.
 */
static const struct mt_signature {
	const char *name, *shape;
} mt_signatures[] = {
	{ "malloc", "s" },
	{ "calloc", "ns c" },
	{ "realloc", "ps" },
	{ "reallocf", "ps" },
	{ "reallocarray", "pns" },
	{ "free", "p" },
	{ "cfree", "p" },
	{ "free_sized", "p" },
	{ "free_aligned_sized", "p" },
	{ "posix_memalign", "o_s a" },
	{ "aligned_alloc", "_s a" },
	{ "memalign", "_s a" },
	{ "valloc", "s a" },
	{ "pvalloc", "s a" },
	/* jemalloc */
	{ "mallocx", "s" },
	{ "rallocx", "ps" },
	{ "xallocx", "ps i" },
	{ "dallocx", "p" },
	{ "sdallocx", "p" },
	{ NULL, NULL },
}, mt_prefixed_signatures[] = {
	/* tcmalloc, whose other names for new and delete are aliases of the operators */
	{ "malloc_skip_new_handler", "s" },
	/* mimalloc */
	{ "malloc_small", "s" },
	{ "mallocn", "ns" },
	{ "zalloc", "s c" },
	{ "zalloc_small", "s c" },
	{ "malloc_aligned", "s a" },
	{ "malloc_aligned_at", "s a" },
	{ "zalloc_aligned", "s a" },
	{ "zalloc_aligned_at", "s a" },
	{ "calloc_aligned", "ns a" },
	{ "calloc_aligned_at", "ns a" },
	{ "expand", "ps" },
	{ "reallocn", "pns" },
	{ "rezalloc", "ps" },
	{ "recalloc", "pns" },
	{ "realloc_aligned", "ps" },
	{ "realloc_aligned_at", "ps" },
	{ "rezalloc_aligned", "ps" },
	{ "rezalloc_aligned_at", "ps" },
	{ "recalloc_aligned", "pns" },
	{ "recalloc_aligned_at", "pns" },
	{ "alloc_new", "s t" },
	{ "alloc_new_n", "ns t" },
	{ "new_n", "ns t" },
	{ "new_realloc", "ps t" },
	{ "new_reallocn", "pns t" },
	{ "free_size", "p" },
	{ "free_size_aligned", "p" },
	{ "free_aligned", "p" },
	/* both */
	{ "new", "s t" },
	{ "new_nothrow", "s t" },
	{ "new_aligned", "s at" },
	{ "new_aligned_nothrow", "s at" },
	{ NULL, NULL },
};

static inline void mt_finish_probe(struct mt_probe *probe)
{
	if (!probe->size_arg && !probe->fixed_size) {
		probe->action = MT_PROBE_RELEASE;
		probe->flags = 0;
	} else if (probe->block_arg) {
		probe->type = MT_REALLOC;
	}
}

static inline struct mt_probe mt_probe_of_shape(const char *shape, __u8 first)
{
	struct mt_probe probe = { .action = MT_PROBE_ACQUIRE, .type = MT_MALLOC };
	__u8 n;

	for (n = first; *shape && *shape != ' '; shape++, n++) {
		probe.size_arg = *shape == 's' ? n : probe.size_arg;
		probe.count_arg = *shape == 'n' ? n : probe.count_arg;
		probe.block_arg = *shape == 'p' ? n : probe.block_arg;
		probe.result_arg = *shape == 'o' ? n : probe.result_arg;
	}
	if (strpbrk(shape, "ac"))
		probe.type = strchr(shape, 'a') ? MT_ALIGNED : MT_CALLOC;
	if (strpbrk(shape, "it"))
		probe.flags = strchr(shape, 'i') ? MT_PROBE_IN_PLACE : MT_PROBE_OWN_RETURNS;
	mt_finish_probe(&probe);
	return probe;
}

static inline const char *mt_shape_in(const struct mt_signature *table, const char *name)
{
	size_t length = strcspn(name, "@");

	for (; table->name; table++)
		if (table->name[0] == name[0] && !strncmp(table->name, name, length) &&
		    !table->name[length])
			return table->shape;
	return NULL;
}

/* The standard operators, and not those for placement or for a program's own arenas. */
static inline const char *mt_operator_shape(const char *symbol)
{
	bool allocates = mt_starts_with(symbol, "_Znwm") || mt_starts_with(symbol, "_Znam"),
	     aligned;
	const char *rest;

	if (allocates)
		rest = symbol + strlen("_Znwm");
	else if (mt_starts_with(symbol, "_ZdlPv") || mt_starts_with(symbol, "_ZdaPv"))
		rest = symbol + strlen("_ZdlPv") + (symbol[strlen("_ZdlPv")] == 'm');
	else
		return NULL;
	aligned = mt_starts_with(rest, "St11align_val_t");
	rest += aligned ? strlen("St11align_val_t") : 0;
	if (*rest && strcmp(rest, "RKSt9nothrow_t") != 0)
		return NULL;
	return !allocates ? "p" : aligned ? "s at" : "s t";
}

/* Fills in all but the probe's offset. */
static inline bool mt_known_signature(const char *symbol, enum mt_family *family,
				      struct mt_probe *probe)
{
	static const char *const prefixes[MT_NR_FAMILIES] = { "",	"__libc_", "je_",
							      "_rjem_", "tc_",	   "mi_" };
	const char *shape;
	bool on_heap;

	for (*family = MT_NR_FAMILIES - 1; !mt_starts_with(symbol, prefixes[*family]); --*family)
		;
	symbol += strlen(prefixes[*family]);
	/* mi_heap_new() makes a heap, not a block. */
	on_heap = *family == MT_FAMILY_MI && mt_starts_with(symbol, "heap_") &&
		  !mt_starts_with(symbol, "heap_new");
	symbol += on_heap ? strlen("heap_") : 0;

	shape = mt_shape_in(mt_signatures, symbol);
	if (!shape && *family >= MT_FAMILY_TC)
		shape = mt_shape_in(mt_prefixed_signatures, symbol);
	if (!shape && *family == MT_FAMILY_PLAIN)
		shape = mt_operator_shape(symbol);
	if (shape)
		*probe = mt_probe_of_shape(shape, 1 + on_heap);
	return shape;
}

#endif
