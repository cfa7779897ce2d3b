// SPDX-License-Identifier: GPL-2.0-or-later
/* The lines that lost blocks, and the holders of the rest. Like processes get one finding for each. */
#include "analysis/reach.h"
#include "analysis/findings/internal.h"

#define NOTABLE_HOLDER (32 << 10)

struct candidate {
	struct finding finding;
	u32 key; /* the same in like processes */
};

typedef VEC(struct candidate) candidate_list;

struct reach_inquiry {
	struct inquiry *inquiry;
	struct line_ids lines;
	struct intern keys;
	candidate_list *by_process; /* by its index */
	struct map told; /* bytes by process and line, of which a candidate tells */
};

/* The blocks that hang from those of one line. */
struct origin_sum {
	struct line_sums origins, members;
	u64 blocks;
};

static u32 line_of(struct reach_inquiry *reach, u32 stack)
{
	return line_id(&reach->lines, &reach->inquiry->model->catalog, stack);
}

static u64 place_key(const struct process *process, u32 line)
{
	return (u64)process->index << 32 | line;
}

static void note_told(struct reach_inquiry *reach, const struct process *process, u32 line,
		      u64 bytes)
{
	u64 key = place_key(process, line), sum = map_get(&reach->told, key) + bytes;

	if (sum)
		map_set(&reach->told, key, sum);
}

static void add_candidate(struct reach_inquiry *reach, struct finding finding, const char *key)
{
	vec_push(&reach->by_process[finding.process->index],
		 (struct candidate){ finding, intern(&reach->keys, key, strlen(key), NULL) });
}

/* Processes that were folded together have the sum of what each lost. */
static void add_lost(struct reach_inquiry *reach, const struct process *process,
		     const struct origin_sum *sum)
{
	struct line_sum origin = largest_line(&sum->origins, 0);
	autofree char *key = format("lost %u", origin.line);
	u64 count = max(process->count, 1);
	struct finding finding = { .kind = FOUND_LOST,
				   .bytes = (origin.bytes + count - 1) / count,
				   .process = process,
				   .stack = origin.stack,
				   .series = SERIES_LIVE,
				   .count = (sum->blocks + count - 1) / count,
				   .behind = largest_line(&sum->members, origin.line).stack };

	vec_for_each(member, &sum->members.list) {
		note_told(reach, process, member->line, member->bytes / count);
		if (member->line == origin.line)
			finding.at_line = member->bytes / count;
	}
	add_candidate(reach, finding, key);
}

static void gather_lost(struct reach_inquiry *reach, const struct process *process)
{
	lost_group_list groups = list_lost_groups(reach->inquiry->summary, process, false);
	VEC(struct origin_sum) sums = {};
	struct intern origins = {};

	vec_for_each(entry, &groups) {
		const struct lost_group *group = *entry;
		u32 line = line_of(reach, group->origin);
		struct origin_sum *sum =
			vec_reach(&sums, intern(&origins, &line, sizeof(line), NULL) - 1);

		add_to_line(&sum->origins, line, group->origin, group->bytes);
		add_to_line(&sum->members, line_of(reach, group->stack), group->stack,
			    group->bytes);
		sum->blocks += group->blocks;
	}
	vec_for_each(sum, &sums) {
		add_lost(reach, process, sum);
		line_sums_free(&sum->origins);
		line_sums_free(&sum->members);
	}
	vec_free(&sums);
	intern_free(&origins);
	vec_free(&groups);
}

static void add_held(struct reach_inquiry *reach, const struct ranked_holder *ranked)
{
	const struct holder *holder = ranked->holder;
	autofree char *key = format("held %d %u %s %s", holder->kind, holder->sharers, holder->name,
				    holder->detail);

	if (ranked->bytes < NOTABLE_HOLDER)
		return;
	note_told(reach, ranked->process, ranked->main.line, ranked->main.bytes);
	add_candidate(reach,
		      (struct finding){ .kind = FOUND_HELD,
					.bytes = ranked->bytes,
					.process = ranked->process,
					.stack = ranked->main.stack,
					.series = SERIES_LIVE,
					.count = ranked->blocks,
					.at_line = ranked->main.bytes,
					.holder = holder },
		      key);
}

