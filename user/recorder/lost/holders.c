// SPDX-License-Identifier: GPL-2.0-or-later
/* What each root keeps alive, and through which sites. A source is a root's index plus one. */
#include "recorder/lost/search.h"

#include <math.h>

#define MOST_HOLDERS 64
/* Of two variables both are named, and of more only the nearest. */
#define MOST_SHARERS 3
#define MOST_SITES (MAX_TEXT_BYTES / sizeof(struct held_site))
#define LONGEST_PATH 32

struct tally {
	u32 stack;
	struct amounts amounts;
};

struct found_holder {
	u32 first, second, sharers; /* the first two are sources */
	struct amounts amounts;
	VEC(struct tally) tallies;
};

struct holders {
	struct spread spread;
	struct search *search;
	/* By source and stack: one more than the stack from which that was first reached. */
	struct map steps;
	u32 *last_sources; /* by stack, to spare most looks at those */
	node_list pieces; /* that variables have reached */
	VEC(struct found_holder) list;
};

static u64 pair(u32 high, u32 low)
{
	return (u64)high << 32 | low;
}

/* A piece has no site, and so a path starts anew from it. */
static u32 stack_of(const struct search *search, u32 node)
{
	return node == NO_NODE || search->nodes[node].stack == PIECE ? 0 :
								       search->nodes[node].stack;
}

/* Its first two sources, in the order in which they came. */
static struct found_holder holder_of_label(const struct search *search, u32 id)
{
	struct found_holder holder = { .sharers = search->labels.at[id].size };

	for (; id; id = search->labels.at[id].parent) {
		holder.second = holder.first;
		holder.first = search->labels.at[id].source;
	}
	return holder;
}

static void note_step(struct spread *spread, u32 node, u32 parent)
{
	struct holders *holders = container_of(spread, struct holders, spread);
	const struct search *search = holders->search;
	u32 stack = search->nodes[node].stack;
	u32 source = search->labels.at[search->labels_of[node]].source;

	if (stack == PIECE) {
		if (spread->stops_at_pieces)
			vec_push(&holders->pieces, node);
		return;
	}
	if (likely(holders->last_sources[stack] == source))
		return;
	holders->last_sources[stack] = source;
	if (!map_get(&holders->steps, pair(source, stack)))
		map_set(&holders->steps, pair(source, stack), stack_of(search, parent) + 1);
}

static void spread_rank(struct holders *holders, enum rank rank)
{
	struct search *search = holders->search;

	holders->spread.stops_at_pieces = rank == RANK_VARIABLE;
	vec_for_each(root, &search->roots) {
		if (root->rank != rank)
			continue;
		holders->spread.source = root - search->roots.at + 1;
		holders->spread.frozen = rank == RANK_VARIABLE ? 0 : search->labels.count;
		spread_source(search, &holders->spread, &root->targets);
	}
}

/* A piece's extent is a guess, so it gives a variable only what no other has by way of blocks. */
static void spread_pieces(struct holders *holders)
{
	struct search *search = holders->search;

	holders->spread.stops_at_pieces = false;
	vec_for_each(piece, &holders->pieces)
		spread_label(search, &holders->spread, *piece);
}

static struct found_holder *holder_for(struct holders *holders, struct intern *keys, u32 label)
{
	struct found_holder holder = holder_of_label(holders->search, label);
	const u32 key[] = { holder.first, holder.second, holder.sharers };
	bool is_new;
	u32 id = intern(keys, key, sizeof(key), &is_new);

	if (is_new)
		vec_push(&holders->list, holder);
	return &holders->list.at[id - 1];
}

