// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/map.h"

static void grow(struct map *map)
{
	struct map old = *map;

	map->capacity = old.capacity ? 2 * old.capacity : 8;
	map->slots = zalloc(map->capacity * sizeof(*map->slots));
	map_for_each(entry, &old)
		*map_slot(map, entry->key) = *entry;
	free(old.slots);
}

void map_set(struct map *map, u64 key, u64 value)
{
	struct map_entry *slot;

	if (3 * map->count >= 2 * map->capacity)
		grow(map);
	slot = map_slot(map, key);
	map->count += !slot->value;
	slot->key = key;
	slot->value = value;
}

void map_remove(struct map *map, u64 key)
{
	struct map_entry moved;
	size_t i;

	if (!map_get(map, key))
		return;
	i = map_slot(map, key) - map->slots;
	map->slots[i].value = 0;
	map->count--;
	/* The rest of the run may have been found only through that slot. */
	while (i = (i + 1) & (map->capacity - 1), map->slots[i].value) {
		moved = map->slots[i];
		map->slots[i].value = 0;
		*map_slot(map, moved.key) = moved;
	}
}

void map_free(struct map *map)
{
	free(map->slots);
	*map = (struct map){};
}

static u64 hash_bytes(const u8 *bytes, size_t size)
{
	u64 word, hash = size;

	for (; size >= sizeof(word); size -= sizeof(word), bytes += sizeof(word)) {
		memcpy(&word, bytes, sizeof(word));
		hash = mt_hash(hash, word);
	}
	for (word = 0; size; size--)
		word = word << 8 | *bytes++;
	return mt_hash(hash, word);
}

struct mt_text interned(const struct intern *table, u32 id)
{
	const struct intern_entry *entry = &table->entries.at[id - 1];

	return (struct mt_text){ table->words.at + entry->offset, entry->size };
}

static u32 search(const struct intern *table, u32 id, const void *data, size_t size)
{
	while (id && (interned(table, id).size != size ||
		      (size && memcmp(interned(table, id).data, data, size) != 0)))
		id = table->entries.at[id - 1].next;
	return id;
}

u32 intern_find(const struct intern *table, const void *data, size_t size)
{
	return search(table, map_get(&table->newest, hash_bytes(data, size)), data, size);
}

u32 intern(struct intern *table, const void *data, size_t size, bool *added)
{
	u64 *copy, hash = hash_bytes(data, size);
	u32 newest = map_get(&table->newest, hash), id = search(table, newest, data, size);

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
