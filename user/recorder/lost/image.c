// SPDX-License-Identifier: GPL-2.0-or-later
/* Looking up words in an image. */
#include "recorder/lost/image.h"

struct image_cursor image_cursor_at(const struct image *image, u64 address)
{
	const struct image_page *page = vec_floor(&image->pages, address, address);

	if (!image->pages.count)
		return (struct image_cursor){};
	if (!page)
		page = image->pages.at;
	else if (address - page->address >= PAGE_BYTES)
		page++;
	return (struct image_cursor){ page, image->pages.at + image->pages.count };
}

/* Returns false if there are no more that have pointers. */
static bool enter_next_page(const struct image *image, struct image_cursor *cursor)
{
	while (cursor->next != cursor->end && cursor->next->at < FIRST_WORD)
		cursor->next++;
	if (cursor->next == cursor->end)
		return false;
	cursor->bitmap = &image->words.at[cursor->next->at];
	cursor->next_value = cursor->bitmap + BITMAP_WORDS;
	cursor->words_left = BITMAP_WORDS;
	cursor->next_base = cursor->next->address;
	cursor->next++;
	return true;
}

bool image_cursor_refill(const struct image *image, struct image_cursor *cursor)
{
	while (!cursor->bits) {
		if (!cursor->words_left && !enter_next_page(image, cursor))
			return false;
		cursor->bits = cursor->bitmap[BITMAP_WORDS - cursor->words_left];
		cursor->words_left--;
		cursor->base = cursor->next_base;
		cursor->next_base += BITMAP_BITS * sizeof(u64);
	}
	return true;
}

static const struct image_page *page_at(const struct image *image, u64 address)
{
	const struct image_page *page = vec_floor(&image->pages, address, address);

	return page && address - page->address < PAGE_BYTES ? page : NULL;
}

bool image_has_page(const struct image *image, u64 address)
{
	return page_at(image, address);
}

u64 image_word(const struct image *image, u64 address)
{
	const struct image_page *page = page_at(image, address);
	size_t i, rank, index = address % PAGE_BYTES / sizeof(u64);
	u64 bit = 1ULL << index % BITMAP_BITS;
	const u64 *bitmap;

	if (!page || page->at < FIRST_WORD)
		return 0;
	bitmap = &image->words.at[page->at];
	if (!(bitmap[index / BITMAP_BITS] & bit))
		return 0;
	rank = __builtin_popcountll(bitmap[index / BITMAP_BITS] & (bit - 1));
	for (i = 0; i < index / BITMAP_BITS; i++)
		rank += __builtin_popcountll(bitmap[i]);
	return bitmap[BITMAP_WORDS + rank];
}

/* A chunk in a heap is followed by another, which says that it is in use. */
u64 image_chunk_size(const struct image *image, u64 address)
{
	u64 header = image_word(image, address - sizeof(u64));
	u64 size = header & ~(SIZE_MARK | CHUNK_FLAGS);

	if (!(header & SIZE_MARK))
		return 0;
	if (header & CHUNK_IS_MAPPED)
		return size - 2 * sizeof(u64);
	return image_word(image, address + size - sizeof(u64)) & SIZE_MARK ? size - sizeof(u64) : 0;
}

void image_free_pages(struct image *image)
{
	vec_free(&image->pages);
	vec_free(&image->words);
	free(image->filter);
	free(image->buffer);
	image->filter = NULL;
	image->buffer = NULL;
}
