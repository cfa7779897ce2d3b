/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Between prologues.c, which follows a function's paths, and each CPU's reading of its instructions. */
#ifndef ARCH_SWEEP_H
#define ARCH_SWEEP_H

#include "arch/frames.h"

#define MAX_FRAME_BYTES (1 << 24)

/* Where the code goes after an instruction. */
struct flow {
	u64 address, next;
	bool is_padding, returns, jumps;
	bool ends_path; /* the next instruction does not follow it */
	u64 target; /* of a jump; 0 if that is computed */
};

struct sweep;

/* All three return false if the size of the frame can no longer be told. */

/* prologues.c. It calls follow_frame() if the instruction can be reached, and goes straight on. */
bool sweep_instruction(struct sweep *sweep, const struct flow *flow, const void *instruction);

/* Each CPU's sweep.c. The first calls sweep_instruction() for all of @code. */
bool sweep_code(struct sweep *sweep, struct machine_code code);
bool follow_frame(struct mt_rule *rule, const void *instruction);

#endif
