// SPDX-License-Identifier: GPL-2.0-or-later OR MIT
/* Walking the thread's Python frames, and keeping unmappings clear of those walks. */
#include "python.h"

#include <linux/futex.h>

#define NAP_NANOSECONDS 10000

struct page_set readable_pages[1 << PAGE_CACHE_BITS];
/* Its low bits are never all clear, so no page matches an empty entry. */
static __u64 generation = MT_GOLDEN_RATIO;

/* The last that a stack has passed through, and the mapping that has its evaluator. */
__u64 interpreter;
static struct span evaluators_code;

__attribute__((noinline)) bool try_page(__u64 page, struct page_set *set, __u64 tag)
{
	if (load(set->tags[1]) == tag)
		return true;
	if (!is_readable(page))
		return false;
	store(set->tags[1], load(set->tags[0]));
	store(set->tags[0], tag);
	return true;
}

/* Through another ring, for which it may wait, since the thread's own has room for one stack only. */
static bool send(void *context __attribute__((unused)), struct mt_event *event)
{
	return emit(event, NULL, MT_LOSS_OTHER);
}

static const struct mt_python_ops ops = { .read = read_word, .view = view, .send = send };

static void begin_generation(void)
{
	__atomic_fetch_add(&generation, MT_GOLDEN_RATIO * MT_SMALLEST_PAGE, __ATOMIC_SEQ_CST);
}

void python_adopt(__u64 found, struct span code)
{
	/* Unmappings are not followed while there is no interpreter. */
	if (!load(interpreter))
		begin_generation();
	evaluators_code = code;
	store(interpreter, found);
}

__u64 python_in(const struct mt_frames *frames)
{
	__u64 found = load(interpreter);
	unsigned int i;

	for (i = 0; found && i < frames->count; i++)
		if (span_holds(&evaluators_code, frames->pc[i]))
			return found;
	return 0;
}

/* It only reads a pthread key. Others' thread states could be freed under a search. */
static inline __u64 this_thread(const struct mt_python_walk *walk)
{
	__u64 (*function)(void) = (void *)(walk->file_start + walk->layout->this_thread);

	return function();
}

/* Only an interpreter that the thread is in cannot be unloaded meanwhile. */
__u32 *python_walk(struct mt_python_walk *walk, struct mt_channel_python *rings, __u64 found,
		   __u64 time)
{
	__u32 *walks = &process->python_walks[load(process->python_side)];

	__atomic_fetch_add(walks, 1, __ATOMIC_SEQ_CST);
	if (!found && !load(process->nr_unloading))
		found = load(interpreter);
	mt_python_begin(walk, channel->python_layouts, found);
	walk->context = (void *)load(generation);
	walk->cache = &rings->cache;
	walk->salt = load(process->salt);
	walk->now = time;
	if (!found || !python_take_frames(walk, this_thread(walk))) {
		python_end_walk(walks);
		return NULL;
	}
	mt_python_take_place(&ops, walk);
	return walks;
}

bool python_describe(const struct mt_python_walk *walk, unsigned int ring, struct mt_event *event)
{
	return mt_python_describe(&ops, walk, ring, MT_PYTHON_TABLE_BYTES, event);
}

void python_end_walk(__u32 *walks)
{
	__atomic_fetch_sub(walks, 1, __ATOMIC_RELEASE);
}

/* It sleeps, so that a walker of lower priority can run. Returns false at @deadline. */
static bool drain_side(unsigned int side, __u64 deadline)
{
	__u32 *walks = &process->python_walks[side];
	__u32 count;

	while ((count = load(*walks))) {
		if (now() > deadline)
			return false;
		store(process->python_side, !side);
		system_call(SYS_futex, (long)walks, FUTEX_WAIT_PRIVATE, count,
			    (long)&(struct timespec){ 0, NAP_NANOSECONDS });
	}
	return true;
}

/*
 * Wait for the walks that have begun. Later ones count on the other side, so they cannot prolong
 * that. A walk that was cancelled or jumped out of never ends, so only one wait for it is in vain.
 */
static void await_walks(void)
{
	__atomic_thread_fence(__ATOMIC_SEQ_CST);
	if (!load(process->python_walks[0]) && !load(process->python_walks[1])) {
		process->has_stuck_walk = false;
	} else if (!process->has_stuck_walk) {
		__u64 deadline = now() + MT_LONGEST_WAIT;

		process->has_stuck_walk = !drain_side(0, deadline) || !drain_side(1, deadline);
	}
}

/*
 * One thread can unmap the frames that another walks: a daemon thread's at the shutdown, or those
 * of a thread state that was lent to it. A later walk sees the shutdown, or finds them popped.
 */
void python_before_unmapping(void)
{
	if (load(interpreter))
		await_walks();
}

void python_forget_pages(void)
{
	if (load(interpreter))
		begin_generation();
}

void python_begin_unloading(void)
{
	__atomic_fetch_add(&process->nr_unloading, 1, __ATOMIC_SEQ_CST);
	await_walks();
}

void python_end_unloading(void)
{
	__atomic_fetch_sub(&process->nr_unloading, 1, __ATOMIC_RELEASE);
}
