/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What a scan keeps of a process's pages: only the words that point into its memory. It needs no
 * list of blocks, so the process need not wait for one.
 */
#ifndef RECORDER_LOST_IMAGE_H
#define RECORDER_LOST_IMAGE_H

#include "engines/write_watch.h"

/* Some programs, and MTE, keep a tag in the bits above these. */
#define POINTER_MASK ((1ULL << 48) - 1)
/* On a kept word that is no pointer, but may be the size in the header of one of glibc's chunks. */
#define SIZE_MARK (1ULL << 63)
/* That size is the word before the block, and has flags in its low bits. */
#define CHUNK_FLAGS 15
#define PREVIOUS_IN_USE 1
#define CHUNK_IS_MAPPED 2
#define IN_THREAD_ARENA 4
#define BITMAP_BITS 64
#define BITMAP_WORDS (PAGE_BYTES / sizeof(u64) / BITMAP_BITS)

/* The first words of an image are not used. */
enum { NO_POINTERS, UNREADABLE, FIRST_WORD };
#define NOT_READ SIZE_MAX

struct image_page {
	u64 address;
	size_t at; /* in image.words: a bit for each of its words, and then those that are kept */
	bool is_carried_over; /* from the last listing, since it has not been written */
};

/* Set the first two members, and zero the rest. */
struct image {
	bool keeps_sizes;
	struct engine *engine; /* whose own memory is left out */
	u32 tid;
	struct areas areas;
	VEC(struct image_page) pages; /* in order of address */
	size_t nr_done; /* of those, by image_read_some() */
	u64 unlisted; /* bytes of shared mappings that are not in its page tables, and are not read */
	word_vector words;
	u64 lowest, span; /* of the memory that can have blocks */
	u64 *filter; /* a bit for each granule of that, by a hash */
	u64 *buffer;
};

/* Find the pages that a paused process has now. Returns false if it has gone, or at @deadline. */
bool image_list_pages(struct image *image, u32 tid, const struct write_watch *watch, u64 deadline);
/* Part of that. A word is kept only if it points into these. */
void image_read_areas(struct image *image);
/* Make all but those that were carried over unread again. */
void image_forget_fresh_pages(struct image *image);
/* Read a few of those that are new or written. Returns false if there were no more. @pause may be NULL. */
bool image_read_some(struct image *image, struct pause *pause);
/* Once all are read: the bytes that may have pointers, and that the image lacks. */
u64 image_unread_bytes(const struct image *image);
/* The bytes of the chunk whose block would begin at @address, if its headers were kept; or 0. */
u64 image_chunk_size(const struct image *image, u64 address);
bool image_has_page(const struct image *image, u64 address);
/* 0 unless it was kept. */
u64 image_word(const struct image *image, u64 address);
/* The areas stay. */
void image_free_pages(struct image *image);

struct image_cursor {
	const struct image_page *next, *end;
	const u64 *bitmap, *next_value; /* of the page that it is in */
	size_t words_left; /* of that bitmap */
	u64 bits; /* the rest of one of those words */
	u64 base, next_base; /* the address for that word's first bit, and for the next one's */
	u64 address, value; /* the results */
};

/* Before the first page that ends after @address. */
struct image_cursor image_cursor_at(const struct image *image, u64 address);
bool image_cursor_refill(const struct image *image, struct image_cursor *cursor);

static inline bool image_next(const struct image *image, struct image_cursor *cursor)
{
	if (unlikely(!cursor->bits) && !image_cursor_refill(image, cursor))
		return false;
	cursor->address = cursor->base + __builtin_ctzll(cursor->bits) * sizeof(u64);
	cursor->value = *cursor->next_value;
	cursor->next_value++;
	cursor->bits &= cursor->bits - 1;
	return true;
}

#endif
