// SPDX-License-Identifier: GPL-2.0-or-later
/* Making an image: listing a process's pages, and keeping the pointers in them. */
#include "proc/procfs.h"
#include "recorder/lost/image.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/uio.h>
#include <unistd.h>

/* As many as stay in the CPU's cache between the copy and the search. */
#define PAGES_AT_ONCE ((256 << 10) / PAGE_BYTES)
#define ENTRIES_AT_ONCE 4096
#define PAGE_WORDS (PAGE_BYTES / sizeof(u64))
#define MOST_PAGE_WORDS (MT_LARGEST_PAGE / sizeof(u64))
/* Of shared pages that are not in the page tables. To read one brings it in, or even creates it. */
#define MOST_ABSENT_IN_AREA (1 << 20)
#define MOST_ABSENT (4 << 20)
#define GRANULE_SHIFT 16
#define FILTER_BITS (1ULL << 20)

/* Of glibc. */
#define SMALLEST_CHUNK 32
#define LARGEST_CHUNK (1ULL << 40)

/* A guard has none, but the descriptor of its thread points at it. */
static bool may_have_blocks(const struct area *area)
{
	if (area->line.writable || area->anonymous)
		return true;
	return !area_has_file(area) && (area->line.readable || area_size(area) <= LARGEST_GUARD);
}

static void add_to_filter(struct image *image, const struct area *area)
{
	u64 first = area->line.start >> GRANULE_SHIFT, last = area->line.end >> GRANULE_SHIFT;
	u64 granule;

	for (granule = first; granule <= min(last, first + FILTER_BITS); granule++)
		image->filter[granule % FILTER_BITS / BITMAP_BITS] |= 1ULL << granule % BITMAP_BITS;
	image->lowest = image->lowest ?: area->line.start;
	image->span = area->line.end - image->lowest;
}

void image_read_areas(struct image *image)
{
	areas_free(&image->areas);
	areas_read(&image->areas, image->tid);
	free(image->filter);
	image->filter = zalloc(FILTER_BITS / BITMAP_BITS * sizeof(u64));
	image->lowest = 0;
	vec_for_each(area, &image->areas.list)
		if (may_have_blocks(area) && area->line.end <= POINTER_MASK)
			add_to_filter(image, area);
}

/* One listing's. */
struct lister {
	struct image *image;
	const struct write_watch *watch;
	int pagemap;
	const struct image_page *known, *known_end; /* what is left of the last listing */
	u64 deadline;
	u64 absent; /* bytes that have been listed all the same */
};

/* A private page that is still the file's has never been written. */
static bool may_be_written(const struct area *area, u64 entry)
{
	if (!(entry & (PAGEMAP_PRESENT | PAGEMAP_SWAPPED)))
		return false;
	return area->line.shared || area_hugetlb(area) || !(entry & PAGEMAP_FILE_OR_SHARED);
}

static void list_page(struct lister *lister, const struct area *area, u64 address, u64 entry)
{
	struct image_page page = { address, NOT_READ };

	while (lister->known < lister->known_end && lister->known->address < address)
		lister->known++;
	if (lister->known < lister->known_end && lister->known->address == address &&
	    lister->known->at != UNREADABLE && entry & (PAGEMAP_PRESENT | PAGEMAP_SWAPPED) &&
	    page_is_unwritten(lister->watch, area, entry))
		page = (struct image_page){ address, lister->known->at, true };
	vec_push(&lister->image->pages, page);
}

/* A shared page keeps its contents when it leaves the process's tables. */
static bool lists_absent_pages(struct lister *lister, const struct area *area)
{
	u64 absent = area->line.shared && !area_hugetlb(area) ? area_size(area) - area->rss : 0;

	if (absent > MOST_ABSENT_IN_AREA || lister->absent + absent > MOST_ABSENT) {
		lister->image->unlisted += absent;
		return false;
	}
	lister->absent += absent;
	return absent;
}

/* It stops at the last page that the area is charged for, and leaps over holes where it can. */
static bool list_area(struct lister *lister, const struct area *area)
{
	u64 entries[ENTRIES_AT_ONCE], address = area->line.start, counted = 0;
	bool lists_all = lists_absent_pages(lister, area);

	while (address < area->line.end && (lists_all || counted < area_charged(area))) {
		size_t i, count = min((area->line.end - address) / PAGE_BYTES, ENTRIES_AT_ONCE);
		size_t nr_before = lister->image->pages.count;
		ssize_t size = (ssize_t)(count * sizeof(*entries));

		if (monotonic_time() > lister->deadline ||
		    pread(lister->pagemap, entries, size,
			  (off_t)(address / PAGE_BYTES * sizeof(*entries))) != size)
			return false;
		for (i = 0; i < count; i++, address += PAGE_BYTES) {
			if (lists_all || may_be_written(area, entries[i]))
				list_page(lister, area, address, entries[i]);
			if (entries[i] & PAGEMAP_EXCLUSIVE)
				counted += PAGE_BYTES;
		}
		if (lister->image->pages.count == nr_before && address < area->line.end)
			address = skip_untouched_pages(lister->pagemap, address, area->line.end);
	}
	return true;
}

