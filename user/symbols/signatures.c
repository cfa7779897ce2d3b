// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/signatures.h"
#include "base/map.h"
#include "symbols/definer.h"

#include <ctype.h>

#define MAX_POOLS 64

/*
 * A letter for each argument: s size, n count, p block, o where the result
 * goes, _ anything else. Then, after a space: a for aligned, c for zeroed,
 * i for in place, t if it may throw.
 */
static const struct signature {
	const char *name, *shape;
} signatures[] = {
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
}, prefixed_signatures[] = {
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
};

static void finish_probe(struct mt_probe *probe)
{
	if (!probe->size_arg && !probe->fixed_size) {
		probe->action = MT_PROBE_RELEASE;
		probe->flags = 0;
	} else if (probe->block_arg) {
		probe->type = MT_REALLOC;
	}
}

static struct mt_probe probe_of_shape(const char *shape, u8 first)
{
	struct mt_probe probe = { .action = MT_PROBE_ACQUIRE, .type = MT_MALLOC };
	u8 n;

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
	finish_probe(&probe);
	return probe;
}

static const char *shape_in(const struct signature *table, size_t count, const char *name)
{
	size_t length = strcspn(name, "@");

	for (; count; count--, table++)
		if (table->name[0] == name[0] && !strncmp(table->name, name, length) &&
		    !table->name[length])
			return table->shape;
	return NULL;
}

/* The standard operators, and not those for placement or for a program's own arenas. */
static const char *operator_shape(const char *symbol)
{
	bool allocates = starts_with(symbol, "_Znwm") || starts_with(symbol, "_Znam"), aligned;
	const char *rest;

	if (allocates)
		rest = symbol + strlen("_Znwm");
	else if (starts_with(symbol, "_ZdlPv") || starts_with(symbol, "_ZdaPv"))
		rest = symbol + strlen("_ZdlPv") + (symbol[strlen("_ZdlPv")] == 'm');
	else
		return NULL;
	aligned = starts_with(rest, "St11align_val_t");
	rest += aligned ? strlen("St11align_val_t") : 0;
	if (*rest && strcmp(rest, "RKSt9nothrow_t") != 0)
		return NULL;
	return !allocates ? "p" : aligned ? "s at" : "s t";
}

bool known_signature(const char *symbol, enum family *family, struct mt_probe *probe)
{
	static const char *const prefixes[NR_FAMILIES] = { "",	     "__libc_", "je_",
							   "_rjem_", "tc_",	"mi_" };
	const char *shape;
	bool on_heap;

	for (*family = NR_FAMILIES - 1; !starts_with(symbol, prefixes[*family]); --*family)
		;
	symbol += strlen(prefixes[*family]);
	/* mi_heap_new() makes a heap, not a block. */
	on_heap = *family == FAMILY_MI && starts_with(symbol, "heap_") &&
		  !starts_with(symbol, "heap_new");
	symbol += on_heap ? strlen("heap_") : 0;

	shape = shape_in(signatures, ARRAY_SIZE(signatures), symbol);
	if (!shape && *family >= FAMILY_TC)
		shape = shape_in(prefixed_signatures, ARRAY_SIZE(prefixed_signatures), symbol);
	if (!shape && *family == FAMILY_PLAIN)
		shape = operator_shape(symbol);
	if (shape)
		*probe = probe_of_shape(shape, 1 + on_heap);
	return shape;
}

static char *trim(char *text)
{
	char *end = text + strlen(text);

	while (end > text && isspace((u8)end[-1]))
		*--end = '\0';
	return text + strspn(text, " \t\n");
}

/* These return what is wrong, or NULL. */
static const char *parse_arguments(char *list, struct mt_probe *probe)
{
	const char *word;
	u8 n, *role;

	for (n = 1; (word = list ? trim(strsep(&list, ",")) : NULL); n++) {
		if (n > MT_MAX_PROBE_ARG)
			return "only the first six arguments can be read";
		if (!strcmp(word, "_") || (!*word && n == 1 && !list))
			continue;
		role = !strcmp(word, "size")  ? &probe->size_arg :
		       !strcmp(word, "count") ? &probe->count_arg :
		       !strcmp(word, "ptr")   ? &probe->block_arg :
		       !strcmp(word, "out")   ? &probe->result_arg :
						NULL;
		if (!role || *role)
			return "each argument is _ or, once each, size, count, ptr or out";
		*role = n;
	}
	return NULL;
}

static const char *parse_function(struct pools *pools, char *text)
{
	struct mt_probe probe = { .action = MT_PROBE_ACQUIRE,
				  .type = MT_MALLOC,
				  .flags = MT_PROBE_OWN_RETURNS,
				  .pool = pools->names.count + 1 };
	char *name = trim(strsep(&text, "(")), *arguments = strsep(&text, ")");
	const char *problem;
	u64 size = 0;

	if (!text || !*name)
		return "a function is written NAME(ARGUMENTS)";
	problem = parse_arguments(arguments, &probe);
	if (problem)
		return problem;
	text = trim(text);
	if (*text &&
	    (*text != '=' || !parse_size(trim(text + 1), &size) || !size || size > UINT32_MAX))
		return "only \"= SIZE\" may follow a function";
	probe.fixed_size = size;
	finish_probe(&probe);
	if (probe.action == MT_PROBE_RELEASE && !probe.block_arg)
		return "a function needs a size or ptr argument, or \"= SIZE\" after it";
	vec_push(&pools->functions, (struct pool_function){ must(strdup(name)), probe, false });
	return NULL;
}

int pools_parse(struct pools *pools, const char *text)
{
	autofree char *copy = must(strdup(text));
	size_t first = pools->functions.count, label = strcspn(copy, ":(");
	bool named = copy[label] == ':' && copy[label + 1] != ':';
	char *function, *rest = named ? copy + label + 1 : copy;
	const char *problem = pools->names.count < MAX_POOLS ? NULL : "there are too many pools";

	if (named)
		copy[label] = '\0';
	while (!problem && (function = strsep(&rest, ";")))
		if (*trim(function))
			problem = parse_function(pools, function);
	if (problem || first == pools->functions.count)
		return fail(
			"cannot read --allocator '%s': %s; an example is 'pool_get(_, size); pool_put(_, ptr)'",
			text, problem ?: "it names no function");
	vec_push(&pools->names, must(strdup(named ? trim(copy) : pools->functions.at[first].name)));
	return 0;
}

bool pool_function_is(const struct pool_function *function, const char *symbol)
{
	const char *last = strrchr(function->name, ':');
	autofree char *name = NULL;

	if (!strcmp(symbol, function->name))
		return true;
	/* A clone may take other arguments, and is no entry if it is the cold part. */
	if (!strstr(symbol, last ? last + 1 : function->name) || strchr(symbol, '.'))
		return false;
	name = demangle(symbol, false);
	return name && !strcmp(name, function->name);
}

void pools_free(struct pools *pools)
{
	vec_for_each(name, &pools->names)
		free(*name);
	vec_for_each(function, &pools->functions)
		free(function->name);
	vec_free(&pools->names);
	vec_free(&pools->functions);
}
