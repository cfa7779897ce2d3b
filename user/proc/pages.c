// SPDX-License-Identifier: GPL-2.0-or-later
#include "proc/pages.h"
#include "proc/procfs.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

/* A page with no more live bytes than this is sparse. */
#define SPARSE_BYTES (PAGE_BYTES / 4)
#define HUGE_PAGE_PAGES (PAGE_BYTES / sizeof(u64))
#define FRAMES_PER_IDLE_WORD 64
/* For /proc/PID/clear_refs. */
#define CLEAR_SOFT_DIRTY "4"

/* Bits of a page's state. The last three go only with the first. */
#define PAGE_RESIDENT (1U << 0)
#define PAGE_SWAPPED (1U << 1)
#define PAGE_ANONYMOUS (1U << 2)
#define PAGE_EXCLUSIVE (1U << 3)
#define PAGE_IDLE (1U << 4)

struct chunk {
	u8 states[CHUNK_PAGES];
	u32 live[CHUNK_PAGES]; /* bytes */
	u64 used_at[]; /* only when idle pages are tracked: the last scan that found it used */
};

/* Stands for every chunk with no page, and stays zeroed. */
static struct chunk empty_chunk;

/* Returns 0 if it cannot be read. */
static u64 read_word_at(int fd, u64 index)
{
	u64 word;

	if (pread(fd, &word, sizeof(word), (off_t)(index * sizeof(word))) <= 0)
		return 0;
	return word;
}

static u64 own_entry(const volatile void *address)
{
	int fd = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
	u64 entry = read_word_at(fd, (uintptr_t)address / PAGE_BYTES);

	close(fd);
	return entry;
}

