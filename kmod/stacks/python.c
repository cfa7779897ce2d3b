// SPDX-License-Identifier: GPL-2.0-or-later
/* Adding current's Python frames to its stack, by the layouts that the reader gives. */
#include "stacks/walk.h"

#include <linux/timekeeping.h>

/* Interrupts are off, so one stack sends no more than this. The next goes on where it stopped. */
#define SEND_BUDGET (2 * MT_PYTHON_TABLE_BYTES)

struct python_walk {
	struct mt_python_buffers *buffers;
	struct mt_ring *ring;
	size_t sent;
};

/* Layouts stay until the recording ends, so a walk needs no reference to one. */
int mt_object_set_python(struct mt_objects *objects, const struct mt_python *request)
{
	struct mt_object *object = mt_object_by_id(objects, request->object);
	const struct mt_python_layout *layout = &request->layout;
	unsigned int number = 1;

	if (request->reserved || layout->flags & ~MT_PYTHON_FLAGS ||
	    memchr_inv(layout->reserved, 0, sizeof(layout->reserved)))
		return -EINVAL;
	if (!object)
		return -ENOENT;
	if (object->ready)
		return -EEXIST;
	while (number <= objects->nr_layouts &&
	       memcmp(&objects->layouts[number], layout, sizeof(*layout)))
		number++;
	if (number > MT_MAX_PYTHON_LAYOUTS)
		return -ENOSPC;
	if (number > objects->nr_layouts) {
		objects->layouts[number] = *layout;
		objects->nr_layouts = number;
	}
	object->python_layout = number;
	return 0;
}

static __always_inline bool read_word(void *context, u64 address, u64 *word)
{
	return arch_read_user(address, word);
}

static const void *view(void *context, enum mt_text_position text, u64 address, size_t size)
{
	struct python_walk *python = context;
	u8 *copy = python->buffers->texts[text];

	if (size > sizeof(python->buffers->texts[text]) || !arch_copy_user(copy, address, size))
		return NULL;
	return copy;
}

/* It leaves room for the stack's own record and the event, and for other writers. */
static bool send(void *context, struct mt_event *event)
{
	struct python_walk *python = context;
	size_t size = mt_encoded_bound(event);

	python->sent += size;
	if (python->sent > SEND_BUDGET ||
	    mt_ring_room(python->ring) < size + MT_EVENT_ROOM + python->ring->size / 8)
		return false;
	return mt_ring_write(python->ring, event);
}

static const struct mt_python_ops reading = { .read = read_word, .view = view };

static noinline u64 glance(const struct mt_python_walk *walk, u64 code)
{
	return mt_python_glance(&reading, walk, code);
}

static noinline u64 key(const struct mt_python_walk *walk, u64 code)
{
	return mt_python_key(&reading, walk, code);
}

static const struct mt_python_ops ops = {
	.read = read_word,
	.view = view,
	.glance = glance,
	.key = key,
	.send = send,
};

/* A freed thread state may still look right, so a hint that leads to no frames is dropped. */
static noinline bool walk_thread(struct mt_python_buffers *buffers, struct mt_python_walk *walk)
{
	u64 id = arch_thread_pointer(), owner = mt_hash(walk->salt, current->pid);
	struct mt_python_hint *hint = &buffers->hints[owner % ARRAY_SIZE(buffers->hints)];

	if (hint->owner != owner || !mt_python_is_thread(&ops, walk, hint->thread, id))
		*hint = (struct mt_python_hint){ owner, mt_python_find_thread(&ops, walk, id) };
	if (mt_python_walk(&ops, walk, hint->thread))
		return true;
	hint->owner = 0;
	return false;
}

static noinline bool write_frames(const struct mt_walk *outer, const struct mt_python_walk *walk,
				  u64 id, u64 native_id)
{
	struct mt_event event = mt_owned_event(outer, MT_PYTHON_STACK);
	/* A larger one might never find room. */
	size_t table_limit = min(outer->ring->size / 4, MT_PYTHON_TABLE_BYTES);

	if (!mt_python_describe(&ops, walk, outer->ring->number, table_limit, &event))
		return false;
	event.arg.python_stack.id = id;
	event.arg.python_stack.native = native_id;
	return mt_ring_write(outer->ring, &event);
}

u64 mt_python_write(const struct mt_walk *outer, u64 native_id)
{
	struct mt_stack_cache *cache = outer->cache;
	struct python_walk python = { .buffers = &cache->python, .ring = outer->ring };
	struct mt_python_walk walk;
	u64 hash, id;

	mt_python_begin(&walk, outer->objects->layouts, outer->interpreter);
	walk.cache = &cache->python.cache;
	walk.context = &python;
	walk.salt = outer->salt;
	walk.now = ktime_get_mono_fast_ns();
	if (!walk_thread(&cache->python, &walk))
		return native_id;
	/* A copy has no hash, and its slot serves one event. */
	if (native_id == MT_COPY_SLOT(outer->ring->number)) {
		write_frames(outer, &walk, native_id, native_id);
		return native_id;
	}
	hash = mt_python_stack_hash(&walk, outer->hash);
	id = mt_stack_id(outer->ring->number, hash);
	if (mt_reader_has_stack(cache, hash))
		return id;
	if (!write_frames(outer, &walk, id, native_id))
		return native_id;
	cache->hashes[hash % MT_STACK_SLOTS] = hash;
	return id;
}
