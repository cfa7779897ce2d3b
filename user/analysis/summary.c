// SPDX-License-Identifier: GPL-2.0-or-later
#include "analysis/summary.h"

#include <math.h>
#include <sys/wait.h>

const char *column_name(unsigned int column)
{
	static const char *const names[NR_COLUMNS - NR_MEASURES] = {
		"live_space",
		"live_objects",
		"live_touched_space",
		"leaked_space",
		"running_space",
		"running_mapped_space",
		"suppressed_space",
		"discarded_space",
		"temporary_objects",
		"pinned_space",
		"double_frees",
		"invalid_frees",
		"unknown_name_releases",
		"wrong_size_releases",
		"missing_item_releases",
	};

	return column < NR_MEASURES ? measure_names[column].name : names[column - NR_MEASURES];
}

struct short_text column_text(unsigned int column, s64 value)
{
	u64 magnitude = value < 0 ? -(u64)value : (u64)value;
	struct short_text text,
		size = column == CPU_TIME ? duration_text(magnitude) : count_text(magnitude);

	if (strstr(column_name(column), "_space"))
		return size_text(value);
	snprintf(text.text, sizeof(text.text), "%s%.30s", value < 0 ? "-" : "", size.text);
	return text;
}

static struct row *row_for(struct summary *summary, const struct site *site,
			   const struct suppressions *suppressions)
{
	u64 key = (u64)site->key.pool << 32 | site->key.stack;
	const struct process *process = site_process(summary->model, site);
	frame_list frames = {};
	struct row *row;

	if (map_get(&summary->positions, key)) {
		row = &summary->rows.at[map_get(&summary->positions, key) - 1];
		row->process = row->process == process ? process : NULL;
		return row;
	}
	row = vec_add(&summary->rows);
	*row = (struct row){ site->key.stack, site->key.pool, .process = process };
	map_set(&summary->positions, key, summary->rows.count);
	if (suppressions) {
		list_frames(&summary->model->catalog, row->stack, &frames);
		row->suppressed = is_suppressed(suppressions, &frames);
	}
	vec_free(&frames);
	return row;
}

static void judge_live(const struct process *process, bool suppressed, u64 *values)
{
	if (process->users) {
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
		if (process->state == PROCESS_EXITED && WIFEXITED(process->status))
			values[LEAKED_SPACE] = values[INUSE_SPACE];
	}
}

void summary_init(struct summary *summary, const struct model *model,
		  const struct suppressions *suppressions)
{
	unsigned int i;

	*summary = (struct summary){ model, .row_of = zalloc(model->sites.count * sizeof(u32)) };
	vec_for_each(site, &model->sites) {
		struct row *row = row_for(summary, site, suppressions);
		u64 values[NR_COLUMNS] = {};

		summary->row_of[site - model->sites.at] = row - summary->rows.at;
		measure_site(model, site, values);
		judge_live(site_process(model, site), row->suppressed, values);
		values[TEMPORARY_OBJECTS] = llround(site->temporaries);
		values[PINNED_SPACE] = site->live ? site->pinned : 0;
		memcpy(&values[MISUSES], site->misuses, sizeof(site->misuses));
		for (i = 0; i < NR_COLUMNS; i++) {
			row->values[i] += values[i];
			summary->totals[i] += values[i];
		}
	}
	vec_for_each(process, &model->processes) {
		summary->peak_rss = max(summary->peak_rss, (*process)->peak_rss);
		summary->was_scanned |= (*process)->was_scanned;
	}
}

void summary_free(struct summary *summary)
{
	vec_free(&summary->rows);
	map_free(&summary->positions);
	free(summary->row_of);
}

const struct row *summary_row(const struct summary *summary, u32 stack, u32 pool)
{
	return &summary->rows.at[map_get(&summary->positions, (u64)pool << 32 | stack) - 1];
}

static int compare_rows(const void *left, const void *right, void *column)
{
	const struct row *a = *(const struct row *const *)left,
			 *b = *(const struct row *const *)right;

	return compare(b->values[*(unsigned int *)column], a->values[*(unsigned int *)column]) ?:
		       compare((uintptr_t)a, (uintptr_t)b);
}

row_list top_rows(const struct summary *summary, unsigned int column, size_t limit)
{
	row_list rows = {};

	vec_for_each(row, &summary->rows)
		if (row->values[column])
			vec_push(&rows, row);
	if (rows.count)
		qsort_r(rows.at, rows.count, sizeof(*rows.at), compare_rows, &column);
	rows.count = min(rows.count, limit ?: SIZE_MAX);
	return rows;
}

static int compare_types(const void *left, const void *right)
{
	const struct type_total *a = left, *b = right;

	return compare(b->bytes, a->bytes)		   ?:
		       compare(b->item_size, a->item_size) ?:
							     strcmp(a->name ?: "", b->name ?: "");
}

type_list list_types(const struct summary *summary)
{
	const struct model *model = summary->model;
	type_list all = {}, types = {};
	size_t id;

	vec_extend(&all, model->catalog.pools.count);
	vec_for_each(row, &summary->rows) {
		all.at[row->pool].items += row->values[POOL_INUSE_OBJECTS];
		all.at[row->pool].bytes += row->values[POOL_INUSE_SPACE];
	}
	for (id = 1; id < all.count; id++)
		if (model->pools.at[id].item_size)
			vec_push(&types, (struct type_total){ model->catalog.pools.at[id],
							      model->pools.at[id].item_size,
							      all.at[id].items, all.at[id].bytes });
	vec_free(&all);
	vec_sort(&types, compare_types);
	return types;
}

type_list list_block_sizes(const struct summary *summary)
{
	const struct model *model = summary->model;
	struct type_total rest = { NULL, MIXED_SIZES, summary->totals[INUSE_OBJECTS],
				   summary->totals[INUSE_SPACE] };
	struct map counts = {};
	type_list sizes = {};

	map_for_each(entry, &model->ended_sizes)
		map_set(&counts, entry->key, entry->value);
	vec_for_each(process, &model->processes)
		blocks_count_sizes(&(*process)->blocks, &counts);
	map_for_each(entry, &counts) {
		double weight = sample_weight(&model->recording, entry->key);
		struct type_total size = { NULL, entry->key, llround(weight * (double)entry->value),
					   llround(weight * (double)entry->key) * entry->value };

		vec_push(&sizes, size);
		rest.items -= min(size.items, rest.items);
		rest.bytes -= min(size.bytes, rest.bytes);
	}
	/* A checkpoint keeps no blocks of ended processes, and a snapshot none at all. */
	if (rest.bytes)
		vec_push(&sizes, rest);
	map_free(&counts);
	vec_sort(&sizes, compare_types);
	return sizes;
}
