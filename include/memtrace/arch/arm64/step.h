/* SPDX-License-Identifier: GPL-2.0-or-later OR MIT */
/* One step of a walk on arm64. Only for unwind.h; x86/step.h explains the small functions. */
#ifndef MEMTRACE_ARCH_ARM64_STEP_H
#define MEMTRACE_ARCH_ARM64_STEP_H

/* A frame record is the caller's x29 and then the return address. x29 points at it. */
#define MT_RECORD_BYTES (2 * MT_WORD_BYTES)

enum { MT_CURSOR_INTERRUPTED = 1, MT_CURSOR_LOST_SP = 2 };

mt_inline enum mt_walk_end mt_step_signal(const struct mt_walk_ops *ops, void *context,
					  struct mt_cursor *at)
{
	enum { X29 = 544, X30 = 552, SP = 560, PC = 568 }; /* offsets in struct rt_sigframe */
	__u64 frame = at->sp;

	if (at->has_lost_sp)
		return MT_WALK_CUT;
	at->bp = mt_saved_at(frame + X29);
	at->link = mt_saved_at(frame + X30);
	at->interrupted = true;
	if (!ops->read(context, frame + PC, &at->ip) || !ops->read(context, frame + SP, &at->sp))
		return MT_WALK_CUT;
	return MT_WALK_ON;
}

mt_inline enum mt_walk_end mt_return(const struct mt_walk_ops *ops, void *context,
				     struct mt_cursor *at, __u64 sp)
{
	if (!mt_load_register(ops, context, &at->link))
		return MT_WALK_CUT;
	at->ip = mt_unsigned(at->link.word);
	at->sp = sp;
	at->link.word = 0;
	at->interrupted = false;
	return mt_arrive(ops, context, at);
}

/* The ABI marks the outermost frame with a zero frame pointer. */
mt_inline enum mt_walk_end mt_step_record(const struct mt_walk_ops *ops, void *context,
					  struct mt_cursor *at)
{
	__u64 record;

	if (!mt_load_register(ops, context, &at->bp))
		return MT_WALK_CUT;
	record = at->bp.word;
	if (record < at->sp)
		return record ? MT_WALK_CUT : MT_WALK_WHOLE;
	at->bp = mt_saved_at(record);
	at->link = mt_saved_at(record + MT_WORD_BYTES);
	at->has_lost_sp = true;
	return mt_return(ops, context, at, record + MT_RECORD_BYTES);
}

/* Returns 0 if the rule gives no answer. */
mt_inline __u64 mt_find_cfa(const struct mt_walk_ops *ops, void *context, struct mt_cursor *at,
			    struct mt_rule rule)
{
	bool has_record = rule.link && rule.bp == -1;

	if (mt_likely(rule.kind == MT_RULE_SP && !at->has_lost_sp))
		return at->sp + rule.offset;
	if (!mt_load_register(ops, context, &at->bp))
		return 0;
	if (rule.kind == MT_RULE_BP)
		return at->bp.word + rule.offset;
	if (rule.kind == MT_RULE_SP && has_record)
		return at->bp.word + MT_WORD_BYTES * (1 + rule.link);
	return 0;
}

/* Move the cursor to the caller's frame. Only a function that has made no call can have no frame. */
mt_inline enum mt_walk_end mt_step(const struct mt_walk_ops *ops, void *context,
				   struct mt_cursor *at, struct mt_rule rule)
{
	__u64 cfa, link_place;

	if (mt_unlikely(rule.kind != MT_RULE_SP)) {
		if (rule.kind == MT_RULE_OUTERMOST)
			return MT_WALK_WHOLE;
		if (rule.kind == MT_RULE_SIGNAL)
			return mt_step_signal(ops, context, at);
		if (rule.kind == MT_RULE_GUESS)
			return mt_step_record(ops, context, at);
	}
	cfa = mt_find_cfa(ops, context, at, rule);
	link_place = cfa - MT_WORD_BYTES * rule.link;
	if (cfa < at->sp || (rule.link ? link_place < at->sp : !at->link.word))
		return MT_WALK_CUT;
	if (rule.link)
		at->link = mt_saved_at(link_place);
	if (mt_unlikely(rule.bp == MT_SLOT_UNKNOWN))
		at->bp = mt_saved_at(0);
	else if (rule.bp)
		at->bp = mt_saved_in_slot(link_place, rule.bp);
	at->has_lost_sp = false;
	return mt_return(ops, context, at, cfa);
}

mt_inline bool mt_needs_registers(struct mt_rule rule __attribute__((unused)))
{
	return false;
}

mt_inline bool mt_read_register(const struct mt_walk_ops *ops __attribute__((unused)),
				void *context __attribute__((unused)),
				const struct mt_cursor *at __attribute__((unused)),
				unsigned int number __attribute__((unused)),
				__u64 *value __attribute__((unused)))
{
	return false;
}

mt_inline __u64 mt_cursor_link(const struct mt_cursor *at)
{
	return at->link.word;
}

mt_inline struct mt_register *mt_cursor_second(struct mt_cursor *at)
{
	return &at->link;
}

mt_inline __u64 mt_cursor_state(const struct mt_cursor *at)
{
	return (at->interrupted ? MT_CURSOR_INTERRUPTED : 0) |
	       (at->has_lost_sp ? MT_CURSOR_LOST_SP : 0);
}

mt_inline void mt_cursor_set_state(struct mt_cursor *at, __u64 state)
{
	at->interrupted = state & MT_CURSOR_INTERRUPTED;
	at->has_lost_sp = state & MT_CURSOR_LOST_SP;
}

mt_inline bool mt_knows_sp(const struct mt_cursor *at)
{
	return !at->has_lost_sp;
}

/* One that has lost sp reads it too, but has had it from the stack. */
mt_inline bool mt_uses_bp(struct mt_rule rule)
{
	return rule.kind == MT_RULE_BP || rule.kind == MT_RULE_GUESS;
}

static inline struct mt_rule mt_simplified(struct mt_rule rule)
{
	return rule;
}

#endif
