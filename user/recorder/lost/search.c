// SPDX-License-Identifier: GPL-2.0-or-later
/* Whether the model's blocks can be trusted, and the steps of a search. */
#include "recorder/lost/search.h"
#include "proc/headroom.h"

/* About what a search takes for each, beside the copy. */
#define BYTES_PER_BLOCK 40

/* A free that was missed would leave a block that nothing points to. */
static const char *find_doubt(const struct search *search)
{
	const struct model *model = search->stream->model;
	const u64 *lost = search->copy->instant.lost;
	u64 room = least_headroom();

	if (!is_complete(model) || lost[MT_LOSS_HEAP] || lost[MT_LOSS_MAPPING] ||
	    lost[MT_LOSS_OTHER] || lost[MT_LOSS_HOLD] || search->capture->nr_refused)
		return "the trace is incomplete, so a block that was freed could seem lost";
	if (model->missed_frees)
		return "some blocks were freed by calls that were not seen, and others like them would seem lost";
	if (search->process->blocks.count * BYTES_PER_BLOCK > room / 2)
		return "there is not enough memory for a graph of its blocks";
	return NULL;
}

/* In the middle of a realloc, the pointers may be in a new block and nothing may name the old. */
static void allow_for_pending_calls(struct search *search)
{
	vec_for_each(call, &search->capture->sequencer.pending) {
		const struct mt_event *event = &call->event;

		if (event->pid != search->copy->pid || event->type == MT_UNMAPPING ||
		    event->arg.heap.pool)
			continue;
		search->is_partial = true;
		add_seed(search, nameless_root(search, MT_HOLDER_THREADS), event->arg.heap.address);
		add_seed(search, nameless_root(search, MT_HOLDER_THREADS), event->arg.heap.old);
	}
}

/* A free of an unknown address shows that there are such blocks. */
static bool lacks_blocks(const struct search *search)
{
	const struct model *model = search->stream->model;

	vec_for_each(index, &search->process->sites)
		if (model->sites.at[*index].misuses[INVALID_FREE])
			return true;
	return search->process->has_older_blocks || model->recording.sample_bytes;
}

static void put_results(struct search *search, bool is_last, u64 began)
{
	struct mt_event scan = event_about(search->stream, search->process, MT_POINTER_SCAN);
	struct holders *holders;
	struct losses *losses;

	labels_init(search);
	holders = find_holders(search);
	losses = find_losses(search);
	scan.arg.pointer_scan.is_last = is_last;
	scan.arg.pointer_scan.is_partial = search->is_partial;
	scan.arg.pointer_scan.bytes = search->copy->bytes;
	scan.arg.pointer_scan.blocks = search->process->blocks.count;
	scan.arg.pointer_scan.took = search->copy->took + monotonic_time() - began;
	scan.arg.pointer_scan.paused = search->copy->paused;
	scan.arg.pointer_scan.unread = search->copy->unread;
	put_losses(losses, &scan);
	put_holders(holders);
}

static void search_free(struct search *search)
{
	vec_for_each(root, &search->roots) {
		free(root->name);
		free(root->function);
		vec_free(&root->targets);
	}
	vec_free(&search->roots);
	intern_free(&search->root_keys);
	vec_free(&search->loaded);
	vec_free(&search->regions);
	vec_free(&search->seeds);
	address_set_free(&search->starts);
	free(search->nodes);
	free(search->first_edges);
	vec_free(&search->edges);
	free(search->labels_of);
	vec_free(&search->labels);
	free(search->queue);
}

const char *search_copy(const struct stream *stream, struct capture *capture,
			const struct process *process, struct process_copy *copy, bool is_last)
{
	struct search search = { stream, capture, process, copy };
	const char *obstacle = find_doubt(&search);
	u64 began = monotonic_time();

	if (obstacle)
		return obstacle;
	roots_init(&search);
	search.is_partial = lacks_blocks(&search);
	allow_for_pending_calls(&search);
	vec_for_each(word, &copy->epoll_data)
		add_seed(&search, nameless_root(&search, MT_HOLDER_EPOLL), *word);
	find_regions(&search);
	obstacle = build_graph(&search);
	if (!obstacle)
		put_results(&search, is_last, began);
	search_free(&search);
	return obstacle;
}
