// SPDX-License-Identifier: GPL-2.0-or-later
/* Reading a trace, and checking all that base/event.h promises to consumers. */
#include "formats/checkpoint.h"
#include "formats/framing.h"
#include "formats/packed.h"
#include "formats/trace.h"

struct trace_reader {
	struct input *input;
	struct sink *sink;
	struct fxt_record record;
	struct fxt_thread threads[FXT_NR_THREADS];
	u32 defined[MT_NR_TYPES]; /* the last id of each type of definition */
	/* Of our own provider. The records of any other are passed over. */
	bool has_provider, in_provider;
	u32 provider_id;
	bool has_foreign; /* providers or records of another tool */
	bool started, ended; /* it has read the trace record, and the end record */
	u64 time;
	u64 nr_newer; /* records of types that this version does not know */
	struct checksum sum;
	u64 summed_from; /* the offset at which @sum began */
	bool is_stepped; /* through trace_reader_step(), and so gives one event at a time */
	struct unpacker unpacker;
};

/* Ids count from 1. */
static bool is_defined(const struct trace_reader *reader, enum mt_type type, u64 id)
{
	return id && id <= reader->defined[type];
}

static bool is_defined_or_none(const struct trace_reader *reader, enum mt_type type, u64 id)
{
	return id <= reader->defined[type];
}

/* Each check_*() returns what is wrong, or NULL. */
static const char *check_location(const struct trace_reader *reader, const struct mt_event *event)
{
	const struct source_line *lines = event->text[MT_TEXT_LOCATION_LINES].data;
	size_t i, count = event->text[MT_TEXT_LOCATION_LINES].size / sizeof(*lines);

	if (!is_defined(reader, MT_OBJECT, event->arg.location.object))
		return "a location names an undefined object";
	if (!count || count > MAX_INLINE_DEPTH)
		return "a location has no lines, or too many";
	for (i = 0; i < count; i++)
		if (!is_defined(reader, MT_FUNCTION, lines[i].function))
			return "a location names an undefined function";
	return NULL;
}

static const char *check_stack(const struct trace_reader *reader, const struct mt_event *event)
{
	const u32 *locations = event->text[MT_TEXT_STACK_LOCATIONS].data;
	size_t i, count = event->text[MT_TEXT_STACK_LOCATIONS].size / sizeof(*locations);

	if (count > MT_MAX_FRAMES)
		return "a stack has more than 256 frames";
	for (i = 0; i < count; i++)
		if (!is_defined(reader, MT_LOCATION, locations[i]))
			return "a stack names an undefined location";
	return NULL;
}

static const char *check_definition(struct trace_reader *reader, const struct mt_event *event)
{
	u64 id = event->arg.word[0]; /* in every type of definition */

	if (id > MAX_DEFINITIONS)
		return "an id is over the limit of 16,777,216 definitions of a kind";
	if (id != reader->defined[event->type] + 1)
		return "a definition is missing or repeated";
	reader->defined[event->type] = id;
	if (event->type == MT_LOCATION)
		return check_location(reader, event);
	if (event->type == MT_STACK)
		return check_stack(reader, event);
	return NULL;
}

/* Whether the u32 at @offset in each item of the record's first text is a stack. */
static bool lists_stacks(const struct trace_reader *reader, const struct mt_event *event,
			 size_t item_size, size_t offset)
{
	const struct mt_text *items = &event->text[MT_TEXT_SITES];
	size_t at;

	for (at = 0; at + item_size <= items->size; at += item_size)
		if (!is_defined_or_none(reader, MT_STACK,
					*(const u32 *)((const u8 *)items->data + at + offset)))
			return false;
	return true;
}

#define LISTS_STACKS(reader, event, type, member) \
	lists_stacks(reader, event, sizeof(type), offsetof(type, member))

static const char *check_resident(const struct trace_reader *reader, const struct mt_event *event)
{
	if (event->text[MT_TEXT_SITES].size > FXT_MAX_BYTES - MT_FIXED_BYTES)
		return "a resident record is too long";
	if (!LISTS_STACKS(reader, event, struct resident_site, stack))
		return "a resident record names an undefined stack";
	return NULL;
}

