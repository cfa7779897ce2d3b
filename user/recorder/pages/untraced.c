// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Whether the books show memory that the heap's figures leave out. No list of allocators is
 * whole, so it is this that a trace's completeness rests on. docs/numbers.md has the rules.
 */
#include "recorder/pages/scan.h"

#define MIB (1ULL << 20)
/* For an allocator that is known for one, and for memory that only may be an allocator's. */
#define NOTABLE_BYTES MIB
#define LARGE_BYTES (8 * MIB)
#define LARGE_SHARE_DIVISOR 4
/* Under sampling, so many samples' worth of memory is all but sure to hold a recorded block. */
#define SURE_SAMPLES 16
/* A call that so many stacks lead to serves the whole program. */
#define MANY_STACKS 8
#define NAMED_FRAMES 3
/* The model trails a running process, so one scan may only have met a block too early. */
#define SURE_SCANS 3
/* What an allocator may add to each block, and may hold beyond all that was ever asked of it. */
#define BLOCK_OVERHEAD 64
#define ALLOCATOR_SLACK (32 * MIB)

/* The direct anonymous mappings that one call in the code has made. */
struct mapper {
	u32 location;
	u32 stack; /* that has the most of them */
	u64 stack_bytes;
	u64 bytes, nr_stacks, nr_mappings, largest_mapping;
};

struct mappers {
	VEC(struct mapper) list;
	struct intern locations; /* an id is an index in @list, plus one */
	struct map stacks; /* a set of those that are counted */
};

/* By the messages that each has, which stripping leaves. */
static const struct {
	const char *name, *message;
} allocators[] = {
	{ "jemalloc", "<jemalloc>: " }, { "mimalloc", "mimalloc: " },
	{ "tcmalloc", "tcmalloc: " },	{ "oneTBB's allocator", "TBBmalloc: " },
	{ "Scudo", "Scudo ERROR: " },	{ "snmalloc", "snmalloc: " },
};

static const char *path_of(const struct scan *scan, u32 object)
{
	return scan->stream->model->catalog.objects.at[object].path;
}

static const char *search_for_allocator(const struct binary *binary)
{
	size_t i;

	for (i = 0; i < ARRAY_SIZE(allocators); i++)
		if (elf_file_has_constant(&binary->file, allocators[i].message))
			return allocators[i].name;
	return "";
}

/* Empty if the file has none that is known. */
static const char *allocator_in(const struct scan *scan, u32 object)
{
	const struct code_object *code = code_object_of(scan->stream, object);
	struct map *known = &scan->residency->allocator_names;

	if (!code || !code->binary || !code->binary->file.elf)
		return "";
	if (!map_get(known, object))
		map_set_pointer(known, object, search_for_allocator(code->binary));
	return map_get_pointer(known, object);
}

/* Adds @found, which is of one site, to the mapper of its call. */
static void add_site(struct mappers *mappers, const struct model *model,
		     const struct scanned_site *found)
{
	const struct catalog *catalog = &model->catalog;
	u32 id = model->sites.at[found->index].key.stack;
	const struct stack *stack = &catalog->stacks.at[id];
	struct mapper *mapper;
	u32 location;

	if (!found->anonymous || !stack->nr_frames)
		return;
	location = stack_frames(catalog, stack)[0];
	mapper = vec_reach(&mappers->list,
			   intern(&mappers->locations, &location, sizeof(location), NULL) - 1);
	mapper->location = location;
	if (found->anonymous > mapper->stack_bytes) {
		mapper->stack = id;
		mapper->stack_bytes = found->anonymous;
	}
	mapper->bytes += found->anonymous;
	mapper->nr_mappings += found->nr_mappings;
	mapper->largest_mapping = max(mapper->largest_mapping, found->largest_mapping);
	mapper->nr_stacks += !map_get(&mappers->stacks, id);
	map_set(&mappers->stacks, id, true);
}

static void mappers_free(struct mappers *mappers)
{
	vec_free(&mappers->list);
	intern_free(&mappers->locations);
	map_free(&mappers->stacks);
}

