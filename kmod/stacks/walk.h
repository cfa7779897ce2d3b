/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Between the walk of native frames and that of Python's. Page faults are disabled throughout. */
#ifndef MT_WALK_H
#define MT_WALK_H

#include <memtrace/encode.h>
#include <memtrace/python/walk.h>

#include "stacks/stacks.h"

#define MT_RULE_CACHE_BITS 12
#define MT_PYTHON_HINTS 256

struct mt_cached_rule {
	u64 key;
	struct mt_rule rule;
	u64 interpreter; /* if the code is an interpreter's */
};

struct mt_python_buffers {
	struct mt_python_cache cache;
	/* Where a thread's state was last found. */
	struct mt_python_hint {
		u64 owner, thread;
	} hints[MT_PYTHON_HINTS];
	u8 texts[MT_MAX_TEXTS][MT_PYTHON_PIECE_BYTES];
};

struct mt_stack_cache {
	struct mt_frames frames;
	struct mt_memos memos;
	struct mt_cached_rule rules[1 << MT_RULE_CACHE_BITS];
	u64 hashes[MT_STACK_SLOTS]; /* of the stack that the reader has in each slot */
	struct mt_register others[MT_NR_REGISTERS];
	u64 copy[MT_MAX_COPY_BYTES / sizeof(u64)];
	struct mt_copied_state copied_state;
	struct mt_python_buffers python;
};

struct mt_walk {
	struct mt_objects *objects;
	struct mt_stack_cache *cache;
	struct mt_ring *ring;
	const struct mt_event *owner;
	u64 salt;
	struct mt_memo_log log;
	/* Results. */
	u64 hash;
	u64 interpreter; /* that the stack passes through, or may do so where it is cut; or 0 */
};

static inline struct mt_event mt_owned_event(const struct mt_walk *walk, enum mt_type type)
{
	return (struct mt_event){ .type = type, .pid = walk->owner->pid, .tid = walk->owner->tid };
}

static inline bool mt_reader_has_stack(const struct mt_stack_cache *cache, u64 hash)
{
	return cache->hashes[hash % MT_STACK_SLOTS] == hash;
}

/* python.c. Returns the id of the stack with current's Python frames in it, or else @native_id. */
u64 mt_python_write(const struct mt_walk *walk, u64 native_id);

#endif
