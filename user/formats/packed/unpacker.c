// SPDX-License-Identifier: GPL-2.0-or-later
#include "formats/packed.h"

#include <zstd.h>

/* These frame a file, and mean nothing within a run. */
static bool is_framing(enum mt_type type)
{
	return type == MT_TRACE || type == MT_END || type == MT_CHECKSUM || type == MT_PACKED;
}

static const char *check_run(const u64 *record, const u64 *end)
{
	for (; record < end; record += fxt_words(*record)) {
		struct mt_event event;
		enum decoded decoded;

		if (!fxt_fits(record, end))
			return "a record does not fit the packed run that it is in";
		decoded = decode_record(record, NULL, &event);
		if (decoded == DECODED_DAMAGED)
			return "a packed record's fields do not fit it";
		if (decoded == DECODED_FOREIGN ||
		    (decoded == DECODED_EVENT && is_framing(event.type)))
			return "a record does not belong in a packed run";
	}
	return NULL;
}

static const char *unpack(struct unpacker *unpacker)
{
	size_t size = ZSTD_decompress(unpacker->words, sizeof(unpacker->words), unpacker->frame,
				      unpacker->frame_size);
	const char *problem;

	unpacker->frame_size = 0;
	if (ZSTD_isError(size) || size % sizeof(u64))
		return "packed records do not decompress to whole words, of 512 KiB at most";
	problem = check_run(unpacker->words, unpacker->words + size / sizeof(u64));
	if (!problem)
		unpacker->nr_words = size / sizeof(u64);
	return problem;
}

const char *unpacker_add(struct unpacker *unpacker, const struct mt_event *packed)
{
	struct mt_text piece = packed->text[MT_TEXT_PACKED_BYTES];

	unpacker->next_word = 0;
	unpacker->nr_words = 0;
	if (piece.size > sizeof(unpacker->frame) - unpacker->frame_size)
		return "a packed run is over the limit of 512 KiB";
	if (piece.size)
		memcpy(unpacker->frame + unpacker->frame_size, piece.data, piece.size);
	unpacker->frame_size += piece.size;
	return packed->arg.packed.is_last ? unpack(unpacker) : NULL;
}

bool unpacker_next(struct unpacker *unpacker, struct mt_event *event)
{
	while (unpacker_has_more(unpacker)) {
		const u64 *record = &unpacker->words[unpacker->next_word];

		unpacker->next_word += fxt_words(*record);
		if (decode_record(record, NULL, event) == DECODED_EVENT)
			return true;
		unpacker->nr_newer++;
	}
	return false;
}
