// SPDX-License-Identifier: GPL-2.0-or-later
#include "model/measures.h"

#include <math.h>

const struct measure_name measure_names[NR_MEASURES] = {
	[ALLOC_OBJECTS] = { "alloc_objects", "count" },
	[ALLOC_SPACE] = { "alloc_space", "bytes" },
	[INUSE_OBJECTS] = { "inuse_objects", "count" },
	[INUSE_SPACE] = { "inuse_space", "bytes" },
	[PEAK_SPACE] = { "peak_space", "bytes" },
	[MMAP_SPACE] = { "mmap_space", "bytes" },
	[MAPPED_SPACE] = { "mapped_space", "bytes" },
	[PAGE_FAULTS] = { "page_faults", "count" },
	[SAMPLES] = { "samples", "count" },
	[CPU_TIME] = { "cpu", "nanoseconds" },
	[TOUCHED_SPACE] = { "touched_space", "bytes" },
	[IDLE_SPACE] = { "idle_space", "bytes" },
	[POOL_ALLOC_OBJECTS] = { "pool_alloc_objects", "count" },
	[POOL_ALLOC_SPACE] = { "pool_alloc_space", "bytes" },
	[POOL_INUSE_OBJECTS] = { "pool_inuse_objects", "count" },
	[POOL_INUSE_SPACE] = { "pool_inuse_space", "bytes" },
};

bool measure_site(const struct model *model, const struct site *site, u64 values[NR_MEASURES])
{
	static const u64 zeros[NR_MEASURES];
	u64 *blocks = site->key.pool ? &values[POOL_ALLOC_OBJECTS] : values;

	memset(values, 0, sizeof(zeros));
	blocks[ALLOC_OBJECTS] = llround(site->allocations);
	blocks[ALLOC_SPACE] = site->allocated;
	blocks[INUSE_OBJECTS] = llround(site->live_objects);
	blocks[INUSE_SPACE] = site->live;
	if (!site->key.pool)
		values[PEAK_SPACE] = site_peak(model, site);
	values[MMAP_SPACE] = site->ever_mapped;
	values[MAPPED_SPACE] = site->mapped;
	values[PAGE_FAULTS] = site->faults * model->recording.fault_period;
	values[SAMPLES] = site->samples;
	values[CPU_TIME] = site->samples * model->recording.cpu_period;
	/* Blocks may have been freed since the last scan. */
	values[TOUCHED_SPACE] = min(site->touched, site->live);
	values[IDLE_SPACE] = min(site->idle, site->live);
	return memcmp(values, zeros, sizeof(zeros)) != 0;
}

bool is_measured(const struct model *model, enum measure measure)
{
	if (measure == IDLE_SPACE)
		return model->recording.idle_time;
	if (measure == TOUCHED_SPACE)
		return model->recording.flags & MT_TRACE_HEAP;
	return measure < POOL_ALLOC_OBJECTS || model->catalog.pools.count > 1;
}

enum measure default_measure(const struct model *model)
{
	return model->recording.flags & MT_TRACE_HEAP ? INUSE_SPACE : MAPPED_SPACE;
}

static void list_losses(const struct model *model, caveat_list *caveats)
{
	static const char *const what[MT_NR_LOSSES] = {
		[MT_LOSS_HEAP] = "heap events were lost, so totals are low and leaks may be false",
		[MT_LOSS_MAPPING] = "mapping calls were lost, so mapped bytes may be wrong",
		[MT_LOSS_OTHER] = "records of processes, code or calls in progress were lost",
		[MT_LOSS_HOLD] = "times a process ran on before the reader was ready for it",
	};
	unsigned int i;

	for (i = 0; i < MT_NR_LOSSES; i++)
		if (model->recording.lost[i] && what[i])
			vec_push(caveats,
				 format("incomplete: %llu %s", model->recording.lost[i], what[i]));
	vec_for_each(notice, &model->recording.notices)
		if (notice->incomplete)
			vec_push(caveats, format("incomplete: %s", notice->text));
}

