// SPDX-License-Identifier: GPL-2.0-or-later
#include "engines/pools.h"
#include "base/text.h"
#include "symbols/demangler.h"

#include <ctype.h>

#define MAX_POOLS 64

/* Cuts the spaces off the end of @text, and returns what follows those at its start. */
static char *trim(char *text)
{
	size_t length = strlen(text);

	while (length && isspace((u8)text[length - 1]))
		length--;
	text[length] = '\0';
	return text + strspn(text, " \t\n");
}

/* The field of @probe that numbers the argument with this role, or NULL if there is none such. */
static u8 *field_for_role(struct mt_probe *probe, const char *role)
{
	if (!strcmp(role, "size"))
		return &probe->size_arg;
	if (!strcmp(role, "count"))
		return &probe->count_arg;
	if (!strcmp(role, "ptr"))
		return &probe->block_arg;
	if (!strcmp(role, "out"))
		return &probe->result_arg;
	return NULL;
}

/* Each parse_*() cuts its text into pieces, and returns what is wrong or NULL. */
static const char *parse_arguments(char *list, struct mt_probe *probe)
{
	u8 number;

	if (!*trim(list))
		return NULL;
	for (number = 1; list; number++) {
		const char *role = trim(strsep(&list, ","));
		u8 *field = field_for_role(probe, role);

		if (number > MT_MAX_PROBE_ARG)
			return "only the first six arguments can be read";
		if (!strcmp(role, "_"))
			continue;
		if (!field || *field)
			return "each argument is _ or, once each, size, count, ptr or out";
		*field = number;
	}
	return NULL;
}

/* What follows the arguments: nothing, or "= SIZE". */
static const char *parse_fixed_size(char *text, struct mt_probe *probe)
{
	u64 size;

	text = trim(text);
	if (!*text)
		return NULL;
	if (*text != '=' || !parse_size(trim(text + 1), &size) || !size || size > UINT32_MAX)
		return "only \"= SIZE\" may follow a function";
	probe->fixed_size = size;
	return NULL;
}

static const char *parse_function(struct pools *pools, char *text)
{
	struct mt_probe probe = {
		.action = MT_PROBE_ACQUIRE,
		.type = MT_MALLOC,
		.flags = MT_PROBE_OWN_RETURNS,
		.pool = pools->names.count + 1,
	};
	char *name = trim(strsep(&text, "("));
	char *arguments = strsep(&text, ")");
	struct pool_function *function;
	const char *problem;

	if (!text || !*name)
		return "a function is written NAME(ARGUMENTS)";
	problem = parse_arguments(arguments, &probe);
	if (problem)
		return problem;
	problem = parse_fixed_size(text, &probe);
	if (problem)
		return problem;
	mt_finish_probe(&probe);
	if (probe.action == MT_PROBE_RELEASE && !probe.block_arg)
		return "a function needs a size or ptr argument, or \"= SIZE\" after it";

	function = vec_add(&pools->functions);
	function->name = must(strdup(name));
	function->probe = probe;
	return NULL;
}

/* Take a "NAME:" off the start of @text, or return NULL. The "::" of a C++ name ends no label. */
static const char *take_label(char **text)
{
	const char *end = *text + strcspn(*text, ":(");

	if (end[0] != ':' || end[1] == ':')
		return NULL;
	return trim(strsep(text, ":"));
}

static const char *parse_pool(struct pools *pools, char *text)
{
	size_t first = pools->functions.count;
	const char *name = take_label(&text);

	if (pools->names.count >= MAX_POOLS)
		return "there are too many pools";
	while (text) {
		char *function = trim(strsep(&text, ";"));
		const char *problem = *function ? parse_function(pools, function) : NULL;

		if (problem)
			return problem;
	}
	if (pools->functions.count == first)
		return "it names no function";
	if (!name)
		name = pools->functions.at[first].name;
	vec_push(&pools->names, must(strdup(name)));
	return NULL;
}

int pools_parse(struct pools *pools, const char *text)
{
	autofree char *copy = must(strdup(text));
	const char *problem = parse_pool(pools, copy);

	if (problem)
		return fail(
			"cannot read --allocator '%s': %s; an example is 'pool_get(_, size); pool_put(_, ptr)'",
			text, problem);
	return 0;
}

bool pool_function_is(const struct pool_function *function, const char *symbol)
{
	const char *last_colon = strrchr(function->name, ':');
	const char *unqualified = last_colon ? last_colon + 1 : function->name;
	autofree char *demangled = NULL;

	if (!strcmp(symbol, function->name))
		return true;
	/* Demangling is slow, and a mangled name holds the unqualified one as it is. */
	if (!strstr(symbol, unqualified))
		return false;
	/* A clone (.isra.0) may take other arguments, and a cold part (.cold) is never called. */
	if (strchr(symbol, '.'))
		return false;
	demangled = demangle(symbol, false);
	return demangled && !strcmp(demangled, function->name);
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
