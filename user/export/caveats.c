// SPDX-License-Identifier: GPL-2.0-or-later
#include "export/caveats.h"

#define INCOMPLETE "incomplete"

/* Growth after the last scan is mentioned if it is above this, and above a quarter of what was read. */
#define NOTABLE_UNSCANNED_BYTES (4 << 20)
#define NOTABLE_UNSCANNED_DIVISOR 4

#define add_caveat(caveats, ...) vec_push(caveats, format(__VA_ARGS__))

static void add_warnings(caveat_list *caveats, const struct recording *recording)
{
	/* Lost samples make no total wrong, so they are only a note. */
	static const char *const effects[MT_NR_LOSSES] = {
		[MT_LOSS_HEAP] = "heap events were lost, so totals are low and leaks may be false",
		[MT_LOSS_MAPPING] = "mapping calls were lost, so mapped bytes may be wrong",
		[MT_LOSS_OTHER] = "records of processes, code or calls in progress were lost",
		[MT_LOSS_HOLD] = "times a process ran on before the reader was ready for it",
	};
	enum mt_loss loss;

	for (loss = 0; loss < MT_NR_LOSSES; loss++)
		if (recording->lost[loss] && effects[loss])
			add_caveat(caveats, INCOMPLETE ": %llu %s", recording->lost[loss],
				   effects[loss]);
	vec_for_each(notice, &recording->notices)
		if (notice->incomplete)
			add_caveat(caveats, INCOMPLETE ": %s", notice->text);
}

static void add_notices(caveat_list *caveats, const struct recording *recording)
{
	vec_for_each(notice, &recording->notices)
		if (!notice->incomplete)
			add_caveat(caveats, "%s", notice->text);
}

static void add_count(caveat_list *caveats, u64 count, const char *singular, const char *plural,
		      const char *rest)
{
	if (count)
		add_caveat(caveats, "%llu %s %s", count, count == 1 ? singular : plural, rest);
}

static void add_unmatched_frees(caveat_list *caveats, const struct model *model)
{
	u64 older_frees = 0;

	vec_for_each(process, &model->processes)
		older_frees += (*process)->older_frees;
	if (!model->recording.sample_bytes)
		add_count(caveats, older_frees, "free was of a block", "frees were of blocks",
			  "from before the recording or a fork");
	add_count(caveats, model->unknown_frees, "free was of an address",
		  "frees were of addresses", "that held no live block");
	add_count(caveats, model->missed_frees, "block was", "blocks were",
		  "released by a call that was not seen");
}

/* A process that is killed is not scanned at its exit. Returns 0 unless it grew notably since. */
static u64 growth_since_scan(const struct model *model, const struct process *process)
{
	u64 scanned = books_in_use(&process->books);
	u64 last = rss_and_swap(&process->rss);
	bool scan_was_due = scanned || recording_has_heap(&model->recording);

	if (process->state != PROCESS_EXITED || !scan_was_due)
		return 0;
	if (last <= scanned + max(scanned / NOTABLE_UNSCANNED_DIVISOR, NOTABLE_UNSCANNED_BYTES))
		return 0;
	return last - scanned;
}

/* Only the process that grew most is named. */
static void add_stale_scan(caveat_list *caveats, const struct model *model)
{
	const struct process *stalest = NULL;
	u64 most = 0;

	if (model->recording.flags & MT_TRACE_ARTIFACT)
		return;
	vec_for_each(process, &model->processes) {
		u64 growth = growth_since_scan(model, *process);

		if (growth > most) {
			most = growth;
			stalest = *process;
		}
	}
	if (stalest)
		add_caveat(
			caveats,
			"%s grew by %s after its pages were last read, so its resident parts are too low",
			stalest->name, size_text(most).text);
}

/* One that was refused a scan has a notice with the reason too. */
static void add_unscanned(caveat_list *caveats, const struct process *process, u64 others)
{
	autofree char *more = others ? format(" and %llu more", others) : format("%s", "");
	const char *why =
		"; a process that is killed cannot be scanned, so use -d, --every or SIGUSR1 before then";

	if (process->state == PROCESS_RUNNING || ran_to_its_end(process))
		why = ", which had no scan at the end";
	add_caveat(caveats, "lost blocks and holders are %s for %s%s%s",
		   process->reach.time ? "those of an earlier scan" : "not known", process->name,
		   more, why);
}

