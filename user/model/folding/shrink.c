// SPDX-License-Identifier: GPL-2.0-or-later
/* Making a snapshot smaller, by adding together all but its largest processes and sites. */
#include "model/checkpoint.h"
#include "model/fold.h"
#include "model/folding/excerpt.h"
#include "model/internal.h"
#include "model/measures.h"

#include <math.h>

/* For each this many sites, one process, kill, failure and cgroup is kept. */
#define SITES_PER_OTHER 8
/* A site with something live comes before an idle one with a share of up to this. */
#define LIVE_BONUS 0.001

struct rank {
	double weight;
	u32 index;
};

typedef VEC(struct rank) rank_list;

struct model *model_copy_totals(const struct model *model)
{
	struct model *copy = model_create();

	copy->ignores_threads = true;
	checkpoint_write(model, &copy->sink, SNAPSHOT);
	return copy;
}

static int compare_ranks(const void *left, const void *right)
{
	const struct rank *a = left, *b = right;

	if (a->weight != b->weight)
		return a->weight > b->weight ? -1 : 1;
	return compare(a->index, b->index);
}

/* Frees @ranks. Returns, by index, whether each is among the @count heaviest. */
static bool *choose_heaviest(rank_list *ranks, size_t count)
{
	bool *chosen = zalloc(ranks->count * sizeof(*chosen));
	size_t i;

	vec_sort(ranks, compare_ranks);
	for (i = 0; i < min(count, ranks->count); i++)
		chosen[ranks->at[i].index] = true;
	vec_free(ranks);
	return chosen;
}

static void shrink_processes(struct model *model, size_t count)
{
	autofree u32 *order = order_by_end(model);
	autofree bool *kept = NULL;
	rank_list ranks = {};

	vec_for_each(entry, &model->processes) {
		const struct process *process = *entry;
		u64 peak = max(process->peak_rss, process->peak_heap);

		vec_push(&ranks, (struct rank){ (double)peak, process->index });
	}
	kept = choose_heaviest(&ranks, count);
	fold_processes_but(model, kept, order, count);
}

/* Its largest share of any total. */
static double site_weight(const struct model *model, const struct site *site, const double *totals)
{
	u64 values[NR_MEASURES];
	enum measure measure;
	double weight = 0;

	measure_site(model, site, values);
	for (measure = 0; measure < NR_MEASURES; measure++)
		if (values[measure])
			weight = fmax(weight, (double)values[measure] / totals[measure]);
	return site->live ? weight + LIVE_BONUS : weight;
}

static bool *choose_sites(const struct model *model, size_t count)
{
	double totals[NR_MEASURES] = {};
	u64 values[NR_MEASURES];
	rank_list ranks = {};
	enum measure measure;

	vec_for_each(site, &model->sites) {
		measure_site(model, site, values);
		for (measure = 0; measure < NR_MEASURES; measure++)
			totals[measure] += (double)values[measure];
	}
	vec_for_each(site, &model->sites) {
		struct rank rank = { site_weight(model, site, totals), site - model->sites.at };

		vec_push(&ranks, rank);
	}
	return choose_heaviest(&ranks, count);
}

static void shrink_sites(struct model *model, size_t count)
{
	autofree bool *kept = choose_sites(model, count);
	autofree u32 *stacks = zalloc(model->sites.count * sizeof(*stacks));
	struct catalog_excerpt excerpt;
	struct map new_ids = {};
	u32 folded;
	size_t i;

	excerpt_begin(&excerpt, &model->catalog);
	folded = excerpt_add_marker(&excerpt, FOLDED_STACKS_NAME);
	for (i = 0; i < model->sites.count; i++) {
		u32 stack = model->sites.at[i].key.stack;
		bool was_folded = stack && stack == model->folded_stack;

		stacks[i] = kept[i] && !was_folded ? excerpt_add(&excerpt, stack) : folded;
		if (stacks[i] && stacks[i] != folded)
			map_set(&new_ids, stack, stacks[i]);
	}
	/* A lost site must keep the stack of its groups. */
	for (i = 0; i < model->sites.count; i++)
		if (model->sites.at[i].lost)
			stacks[i] = map_get(&new_ids, model->sites.at[i].key.stack) ?: stacks[i];
	vec_for_each(failure, &model->failures)
		failure->stack = excerpt_add(&excerpt, failure->stack);
	vec_for_each(process, &model->processes)
		reach_renumber(&(*process)->reach, &new_ids, folded);
	map_free(&new_ids);
	excerpt_replace(&excerpt, &model->catalog);
	model->folded_stack = folded;
	vec_reach(&model->recent_sites, model->catalog.stacks.count);
	regroup(model, (struct regrouping){ .stacks = stacks });
}

#define keep_last(vec, wanted)                                      \
	do {                                                        \
		size_t dropped_ = less((vec)->count, wanted);       \
                                                                    \
		(vec)->count -= dropped_;                           \
		if (dropped_)                                       \
			memmove((vec)->at, (vec)->at + dropped_,    \
				(vec)->count * sizeof(*(vec)->at)); \
	} while (0)

/* Returns whether any went. The first cgroup is the machine. */
static bool shrink_lists(struct model *model, size_t count)
{
	size_t longest =
		max(max(model->oom_kills.count, model->failures.count), model->cgroups.count);

	keep_last(&model->oom_kills, count);
	keep_last(&model->failures, count);
	model->cgroups.count = min(model->cgroups.count, count);
	return longest > count;
}

void model_shrink(struct model *copy, size_t nr_sites)
{
	size_t nr_others = max(nr_sites / SITES_PER_OTHER, 1);
	u64 now = copy->recording.ended;

	if (shrink_lists(copy, nr_others))
		put_notice(
			&copy->sink, now, false,
			"to fit --max-size, some cgroups and the older OOM kills and failed allocations were left out");
	shrink_processes(copy, nr_others);
	if (copy->sites.count > nr_sites)
		put_notice(
			&copy->sink, now, false,
			"to fit --max-size, the smaller sites were folded together as " FOLDED_STACKS_NAME
			", which no suppression matches");
	shrink_sites(copy, nr_sites);
}
