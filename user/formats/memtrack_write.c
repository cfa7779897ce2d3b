// SPDX-License-Identifier: GPL-2.0-or-later
/* Keys, their order and the widths of numbers are upstream's, whose reader stops at any surprise. */
#include "formats/memtrack.h"

#include <msgpack.h>

#define FRAME_EVENTS 65536
/* An mremap is written as two events, which go into one frame. */
#define MAX_EVENTS_PER_CALL 2
/* Each event has a pid, a tid, a timestamp, an address and a type. */
#define NR_COMMON_KEYS 5
#define BUFFER_BYTES (64 << 10)

static int append(void *context, const char *bytes, size_t size)
{
	struct memtrack_writer *writer = context;

	vec_append(&writer->buffer, bytes, size);
	return 0;
}

static void pack_string(msgpack_packer *packer, const char *string)
{
	msgpack_pack_str_with_body(packer, string, strlen(string));
}

static void pack_id(msgpack_packer *packer, const char *key, u32 id)
{
	pack_string(packer, key);
	msgpack_pack_int32(packer, (s32)id);
}

static void pack_number(msgpack_packer *packer, const char *key, u64 number)
{
	pack_string(packer, key);
	msgpack_pack_uint64(packer, number);
}

static void pack(struct memtrack_writer *writer, const struct mt_event *event, enum mt_type kind,
		 u64 address, u64 size)
{
	msgpack_packer packer = { .data = writer, .callback = append };
	bool has_old_address = kind == MT_REALLOC;
	bool has_size = kind != MT_FREE;
	size_t nr_keys = NR_COMMON_KEYS;

	if (has_old_address)
		nr_keys++;
	if (has_size)
		nr_keys++;
	msgpack_pack_map(&packer, nr_keys);
	pack_id(&packer, "pid", event->pid);
	pack_id(&packer, "tid", event->tid);
	pack_number(&packer, "timestamp", event->time);
	pack_number(&packer, "addr", address);
	pack_string(&packer, "type");
	pack_string(&packer, memtrack_kinds[kind]);
	if (has_old_address)
		pack_number(&packer, "old_addr", event->arg.heap.old);
	if (has_size)
		pack_number(&packer, "size", size);
	writer->in_frame++;
}

/* The format has no realloc that only frees. */
static void pack_heap_call(struct memtrack_writer *writer, const struct mt_event *event)
{
	const __typeof__(event->arg.heap) *heap = &event->arg.heap;

	if (heap->address)
		pack(writer, event, event->type, heap->address, heap->size);
	else if (heap->old)
		pack(writer, event, MT_FREE, heap->old, 0);
}

/* The format has no mremap. */
static void pack_mapping_call(struct memtrack_writer *writer, const struct mt_event *event)
{
	const __typeof__(event->arg.map) *map = &event->arg.map;

	switch (event->type) {
	case MT_MREMAP:
		if (map->old_size && !(map->flags & MT_MREMAP_DONTUNMAP))
			pack(writer, event, MT_MUNMAP, map->old, map->old_size);
		pack(writer, event, MT_MMAP, map->address, map->size);
		break;
	case MT_BRK:
		if (map->address != map->old)
			pack(writer, event, MT_BRK, map->address, 0);
		break;
	default:
		pack(writer, event, event->type, map->address, map->size);
	}
}

static int write_buffer(struct memtrack_writer *writer)
{
	size_t size = writer->buffer.count;

	writer->buffer.count = 0;
	return output_write(writer->output, writer->buffer.at, size);
}

int memtrack_writer_flush(struct memtrack_writer *writer)
{
	writer->in_frame = 0;
	if (write_buffer(writer))
		return -1;
	return output_flush(writer->output);
}

static int put(struct sink *sink, const struct mt_event *event)
{
	struct memtrack_writer *writer = container_of(sink, struct memtrack_writer, sink);

	if (is_heap_call(event->type) && !event->arg.heap.pool)
		pack_heap_call(writer, event);
	else if (is_mapping_call(event->type) && !event->arg.map.error)
		pack_mapping_call(writer, event);
	if (writer->in_frame + MAX_EVENTS_PER_CALL > FRAME_EVENTS)
		return memtrack_writer_flush(writer);
	if (writer->buffer.count >= BUFFER_BYTES)
		return write_buffer(writer);
	return 0;
}

void memtrack_writer_init(struct memtrack_writer *writer, struct output *output)
{
	*writer = (struct memtrack_writer){ .sink.put = put, .output = output };
}
