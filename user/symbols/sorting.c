// SPDX-License-Identifier: GPL-2.0-or-later
/* A radix sort of the items' numbers, lowest digit first. Each item then moves once. */
#include "symbols/sorting.h"

#define KEY_BITS 64
#define DIGIT_BITS 9
#define NR_DIGITS (1 << DIGIT_BITS)

struct table {
	u8 *items;
	size_t count, item_size;
	u64 *keys; /* by an item's number, which is its place before the sort */
	u32 *order, *spare; /* numbers */
};

static u8 *item_at(const struct table *table, size_t place)
{
	return table->items + place * table->item_size;
}

/* Returns the bits in which keys differ, or 0 if they are in order. */
static u64 read_keys(struct table *table, size_t key_offset)
{
	bool is_sorted = true;
	u64 differing = 0;
	size_t i;

	for (i = 0; i < table->count; i++) {
		memcpy(&table->keys[i], item_at(table, i) + key_offset, sizeof(u64));
		table->order[i] = i;
		differing |= table->keys[i] ^ table->keys[0];
		if (i && table->keys[i] < table->keys[i - 1])
			is_sorted = false;
	}
	return is_sorted ? 0 : differing;
}

static u32 digit_of(u64 key, unsigned int shift)
{
	return (key >> shift) % NR_DIGITS;
}

static void order_by_digit(struct table *table, unsigned int shift)
{
	u32 *from = table->order, *to = table->spare;
	u32 places[NR_DIGITS] = {}, place = 0;
	size_t i;

	for (i = 0; i < table->count; i++)
		places[digit_of(table->keys[i], shift)]++;
	for (i = 0; i < NR_DIGITS; i++) {
		u32 count = places[i];

		places[i] = place;
		place += count;
	}
	for (i = 0; i < table->count; i++) {
		u32 *next = &places[digit_of(table->keys[from[i]], shift)];

		to[*next] = from[i];
		(*next)++;
	}
	table->order = to;
	table->spare = from;
}

/* In place, one cycle of the order at a time: a second array would cost its page faults. */
static void move_items(struct table *table)
{
	autofree u8 *saved = must(malloc(table->item_size));
	size_t first, place, source;

	for (first = 0; first < table->count; first++) {
		if (table->order[first] == first)
			continue;
		memcpy(saved, item_at(table, first), table->item_size);
		for (place = first; table->order[place] != first; place = source) {
			source = table->order[place];
			memcpy(item_at(table, place), item_at(table, source), table->item_size);
			table->order[place] = place;
		}
		memcpy(item_at(table, place), saved, table->item_size);
		table->order[place] = place;
	}
}

void sort_by_key(void *items, size_t count, size_t item_size, size_t key_offset)
{
	struct table table = { .items = items, .count = count, .item_size = item_size };
	unsigned int shift;
	u64 differing;

	if (!count)
		return;
	if (count > UINT32_MAX)
		out_of_memory();
	table.keys = must(reallocarray(NULL, count, sizeof(*table.keys)));
	table.order = must(reallocarray(NULL, count, sizeof(*table.order)));
	table.spare = must(reallocarray(NULL, count, sizeof(*table.spare)));
	differing = read_keys(&table, key_offset);
	for (shift = 0; shift < KEY_BITS; shift += DIGIT_BITS)
		if (digit_of(differing, shift))
			order_by_digit(&table, shift);
	move_items(&table);
	free(table.keys);
	free(table.order);
	free(table.spare);
}
