// SPDX-License-Identifier: GPL-2.0-or-later
/* State for each thread that has called an allocator. */
#include "stacks/stacks.h"

#include <linux/random.h>

/* A walk can meet the return probes of any recording. */
static LIST_HEAD(all_tables);
static DEFINE_SPINLOCK(all_tables_lock);

void mt_threads_init(struct mt_threads *threads)
{
	spin_lock_init(&threads->lock);
}

void mt_threads_publish(struct mt_threads *threads)
{
	threads->published = true;
	spin_lock(&all_tables_lock);
	list_add_rcu(&threads->node, &all_tables);
	spin_unlock(&all_tables_lock);
}

void mt_threads_withdraw(struct mt_threads *threads)
{
	if (!threads->published)
		return;
	threads->published = false;
	spin_lock(&all_tables_lock);
	list_del_rcu(&threads->node);
	spin_unlock(&all_tables_lock);
}

void mt_threads_free(struct mt_threads *threads)
{
	struct mt_thread *thread;
	struct hlist_node *next;
	unsigned int bucket;

	hash_for_each_safe(threads->by_task, bucket, next, thread, node)
		kfree(thread);
}

struct mt_thread *mt_thread_find(struct mt_threads *threads)
{
	struct mt_thread *thread;

	rcu_read_lock();
	hash_for_each_possible_rcu(threads->by_task, thread, node, (unsigned long)current)
		if (thread->task == current)
			break;
	rcu_read_unlock();
	return thread;
}

struct mt_thread *mt_thread_create(struct mt_threads *threads, u64 sample_bytes)
{
	struct mt_thread *thread = kzalloc(sizeof(*thread), GFP_KERNEL | __GFP_NOWARN);
	bool has_room;

	if (!thread)
		return NULL;
	thread->task = current;
	thread->sampler.random = get_random_u64();
	mt_sampler_draw(&thread->sampler, sample_bytes);

	spin_lock(&threads->lock);
	has_room = threads->count < MT_MAX_TASKS;
	if (has_room) {
		hash_add_rcu(threads->by_task, &thread->node, (unsigned long)current);
		threads->count++;
	}
	spin_unlock(&threads->lock);

	if (has_room)
		return thread;
	kfree(thread);
	return NULL;
}

void mt_thread_remove(struct mt_threads *threads)
{
	struct mt_thread *thread = mt_thread_find(threads);

	if (!thread)
		return;
	spin_lock(&threads->lock);
	hash_del_rcu(&thread->node);
	threads->count--;
	spin_unlock(&threads->lock);
	kfree_rcu(thread, rcu);
}

u64 mt_real_return_address(u64 sp, u64 word)
{
	struct mt_threads *threads;
	unsigned int i;

	if (!current->utask)
		return word;
	rcu_read_lock();
	list_for_each_entry_rcu(threads, &all_tables, node) {
		const struct mt_thread *thread = mt_thread_find(threads);

		for (i = 0; thread && i < READ_ONCE(thread->nr_calls); i++)
			if (thread->calls[i].sp == sp)
				word = thread->calls[i].return_address;
	}
	rcu_read_unlock();
	return word;
}
