/* SPDX-License-Identifier: GPL-2.0-or-later OR MIT */
/*
 * The walker of a Python thread's frames. It knows no version of the interpreter:
 * the reader gives it a table of offsets. It trusts neither the table nor the
 * memory: it only reads through its callbacks, and every loop has a fixed bound.
 *
 * A walk follows that of the native stack, and its record refers to that one's:
 *
 *	python_code...	the names and lines of each code object that the ring has not had
 *	python_stack	a native stack, and a key and an instruction for each frame
 */
#ifndef MEMTRACE_PYTHON_WALK_H
#define MEMTRACE_PYTHON_WALK_H

#include <memtrace/python/codes.h>

/* Thread states and interpreters that a search goes through. */
#define MT_MAX_PYTHON_SEARCH 2048
/* The low bits of a frame's reference to its code may be tags. */
#define MT_PYTHON_TAG_BITS 3ULL

mt_inline __u64 mt_python_variable(const struct mt_python_ops *ops,
				   const struct mt_python_walk *walk, __s64 place, __u32 indirect)
{
	__u64 address = walk->file_start + place;

	return walk->layout->flags & indirect ? mt_python_field(ops, walk, address) : address;
}

mt_inline __u64 mt_python_runtime_field(const struct mt_python_ops *ops,
					const struct mt_python_walk *walk, __u16 offset)
{
	__u64 runtime =
		mt_python_variable(ops, walk, walk->layout->runtime, MT_PYTHON_RUNTIME_INDIRECT);

	return mt_python_field(ops, walk, runtime + offset);
}

/* The state of the thread that is shutting the interpreter down, or 0. It frees all the others. */
mt_inline __u64 mt_python_finalizer(const struct mt_python_ops *ops,
				    const struct mt_python_walk *walk)
{
	return mt_python_runtime_field(ops, walk, walk->layout->runtime_finalizer);
}

mt_inline __u64 mt_python_top_frame(const struct mt_python_ops *ops,
				    const struct mt_python_walk *walk, __u64 thread)
{
	const struct mt_python_layout *layout = walk->layout;
	__u64 frame = mt_python_field(ops, walk, thread + layout->thread_frame);

	if (frame && layout->flags & MT_PYTHON_C_FRAMES)
		return mt_python_field(ops, walk, frame + layout->c_frame);
	return frame;
}

/* A state that was made for a new thread has its maker's id, but no frame, until that thread runs. */
mt_inline bool mt_python_is_thread(const struct mt_python_ops *ops,
				   const struct mt_python_walk *walk, __u64 thread, __u64 id)
{
	__u64 own_id = mt_python_field(ops, walk, thread + walk->layout->thread_id);

	return id - own_id < MT_THREAD_ID_REACH && mt_python_top_frame(ops, walk, thread);
}

/* The state of the thread whose thread pointer is @id, or 0. */
mt_inline __u64 mt_python_find_thread(const struct mt_python_ops *ops,
				      const struct mt_python_walk *walk, __u64 id)
{
	const struct mt_python_layout *layout = walk->layout;
	__u64 interpreter = mt_python_runtime_field(ops, walk, layout->runtime_interpreters);
	unsigned int steps;
	__u64 thread = 0;

	for (steps = 0; steps < MT_MAX_PYTHON_SEARCH && (thread || interpreter); steps++) {
		if (!thread) {
			thread = mt_python_field(ops, walk,
						 interpreter + layout->interpreter_threads);
			interpreter =
				mt_python_field(ops, walk, interpreter + layout->interpreter_next);
		} else if (mt_python_is_thread(ops, walk, thread, id)) {
			return thread;
		} else {
			thread = mt_python_field(ops, walk, thread + layout->thread_next);
		}
	}
	return 0;
}

mt_inline bool mt_python_is_marked(const struct mt_python_ops *ops,
				   const struct mt_python_walk *walk, __u64 frame)
{
	const struct mt_python_layout *layout = walk->layout;

	return !layout->frame_mark ||
	       (__u8)mt_python_field(ops, walk, frame + layout->frame_mark) >= layout->least_mark;
}

mt_inline __s32 mt_python_instruction(const struct mt_python_ops *ops,
				      const struct mt_python_walk *walk, __u64 frame, __u64 code)
{
	const struct mt_python_layout *layout = walk->layout;
	__u64 instruction = mt_python_field(ops, walk, frame + layout->frame_instruction);

	if (layout->flags & MT_PYTHON_POINTS_TO_INSTRUCTION)
		instruction -= code + layout->code_instructions;
	return (__s32)instruction;
}

