// SPDX-License-Identifier: GPL-2.0-or-later
/* The lines that grew, leaked or made a peak. Like processes get one finding for each. */
#include "analysis/findings/internal.h"

#define NOTABLE_GROWTH (4 << 10)
#define NOTABLE_LEAK (32 << 10)
/* A line made the peak if it had a tenth of it, or more than any other. */
#define LARGE_SHARE_DIVISOR 10

/* One line's holdings, in the processes of one group. */
struct line {
	const struct workers *workers;
	holding_list holdings;
};

static const struct holding *largest_of(const struct line *line, enum amount amount)
{
	const struct holding *largest = line->holdings.at[0];

	vec_for_each(holding, &line->holdings)
		if (holding_bytes(*holding, amount) > holding_bytes(largest, amount) ||
		    (!holding_bytes(largest, amount) && (*holding)->amounts[amount]))
			largest = *holding;
	return largest;
}

/* A process that ran too briefly to be seen growing is still like one that reached the same level. */
static u64 peer_bytes(const struct holding *peer, const struct holding *holding, enum amount amount)
{
	if (amount == GAINED && holding->growth.reached)
		return max(holding_bytes(peer, GAINED),
			   max(holding_bytes(peer, AT_PEAK), holding_bytes(peer, AT_END)));
	return holding_bytes(peer, amount);
}

/* Of its memory, with what was in swap. */
static u64 peak_of(const struct holding *holding)
{
	return max(process_peak(holding->process), books_in_use(&holding->process->peak_books));
}

static void add_finding(struct inquiry *inquiry, const struct line *line, enum finding_kind kind,
			enum amount amount)
{
	const struct holding *holding = largest_of(line, amount);
	struct finding finding = {
		.kind = kind,
		.bytes = holding_bytes(holding, amount),
		.peers.count = line->workers->count,
		.live = holding->amounts[AT_END],
		.count = holding->blocks,
		.whole = peak_of(holding),
		.growth = holding->growth,
	};

	place_finding(&finding, holding);
	if (amount == GAINED && holding->growing_stack)
		finding.stack = holding->growing_stack;
	if (finding.bytes < holding->amounts[amount])
		finding.asked_for = holding->amounts[amount];
	if (amount == GAINED && holding->mapping_kind == MAPPED_AS_ARENA)
		look_for_keeper(inquiry, holding, &finding);
	vec_for_each(peer, &line->holdings)
		count_peer(&finding.peers, (*peer)->process, peer_bytes(*peer, holding, amount),
			   finding.bytes);
	vec_push(&inquiry->findings, finding);
}

static bool is_large_share(const struct holding *holding, enum amount amount,
			   const struct map *largest)
{
	u64 bytes = holding_bytes(holding, amount), whole = peak_of(holding);

	if (whole < NOTABLE_BYTES || bytes < MIB)
		return false;
	return bytes >= whole / LARGE_SHARE_DIVISOR || map_get(largest, (uintptr_t)holding);
}

/* Any line that makes a small object may happen to be the one that needs the next arena. */
static bool may_be_chance(const struct line *line)
{
	enum amount amount;

	for (amount = 0; amount < NR_AMOUNTS; amount++) {
		const struct holding *holding = largest_of(line, amount);

		if (holding->mapping_kind != MAPPED_AS_ARENA ||
		    holding->amounts[amount] >=
			    max(NOTABLE_BYTES, holding->process->peak_arenas / LARGE_SHARE_DIVISOR))
			return false;
	}
	return true;
}

/* The same bytes may have grown, made the peak and leaked. The first to cover half of them tells it. */
static void judge_line(struct inquiry *inquiry, const struct line *line, const struct map *largest)
{
	const struct holding *at_end = largest_of(line, AT_END);
	const struct holding *at_peak = largest_of(line, AT_PEAK);
	bool is_leak = ran_to_its_end(at_end->process);
	u64 told = largest_of(line, GAINED)->amounts[GAINED];
	u64 live = at_end->amounts[AT_END];

	if (may_be_chance(line))
		return;
	/* One live object keeps a whole arena. */
	if (is_leak && at_end->mapping_kind == MAPPED_AS_ARENA)
		live = 0;
	if (told >= NOTABLE_GROWTH)
		add_finding(inquiry, line, FOUND_GROWTH, GAINED);
	if (told < live / 2 &&
	    (is_leak ? live >= NOTABLE_LEAK : is_large_share(at_end, AT_END, largest))) {
		add_finding(inquiry, line, is_leak ? FOUND_LEAK : FOUND_LIVE, AT_END);
		told = live;
	}
	if (told < at_peak->amounts[AT_PEAK] / 2 && is_large_share(at_peak, AT_PEAK, largest))
		add_finding(inquiry, line, FOUND_PEAK, AT_PEAK);
}

static void judge_group(struct inquiry *inquiry, const struct workers *workers)
{
	struct map largest = {}; /* a set: each process's largest holding at its peak */
	VEC(struct line) lines = {};
	struct intern keys = {};

	vec_for_each(process, &workers->members) {
		map_set(&largest, (uintptr_t)largest_holding(inquiry, *process, AT_PEAK), true);
		vec_for_each(holding, &inquiry->by_process[(*process)->index]) {
			u32 key[] = { (*holding)->line, (*holding)->pool, (*holding)->series,
				      (*holding)->mapping_kind };
			struct line *line;

			/* Each of these has one finding for all its lines. */
			if ((*holding)->is_import ||
			    (*holding)->mapping_kind == MAPPED_BY_COLLECTOR)
				continue;
			line = vec_reach(&lines, intern(&keys, key, sizeof(key), NULL) - 1);
			line->workers = workers;
			vec_push(&line->holdings, *holding);
		}
	}
	vec_for_each(line, &lines) {
		judge_line(inquiry, line, &largest);
		vec_free(&line->holdings);
	}
	vec_free(&lines);
	intern_free(&keys);
	map_free(&largest);
}

void find_lines(struct inquiry *inquiry)
{
	vec_for_each(workers, &inquiry->groups)
		judge_group(inquiry, workers);
}
