// SPDX-License-Identifier: GPL-2.0-or-later
/* Adding sites up by the line that names them. */
#include "analysis/findings/internal.h"
#include "analysis/frames.h"
#include "analysis/reach.h"

/* A heap is sparse if its peak is this many times all that the process ever had in memory. */
#define SPARSE_RATIO 2

/* A share that is lost in a finding's rounding. */
#define TRIFLE_DIVISOR 200

struct lines {
	struct line_ids ids;
	u32 *of_stack; /* from @ids */
	struct map usual_callers;
};

struct holding_key {
	u32 process, line, pool, series, mapping_kind;
};

static void find_lines_of_stacks(struct lines *lines, const struct summary *summary)
{
	const struct catalog *catalog = &summary->model->catalog;

	lines->of_stack = zalloc(catalog->stacks.count * sizeof(u32));
	vec_for_each(row, &summary->rows)
		lines->of_stack[row->stack] = line_id(&lines->ids, catalog, row->stack);
	lines->usual_callers = find_usual_callers(summary, lines->of_stack);
}

/* A call to an allocator and the mappings that it leads to have different stacks. */
static enum series series_of_site(const struct site *site)
{
	return site->ever_mapped && !site->allocated ? SERIES_MAPPED : SERIES_LIVE;
}

static enum mapping_kind mapping_kind_of_site(const struct model *model, const struct site *site)
{
	enum mapping_kind kind = model->catalog.stacks.at[site->key.stack].mapping_kind;

	return series_of_site(site) == SERIES_MAPPED &&
			       (is_outside_heap(kind) || kind == MAPPED_BY_ALLOCATOR) ?
		       kind :
		       MAPPED_DIRECTLY;
}

static void add_blocks(struct holding *holding, const struct model *model, const struct site *site,
		       bool is_suppressed)
{
	holding->amounts[AT_PEAK] += site_own_peak(model, site);
	holding->blocks_at_peak += site_peak_objects(model, site);
	if (is_suppressed || holding->process->state == PROCESS_REPLACED)
		return;
	holding->amounts[AT_END] += site->live;
	holding->touched[AT_END] += min(site->touched, site->live);
	holding->blocks += (u64)(site->live_objects + 0.5);
	holding->pinned += site->live ? site->pinned : 0;
}

/* @stack is the site's own, or its usual caller's. */
static void add_site(struct inquiry *inquiry, struct holding *holding, u32 index, u32 stack)
{
	const struct site *site = &inquiry->model->sites.at[index];
	const struct row *row = &inquiry->summary->rows.at[inquiry->summary->row_of[index]];
	u64 bytes = max(site_own_peak(inquiry->model, site), site->live);

	if (holding->series == SERIES_LIVE) {
		add_blocks(holding, inquiry->model, site, row->suppressed);
	} else if (holding->mapping_kind == MAPPED_AS_ARENA) {
		holding->amounts[AT_END] += site->mapped;
		bytes = site->ever_mapped;
	} else {
		/* Addresses cost nothing, so mappings count only as far as they were touched. */
		holding->amounts[AT_PEAK] += site->touched_at_peak;
		bytes = site->touched_at_peak ?: site->mapped / MT_SMALLEST_PAGE;
	}
	holding->touched[AT_PEAK] += site->touched_at_peak;
	holding->allocated += site->allocated;
	holding->nameless += stack != site->key.stack ? site->allocated : 0;
	if (bytes > holding->stack_bytes) {
		holding->stack = stack;
		holding->stack_bytes = bytes;
	}
}

static bool is_sparse(const struct process *process)
{
	u64 in_memory = process->peak_rss + process->peak_books.parts[MT_PART_SWAP];

	return process->was_scanned && process->peak_heap > SPARSE_RATIO * in_memory;
}

u64 holding_bytes(const struct holding *holding, enum amount amount)
{
	bool is_heap = holding->series == SERIES_LIVE && !holding->pool;
	bool counts_touched = is_heap ? is_sparse(holding->process) : holding->touched[amount] != 0;

	if (holding->mapping_kind == MAPPED_AS_ARENA)
		return holding->amounts[amount];
	/* A scan may have come before the last of the blocks, so a small shortfall means nothing. */
	if (counts_touched && holding->touched[amount] < holding->amounts[amount] / 2)
		return holding->touched[amount];
	return holding->amounts[amount];
}

/* The history has only some moments, so the model may know of a higher level. */
static void note_growth(struct inquiry *inquiry, const struct growth *growth)
{
	struct holding *holding = &inquiry->holdings.at[inquiry->holding_of[growth->site]];
	u64 highest = max(holding->amounts[AT_PEAK], holding->amounts[AT_END]);

	if (growth->series != holding->series || holding->process->count > 1 ||
	    summary_row(inquiry->summary, holding->stack, holding->pool)->suppressed)
		return;
	holding->growth = *growth;
	holding->amounts[GAINED] = growth->reached ? max(growth->reached, highest) :
						     (u64)growth->bytes;
	holding->touched[GAINED] = max(holding->touched[AT_PEAK], holding->touched[AT_END]);
}

static void add_growth(struct inquiry *inquiry)
{
	growth_list lines = find_growing_sites(inquiry->history, inquiry->stand_ins);
	growth_list stacks = find_growing_sites(inquiry->history, NULL);

	vec_for_each(growth, &lines)
		note_growth(inquiry, growth);
	vec_for_each(growth, &stacks) {
		struct holding *holding = &inquiry->holdings.at[inquiry->holding_of[growth->site]];

		if (!holding->nameless)
			holding->growing_stack = holding->growing_stack ?: growth->stack;
	}
	vec_free(&lines);
	vec_free(&stacks);
}

