// SPDX-License-Identifier: GPL-2.0-or-later
/* The channel's files of code: opening them, and giving their patches and rows. */
#include "engines/agent/channel.h"
#include "engines/agent/code_files.h"

#include <memtrace/agent/objects.h>

/* Small objects share a segment of rows, since a machine has only a few thousand segments. */
#define SHARED_ROWS ((512 << 10) / sizeof(struct mt_row))

static struct mt_channel_object *object_of(const struct channel *channel, u32 object)
{
	return &channel->shared->objects[object - MT_CHANNEL_FIRST_OBJECT];
}

bool channel_is_vdso(const struct channel *channel, u32 object)
{
	return object_of(channel, object)->key == MT_CHANNEL_VDSO_KEY;
}

static u32 claim(struct channel *channel, u64 key, const char *path)
{
	const struct mt_channel_object *object = mt_claim_object(channel->shared, key, path);

	return object ? MT_CHANNEL_FIRST_OBJECT + (object - channel->shared->objects) : 0;
}

u32 channel_claim_vdso(struct channel *channel)
{
	return claim(channel, MT_CHANNEL_VDSO_KEY, "[vdso]");
}

u32 channel_claim_object(struct channel *channel, u32 pid, const struct mt_maps_line *line)
{
	char path[MT_CHANNEL_PATH_BYTES];
	autofree char *in_container = NULL;
	struct stat status;
	u64 key;

	mt_unescape_path(path, line->path);
	in_container = format("/proc/%u/root%s", pid, path);
	key = stat(in_container, &status) ? mt_channel_pathless_key(line->inode, path) :
					    mt_channel_key(&status);
	return claim(channel, key, path);
}

char *channel_object_path(const struct channel *channel, u32 object)
{
	const struct mt_channel_object *entry = object_of(channel, object);
	size_t offset = entry->path % MT_CHANNEL_ALL_PATHS_BYTES;
	size_t longest = min(MT_CHANNEL_PATH_BYTES, MT_CHANNEL_ALL_PATHS_BYTES - offset);

	return must(strndup(&channel->shared->paths[offset], longest));
}

int channel_open_object(const struct channel *channel, u32 object, u32 pid)
{
	autofree char *path = channel_object_path(channel, object);

	return open_code_file(pid, path, object_of(channel, object)->key);
}

void channel_give_hooks(struct channel *channel, u32 object)
{
	object_of(channel, object)->has_hooks = true;
}

void channel_give_patches(struct channel *channel, u32 object, const struct patch_plan *plan)
{
	struct mt_channel_object *entry = object_of(channel, object);
	size_t count = plan->patches.count;
	bool has_room = count <= MT_CHANNEL_PATCHES - channel->nr_patches;

	entry->lacks_patches = plan->lacks_patches || !has_room;
	if (!count || !has_room)
		return;
	memcpy(&channel->shared->patches[channel->nr_patches], plan->patches.at,
	       count * sizeof(*plan->patches.at));
	entry->first_patch = channel->nr_patches;
	entry->nr_patches = count;
	channel->nr_patches += count;
}

bool channel_give_python(struct channel *channel, u32 object, const struct mt_python_layout *layout)
{
	if (channel->nr_python_layouts == MT_MAX_PYTHON_LAYOUTS)
		return false;
	channel->nr_python_layouts++;
	channel->shared->python_layouts[channel->nr_python_layouts] = *layout;
	object_of(channel, object)->python_layout = channel->nr_python_layouts;
	return true;
}

/* Its rows are NULL if there is no room for it. */
static struct row_segment add_row_segment(struct channel *channel, size_t capacity)
{
	struct row_segment segment = { .number = channel->nr_row_segments };
	size_t size = capacity * sizeof(*segment.rows);
	int id;

	if (segment.number == MT_CHANNEL_ROW_SEGMENTS ||
	    size > MT_MAX_ROWS_BYTES - channel->rows_bytes)
		return segment;
	segment.rows = segment_create(&channel->segments, size, &id);
	if (!segment.rows)
		return segment;
	segment.capacity = capacity;
	channel->shared->row_segments[segment.number] = (struct mt_channel_rows){ id, size };
	channel->nr_row_segments++;
	channel->rows_bytes += size;
	return segment;
}

/* With no room for its rows, an object's frames are walked by their frame pointers. */
bool channel_give_rows(struct channel *channel, u32 object, const struct mt_row *rows, size_t count)
{
	struct mt_channel_object *entry = object_of(channel, object);
	struct row_segment own, *segment = &channel->open_rows;

	if (!count)
		return true;
	if (count > SHARED_ROWS) {
		own = add_row_segment(channel, count);
		segment = &own;
	} else if (count > segment->capacity - segment->count) {
		*segment = add_row_segment(channel, SHARED_ROWS);
	}
	if (!segment->rows)
		return false;
	memcpy(&segment->rows[segment->count], rows, count * sizeof(*rows));
	entry->row_segment = segment->number;
	entry->first_row = segment->count;
	entry->nr_rows = count;
	segment->count += count;
	return true;
}

bool channel_publish_object(struct channel *channel, u32 object)
{
	struct mt_channel_object *entry = object_of(channel, object);

	__atomic_store_n(&entry->ready, true, __ATOMIC_SEQ_CST);
	return __atomic_load_n(&entry->was_missed, __ATOMIC_SEQ_CST);
}