static const char *check_kernel_levels(const struct trace_reader *reader,
				       const struct mt_event *event)
{
	const struct kernel_level *levels = event->text[MT_TEXT_SITES].data;
	size_t i;

	for (i = 0; i < event->text[MT_TEXT_SITES].size / sizeof(*levels); i++)
		if (!is_defined_or_none(reader, MT_STACK, levels[i].stack))
			return "a kernel level names an undefined stack";
	return NULL;
}

static bool reach_is_defined(const struct trace_reader *reader, const struct mt_event *event)
{
	if (event->type == MT_POINTER_SCAN)
		return LISTS_STACKS(reader, event, struct lost_site, stack);
	if (event->type == MT_HOLDER)
		return LISTS_STACKS(reader, event, struct held_site, stack) &&
		       LISTS_STACKS(reader, event, struct held_site, from);
	return is_defined_or_none(reader, MT_STACK, event->arg.lost_group.stack) &&
	       is_defined_or_none(reader, MT_STACK, event->arg.lost_group.origin) &&
	       lists_stacks(reader, event, sizeof(u32), 0);
}

static const char *check_saved_sites(const struct trace_reader *reader,
				     const struct mt_event *event)
{
	const u64 *words = event->text[MT_TEXT_SITES].data;
	u64 nr_words = event->text[MT_TEXT_SITES].size / sizeof(u64);
	u64 words_each = event->arg.saved_sites.words_each;
	u64 at;

	if (words_each < sizeof(struct saved_site_key) / sizeof(u64) || words_each > nr_words)
		return "saved sites have an impossible size";
	for (at = 0; at + words_each <= nr_words; at += words_each) {
		const struct saved_site_key *key = (const void *)&words[at];

		if (!is_defined_or_none(reader, MT_STACK, key->stack) ||
		    !is_defined_or_none(reader, MT_POOL, key->pool))
			return "a saved site names an undefined stack or pool";
	}
	return NULL;
}

static const char *check_annotation(const struct trace_reader *reader, const struct mt_event *event)
{
	if (event->type != MT_ARENA_RESET && !is_defined(reader, MT_POOL, event->arg.item.pool))
		return "an event names an undefined pool";
	if (event->text[MT_TEXT_NAME].size > MT_MAX_NAME_BYTES)
		return "an annotation's name is over the limit of 127 bytes";
	return NULL;
}

mt_inline const char *check_call(const struct trace_reader *reader, const struct mt_event *event)
{
	if (!is_defined_or_none(reader, MT_STACK, event->arg.stack))
		return "an event names an undefined stack";
	if (is_heap_call(event->type) && !is_defined_or_none(reader, MT_POOL, event->arg.heap.pool))
		return "an event names an undefined pool";
	if (unlikely(is_annotation(event->type))) {
		const char *problem = check_annotation(reader, event);

		if (problem)
			return problem;
	}
	if (unlikely(event->type == MT_FAILED) && event->text[MT_TEXT_NAME].size > MAX_TEXT_BYTES)
		return "a text is over the limit of 8,000 bytes";
	if (likely(is_within_memory(event)))
		return NULL;
	if (is_mapping_call(event->type))
		return "a mapping lies outside memory";
	return "a block is larger than memory";
}

static bool has_overlong_text(const struct mt_event *event)
{
	unsigned int i;

	for (i = 0; i < mt_layouts[event->type].nr_texts; i++)
		if (event->text[i].size > MAX_TEXT_BYTES)
			return true;
	return false;
}