static void add_pointer_scans(caveat_list *caveats, const struct model *model)
{
	const struct process *unscanned = NULL, *partial = NULL, *doubtful = NULL;

	if (!recording_finds_lost(&model->recording))
		return;
	vec_for_each(entry, &model->processes) {
		const struct process *process = *entry;

		if (lacks_scan(process) && (!unscanned || process->heap > unscanned->heap))
			unscanned = process;
		if (process->reach.is_partial && (!partial || process->heap > partial->heap))
			partial = process;
		if (may_be_held_unread(&process->reach))
			doubtful = process;
	}
	if (unscanned)
		add_unscanned(caveats, unscanned, less(count_unscanned(model), 1));
	if (doubtful)
		add_caveat(
			caveats,
			"%s of %s's memory was not read, being shared pages that it does not have in its page tables, or unreadable ones; a block whose only pointer is there counts as lost",
			size_text((s64)doubtful->reach.unread).text, doubtful->name);
	if (partial)
		add_caveat(
			caveats,
			"%s may have lost more: its heap has blocks that %s, so all its free memory had to count as roots",
			partial->name,
			partial->has_older_blocks ? "are older than the recording or its fork" :
						    "were not recorded");
}

static void add_folded(caveat_list *caveats, const struct model *model)
{
	u64 folded = 0;

	vec_for_each(process, &model->processes)
		if ((*process)->count > 1)
			folded += (*process)->count;
	if (model->has_folded_threads)
		add_caveat(
			caveats,
			"threads that had ended were folded together by name; no total is changed");
	if (folded)
		add_caveat(
			caveats,
			"%s processes were folded together by name, counting each exec as one; no total is changed",
			count_text(folded).text);
}

static void add_recording_limits(caveat_list *caveats, const struct model *model)
{
	const struct recording *recording = &model->recording;

	if (recording->lost[MT_LOSS_SAMPLE])
		add_caveat(caveats, "%llu CPU and page fault samples were lost",
			   recording->lost[MT_LOSS_SAMPLE]);
	if (model->restored_at == recording->ended && model->restored_at && !model->lacks_blocks)
		add_caveat(caveats, "no events were kept; totals cover the whole recording");
	else if (model->restored_at && !model->lacks_blocks)
		add_caveat(caveats,
			   "only the last %s of events were kept; totals cover the whole recording",
			   duration_text(recording->ended - model->restored_at).text);
	if (recording->sample_bytes)
		add_caveat(caveats, "heap figures are estimates, from one sample in %llu bytes",
			   recording->sample_bytes);
	if (recording->kernel_sample_bytes)
		add_caveat(
			caveats,
			"the kernel's figures are estimates, from one sample in %llu bytes of what it allocated during the recording",
			recording->kernel_sample_bytes);
	if (recording->flags & MT_TRACE_IDLE_UNWRITTEN)
		add_caveat(caveats,
			   "idle means \"not written\": this kernel does not track reads of pages");
	if (recording->started && !recording_has_heap(recording))
		add_caveat(
			caveats,
			"the heap was not recorded; for malloc, give a target without --no-heap, or give --heap");
}

caveat_list list_caveats(const struct model *model)
{
	caveat_list caveats = {};

	add_warnings(&caveats, &model->recording);
	add_notices(&caveats, &model->recording);
	add_unmatched_frees(&caveats, model);
	add_stale_scan(&caveats, model);
	add_pointer_scans(&caveats, model);
	add_folded(&caveats, model);
	add_recording_limits(&caveats, model);
	return caveats;
}

void free_caveats(caveat_list *caveats)
{
	vec_for_each(caveat, caveats)
		free(*caveat);
	vec_free(caveats);
}

bool is_warning(const char *caveat)
{
	return starts_with(caveat, INCOMPLETE);
}

void say_caveats(const struct model *model)
{
	caveat_list caveats = list_caveats(model);

	vec_for_each(caveat, &caveats)
		say("%s: %s", is_warning(*caveat) ? "warning" : "note", *caveat);
	free_caveats(&caveats);
}
