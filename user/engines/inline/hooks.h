/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Choosing the hooks for one binary. */
#ifndef ENGINES_INLINE_HOOKS_H
#define ENGINES_INLINE_HOOKS_H

#include "engines/pools.h"
#include "symbols/cfi.h"

#include <memtrace/agent/image.h>

struct planned_hook {
	const char *name;
	struct mt_probe probe; /* its offset is the site's */
	enum mt_hook_kind kind;
	u16 number;
	s64 to_errno_location; /* from the site, or 0 */
	struct mt_displaced displaced;
};

/* It points into its binary. */
struct hook_plan {
	const char *path;
	VEC(struct planned_hook) hooks;
	/* Functions that have no room for a jump: one of an allocator, one for unwinders, and others. */
	const char *unhookable, *unhookable_for_unwinders;
	VEC(const char *) left_out;
	bool is_unreadable;
	bool has_malloc;
	bool may_throw; /* through a hook */
};

/* It sets "found" in each of the functions of @pools that the binary has. */
void plan_hooks(struct hook_plan *plan, struct binary *binary, const struct unwind_table *table,
		struct pools *pools);

static inline bool is_for_unwinders(enum mt_hook_kind kind)
{
	return kind == MT_HOOK_FIND_OBJECT || kind == MT_HOOK_EACH_OBJECT;
}

#endif
