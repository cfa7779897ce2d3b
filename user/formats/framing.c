// SPDX-License-Identifier: GPL-2.0-or-later
#include "formats/framing.h"
#include "base/decode.h"

/* An end record has no arguments and no texts. */
#define END_RECORD_BYTES sizeof(struct mt_blob_head)
/*
 * At most this much of a large record is taken at once. The other half of the window
 * keeps the last bytes of the input in view, for ends_with_end_record().
 */
#define MAX_STEP_BYTES (INPUT_WINDOW / 2)

/* Whether the input starts with the magic, or ends within it. */
static bool starts_with_magic(const struct input *input)
{
	static const u64 magic = FXT_MAGIC;

	if (!input->size)
		return input->cut;
	return !memcmp(input->data, &magic, min(input->size, sizeof(magic)));
}

int fxt_expect(struct input *input)
{
	if (input_fill(input, sizeof(u64)))
		return -1;
	if (starts_with_magic(input))
		return 0;
	if (!input->size)
		return fail("%s is empty; if a recording wrote it, look for that one's error",
			    input->name);
	return fail("%s is not a trace: it seems to be %s", input->name, input_guess(input));
}

int fxt_damaged(const struct input *input, u64 offset, const char *problem)
{
	return fail(
		"%s is damaged at offset %llu: %s; to use what comes before, run: %s %s | head -c %llu | fxtread COMMAND -",
		input->name, offset, problem, input->compressed ? "zstdcat" : "cat", input->name,
		offset);
}

static bool ends_with_end_record(const struct input *input)
{
	const u64 header =
		fxt_blob_header(FXT_BLOB_RAW, mt_name_ref(MT_END), END_RECORD_BYTES - sizeof(u64));

	if (input->size < END_RECORD_BYTES)
		return false;
	return !memcmp(input->data + input->size - END_RECORD_BYTES, &header, sizeof(header));
}

/* Have @bytes of the record at @offset in view, or a full window of them. */
static enum fxt_next fill_record(struct input *input, u64 offset, u64 bytes)
{
	size_t wanted = min(bytes, INPUT_WINDOW);

	if (input_fill(input, wanted))
		return FXT_FAILED;
	if (input->size >= wanted)
		return FXT_GOT;
	/* A size that runs past the end looks like a cut, but a cut trace has no end record. */
	if (!ends_with_end_record(input))
		return FXT_CUT;
	fxt_damaged(input, offset, "a record runs past the end of the trace");
	return FXT_FAILED;
}

/* Pass over the part of a large record that was not shown. */
static enum fxt_next skip_rest(struct input *input, const struct fxt_record *record)
{
	u64 left = (record->size - record->count) * sizeof(u64);

	while (left) {
		enum fxt_next result = fill_record(input, record->offset, left);
		size_t step = min(left, MAX_STEP_BYTES);

		if (result != FXT_GOT)
			return result;
		input_skip(input, step);
		left -= step;
	}
	return FXT_GOT;
}

static u64 record_words(u64 header)
{
	if (fxt_type(header) == FXT_LARGE)
		return fxt_bits(header, FXT_LARGE_WORDS_BITS);
	return fxt_words(header);
}

enum fxt_next fxt_next_slowly(struct input *input, struct fxt_record *record)
{
	enum fxt_next result = skip_rest(input, record);

	if (result != FXT_GOT)
		return result;
	*record = (struct fxt_record){ .offset = input->offset };
	if (input_fill(input, sizeof(u64)))
		return FXT_FAILED;
	if (!input->size && !input->cut)
		return FXT_ENDED;
	if (input->size < sizeof(u64))
		return FXT_CUT;

	record->size = record_words(*(const u64 *)input->data);
	if (!record->size) {
		fxt_damaged(input, record->offset, "a record has size 0");
		return FXT_FAILED;
	}
	result = fill_record(input, record->offset, record->size * sizeof(u64));
	if (result != FXT_GOT)
		return result;
	record->words = (const u64 *)input->data;
	record->count = min(record->size, MAX_STEP_BYTES / sizeof(u64));
	input_skip(input, record->count * sizeof(u64));
	return FXT_GOT;
}
