// SPDX-License-Identifier: GPL-2.0-or-later
/* Preloaded, it plants a leak in jq or in sqlite3: their libraries skip some of their releases. */
#include <dlfcn.h>
#include <stdlib.h>

#define ONE_IN 50

/* As large as jq's value, and passed as that is. */
struct value {
	long kind;
	void *data;
};

void jv_free(struct value value);
void sqlite3_free(void *block);

/* A preloaded LeakSanitizer starts at the first malloc(), and crashes in a signal() before that. */
static __attribute__((constructor)) void allocate_first(void)
{
	void *volatile block = malloc(1);

	free(block);
}

static int forgets(void)
{
	static unsigned int count;

	count++;
	return count % ONE_IN == 0;
}

void jv_free(struct value value)
{
	static void (*next)(struct value);

	if (!next)
		next = dlsym(RTLD_NEXT, "jv_free");
	if (!forgets())
		next(value);
}

void sqlite3_free(void *block)
{
	static void (*next)(void *);

	if (!next)
		next = dlsym(RTLD_NEXT, "sqlite3_free");
	if (!forgets())
		next(block);
}
