// SPDX-License-Identifier: GPL-2.0-or-later
/* From the copy's words to edges between blocks, and to the targets of each root. */
#include "recorder/lost/search.h"
#include "symbols/data/variables.h"

#define CHUNK_ALIGNMENT 16
/* An allocator rounds a size up by no more than the larger of these. */
#define LEAST_SLACK 32
#define SLACK_DIVISOR 4
#define WORDS_AT_ONCE 64

struct pointer {
	u64 address, value;
};

static const char overlap[] = "some of its blocks overlap, so frees must have been missed";

static const char *index_blocks(struct search *search)
{
	const struct site *sites = search->stream->model->sites.at;
	const struct blocks *blocks = &search->process->blocks;
	size_t i;

	blocks_for_each(block, blocks)
		address_set_add(&search->starts, block->address);
	search->nr_nodes = address_set_count(&search->starts);
	if (search->nr_nodes != blocks->count)
		return overlap;
	search->nodes = zalloc(search->nr_nodes * sizeof(*search->nodes));
	blocks_for_each(block, blocks)
		search->nodes[address_set_rank(&search->starts, block->address) - 1] =
			(struct node){ block->address, min(block->size, HUGE_BLOCK),
				       sites[block->site].key.stack };
	for (i = 1; i < search->nr_nodes; i++)
		if (end_of(search, &search->nodes[i - 1]) > search->nodes[i].start)
			return overlap;
	return NULL;
}

/* An empty block has one address. So has an empty array from new[], just past its count. */
static u32 find_target(const struct search *search, u64 value)
{
	const struct node *node = node_below(search, value);
	u64 size;

	if (!node)
		return NO_NODE;
	size = node->stack == PIECE ? max(node->size, WORD) : block_size(search, node);
	if (value - node->start < max(size, 1) ||
	    (size == WORD && node->stack != PIECE && value == node->start + WORD))
		return node - search->nodes;
	return NO_NODE;
}

/* @region may be NULL. */
static bool owns_word(const struct search *search, const struct node *node,
		      const struct region *region, u64 address)
{
	u64 size;

	if (node->stack == PIECE)
		return region && region->kind == REGION_OPAQUE && node->start >= region->start &&
		       (!node->size || address - node->start < node->size);
	size = block_size(search, node);
	if (unlikely(search->uses_slack) && region && region->kind == REGION_SKIPPED)
		size += max(LEAST_SLACK, size / SLACK_DIVISOR);
	return address + WORD <= node->start + size;
}

/* glibc's lists point at the headers of free chunks, which overlap the last word of the block before. */
static bool is_free_list(const struct search *search, const struct region *region,
			 const struct pointer *word, const struct node *target)
{
	struct binary *binary;
	const struct symbol *symbol;

	if (region->kind != REGION_STATIC || word->value % CHUNK_ALIGNMENT ||
	    word->value == target->start || word->value + WORD < end_of(search, target))
		return false;
	binary = region->loaded->object->binary;
	symbol = binary_variable_at(binary, word->address - region->base);
	return is_glibc(binary->path) || (symbol && !strcmp(symbol->name, "main_arena"));
}

static void link_root(struct search *search, const struct region *region,
		      const struct pointer *word)
{
	u32 root, target = find_target(search, word->value);

	if (target == NO_NODE || is_free_list(search, region, word, &search->nodes[target]))
		return;
	root = root_of_word(search, region, word->address);
	vec_push(&search->roots.at[root].targets, target);
}

static void link_node(struct search *search, u32 node, u64 value)
{
	u32 target = find_target(search, value);

	if (target != NO_NODE && target != node)
		vec_push(&search->edges, target);
}

/* The words, the nodes and the regions are all in order of address. These two are the next. */
struct linker {
	size_t node, region;
};

static void link_word(struct search *search, struct linker *next, const struct pointer *word)
{
	const struct region *region = NULL;

	for (; next->node < search->nr_nodes && search->nodes[next->node].start <= word->address;
	     next->node++)
		search->first_edges[next->node] = search->edges.count;
	while (next->region < search->regions.count &&
	       search->regions.at[next->region].start <= word->address)
		next->region++;
	if (next->region && word->address < search->regions.at[next->region - 1].end)
		region = &search->regions.at[next->region - 1];
	if (next->node && owns_word(search, &search->nodes[next->node - 1], region, word->address))
		link_node(search, next->node - 1, word->value);
	else if (region && region->kind != REGION_SKIPPED)
		link_root(search, region, word);
}

/* Each target takes two loads that would miss the cache, so those of a batch are begun together. */
static size_t fetch_words(const struct search *search, struct image_cursor *cursor,
			  struct pointer *words)
{
	size_t i, count = 0;

	while (count < WORDS_AT_ONCE && image_next(&search->copy->image, cursor)) {
		if (cursor->value & SIZE_MARK)
			continue;
		words[count] = (struct pointer){ cursor->address, cursor->value };
		address_set_prefetch(&search->starts, cursor->value);
		count++;
	}
	for (i = 0; i < count; i++)
		__builtin_prefetch(
			&search->nodes[less(address_set_rank(&search->starts, words[i].value), 1)]);
	return count;
}

static void link_words(struct search *search)
{
	struct image_cursor cursor = image_cursor_at(&search->copy->image, 0);
	struct pointer words[WORDS_AT_ONCE];
	struct linker next = {};
	size_t i, count;

	search->first_edges = zalloc((search->nr_nodes + 1) * sizeof(u32));
	do {
		count = fetch_words(search, &cursor, words);
		for (i = 0; i < count; i++)
			link_word(search, &next, &words[i]);
	} while (count);
	for (; next.node <= search->nr_nodes; next.node++)
		search->first_edges[next.node] = search->edges.count;
}

static bool is_runtimes_own(const struct catalog *catalog, const struct stack *stack)
{
	const char *path;

	if (!stack->nr_frames)
		return false;
	path = catalog->objects.at[catalog->locations.at[*stack_frames(catalog, stack)].object]
		       .path;
	return is_glibc_loader(path) || is_allocator_library(path);
}

/* The loader and an allocator keep their own blocks in memory that is no root. */
static void pin_runtimes_blocks(struct search *search)
{
	const struct model *model = search->stream->model;
	autofree bool *is_pinned = zalloc(model->catalog.stacks.count * sizeof(bool));
	u32 node, root = nameless_root(search, MT_HOLDER_RUNTIME);

	vec_for_each(index, &search->process->sites) {
		const struct site *site = &model->sites.at[*index];

		if (site->live_objects > 0)
			is_pinned[site->key.stack] = is_runtimes_own(
				&model->catalog, &model->catalog.stacks.at[site->key.stack]);
	}
	for (node = 0; node < search->nr_nodes; node++)
		if (search->nodes[node].stack != PIECE && is_pinned[search->nodes[node].stack])
			vec_push(&search->roots.at[root].targets, node);
}

const char *build_graph(struct search *search)
{
	const char *obstacle;

	if (search->process->blocks.count + search->copy->image.words.count >= NO_NODE)
		return "it has over four billion blocks and pointers";
	obstacle = index_blocks(search);
	if (obstacle)
		return obstacle;
	add_pieces(search);
	link_words(search);
	image_free_pages(&search->copy->image);
	vec_for_each(seed, &search->seeds) {
		u32 target = find_target(search, seed->word);

		if (target != NO_NODE)
			vec_push(&search->roots.at[seed->root].targets, target);
	}
	pin_runtimes_blocks(search);
	return NULL;
}