/* Returns false if the frame has no code object. */
mt_inline bool mt_python_take_frame(const struct mt_python_ops *ops, struct mt_python_walk *walk,
				    __u64 frame, bool is_entry)
{
	const struct mt_python_layout *layout = walk->layout;
	__u64 code = mt_python_field(ops, walk, frame + layout->frame_code) & ~MT_PYTHON_TAG_BITS;
	struct mt_python_frame taken = { mt_python_recent_key(ops, walk, code),
					 .is_entry = is_entry };

	if (!taken.code)
		return false;
	if (walk->count)
		taken.instruction = mt_python_instruction(ops, walk, frame, code);
	else
		walk->innermost = frame;
	walk->hash = mt_hash(walk->hash, taken.code + ((__u64)taken.instruction << 32) + is_entry);
	walk->cache->frames[walk->count] = taken;
	walk->cache->addresses[walk->count] = code;
	walk->count++;
	return true;
}

mt_inline void mt_python_take_shim(struct mt_python_walk *walk)
{
	if (walk->count)
		walk->cache->frames[walk->count - 1].is_entry = true;
	walk->hash = mt_hash(walk->hash, walk->count);
}

/* The part of a walk that stays the same while one function runs: all but its instruction. */
mt_inline bool mt_python_take_frames(const struct mt_python_ops *ops, struct mt_python_walk *walk,
				     __u64 thread)
{
	const struct mt_python_layout *layout = walk->layout;
	__u64 frame, finalizer = mt_python_finalizer(ops, walk);
	unsigned int steps;

	walk->code_type = mt_python_variable(ops, walk, layout->code_type, MT_PYTHON_TYPE_INDIRECT);
	if (!thread || !walk->code_type || (finalizer && finalizer != thread))
		return false;
	frame = mt_python_top_frame(ops, walk, thread);
	for (steps = 0; frame && steps < 2 * MT_MAX_PYTHON_FRAMES; steps++) {
		bool is_marked = mt_python_is_marked(ops, walk, frame);

		if (is_marked && layout->flags & MT_PYTHON_MARKS_SHIMS)
			mt_python_take_shim(walk);
		else if (walk->count == MT_MAX_PYTHON_FRAMES ||
			 !mt_python_take_frame(ops, walk, frame, is_marked))
			break;
		frame = mt_python_field(ops, walk, frame + layout->frame_previous);
	}
	walk->cut = frame;
	return walk->count;
}

/* The rest of a walk that has frames. */
mt_inline void mt_python_take_place(const struct mt_python_ops *ops, struct mt_python_walk *walk)
{
	struct mt_python_cache *cache = walk->cache;
	__s32 instruction = mt_python_instruction(ops, walk, walk->innermost, cache->addresses[0]);

	cache->frames[0].instruction = instruction;
	walk->hash = mt_hash(walk->hash, (__u32)instruction);
}

/* Returns whether @thread has frames. They are cut at one that is wrong or not in memory. */
mt_inline bool mt_python_walk(const struct mt_python_ops *ops, struct mt_python_walk *walk,
			      __u64 thread)
{
	if (!mt_python_take_frames(ops, walk, thread))
		return false;
	mt_python_take_place(ops, walk);
	return true;
}

/* Of the native stack with hash @native and the walk's frames together. */
mt_inline __u64 mt_python_stack_hash(const struct mt_python_walk *walk, __u64 native)
{
	return mt_hash(native + walk->cut, walk->hash);
}

/*
 * Send the code objects that @ring has not had, and make @event the stack's own record, but for
 * its ids. Returns false if there was no room.
 */
mt_inline bool mt_python_describe(const struct mt_python_ops *ops,
				  const struct mt_python_walk *walk, unsigned int ring,
				  size_t table_limit, struct mt_event *event)
{
	struct mt_python_cache *cache = walk->cache;
	unsigned int i;

	event->type = MT_PYTHON_CODE;
	event->arg.python_code.ring = ring;
	for (i = 0; i < walk->count; i++) {
		__u64 key = cache->frames[i].code;
		__u64 *slot = &cache->sent[mt_python_code_slot(key)];

		if (*slot == key)
			continue;
		event->arg.python_code.key = key;
		if (!mt_python_send_code(ops, walk, event, cache->addresses[i], table_limit))
			return false;
		*slot = key;
	}
	event->type = MT_PYTHON_STACK;
	event->arg.python_stack.ring = ring;
	event->arg.python_stack.cut = walk->cut;
	event->text[MT_TEXT_PYTHON_FRAMES] =
		(struct mt_text){ cache->frames, walk->count * sizeof(*cache->frames) };
	return true;
}

#endif
