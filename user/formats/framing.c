// SPDX-License-Identifier: GPL-2.0-or-later
#include "formats/framing.h"

#include <memtrace/schema.h>

/* Whether the input starts with the magic, or ends within it. */
static bool fxt_recognize(const struct input *input)
{
	static const u64 magic = FXT_MAGIC;

	return input->size ? !memcmp(input->data, &magic, min(input->size, sizeof(magic))) :
			     input->cut;
}

int fxt_expect(struct input *input)
{
	if (input_fill(input, sizeof(u64)))
		return -1;
	if (fxt_recognize(input))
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

/* A size that runs past the end looks like a cut, but a cut trace has no end record. */
static enum fxt_next cut_or_damaged(struct input *input, u64 offset)
{
	const u64 end = fxt_blob_header(FXT_BLOB_RAW, mt_name_ref(MT_END), 3 * sizeof(u64));

	if (input->size >= 4 * sizeof(u64) &&
	    !memcmp(input->data + input->size - 4 * sizeof(u64), &end, sizeof(end)))
		return fxt_damaged(input, offset, "a record runs past the end of the trace");
	return FXT_CUT;
}

/* Pass over the part of a large record that was not shown. */
static enum fxt_next skip_rest(struct input *input, const struct fxt_record *record)
{
	u64 left = (record->size - record->count) * sizeof(u64);

	while (left) {
		/* The margin keeps the file's last words in view. */
		size_t wanted = min(left, INPUT_WINDOW / 2);

		if (input_fill(input, min(left, INPUT_WINDOW)))
			return FXT_FAILED;
		if (input->size < min(left, INPUT_WINDOW))
			return cut_or_damaged(input, record->offset);
		input_skip(input, wanted);
		left -= wanted;
	}
	return FXT_GOT;
}

enum fxt_next fxt_next_slowly(struct input *input, struct fxt_record *record)
{
	enum fxt_next result = skip_rest(input, record);
	size_t bytes;
	u64 header;

	if (result != FXT_GOT)
		return result;
	*record = (struct fxt_record){ .offset = input->offset };
	if (input_fill(input, sizeof(header)))
		return FXT_FAILED;
	if (input->size < sizeof(header))
		return input->size || input->cut ? FXT_CUT : FXT_ENDED;

	header = *(const u64 *)input->data;
	record->size = fxt_type(header) == FXT_LARGE ? fxt_bits(header, 4, 35) : fxt_words(header);
	if (!record->size)
		return fxt_damaged(input, input->offset, "a record has size 0");
	bytes = min(record->size * sizeof(u64), INPUT_WINDOW);
	if (input_fill(input, bytes))
		return FXT_FAILED;
	if (input->size < bytes)
		return cut_or_damaged(input, input->offset);
	record->words = (const u64 *)input->data;
	record->count = min(record->size, INPUT_WINDOW / 2 / sizeof(u64));
	input_skip(input, record->count * sizeof(u64));
	return FXT_GOT;
}
