// SPDX-License-Identifier: GPL-2.0-or-later
#include "recorder/breakdown.h"
#include "proc/procfs.h"

#include <memtrace/maps.h>

/* Page tables take too long to read for a sanitizer's shadow, which stays unexplained. */
#define LARGEST_AREA (256ULL << 30)
/* glibc aligns its threads' arenas to this. */
#define ARENA_BYTES (64 << 20)
/* The kernel sets this on a whole area when the area grows. */
#define SOFT_DIRTY_FLAG " sd"

struct area {
	u64 start, end;
	bool has_file;
	const char *name;
};

struct breakdown {
	struct page_scan *scan;
	const struct process *process;
	u64 *parts;
	struct area area;
};

static bool is_arena(const struct area *area)
{
	return starts_with(area->name, "[heap]") ||
	       (!area->has_file && area->start % ARENA_BYTES == 0);
}

/* The kernel merges neighbouring areas, so blocks in one do not make all of it the allocator's. */
static enum mt_part part_of_unrecorded(const struct breakdown *breakdown, struct page_tally tally)
{
	const struct area *area = &breakdown->area;

	if (starts_with(area->name, "[stack]"))
		return MT_PART_STACKS;
	if (area->has_file)
		return MT_PART_OTHER;
	if (breakdown->process->has_older_blocks)
		return MT_PART_OLDER;
	if (starts_with(area->name, "[heap]") || (tally.live && area->start % ARENA_BYTES == 0))
		return MT_PART_RETAINED;
	return MT_PART_OTHER;
}

static enum mt_part part_of(const struct breakdown *breakdown, const struct range *mapping,
			    struct page_tally tally)
{
	if (!mapping)
		return part_of_unrecorded(breakdown, tally);
	if (mapping->bias == MAPPED_BY_ALLOCATOR || tally.live)
		return MT_PART_RETAINED;
	if (breakdown->area.has_file)
		return MT_PART_OTHER;
	return mapping->bias == MAPPED_AS_STACK ? MT_PART_STACKS : MT_PART_MAPPINGS;
}

/* Each recorded mapping within the stretch, and each gap between them, is judged by itself. */
static void add_stretch(struct breakdown *breakdown, u64 start, u64 end)
{
	const struct range *mapping = ranges_find(&breakdown->process->mappings, start, end);
	struct page_tally tally;
	enum mt_part part;

	if (start >= end)
		return;
	if (mapping) {
		add_stretch(breakdown, start, mapping->start);
		add_stretch(breakdown, mapping->end, end);
		start = max(start, mapping->start);
		end = min(end, mapping->end);
	}
	tally = page_scan_tally(breakdown->scan, start, end);
	part = part_of(breakdown, mapping, tally);
	breakdown->parts[MT_PART_HEAP] += tally.live;
	breakdown->parts[part] += tally.rest;
	if (part == MT_PART_RETAINED)
		breakdown->parts[MT_PART_TRIMMABLE] += tally.empty;
}

static void add_area(struct breakdown *breakdown, u64 anonymous_bytes)
{
	const struct area *area = &breakdown->area;

	if (area->end - area->start > LARGEST_AREA)
		breakdown->parts[MT_PART_OTHER] += anonymous_bytes;
	else if (anonymous_bytes)
		add_stretch(breakdown, area->start, area->end);
}

/* In smaps, a line as in maps begins each area, and its fields follow. */
static void take_line(struct breakdown *breakdown, const char *line)
{
	struct area *area = &breakdown->area;
	struct mt_maps_line entry;

	if (mt_parse_maps_line(line, &entry))
		*area = (struct area){ entry.start, entry.end, entry.inode != 0, entry.path };
	else if (!area->name)
		return;
	else if (starts_with(line, "Anonymous:"))
		add_area(breakdown, kilobyte_field(line, "Anonymous"));
	else if (starts_with(line, "VmFlags:") && strstr(line, SOFT_DIRTY_FLAG) && is_arena(area))
		breakdown->scan->heap_grew = true;
}

void break_down_rss(struct page_scan *scan, const struct process *process, u64 parts[MT_NR_PARTS])
{
	struct breakdown breakdown = { .scan = scan, .process = process, .parts = parts };
	autofree char *text = read_proc(scan->tid, "smaps");
	char *rest = text;

	if (!text || !*text)
		scan->failed = true;
	while (rest)
		take_line(&breakdown, strsep(&rest, "\n"));
	parts[MT_PART_FILE] = process->rss.file;
	parts[MT_PART_SHARED] = process->rss.shared;
}

void scale_live_heap(u64 parts[MT_NR_PARTS], u64 estimate)
{
	static const enum mt_part donors[] = { MT_PART_RETAINED, MT_PART_OLDER, MT_PART_OTHER };
	size_t i;

	for (i = 0; i < ARRAY_SIZE(donors) && parts[MT_PART_HEAP] < estimate; i++) {
		u64 moved = min(estimate - parts[MT_PART_HEAP], parts[donors[i]]);

		parts[donors[i]] -= moved;
		parts[MT_PART_HEAP] += moved;
	}
	parts[MT_PART_TRIMMABLE] = 0;
}
