// SPDX-License-Identifier: GPL-2.0-or-later OR MIT
/*
 * Reading the thread's Python frames. The interpreter's state may be half changed, or its layout
 * wrong. So each page is tried first, and again after any unmapping that the agent sees.
 */
#include "../agent.h"

#include <linux/futex.h>

#define PAGE_CACHE_BITS 10
#define NAP_NANOSECONDS 10000

/* Pages that could be read, each mixed with the generation in which it could. */
static struct page_set {
	__u64 tags[2]; /* the newer first */
} readable_pages[1 << PAGE_CACHE_BITS];
/* Its low bits are never all clear, so no page matches an empty entry. */
static __u64 generation = MT_GOLDEN_RATIO;

/* The last that a stack has passed through, and the mapping that has its evaluator. */
__u64 interpreter;
static struct span evaluators_code;

mt_out_of_line bool try_page(__u64 page, struct page_set *set, __u64 tag)
{
	if (load(set->tags[1]) == tag)
		return true;
	if (!is_readable(page))
		return false;
	store(set->tags[1], load(set->tags[0]));
	store(set->tags[0], tag);
	return true;
}

mt_inline bool has_page(__u64 address, __u64 walks_generation)
{
	struct page_set *set = &readable_pages[address / PAGE_BYTES % ARRAY_SIZE(readable_pages)];
	__u64 page = page_of(address), tag = page ^ walks_generation;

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

struct memo_log {
	struct mt_code_memo *memo;
	void *generation;
	size_t count;
	bool has_failed;
};

static bool read_and_log(void *context, __u64 address, __u64 *word)
{
	struct memo_log *log = context;

	if (!read_word(log->generation, address, word)) {
		log->has_failed = true;
		return false;
	}
	if (log->count < MT_PYTHON_GLANCE_READS) {
		log->memo->reads[log->count].address = address;
		log->memo->reads[log->count].word = *word;
	}
	log->count++;
	return true;
}

mt_out_of_line __u64 remember_glance(const struct mt_python_walk *walk, __u64 code,
				     struct mt_code_memo *memo, __u64 tag)
{
	static const struct mt_python_ops logging = { .read = read_and_log };
	struct memo_log log = { memo, walk->context };
	struct mt_python_walk logged = *walk;
	__u64 glance;

	memo->tag = 0;
	logged.context = &log;
	glance = mt_python_glance(&logging, &logged, code);
	memo->glance = glance;
	memo->count = log.count;
	if (glance && !log.has_failed && log.count <= MT_PYTHON_GLANCE_READS)
		memo->tag = tag;
	return glance;
}

/* It stops at the first word that differs, so it only reads where a live object still leads. */
mt_inline bool memo_holds(const struct mt_code_memo *memo)
{
	size_t i, count = memo->count;

#pragma GCC unroll 4
	for (i = 0; i < count; i++)
		if (mt_unlikely(*(const __u64 *)memo->reads[i].address != memo->reads[i].word))
			return false;
	return true;
}

mt_inline __u64 glance_by_memo(const struct mt_python_walk *walk, __u64 code)
{
	struct mt_channel_python *rings = (void *)walk->cache;
	struct mt_code_memo *memo = &rings->memos[mt_hash_to_bits(code, MT_CHANNEL_CODE_MEMO_BITS)];
	__u64 tag = code ^ walk->salt ^ (__u64)walk->context;

	if (mt_likely(memo->tag == tag && memo_holds(memo)))
		return memo->glance;
	return remember_glance(walk, code, memo, tag);
}

mt_out_of_line __u64 key(const struct mt_python_walk *walk, __u64 code)
{
	static const struct mt_python_ops reading = { .read = read_word, .view = view };

	return mt_python_key(&reading, walk, code);
}

static const struct mt_python_ops ops = { read_word, view, glance_by_memo, key, send };

static void begin_generation(void)
{
	__atomic_fetch_add(&generation, MT_GOLDEN_RATIO * PAGE_BYTES, __ATOMIC_SEQ_CST);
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
	if (found && mt_python_walk(&ops, walk, this_thread(walk)))
		return walks;
	python_end_walk(walks);
	return NULL;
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
