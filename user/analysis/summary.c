// SPDX-License-Identifier: GPL-2.0-or-later
#include "analysis/summary.h"
#include "analysis/reach.h"

#include <math.h>

const char *column_name(unsigned int column)
{
	static const char *const names[NR_COLUMNS] = {
		[LIVE_SPACE] = "live_space",
		[LIVE_OBJECTS] = "live_objects",
		[LIVE_TOUCHED] = "live_touched_space",
		[LEAKED_SPACE] = "leaked_space",
		[RUNNING_SPACE] = "running_space",
		[RUNNING_MAPPED] = "running_mapped_space",
		[SUPPRESSED_SPACE] = "suppressed_space",
		[DISCARDED_SPACE] = "discarded_space",
		[TEMPORARY_OBJECTS] = "temporary_objects",
		[PINNED_SPACE] = "pinned_space",
		[OWN_PEAK_SPACE] = "own_peak_space",
		[MISUSES + DOUBLE_FREE] = "double_frees",
		[MISUSES + INVALID_FREE] = "invalid_frees",
		[MISUSES + UNKNOWN_NAME] = "unknown_name_releases",
		[MISUSES + OTHER_ITEM_SIZE] = "wrong_size_releases",
		[MISUSES + NO_SUCH_ITEM] = "missing_item_releases",
	};

	return column < NR_MEASURES ? measure_names[column].name : names[column];
}

static u64 row_key(u32 stack, u32 pool)
{
	return (u64)pool << 32 | stack;
}

static bool is_site_suppressed(const struct catalog *catalog, const struct site *site,
			       const struct suppressions *suppressions)
{
	const struct stack *stack = &catalog->stacks.at[site->key.stack];
	bool is_heap = !site->key.pool && (stack->allocator || site->allocations > 0);
	frame_list frames = {};
	bool suppressed;

	list_frames(catalog, site->key.stack, &frames);
	suppressed = is_suppressed(suppressions, &frames, is_heap ? stack_allocator(stack) : NULL);
	vec_free(&frames);
	return suppressed;
}

static struct row *add_row(struct summary *summary, const struct site *site,
			   const struct suppressions *suppressions)
{
	struct row *row = vec_add(&summary->rows);

	row->stack = site->key.stack;
	row->pool = site->key.pool;
	row->process = site_process(summary->model, site);
	if (suppressions)
		row->suppressed = is_site_suppressed(&summary->model->catalog, site, suppressions);
	map_set(&summary->positions, row_key(row->stack, row->pool), summary->rows.count);
	return row;
}

static struct row *row_for(struct summary *summary, const struct site *site,
			   const struct suppressions *suppressions)
{
	u64 position = map_get(&summary->positions, row_key(site->key.stack, site->key.pool));
	struct row *row;

	if (!position)
		return add_row(summary, site, suppressions);
	row = &summary->rows.at[position - 1];
	if (row->process != site_process(summary->model, site))
		row->process = NULL;
	return row;
}

/* Fill in the columns that divide up what is in use, from the measures in @values. */
static void classify_in_use(const struct process *process, bool suppressed, u64 *values)
{
	if (has_live_space(process)) {
		values[RUNNING_SPACE] = values[INUSE_SPACE];
		values[RUNNING_MAPPED] = values[MAPPED_SPACE];
	}
	if (process->state == PROCESS_REPLACED) {
		values[DISCARDED_SPACE] = values[INUSE_SPACE];
	} else if (suppressed) {
		values[SUPPRESSED_SPACE] = values[INUSE_SPACE];
	} else {
		values[LIVE_SPACE] = values[INUSE_SPACE];
		values[LIVE_OBJECTS] = values[INUSE_OBJECTS];
		values[LIVE_TOUCHED] = values[TOUCHED_SPACE];
		if (ran_to_its_end(process))
			values[LEAKED_SPACE] = values[INUSE_SPACE];
	}
}

