// SPDX-License-Identifier: GPL-2.0-or-later
/* Reading a trace, and checking all that base/event.h promises to consumers. */
#include "formats/framing.h"
#include "formats/trace.h"

struct reader {
	struct input *input;
	struct sink *sink;
	struct fxt_thread threads[FXT_NR_THREADS];
	u32 defined[MT_NR_TYPES];
	bool has_provider, in_provider; /* ours; the records of others are passed over */
	u32 provider;
	bool started, ended;
	bool has_foreign;
	u64 time;
	u64 newer;
	struct checksum sum;
	u64 summed_from;
};

static bool is_defined(const struct reader *reader, enum mt_type type, u64 id)
{
	return id - 1 < reader->defined[type];
}

static const char *check_location(const struct reader *reader, const struct mt_event *event)
{
	const struct source_line *lines = event->text[0].data;
	size_t i, count = event->text[0].size / sizeof(*lines);

	if (!is_defined(reader, MT_OBJECT, event->arg.location.object))
		return "a location names an undefined object";
	if (!count || count > MAX_INLINE_DEPTH)
		return "a location has no lines, or too many";
	for (i = 0; i < count; i++)
		if (!is_defined(reader, MT_FUNCTION, lines[i].function))
			return "a location names an undefined function";
	return NULL;
}

static const char *check_stack(const struct reader *reader, const struct mt_event *event)
{
	const u32 *locations = event->text[0].data;
	size_t i, count = event->text[0].size / sizeof(*locations);

	if (count > MT_MAX_FRAMES)
		return "a stack has more than 256 frames";
	for (i = 0; i < count; i++)
		if (!is_defined(reader, MT_LOCATION, locations[i]))
			return "a stack names an undefined location";
	return NULL;
}

static const char *check_definition(struct reader *reader, const struct mt_event *event)
{
	u64 id = event->arg.word[0];

	if (id > MAX_DEFINITIONS)
		return "an id is over the limit of 16,777,216 definitions of a kind";
	if (id != ++reader->defined[event->type])
		return "a definition is missing or repeated";
	if (event->type == MT_LOCATION)
		return check_location(reader, event);
	return event->type == MT_STACK ? check_stack(reader, event) : NULL;
}

static const char *check_resident(const struct reader *reader, const struct mt_event *event)
{
	const struct resident_site *sites = event->text[0].data;
	size_t i;

	for (i = 0; i < event->text[0].size / sizeof(*sites); i++)
		if (sites[i].stack > reader->defined[MT_STACK])
			return "a resident record names an undefined stack";
	return NULL;
}

static const char *check_saved_sites(const struct reader *reader, const struct mt_event *event)
{
	u64 words = event->arg.saved_sites.words_each, total = event->text[0].size / sizeof(u64),
	    at;

	if (words < sizeof(struct saved_site_key) / sizeof(u64) || words > total)
		return "saved sites have an impossible size";
	for (at = 0; at + words <= total; at += words) {
		const struct saved_site_key *key =
			(const void *)((const u64 *)event->text[0].data + at);

		if (key->stack > reader->defined[MT_STACK] || key->pool > reader->defined[MT_POOL])
			return "a saved site names an undefined stack or pool";
	}
	return NULL;
}

static const char *check_call(const struct reader *reader, const struct mt_event *event)
{
	const union mt_args *arg = &event->arg;

	if (arg->stack > reader->defined[MT_STACK])
		return "an event names an undefined stack";
	if (is_heap_call(event->type) && arg->heap.pool > reader->defined[MT_POOL])
		return "an event names an undefined pool";
	if (unlikely(is_annotation(event->type)) && event->type != MT_ARENA_RESET &&
	    !is_defined(reader, MT_POOL, arg->item.pool))
		return "an event names an undefined pool";
	if (unlikely(is_annotation(event->type)) && event->text[0].size > MT_MAX_NAME_BYTES)
		return "an annotation's name is over the limit of 127 bytes";
	if (likely(is_within_memory(event)))
		return NULL;
	return is_mapping_call(event->type) ? "a mapping lies outside memory" :
					      "a block is larger than memory";
}

/* Returns what is wrong, or NULL. */
static const char *check(struct reader *reader, const struct mt_event *event)
{
	unsigned int i;

	if (event->time < reader->time || event->time > MAX_TIME)
		return "a time is out of order";
	reader->time = event->time;
	if (unlikely(reader->started == (event->type == MT_TRACE) || reader->ended))
		return reader->started ? "another recording begins, or this one has ended" :
					 "the trace record is missing";
	if (likely(has_stack(event->type)))
		return check_call(reader, event);

	if (event->type >= MT_RELEASING && event->type <= MT_HOLD)
		return "a record belongs in a ring, not in a file";
	for (i = 0; event->type != MT_RESIDENT && i < mt_layouts[event->type].nr_texts; i++)
		if (event->text[i].size > MAX_TEXT_BYTES)
			return "a text is over the limit of 8,000 bytes";
	if (is_definition(event->type))
		return check_definition(reader, event);
	if (event->type == MT_SAVED_SITES)
		return check_saved_sites(reader, event);
	if (event->type == MT_SAVED_POOL && !is_defined(reader, MT_POOL, event->arg.saved_pool.id))
		return "a saved pool is undefined";
	if (event->type == MT_RESIDENT && event->text[0].size > FXT_MAX_BYTES - MT_FIXED_BYTES)
		return "a resident record is too long";
	return event->type == MT_RESIDENT ? check_resident(reader, event) : NULL;
}

