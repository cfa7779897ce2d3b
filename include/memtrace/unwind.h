/* SPDX-License-Identifier: GPL-2.0-or-later OR MIT */
/*
 * The x86-64 stack walker, and the flat rows that it runs over. It trusts
 * neither the rows nor the stack: it only reads through its callback, and
 * takes at most MT_MAX_FRAMES steps.
 */
#ifndef MEMTRACE_UNWIND_H
#define MEMTRACE_UNWIND_H

#include <memtrace/schema.h>

#define MT_WORD_BYTES 8LL
#define MT_PLT_ENTRY_BYTES 16
#define MT_TRAMPOLINE_ALIGNMENT 4096
/* A function may keep data this far below the stack pointer. */
#define MT_RED_ZONE_BYTES 128

/* As the psABI numbers them for DWARF. */
/* clang-format off */
enum mt_register_number {
	MT_AX, MT_DX, MT_CX, MT_BX, MT_SI, MT_DI, MT_BP, MT_SP,
	MT_R8, MT_R9, MT_R10, MT_R11, MT_R12, MT_R13, MT_R14, MT_R15,
	MT_NR_REGISTERS,
};
/* clang-format on */

/* How to find a frame's end, the CFA. The return address is the word before it. */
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

/* base + 8 * index + offset */
struct mt_formula {
	__s16 offset;
	__u8 base : 4, index : 4; /* an index of MT_SP is none, as in an instruction */
	__s8 added_words;
};

/*
 * For a register that is saved where a rule cannot say. This is the slot of the
 * return address, so a frame that is counted from the register ends the walk.
 */
#define MT_SLOT_UNKNOWN (-1)
#define MT_NR_PUSHED_REGISTERS 4
#define MT_MAX_SKIPPED_SLOTS 7

/* Where r12 to r15 are saved. Prologues push them one after another, in either order. */
struct mt_pushes {
	__u8 mask : MT_NR_PUSHED_REGISTERS; /* r12 has the lowest bit */
	__u8 skipped : 3; /* slots between the return address and the first */
	__u8 r15_first : 1; /* with an empty mask: all four are in MT_SLOT_UNKNOWN */
};

struct mt_rule {
	union {
		__s32 offset;
		struct mt_formula formula;
	};
	__u8 kind;
	__s8 bp, bx; /* where the caller's value is, in words from the CFA; 0 if in the register */
	struct mt_pushes pushes; /* the module of release 0.1.0 wants zeros */
};

_Static_assert(sizeof(struct mt_rule) == sizeof(__u64), "the device's interface has this size");

/* A rule holds from its offset in the object's file up to the next row's. */
struct mt_row {
	__u32 file_offset;
	struct mt_rule rule;
};

/* A saved register is read only if a rule needs it, and few do. */
struct mt_register {
	__u64 word;
	bool saved; /* @word is the address of the value */
};

struct mt_cursor {
	__u64 ip, sp;
	struct mt_register bp, bx;
	bool interrupted; /* @ip is the next instruction to run, not a return address */
	/*
	 * The rest, by number, or NULL. Few stacks need them, so a walk is first tried without.
	 * One that no frame has saved is taken to be unchanged, even if the ABI lets a callee
	 * change it: assembly keeps its frame in such a register across calls of its own helpers.
	 */
	struct mt_register *others;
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
	/* The return address that a probe replaced in @slot, or else @word. */
	__u64 (*unprobe)(void *context, __u64 slot, __u64 word);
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
	return address % MT_TRAMPOLINE_ALIGNMENT == 0;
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

mt_out_of_line void mt_follow_pushes(struct mt_register *others, __u64 cfa, struct mt_pushes pushes)
{
	int i, slot = MT_SLOT_UNKNOWN - pushes.skipped;

	for (i = 0; i < MT_NR_PUSHED_REGISTERS; i++) {
		int number = pushes.r15_first ? MT_R15 - i : MT_R12 + i;

		if (pushes.mask & 1 << (number - MT_R12)) {
			slot--;
			others[number] = mt_saved_in_slot(cfa, slot);
		} else if (!pushes.mask && pushes.r15_first) {
			others[number] = mt_saved_in_slot(cfa, MT_SLOT_UNKNOWN);
		}
	}
}

mt_out_of_line void mt_follow_ucontext(struct mt_register *others, __u64 ucontext)
{
	/* Offsets in ucontext_t. */
	static const __u8 offsets[MT_NR_REGISTERS] = {
		[MT_R8] = 40,  [MT_R9] = 48,  [MT_R10] = 56, [MT_R11] = 64, [MT_R12] = 72,
		[MT_R13] = 80, [MT_R14] = 88, [MT_R15] = 96, [MT_DI] = 104, [MT_SI] = 112,
		[MT_DX] = 136, [MT_AX] = 144, [MT_CX] = 152,
	};
	int number;

	for (number = 0; number < MT_NR_REGISTERS; number++)
		others[number] = mt_saved_at(ucontext + offsets[number]);
}

mt_inline enum mt_walk_end mt_step_signal(const struct mt_walk_ops *ops, void *context,
					  struct mt_cursor *at)
{
	enum { BP = 120, BX = 128, SP = 160, IP = 168 }; /* offsets in ucontext_t */
	__u64 ucontext = at->sp;

