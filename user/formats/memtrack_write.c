// SPDX-License-Identifier: GPL-2.0-or-later
/* Keys, their order and the widths of numbers are upstream's, whose reader stops at any surprise. */
#include "formats/memtrack.h"

#include <linux/mman.h>
#include <msgpack.h>

#define FRAME_EVENTS 65536
#define BUFFER_BYTES (64 << 10)

const char *const memtrack_kinds[MT_BRK + 1] = {
	[MT_MALLOC] = "Malloc",	  [MT_CALLOC] = "Calloc", [MT_ALIGNED] = "AlignedAlloc",
	[MT_REALLOC] = "Realloc", [MT_FREE] = "Free",	  [MT_MMAP] = "Mmap",
	[MT_MUNMAP] = "Munmap",	  [MT_BRK] = "Brk",
};

static int append(void *writer, const char *bytes, size_t size)
{
	memcpy(vec_extend(&((struct memtrack_writer *)writer)->buffer, size), bytes, size);
	return 0;
}

static msgpack_packer *pack_string(msgpack_packer *packer, const char *string)
{
	msgpack_pack_str_with_body(packer, string, strlen(string));
	return packer;
}

static void pack(struct memtrack_writer *writer, const struct mt_event *event, enum mt_type kind,
		 u64 address, u64 size)
{
	msgpack_packer packer = { writer, append };

	msgpack_pack_map(&packer, kind == MT_FREE ? 5 : kind == MT_REALLOC ? 7 : 6);
	msgpack_pack_int32(pack_string(&packer, "pid"), (s32)event->pid);
	msgpack_pack_int32(pack_string(&packer, "tid"), (s32)event->tid);
	msgpack_pack_uint64(pack_string(&packer, "timestamp"), event->time);
	msgpack_pack_uint64(pack_string(&packer, "addr"), address);
	pack_string(pack_string(&packer, "type"), memtrack_kinds[kind]);
	if (kind == MT_REALLOC)
		msgpack_pack_uint64(pack_string(&packer, "old_addr"), event->arg.heap.old);
	if (kind != MT_FREE)
		msgpack_pack_uint64(pack_string(&packer, "size"), size);
	writer->in_frame++;
}

/* The format has no mremap, and no realloc that only frees. */
static void translate(struct memtrack_writer *writer, const struct mt_event *event)
{
	const __typeof__(event->arg.heap) *heap = &event->arg.heap;
	const __typeof__(event->arg.map) *map = &event->arg.map;

	if (is_heap_call(event->type) && !heap->pool) {
		if (heap->address)
			pack(writer, event, event->type, heap->address, heap->size);
		else if (heap->old)
			pack(writer, event, MT_FREE, heap->old, 0);
	} else if (!is_mapping_call(event->type) || map->error) {
		return;
	} else if (event->type == MT_MREMAP) {
		if (map->old_size && !(map->flags & MREMAP_DONTUNMAP))
			pack(writer, event, MT_MUNMAP, map->old, map->old_size);
		pack(writer, event, MT_MMAP, map->address, map->size);
	} else if (event->type != MT_BRK) {
		pack(writer, event, event->type, map->address, map->size);
	} else if (map->address != map->old) {
		pack(writer, event, MT_BRK, map->address, 0);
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
	return write_buffer(writer) ?: output_flush(writer->output);
}

static int put(struct sink *sink, const struct mt_event *event)
{
	struct memtrack_writer *writer = container_of(sink, struct memtrack_writer, sink);

	translate(writer, event);
	if (writer->in_frame >= FRAME_EVENTS - 1)
		return memtrack_writer_flush(writer);
	return writer->buffer.count < BUFFER_BYTES ? 0 : write_buffer(writer);
}

void memtrack_writer_init(struct memtrack_writer *writer, struct output *output)
{
	*writer = (struct memtrack_writer){ { put }, output };
}