static const char *check_stackless(struct trace_reader *reader, const struct mt_event *event)
{
	if ((event->type >= MT_RELEASING && event->type <= MT_HOLD) || changes_heap(event->type) ||
	    is_python_record(event->type) || is_kernel_record(event->type))
		return "a record belongs in a ring, not in a file";
	if (event->type == MT_RESIDENT)
		return check_resident(reader, event);
	if (has_overlong_text(event))
		return "a text is over the limit of 8,000 bytes";
	if (is_definition(event->type))
		return check_definition(reader, event);
	if (event->type == MT_RENAME && !is_defined(reader, MT_FUNCTION, event->arg.function.id))
		return "a renamed function is undefined";
	if (event->type == MT_PAGED && !LISTS_STACKS(reader, event, struct paged_site, stack))
		return "a paged record names an undefined stack";
	if (is_reach_record(event->type) && !reach_is_defined(reader, event))
		return "a scan for pointers names an undefined stack";
	if (event->type == MT_KERNEL_LEVELS)
		return check_kernel_levels(reader, event);
	if (event->type == MT_SAVED_SITES)
		return check_saved_sites(reader, event);
	if (event->type == MT_SAVED_POOL && !is_defined(reader, MT_POOL, event->arg.saved_pool.id))
		return "a saved pool is undefined";
	if (is_timeline_record(event->type))
		return check_timeline_record(event, reader->defined[MT_STACK],
					     reader->defined[MT_POOL]);
	return NULL;
}

/* A checksum has the time of the record before it, and a packed one that of its run's start. */
static bool follows_packed_run(const struct trace_reader *reader, const struct mt_event *event)
{
	return event->type == MT_CHECKSUM && reader->unpacker.nr_words;
}

static bool is_in_order(const struct trace_reader *reader, u64 time)
{
	return time >= reader->time && time <= MAX_TIME;
}

static const char *check_event(struct trace_reader *reader, const struct mt_event *event)
{
	if (!is_in_order(reader, event->time))
		return follows_packed_run(reader, event) ? NULL : "a time is out of order";
	reader->time = event->time;
	if (unlikely(!reader->started)) {
		if (event->type != MT_TRACE)
			return "the trace record is missing";
	} else if (unlikely(event->type == MT_TRACE || reader->ended)) {
		return "another recording begins, or this one has ended";
	}
	if (likely(has_stack(event->type)))
		return check_call(reader, event);
	return check_stackless(reader, event);
}

static int take_start(struct trace_reader *reader, const struct mt_event *event)
{
	if (event->arg.trace.schema > MT_SCHEMA_VERSION)
		return fail(
			"%s has schema version %llu and this fxtread reads up to %d; upgrade fxtread",
			reader->input->name, event->arg.trace.schema, MT_SCHEMA_VERSION);
	reader->started = true;
	return 0;
}

static int take_end(struct trace_reader *reader)
{
	if (!checksum_is_empty(&reader->sum))
		return fxt_damaged(reader->input, reader->summed_from,
				   "the last checksum is missing");
	reader->ended = true;
	return 0;
}

static int take_checksum(struct trace_reader *reader, const struct mt_event *event)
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

static void add_to_sum(struct trace_reader *reader, const struct fxt_record *record)
{
	checksum_add(&reader->sum, record->words, record->words + record->count);
}

/* A trace without events says that it is cut short, until its last replacement. */
static int put_unpacked(struct trace_reader *reader, const struct mt_event *event)
{
	if (event->type == MT_NOTICE && event->arg.notice.unless_recording &&
	    reader->input->is_being_recorded)
		return put_notice(reader->sink, event->time, false, STILL_RECORDING);
	return sink_put(reader->sink, event);
}

/* The packed records have been summed, so those within them are not. */
static int take_unpacked(struct trace_reader *reader, u64 offset)
{
	struct mt_event event;

	while (unpacker_next(&reader->unpacker, &event)) {
		const char *problem = check_event(reader, &event);

		if (problem)
			return fxt_damaged(reader->input, offset, problem);
		if (put_unpacked(reader, &event))
			return -1;
		if (reader->is_stepped)
			break;
	}
	return 0;
}

mt_out_of_line int take_packing(struct trace_reader *reader, const struct fxt_record *record,
				const struct mt_event *event)
{
	const char *problem = event->type == MT_PACKED ? unpacker_add(&reader->unpacker, event) :
							 NULL;

	add_to_sum(reader, record);
	if (problem)
		return fxt_damaged(reader->input, record->offset, problem);
	return take_unpacked(reader, record->offset);
}

