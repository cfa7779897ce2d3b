// SPDX-License-Identifier: GPL-2.0-or-later OR MIT
/* The functions of the user's pools, of which nothing is known but some arguments. */
#include "inline.h"

/* So many words of the caller's stack are passed on, in case they are arguments. */
#define MAX_STACK_ARGS 32UL

static size_t count_stack_args(const struct hook_frame *frame)
{
	__u64 last_page = piece_of((__u64)&frame->stack_args[MAX_STACK_ARGS - 1]);

	if (last_page == piece_of((__u64)&frame->caller.return_address) || is_readable(last_page))
		return MAX_STACK_ARGS;
	return (last_page - (__u64)frame->stack_args) / sizeof(__u64) & ~1UL;
}

static void *enter_pool(const struct mt_hook *hook, struct hook_frame *frame, __u64 block)
{
	struct pool_call outer = own_slot()->pool_call;
	void *result;

	own_slot()->pool_call = (struct pool_call){ hook->probe.pool, block, &frame->caller };
	result = invoke_with_stack((void *)hook->copy, frame, count_stack_args(frame));
	own_slot()->pool_call = outer;
	return result;
}

/* @outer is the call of the same pool that this one lies within, or NULL. */
static void acquire(const struct mt_hook *hook, struct hook_frame *frame,
		    const struct pool_call *outer)
{
	struct mt_call call = mt_call_begin(&hook->probe, frame->args);
	void *result;

	if (outer)
		mt_call_nest(&call, &(struct mt_call){ .old = outer->block },
			     channel->sample_bytes);
	begin_allocation(&hook->probe, &call);
	result = enter_pool(hook, frame, call.given);
	end_allocation(&hook->probe, &call, result, &frame->caller);
}

bool handle_pool_hook(const struct mt_hook *hook, struct hook_frame *frame)
{
	const struct pool_call *last = &own_slot()->pool_call;
	bool is_nested = last->pool == hook->probe.pool && last->caller > &frame->caller;
	__u64 block = mt_argument(frame->args, hook->probe.block_arg, 0);

	/* It was reached by a jump, and so is part of the outer call. */
	if (is_nested && span_holds(&own_code, frame->caller.return_address))
		return false;
	if (!join())
		return false;
	if (hook->probe.action == MT_PROBE_ACQUIRE) {
		acquire(hook, frame, is_nested ? last : NULL);
		return true;
	}
	if (!is_nested || block != last->block)
		record_release(&hook->probe, block, &frame->caller);
	enter_pool(hook, frame, block);
	return true;
}
