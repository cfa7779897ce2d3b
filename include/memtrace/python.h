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
#ifndef MEMTRACE_PYTHON_H
#define MEMTRACE_PYTHON_H

#include <memtrace/unwind.h>

#define MT_MAX_PYTHON_LAYOUTS 255
#define MT_MAX_PYTHON_FRAMES 224
/* Thread states and interpreters that a search goes through. */
#define MT_MAX_PYTHON_SEARCH 2048
#define MT_PYTHON_CODE_SLOTS 8192
/* A longer name or path keeps its end. */
#define MT_PYTHON_NAME_BYTES 512
#define MT_PYTHON_PATH_BYTES 2048
/* A line table is sent in pieces. Code whose table is larger has no lines. */
#define MT_PYTHON_PIECE_BYTES 4096
#define MT_PYTHON_TABLE_BYTES (256U << 10)
/* A digest takes this many words from each end of a text. */
#define MT_PYTHON_DIGEST_WORDS 4ULL
/* The most that a key takes: two fields, and for each text three and its digest. */
#define MT_PYTHON_KEY_READS (2 + 3 * (3 + 2 * MT_PYTHON_DIGEST_WORDS))
/* The low bits of a frame's reference to its code may be tags. */
#define MT_PYTHON_TAG_BITS 3ULL

/* The bit fields of a string's state. */
#define MT_PYTHON_WIDTH_SHIFT 2
#define MT_PYTHON_WIDTH_MASK 7
#define MT_PYTHON_COMPACT (1U << 5)
#define MT_PYTHON_ASCII (1U << 6)

/* The variable may have been copied into the program, so its place is that of a pointer to it. */
#define MT_PYTHON_RUNTIME_INDIRECT (1U << 0)
#define MT_PYTHON_TYPE_INDIRECT (1U << 1)
/* A thread state points to a structure on the native stack, which has the frame at @c_frame. */
#define MT_PYTHON_C_FRAMES (1U << 2)
/* A frame points to its instruction. Otherwise it has a 32-bit index. */
#define MT_PYTHON_POINTS_TO_INSTRUCTION (1U << 3)
/* A marked frame is a stand-in below the entry. Otherwise it is the entry. */
#define MT_PYTHON_MARKS_SHIMS (1U << 4)
#define MT_PYTHON_FLAGS ((MT_PYTHON_MARKS_SHIMS << 1) - 1)

/* An *entry* is the outermost of the frames that one native call of the evaluator runs. */
struct mt_python_layout {
	/* From where the start of the interpreter's file would lie, going by its code. */
	__s64 runtime, code_type;
	__s64 this_thread; /* the function that gives the calling thread's state */
	__u32 flags;
	__u32 version; /* for the reader, which gets it back with each code object */
	/* Offsets, by the structure that they are in. */
	__u16 runtime_finalizer, runtime_interpreters;
	__u16 interpreter_next, interpreter_threads;
	__u16 thread_next, thread_id, thread_frame, c_frame;
	__u16 frame_previous, frame_code, frame_instruction;
	__u16 frame_mark; /* of a byte; 0 if every frame is an entry */
	__u16 least_mark; /* the value from which that byte marks its frame */
	__u16 object_type, object_length;
	__u16 code_name, code_file, code_lines, code_first_line, code_instructions;
	__u16 code_serial; /* of a 32-bit number that differs for each code object; or 0 */
	__u16 string_state, ascii_data, wide_data, bytes_data;
	__u16 reserved[3];
};

/* A process's interpreter is one word, or 0: where its file starts, and its layout's number. */
#define MT_PYTHON_LAYOUT_MASK 0xffULL

mt_inline __u64 mt_python_interpreter(__u64 file_start, unsigned int layout)
{
	return layout ? (file_start & ~MT_PYTHON_LAYOUT_MASK) | layout : 0;
}

/* An item of a python_stack record, innermost first. */
struct mt_python_frame {
	__u64 code; /* its key */
	__s32 instruction;
	__u32 is_entry;
};

/* Zeroed is empty. It belongs to a ring, and has one user at a time. */
struct mt_python_cache {
	struct mt_python_frame frames[MT_MAX_PYTHON_FRAMES];
	__u64 addresses[MT_MAX_PYTHON_FRAMES]; /* of their code objects */
	__u64 sent[MT_PYTHON_CODE_SLOTS]; /* keys */
};

struct mt_python_walk {
	const struct mt_python_layout *layout;
	struct mt_python_cache *cache;
	void *context; /* for the callbacks */
	__u64 file_start;
	__u64 salt; /* unique to the process */
	/* The rest is mt_python_walk()'s. */
	__u64 code_type;
	unsigned int count;
	bool cut;
	__u64 hash;
};

