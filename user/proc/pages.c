// SPDX-License-Identifier: GPL-2.0-or-later
#include "proc/pages.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#define CHUNK_PAGES 512
#define SPARSE_BYTES (PAGE_BYTES / 4)
#define CHUNK_BYTES (CHUNK_PAGES * PAGE_BYTES)

#define PAGEMAP_PRESENT (1ULL << 63)
#define PAGEMAP_FILE_OR_SHARED (1ULL << 61)
#define PAGEMAP_SOFT_DIRTY (1ULL << 55)
#define PAGEMAP_FRAME ((1ULL << 55) - 1)

enum page_state { PAGE_ABSENT, PAGE_RESIDENT, PAGE_IDLE };

struct chunk {
	u8 states[CHUNK_PAGES];
	bool anonymous[CHUNK_PAGES];
	u16 live[CHUNK_PAGES]; /* bytes */
	u64 used_at[]; /* only when idle pages are tracked: the last scan that found it used */
};

static u64 own_entry(const volatile void *address)
{
	int fd = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
	u64 entry;

	if (pread(fd, &entry, sizeof(entry),
		  (off_t)((uintptr_t)address / PAGE_BYTES * sizeof(entry))) <= 0)
		entry = 0;
	close(fd);
	return entry;
}

int page_tools_open(struct page_tools *tools, u64 idle_time)
{
	volatile u8 *page =
		mmap(NULL, PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	bool has_soft_dirty;

	must(page == MAP_FAILED ? NULL : tools);
	*tools = (struct page_tools){ .idle_time = idle_time, .idle_bitmap = -1 };
	if (!*page)
		tools->zero_frame = own_entry(page) & PAGEMAP_FRAME;
	*page = 1;
	has_soft_dirty = own_entry(page) & PAGEMAP_SOFT_DIRTY;
	munmap((void *)page, PAGE_BYTES);
	if (!idle_time)
		return 0;

	tools->idle_bitmap = open("/sys/kernel/mm/page_idle/bitmap", O_RDWR | O_CLOEXEC);
	tools->idle_method = tools->idle_bitmap >= 0 ? IDLE_BITMAP : IDLE_SOFT_DIRTY;
	if (tools->idle_bitmap < 0 && !has_soft_dirty)
		return fail(
			"cannot find idle pages: this kernel has neither CONFIG_IDLE_PAGE_TRACKING nor CONFIG_MEM_SOFT_DIRTY; leave out --idle");
	return 0;
}

/* One word of the kernel's bitmap, which covers 64 frames. */
struct idle_word {
	u64 index, bits, marks;
};

static void mark_idle(const struct page_tools *tools, const struct idle_word *word)
{
	if (word->marks && pwrite(tools->idle_bitmap, &word->marks, sizeof(u64),
				  (off_t)(word->index * sizeof(u64))) < 0)
		say("warning: cannot mark pages idle: %s", strerror(errno));
}

/* A huge page has one bit, in its first frame, so the marks are set after all are read. */
static bool frame_was_used(struct page_scan *scan, u64 frame)
{
	struct idle_word *word = map_get_pointer(&scan->idle_words, frame / 64);

	if (!word) {
		word = zalloc(sizeof(*word));
		word->index = frame / 64;
		if (pread(scan->tools->idle_bitmap, &word->bits, sizeof(u64),
			  (off_t)(word->index * sizeof(u64))) <= 0)
			word->bits = 0;
		map_set_pointer(&scan->idle_words, word->index, word);
	}
	word->marks |= 1ULL << frame % 64;
	return !(word->bits >> frame % 64 & 1);
}

static bool is_huge(const u64 *entries)
{
	u64 first = entries[0] & PAGEMAP_FRAME;

	return entries[0] & PAGEMAP_PRESENT && first % CHUNK_PAGES == 0 &&
	       (entries[CHUNK_PAGES - 1] & PAGEMAP_FRAME) == first + CHUNK_PAGES - 1;
}

static enum page_state age_page(struct page_scan *scan, const u64 *entries, size_t i, u64 *used_at)
{
	bool used = scan->tools->idle_method == IDLE_SOFT_DIRTY ?
			    entries[i] & PAGEMAP_SOFT_DIRTY :
			    frame_was_used(scan, entries[is_huge(entries) ? 0 : i] & PAGEMAP_FRAME);

	if (used || !*used_at)
		*used_at = scan->now;
	return scan->now - *used_at >= scan->tools->idle_time ? PAGE_IDLE : PAGE_RESIDENT;
}

static bool is_resident(const struct page_tools *tools, u64 entry)
{
	return entry & PAGEMAP_PRESENT &&
	       !(tools->zero_frame && (entry & PAGEMAP_FRAME) == tools->zero_frame);
}

/* Takes the chunk over from the last scan, if that one had it. */
static struct chunk *read_chunk(struct page_scan *scan, u64 index)
{
	struct chunk *chunk = map_get_pointer(&scan->history->chunks, index);
	bool ages = scan->tools->idle_method != IDLE_OFF;
	u64 entries[CHUNK_PAGES] = {};
	size_t i;

	map_remove(&scan->history->chunks, index);
	chunk = chunk ?: zalloc(sizeof(*chunk) + (ages ? CHUNK_PAGES * sizeof(u64) : 0));
	map_set_pointer(&scan->chunks, index, chunk);
	if (pread(scan->pagemap, entries, sizeof(entries), (off_t)(index * sizeof(entries))) <= 0)
		scan->failed = true;
	for (i = 0; i < CHUNK_PAGES; i++) {
		chunk->states[i] = is_resident(scan->tools, entries[i]) ? PAGE_RESIDENT :
									  PAGE_ABSENT;
		chunk->anonymous[i] = chunk->states[i] && !(entries[i] & PAGEMAP_FILE_OR_SHARED);
		chunk->live[i] = 0;
		if (ages && chunk->states[i])
			chunk->states[i] = age_page(scan, entries, i, &chunk->used_at[i]);
		else if (ages)
			chunk->used_at[i] = 0;
	}
	return chunk;
}

/* The chunk that holds @address, and the page's place in it. */
static struct chunk *chunk_at(struct page_scan *scan, u64 address, size_t *page)
{
	u64 index = address / CHUNK_BYTES;

	if (!scan->recent || scan->recent_index != index)
		scan->recent = map_get_pointer(&scan->chunks, index) ?: read_chunk(scan, index);
	scan->recent_index = index;
	*page = address % CHUNK_BYTES / PAGE_BYTES;
	return scan->recent;
}

static u64 bytes_on_page(u64 start, u64 end)
{
	return min(end - start, PAGE_BYTES - start % PAGE_BYTES);
}

struct page_usage page_scan_block(struct page_scan *scan, u64 start, u64 size)
{
	struct page_usage usage = {};
	u64 bytes, end = start + size;
	size_t page;

	for (; start < end && !scan->failed; start += bytes) {
		struct chunk *chunk = chunk_at(scan, start, &page);

		bytes = bytes_on_page(start, end);
		chunk->live[page] = min(chunk->live[page] + bytes, PAGE_BYTES);
		usage.resident += chunk->states[page] != PAGE_ABSENT ? bytes : 0;
		usage.idle += chunk->states[page] == PAGE_IDLE ? bytes : 0;
	}
	return usage;
}

u64 page_scan_pinned(struct page_scan *scan, u64 start, u64 size)
{
	u64 bytes, pinned = 0, end = start + size;
	size_t page;

	for (; start < end && size < PAGE_BYTES; start += bytes) {
		const struct chunk *chunk = chunk_at(scan, start, &page);

		bytes = bytes_on_page(start, end);
		if (chunk->anonymous[page] && chunk->live[page] >= bytes &&
		    chunk->live[page] <= SPARSE_BYTES)
			pinned += (PAGE_BYTES - chunk->live[page]) * bytes / chunk->live[page];
	}
	return pinned;
}

struct page_tally page_scan_tally(struct page_scan *scan, u64 start, u64 end)
{
	struct page_tally tally = {};
	size_t page;

	for (; start < end && !scan->failed; start += PAGE_BYTES) {
		const struct chunk *chunk = chunk_at(scan, start, &page);

		if (!chunk->anonymous[page])
			continue;
		tally.live += chunk->live[page];
		tally.rest += PAGE_BYTES - chunk->live[page];
		tally.empty += chunk->live[page] ? 0 : PAGE_BYTES;
	}
	return tally;
}

static int open_proc(u32 tid, const char *name, int flags)
{
	autofree char *path = format("/proc/%u/%s", tid, name);

	return open(path, flags | O_CLOEXEC);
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
		free(entry->pointer);
	map_free(map);
}

void page_history_free(struct page_history *history)
{
	free_values(&history->chunks);
}

static void clear_soft_dirty(u32 tid)
{
	int fd = open_proc(tid, "clear_refs", O_WRONLY);

	if (fd >= 0) {
		dprintf(fd, "4");
		close(fd);
	}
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