static void excuse_lost(const struct excuse *excuse, bool suppressed, u64 *values)
{
	values[LOST_SPACE] = suppressed ? 0 : less(values[LOST_SPACE], excuse->bytes);
	values[LOST_OBJECTS] = suppressed ? 0 : less(values[LOST_OBJECTS], excuse->blocks);
}

void measure_columns(const struct summary *summary, struct rounding *rounding, size_t index,
		     u64 values[NR_COLUMNS])
{
	const struct site *site = &summary->model->sites.at[index];
	bool suppressed = summary->rows.at[summary->row_of[index]].suppressed;

	measure_in_turn(rounding, site, values);
	classify_in_use(site_process(rounding->model, site), suppressed, values);
	if (summary->excuses)
		excuse_lost(&summary->excuses[index], suppressed, values);
	values[TEMPORARY_OBJECTS] = llround(site->temporaries);
	/* The blocks may have been freed since the last scan. */
	values[PINNED_SPACE] = site->live ? site->pinned : 0;
	values[OWN_PEAK_SPACE] = site_own_peak(rounding->model, site);
	memcpy(&values[MISUSES], site->misuses, sizeof(site->misuses));
}

static void add_site(struct summary *summary, struct rounding *rounding, size_t index)
{
	struct row *row = &summary->rows.at[summary->row_of[index]];
	u64 values[NR_COLUMNS] = {};
	unsigned int column;

	measure_columns(summary, rounding, index, values);
	if (summary->excuses)
		summary->excused += summary->excuses[index].bytes;
	for (column = 0; column < NR_COLUMNS; column++) {
		row->values[column] += values[column];
		summary->totals[column] += values[column];
	}
}

void summary_init(struct summary *summary, const struct model *model,
		  const struct suppressions *suppressions)
{
	struct rounding rounding;
	size_t i;

	rounding_init(&rounding, model);
	*summary = (struct summary){ .model = model };
	summary->row_of = zalloc(model->sites.count * sizeof(*summary->row_of));
	for (i = 0; i < model->sites.count; i++) {
		struct row *row = row_for(summary, &model->sites.at[i], suppressions);

		summary->row_of[i] = row - summary->rows.at;
	}
	summary->excuses = excuse_sites(summary);
	for (i = 0; i < model->sites.count; i++)
		add_site(summary, &rounding, i);
	rounding_free(&rounding);
	vec_for_each(process, &model->processes) {
		summary->peak_rss = max(summary->peak_rss, (*process)->peak_rss);
		if ((*process)->was_scanned)
			summary->was_scanned = true;
	}
}

void summary_free(struct summary *summary)
{
	vec_free(&summary->rows);
	map_free(&summary->positions);
	free(summary->row_of);
	free(summary->excuses);
}

const struct row *summary_row(const struct summary *summary, u32 stack, u32 pool)
{
	u64 position = map_get(&summary->positions, row_key(stack, pool));

	return &summary->rows.at[position - 1];
}

bool is_stack_suppressed(const struct summary *summary, u32 stack)
{
	return map_get(&summary->positions, row_key(stack, 0)) &&
	       summary_row(summary, stack, 0)->suppressed;
}

/* Equal rows stay in the order in which their sites appeared. */
static int compare_rows(const void *left, const void *right, void *context)
{
	const struct row *a = *(const struct row *const *)left;
	const struct row *b = *(const struct row *const *)right;
	unsigned int column = *(unsigned int *)context;

	return compare(b->values[column], a->values[column]) ?: compare((uintptr_t)a, (uintptr_t)b);
}

row_list top_rows(const struct summary *summary, unsigned int column, size_t limit)
{
	row_list rows = {};

	vec_for_each(row, &summary->rows)
		if (row->values[column])
			vec_push(&rows, row);
	if (rows.count)
		qsort_r(rows.at, rows.count, sizeof(*rows.at), compare_rows, &column);
	rows.count = limited(rows.count, limit);
	return rows;
}
