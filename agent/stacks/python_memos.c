// SPDX-License-Identifier: GPL-2.0-or-later OR MIT
/*
 * Remembered readings of Python's frames and code objects. As with a native stack, a reading
 * depends only on the words that it read, and checking those is quicker than following them.
 */
#include "python.h"

/* The context of a reading that is to be remembered. */
struct memo_log {
	void *generation;
	struct mt_word_read *next, *end;
	bool is_spoilt; /* by a word that could not be read, or had no room */
};

mt_inline void log_reads(struct memo_log *log, const struct mt_word_read *reads, size_t count)
{
	struct mt_word_read *next = log->next;
	size_t i;

	if (mt_unlikely(next + count > log->end)) {
		log->is_spoilt = true;
		return;
	}
	for (i = 0; i < count; i++)
		next[i] = reads[i];
	log->next = next + count;
}

mt_inline bool read_and_log(void *context, __u64 address, __u64 *word)
{
	struct memo_log *log = context;

	if (!read_word(log->generation, address, word)) {
		log->is_spoilt = true;
		return false;
	}
	log_reads(log, &(struct mt_word_read){ address, *word }, 1);
	return true;
}

/* It stops at the first word that differs, so it only reads where a live object still leads. */
mt_inline bool words_hold(const struct mt_word_read *reads, size_t count)
{
	size_t i;

#pragma GCC unroll 4
	for (i = 0; i < count; i++)
		if (mt_unlikely(*(const __u64 *)reads[i].address != reads[i].word))
			return false;
	return true;
}

mt_out_of_line void remember_glance(const struct mt_python_walk *walk, __u64 code,
				    struct mt_code_memo *memo, __u64 tag)
{
	static const struct mt_python_ops logging = { .read = read_and_log };
	struct memo_log *walks_log = walk->context;
	struct memo_log log = { walks_log->generation, memo->reads,
				memo->reads + ARRAY_SIZE(memo->reads) };
	struct mt_python_walk logged = *walk;

	memo->tag = 0;
	logged.context = &log;
	memo->glance = mt_python_glance(&logging, &logged, code);
	memo->count = log.next - memo->reads;
	if (memo->glance && !log.is_spoilt)
		memo->tag = tag;
	else
		walks_log->is_spoilt = true;
}

mt_inline __u64 glance_by_memo(const struct mt_python_walk *walk, __u64 code)
{
	struct mt_channel_python *rings = (void *)walk->cache;
	struct mt_code_memo *memo = &rings->memos[mt_hash_to_bits(code, MT_CHANNEL_CODE_MEMO_BITS)];
	struct memo_log *log = walk->context;
	__u64 tag = code ^ walk->salt ^ (__u64)log->generation;

	if (mt_unlikely(memo->tag != tag || !words_hold(memo->reads, memo->count)))
		remember_glance(walk, code, memo, tag);
	log_reads(log, memo->reads, memo->count);
	return memo->glance;
}

/* What it reads is not logged: a walk's memo expires with its oldest key. */
mt_out_of_line __u64 key(const struct mt_python_walk *logged, __u64 code)
{
	static const struct mt_python_ops reading = { .read = read_word, .view = view };
	const struct memo_log *log = logged->context;
	struct mt_python_walk walk = *logged;

	walk.context = log->generation;
	return mt_python_key(&reading, &walk, code);
}

mt_out_of_line bool remember_frames(struct mt_python_walk *walk, __u64 thread,
				    struct mt_walk_memo *memo, __u64 tag)
{
	static const struct mt_python_ops logging = { .read = read_and_log,
						      .glance = glance_by_memo,
						      .key = key };
	struct memo_log log = { walk->context, memo->reads, memo->reads + ARRAY_SIZE(memo->reads) };
	bool has_frames;

	memo->tag = 0;
	walk->context = &log;
	has_frames = mt_python_take_frames(&logging, walk, thread);
	walk->context = log.generation;
	if (!has_frames || walk->cut || log.is_spoilt)
		return has_frames;
	memo->expiry = walk->oldest_key + MT_PYTHON_KEY_LIFE;
	memo->innermost = walk->innermost;
	memo->hash = walk->hash;
	memo->nr_frames = walk->count;
	memo->count = log.next - memo->reads;
	memo->tag = tag;
	return true;
}

bool python_take_frames(struct mt_python_walk *walk, __u64 thread)
{
	struct mt_channel_python *rings = (void *)walk->cache;
	struct mt_walk_memo *memo = &rings->last_walk;
	__u64 tag = mt_hash(walk->salt ^ (__u64)walk->context, thread) ^ walk->file_start;

	if (memo->tag != tag || walk->now > memo->expiry || !words_hold(memo->reads, memo->count))
		return remember_frames(walk, thread, memo, tag);
	walk->innermost = memo->innermost;
	walk->hash = memo->hash;
	walk->count = memo->nr_frames;
	walk->cut = false;
	return true;
}