static int take_event(struct trace_reader *reader, const struct fxt_record *record,
		      const struct mt_event *event)
{
	const char *problem = check_event(reader, event);

	if (unlikely(problem))
		return fxt_damaged(reader->input, record->offset, problem);
	if (unlikely(!has_stack(event->type))) {
		if (event->type == MT_CHECKSUM)
			return take_checksum(reader, event);
		if (is_packing(event))
			return take_packing(reader, record, event);
		if (event->type == MT_TRACE && take_start(reader, event))
			return -1;
		if (event->type == MT_END && take_end(reader))
			return -1;
	}
	add_to_sum(reader, record);
	return sink_put(reader->sink, event);
}

static bool declares_our_provider(const struct fxt_record *record)
{
	struct mt_text name = {
		.data = &record->words[1],
		.size = fxt_bits(record->words[0], FXT_PROVIDER_NAME_SIZE_BITS),
	};

	if (record->count < 1 + fxt_padded_words(name.size))
		return false;
	return texts_equal(name, text_of(PROVIDER_NAME));
}

static void take_metadata(struct trace_reader *reader, const struct fxt_record *record)
{
	unsigned int type = fxt_bits(record->words[0], FXT_METADATA_TYPE_BITS);
	u32 id = fxt_bits(record->words[0], FXT_PROVIDER_ID_BITS);

	if (type == FXT_PROVIDER_SECTION) {
		reader->in_provider = reader->has_provider && id == reader->provider_id;
	} else if (type == FXT_PROVIDER_INFO && declares_our_provider(record)) {
		reader->has_provider = true;
		reader->in_provider = true;
		reader->provider_id = id;
	} else if (type == FXT_PROVIDER_INFO) {
		reader->has_foreign = true;
		reader->in_provider = false;
	}
}

static int skip_other_provider(struct trace_reader *reader, const struct fxt_record *record)
{
	if (reader->has_provider && !reader->started)
		return fxt_damaged(reader->input, record->offset, "the trace record is missing");
	reader->has_foreign = true;
	return 0;
}

/* Of FXT's own records, only these bear on our events, and so only these are summed. */
static void take_thread(struct trace_reader *reader, const struct fxt_record *record)
{
	const u64 *words = record->words;
	unsigned int index = fxt_bits(words[0], FXT_THREAD_INDEX_BITS);

	reader->threads[index] = (struct fxt_thread){ .pid = words[1], .tid = words[2] };
	add_to_sum(reader, record);
}

static int take_record(struct trace_reader *reader, const struct fxt_record *record)
{
	const u64 *words = record->words;
	struct mt_event event;

	if (unlikely(fxt_type(*words) == FXT_METADATA)) {
		take_metadata(reader, record);
		return 0;
	}
	if (unlikely(!reader->in_provider))
		return skip_other_provider(reader, record);

	switch (decode_record(words, reader->threads, &event)) {
	case DECODED_EVENT:
		return take_event(reader, record, &event);
	case DECODED_DAMAGED:
		return fxt_damaged(reader->input, record->offset,
				   "a record's fields do not fit it");
	case DECODED_NEWER:
		reader->nr_newer++;
		add_to_sum(reader, record);
		break;
	case DECODED_FOREIGN:
		if (fxt_type(*words) == FXT_THREAD && record->count >= FXT_THREAD_WORDS)
			take_thread(reader, record);
		break;
	}
	return 0;
}

/* Decode and consume the usual calls that come next, up to any that is wrong or not yet read. */
static size_t read_usual_calls(struct trace_reader *reader, struct mt_event *events)
{
	const u64 *start = (const u64 *)reader->input->data;
	const u64 *end = start + reader->input->size / sizeof(u64);
	struct mt_event *event;
	const u64 *record = start;

	for (event = events; event < events + LOOK_AHEAD; event++) {
		if (record == end || !fxt_fits(record, end) ||
		    !decode_usual(record, reader->threads, event))
			break;
		if (!is_in_order(reader, event->time) || check_call(reader, event))
			break;
		reader->time = event->time;
		record += fxt_words(*record);
	}
	checksum_add(&reader->sum, start, record);
	input_skip(reader->input, (record - start) * sizeof(u64));
	return event - events;
}

