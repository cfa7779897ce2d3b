// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Which sources reach each node. A node that one variable alone reaches is one that it dominates.
 * A label has a few sources at most, so each node is visited only a few times.
 */
#include "recorder/lost/search.h"

#define PREFETCH_STEP 16UL

void labels_init(struct search *search)
{
	search->labels_of = zalloc(search->nr_nodes * sizeof(u32));
	search->queue = zalloc((search->nr_nodes + 1) * sizeof(u32));
	vec_add(&search->labels);
}

/* Returns 0 if the label stays. All that a full one reaches is full too. */
static u32 extended(struct search *search, struct spread *spread, u32 id)
{
	const struct label label = search->labels.at[id];

	if ((id && id < spread->frozen) || label.source == spread->source)
		return 0;
	if (label.size == spread->most) {
		spread->met_full_label = true;
		return 0;
	}
	if (label.next_source != spread->source) {
		search->labels.at[id].next_source = spread->source;
		search->labels.at[id].next = search->labels.count;
		vec_push(&search->labels, (struct label){ id, spread->source, label.size + 1 });
	}
	return search->labels.at[id].next;
}

struct walk {
	struct search *search;
	struct spread *spread;
	bool inherits; /* a node with no label gets its parent's, and others stay as they are */
	size_t queued;
};

static u32 label_for(const struct walk *walk, u32 node, u32 parent)
{
	struct search *search = walk->search;
	u32 old = search->labels_of[node];

	if (!walk->inherits)
		return extended(search, walk->spread, old);
	return old ? 0 : search->labels_of[parent];
}

static void reach(struct walk *walk, u32 node, u32 parent)
{
	struct search *search = walk->search;
	u32 label = label_for(walk, node, parent);

	if (!label)
		return;
	search->labels_of[node] = label;
	if (walk->spread->visit)
		walk->spread->visit(walk->spread, node, parent);
	if (walk->spread->stops_at_pieces && search->nodes[node].stack == PIECE)
		return;
	search->queue[walk->queued] = node;
	walk->queued++;
}

mt_inline void prefetch_node(const struct search *search, u32 node)
{
	__builtin_prefetch(&search->labels_of[node]);
	__builtin_prefetch(&search->nodes[node]);
}

/* Each of a node's three loads would miss the cache, and depends on the one before. */
mt_inline void prefetch_ahead(const struct search *search, size_t next, size_t queued)
{
	const u32 *queue = search->queue + next;
	u32 edge;

	if (next + 3 * PREFETCH_STEP >= queued)
		return;
	__builtin_prefetch(&search->first_edges[queue[3 * PREFETCH_STEP]]);
	__builtin_prefetch(&search->edges.at[search->first_edges[queue[2 * PREFETCH_STEP]]]);
	edge = search->first_edges[queue[PREFETCH_STEP]];
	if (edge < search->edges.count)
		prefetch_node(search, search->edges.at[edge]);
}

/* Breadth first, so that a node's parent lies on a shortest path. */
static void follow_queue(struct walk *walk)
{
	const struct search *search = walk->search;
	size_t next;
	u32 edge;

	for (next = 0; next < walk->queued; next++) {
		u32 node = search->queue[next];

		prefetch_ahead(search, next, walk->queued);
		for (edge = search->first_edges[node]; edge < search->first_edges[node + 1]; edge++)
			reach(walk, search->edges.at[edge], node);
	}
}

void spread_source(struct search *search, struct spread *spread, const node_list *targets)
{
	struct walk walk = { search, spread };
	size_t i;

	for (i = 0; i < targets->count; i++) {
		prefetch_node(search, targets->at[min(i + PREFETCH_STEP, targets->count - 1)]);
		reach(&walk, targets->at[i], NO_NODE);
	}
	follow_queue(&walk);
}

void spread_label(struct search *search, struct spread *spread, u32 node)
{
	struct walk walk = { search, spread, true, 1 };

	search->queue[0] = node;
	follow_queue(&walk);
}

/* All start together, and each node goes to the first that arrives. */
static void spread_together(struct search *search, struct spread *spread)
{
	struct walk walk = { search, spread };

	spread->frozen = UINT32_MAX;
	search->labels.at[0].next_source = 0;
	vec_for_each(root, &search->roots) {
		spread->source = root - search->roots.at + 1;
		vec_for_each(target, &root->targets)
			if (root->rank == RANK_VARIABLE)
				reach(&walk, *target, NO_NODE);
	}
	walk.inherits = true;
	follow_queue(&walk);
}

void name_full_labels(struct search *search, struct spread *spread)
{
	u32 *sets = search->labels_of, node, id, first_new = search->labels.count;
	autofree u32 *nearest = zalloc(search->nr_nodes * sizeof(u32));

	search->labels_of = nearest;
	spread_together(search, spread);
	search->labels_of = sets;
	for (node = 0; node < search->nr_nodes; node++)
		if (search->labels.at[sets[node]].size == spread->most)
			sets[node] = nearest[node];
	for (id = first_new; id < search->labels.count; id++)
		search->labels.at[id].size = spread->most;
}
