// SPDX-License-Identifier: GPL-2.0-or-later
#include "formats/dump/fxt_fields.h"
#include "base/text.h"
#include "formats/framing.h"

static void free_pointers(struct map *map)
{
	map_for_each(entry, map)
		free(entry->pointer);
	map_free(map);
}

static void reset_provider(struct fxt_provider *provider)
{
	free_pointers(&provider->strings);
	free_pointers(&provider->threads);
	provider->ticks_per_second = SECOND;
}

struct fxt_provider *fxt_provider(struct fxt_providers *providers, u32 id)
{
	struct fxt_provider *provider = map_get_pointer(&providers->by_id, id);

	if (!provider) {
		provider = zalloc(sizeof(*provider));
		reset_provider(provider);
		map_set_pointer(&providers->by_id, id, provider);
	}
	return provider;
}

struct fxt_provider *fxt_declare_provider(struct fxt_providers *providers, u32 id,
					  struct mt_text name)
{
	struct fxt_provider *provider = fxt_provider(providers, id);

	reset_provider(provider);
	provider->is_memtrace = texts_equal(name, text_of(PROVIDER_NAME));
	return provider;
}

void fxt_providers_free(struct fxt_providers *providers)
{
	map_for_each(entry, &providers->by_id)
		reset_provider(entry->pointer);
	free_pointers(&providers->by_id);
}

static void *replace_entry(struct map *table, unsigned int index, size_t size)
{
	void *entry = zalloc(size);

	free(map_get_pointer(table, index));
	map_set_pointer(table, index, entry);
	return entry;
}

void fxt_define_string(struct fxt_provider *provider, unsigned int index, struct mt_text text)
{
	struct mt_text *entry = replace_entry(&provider->strings, index, sizeof(text) + text.size);
	void *bytes = entry + 1;

	memcpy(bytes, text.data, text.size);
	*entry = (struct mt_text){ bytes, text.size };
}

void fxt_define_thread(struct fxt_provider *provider, unsigned int index, struct fxt_ids ids)
{
	struct fxt_ids *entry = replace_entry(&provider->threads, index, sizeof(ids));

	*entry = ids;
}

bool fxt_nanoseconds(const struct fxt_provider *provider, u64 ticks, u64 *nanoseconds)
{
	unsigned __int128 wide;

	if (!provider->ticks_per_second)
		return false;
	wide = (unsigned __int128)ticks * SECOND / provider->ticks_per_second;
	*nanoseconds = wide;
	return wide <= UINT64_MAX;
}

/* Returns NULL if there are not that many. */
static const u64 *take_words(struct fxt_fields *fields, size_t count)
{
	const u64 *words = fields->next;

	if (count > (size_t)(fields->end - words))
		fields->overrun = true;
	if (fields->overrun)
		return NULL;
	fields->next += count;
	return words;
}

u64 fxt_take_word(struct fxt_fields *fields)
{
	const u64 *word = take_words(fields, 1);

	return word ? *word : 0;
}

struct mt_text fxt_take_bytes(struct fxt_fields *fields, size_t size)
{
	const u64 *words = take_words(fields, fxt_padded_words(size));

	return words ? (struct mt_text){ words, size } : (struct mt_text){ "", 0 };
}

struct mt_text fxt_take_string(struct fxt_fields *fields, unsigned int ref)
{
	const struct mt_text *entry;

	if (!ref || ref & FXT_INLINE_STRING)
		return fxt_take_bytes(fields, ref & ~FXT_INLINE_STRING);
	entry = map_get_pointer(&fields->provider->strings, ref);
	return entry ? *entry : (struct mt_text){};
}

bool fxt_take_thread(struct fxt_fields *fields, unsigned int ref, struct fxt_ids *ids)
{
	const struct fxt_ids *entry;

	if (ref == FXT_INLINE_THREAD) {
		ids->pid = fxt_take_word(fields);
		ids->tid = fxt_take_word(fields);
		return true;
	}
	entry = map_get_pointer(&fields->provider->threads, ref);
	if (!entry)
		return false;
	*ids = *entry;
	return true;
}

struct fxt_fields fxt_take_argument(struct fxt_fields *fields)
{
	const u64 *start = fields->next;
	size_t count = start < fields->end ? fxt_words(*start) : 0;

	if (!count)
		fields->overrun = true;
	take_words(fields, count);
	return (struct fxt_fields){
		.provider = fields->provider,
		.next = start,
		.end = fields->next,
		.overrun = fields->overrun,
	};
}
