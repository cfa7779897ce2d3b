/* SPDX-License-Identifier: GPL-2.0-or-later OR MIT */
/* The image has no local storage, and must keep every register. Only for agent.h. */
#ifndef AGENT_INLINE_SELF_H
#define AGENT_INLINE_SELF_H

#include "layout.h"

#include <memtrace/agent/image.h>

/* One thread's, found by its thread pointer. A later thread may come to have the same. */
struct slot {
	__u64 owner;
	struct thread thread;
	const __u32 *tid_place; /* where the C library keeps the owner's tid, or NULL */
	__u32 tid; /* untagged */
	/* Its innermost call of a pool's function. */
	struct pool_call {
		__u32 pool;
		__u64 block; /* that the call releases */
		const struct frame *caller;
	} pool_call;
} __attribute__((aligned(64)));

extern struct slot slots[1 << SLOT_BITS];
/* For a program that has yet to set its thread pointer, which it does before it starts threads. */
extern struct slot early_slot;
extern bool has_thread_pointer;

struct slot *find_slot(__u64 owner);
void *call_original(void *function, struct hook_frame *frame, size_t nr_stack_args);

mt_inline struct slot *own_slot(void)
{
	struct slot *slot;
	__u64 owner;

	if (mt_unlikely(!has_thread_pointer))
		return &early_slot;
	owner = thread_pointer();
	slot = &slots[mt_hash_to_bits(owner, SLOT_BITS)];
	return mt_likely(slot->owner == owner) ? slot : find_slot(owner);
}

#define self (own_slot()->thread)

/* 0 takes it away. */
static inline void set_mark(__u64 *place, enum mt_mark mark)
{
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	*(volatile __u64 *)place = mark ? mt_mark_at((__u64)place, mark) : 0;
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
}

/* @nr_stack_args is even. By the time that this returns, the recording may be another, or none. */
mt_inline void *invoke_with_stack(void *function, struct hook_frame *frame, size_t nr_stack_args)
{
	void *result;

	set_mark(&frame->mark, MT_MARK_CALLING);
	result = call_original(function, frame, nr_stack_args);
	set_mark(&frame->mark, MT_MARK_BUSY);
	return result;
}

/* @args are always those of a struct hook_frame, and the call changes them. */
mt_inline void *invoke(void *function, const __u64 *args)
{
	return invoke_with_stack(function, (struct hook_frame *)args, 0);
}

#endif