struct mt_python_ops {
	/* @address is aligned to a word. */
	bool (*read)(void *context, __u64 address, __u64 *word);
	/* The bytes at @address, valid until the next call for the same @text; or NULL. */
	const void *(*view)(void *context, enum mt_text_position text, __u64 address, size_t size);
	/* mt_python_code_key(), or a quicker way to the same result. */
	__u64 (*code_key)(const struct mt_python_walk *walk, __u64 code);
	/* Write a python_code record. */
	bool (*send)(void *context, struct mt_event *event);
};

mt_inline unsigned int mt_python_code_slot(__u64 key)
{
	return (key >> 1) % MT_PYTHON_CODE_SLOTS;
}

/* The characters of a string, or the contents of a bytes object. */
struct mt_python_text {
	__u64 address, size;
	unsigned int width; /* of a character */
};

/* @layouts is indexed by number, from 1. The caller sets @walk's cache, context and salt. */
mt_inline void mt_python_begin(struct mt_python_walk *walk, const struct mt_python_layout *layouts,
			       __u64 interpreter)
{
	walk->layout = &layouts[interpreter & MT_PYTHON_LAYOUT_MASK];
	walk->file_start = interpreter & ~MT_PYTHON_LAYOUT_MASK;
	walk->count = 0;
	walk->hash = 0;
}

/* A field of at most a word, in the low bits of the result. What cannot be read is 0. */
mt_inline __u64 mt_python_field(const struct mt_python_ops *ops, const struct mt_python_walk *walk,
				__u64 address)
{
	__u64 word, within = address % MT_WORD_BYTES;

	return ops->read(walk->context, address - within, &word) ? word >> within * 8 : 0;
}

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
	return mt_python_field(ops, walk, thread + walk->layout->thread_id) == id &&
	       mt_python_top_frame(ops, walk, thread);
}

/* The state of the thread whose pthread_self() is @id, or 0. */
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

/* Only an instance of a subclass keeps its characters elsewhere, and it counts as empty. */
mt_inline struct mt_python_text mt_python_string(const struct mt_python_ops *ops,
						 const struct mt_python_walk *walk, __u64 field)
{
	const struct mt_python_layout *layout = walk->layout;
	__u64 string = mt_python_field(ops, walk, field);
	__u32 state = mt_python_field(ops, walk, string + layout->string_state);
	struct mt_python_text text = {};

	if (!(state & MT_PYTHON_COMPACT))
		return text;
	text.address = string + (state & MT_PYTHON_ASCII ? layout->ascii_data : layout->wide_data);
	text.width = state >> MT_PYTHON_WIDTH_SHIFT & MT_PYTHON_WIDTH_MASK;
	text.size = text.width * mt_python_field(ops, walk, string + layout->object_length);
	return text;
}

mt_inline struct mt_python_text mt_python_bytes(const struct mt_python_ops *ops,
						const struct mt_python_walk *walk, __u64 field)
{
	__u64 bytes = mt_python_field(ops, walk, field);

	return (struct mt_python_text){
		.address = bytes + walk->layout->bytes_data,
		.size = mt_python_field(ops, walk, bytes + walk->layout->object_length),
	};
}

/* Of its place, its size, and all of its words or else those at its ends. */
mt_inline __u64 mt_python_digest(const struct mt_python_ops *ops, const struct mt_python_walk *walk,
				 struct mt_python_text text)
{
	__u64 words = (text.size + MT_WORD_BYTES - 1) / MT_WORD_BYTES;
	__u64 count = words < 2 * MT_PYTHON_DIGEST_WORDS ? words : 2 * MT_PYTHON_DIGEST_WORDS;
	__u64 i, digest = mt_hash(text.address, text.size);

	for (i = 0; i < count; i++) {
		__u64 position = i < MT_PYTHON_DIGEST_WORDS ? i : i + words - count;
		__u64 word = mt_python_field(ops, walk, text.address + position * MT_WORD_BYTES);

		digest += mt_hash(MT_GOLDEN_RATIO + i, word);
	}
	return digest;
}

/*
 * Returns 0 if @code is no code object. One dies unseen, and the next may get its address, and
 * those of its texts too. Each word that this reads lies where the words before it lead.
 */
mt_inline __u64 mt_python_code_key(const struct mt_python_ops *ops,
				   const struct mt_python_walk *walk, __u64 code)
{
	const struct mt_python_layout *layout = walk->layout;
	__u64 key = mt_hash(walk->salt, code);
	__u32 serial = 0;

	if (!code || mt_python_field(ops, walk, code + layout->object_type) != walk->code_type)
		return 0;
	if (layout->code_serial)
		serial = mt_python_field(ops, walk, code + layout->code_serial);
	if (serial)
		return mt_hash(key, serial) | 1;
	key = mt_hash(key, (__u32)mt_python_field(ops, walk, code + layout->code_first_line));
	key += mt_python_digest(ops, walk, mt_python_string(ops, walk, code + layout->code_name));
	key += mt_python_digest(ops, walk, mt_python_string(ops, walk, code + layout->code_file));
	key += mt_python_digest(ops, walk, mt_python_bytes(ops, walk, code + layout->code_lines));
	return key | 1;
}

