/* SPDX-License-Identifier: GPL-2.0-or-later OR MIT */
/* One step of a walk on x86-64. The return address is the word before the CFA. Only for unwind.h. */
#ifndef MEMTRACE_ARCH_X86_STEP_H
#define MEMTRACE_ARCH_X86_STEP_H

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
	return mt_arrive(ops, context, at);
}

/* What a walk's first step may take from a register, apart from sp and bp. */
mt_inline __u64 mt_cursor_link(const struct mt_cursor *at __attribute__((unused)))
{
	return 0;
}

/* The cursor as a record has it: a word for a second register, and one for its state. */
mt_inline struct mt_register *mt_cursor_second(struct mt_cursor *at)
{
	return &at->bx;
}

mt_inline __u64 mt_cursor_state(const struct mt_cursor *at)
{
	return at->interrupted;
}

mt_inline void mt_cursor_set_state(struct mt_cursor *at, __u64 state)
{
	at->interrupted = state;
}

/* Whether @at->sp is the frame's stack pointer, and not just a bound below it. */
mt_inline bool mt_knows_sp(const struct mt_cursor *at __attribute__((unused)))
{
	return true;
}

/* Whether a step by this rule may read the frame pointer. */
mt_inline bool mt_uses_bp(struct mt_rule rule)
{
	return rule.kind != MT_RULE_SP && rule.kind != MT_RULE_OUTERMOST;
}

/* What the module of release 0.1.0 takes. */
static inline struct mt_rule mt_simplified(struct mt_rule rule)
{
	if (mt_has_formula(rule))
		return (struct mt_rule){ .kind = MT_RULE_UNSUPPORTED };
	rule.pushes = (struct mt_pushes){};
	return rule;
}

#endif
