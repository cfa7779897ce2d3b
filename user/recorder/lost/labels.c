// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Which sources reach each node. A node that one variable alone reaches is one that it dominates.
 * A label has a few sources at most, so each node is visited only a few times.
 */
#include "recorder/lost/search.h"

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
	u32 label; /* for the nodes that have none, or 0 to extend each node's own */
	size_t queued;
};

static void reach(struct walk *walk, u32 node, u32 parent)
{
	struct search *search = walk->search;
	u32 old = search->labels_of[node];
	u32 label = walk->label ? (old ? 0 : walk->label) : extended(search, walk->spread, old);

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

/* Breadth first, so that a node's parent lies on a shortest path. */
static void follow_queue(struct walk *walk)
{
	const struct search *search = walk->search;
	size_t next;
	u32 edge;

	for (next = 0; next < walk->queued; next++) {
		u32 node = search->queue[next];

		for (edge = search->first_edges[node]; edge < search->first_edges[node + 1]; edge++)
			reach(walk, search->edges.at[edge], node);
	}
}

void spread_source(struct search *search, struct spread *spread, const node_list *targets)
{
	struct walk walk = { search, spread };

	vec_for_each(target, targets)
		reach(&walk, *target, NO_NODE);
	follow_queue(&walk);
}

void spread_label(struct search *search, struct spread *spread, u32 node)
{
	struct walk walk = { search, spread, search->labels_of[node], 1 };

	search->queue[0] = node;
	follow_queue(&walk);
}