mt_inline bool mt_python_is_marked(const struct mt_python_ops *ops,
				   const struct mt_python_walk *walk, __u64 frame)
{
	const struct mt_python_layout *layout = walk->layout;

	return !layout->frame_mark ||
	       (__u8)mt_python_field(ops, walk, frame + layout->frame_mark) >= layout->least_mark;
}

/* Returns false if the frame has no code object. */
mt_inline bool mt_python_take_frame(const struct mt_python_ops *ops, struct mt_python_walk *walk,
				    __u64 frame, bool is_entry)
{
	const struct mt_python_layout *layout = walk->layout;
	__u64 code = mt_python_field(ops, walk, frame + layout->frame_code) & ~MT_PYTHON_TAG_BITS;
	__u64 instruction = mt_python_field(ops, walk, frame + layout->frame_instruction);
	struct mt_python_frame taken = { ops->code_key(walk, code), .is_entry = is_entry };

	if (!taken.code)
		return false;
	if (layout->flags & MT_PYTHON_POINTS_TO_INSTRUCTION)
		instruction -= code + layout->code_instructions;
	taken.instruction = (__s32)instruction;
	walk->hash = mt_hash(walk->hash, taken.code + (instruction << 32) + is_entry);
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

/* Returns whether @thread has frames, and all of them look right. */
mt_inline bool mt_python_walk(const struct mt_python_ops *ops, struct mt_python_walk *walk,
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
		else if (walk->count == MT_MAX_PYTHON_FRAMES)
			break;
		else if (!mt_python_take_frame(ops, walk, frame, is_marked))
			return false;
		frame = mt_python_field(ops, walk, frame + layout->frame_previous);
	}
	walk->cut = frame;
	return walk->count;
}

/* Of the native stack with hash @native and the walk's frames together. */
mt_inline __u64 mt_python_stack_hash(const struct mt_python_walk *walk, __u64 native)
{
	return mt_hash(native + walk->cut, walk->hash);
}

/* Put at most the last @limit bytes of @text into @event. Returns false if they cannot be read. */
mt_inline bool mt_python_show(const struct mt_python_ops *ops, const struct mt_python_walk *walk,
			      struct mt_event *event, enum mt_text_position position,
			      struct mt_python_text text, size_t limit)
{
	size_t size = text.size < limit ? text.size : limit;
	const void *data =
		size ? ops->view(walk->context, position, text.address + text.size - size, size) :
		       NULL;

	event->text[position] = (struct mt_text){ data, data ? size : 0 };
	return data;
}

/* The first record has the names. A text that is not in memory is left out. */
mt_inline bool mt_python_send_code(const struct mt_python_ops *ops,
				   const struct mt_python_walk *walk, struct mt_event *event,
				   __u64 code)
{
	const struct mt_python_layout *layout = walk->layout;
	struct mt_python_text name = mt_python_string(ops, walk, code + layout->code_name);
	struct mt_python_text file = mt_python_string(ops, walk, code + layout->code_file);
	struct mt_python_text piece = mt_python_bytes(ops, walk, code + layout->code_lines);
	__u64 left = piece.size <= MT_PYTHON_TABLE_BYTES ? piece.size : 0;
	struct mt_python_code *record = &event->arg.python_code;

	record->version = layout->version;
	record->first_line = (__u32)mt_python_field(ops, walk, code + layout->code_first_line);
	record->name_width = name.width;
	record->file_width = file.width;
	record->table_size = piece.size;
	record->position = 0;
	mt_python_show(ops, walk, event, MT_TEXT_NAME, name, MT_PYTHON_NAME_BYTES);
	mt_python_show(ops, walk, event, MT_TEXT_PYTHON_FILE, file, MT_PYTHON_PATH_BYTES);
	do {
		piece.size = left < MT_PYTHON_PIECE_BYTES ? left : MT_PYTHON_PIECE_BYTES;
		left -= piece.size;
		if (!mt_python_show(ops, walk, event, MT_TEXT_PYTHON_LINES, piece, piece.size))
			left = 0;
		record->is_last = !left;
		if (!ops->send(walk->context, event))
			return false;
		event->text[MT_TEXT_NAME].size = 0;
		event->text[MT_TEXT_PYTHON_FILE].size = 0;
		record->position += piece.size;
		piece.address += piece.size;
	} while (left);
	return true;
}

/*
 * Send the code objects that @ring has not had, and make @event the stack's own record, but for
 * its ids. Returns false if there was no room.
 */
mt_inline bool mt_python_describe(const struct mt_python_ops *ops,
				  const struct mt_python_walk *walk, unsigned int ring,
				  struct mt_event *event)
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
		if (!mt_python_send_code(ops, walk, event, cache->addresses[i]))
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
