// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The blocks that no root reaches. Suppressions come only when a trace is read, so each group of
 * them lists the stacks of the lost blocks that reach it. A source is a stack plus one.
 */
#include "recorder/lost/search.h"

#include <math.h>

/* Beyond this, a group is taken to be reached by every stack that has met such a label. */
#define MOST_REACHERS 32
#define SITES_PER_RECORD (MAX_TEXT_BYTES / sizeof(struct lost_site))
/* In losses.origins: the block is lost, but has no origin yet. */
#define UNCLAIMED UINT32_MAX

struct group_key {
	u32 site, origin, label;
};

struct losses {
	struct search *search;
	u32 *origins; /* by node: the source of the lost block that it hangs from */
	struct map reach_many; /* a set of sources */
	struct intern keys;
	VEC(struct amounts) groups; /* by the key's id less one */
};

/* Give @to to the lost blocks that @first reaches and that have @from. */
static void flood(struct losses *losses, u32 first, u32 from, u32 to)
{
	const struct search *search = losses->search;
	size_t queued = 1;
	u32 edge;

	search->queue[0] = first;
	losses->origins[first] = to;
	while (queued) {
		u32 node = search->queue[--queued];

		for (edge = search->first_edges[node]; edge < search->first_edges[node + 1];
		     edge++) {
			u32 target = search->edges.at[edge];

			if (search->labels_of[target] || losses->origins[target] != from)
				continue;
			losses->origins[target] = to;
			search->queue[queued++] = target;
		}
	}
}

/* No earlier flood reaches the start of a later one, so the last ones have nothing above them. */
static void find_origins(struct losses *losses)
{
	const struct search *search = losses->search;
	node_list starts = {};
	u32 node;

	for (node = 0; node < search->nr_nodes; node++) {
		if (search->labels_of[node] || losses->origins[node])
			continue;
		vec_push(&starts, node);
		flood(losses, node, 0, UNCLAIMED);
	}
	for (; starts.count; starts.count--) {
		node = starts.at[starts.count - 1];
		if (losses->origins[node] == UNCLAIMED)
			flood(losses, node, UNCLAIMED, search->nodes[node].stack + 1);
	}
	vec_free(&starts);
}

static void find_reachers(struct losses *losses)
{
	struct search *search = losses->search;
	size_t stack, nr_stacks = search->stream->model->catalog.stacks.count;
	autofree node_list *by_stack = zalloc(nr_stacks * sizeof(*by_stack));
	u32 node, frozen = search->labels.count;

	/* The empty set may remember a root that has the number of a stack. */
	search->labels.at[0].next_source = 0;
	for (node = 0; node < search->nr_nodes; node++)
		if (losses->origins[node])
			vec_push(&by_stack[search->nodes[node].stack], node);
	for (stack = 0; stack < nr_stacks; stack++) {
		struct spread spread = { stack + 1, frozen, MOST_REACHERS };

		spread_source(search, &spread, &by_stack[stack]);
		if (spread.met_full_label)
			map_set(&losses->reach_many, spread.source, true);
		vec_free(&by_stack[stack]);
	}
}

static void add_up(struct losses *losses)
{
	const struct search *search = losses->search;
	const struct blocks *blocks = &search->process->blocks;
	u32 node;

	for (node = 0; node < search->nr_nodes; node++) {
		struct group_key key = { 0, losses->origins[node], search->labels_of[node] };

		if (!key.origin)
			continue;
		key.site = blocks_find(blocks, search->nodes[node].start)->site;
		add_block(vec_reach(&losses->groups,
				    intern(&losses->keys, &key, sizeof(key), NULL) - 1),
			  search, &search->nodes[node]);
	}
}

struct losses *find_losses(struct search *search)
{
	struct losses *losses = zalloc(sizeof(*losses));

	losses->search = search;
	losses->origins = zalloc(search->nr_nodes * sizeof(u32));
	find_origins(losses);
	find_reachers(losses);
	add_up(losses);
	return losses;
}

static const struct group_key *key_of(const struct losses *losses, size_t index)
{
	return interned(&losses->keys, index + 1).data;
}

/* A site may come more than once. With none there is still one record, which ends the last scan. */
static void put_sites(const struct losses *losses, struct mt_event *scan)
{
	const struct stream *stream = losses->search->stream;
	struct lost_site sites[SITES_PER_RECORD];
	size_t i, count, done = 0;

	do {
		count = min(losses->groups.count - done, SITES_PER_RECORD);
		for (i = 0; i < count; i++) {
			const struct amounts *group = &losses->groups.at[done + i];
			const struct site *site =
				&stream->model->sites.at[key_of(losses, done + i)->site];

			sites[i] = (struct lost_site){ site->key.tid, site->key.stack,
						       llround(group->bytes),
						       llround(group->blocks) };
		}
		scan->arg.pointer_scan.continued = done > 0;
		scan->text[MT_TEXT_SITES] = (struct mt_text){ sites, count * sizeof(*sites) };
		sink_put(stream->sink, scan);
		done += count;
	} while (done < losses->groups.count);
	scan->text[MT_TEXT_SITES] = (struct mt_text){};
}

static void put_group(const struct losses *losses, size_t index)
{
	const struct search *search = losses->search;
	const struct group_key *key = key_of(losses, index);
	u32 label, stack = search->stream->model->sites.at[key->site].key.stack;
	struct lost_group group = {
		.stack = stack,
		.origin = key->origin - 1,
		.bytes = llround(losses->groups.at[index].bytes),
		.blocks = llround(losses->groups.at[index].blocks),
		.has_many = search->labels.at[key->label].size == MOST_REACHERS,
		.reaches_many = map_get(&losses->reach_many, stack + 1),
	};

	for (label = key->label; label; label = search->labels.at[label].parent)
		if (search->labels.at[label].source != stack + 1)
			vec_push(&group.reachers, search->labels.at[label].source - 1);
	lost_group_write(&group, search->stream->sink,
			 event_about(search->stream, search->process, MT_LOST_GROUP));
	vec_free(&group.reachers);
}

void put_losses(struct losses *losses, struct mt_event *scan)
{
	size_t i;

	put_sites(losses, scan);
	for (i = 0; i < losses->groups.count; i++)
		put_group(losses, i);
	free(losses->origins);
	map_free(&losses->reach_many);
	intern_free(&losses->keys);
	vec_free(&losses->groups);
	free(losses);
}
