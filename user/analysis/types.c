// SPDX-License-Identifier: GPL-2.0-or-later
#include "analysis/types.h"

#include <math.h>

static int compare_types(const void *left, const void *right)
{
	const struct type_total *a = left, *b = right;

	if (a->bytes != b->bytes)
		return compare(b->bytes, a->bytes);
	if (a->item_size != b->item_size)
		return compare(b->item_size, a->item_size);
	return strcmp(a->name ?: "", b->name ?: "");
}

type_list list_types(const struct summary *summary)
{
	const struct model *model = summary->model;
	size_t nr_pools = model->catalog.pools.count;
	autofree struct type_total *by_pool = zalloc(nr_pools * sizeof(*by_pool));
	type_list types = {};
	size_t id;

	vec_for_each(row, &summary->rows) {
		by_pool[row->pool].items += row->values[POOL_INUSE_OBJECTS];
		by_pool[row->pool].bytes += row->values[POOL_INUSE_SPACE];
	}
	for (id = 1; id < nr_pools; id++) {
		by_pool[id].name = model->catalog.pools.at[id];
		by_pool[id].item_size = model->pools.at[id].item_size;
		if (by_pool[id].item_size)
			vec_push(&types, by_pool[id]);
	}
	vec_sort(&types, compare_types);
	return types;
}

static struct type_total total_of_size(const struct recording *recording, u64 size, u64 count)
{
	double weight = sample_weight(recording, size);

	return (struct type_total){
		.item_size = size,
		.items = llround(weight * (double)count),
		.bytes = llround(weight * (double)size) * count,
	};
}

type_list list_block_sizes(const struct summary *summary)
{
	struct map counts = count_live_sizes(summary->model);
	struct type_total rest = {
		.item_size = MIXED_SIZES,
		.items = summary->totals[INUSE_OBJECTS],
		.bytes = summary->totals[INUSE_SPACE],
	};
	type_list sizes = {};

	map_for_each(entry, &counts) {
		struct type_total total =
			total_of_size(&summary->model->recording, entry->key, entry->value);

		vec_push(&sizes, total);
		rest.items -= min(total.items, rest.items);
		rest.bytes -= min(total.bytes, rest.bytes);
	}
	/* A checkpoint keeps no blocks of ended processes, and a snapshot none at all. */
	if (rest.bytes)
		vec_push(&sizes, rest);
	map_free(&counts);
	vec_sort(&sizes, compare_types);
	return sizes;
}
