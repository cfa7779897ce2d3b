/* SPDX-License-Identifier: GPL-2.0-or-later OR MIT */
/*
 * Reading the interpreter's memory. Its state may be half changed, or its layout wrong. So each
 * page is tried first, and again after any unmapping that the agent sees.
 */
#ifndef AGENT_STACKS_PYTHON_H
#define AGENT_STACKS_PYTHON_H

#include "../agent.h"

#define PAGE_CACHE_BITS 10

/* Pages that could be read, each mixed with the generation in which it could. */
struct page_set {
	__u64 tags[2]; /* the newer first */
};

#pragma GCC visibility push(hidden)

/* python.c */
extern struct page_set readable_pages[1 << PAGE_CACHE_BITS];
bool try_page(__u64 page, struct page_set *set, __u64 tag);

/* python_memos.c. As mt_python_take_frames(), for a walk whose cache is a ring's. */
bool python_take_frames(struct mt_python_walk *walk, __u64 thread);

#pragma GCC visibility pop

mt_inline bool has_page(__u64 address, __u64 walks_generation)
{
	struct page_set *set =
		&readable_pages[address / MT_SMALLEST_PAGE % ARRAY_SIZE(readable_pages)];
	__u64 page = piece_of(address), tag = page ^ walks_generation;

	return mt_likely(__atomic_load_n(&set->tags[0], __ATOMIC_RELAXED) == tag) ||
	       try_page(page, set, tag);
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
static inline const void *view(void *context, enum mt_text_position text __attribute__((unused)),
			       __u64 address, size_t size)
{
	if (!has_page(address, (__u64)context) || !has_page(address + size - 1, (__u64)context))
		return NULL;
	return (const void *)address;
}

#endif