static void list_count(caveat_list *caveats, u64 count, const char *one, const char *many,
		       const char *rest)
{
	if (count)
		vec_push(caveats, format("%llu %s %s", count, count == 1 ? one : many, rest));
}

static void list_oddities(const struct model *model, caveat_list *caveats)
{
	u64 older_frees = 0;

	vec_for_each(process, &model->processes)
		older_frees += (*process)->older_frees;
	if (!model->recording.sample_bytes)
		list_count(caveats, older_frees, "free was of a block", "frees were of blocks",
			   "from before the recording or a fork");
	list_count(caveats, model->unknown_frees, "free was of an address",
		   "frees were of addresses", "that held no live block");
	list_count(caveats, model->missed_frees, "block was", "blocks were",
		   "released by a call that was not seen");
}

/* A process that is killed gets no last look. The one that grew most since speaks for all. */
static void list_stale_reading(const struct model *model, caveat_list *caveats)
{
	const struct process *stalest = NULL;
	u64 most = 4 << 20;

	vec_for_each(entry, &model->processes) {
		const struct process *process = *entry;
		u64 read = explained_rss(process), last = rss_total(&process->rss);

		if (process->state == PROCESS_EXITED &&
		    (read || model->recording.flags & MT_TRACE_HEAP) &&
		    last > read + max(read / 4, most)) {
			most = last - read;
			stalest = process;
		}
	}
	if (stalest)
		vec_push(
			caveats,
			format("%s grew by %s after its pages were last read, so its resident parts are too low",
			       stalest->name, size_text(most).text));
}

caveat_list list_caveats(const struct model *model)
{
	const struct recording *recording = &model->recording;
	caveat_list caveats = {};

	list_losses(model, &caveats);
	vec_for_each(notice, &recording->notices)
		if (!notice->incomplete)
			vec_push(&caveats, format("%s", notice->text));
	list_oddities(model, &caveats);
	list_stale_reading(model, &caveats);
	if (recording->lost[MT_LOSS_SAMPLE])
		vec_push(&caveats, format("%llu CPU and page fault samples were lost",
					  recording->lost[MT_LOSS_SAMPLE]));
	if (model->restored_at && !model->lacks_blocks)
		vec_push(
			&caveats,
			format("only the last %s of events were kept; totals cover the whole recording",
			       duration_text(recording->ended - model->restored_at).text));
	if (recording->sample_bytes)
		vec_push(&caveats,
			 format("heap figures are estimates, from one sample in %llu bytes",
				recording->sample_bytes));
	if (recording->flags & MT_TRACE_IDLE_UNWRITTEN)
		vec_push(
			&caveats,
			format("idle means \"not written\": this kernel does not track reads of pages"));
	if (recording->started && !(recording->flags & MT_TRACE_HEAP))
		vec_push(
			&caveats,
			format("the heap was not recorded; for malloc, give a target without --no-heap, or give --heap"));
	return caveats;
}

void free_caveats(caveat_list *caveats)
{
	vec_for_each(caveat, caveats)
		free(*caveat);
	vec_free(caveats);
}

void say_caveats(const struct model *model)
{
	caveat_list caveats = list_caveats(model);

	vec_for_each(caveat, &caveats)
		say("%s: %s", starts_with(*caveat, "incomplete") ? "warning" : "note", *caveat);
	free_caveats(&caveats);
}

bool is_complete(const struct model *model)
{
	caveat_list losses = {};
	bool complete;

	list_losses(model, &losses);
	complete = !losses.count;
	free_caveats(&losses);
	return complete;
}

int find_measure(const char *name)
{
	int measure;

	for (measure = 0; measure < NR_MEASURES; measure++)
		if (!strcmp(name, measure_names[measure].name))
			return measure;
	return -1;
}
