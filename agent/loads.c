// SPDX-License-Identifier: GPL-2.0-or-later OR MIT
/*
 * Noticing a library while dlopen() is loading it. A program may close or delete
 * the file right afterwards, and then only a privileged reader could open it.
 *
 * dlopen() is not wrapped, because where it searches depends on who calls it. But
 * glibc's loader always allocates after it has mapped a library.
 */
#include "agent.h"

/* How many libraries had been loaded at the last look. */
static unsigned long long seen_loads;

struct look {
	unsigned long long loads;
	bool newest_is_installed;
};

static int look_at(struct dl_phdr_info *library, size_t size __attribute__((unused)), void *context)
{
	struct look *look = context;

	look->loads = library->dlpi_adds;
	look->newest_is_installed = is_installed(library->dlpi_name);
	return look->loads == load(seen_loads);
}

/* The loader's code lies between its base and its data. */
static bool is_in_loader(__u64 address)
{
	return address >= _r_debug.r_ldbase && address < (__u64)&_r_debug;
}

void look_for_new_library(const struct frame *caller)
{
	struct look look = {};

	/* Other callers may hold locks of their own, and so must not wait for the loader's. */
	if (!is_in_loader(caller->return_address) || !join())
		return;
	dl_iterate_phdr(look_at, &look);
	if (look.loads == load(seen_loads))
		return;
	store(seen_loads, look.loads);
	if (!look.newest_is_installed)
		find_code();
}