/* A library may map a region as it is imported, and fill it later for the user. */
static bool is_import(const char *line, const struct holding_key *key)
{
	return starts_with(line, IMPORT_KEY) &&
	       (key->series == SERIES_LIVE || key->mapping_kind == MAPPED_AS_ARENA);
}

static void add_sites(struct inquiry *inquiry, struct lines *lines)
{
	const struct model *model = inquiry->model;
	struct intern keys = {};
	u32 i;

	for (i = 0; i < model->sites.count; i++) {
		const struct site *site = &model->sites.at[i];
		u32 stack = map_get(&lines->usual_callers, site->key.stack) ?: site->key.stack;
		struct holding_key key = { site->key.process, lines->of_stack[stack],
					   site->key.pool, series_of_site(site),
					   mapping_kind_of_site(model, site) };
		bool is_new;
		u32 index = intern(&keys, &key, sizeof(key), &is_new) - 1;

		if (is_new) {
			const char *line = interned(&lines->ids.keys, key.line).data;

			vec_push(&inquiry->holdings,
				 (struct holding){ .process = site_process(model, site),
						   .line = key.line,
						   .first_site = i,
						   .mapping_kind = key.mapping_kind,
						   .is_import = is_import(line, &key),
						   .stack = stack,
						   .pool = key.pool,
						   .series = key.series });
		}
		inquiry->holding_of[i] = index;
		inquiry->stand_ins[i] = vec_reach(&inquiry->holdings, index)->first_site;
		add_site(inquiry, vec_reach(&inquiry->holdings, index), i, stack);
	}
	intern_free(&keys);
}

/* Processes that were folded together have the sum of what each left, and the highest one's peak. */
static void take_mean(struct holding *holding)
{
	u64 count = max(holding->process->count, 1);

	holding->amounts[AT_END] /= count;
	holding->touched[AT_END] /= count;
	holding->blocks /= count;
}

void gather_holdings(struct inquiry *inquiry)
{
	const struct model *model = inquiry->model;
	struct lines lines = {};

	inquiry->holding_of = zalloc(model->sites.count * sizeof(u32));
	inquiry->stand_ins = zalloc(model->sites.count * sizeof(u32));
	inquiry->by_process = zalloc(model->processes.count * sizeof(holding_list));
	find_lines_of_stacks(&lines, inquiry->summary);
	add_sites(inquiry, &lines);
	line_ids_free(&lines.ids);
	free(lines.of_stack);
	map_free(&lines.usual_callers);

	vec_for_each(holding, &inquiry->holdings) {
		take_mean(holding);
		vec_push(&inquiry->by_process[holding->process->index], holding);
	}
	measure_arenas(inquiry);
	add_growth(inquiry);
}

void free_holdings(struct inquiry *inquiry)
{
	size_t i;

	for (i = 0; i < inquiry->model->processes.count; i++)
		vec_free(&inquiry->by_process[i]);
	free(inquiry->by_process);
	free(inquiry->stand_ins);
	free(inquiry->holding_of);
	vec_free(&inquiry->holdings);
}

const struct holding *largest_holding(const struct inquiry *inquiry, const struct process *process,
				      enum amount amount)
{
	const struct holding *largest = NULL;
	u64 most = 0;

	vec_for_each(holding, &inquiry->by_process[process->index]) {
		if (holding_bytes(*holding, amount) > most) {
			largest = *holding;
			most = holding_bytes(largest, amount);
		}
	}
	return largest;
}

void place_finding(struct finding *finding, const struct holding *holding)
{
	if (!holding)
		return;
	finding->process = holding->process;
	finding->stack = holding->stack;
	finding->pool = holding->pool;
	finding->series = holding->series;
	finding->has_nameless = holding->nameless > holding->allocated / TRIFLE_DIVISOR;
	finding->mapping_kind = holding->mapping_kind;
}

void count_peer(struct peers *peers, const struct process *peer, u64 bytes, u64 most)
{
	if (bytes < most / 2) {
		peers->rest = max(peers->rest, bytes);
		return;
	}
	peers->last_start = max(peers->last_start, peer->count > 1 ? peer->ended : peer->started);
	if (peer->state != PROCESS_RUNNING)
		peers->first_end = min(peers->first_end ?: peer->ended, peer->ended);
	peers->alike += peer->count;
	peers->total += peer->count * bytes;
}

void judge_workers(struct inquiry *inquiry, const struct workers *workers, judge *judge_one,
		   enum mt_part part)
{
	struct finding largest = {};
	VEC(u64) sizes = {};

	vec_for_each(process, &workers->members) {
		struct finding finding = judge_one(inquiry, *process, part);

		vec_push(&sizes, finding.bytes);
		if (finding.bytes > largest.bytes)
			largest = finding;
	}
	if (largest.bytes) {
		vec_for_each(bytes, &sizes)
			count_peer(&largest.peers, workers->members.at[bytes - sizes.at], *bytes,
				   largest.bytes);
		/* Those below the threshold count as having none, so no one is called odd for it. */
		largest.peers.count = largest.peers.alike > 1 ? workers->count : 1;
		vec_push(&inquiry->findings, largest);
	}
	vec_free(&sizes);
}
