/* SPDX-License-Identifier: GPL-2.0-or-later OR MIT */
/*
 * Remembered stack walks.
 *
 * A walk depends only on where it starts and on the words that it reads. So if
 * those words are still in place, the stack is the same. Checking them takes a
 * load each, and no load waits for another, as each step of a walk must.
 */
#ifndef MEMTRACE_MEMO_H
#define MEMTRACE_MEMO_H

#include <memtrace/unwind.h>

#define MT_MEMO_SETS 64
#define MT_MEMO_WAYS 4
#define MT_MEMO_READS 126
#define MT_MEMO_MAX_OFFSET 0x7fffffff
/* Moves the bits in which stack pointers differ clear of those in which code addresses do. */
#define MT_MEMO_SP_SHIFT 20

struct mt_memo {
	__u64 hash; /* of the stack */
	__u64 bp;
	__u64 interpreter; /* Python's, that the stack passes through, or 0 */
	__u32 reach; /* the highest offset */
	__u16 count; /* more than MT_MEMO_READS if the walk cannot be remembered */
	bool needs_bp; /* a rule used the frame pointer that the walk started with */
	bool has_saved_bp; /* from here on, the frame pointer comes from the stack */
	struct mt_memo_read {
		__u32 offset; /* from the first stack pointer */
		__u64 word;
	} __attribute__((packed)) reads[MT_MEMO_READS];
};

/* Zeroed is empty. It has one user at a time. */
struct mt_memos {
	__u64 keys[MT_MEMO_SETS][MT_MEMO_WAYS];
	unsigned int turn; /* its hash picks the way to replace */
	struct mt_memo memos[MT_MEMO_SETS][MT_MEMO_WAYS];
};

/* Its lowest bit is set, because 0 marks an empty way. */
mt_inline __u64 mt_memo_key(__u64 salt, const struct mt_cursor *start)
{
	__u64 origin = salt + start->interrupted + mt_cursor_link(start) * MT_GOLDEN_RATIO;

	return mt_hash(origin, start->ip ^ start->sp << MT_MEMO_SP_SHIFT) | 1;
}

mt_inline unsigned int mt_memo_set(__u64 key)
{
	return (key >> 1) % MT_MEMO_SETS;
}

/* Returns NULL if none fits. @matches checks a memo's words against the stack at @sp. */
mt_inline const struct mt_memo *mt_memo_recall(const struct mt_memos *memos, __u64 key,
					       const struct mt_cursor *start,
					       bool (*matches)(const struct mt_memo *memo,
							       __u64 sp))
{
	unsigned int way, set = mt_memo_set(key);

	for (way = 0; way < MT_MEMO_WAYS; way++) {
		const struct mt_memo *memo = &memos->memos[set][way];

		if (memos->keys[set][way] == key &&
		    (!memo->needs_bp || memo->bp == start->bp.word) && matches(memo, start->sp))
			return memo;
	}
	return NULL;
}

/* A memo in the making. A walker's callbacks log each rule and each word that it reads. */
struct mt_memo_log {
	struct mt_memo *memo;
	__u64 *key;
	__u64 sp;
	bool needs_registers; /* a rule did, so the walk is to be made again with all of them */
};

mt_inline struct mt_memo_log mt_memo_begin(struct mt_memos *memos, __u64 key,
					   const struct mt_cursor *start)
{
	unsigned int set = mt_memo_set(key), way = mt_hash(0, memos->turn) % MT_MEMO_WAYS;
	struct mt_memo *memo = &memos->memos[set][way];

	memos->turn++;
	memos->keys[set][way] = 0;
	memo->bp = start->bp.word;
	memo->reach = 0;
	memo->count = 0;
	memo->needs_bp = false;
	memo->has_saved_bp = false;
	return (struct mt_memo_log){ memo, &memos->keys[set][way], start->sp };
}

/* The walk depends on more than a memo can check. */
mt_inline void mt_memo_spoil(struct mt_memo_log *log)
{
	log->memo->count = MT_MEMO_READS + 1;
}

mt_inline void mt_memo_log_read(struct mt_memo_log *log, __u64 address, __u64 word)
{
	struct mt_memo *memo = log->memo;
	__u64 offset = address - log->sp;

	if (mt_unlikely(memo->count >= MT_MEMO_READS || offset > MT_MEMO_MAX_OFFSET)) {
		mt_memo_spoil(log);
		return;
	}
	memo->reads[memo->count].offset = offset;
	memo->reads[memo->count].word = word;
	memo->count++;
	if (offset > memo->reach)
		memo->reach = offset;
}

mt_inline void mt_memo_log_rule(struct mt_memo_log *log, struct mt_rule rule)
{
	struct mt_memo *memo = log->memo;

	if (mt_unlikely(mt_uses_bp(rule))) {
		if (!memo->has_saved_bp)
			memo->needs_bp = true;
		if (mt_needs_registers(rule)) {
			log->needs_registers = true;
			mt_memo_spoil(log);
		}
	}
	if (rule.bp && rule.kind != MT_RULE_GUESS)
		memo->has_saved_bp = true;
}

/* A cut stack is not remembered: the page or the rows that it lacked may be there next time. */
mt_inline void mt_memo_end(struct mt_memo_log *log, __u64 key, enum mt_walk_end end, __u64 hash)
{
	log->memo->hash = hash;
	if (end == MT_WALK_WHOLE && log->memo->count <= MT_MEMO_READS)
		*log->key = key;
}

#endif
