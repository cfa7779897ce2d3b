/* SPDX-License-Identifier: GPL-2.0-or-later OR MIT */
/*
 * The stack walker, and the flat rows that it runs over. It trusts neither the
 * rows nor the stack: it only reads through its callback, and takes at most
 * MT_MAX_FRAMES steps. bp is the CPU's frame pointer.
 */
#ifndef MEMTRACE_UNWIND_H
#define MEMTRACE_UNWIND_H

#include <memtrace/arch/cpu.h>
#include <memtrace/schema.h>

#define MT_WORD_BYTES 8LL

/* How to find a frame's end, the CFA. arm64 has those that need only sp and bp. */
enum mt_rule_kind {
	MT_RULE_GUESS, /* no unwind information: try the frame pointer */
	MT_RULE_SP, /* sp + offset */
	MT_RULE_BP, /* bp + offset */
	MT_RULE_BX, /* bx + offset, in the loader's lazy binding */
	MT_RULE_REALIGNED, /* the word at bp + offset; the caller's bp is at bp */
	MT_RULE_PLT, /* sp + 8, or + 16 after the push that ends at byte @offset of 16 */
	MT_RULE_SIGNAL, /* the registers are in a ucontext at sp */
	MT_RULE_OUTERMOST,
	MT_RULE_UNSUPPORTED,
	/* For hand-written assembly. The module of release 0.1.0 refuses these two. */
	MT_RULE_REGISTER, /* the address that @formula gives */
	MT_RULE_INDIRECT, /* the word at that address, plus the formula's @added_words */
	/* Never in a row; a lookup may answer with these. */
	MT_RULE_NOT_CODE,
	MT_RULE_UNAVAILABLE, /* not here and now */
};

/* A saved register is read only if a rule needs it, and few do. */
struct mt_register {
	__u64 word;
	bool saved; /* @word is the address of the value */
};

#include MT_ARCH_RULES

_Static_assert(sizeof(struct mt_rule) == sizeof(__u64), "the device's interface has this size");

/* A rule holds from its offset in the object's file up to the next row's. */
struct mt_row {
	__u32 file_offset;
	struct mt_rule rule;
};

/* What goes with a copy of the stack, apart from the cursor. */
struct mt_copied_state {
	__u64 registers[MT_NR_REGISTERS];
	__u64 red_zone[MT_RED_ZONE_BYTES / MT_WORD_BYTES];
};

enum mt_walk_end {
	MT_WALK_ON,
	MT_WALK_WHOLE,
	MT_WALK_CUT,
	MT_WALK_SUSPENDED, /* at a rule that is unavailable; the cursor can go on from there */
};

struct mt_walk_ops {
	struct mt_rule (*find)(void *context, __u64 pc);
	bool (*read)(void *context, __u64 address, __u64 *word);
	/* The return address that a probe replaced for the call that began at @sp, or else @word. */
	__u64 (*unprobe)(void *context, __u64 sp, __u64 word);
};

/* Each address is within an instruction: a caller's is its return address less one. */
struct mt_frames {
	unsigned int count;
	__u64 pc[MT_MAX_FRAMES];
};

/* Two chains, since each step waits for a multiplication. */
mt_inline __u64 mt_stack_hash(__u64 salt, const struct mt_frames *frames, bool cut)
{
	__u64 even = salt, odd = ~salt + (frames->count << 1 | cut);
	unsigned int i;

	for (i = 0; i + 1 < frames->count; i += 2) {
		even = mt_hash(even, frames->pc[i]);
		odd = mt_hash(odd, frames->pc[i + 1]);
	}
	even = mt_hash(even, i < frames->count ? frames->pc[i] : 0);
	return mt_hash(even, odd);
}

static inline struct mt_rule mt_find_rule(const struct mt_row *rows, size_t count, __u64 offset)
{
	size_t low = 0, high = count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (rows[middle].file_offset <= offset)
			low = middle + 1;
		else
			high = middle;
	}
	return low ? rows[low - 1].rule : (struct mt_rule){ .kind = MT_RULE_GUESS };
}

/* A return probe's trampoline starts a page, which spares asking about other addresses. */
mt_inline bool mt_may_be_trampoline(__u64 address)
{
	return address % MT_SMALLEST_PAGE == 0;
}

mt_inline bool mt_load_register(const struct mt_walk_ops *ops, void *context,
				struct mt_register *reg)
{
	if (reg->saved && !ops->read(context, reg->word, &reg->word))
		return false;
	reg->saved = false;
	return true;
}

mt_inline struct mt_register mt_saved_at(__u64 address)
{
	return (struct mt_register){ .word = address, .saved = true };
}

mt_inline struct mt_register mt_saved_in_slot(__u64 cfa, int slot)
{
	return mt_saved_at(cfa + MT_WORD_BYTES * slot);
}

/* For a cursor that has just been given its caller's ip and sp. */
mt_inline enum mt_walk_end mt_arrive(const struct mt_walk_ops *ops, void *context,
				     struct mt_cursor *at)
{
	if (mt_unlikely(mt_may_be_trampoline(at->ip))) {
		if (!at->ip)
			return MT_WALK_WHOLE;
		at->ip = ops->unprobe(context, at->sp - MT_CALL_BYTES, at->ip);
	}
	return MT_WALK_ON;
}

#include MT_ARCH_STEP

/* An address within the instruction that the cursor's frame is at. */
mt_inline __u64 mt_cursor_pc(const struct mt_cursor *at)
{
	return at->interrupted ? at->ip : at->ip - 1;
}

/* Add to @frames, from the cursor outwards. */
mt_inline enum mt_walk_end mt_walk(const struct mt_walk_ops *ops, void *context,
				   struct mt_cursor *cursor, struct mt_frames *frames)
{
	enum mt_walk_end end = MT_WALK_ON;
	unsigned int count = frames->count;
	struct mt_cursor at = *cursor;

	while (end == MT_WALK_ON) {
		__u64 pc = mt_cursor_pc(&at);
		struct mt_rule rule = ops->find(context, pc);

		if (mt_unlikely(rule.kind >= MT_RULE_NOT_CODE || count == MT_MAX_FRAMES)) {
			end = rule.kind == MT_RULE_UNAVAILABLE ? MT_WALK_SUSPENDED : MT_WALK_CUT;
			break;
		}
		frames->pc[count++] = pc;
		end = mt_step(ops, context, &at, rule);
	}
	frames->count = count;
	*cursor = at;
	return end;
}

#endif
