/* SPDX-License-Identifier: GPL-2.0-or-later OR MIT */
/* The state of a walk of Python's frames, and how it reads the interpreter's objects. */
#ifndef MEMTRACE_PYTHON_READING_H
#define MEMTRACE_PYTHON_READING_H

#include <memtrace/python/layout.h>
#include <memtrace/unwind.h>

#define MT_MAX_PYTHON_FRAMES 224
#define MT_PYTHON_CODE_SLOTS 8192
#define MT_PYTHON_KNOWN_BITS 8
/* The most that one view shows. */
#define MT_PYTHON_PIECE_BYTES 4096
#define MT_PYTHON_UNKNOWN_SIZE (~0ULL)

/* The bit fields of a string's state. */
#define MT_PYTHON_WIDTH_SHIFT 2
#define MT_PYTHON_WIDTH_MASK 7
#define MT_PYTHON_COMPACT (1U << 5)
#define MT_PYTHON_ASCII (1U << 6)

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
	/* By a hash of the address. */
	struct mt_python_known {
		__u64 glance, key, time;
	} known[1 << MT_PYTHON_KNOWN_BITS];
	__u64 sent[MT_PYTHON_CODE_SLOTS]; /* keys */
};

struct mt_python_walk {
	const struct mt_python_layout *layout;
	struct mt_python_cache *cache;
	void *context; /* for the callbacks */
	__u64 file_start;
	__u64 salt; /* unique to the process */
	__u64 now; /* in nanoseconds */
	/* The rest is mt_python_walk()'s. */
	__u64 code_type;
	__u64 innermost; /* the frame that is running */
	__u64 oldest_key; /* the time at which the oldest of its keys was made */
	unsigned int count;
	bool cut;
	__u64 hash;
};

struct mt_python_ops {
	/* @address is aligned to a word. */
	bool (*read)(void *context, __u64 address, __u64 *word);
	/* The bytes at @address, valid until the next call for the same @text; or NULL. */
	const void *(*view)(void *context, enum mt_text_position text, __u64 address, size_t size);
	/* mt_python_glance(), or a quicker way to the same result. */
	__u64 (*glance)(const struct mt_python_walk *walk, __u64 code);
	/* mt_python_key(), which is too large to be inlined. */
	__u64 (*key)(const struct mt_python_walk *walk, __u64 code);
	/* Write a python_code record. */
	bool (*send)(void *context, struct mt_event *event);
};

/* The characters of a string, or the contents of a bytes object. */
struct mt_python_text {
	__u64 address, size;
	unsigned int width; /* of a character */
};

/* @layouts is indexed by number, from 1. The caller sets @walk's cache, context, salt and now. */
mt_inline void mt_python_begin(struct mt_python_walk *walk, const struct mt_python_layout *layouts,
			       __u64 interpreter)
{
	walk->layout = &layouts[interpreter & MT_PYTHON_LAYOUT_MASK];
	walk->file_start = interpreter & ~MT_PYTHON_LAYOUT_MASK;
	walk->oldest_key = ~0ULL;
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
	__u64 length = bytes + walk->layout->object_length;
	struct mt_python_text text = { .address = bytes + walk->layout->bytes_data };

	if (length % MT_WORD_BYTES || !ops->read(walk->context, length, &text.size))
		text.size = MT_PYTHON_UNKNOWN_SIZE;
	return text;
}

/* At most the last @limit bytes of @text. Empty if they cannot be read. */
mt_inline struct mt_text mt_python_view(const struct mt_python_ops *ops,
					const struct mt_python_walk *walk,
					enum mt_text_position position, struct mt_python_text text,
					size_t limit)
{
	size_t size = text.size < limit ? text.size : limit;
	const void *data = NULL;

	if (size)
		data = ops->view(walk->context, position, text.address + text.size - size, size);
	return (struct mt_text){ data, data ? size : 0 };
}

#endif
