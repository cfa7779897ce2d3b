/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A set of addresses, to the nearest word below, that tells at once how many come before another. */
#ifndef BASE_ADDRESS_SET_H
#define BASE_ADDRESS_SET_H

#include "base/map.h"

#define SET_WORD_BITS 64
#define SET_CHUNK_WORDS 512
#define SET_CHUNK_BYTES (SET_CHUNK_WORDS * SET_WORD_BITS * sizeof(u64))

struct set_chunk {
	u32 before; /* the members of all lower chunks */
	u16 within[SET_CHUNK_WORDS]; /* likewise, of its lower words */
	u64 bits[SET_CHUNK_WORDS];
};

struct set_entry {
	u64 number;
	struct set_chunk *chunk;
	u32 through; /* the members of this chunk and all lower ones */
};

/* Zeroed is empty. */
struct address_set {
	struct map chunks; /* by number */
	VEC(struct set_entry) in_order;
};

/* Returns false if it was there already. */
bool address_set_add(struct address_set *set, u64 address);
/* After the last addition, and before address_set_rank(). Returns the number of members. */
size_t address_set_count(struct address_set *set);
void address_set_free(struct address_set *set);

static inline void address_set_prefetch(const struct address_set *set, u64 address)
{
	const struct set_chunk *chunk = map_get_pointer(&set->chunks, address / SET_CHUNK_BYTES);
	size_t word = address % SET_CHUNK_BYTES / sizeof(u64) / SET_WORD_BITS;

	if (!chunk)
		return;
	__builtin_prefetch(&chunk->within[word]);
	__builtin_prefetch(&chunk->bits[word]);
}

/* How many members are at most @address. */
static inline u32 address_set_rank(const struct address_set *set, u64 address)
{
	const struct set_chunk *chunk = map_get_pointer(&set->chunks, address / SET_CHUNK_BYTES);
	size_t bit = address % SET_CHUNK_BYTES / sizeof(u64), word = bit / SET_WORD_BITS;
	const struct set_entry *below;

	if (likely(chunk))
		return chunk->before + chunk->within[word] +
		       __builtin_popcountll(chunk->bits[word] << (~bit % SET_WORD_BITS));
	below = vec_floor(&set->in_order, number, address / SET_CHUNK_BYTES);
	return below ? below->through : 0;
}

#endif
