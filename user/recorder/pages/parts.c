// SPDX-License-Identifier: GPL-2.0-or-later
/* What a stretch of anonymous memory is for: by the call that mapped it, or else by its place. */
#include "recorder/pages/scan.h"
#include "symbols/elf_file.h"

/* With no more than this in the area after a file's data, the file is not asked how much is its. */
#define SMALL_BSS_BYTES (64 << 10)
/* The loader gives a file no more areas than this. */
#define MAX_AREAS_OF_A_FILE 8

/* These two return NULL unless there is such an area that touches @area. */
static const struct area *area_below(const struct scan *scan, const struct area *area)
{
	return area > scan->areas.list.at && area[-1].line.end == area->line.start ? area - 1 :
										     NULL;
}

static const struct area *area_above(const struct scan *scan, const struct area *area)
{
	return area + 1 < areas_end(&scan->areas) && area[1].line.start == area->line.end ?
		       area + 1 :
		       NULL;
}

static bool is_reserved(const struct area *area)
{
	return area && !area->line.readable && !area_has_file(area);
}

/* The loader maps a file's data above its code. */
static bool is_loaded_data(const struct scan *scan, const struct area *area)
{
	const struct area *other = area;

	if (!area_has_file(area) || area->line.shared)
		return false;
	for (; other >= scan->areas.list.at && area - other < MAX_AREAS_OF_A_FILE; other--)
		if (other->line.inode == area->line.inode && other->line.executable)
			return true;
	return false;
}

/* The data whose zeroed variables @area begins with, or NULL. */
static const struct area *data_before(const struct scan *scan, const struct area *area)
{
	const struct area *below = area_below(scan, area);

	if (area_has_file(area) || !below || !below->line.writable || !is_loaded_data(scan, below))
		return NULL;
	return below;
}

/* The pages of zeroed variables that follow those which the file itself fills. */
static u64 read_bss_bytes(const struct scan *scan, const struct area *data)
{
	autofree char *path = format("/proc/%u/root%s", scan->pages.tid, data->line.path);
	struct elf_file file;
	GElf_Phdr segment;
	u64 bytes = 0;
	int i;

	if (!elf_file_open(&file, path))
		return 0;
	for (i = 0; gelf_getphdr(file.elf, i, &segment); i++)
		if (segment.p_type == PT_LOAD && segment.p_memsz > segment.p_filesz)
			bytes = page_round_up(segment.p_vaddr + segment.p_memsz) -
				page_round_up(segment.p_vaddr + segment.p_filesz);
	elf_file_close(&file);
	return bytes;
}

static u64 bss_bytes(const struct scan *scan, const struct area *data)
{
	struct map *known = &scan->residency->bss_sizes;
	u64 key = mt_hash(mt_hash(data->line.minor, data->line.inode), data->line.offset);

	/* One is added, since a map holds no zero. */
	if (!map_get(known, key))
		map_set(known, key, read_bss_bytes(scan, data) + 1);
	return map_get(known, key) - 1;
}

u64 static_bytes(const struct scan *scan, const struct area *area)
{
	const struct area *data = data_before(scan, area);

	if (is_loaded_data(scan, area))
		return area_size(area);
	if (!data)
		return 0;
	if (area_size(area) <= SMALL_BSS_BYTES && !is_brk_heap(&area->line))
		return area_size(area);
	return min(area_size(area), bss_bytes(scan, data));
}

bool is_tracers(const struct scan *scan, const struct area *area)
{
	struct engine *engine = scan->stream->objects->engine;

	return engine->ops->owns_mapping(engine, &area->line);
}

bool begins_arena(const struct area *area, u64 address)
{
	return is_brk_heap(&area->line) ||
	       (!area_has_file(area) && address % GLIBC_ARENA_BYTES == 0);
}

/*
 * glibc's own mapping calls are not recorded without the module, so these go by their shapes.
 * The kernel may have merged either end of an arena with a neighbour.
 */
static bool is_allocators_area(const struct scan *scan, const struct stretch *stretch)
{
	const struct area *above = area_above(scan, stretch->area);

	if (!begins_arena(stretch->area, stretch->start))
		return false;
	if (is_brk_heap(&stretch->area->line) || stretch->tally.live.resident)
		return true;
	return is_reserved(above) && above->line.end - stretch->start >= GLIBC_ARENA_BYTES;
}

static bool is_above_guard(const struct scan *scan, const struct stretch *stretch)
{
	return stretch->start == stretch->area->line.start &&
	       area_has_guard(&scan->areas, stretch->area);
}

/* Blocks with mappings of their own leave only the ends of their pages over. */
static bool is_mostly_blocks(const struct page_tally *tally)
{
	return tally->live.resident + tally->live.swapped >
	       tally->rest.resident + tally->rest.swapped;
}

static enum mt_part part_of_unrecorded(const struct scan *scan, const struct stretch *stretch)
{
	if (is_main_stack(&stretch->area->line))
		return MT_PART_STACKS;
	if (scan->process->has_older_blocks)
		return MT_PART_OLDER;
	if (area_has_file(stretch->area))
		return MT_PART_MAPPINGS;
	if (is_allocators_area(scan, stretch))
		return MT_PART_RETAINED;
	if (is_above_guard(scan, stretch))
		return MT_PART_STACKS;
	return is_mostly_blocks(&stretch->tally) ? MT_PART_RETAINED : MT_PART_OTHER;
}

/* An allocator's name in the stack is not enough: its calls may not be traced. */
static bool is_traced_allocators(const struct scan *scan, const struct range *mapping)
{
	const struct model *model = scan->stream->model;
	const struct catalog *catalog = &model->catalog;
	const struct stack *stack = &catalog->stacks.at[model->sites.at[mapping->owner].key.stack];
	u32 i;

	if (mapping->bias != MAPPED_BY_ALLOCATOR)
		return false;
	if (!scan->residency->knows_blocks || !stack->nr_frames)
		return true;
	for (i = 0; i < stack->nr_frames; i++) {
		const struct location *frame =
			&catalog->locations.at[stack_frames(catalog, stack)[i]];

		if ((!i || frame->mapping_kind == MAPPED_BY_ALLOCATOR) &&
		    has_traced_allocator(scan->stream, frame->object))
			return true;
	}
	return false;
}

enum mt_part part_of_stretch(const struct scan *scan, const struct stretch *stretch)
{
	const struct area *data = data_before(scan, stretch->area);
	const struct range *mapping = stretch->mapping;

	if (stretch->is_static)
		return data && is_tracers(scan, data) ? MT_PART_TRACER : MT_PART_STATIC;
	if (area_hugetlb(stretch->area))
		return stretch->tally.live.resident ? MT_PART_RETAINED : MT_PART_HUGETLB;
	if (!mapping)
		return part_of_unrecorded(scan, stretch);
	if (stretch->tally.live.resident || stretch->tally.live.swapped ||
	    is_traced_allocators(scan, mapping))
		return MT_PART_RETAINED;
	if (mapping->bias == MAPPED_AS_ARENA)
		return MT_PART_ARENAS;
	if (mapping->bias == MAPPED_BY_COLLECTOR)
		return MT_PART_COLLECTED;
	return mapping->bias == MAPPED_AS_STACK ? MT_PART_STACKS : MT_PART_MAPPINGS;
}