static bool is_notable(const struct scan *scan, u64 bytes)
{
	return bytes >=
	       max(NOTABLE_BYTES, SURE_SAMPLES * scan->stream->model->recording.sample_bytes);
}

static bool is_large_share(const struct scan *scan, u64 bytes, u64 whole)
{
	return is_notable(scan, bytes) && bytes >= LARGE_BYTES &&
	       bytes >= whole / LARGE_SHARE_DIVISOR;
}

/* The texts have no figures, so that the model can drop their repeats. */
static void printf_like(3) tell(const struct scan *scan, bool incomplete, const char *pattern, ...)
{
	const struct recording *recording = &scan->stream->model->recording;
	autofree char *text = NULL;
	va_list args;

	va_start(args, pattern);
	text = format_list(pattern, args);
	va_end(args);
	vec_for_each(notice, &recording->notices)
		if (!strcmp(notice->text, text))
			return;
	put_notice(scan->stream->sink, *scan->stream->now,
		   incomplete && !(recording->flags & MT_TRACE_MACHINE), text);
}

/* A collector frees memory with no call to trace. */
static const char *runtime_of(const struct scan *scan, const struct frame *frame)
{
	const struct code_object *code = code_object_of(
		scan->stream, frame->object - scan->stream->model->catalog.objects.at);

	if (code && code->binary && code->binary->is_go && !frame_has_name(frame))
		return "Go";
	return collector_in(frame->object->path, frame->function->name);
}

/* One mapping is a buffer, whatever its function is called, unless that is some malloc. */
static const char *allocating_function(const struct mapper *mapper, const frame_list *frames)
{
	static const char *const words[] = { "alloc", "arena", "slab", "morecore" };
	size_t i, word;

	for (i = 0; i < min(frames->count, NAMED_FRAMES); i++) {
		const char *name = frames->at[i].function->name;

		if (frames->at[i].object != frames->at[0].object)
			break;
		if (strcasestr(name, "malloc"))
			return name;
		for (word = 0; word < ARRAY_SIZE(words) && mapper->nr_mappings > 1; word++)
			if (strcasestr(name, words[word]))
				return name;
	}
	return mapper->nr_stacks >= MANY_STACKS ? frames->at[0].function->name : NULL;
}

static void judge_large(const struct scan *scan, const struct mapper *mapper,
			const frame_list *frames)
{
	const char *runtime = runtime_of(scan, frames->at), *name = scan->process->name;
	const char *function = allocating_function(mapper, frames);
	bool has_pools = scan->stream->model->catalog.pools.count > 1;

	if (runtime)
		tell(scan, false,
		     "much of %s's memory is in the heap that %s manages, which shows only as mappings",
		     name, runtime);
	else if (!strcmp(frames->at[0].function->name, PYTHON_ARENA_NAME))
		tell(scan, false,
		     "much of %s's memory is in Python's arenas for small objects, which heap figures leave out and whose lines are estimates; PYTHONMALLOC=malloc traces each object",
		     name);
	else if (function && !has_pools)
		tell(scan, true,
		     "much of %s's memory was mapped by %s in %s, which looks like an allocator that is not traced; name its functions with --allocator 'ALLOC(size); FREE(ptr)', under --engine inline or uprobe",
		     name, function, frames->at[0].object->path);
}

/* Where a symbol table lacks its entries, they were probably inlined or renamed. */
static void tell_of_copy(const struct scan *scan, u32 object, const char *allocator)
{
	struct binary *binary = code_object_of(scan->stream, object)->binary;
	autofree char *cure = NULL;

	binary_read_symbols(binary);
	if (binary->has_symbol_table)
		cure = format(
			"it is compiled into %s, whose symbols lack its entries, so record with --symbols DIR if you have more, or use a build without it",
			path_of(scan, object));
	else
		cure = format(
			"record with --symbols DIR or --debuginfod, or use a build of %s that is not stripped",
			path_of(scan, object));
	tell(scan, true,
	     "%s allocates with a copy of %s that is not traced, so heap figures leave its blocks out; %s",
	     scan->process->name, allocator, cure);
}