static void add_up(struct holders *holders)
{
	const struct search *search = holders->search;
	struct map positions = {}; /* in @sums, from 1, by label and stack */
	VEC(struct amounts) sums = {};
	struct intern keys = {};
	u32 node;

	for (node = 0; node < search->nr_nodes; node++) {
		u64 key = pair(search->labels_of[node], search->nodes[node].stack), position;

		if (!search->labels_of[node] || search->nodes[node].stack == PIECE)
			continue;
		position = map_get(&positions, key);
		if (unlikely(!position)) {
			position = sums.count + 1;
			map_set(&positions, key, position);
		}
		add_block(vec_reach(&sums, position - 1), search, &search->nodes[node]);
	}
	map_for_each(entry, &positions) {
		struct found_holder *holder = holder_for(holders, &keys, entry->key >> 32);
		struct amounts amounts = *vec_reach(&sums, entry->value - 1);

		holder->amounts.bytes += amounts.bytes;
		holder->amounts.blocks += amounts.blocks;
		vec_push(&holder->tallies, (struct tally){ (u32)entry->key, amounts });
	}
	map_free(&positions);
	vec_free(&sums);
	intern_free(&keys);
}

static bool has_full_label(const struct search *search)
{
	vec_for_each(label, &search->labels)
		if (label->size == MOST_SHARERS)
			return true;
	return false;
}

struct holders *find_holders(struct search *search)
{
	struct holders *holders = zalloc(sizeof(*holders));
	enum rank rank;

	holders->spread = (struct spread){ .most = MOST_SHARERS, .visit = note_step };
	holders->search = search;
	holders->last_sources = zalloc(search->stream->model->catalog.stacks.count * sizeof(u32));
	spread_rank(holders, RANK_VARIABLE);
	if (has_full_label(search))
		name_full_labels(search, &holders->spread);
	spread_pieces(holders);
	for (rank = RANK_FRAME; rank < NR_RANKS; rank++)
		spread_rank(holders, rank);
	add_up(holders);
	return holders;
}

static int compare_holders(const void *left, const void *right)
{
	const struct found_holder *a = left, *b = right;

	return compare((u64)b->amounts.bytes, (u64)a->amounts.bytes) ?:
		       compare(pair(a->first, a->second), pair(b->first, b->second));
}

static int compare_tallies(const void *left, const void *right)
{
	const struct tally *a = left, *b = right;

	return compare((u64)b->amounts.bytes, (u64)a->amounts.bytes) ?: compare(a->stack, b->stack);
}

/* Adds the sites on the way to it too, which may hold nothing. @positions is from 1, by stack. */
static void add_with_path(const struct holders *holders, u32 source, struct holder *holder,
			  struct map *positions, const struct tally *tally)
{
	u32 stack = tally->stack;
	int i;

	for (i = 0; i < LONGEST_PATH && !map_get(positions, stack); i++) {
		u32 from = less(map_get(&holders->steps, pair(source, stack)), 1);

		vec_push(&holder->sites, (struct held_site){ stack, from });
		map_set(positions, stack, holder->sites.count);
		stack = from ?: stack;
	}
	vec_reach(&holder->sites, map_get(positions, tally->stack) - 1)->bytes +=
		llround(tally->amounts.bytes);
}

static void put_holder(const struct holders *holders, struct found_holder *found)
{
	const struct search *search = holders->search;
	const struct root *root = &search->roots.at[found->first - 1];
	struct holder holder = {
		.kind = root->kind,
		.sharers = found->sharers,
		.name = root->name,
		.detail = found->second ? search->roots.at[found->second - 1].name : root->function,
		.bytes = llround(found->amounts.bytes),
		.blocks = llround(found->amounts.blocks),
	};
	struct map positions = {};

	vec_sort(&found->tallies, compare_tallies);
	vec_for_each(tally, &found->tallies)
		if (holder.sites.count + LONGEST_PATH <= MOST_SITES)
			add_with_path(holders, found->second ?: found->first, &holder, &positions,
				      tally);
	holder_write(&holder, search->stream->sink,
		     event_about(search->stream, search->process, MT_HOLDER));
	vec_free(&holder.sites);
	map_free(&positions);
}

void put_holders(struct holders *holders)
{
	vec_sort(&holders->list, compare_holders);
	vec_for_each(holder, &holders->list) {
		if (holder - holders->list.at < MOST_HOLDERS)
			put_holder(holders, holder);
		vec_free(&holder->tallies);
	}
	vec_free(&holders->list);
	vec_free(&holders->pieces);
	map_free(&holders->steps);
	free(holders->last_sources);
	free(holders);
}
