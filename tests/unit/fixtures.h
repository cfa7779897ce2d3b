/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Files in memory, and a sample recording. The fuzz targets use these too. */
#ifndef UNIT_FIXTURES_H
#define UNIT_FIXTURES_H

#include "formats/trace.h"

typedef VEC(u64) word_list;
typedef VEC(u8) byte_list;

/* Initializers of struct mt_text. */
/* clang-format off */
#define TEXT(literal) { literal, sizeof(literal) - 1 }
#define ITEMS(type, ...) { (const type[]){ __VA_ARGS__ }, sizeof((const type[]){ __VA_ARGS__ }) }
/* clang-format on */

void add_words(word_list *list, const u64 *words, size_t count);
#define ADD_WORDS(list, ...)                          \
	add_words(list, (const u64[]){ __VA_ARGS__ }, \
		  sizeof((const u64[]){ __VA_ARGS__ }) / sizeof(u64))
void add_event(word_list *list, const struct mt_event *event);
/* The magic and our provider: the least that must come before events. */
word_list bare_preamble(void);

bool is_same_event(const struct mt_event *a, const struct mt_event *b);

/* Returns the file's descriptor, which belongs to @input. */
int open_bytes(struct input *input, const void *data, size_t size);
/* Returns the file's descriptor, for take_file(). */
int open_memory_output(struct output *output, unsigned int flags);
/* Closes @fd. */
byte_list take_file(int fd);

/* Every type of record that a file can hold, apart from the writer's and checkpoints'. */
extern const struct mt_event sample_events[];
extern const size_t nr_sample_events;

/*
 * The sample as a file. Unless @flushed_at is NULL, the writer is flushed after
 * each event, and the file's size at that point is stored there.
 */
byte_list sample_trace(unsigned int flags, u64 *flushed_at);

#endif
