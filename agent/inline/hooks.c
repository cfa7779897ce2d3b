// SPDX-License-Identifier: GPL-2.0-or-later OR MIT
/* From a hook to what it records. */
#include "inline.h"

/* The thread pointer is set, and the program has begun to allocate. */
static bool is_under_way;
static bool has_listed_code;

mt_inline bool has_slot(struct slot *slot)
{
	return mt_likely(slot->tid_place && *slot->tid_place == slot->tid) || take_over_slot(slot);
}

mt_out_of_line bool prepare(const struct mt_hook *hook)
{
	if (!is_awaited())
		return false;
	if (!has_thread_pointer)
		look_for_thread_pointer();
	if (!__atomic_exchange_n(&has_listed_code, true, __ATOMIC_RELAXED) && has_slot(own_slot()))
		list_own_code();
	if (hook->kind < MT_HOOK_SYSTEM_CALL) {
		process->is_starting = false;
		store(is_under_way, has_thread_pointer);
	}
	return true;
}

/* A function that jumps back to its own entry must not get a frame for each time round. */
mt_inline bool is_reached_by_jump(const struct hook_frame *frame)
{
	if (mt_likely(!span_holds(&own_code, frame->caller.return_address)) || !self.inside)
		return false;
	skip_forwarded_call();
	return true;
}

_Static_assert(offsetof(struct mt_hook, code_end) - offsetof(struct mt_hook, code_start) ==
		       offsetof(struct span, end),
	       "a hook's code is a span");

mt_inline bool handle_heap_hook(struct thread *thread, const struct mt_hook *hook,
				struct hook_frame *frame)
{
	const struct span *code = (const void *)&hook->code_start;
	void *function = (void *)hook->copy;
	bool is_plain = mt_likely(!thread->attempt.caller);

	if (hook->probe.action != MT_PROBE_HEAP && is_reached_by_jump(frame))
		return false;
	if (hook->kind == MT_HOOK_MALLOC && is_plain)
		forward_malloc(thread, function, code, frame->args, &frame->caller);
	else if (hook->kind == MT_HOOK_FREE && is_plain)
		forward_free(thread, function, code, frame->args, &frame->caller);
	else
		forward(&(struct entry){ function, code, hook->probe }, frame->args,
			&frame->caller);
	return true;
}

mt_inline bool handle(const struct mt_hook *hook, struct hook_frame *frame)
{
	struct slot *slot;

	if (mt_unlikely(!load(is_under_way) || !has_reader()) && !prepare(hook))
		return false;
	slot = own_slot();
	if (!has_slot(slot))
		return false;
	if (mt_likely(hook->kind < MT_HOOK_POOL))
		return handle_heap_hook(&slot->thread, hook, frame);
	if (hook->kind == MT_HOOK_POOL)
		return handle_pool_hook(hook, frame);
	if (hook->kind != MT_HOOK_ANNOTATION)
		return handle_system_hook(hook, frame);
	record_annotation(hook->probe.type, frame->args, &frame->caller);
	return false;
}

called_from_assembly bool handle_hook(struct hook_frame *frame)
{
	const struct mt_hook *hook = (const void *)(frame->in_trampoline & -MT_TRAMPOLINE_BYTES);
	bool has_called;

	set_mark(&frame->mark, MT_MARK_BUSY);
	has_called = handle(hook, frame);
	set_mark(&frame->mark, 0);
	return has_called;
}
