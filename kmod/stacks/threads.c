// SPDX-License-Identifier: GPL-2.0-or-later
/* State for each thread that has called an allocator. Only its own exit or exec removes it. */
#include "memtrace.h"

#include <linux/random.h>

struct mt_thread *mt_thread_find(struct mt_session *session)
{
	struct mt_thread *thread;

	rcu_read_lock();
	hash_for_each_possible_rcu(session->threads, thread, node, (unsigned long)current)
		if (thread->task == current)
			break;
	rcu_read_unlock();
	return thread;
}

struct mt_thread *mt_thread_create(struct mt_session *session)
{
	struct mt_thread *thread = kzalloc(sizeof(*thread), GFP_KERNEL | __GFP_NOWARN);
	bool added;

	if (!thread)
		return NULL;
	thread->task = current;
	thread->sampler.random = get_random_u64();
	mt_sampler_draw(&thread->sampler, session->setup.sample_bytes);

	spin_lock(&session->tables_lock);
	added = session->nr_threads < MT_MAX_TASKS;
	if (added) {
		hash_add_rcu(session->threads, &thread->node, (unsigned long)current);
		session->nr_threads++;
	}
	spin_unlock(&session->tables_lock);

	if (added)
		return thread;
	kfree(thread);
	return NULL;
}

void mt_thread_remove(struct mt_session *session)
{
	struct mt_thread *thread = mt_thread_find(session);

	if (!thread)
		return;
	spin_lock(&session->tables_lock);
	hash_del_rcu(&thread->node);
	session->nr_threads--;
	spin_unlock(&session->tables_lock);
	kfree_rcu(thread, rcu);
}

void mt_threads_free(struct mt_session *session)
{
	struct mt_thread *thread;
	struct hlist_node *next;
	unsigned int bucket;

	hash_for_each_safe(session->threads, bucket, next, thread, node)
		kfree(thread);
}

/*
 * What stood in the stack at @slot before a return probe took it, or else
 * @word. The probe may be another session's.
 */
u64 mt_real_return_address(u64 slot, u64 word)
{
	struct mt_session *session;
	unsigned int i;

	if (!current->utask)
		return word;
	rcu_read_lock();
	list_for_each_entry_rcu(session, &mt_sessions, node) {
		const struct mt_thread *thread = mt_thread_find(session);

		if (!thread || READ_ONCE(session->stopped))
			continue;
		for (i = 0; i < READ_ONCE(thread->nr_calls); i++)
			if (thread->calls[i].sp == slot)
				word = thread->calls[i].return_address;
	}
	rcu_read_unlock();
	return word;
}
