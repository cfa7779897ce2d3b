// SPDX-License-Identifier: GPL-2.0-or-later OR MIT
/*
 * Reading the thread's Python frames. No read may fault, though the interpreter's state may be
 * half changed or its layout wrong. So each page is tried first, and again after any unmapping.
 */
#include "agent.h"

#define PAGE_CACHE_BITS 10

/* Pages that could be read, each mixed with the generation in which it could. */
static __u64 readable_pages[1 << PAGE_CACHE_BITS];
/* Its low bits are never all clear, so no page matches an empty entry. */
static __u64 generation = MT_GOLDEN_RATIO;

__u64 interpreter;

mt_out_of_line bool try_page(__u64 page, __u64 *entry, __u64 tag)
{
	if (!is_readable(page))
		return false;
	store(*entry, tag);
	return true;
}

mt_inline bool has_page(__u64 address, __u64 walks_generation)
{
	__u64 page = page_of(address), tag = page ^ walks_generation;
	__u64 *entry = &readable_pages[address / PAGE_BYTES % ARRAY_SIZE(readable_pages)];

	return mt_likely(__atomic_load_n(entry, __ATOMIC_RELAXED) == tag) ||
	       try_page(page, entry, tag);
}

/* The callbacks' context is the generation in which the walk began. */
mt_inline bool read_word(void *context, __u64 address, __u64 *word)
{
	if (!has_page(address, (__u64)context))
		return false;
	*word = *(const __u64 *)address;
	return true;
}

/* No text is longer than a page. */
static const void *view(void *context, enum mt_text_position text __attribute__((unused)),
			__u64 address, size_t size)
{
	if (!has_page(address, (__u64)context) || !has_page(address + size - 1, (__u64)context))
		return NULL;
	return (const void *)address;
}

/* Through another ring, for which it may wait, since the thread's own has room for one stack only. */
static bool send(void *context __attribute__((unused)), struct mt_event *event)
{
	return emit(event, NULL, MT_LOSS_OTHER);
}

static const struct mt_python_ops ops = { read_word, view, send };

mt_inline struct mt_python_walk begin(__u64 found)
{
	struct mt_python_walk walk = mt_python_begin(channel->python_layouts, found);

	walk.context = (void *)load(generation);
	return walk;
}

bool python_walk(struct mt_python_walk *walk, struct mt_python_cache *cache)
{
	__u64 found = load(interpreter);
	__u64 (*this_thread)(void);
	__u64 thread;

	if (!found)
		return false;
	*walk = begin(found);
	/* It only reads a pthread key. Others' thread states could be freed under a search. */
	this_thread = (void *)(walk->file_start + walk->layout->this_thread);
	thread = this_thread();
	if (!thread)
		return false;
	walk->cache = cache;
	walk->salt = load(process->salt);
	__atomic_fetch_add(&process->nr_python_walks, 1, __ATOMIC_SEQ_CST);
	if (mt_python_walk(&ops, walk, thread))
		return true;
	python_end_walk();
	return false;
}

bool python_describe(const struct mt_python_walk *walk, unsigned int ring, struct mt_event *event)
{
	return mt_python_describe(&ops, walk, ring, event);
}

void python_end_walk(void)
{
	__atomic_fetch_sub(&process->nr_python_walks, 1, __ATOMIC_RELEASE);
}

/*
 * At its shutdown, the interpreter unmaps the frames of daemon threads that may still run native
 * code. A walk that begins later sees that it is shutting down, and reads no frame.
 */
void python_before_unmapping(void)
{
	__u64 since, found = load(interpreter);
	struct mt_python_walk walk;

	if (!found || !__atomic_load_n(&process->nr_python_walks, __ATOMIC_SEQ_CST))
		return;
	walk = begin(found);
	if (!mt_python_finalizer(&ops, &walk))
		return;
	since = now();
	while (load(process->nr_python_walks) && now() < since + MT_LONGEST_WAIT)
		system_call(SYS_sched_yield, 0, 0, 0, 0);
}

void python_forget_pages(void)
{
	if (load(interpreter))
		__atomic_fetch_add(&generation, MT_GOLDEN_RATIO * PAGE_BYTES, __ATOMIC_SEQ_CST);
}
