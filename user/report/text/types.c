// SPDX-License-Identifier: GPL-2.0-or-later
/* The tables of "--by type". */
#include "analysis/types.h"
#include "report/column_text.h"
#include "report/text/sections.h"

/* A size takes one line where a site takes several, so more of them are listed. */
#define SIZES_PER_SITE 4

#define TYPE_COLUMNS "%14s %12s %16s  %s"

static void print_type(FILE *out, const struct type_total *type)
{
	struct short_text item_size = { "mixed" };

	if (type->item_size != MIXED_SIZES)
		item_size = count_text(type->item_size);
	fprintf(out, TYPE_COLUMNS "\n", count_text(type->items).text, item_size.text,
		count_text(type->bytes).text, type->name ?: "heap blocks");
}

static void print_sum(FILE *out, const type_list *types)
{
	u64 items = 0, bytes = 0;

	vec_for_each(type, types) {
		items += type->items;
		bytes += type->bytes;
	}
	fprintf(out, TYPE_COLUMNS "\n", count_text(items).text, "", count_text(bytes).text,
		"total");
}

/* A @limit of 0 lists them all. */
static void print_table(const struct report *report, const char *title, const type_list *types,
			size_t limit)
{
	size_t shown = limited(types->count, limit);
	size_t i;

	if (!types->count)
		return;
	print_heading(report, TYPE_COLUMNS, "Live items", "Item size", "Bytes", title);
	for (i = 0; i < shown; i++)
		print_type(report->out, &types->at[i]);
	if (types->count > shown) {
		autofree char *more = format("and %zu more sizes", types->count - shown);

		fprintf(report->out, TYPE_COLUMNS "\n", "", "", "", more);
	}
	print_sum(report->out, types);
}

void print_types(const struct report *report)
{
	type_list types = list_types(&report->summary);

	print_table(report, "Type", &types, 0);
	vec_free(&types);
}

void print_counters(const struct report *report)
{
	const struct model *model = report->model;
	bool has_heading = false;
	size_t id;

	for (id = 0; id < model->pools.count; id++) {
		const struct pool *pool = &model->pools.at[id];

		if (!pool->is_counter)
			continue;
		if (!has_heading)
			print_heading(report, "%14s  Counter", "Value");
		has_heading = true;
		fprintf(report->out, "%14s  %s\n", signed_count_text((s64)pool->counter).text,
			model->catalog.pools.at[id]);
	}
}

void print_block_sizes(const struct report *report)
{
	bool has_pools = report->model->pools.count > 1; /* entry 0 is no pool */
	const char *title = has_pools ? "The heap, which may back those types" : "The heap";
	type_list sizes = list_block_sizes(&report->summary);

	print_table(report, title, &sizes, SIZES_PER_SITE * report->top);
	vec_free(&sizes);
}
