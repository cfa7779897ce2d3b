// SPDX-License-Identifier: GPL-2.0-or-later
#include "engines/pools.h"
#include "base/map.h"
#include "symbols/definer.h"

#include <ctype.h>

#define MAX_POOLS 64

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
	mt_finish_probe(&probe);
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
