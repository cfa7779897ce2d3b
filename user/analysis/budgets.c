// SPDX-License-Identifier: GPL-2.0-or-later
#include "analysis/budgets.h"

/* Every Python has some arenas, even one that runs nothing. */
#define NOTABLE_ARENAS (8 << 20)

static unsigned int column_of(const struct comparable *trace, enum budget budget)
{
	switch (budget) {
	case BUDGET_LIVE:
		return LIVE_SPACE;
	case BUDGET_LOST:
		return LOST_SPACE;
	case BUDGET_ALLOCATIONS:
		return ALLOC_OBJECTS;
	case BUDGET_PEAK_RSS:
		/* Sites have no RSS, so the nearest measure stands in. */
		return trace->has_heap ? PEAK_SPACE : MAPPED_SPACE;
	default:
		return PEAK_SPACE;
	}
}

static u64 value_of(const struct comparable *trace, enum budget budget)
{
	if (budget == BUDGET_PEAK_RSS)
		return trace->peak_rss;
	return trace->totals[column_of(trace, budget)];
}

static bool was_recorded(const struct comparable *trace, enum budget budget)
{
	if (budget == BUDGET_LOST)
		return trace->has_lost;
	return budget == BUDGET_PEAK_RSS ? trace->peak_rss != 0 : trace->has_heap;
}

static u64 baseline_limit(const struct budgets *budgets, enum budget budget)
{
	u64 value = value_of(budgets->baseline, budget);
	u64 allowance = (unsigned __int128)value * budgets->max_growth / MILLIONTHS;

	return value + allowance;
}

/* Python's small objects are in no figure of the heap. */
static bool arenas_may_exceed(const struct comparable *trace, const struct verdict *verdict)
{
	if (verdict->budget != BUDGET_PEAK_HEAP && verdict->budget != BUDGET_LIVE)
		return false;
	return trace->arenas >= max(NOTABLE_ARENAS, trace->totals[PEAK_SPACE] / 3) &&
	       trace->arenas > verdict->limit - verdict->value;
}

/* @baseline is NULL for a fixed limit. */
static struct verdict judge(const struct comparable *trace, const struct comparable *baseline,
			    enum budget budget, u64 limit)
{
	static const struct comparable nothing;
	struct verdict verdict = {
		.budget = budget,
		.outcome = WITHIN_BUDGET,
		.from_baseline = baseline != NULL,
		.value = value_of(trace, budget),
		.limit = limit,
		.column = column_of(trace, budget),
	};

	if (verdict.value > limit) {
		verdict.outcome = OVER_BUDGET;
		verdict.blamed = list_differences(baseline ?: &nothing, trace, verdict.column);
	} else if (arenas_may_exceed(trace, &verdict)) {
		verdict.outcome = HIDDEN_IN_ARENAS;
	} else if (budget == BUDGET_LOST && trace->nr_unscanned) {
		verdict.outcome = NOT_ALL_SCANNED;
	} else if (budget == BUDGET_LOST && trace->is_sampled) {
		verdict.outcome = ONLY_SAMPLED;
	}
	return verdict;
}

static void check_budget(verdict_list *verdicts, const struct comparable *trace,
			 const struct budgets *budgets, enum budget budget)
{
	const struct comparable *baseline = budgets->baseline;
	bool has_limit = budgets->limits[budget] != NO_LIMIT;
	bool has_baseline = baseline && was_recorded(baseline, budget);

	if (!has_limit && !has_baseline)
		return;
	if (!was_recorded(trace, budget)) {
		vec_push(verdicts, (struct verdict){ .budget = budget, .outcome = NOT_RECORDED });
		return;
	}
	if (has_limit)
		vec_push(verdicts, judge(trace, NULL, budget, budgets->limits[budget]));
	if (has_baseline)
		vec_push(verdicts, judge(trace, baseline, budget, baseline_limit(budgets, budget)));
}

verdict_list check_budgets(const struct comparable *trace, const struct budgets *budgets)
{
	verdict_list verdicts = {};
	enum budget budget;

	for (budget = 0; budget < NR_BUDGETS; budget++)
		check_budget(&verdicts, trace, budgets, budget);
	return verdicts;
}

void free_verdicts(verdict_list *verdicts)
{
	vec_for_each(verdict, verdicts)
		vec_free(&verdict->blamed);
	vec_free(verdicts);
}