bool image_list_pages(struct image *image, u32 tid, const struct write_watch *watch, u64 deadline)
{
	autofree struct image_page *known = image->pages.at;
	struct lister lister = {
		image, watch, -1, known, known ? known + image->pages.count : NULL, deadline
	};
	struct engine *engine = image->engine;
	bool is_listed;

	image->unlisted = 0;
	image->tid = tid;
	image->pages = (__typeof__(image->pages)){};
	image->nr_done = 0;
	vec_reach(&image->words, FIRST_WORD - 1);
	image_read_areas(image);
	lister.pagemap = open_proc(image->tid, "pagemap", O_RDONLY);
	is_listed = lister.pagemap >= 0 && image->areas.list.count;
	vec_for_each(area, &image->areas.list)
		if (is_listed && area_may_have_pointers(area) &&
		    !engine->ops->owns_mapping(engine, &area->line))
			is_listed = list_area(&lister, area);
	if (lister.pagemap >= 0)
		close(lister.pagemap);
	return is_listed;
}

void image_forget_fresh_pages(struct image *image)
{
	vec_for_each(page, &image->pages)
		if (!page->is_carried_over)
			page->at = NOT_READ;
	image->nr_done = 0;
}

/* For the word at @index in its page. One that follows a free chunk is passed over. */
static bool may_be_size(u64 word, size_t index)
{
	if (!(index % 2) || word < SMALLEST_CHUNK || word > LARGEST_CHUNK)
		return false;
	return (word & CHUNK_FLAGS & ~IN_THREAD_ARENA) == PREVIOUS_IN_USE ||
	       (index == 1 && word % PAGE_BYTES == CHUNK_IS_MAPPED);
}

mt_inline bool passes_filter(const u64 *filter, u64 value)
{
	u64 granule = value >> GRANULE_SHIFT;

	return filter[granule % FILTER_BITS / BITMAP_BITS] >> granule % BITMAP_BITS & 1;
}

/* Returns where they are in the image. */
static size_t keep_pointers(struct image *image, const u64 *words)
{
	const u64 lowest = image->lowest, span = image->span, *filter = image->filter;
	const bool keeps_sizes = image->keeps_sizes;
	const size_t nr_words = PAGE_WORDS;
	u64 kept[MOST_PAGE_WORDS / BITMAP_BITS + MOST_PAGE_WORDS];
	size_t i, count = BITMAP_WORDS;

	memset(kept, 0, BITMAP_WORDS * sizeof(u64));
	for (i = 0; i < nr_words; i++) {
		u64 value = words[i] & POINTER_MASK;

		if (value - lowest <= span && passes_filter(filter, value))
			kept[count] = value;
		else if (keeps_sizes && may_be_size(words[i], i))
			kept[count] = words[i] | SIZE_MARK;
		else
			continue;
		kept[i / BITMAP_BITS] |= 1ULL << i % BITMAP_BITS;
		count++;
	}
	if (count == BITMAP_WORDS)
		return NO_POINTERS;
	memcpy(vec_extend(&image->words, count), kept, count * sizeof(u64));
	return image->words.count - count;
}

/* A program may forbid itself to read some of its pages. What else fails is tried in each round. */
static size_t read_forbidden_page(struct image *image, struct pause *pause, u64 address)
{
	int memory = open_proc(image->tid, "mem", O_RDONLY);
	bool is_read = pread(memory, image->buffer, PAGE_BYTES, (off_t)address) ==
		       (ssize_t)PAGE_BYTES;

	if (memory >= 0)
		close(memory);
	if (is_read || (pause && pause_read_page(pause, address, image->buffer)))
		return keep_pointers(image, image->buffer);
	return UNREADABLE;
}

/* How many of the next pages lie side by side, and are yet to be read. */
static size_t unread_run(const struct image *image)
{
	const struct image_page *first = &image->pages.at[image->nr_done];
	size_t count = 1, most = min(image->pages.count - image->nr_done, PAGES_AT_ONCE);

	while (count < most && first[count].at == NOT_READ &&
	       first[count].address == first->address + count * PAGE_BYTES)
		count++;
	return count;
}

bool image_read_some(struct image *image, struct pause *pause)
{
	struct iovec local, remote;
	struct image_page *first;
	size_t i, count;
	ssize_t got;

	while (image->nr_done < image->pages.count &&
	       image->pages.at[image->nr_done].at != NOT_READ)
		image->nr_done++;
	if (image->nr_done == image->pages.count)
		return false;
	image->buffer = image->buffer ?: zalloc(PAGES_AT_ONCE * PAGE_BYTES);
	first = &image->pages.at[image->nr_done];
	local = (struct iovec){ image->buffer, unread_run(image) * PAGE_BYTES };
	remote = (struct iovec){ (void *)first->address, local.iov_len };
	got = process_vm_readv((pid_t)image->tid, &local, 1, &remote, 1, 0);
	/* The thread has ended. The next pause finds another, or finds that the process has gone. */
	if (got < 0 && errno == ESRCH)
		return false;
	count = got > 0 ? got / PAGE_BYTES : 0;
	for (i = 0; i < count; i++)
		first[i].at = keep_pointers(image, image->buffer + i * PAGE_WORDS);
	if (!count)
		first->at = read_forbidden_page(image, pause, first->address);
	return true;
}

u64 image_unread_bytes(const struct image *image)
{
	u64 bytes = image->unlisted;

	vec_for_each(page, &image->pages)
		bytes += page->at == UNREADABLE ? PAGE_BYTES : 0;
	return bytes;
}
