/* SPDX-License-Identifier: GPL-2.0-or-later OR MIT */
/*
 * How the agent gets in front of a function that is not called through the loader: it writes a
 * jump over the entry, and calls a copy of the instructions that were there. The reader
 * prepares the copy, so that the agent need decode nothing.
 */
#ifndef MEMTRACE_PATCH_H
#define MEMTRACE_PATCH_H

#include <memtrace/device.h>

#define MT_MAX_DISPLACED_BYTES 20
#define MT_MAX_COPY_CODE_BYTES 48
#define MT_MAX_FIXUPS 5

struct mt_displaced {
	__u8 original[MT_MAX_DISPLACED_BYTES];
	/* It does the same and jumps back. As it stands, it would run at the function's address. */
	__u8 code[MT_MAX_COPY_CODE_BYTES];
	__u8 fixups[MT_MAX_FIXUPS]; /* where that depends on its own address */
	__u8 moved_to[MT_JUMP_BYTES]; /* where in that each later instruction begins; else 0 */
	__u8 original_bytes, code_bytes, nr_fixups;
};

#include MT_ARCH_JUMPS

struct mt_patch {
	struct mt_probe probe;
	struct mt_displaced displaced;
	__u32 check; /* it lies where a stray write can reach it */
};

static inline __u32 mt_patch_check(const struct mt_patch *patch)
{
	const __u8 *byte;
	__u64 hash = 0;

	for (byte = (const __u8 *)patch; byte < (const __u8 *)&patch->check; byte++)
		hash = mt_hash(hash, *byte + 1);
	return hash;
}

#endif