static void judge_mapper(const struct scan *scan, const struct mapper *mapper, u64 whole)
{
	u32 object = scan->stream->model->catalog.locations.at[mapper->location].object;
	frame_list frames = {};
	const char *allocator;

	if (!is_notable(scan, mapper->bytes))
		return;
	allocator = has_traced_allocator(scan->stream, object) ? "" : allocator_in(scan, object);
	if (*allocator) {
		tell_of_copy(scan, object, allocator);
	} else if (is_large_share(scan, mapper->bytes, whole)) {
		list_frames(&scan->stream->model->catalog, mapper->stack, &frames);
		judge_large(scan, mapper, &frames);
	}
	vec_free(&frames);
}

static void judge_present(const struct scan *scan)
{
	struct mappers mappers = {};

	vec_for_each(site, &scan->sites)
		add_site(&mappers, scan->stream->model, site);
	vec_for_each(mapper, &mappers.list)
		judge_mapper(scan, mapper, books_anonymous(&scan->books));
	mappers_free(&mappers);
}

/* How far RSS was once above what it is now, beyond what the heap accounts for. */
static u64 unread_peak(const struct scan *scan)
{
	const u64 *parts = scan->books.parts;
	u64 heap = parts[MT_PART_HEAP] + parts[MT_PART_RETAINED];
	u64 known = books_resident(&scan->books) - heap + max(heap, scan->process->peak_heap);

	return less(scan->peak_rss, known);
}

/* A peak may come and go between two scans. It is put down to the calls whose mappings have gone. */
static void judge_past(const struct scan *scan)
{
	const struct model *model = scan->stream->model;
	const struct process *process = scan->process;
	u64 unread = unread_peak(scan), whole;
	struct mappers mappers = {};

	if (!is_large_share(scan, unread, 0))
		return;
	whole = books_anonymous(&scan->books) + scan->peak_rss - books_resident(&scan->books);
	vec_for_each(index, &process->sites) {
		const struct site *site = &model->sites.at[*index];
		struct scanned_site ever = { .index = *index, .anonymous = site->ever_mapped };

		if (!site->largest_anonymous)
			continue;
		ever.largest_mapping = site->largest_anonymous;
		add_site(&mappers, model, &ever);
	}
	vec_for_each(mapper, &mappers.list) {
		u64 most = map_get(&process->most_mapped_by, mapper->location);

		mapper->nr_mappings = most / mapper->largest_mapping;
		mapper->bytes = min(unread, most - map_get(&process->mapped_by, mapper->location));
		judge_mapper(scan, mapper, whole);
	}
	mappers_free(&mappers);
}

/* An allocator cannot hold much more than it was ever asked for. */
static bool holds_unseen_blocks(const struct scan *scan)
{
	const struct model *model = scan->stream->model;
	double allocated = 0;

	if (scan->process->has_older_blocks || model->recording.sample_bytes)
		return false;
	vec_for_each(index, &scan->process->sites) {
		const struct site *site = &model->sites.at[*index];

		allocated += (double)site->allocated + BLOCK_OVERHEAD * site->allocations;
	}
	return (double)scan->asked_for > 2 * allocated + ALLOCATOR_SLACK;
}

static bool is_sure(unsigned int *scans, bool is_seen, bool is_settled)
{
	*scans = is_seen ? *scans + 1 : 0;
	return is_seen && (is_settled || *scans >= SURE_SCANS);
}

void look_for_untraced(struct scan *scan, struct scan_history *history, bool is_settled)
{
	bool is_unexplained = is_large_share(scan, scan->books.parts[MT_PART_OTHER],
					     books_anonymous(&scan->books));

	judge_present(scan);
	judge_past(scan);
	if (is_sure(&history->unexplained_scans, is_unexplained, is_settled))
		tell(scan, true,
		     "much of %s's memory comes from no call that was recorded, as when a program makes its own system calls; load the module and record again",
		     scan->process->name);
	if (is_sure(&history->overfull_scans, holds_unseen_blocks(scan), is_settled))
		tell(scan, true,
		     "%s's allocator holds far more than the recorded calls asked for, so some of its entry points are not traced; name them with --allocator, under --engine inline or uprobe",
		     scan->process->name);
}