	at->bp = mt_saved_at(ucontext + BP);
	at->bx = mt_saved_at(ucontext + BX);
	if (at->others)
		mt_follow_ucontext(at->others, ucontext);
	at->interrupted = true;
	if (!ops->read(context, ucontext + IP, &at->ip) ||
	    !ops->read(context, ucontext + SP, &at->sp))
		return MT_WALK_CUT;
	return MT_WALK_ON;
}

/* A PLT entry pushes one word on its way to the loader. */
mt_inline __u64 mt_plt_cfa(const struct mt_cursor *at, struct mt_rule rule)
{
	bool has_pushed = (__s32)(at->ip % MT_PLT_ENTRY_BYTES) >= rule.offset;

	return at->sp + (has_pushed ? 2 * MT_WORD_BYTES : MT_WORD_BYTES);
}

/* The rule of a function that begins by pushing bp and pointing bp at it. */
mt_inline struct mt_rule mt_frame_pointer_rule(void)
{
	return (struct mt_rule){ .kind = MT_RULE_BP, .offset = 2 * MT_WORD_BYTES, .bp = -2 };
}

mt_inline bool mt_has_formula(struct mt_rule rule)
{
	return rule.kind == MT_RULE_REGISTER || rule.kind == MT_RULE_INDIRECT;
}

/* Whether it reads any register but sp and bp. */
mt_inline bool mt_needs_registers(struct mt_rule rule)
{
	if (!mt_has_formula(rule))
		return rule.kind == MT_RULE_BX;
	return rule.formula.index != MT_SP ||
	       (rule.formula.base != MT_SP && rule.formula.base != MT_BP);
}

mt_inline bool mt_read_register(const struct mt_walk_ops *ops, void *context,
				const struct mt_cursor *at, unsigned int number, __u64 *value)
{
	struct mt_register reg;

	if (number == MT_SP)
		reg = (struct mt_register){ .word = at->sp };
	else if (number == MT_BP)
		reg = at->bp;
	else if (number == MT_BX)
		reg = at->bx;
	else if (at->others)
		reg = at->others[number];
	else
		return false;
	if (!mt_load_register(ops, context, &reg))
		return false;
	*value = reg.word;
	return true;
}

/* These two return 0 if the rule gives no answer. */
mt_inline __u64 mt_formula_cfa(const struct mt_walk_ops *ops, void *context,
			       const struct mt_cursor *at, struct mt_rule rule)
{
	struct mt_formula formula = rule.formula;
	__u64 base, address, word, index = 0;

	if (!mt_read_register(ops, context, at, formula.base, &base))
		return 0;
	if (formula.index != MT_SP && !mt_read_register(ops, context, at, formula.index, &index))
		return 0;
	address = base + MT_WORD_BYTES * index + formula.offset;
	if (rule.kind == MT_RULE_REGISTER)
		return address;
	return ops->read(context, address, &word) ? word + MT_WORD_BYTES * formula.added_words : 0;
}

mt_inline __u64 mt_find_cfa(const struct mt_walk_ops *ops, void *context, struct mt_cursor *at,
			    struct mt_rule rule)
{
	__u64 cfa;

	if (mt_likely(rule.kind == MT_RULE_SP))
		return at->sp + rule.offset;
	if (rule.kind == MT_RULE_BP)
		return mt_load_register(ops, context, &at->bp) ? at->bp.word + rule.offset : 0;
	if (rule.kind == MT_RULE_BX)
		return mt_load_register(ops, context, &at->bx) ? at->bx.word + rule.offset : 0;
	if (rule.kind == MT_RULE_PLT)
		return mt_plt_cfa(at, rule);
	if (mt_has_formula(rule))
		return mt_formula_cfa(ops, context, at, rule);
	if (rule.kind != MT_RULE_REALIGNED || !mt_load_register(ops, context, &at->bp) ||
	    !ops->read(context, at->bp.word + rule.offset, &cfa))
		return 0;
	at->bp.saved = true;
	return cfa;
}

/* Move the cursor to the caller's frame. */
mt_inline enum mt_walk_end mt_step(const struct mt_walk_ops *ops, void *context,
				   struct mt_cursor *at, struct mt_rule rule)
{
	__u64 cfa;

	if (mt_unlikely(rule.kind != MT_RULE_SP)) {
		if (rule.kind == MT_RULE_OUTERMOST)
			return MT_WALK_WHOLE;
		if (rule.kind == MT_RULE_SIGNAL)
			return mt_step_signal(ops, context, at);
		if (rule.kind == MT_RULE_GUESS) {
			/* The ABI marks the outermost frame with a zero frame pointer. */
			if (mt_load_register(ops, context, &at->bp) && !at->bp.word)
				return MT_WALK_WHOLE;
			rule = mt_frame_pointer_rule();
		}
	}
	cfa = mt_find_cfa(ops, context, at, rule);
	if (cfa <= at->sp || !ops->read(context, cfa - MT_WORD_BYTES, &at->ip))
		return MT_WALK_CUT;
	if (rule.bp)
		at->bp = mt_saved_in_slot(cfa, rule.bp);
	if (rule.bx)
		at->bx = mt_saved_in_slot(cfa, rule.bx);
	if (mt_unlikely(at->others))
		mt_follow_pushes(at->others, cfa, rule.pushes);
	at->sp = cfa;
	at->interrupted = false;
	if (mt_unlikely(mt_may_be_trampoline(at->ip))) {
		if (!at->ip)
			return MT_WALK_WHOLE;
		at->ip = ops->unprobe(context, cfa - MT_WORD_BYTES, at->ip);
	}
	return MT_WALK_ON;
}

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
