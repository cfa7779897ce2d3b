// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/address_set.h"

bool address_set_add(struct address_set *set, u64 address)
{
	u64 number = address / SET_CHUNK_BYTES;
	struct set_chunk *chunk = map_get_pointer(&set->chunks, number);
	size_t bit = address % SET_CHUNK_BYTES / sizeof(u64);
	u64 mask = 1ULL << bit % SET_WORD_BITS, *word;

	if (unlikely(!chunk)) {
		chunk = zalloc(sizeof(*chunk));
		map_set_pointer(&set->chunks, number, chunk);
		vec_push(&set->in_order, (struct set_entry){ number, chunk });
	}
	word = &chunk->bits[bit / SET_WORD_BITS];
	if (*word & mask)
		return false;
	*word |= mask;
	return true;
}

static int compare_entries(const void *left, const void *right)
{
	const struct set_entry *a = left, *b = right;

	return compare(a->number, b->number);
}

size_t address_set_count(struct address_set *set)
{
	size_t word, count = 0;

	vec_sort(&set->in_order, compare_entries);
	vec_for_each(entry, &set->in_order) {
		struct set_chunk *chunk = entry->chunk;

		chunk->before = count;
		for (word = 0; word < SET_CHUNK_WORDS; word++) {
			chunk->within[word] = count - chunk->before;
			count += __builtin_popcountll(chunk->bits[word]);
		}
		entry->through = count;
	}
	return count;
}

void address_set_free(struct address_set *set)
{
	vec_for_each(entry, &set->in_order)
		free(entry->chunk);
	vec_free(&set->in_order);
	map_free(&set->chunks);
}
