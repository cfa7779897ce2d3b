/* SPDX-License-Identifier: GPL-2.0-or-later OR MIT */
/* Writing jumps and copies on x86-64. Only for agent/patch.h. */
#ifndef MEMTRACE_ARCH_X86_JUMPS_H
#define MEMTRACE_ARCH_X86_JUMPS_H

#define MT_OP_JMP_NEAR 0xe9

/* Of the jump that goes over this code, or that it is. */
static inline size_t mt_jump_bytes(const __u8 *code __attribute__((unused)))
{
	return MT_JUMP_BYTES;
}

/* @code has what lies at @site, and gets the jump in its place. */
static inline void mt_make_jump(__u8 *code, __u64 site, __u64 target)
{
	__s32 distance = (__s32)(target - site - MT_JUMP_BYTES);

	code[0] = MT_OP_JMP_NEAR;
	memcpy(code + 1, &distance, sizeof(distance));
}

/* Returns 0 if @code is no such jump. */
static inline __u64 mt_jump_target(const __u8 *code, __u64 site)
{
	__s32 distance;

	if (code[0] != MT_OP_JMP_NEAR)
		return 0;
	memcpy(&distance, code + 1, sizeof(distance));
	return site + MT_JUMP_BYTES + distance;
}

/* Write to @to a copy that is to run at @address. Returns false if that is too far from @site. */
static inline bool mt_place_copy(__u8 *to, const struct mt_displaced *displaced, __u64 site,
				 __u64 address)
{
	unsigned int i;
	__s32 field;

	memcpy(to, displaced->code, displaced->code_bytes);
	for (i = 0; i < displaced->nr_fixups; i++) {
		memcpy(&field, to + displaced->fixups[i], sizeof(field));
		if (__builtin_add_overflow(field, (__s64)(site - address), &field))
			return false;
		memcpy(to + displaced->fixups[i], &field, sizeof(field));
	}
	return true;
}

#endif
