/* SPDX-License-Identifier: GPL-2.0-or-later OR MIT */
/*
 * Telling Python's code objects apart, and sending their names and lines to the reader.
 *
 * One dies unseen, and the next may get its address, and those of its texts too. So a code object's
 * key is a hash of its texts. That takes long, so it is kept for a moment, and is then used again
 * for as long as a glance at the object shows no change.
 */
#ifndef MEMTRACE_PYTHON_CODES_H
#define MEMTRACE_PYTHON_CODES_H

#include <memtrace/python/reading.h>

/* A longer name or path keeps its end. */
#define MT_PYTHON_NAME_BYTES 512
#define MT_PYTHON_PATH_BYTES 2048
/* A line table is sent in pieces. Code whose table is larger has no lines. */
#define MT_PYTHON_TABLE_BYTES (256U << 10)
/* A glance takes this many words from each end of a text. */
#define MT_PYTHON_END_WORDS 2ULL
/* The most that it reads: three fields, and for each text three and its ends. */
#define MT_PYTHON_GLANCE_READS (3 + 3 * (3 + 2 * MT_PYTHON_END_WORDS))
/* In nanoseconds: less than it takes to compile code whose texts a glance does not cover. */
#define MT_PYTHON_KEY_LIFE 20000

mt_inline unsigned int mt_python_code_slot(__u64 key)
{
	return (key >> 1) % MT_PYTHON_CODE_SLOTS;
}

/* Of its place, its size, and all of its words or else those at its ends. */
mt_inline __u64 mt_python_hash_ends(const struct mt_python_ops *ops,
				    const struct mt_python_walk *walk, struct mt_python_text text)
{
	__u64 words = (text.size + MT_WORD_BYTES - 1) / MT_WORD_BYTES;
	__u64 count = words < 2 * MT_PYTHON_END_WORDS ? words : 2 * MT_PYTHON_END_WORDS;
	__u64 i, hash = mt_hash(text.address, text.size);

	for (i = 0; i < count; i++) {
		__u64 position = i < MT_PYTHON_END_WORDS ? i : i + words - count;
		__u64 word = mt_python_field(ops, walk, text.address + position * MT_WORD_BYTES);

		hash = mt_hash(hash, word);
	}
	return hash;
}

/* Returns 0 if @code is no code object. Each word that it reads lies where those before it lead. */
mt_inline __u64 mt_python_glance(const struct mt_python_ops *ops, const struct mt_python_walk *walk,
				 __u64 code)
{
	const struct mt_python_layout *layout = walk->layout;
	__u64 hash = mt_hash(walk->salt, code);
	__u32 serial = 0;

	if (!code || mt_python_field(ops, walk, code + layout->object_type) != walk->code_type)
		return 0;
	if (layout->code_serial)
		serial = mt_python_field(ops, walk, code + layout->code_serial);
	if (serial)
		return mt_hash(hash, serial) | 1;
	hash = mt_hash(hash, (__u32)mt_python_field(ops, walk, code + layout->code_first_line));
	hash += mt_python_hash_ends(ops, walk,
				    mt_python_string(ops, walk, code + layout->code_name));
	hash += mt_python_hash_ends(ops, walk,
				    mt_python_string(ops, walk, code + layout->code_file));
	hash += mt_python_hash_ends(ops, walk,
				    mt_python_bytes(ops, walk, code + layout->code_lines));
	return hash | 1;
}

/*
 * Two chains take turns, since each step waits for a multiplication. A sum would not do: mt_hash()
 * is nearly linear, so a rise in one word would cancel a fall in another.
 */
static inline __u64 mt_python_hash_text(__u64 hash, struct mt_text text)
{
	const __u8 *bytes = text.data;
	__u64 word, older = mt_hash(MT_GOLDEN_RATIO, text.size), newer = MT_GOLDEN_RATIO;
	size_t at;

	for (at = 0; at + sizeof(word) <= text.size; at += sizeof(word)) {
		memcpy(&word, bytes + at, sizeof(word));
		word = mt_hash(older, word);
		older = newer;
		newer = word;
	}
	for (word = 0; at < text.size; at++)
		word = word << 8 | bytes[at];
	return mt_hash(mt_hash(mt_hash(hash, older), newer), word);
}