static int verify_sum(struct reader *reader, const struct mt_event *event)
{
	autofree char *problem = NULL;

	if (checksum_take(&reader->sum) == event->arg.checksum.sum) {
		reader->summed_from = reader->input->offset;
		return 0;
	}
	problem = format("the checksum of the bytes from there to offset %llu is wrong",
			 reader->input->offset);
	return fxt_damaged(reader->input, reader->summed_from, problem);
}

static int take_event(struct reader *reader, const struct fxt_record *record,
		      const struct mt_event *event)
{
	const char *problem = check(reader, event);

	if (unlikely(problem))
		return fxt_damaged(reader->input, record->offset, problem);
	if (unlikely(event->type >= MT_TRACE)) {
		if (event->type == MT_CHECKSUM)
			return verify_sum(reader, event);
		if (event->type == MT_TRACE && event->arg.trace.schema > MT_SCHEMA_VERSION)
			return fail(
				"%s has schema version %llu and this fxtread reads up to %d; upgrade fxtread",
				reader->input->name, event->arg.trace.schema, MT_SCHEMA_VERSION);
		if (event->type == MT_END && (reader->sum.low || reader->sum.high))
			return fxt_damaged(reader->input, reader->summed_from,
					   "the last checksum is missing");
		reader->started = true;
		reader->ended = event->type == MT_END;
	}
	checksum_add(&reader->sum, record->words, record->words + record->count);
	return sink_put(reader->sink, event);
}

static void switch_provider(struct reader *reader, const struct fxt_record *record)
{
	u64 header = record->words[0];
	u32 id = fxt_bits(header, 20, 51);

	if (fxt_bits(header, 16, 19) == FXT_PROVIDER_INFO) {
		reader->in_provider = record->count >= 2 && fxt_bits(header, 52, 59) == 8 &&
				      !memcmp(&record->words[1], "memtrace", 8);
		if (reader->in_provider) {
			reader->has_provider = true;
			reader->provider = id;
		}
		reader->has_foreign |= !reader->in_provider;
	} else if (fxt_bits(header, 16, 19) == FXT_PROVIDER_SECTION) {
		reader->in_provider = reader->has_provider && id == reader->provider;
	}
}

static int take_record(struct reader *reader, const struct fxt_record *record)
{
	const u64 *words = record->words;
	struct mt_event event;

	if (unlikely(fxt_type(*words) == FXT_METADATA)) {
		switch_provider(reader, record);
		return 0;
	}
	if (unlikely(!reader->in_provider)) {
		if (reader->has_provider && !reader->started)
			return fxt_damaged(reader->input, record->offset,
					   "the trace record is missing");
		reader->has_foreign = true;
		return 0;
	}
	switch (decode_record(words, reader->threads, &event)) {
	case DECODED_EVENT:
		return take_event(reader, record, &event);
	case DECODED_DAMAGED:
		return fxt_damaged(reader->input, record->offset,
				   "a record's fields do not fit it");
	case DECODED_NEWER:
		reader->newer++;
		break;
	case DECODED_FOREIGN:
		if (fxt_type(*words) != FXT_THREAD || record->count < 3)
			return 0;
		reader->threads[fxt_bits(*words, 16, 23)] =
			(struct fxt_thread){ words[1], words[2] };
	}
	checksum_add(&reader->sum, words, words + record->count);
	return 0;
}

static int conclude(struct reader *reader, enum fxt_next next, u64 offset)
{
	struct mt_event start = { .type = MT_TRACE, .arg.trace.schema = MT_SCHEMA_VERSION };
	autofree char *newer = NULL, *cut = NULL;

	if (!reader->started && reader->has_foreign)
		return fail(
			"%s is another tool's FXT trace and holds no memory events; \"fxtread dump\" shows its records",
			reader->input->name);
	if (!reader->started && sink_put(reader->sink, &start))
		return -1;
	newer = format("%llu records of kinds that this fxtread does not know were skipped",
		       reader->newer);
	if (reader->newer && put_notice(reader->sink, reader->time, false, newer))
		return -1;
	if (reader->ended && next == FXT_ENDED)
		return 0;
	cut = format("the trace is cut short at offset %llu, and was read up to there", offset);
	return put_notice(reader->sink, reader->time, true, cut);
}

int trace_read(struct input *input, struct sink *sink)
{
	autofree struct reader *reader = zalloc(sizeof(*reader));
	struct fxt_record record = {};
	enum fxt_next next;

	reader->input = input;
	reader->sink = sink;
	if (fxt_expect(input))
		return -1;
	while ((next = fxt_next(input, &record)) == FXT_GOT)
		if (take_record(reader, &record))
			return -1;
	return next == FXT_FAILED ? -1 : conclude(reader, next, record.offset);
}
