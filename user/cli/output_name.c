// SPDX-License-Identifier: GPL-2.0-or-later
#include "cli/output_name.h"
#include "base/text.h"
#include "proc/ranks.h"

#include <sys/utsname.h>
#include <unistd.h>

#define VARIABLE_START "%q{"

static int add_rank(FILE *out)
{
	u64 rank;

	if (!rank_of_process(getpid(), &rank))
		return fail(
			"-o has %%r, but fxtread has no MPI or Slurm rank; start it from mpirun or srun, as in \"mpirun fxtread record ...\", or use %%p");
	fprintf(out, "%llu", rank);
	return 0;
}

static int add_variable(FILE *out, const char *start, const char *end)
{
	autofree char *name = must(strndup(start, end - start));
	const char *value = getenv(name);

	if (!value || !*value)
		return fail("-o has %%q{%s}, but that variable is not set", name);
	fputs(value, out);
	return 0;
}

static void add_host(FILE *out)
{
	struct utsname system;

	uname(&system);
	fputs(system.nodename, out);
}

/* Add what the start of @text stands for. Returns the rest. */
static const char *expand_one(FILE *out, const char *text, u32 pid)
{
	const char *brace = starts_with(text, VARIABLE_START) ? strchr(text, '}') : NULL;
	const char *rest = text + strnlen(text, strlen("%p"));

	if (brace)
		return add_variable(out, text + strlen(VARIABLE_START), brace) ? NULL : brace + 1;
	if (starts_with(text, "%r"))
		return add_rank(out) ? NULL : rest;
	if (starts_with(text, "%p")) {
		fprintf(out, "%u", pid);
	} else if (starts_with(text, "%h")) {
		add_host(out);
	} else {
		fputc(*text, out);
		if (!starts_with(text, "%%"))
			return text + 1;
	}
	return rest;
}

char *expand_output_name(const char *pattern, u32 pid)
{
	char *name = NULL;
	size_t size;
	FILE *out = must(open_memstream(&name, &size));

	while (pattern && *pattern)
		pattern = expand_one(out, pattern, pid);
	fclose(out);
	if (pattern)
		return name;
	free(name);
	return NULL;
}
