// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A call's return address on the stack. It lies in the slot at the call's entry sp if the CPU's
 * call instruction pushes it, and otherwise wherever the function has saved it. This may sleep.
 */
#include "uprobes/uprobes.h"

/* The slots from @high down to @low. */
struct slots {
	u64 high, low;
};

static struct slots slots_of(u64 sp)
{
	u64 high = sp + MT_CALL_BYTES - sizeof(u64);

	return (struct slots){ high, high - ARCH_RETURN_REACH };
}

static bool is_on_left_stack(u64 sp, u64 sp_now)
{
	return on_sig_stack(sp_now) && !on_sig_stack(sp);
}

static bool holds_address(struct slots slots, const struct mt_return *call)
{
	u64 slot, word;

	for (slot = slots.high; slot >= slots.low && mt_read_slot(slot, &word);
	     slot -= sizeof(word)) {
		word = mt_unsigned(word);
		if (word == call->address || (call->is_probed && mt_looks_like_trampoline(word)))
			return true;
	}
	return false;
}

/*
 * The next call from the same frame overwrites a fixed slot. Any other may outlast its call, in a
 * later frame's unused bytes, and so a walk has the last word.
 */
bool mt_can_still_return(struct mt_tracer *tracer, const struct mt_return *call,
			 const struct pt_regs *regs)
{
	struct mt_cursor cursor = arch_cursor(regs);
	struct slots slots = slots_of(call->sp);
	u64 word;

	if (MT_CALL_BYTES)
		return holds_address(slots, call);
	if (call->sp == cursor.sp)
		return arch_return_address(regs, &word) &&
		       (word == call->address || mt_looks_like_trampoline(word));
	if (is_on_left_stack(call->sp, cursor.sp))
		return true;
	if (call->sp < cursor.sp)
		return holds_address(slots, call);
	slots.low = max(slots.low, cursor.sp);
	cursor.interrupted = true;
	return (call->sp - cursor.sp > ARCH_RETURN_REACH || holds_address(slots, call)) &&
	       !mt_stack_passes_over(&tracer->objects, cursor, call->sp, call->address);
}

/* A copy that an earlier call has left is replaced too, since nothing tells the two apart. */
static bool replace_trampoline(u64 slot, u64 word, const struct mt_return *call)
{
	u64 plain = mt_unsigned(word), address;

	if (!mt_looks_like_trampoline(plain) || plain == call->address || !mt_is_trampoline(plain))
		return false;
	address = arch_signed_like(call->address, word, call->sp, call->is_signed);
	return address && !put_user(address, (u64 __user *)slot);
}

static bool replace_trampolines(struct slots slots, const struct mt_return *call)
{
	bool has_replaced = false;
	u64 slot, word;

	for (slot = slots.high; slot >= slots.low && mt_read_slot(slot, &word);
	     slot -= sizeof(word))
		has_replaced |= replace_trampoline(slot, word, call);
	return has_replaced;
}

bool mt_restore_return_address(const struct mt_return *call, u64 sp_now)
{
	u64 top = current->sas_ss_sp + current->sas_ss_size;
	struct slots handlers = { round_down(top, sizeof(u64)) - sizeof(u64), sp_now };
	bool has_restored = replace_trampolines(slots_of(call->sp), call);

	/* A link register that is yet to be saved is in the signal's frame. */
	if (!MT_CALL_BYTES && is_on_left_stack(call->sp, sp_now))
		has_restored |= replace_trampolines(handlers, call);
	return has_restored;
}