static bool is_superseded(struct reach_inquiry *reach, const struct finding *finding)
{
	const struct process *process = finding->process;
	bool is_growth = finding->kind == FOUND_GROWTH;

	if ((!is_growth && finding->kind != FOUND_LEAK && finding->kind != FOUND_LIVE) ||
	    finding->series != SERIES_LIVE || finding->pool || lacks_scan(process) ||
	    !process->reach.time)
		return false;
	if (finding->kind == FOUND_LEAK)
		return true;
	if (is_growth && finding->live < finding->bytes / 2)
		return false;
	return map_get(&reach->told, place_key(process, line_of(reach, finding->stack))) >
	       finding->live / 2;
}

/* Returns whether any has most of that line's bytes. A lost line may be behind another. */
static bool pass_growth_on(struct reach_inquiry *reach, const struct finding *growth)
{
	u32 line = line_of(reach, growth->stack);
	bool is_taken = false;

	vec_for_each(candidate, &reach->by_process[growth->process->index]) {
		struct finding *heir = &candidate->finding;
		bool is_behind = heir->behind && line_of(reach, heir->behind) == line;

		if (!is_behind && line_of(reach, heir->stack) != line)
			continue;
		if ((is_behind ? heir->bytes - heir->at_line : heir->at_line) <= growth->live / 2)
			continue;
		is_taken = true;
		heir->kept_growing = true;
		if (is_behind || !heir->behind)
			heir->growth = growth->growth;
	}
	return is_taken;
}

static bool is_lost_line(struct reach_inquiry *reach, const struct finding *finding)
{
	const struct row *row = summary_row(reach->inquiry->summary, finding->stack, 0);

	return row->values[LOST_SPACE] > row->values[LIVE_SPACE] / 2;
}

static void drop_superseded(struct reach_inquiry *reach)
{
	finding_list *findings = &reach->inquiry->findings;
	size_t kept = 0;

	vec_for_each(finding, findings) {
		if (is_superseded(reach, finding) &&
		    (finding->kind != FOUND_GROWTH || pass_growth_on(reach, finding) ||
		     is_lost_line(reach, finding)))
			continue;
		findings->at[kept] = *finding;
		kept++;
	}
	findings->count = kept;
}

static void choose_among(struct reach_inquiry *reach, const struct workers *workers)
{
	finding_list *findings = &reach->inquiry->findings;
	struct map chosen = {}; /* positions in @findings, from 1, by key */

	vec_for_each(process, &workers->members) {
		vec_for_each(candidate, &reach->by_process[(*process)->index]) {
			u64 position = map_get(&chosen, candidate->key) ?: findings->count + 1;
			struct finding *largest = vec_reach(findings, position - 1);

			map_set(&chosen, candidate->key, position);
			if (!largest->process || candidate->finding.bytes > largest->bytes)
				*largest = candidate->finding;
			largest->peers.count = workers->count;
		}
	}
	vec_for_each(process, &workers->members) {
		vec_for_each(candidate, &reach->by_process[(*process)->index]) {
			struct finding *largest =
				&findings->at[map_get(&chosen, candidate->key) - 1];

			count_peer(&largest->peers, *process, candidate->finding.bytes,
				   largest->bytes);
		}
	}
	map_free(&chosen);
}

void find_reach(struct inquiry *inquiry)
{
	const struct model *model = inquiry->model;
	struct reach_inquiry reach = { inquiry };
	size_t i;

	if (!model->has_pointer_scan)
		return;
	reach.by_process = zalloc(model->processes.count * sizeof(*reach.by_process));
	vec_for_each(process, &model->processes)
		gather_lost(&reach, *process);
	inquiry->holders = rank_holders(inquiry->summary, &reach.lines);
	vec_for_each(ranked, &inquiry->holders)
		add_held(&reach, ranked);
	drop_superseded(&reach);
	vec_for_each(workers, &inquiry->groups)
		choose_among(&reach, workers);
	for (i = 0; i < model->processes.count; i++)
		vec_free(&reach.by_process[i]);
	free(reach.by_process);
	map_free(&reach.told);
	intern_free(&reach.keys);
	line_ids_free(&reach.lines);
}