/* The quick way, for nearly all records. Whatever stops it is left to take_record(). */
static int take_usual_calls(struct trace_reader *reader, const struct fxt_record *last)
{
	struct mt_event events[LOOK_AHEAD];
	size_t i, count;

	if (!reader->in_provider || !reader->started || reader->ended || last->count != last->size)
		return 0;
	do {
		count = read_usual_calls(reader, events);
		sink_expect(reader->sink, events, count);
		for (i = 0; i < count; i++)
			if (sink_put(reader->sink, &events[i]))
				return -1;
	} while (count == LOOK_AHEAD);
	return 0;
}

/* A trace that was cut before its trace record still gives consumers one. */
static int put_missing_start(struct trace_reader *reader)
{
	struct mt_event start = { .type = MT_TRACE, .arg.trace.schema = MT_SCHEMA_VERSION };

	if (reader->has_foreign)
		return fail(
			"%s is another tool's FXT trace and holds no memory events; \"fxtread dump\" shows its records",
			reader->input->name);
	return sink_put(reader->sink, &start);
}

static int put_newer_notice(struct trace_reader *reader)
{
	autofree char *text =
		format("%llu records of kinds that this fxtread does not know were skipped",
		       reader->nr_newer);

	return put_notice(reader->sink, reader->time, false, text);
}

static int put_cut_notice(struct trace_reader *reader, u64 offset)
{
	autofree char *text =
		format("the trace is cut short at offset %llu, and was read up to there", offset);

	if (reader->input->is_being_recorded)
		return put_notice(reader->sink, reader->time, false, STILL_RECORDING);
	return put_notice(reader->sink, reader->time, true, text);
}

static int finish(struct trace_reader *reader, enum fxt_next next, u64 offset)
{
	if (next == FXT_FAILED)
		return -1;
	if (!reader->started && put_missing_start(reader))
		return -1;
	reader->nr_newer += reader->unpacker.nr_newer;
	if (reader->nr_newer && put_newer_notice(reader))
		return -1;
	if (!reader->ended || next == FXT_CUT)
		return put_cut_notice(reader, offset);
	return 0;
}

struct trace_reader *trace_reader_create(struct input *input, struct sink *sink)
{
	struct trace_reader *reader;

	if (fxt_expect(input))
		return NULL;
	reader = zalloc(sizeof(*reader));
	reader->input = input;
	reader->sink = sink;
	return reader;
}

/* With @once, only one record. Both callers share this loop, so that all it calls is inlined into it. */
static enum trace_step take_records(struct trace_reader *reader, bool once)
{
	struct fxt_record record = reader->record;

	do {
		enum fxt_next next = fxt_next(reader->input, &record);

		if (unlikely(next != FXT_GOT))
			return finish(reader, next, record.offset) ? TRACE_FAILED : TRACE_ENDED;
		if (take_record(reader, &record))
			return TRACE_FAILED;
		if (!once && take_usual_calls(reader, &record))
			return TRACE_FAILED;
	} while (!once);
	reader->record = record;
	return TRACE_GOES_ON;
}

enum trace_step trace_reader_step(struct trace_reader *reader)
{
	reader->is_stepped = true;
	if (unlikely(unpacker_has_more(&reader->unpacker)))
		return take_unpacked(reader, reader->record.offset) ? TRACE_FAILED : TRACE_GOES_ON;
	return take_records(reader, true);
}

int trace_read(struct input *input, struct sink *sink)
{
	autofree struct trace_reader *reader = trace_reader_create(input, sink);

	return reader && take_records(reader, false) == TRACE_ENDED ? 0 : -1;
}
