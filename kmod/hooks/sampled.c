// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The sampled blocks of all traced address spaces share one set of a fixed size.
 *
 * A key's bucket takes the top bits of its hash, so the key itself has the number
 * of its address space there. A work item clears the keys of those that have
 * ended. An overflow, too, is marked in the address space and goes with it.
 */
#include "hooks/hooks.h"

#include <linux/sched/mm.h>
#include <linux/vmalloc.h>

#define NR_SPACES (1U << MT_SAMPLED_BUCKET_BITS)
#define NUMBER_SHIFT (64 - MT_SAMPLED_BUCKET_BITS)
/* Buckets share these marks. */
#define OVERFLOW_MARKS 2048
#define SWEEP_INTERVAL (HZ / 4)

struct mt_space {
	struct hlist_node node;
	struct mt_sampled *sampled;
	struct mm_struct *mm; /* grabbed, so that no other gets its address */
	u64 number; /* never 0, so that no key is */
	DECLARE_BITMAP(overflowed, OVERFLOW_MARKS);
};

struct mt_sampled {
	struct mt_sampled_set set;
	struct delayed_work sweep;
	DECLARE_BITMAP(ended, NR_SPACES); /* the work item's own */
	struct mutex lock; /* guards the rest */
	DECLARE_BITMAP(taken, NR_SPACES);
	DECLARE_HASHTABLE(by_mm, MT_TABLE_BITS);
};

static struct mt_space *add_space(struct mt_sampled *sampled)
{
	unsigned long number = find_next_zero_bit(sampled->taken, NR_SPACES, 1);
	struct mt_space *space;

	if (number == NR_SPACES)
		return NULL;
	space = kzalloc(sizeof(*space), GFP_KERNEL | __GFP_NOWARN);
	if (!space)
		return NULL;
	space->sampled = sampled;
	space->mm = current->mm;
	space->number = number;
	mmgrab(space->mm);
	__set_bit(number, sampled->taken);
	hash_add(sampled->by_mm, &space->node, (unsigned long)space->mm);
	return space;
}

static void remove_space(struct mt_space *space)
{
	hash_del(&space->node);
	mmdrop(space->mm);
	kfree(space);
}

struct mt_space *mt_sampled_space(struct mt_sampled *sampled)
{
	struct mt_space *space;

	mutex_lock(&sampled->lock);
	hash_for_each_possible(sampled->by_mm, space, node,
			       (unsigned long)current->mm) if (space->mm == current->mm) break;
	if (!space)
		space = add_space(sampled);
	mutex_unlock(&sampled->lock);
	return space;
}

struct place {
	struct mt_sampled_bucket *bucket;
	u64 key;
	unsigned int mark;
};

static struct place place_of(struct mt_space *space, u16 pool, u64 address)
{
	u64 hash = mt_sampled_key(space->number << BITS_PER_TYPE(pool) | pool, address);

	return (struct place){
		.bucket = mt_sampled_bucket(&space->sampled->set, hash),
		.key = space->number << NUMBER_SHIFT | (hash & (BIT_ULL(NUMBER_SHIFT) - 1)),
		.mark = (hash >> NUMBER_SHIFT) % OVERFLOW_MARKS,
	};
}

void mt_space_add_block(struct mt_space *space, u16 pool, u64 address)
{
	struct place place = place_of(space, pool, address);

	if (!mt_sampled_replace(place.bucket, 0, place.key))
		set_bit(place.mark, space->overflowed);
}

bool mt_space_take_block(struct mt_space *space, u16 pool, u64 address)
{
	struct place place = place_of(space, pool, address);

	return mt_sampled_replace(place.bucket, place.key, 0) ||
	       test_bit(place.mark, space->overflowed);
}

/* Their numbers stay taken until their keys have gone. */
static void remove_ended_spaces(struct mt_sampled *sampled)
{
	struct hlist_node *next;
	struct mt_space *space;
	unsigned int bucket;

	mutex_lock(&sampled->lock);
	hash_for_each_safe(sampled->by_mm, bucket, next, space, node) {
		if (atomic_read(&space->mm->mm_users))
			continue;
		__set_bit(space->number, sampled->ended);
		remove_space(space);
	}
	mutex_unlock(&sampled->lock);
}

/* Nothing else writes a way that has the key of an ended address space. */
static void clear_ended_keys(struct mt_sampled *sampled)
{
	unsigned int i, way;

	for (i = 0; i < ARRAY_SIZE(sampled->set.buckets); i++) {
		u64 *keys = sampled->set.buckets[i].keys;

		for (way = 0; way < MT_SAMPLED_WAYS; way++)
			if (test_bit(READ_ONCE(keys[way]) >> NUMBER_SHIFT, sampled->ended))
				WRITE_ONCE(keys[way], 0);
	}
	mutex_lock(&sampled->lock);
	bitmap_andnot(sampled->taken, sampled->taken, sampled->ended, NR_SPACES);
	mutex_unlock(&sampled->lock);
	bitmap_zero(sampled->ended, NR_SPACES);
}

static void sweep(struct work_struct *work)
{
	struct mt_sampled *sampled = container_of(work, struct mt_sampled, sweep.work);

	remove_ended_spaces(sampled);
	if (!bitmap_empty(sampled->ended, NR_SPACES))
		clear_ended_keys(sampled);
	queue_delayed_work(system_long_wq, &sampled->sweep, SWEEP_INTERVAL);
}

struct mt_sampled *mt_sampled_create(void)
{
	struct mt_sampled *sampled = vzalloc(sizeof(*sampled));

	if (!sampled)
		return NULL;
	mutex_init(&sampled->lock);
	INIT_DELAYED_WORK(&sampled->sweep, sweep);
	queue_delayed_work(system_long_wq, &sampled->sweep, SWEEP_INTERVAL);
	return sampled;
}

void mt_sampled_stop(struct mt_sampled *sampled)
{
	if (sampled)
		cancel_delayed_work_sync(&sampled->sweep);
}

void mt_sampled_free(struct mt_sampled *sampled)
{
	struct hlist_node *next;
	struct mt_space *space;
	unsigned int bucket;

	if (!sampled)
		return;
	hash_for_each_safe(sampled->by_mm, bucket, next, space, node)
		remove_space(space);
	vfree(sampled);
}
