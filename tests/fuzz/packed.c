// SPDX-License-Identifier: GPL-2.0-or-later
/* The contents of a packed run. The other targets would not get a change past zstd's checksum. */
#include "formats/packed.h"
#include "fuzz.h"
#include "model/model.h"

#include <zstd.h>

static word_list pack(const u8 *data, size_t size)
{
	size_t room = ZSTD_compressBound(size);
	autofree u8 *frame = zalloc(room);
	size_t at, frame_size = ZSTD_compress(frame, room, data, size, 1);
	word_list trace = bare_preamble();

	add_event(&trace, &sample_events[0]);
	for (at = 0; at < frame_size; at += MAX_TEXT_BYTES) {
		struct mt_event event = { MT_PACKED, .time = sample_events[0].time };

		event.arg.packed.is_last = at + MAX_TEXT_BYTES >= frame_size;
		event.text[MT_TEXT_PACKED_BYTES].data = frame + at;
		event.text[MT_TEXT_PACKED_BYTES].size = min(frame_size - at, MAX_TEXT_BYTES);
		add_event(&trace, &event);
	}
	return trace;
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	struct model *model = model_create();
	word_list trace = pack(data, size);
	struct input input;

	open_bytes(&input, trace.at, trace.count * sizeof(u64));
	trace_read(&input, &model->sink);
	input_close(&input);
	model_free(model);
	vec_free(&trace);
	return 0;
}