/* Reading a new page maps the page of zeros, and writing to it sets any soft-dirty bit. */
static void try_own_page(u64 *zero_frame, bool *has_soft_dirty)
{
	volatile u8 *page =
		mmap(NULL, PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (page == MAP_FAILED)
		out_of_memory();
	(void)*page;
	*zero_frame = own_entry(page) & PAGEMAP_FRAME;
	*page = 1;
	*has_soft_dirty = own_entry(page) & PAGEMAP_SOFT_DIRTY;
	munmap((void *)page, PAGE_BYTES);
}

int page_tools_open(struct page_tools *tools, u64 idle_time)
{
	*tools = (struct page_tools){ .idle_time = idle_time, .idle_bitmap = -1 };
	try_own_page(&tools->zero_frame, &tools->has_soft_dirty);
	if (!idle_time)
		return 0;

	tools->idle_bitmap = open("/sys/kernel/mm/page_idle/bitmap", O_RDWR | O_CLOEXEC);
	tools->idle_method = tools->idle_bitmap >= 0 ? IDLE_BITMAP : IDLE_SOFT_DIRTY;
	if (tools->idle_bitmap < 0 && !tools->has_soft_dirty)
		return fail(
			"cannot find idle pages: this kernel has neither CONFIG_IDLE_PAGE_TRACKING nor CONFIG_MEM_SOFT_DIRTY; leave out --idle");
	return 0;
}

/* One word of the kernel's bitmap, with a bit for each frame. */
struct idle_word {
	u64 index;
	u64 idle; /* as the scan found them */
	u64 marks; /* to set when the scan ends */
};

static void mark_idle(const struct page_tools *tools, const struct idle_word *word)
{
	off_t offset = (off_t)(word->index * sizeof(word->marks));

	if (pwrite(tools->idle_bitmap, &word->marks, sizeof(word->marks), offset) < 0)
		say("warning: cannot mark pages idle: %s", strerror(errno));
}

/* A huge page has one bit, in its first frame, so the marks are set after all are read. */
static bool frame_was_used(struct page_scan *scan, u64 frame)
{
	u64 index = frame / FRAMES_PER_IDLE_WORD;
	u64 bit = 1ULL << (frame % FRAMES_PER_IDLE_WORD);
	struct idle_word *word = map_get_pointer(&scan->idle_words, index);

	if (!word) {
		word = zalloc(sizeof(*word));
		word->index = index;
		word->idle = read_word_at(scan->tools->idle_bitmap, index);
		map_set_pointer(&scan->idle_words, index, word);
	}
	word->marks |= bit;
	return !(word->idle & bit);
}

/* Whether the chunk's frames follow each other, as all or part of a huge page does. */
static bool is_huge(const u64 *entries, u64 index)
{
	u64 first = entries[0] & PAGEMAP_FRAME;
	u64 last = entries[CHUNK_PAGES - 1] & PAGEMAP_FRAME;

	return entries[0] & PAGEMAP_PRESENT &&
	       (first - index * CHUNK_PAGES) % HUGE_PAGE_PAGES == 0 &&
	       last == first + CHUNK_PAGES - 1;
}

static bool page_was_used(struct page_scan *scan, const u64 *entries, u64 index, size_t page)
{
	if (scan->tools->idle_method == IDLE_SOFT_DIRTY)
		return entries[page] & PAGEMAP_SOFT_DIRTY;
	if (is_huge(entries, index))
		return frame_was_used(scan, entries[0] & PAGEMAP_FRAME & -HUGE_PAGE_PAGES);
	return frame_was_used(scan, entries[page] & PAGEMAP_FRAME);
}

static void age_page(struct page_scan *scan, struct chunk *chunk, const u64 *entries, u64 index,
		     size_t page)
{
	u64 *used_at = &chunk->used_at[page];

	if (!(chunk->states[page] & PAGE_RESIDENT)) {
		*used_at = 0;
		return;
	}
	if (page_was_used(scan, entries, index, page) || !*used_at)
		*used_at = scan->now;
	if (scan->now - *used_at >= scan->tools->idle_time)
		chunk->states[page] |= PAGE_IDLE;
}

/* Only root is told the frames. For others, page_scan_area() finds the pages of zeros. */
static u8 state_of(const struct page_tools *tools, u64 entry)
{
	u8 state = PAGE_RESIDENT;

	if (!(entry & PAGEMAP_PRESENT))
		return entry & PAGEMAP_SWAPPED ? PAGE_SWAPPED : 0;
	if (tools->zero_frame && (entry & PAGEMAP_FRAME) == tools->zero_frame)
		return 0;
	if (!(entry & PAGEMAP_FILE_OR_SHARED))
		state |= PAGE_ANONYMOUS;
	if (entry & PAGEMAP_EXCLUSIVE)
		state |= PAGE_EXCLUSIVE;
	return state;
}

static bool has_pages(const u64 *entries)
{
	u64 any = 0;
	size_t page;

	for (page = 0; page < CHUNK_PAGES; page++)
		any |= entries[page];
	return any & (PAGEMAP_PRESENT | PAGEMAP_SWAPPED);
}

/* Takes the chunk over from the last scan, if that one had it. */
static struct chunk *claim_chunk(struct page_scan *scan, u64 index)
{
	struct chunk *chunk = map_get_pointer(&scan->history->chunks, index);
	size_t size = sizeof(*chunk);

	if (scan->tools->idle_method != IDLE_OFF)
		size += CHUNK_PAGES * sizeof(*chunk->used_at);
	if (!chunk || chunk == &empty_chunk)
		return zalloc(size);
	map_remove(&scan->history->chunks, index);
	return chunk;
}

static struct chunk *read_chunk(struct page_scan *scan, u64 index)
{
	u64 entries[CHUNK_PAGES] = {};
	struct chunk *chunk;
	size_t page;

	if (scan->is_closed)
		return &empty_chunk;
	if (pread(scan->pagemap, entries, sizeof(entries), (off_t)(index * sizeof(entries))) <= 0)
		scan->failed = true;
	if (!has_pages(entries))
		return &empty_chunk;
	chunk = claim_chunk(scan, index);
	for (page = 0; page < CHUNK_PAGES; page++) {
		chunk->states[page] = state_of(scan->tools, entries[page]);
		chunk->live[page] = 0;
		if (scan->tools->idle_method != IDLE_OFF)
			age_page(scan, chunk, entries, index, page);
	}
	return chunk;
}

static struct chunk *chunk_at(struct page_scan *scan, u64 address)
{
	u64 index = address / CHUNK_BYTES;

	if (scan->recent && scan->recent_index == index)
		return scan->recent;
	scan->recent = map_get_pointer(&scan->chunks, index);
	if (!scan->recent) {
		scan->recent = read_chunk(scan, index);
		map_set_pointer(&scan->chunks, index, scan->recent);
	}
	scan->recent_index = index;
	return scan->recent;
}

static size_t page_in_chunk(u64 address)
{
	return address % CHUNK_BYTES / PAGE_BYTES;
}

static u64 bytes_on_page(u64 start, u64 end)
{
	return min(end - start, PAGE_BYTES - start % PAGE_BYTES);
}

void page_scan_read(struct page_scan *scan, u64 start, u64 end)
{
	for (start -= start % CHUNK_BYTES; start < end && !scan->failed; start += CHUNK_BYTES)
		chunk_at(scan, start);
}

/* A visit to the pages from @start to @end that are resident or in swap, and have been read. */
struct page_walk {
	u64 start, end;
	void (*visit)(struct chunk *chunk, size_t page, void *context);
	void *context;
};

static void walk_chunk(const struct page_walk *walk, struct chunk *chunk, u64 index)
{
	u64 address = max(walk->start, index * CHUNK_BYTES);
	u64 end = min(walk->end, (index + 1) * CHUNK_BYTES);

	if (!chunk || chunk == &empty_chunk)
		return;
	for (; address < end; address += PAGE_BYTES)
		if (chunk->states[page_in_chunk(address)])
			walk->visit(chunk, page_in_chunk(address), walk->context);
}

static void walk_pages(struct page_scan *scan, struct page_walk walk)
{
	u64 index;

	if ((walk.end - walk.start) / CHUNK_BYTES > scan->chunks.capacity) {
		map_for_each(entry, &scan->chunks)
			walk_chunk(&walk, entry->pointer, entry->key);
		return;
	}
	for (index = walk.start / CHUNK_BYTES; index * CHUNK_BYTES < walk.end; index++)
		walk_chunk(&walk, map_get_pointer(&scan->chunks, index), index);
}

static void count_exclusive(struct chunk *chunk, size_t page, void *context)
{
	u64 *bytes = context;

	if (chunk->states[page] & PAGE_ANONYMOUS && chunk->states[page] & PAGE_EXCLUSIVE)
		*bytes += PAGE_BYTES;
}

/* Some kernels call the huge page of zeros a file's. */
static void drop_if_zeros(struct chunk *chunk, size_t page, void *context)
{
	u8 *state = &chunk->states[page];
	u64 *shared_left = context;

	if (!(*state & PAGE_RESIDENT) || *state & PAGE_EXCLUSIVE)
		return;
	if (*state & PAGE_ANONYMOUS && *shared_left >= PAGE_BYTES)
		*shared_left -= PAGE_BYTES;
	else
		*state = 0;
}

/*
 * In the page map, a page of zeros looks like one that is shared since a fork. But smaps counts
 * only the second kind, so those beyond its count are zeros. A fork between the two readings
 * leaves fewer exclusive pages than smaps had, and the others are then shared.
 */
void page_scan_area(struct page_scan *scan, const struct area *area)
{
	u64 start = area->line.start, end = area->line.end;
	u64 exclusive = 0, shared;

	page_scan_read(scan, start, end);
	if (area_has_file(area))
		return;
	walk_pages(scan, (struct page_walk){ start, end, count_exclusive, &exclusive });
	shared = max(area->shared, less(area->anonymous, exclusive));
	walk_pages(scan, (struct page_walk){ start, end, drop_if_zeros, &shared });
}

struct page_usage page_scan_block(struct page_scan *scan, u64 start, u64 size)
{
	struct page_usage usage = {};
	u64 bytes, end = start + size;

	for (; start < end && !scan->failed; start += bytes) {
		struct chunk *chunk = chunk_at(scan, start);
		size_t page = page_in_chunk(start);
		u8 state = chunk->states[page];

		bytes = chunk == &empty_chunk ? CHUNK_BYTES - start % CHUNK_BYTES :
						bytes_on_page(start, end);
		if (!state)
			continue;
		chunk->live[page] = min(chunk->live[page] + bytes, PAGE_BYTES);
		if (state & PAGE_SWAPPED)
			usage.swapped += bytes;
		else
			usage.resident += bytes;
		if (state & PAGE_IDLE)
			usage.idle += bytes;
	}
	return usage;
}

u64 page_scan_pinned(struct page_scan *scan, u64 start, u64 size)
{
	u64 bytes, pinned = 0, end = start + size;

	if (size >= PAGE_BYTES)
		return 0;
	for (; start < end; start += bytes) {
		const struct chunk *chunk = chunk_at(scan, start);
		size_t page = page_in_chunk(start);

		bytes = bytes_on_page(start, end);
		if (chunk->states[page] & PAGE_ANONYMOUS && chunk->live[page] >= bytes &&
		    chunk->live[page] <= SPARSE_BYTES)
			pinned += (PAGE_BYTES - chunk->live[page]) * bytes / chunk->live[page];
	}
	return pinned;
}

static void add_bytes(struct page_bytes *sum, u8 state, u64 bytes)
{
	if (state & PAGE_SWAPPED) {
		sum->swapped += bytes;
		return;
	}
	sum->resident += bytes;
	if (!(state & PAGE_EXCLUSIVE))
		sum->shared += bytes;
}

static void tally_page(struct chunk *chunk, size_t page, void *context)
{
	struct page_tally *tally = context;
	u8 state = chunk->states[page];

	if (!(state & (PAGE_ANONYMOUS | PAGE_SWAPPED)))
		return;
	add_bytes(&tally->live, state, chunk->live[page]);
	add_bytes(&tally->rest, state, PAGE_BYTES - chunk->live[page]);
	if (state & PAGE_RESIDENT && !chunk->live[page])
		tally->empty += PAGE_BYTES;
}

struct page_tally page_scan_tally(struct page_scan *scan, u64 start, u64 end)
{
	struct page_tally tally = {};

	walk_pages(scan, (struct page_walk){ start, end, tally_page, &tally });
	return tally;
}

bool page_scan_begin(struct page_scan *scan, const struct page_tools *tools,
		     struct page_history *history, u32 tid)
{
	*scan = (struct page_scan){
		.tools = tools, .history = history, .tid = tid, .now = monotonic_time()
	};
	scan->pagemap = open_proc(tid, "pagemap", O_RDONLY);
	return scan->pagemap >= 0;
}

static void free_values(struct map *map)
{
	map_for_each(entry, map)
		if (entry->pointer != &empty_chunk)
			free(entry->pointer);
	map_free(map);
}

void page_history_free(struct page_history *history)
{
	free_values(&history->chunks);
}

bool clear_soft_dirty(u32 tid)
{
	int fd = open_proc(tid, "clear_refs", O_WRONLY);
	bool is_cleared;

	if (fd < 0)
		return false;
	is_cleared = dprintf(fd, CLEAR_SOFT_DIRTY) > 0;
	close(fd);
	return is_cleared;
}

/* PAGEMAP_SCAN, which older headers lack. */
struct page_search {
	u64 size, flags, start, end, walk_end, found, most_found, most_pages;
	u64 inverted, required, any_of, returned;
};

u64 skip_untouched_pages(int pagemap, u64 start, u64 end)
{
	enum { IS_PRESENT = 1 << 3, IS_SWAPPED = 1 << 4, REQUEST_NUMBER = 16 };
	struct {
		u64 start, end, categories;
	} found = { end };
	struct page_search search = { .size = sizeof(search),
				      .start = start,
				      .end = end,
				      .found = (uintptr_t)&found,
				      .most_found = 1,
				      .most_pages = 1,
				      .any_of = IS_PRESENT | IS_SWAPPED };

	if (ioctl(pagemap, _IOWR('f', REQUEST_NUMBER, struct page_search), &search) < 0)
		return start;
	return found.start;
}

void page_scan_end(struct page_scan *scan)
{
	if (scan->tools->idle_method == IDLE_SOFT_DIRTY)
		clear_soft_dirty(scan->tid);
	map_for_each(word, &scan->idle_words)
		mark_idle(scan->tools, word->pointer);
	free_values(&scan->idle_words);
	page_history_free(scan->history);
	if (scan->tools->idle_method == IDLE_OFF)
		free_values(&scan->chunks);
	scan->history->chunks = scan->chunks;
	close(scan->pagemap);
}