/* Fill in what a code object's first record has, and return its line table. */
mt_inline struct mt_python_text mt_python_name_code(const struct mt_python_ops *ops,
						    const struct mt_python_walk *walk, __u64 code,
						    struct mt_python_code *record,
						    struct mt_text *texts)
{
	const struct mt_python_layout *layout = walk->layout;
	struct mt_python_text name = mt_python_string(ops, walk, code + layout->code_name);
	struct mt_python_text file = mt_python_string(ops, walk, code + layout->code_file);
	struct mt_python_text lines = mt_python_bytes(ops, walk, code + layout->code_lines);

	record->version = layout->version;
	record->first_line = (__u32)mt_python_field(ops, walk, code + layout->code_first_line);
	record->name_width = name.width;
	record->file_width = file.width;
	record->table_size = lines.size;
	record->position = 0;
	texts[MT_TEXT_NAME] = mt_python_view(ops, walk, MT_TEXT_NAME, name, MT_PYTHON_NAME_BYTES);
	texts[MT_TEXT_PYTHON_FILE] =
		mt_python_view(ops, walk, MT_TEXT_PYTHON_FILE, file, MT_PYTHON_PATH_BYTES);
	return lines;
}

/* It is never 0. Of a line table, it covers the first and the last piece. */
mt_inline __u64 mt_python_key(const struct mt_python_ops *ops, const struct mt_python_walk *walk,
			      __u64 code)
{
	struct mt_python_code record = {};
	struct mt_text texts[MT_MAX_TEXTS];
	struct mt_python_text lines = mt_python_name_code(ops, walk, code, &record, texts);
	__u64 key = mt_python_hash_text(0, (struct mt_text){ &record, sizeof(record) });

	key = mt_python_hash_text(key, texts[MT_TEXT_NAME]);
	key = mt_python_hash_text(key, texts[MT_TEXT_PYTHON_FILE]);
	key = mt_python_hash_text(
		key, mt_python_view(ops, walk, MT_TEXT_PYTHON_LINES, lines, MT_PYTHON_PIECE_BYTES));
	if (lines.size <= MT_PYTHON_PIECE_BYTES)
		return key | 1;
	lines.size = MT_PYTHON_PIECE_BYTES;
	return mt_python_hash_text(
		       key, mt_python_view(ops, walk, MT_TEXT_PYTHON_LINES, lines, lines.size)) |
	       1;
}

/* Returns 0 if @code is no code object. */
mt_inline __u64 mt_python_recent_key(const struct mt_python_ops *ops, struct mt_python_walk *walk,
				     __u64 code)
{
	struct mt_python_known *known =
		&walk->cache->known[mt_hash_to_bits(code, MT_PYTHON_KNOWN_BITS)];
	__u64 glance = ops->glance(walk, code);

	if (mt_unlikely(!glance))
		return 0;
	if (mt_unlikely(known->glance != glance || walk->now - known->time > MT_PYTHON_KEY_LIFE))
		*known = (struct mt_python_known){ glance, ops->key(walk, code), walk->now };
	if (known->time < walk->oldest_key)
		walk->oldest_key = known->time;
	return known->key;
}

/* A text that is not in memory is left out, and so is a line table of more than @limit bytes. */
mt_inline bool mt_python_send_code(const struct mt_python_ops *ops,
				   const struct mt_python_walk *walk, struct mt_event *event,
				   __u64 code, size_t limit)
{
	struct mt_python_code *record = &event->arg.python_code;
	struct mt_python_text piece = mt_python_name_code(ops, walk, code, record, event->text);
	struct mt_text *lines = &event->text[MT_TEXT_PYTHON_LINES];
	__u64 left = piece.size <= limit ? piece.size : 0;

	do {
		piece.size = left < MT_PYTHON_PIECE_BYTES ? left : MT_PYTHON_PIECE_BYTES;
		*lines = mt_python_view(ops, walk, MT_TEXT_PYTHON_LINES, piece, piece.size);
		left = lines->size ? left - piece.size : 0;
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

#endif
