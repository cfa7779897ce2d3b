/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The jumps and trampolines of a stopped process. The trampolines say all that there is to know of
 * the jumps, so those that another reader or a parent has left need no other record.
 */
#ifndef ENGINES_INLINE_JUMPS_H
#define ENGINES_INLINE_JUMPS_H

#include "engines/inline/hooks.h"
#include "engines/inline/image.h"
#include "engines/inline/loan.h"

struct jump {
	const struct planned_hook *planned;
	struct mt_hook hook;
	u64 target; /* 0 until it has a trampoline */
};

struct placed_trampoline {
	u64 address;
	struct mt_trampoline content;
};

/* Zeroed but for its first two members, it wants no jumps. The steps come in this order. */
struct jumps {
	struct tracee *tracee;
	const struct image *image;
	VEC(struct jump) wanted;
	VEC(struct placed_trampoline) trampolines; /* the free ones too */
	size_t nr_written;
	bool has_kept_some; /* that were to be removed */
};

/* Want the hooks of @plan that lie in @code, or fail and want none. This changes nothing. */
int jumps_want(struct jumps *jumps, const struct hook_plan *plan, const struct mt_maps_line *code,
	       bool serves_unwinders);
/* Give each wanted one a trampoline. */
int jumps_prepare(struct jumps *jumps, struct loan *loan, const struct placed_image *placed);
/* After any loan: write the wanted ones, and perhaps remove the others. */
int jumps_apply(struct jumps *jumps, bool removes_others);
void jumps_free(struct jumps *jumps);

#endif
