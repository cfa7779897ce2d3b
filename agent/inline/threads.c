// SPDX-License-Identifier: GPL-2.0-or-later OR MIT
/* The threads' slots. Nothing tells of a thread's end, so a slot lasts until another needs it. */
#include "inline.h"

#include <errno.h>

#define MAX_PROBES 32

called_from_assembly struct slot slots[1 << SLOT_BITS];
struct slot early_slot;
bool has_thread_pointer;

/* For the threads that find no room. They record nothing. */
static struct slot spare_slot;

void look_for_thread_pointer(void)
{
	if (is_thread_pointer_set())
		store(has_thread_pointer, true);
}

/* Of two threads that find the same dead one's slot, only one clears its tid. */
static bool claim_if_abandoned(struct slot *slot)
{
	long pid = system_call(SYS_getpid, 0, 0, 0, 0);
	__u32 tid = load(slot->tid);

	return tid && system_call(SYS_tgkill, pid, tid, 0, 0) == -ESRCH &&
	       __sync_bool_compare_and_swap(&slot->tid, tid, 0);
}

static struct slot *slot_near(__u64 owner, unsigned int distance)
{
	return &slots[(mt_hash_to_bits(owner, SLOT_BITS) + distance) % ARRAY_SIZE(slots)];
}

static struct slot *take_abandoned_slot(__u64 owner)
{
	unsigned int i;

	for (i = 0; i < MAX_PROBES; i++) {
		struct slot *slot = slot_near(owner, i);
		__u64 last_owner = load(slot->owner);

		if (!claim_if_abandoned(slot) ||
		    !__sync_bool_compare_and_swap(&slot->owner, last_owner, owner))
			continue;
		*slot = (struct slot){ .owner = owner };
		return slot;
	}
	return &spare_slot;
}

struct slot *find_slot(__u64 owner)
{
	unsigned int i;

	for (i = 0; i < MAX_PROBES; i++) {
		struct slot *slot = slot_near(owner, i);

		if (!load(slot->owner))
			__sync_bool_compare_and_swap(&slot->owner, 0, owner);
		if (load(slot->owner) == owner)
			return slot;
	}
	return take_abandoned_slot(owner);
}

static const __u32 *find_tid_place(__u64 owner, __u32 tid)
{
	unsigned int i;

	for (i = 0; owner && tid_offset(i); i++) {
		const __u32 *place = (const void *)(owner + tid_offset(i));

		if (is_readable((__u64)place) && *place == tid && may_be_tid_place(place))
			return place;
	}
	return NULL;
}

bool take_over_slot(struct slot *slot)
{
	__u32 tid = system_call(SYS_gettid, 0, 0, 0, 0);

	if (slot == &spare_slot) {
		count_loss(MT_LOSS_HEAP);
		return false;
	}
	if (slot->tid == tid)
		return true;
	store(slot->tid, tid);
	slot->thread = (struct thread){};
	slot->pool_call = (struct pool_call){};
	slot->tid_place = find_tid_place(slot->owner, tid);
	return true;
}
