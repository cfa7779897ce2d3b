// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/map.h"
#include "base/text.h"

#include <limits.h>

#define FIRST_CAPACITY 8

static bool is_two_thirds_full(const struct map *map)
{
	return 3 * map->count >= 2 * map->capacity;
}

static void grow(struct map *map)
{
	struct map old = *map;

	map->capacity = old.capacity ? 2 * old.capacity : FIRST_CAPACITY;
	map->slots = zalloc(map->capacity * sizeof(*map->slots));
	map_for_each(entry, &old)
		*map_slot(map, entry->key) = *entry;
	free(old.slots);
}

void map_set(struct map *map, u64 key, u64 value)
{
	struct map_entry *slot;

	if (is_two_thirds_full(map))
		grow(map);
	slot = map_slot(map, key);
	if (!slot->value)
		map->count++;
	slot->key = key;
	slot->value = value;
}

void map_remove(struct map *map, u64 key)
{
	size_t i, mask = map->capacity - 1;

	if (!map_get(map, key))
		return;
	i = map_slot(map, key) - map->slots;
	map->slots[i].value = 0;
	map->count--;
	/* A search stops at an empty slot, so the entries that follow this one are placed anew. */
	for (i = (i + 1) & mask; map->slots[i].value; i = (i + 1) & mask) {
		struct map_entry moved = map->slots[i];

		map->slots[i].value = 0;
		*map_slot(map, moved.key) = moved;
	}
}

void map_free(struct map *map)
{
	free(map->slots);
	*map = (struct map){};
}

u64 hash_bytes(const void *data, size_t size)
{
	const u8 *bytes = data;
	u64 word, hash = size, tail = 0;
	size_t at;

	for (at = 0; size - at >= sizeof(word); at += sizeof(word)) {
		memcpy(&word, bytes + at, sizeof(word));
		hash = mt_hash(hash, word);
	}
	for (; at < size; at++)
		tail = tail << CHAR_BIT | bytes[at];
	return mt_hash(hash, tail);
}

struct mt_text interned(const struct intern *table, u32 id)
{
	const struct intern_entry *entry = &table->entries.at[id - 1];

	return (struct mt_text){ table->words.at + entry->offset, entry->size };
}

/* Follow the chain of entries with one hash, from @id. */
static u32 search(const struct intern *table, u32 id, const void *data, size_t size)
{
	while (id && !texts_equal(interned(table, id), (struct mt_text){ data, size }))
		id = table->entries.at[id - 1].next;
	return id;
}

u32 intern_find(const struct intern *table, const void *data, size_t size)
{
	return search(table, map_get(&table->newest, hash_bytes(data, size)), data, size);
}

u32 intern(struct intern *table, const void *data, size_t size, bool *added)
{
	u64 hash = hash_bytes(data, size);
	u32 newest = map_get(&table->newest, hash);
	u32 id = search(table, newest, data, size);
	u64 *copy;

	if (added)
		*added = !id;
	if (id)
		return id;

	vec_push(&table->entries, (struct intern_entry){ table->words.count, size, newest });
	copy = vec_extend(&table->words, size / sizeof(u64) + 1);
	if (size)
		memcpy(copy, data, size);
	map_set(&table->newest, hash, table->entries.count);
	return table->entries.count;
}

void intern_free(struct intern *table)
{
	map_free(&table->newest);
	vec_free(&table->entries);
	vec_free(&table->words);
}
