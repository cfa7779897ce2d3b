// SPDX-License-Identifier: GPL-2.0-or-later
/* Which memory is an allocator's or ours. All else is a root, so that a doubt never loses a block. */
#include "recorder/lost/search.h"
#include "symbols/data/variables.h"

void set_region(struct search *search, struct region region)
{
	if (region.start >= region.end)
		return;
	ranges_set(&search->layout,
		   (struct range){ region.start, region.end, search->drafts.count }, NULL, NULL);
	vec_push(&search->drafts, region);
}

static void set_root(struct search *search, u64 start, u64 end, enum region_kind kind,
		     enum mt_holder_kind holder)
{
	set_region(search, (struct region){ start, end, kind, nameless_root(search, holder) });
}

/* What is no live block there has been freed, or is the allocator's own, unless blocks are missing. */
static void set_heap(struct search *search, u64 start, u64 end)
{
	bool is_older = search->process->has_older_blocks;

	if (search->is_partial)
		set_root(search, start, end, REGION_OPAQUE,
			 is_older ? MT_HOLDER_OLDER : MT_HOLDER_UNSEEN);
	else
		set_region(search, (struct region){ start, end, REGION_SKIPPED });
}

/* Each of a thread's heaps begins with the address of its arena, which follows the first one's header. */
static void add_thread_heaps(struct search *search, const struct area *area)
{
	const struct image *image = &search->copy->image;
	u64 start = (area->line.start + GLIBC_ARENA_BYTES - 1) & -GLIBC_ARENA_BYTES;

	for (; start < area->line.end; start += GLIBC_ARENA_BYTES) {
		u64 arena = image_word(image, start), first = arena & -GLIBC_ARENA_BYTES;

		if (arena > first && arena - first < PAGE_BYTES &&
		    image_word(image, first) == arena)
			set_heap(search, start, min(start + GLIBC_ARENA_BYTES, area->line.end));
	}
}

/* Without the module, glibc's own mapping calls are not recorded, so its heaps go by their shapes. */
static void add_area(struct search *search, const struct area *area)
{
	struct engine *engine = search->capture->engine;
	bool is_older = search->process->has_older_blocks;

	if (engine->ops->owns_mapping(engine, &area->line))
		return;
	set_root(search, area->line.start, area->line.end, REGION_OPAQUE,
		 is_older ? MT_HOLDER_OLDER : MT_HOLDER_MAPPINGS);
	if (is_brk_heap(&area->line))
		set_heap(search, area->line.start, area->line.end);
	else if (!area_has_file(area) && area_may_have_pointers(area))
		add_thread_heaps(search, area);
}

/* A program may move the break for a pool of its own, and an allocator's calls may not be traced. */
static bool is_traced_heap(const struct search *search, const struct range *mapping)
{
	const struct model *model = search->stream->model;
	const struct catalog *catalog = &model->catalog;
	const struct stack *stack = &catalog->stacks.at[model->sites.at[mapping->owner].key.stack];
	u32 i;

	for (i = 0; mapping->bias == MAPPED_BY_ALLOCATOR && i < stack->nr_frames; i++) {
		const struct location *frame =
			&catalog->locations.at[stack_frames(catalog, stack)[i]];

		if (frame->mapping_kind == MAPPED_BY_ALLOCATOR)
			return has_traced_allocator(search->stream, frame->object);
	}
	return false;
}

static void add_mapping(void *context, const struct range *mapping)
{
	struct search *search = context;

	if (is_traced_heap(search, mapping))
		set_heap(search, mapping->start, mapping->end);
	else if (mapping->bias == MAPPED_AS_ARENA)
		set_root(search, mapping->start, mapping->end, REGION_WHOLE, MT_HOLDER_ARENAS);
	else if (mapping->bias == MAPPED_BY_COLLECTOR)
		set_root(search, mapping->start, mapping->end, REGION_WHOLE, MT_HOLDER_COLLECTED);
	else
		set_root(search, mapping->start, mapping->end, REGION_OPAQUE, MT_HOLDER_MAPPINGS);
}

/* A range stays in a code map after its file has been unloaded. */
static void add_loaded(void *context, const struct range *range)
{
	struct search *search = context;
	const struct code_objects *objects = search->stream->objects;
	const struct area *area = area_at(&search->copy->image.areas, range->start);
	u64 first = range->start + range->bias, end = range->end + range->bias;
	struct loaded loaded = { range->start, range->end };

	if (!area || !area->line.executable || range->owner >= objects->slots.count)
		return;
	loaded.object = objects->slots.at[range->owner].object;
	if (!loaded.object)
		return;
	loaded.is_tracers = objects->engine->ops->owns_mapping(objects->engine, &area->line);
	vec_for_each(segment, &loaded.object->binary->code) {
		if (segment->offset >= end || first >= segment->offset + segment->size)
			continue;
		loaded.bias = segment->offset - segment->address - range->bias;
		vec_push(&search->loaded, loaded);
		return;
	}
}

/* An allocator that is a library of its own keeps its lists in its static data. */
static void add_static_data(struct search *search, const struct loaded *loaded)
{
	const struct binary *binary = loaded->object->binary;
	bool is_skipped = loaded->is_tracers || (is_allocator_library(binary->path) &&
						 loaded->object->probed_at && !search->is_partial);
	struct region region = { .kind = is_skipped ? REGION_SKIPPED : REGION_STATIC,
				 .loaded = loaded,
				 .base = loaded->bias };
	GElf_Phdr segment;
	int i;

	for (i = 0; gelf_getphdr(binary->file.elf, i, &segment); i++) {
		if (segment.p_type != PT_LOAD || !(segment.p_flags & PF_W))
			continue;
		region.start = loaded->bias + segment.p_vaddr;
		region.end = region.start + segment.p_memsz;
		set_region(search, region);
	}
}

/* One that has an allocator linked in needs no import to ask. */
static bool may_use_slack(const struct loaded *loaded)
{
	const struct binary *binary = loaded->object->binary;

	if (loaded->is_tracers || role_of_object(binary->path) == ROLE_RUNTIME)
		return false;
	return (loaded->object->probed_at && !binary->is_static_program) ||
	       binary_imports(binary, "malloc_usable_size");
}

static void keep_region(void *context, const struct range *range)
{
	struct search *search = context;
	struct region region = search->drafts.at[range->owner];

	region.start = range->start;
	region.end = range->end;
	vec_push(&search->regions, region);
}

void find_regions(struct search *search)
{
	const struct code_map *code = code_map_of(&search->capture->stacks.maps, search->copy->pid);

	vec_for_each(area, &search->copy->image.areas.list)
		add_area(search, area);
	ranges_walk(&search->process->mappings, add_mapping, search);
	ranges_walk(&code->ranges, add_loaded, search);
	vec_for_each(loaded, &search->loaded) {
		add_static_data(search, loaded);
		search->uses_slack = search->uses_slack || may_use_slack(loaded);
	}
	add_threads(search);
	ranges_walk(&search->layout, keep_region, search);
	ranges_free(&search->layout);
	vec_free(&search->drafts);
}

const struct region *region_at(const struct search *search, u64 address)
{
	const struct region *region = vec_floor(&search->regions, start, address);

	return region && address < region->end ? region : NULL;
}

const struct loaded *loaded_at(const struct search *search, u64 pc)
{
	const struct loaded *loaded = vec_floor(&search->loaded, start, pc);

	return loaded && pc < loaded->end ? loaded : NULL;
}
