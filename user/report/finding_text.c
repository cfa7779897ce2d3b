// SPDX-License-Identifier: GPL-2.0-or-later
#include "report/finding_text.h"
#include "analysis/frames.h"
#include "report/report.h"
#include "report/stack_text.h"

#define size_of(bytes) size_text((s64)(bytes)).text

struct sentence {
	const struct model *model;
	const struct finding *finding;
	FILE *out;
};

#define add(sentence, ...) fprintf((sentence)->out, __VA_ARGS__)

char *process_text(const struct model *model, const struct process *process)
{
	const struct origin *origin = &process->origin;
	autofree char *rank = format("rank %u, ", origin->rank);
	bool is_elsewhere = *origin->host && strcmp(origin->host, model->recording.host) != 0;

	if (process->count > 1)
		return format("%s (one of %s folded together)", process->name,
			      count_text(process->count).text);
	return format("%s (%spid %u%s%s)", *process->name ? process->name : "?",
		      origin->has_rank ? rank : "", shown_pid(process), is_elsewhere ? " on " : "",
		      is_elsewhere ? origin->host : "");
}

static void add_process(const struct sentence *sentence, const struct process *process)
{
	autofree char *text = process_text(sentence->model, process);

	add(sentence, "%s", text);
}

/* A kill or a failure may be of a process that the trace has nothing else of. */
static void add_process_by_pid(const struct sentence *sentence, u32 pid, u64 time, const char *name)
{
	const struct process *process = process_at(sentence->model, pid, time);

	if (process)
		add_process(sentence, process);
	else
		add(sentence, "%s (pid %u)", name, pid);
}

static void add_frame(const struct sentence *sentence, const struct frame *frame)
{
	autofree char *name = short_name(frame->function->name);
	autofree char *place = frame_place(frame);

	add(sentence, *place ? "%s (%s)" : "%s", name, place);
}

static void add_entry_point(const struct sentence *sentence, const struct frame *frame)
{
	autofree char *name = short_name(frame->function->name);

	add(sentence, " in %s", base_name(frame->object->path));
	if (is_real_name(name))
		add(sentence, ", under %s", name);
}

/* A library's entry point says what the memory is for. A container's or xmalloc's does not. */
static void add_callee(const struct sentence *sentence, const struct frame *callee)
{
	if (frame_role(callee) != ROLE_INSTALLED || !is_real_name(callee->function->name))
		return;
	add(sentence, ", through ");
	add_frame(sentence, callee);
}

static void add_line(const struct sentence *sentence)
{
	const struct finding *finding = sentence->finding;
	frame_list frames = {};
	struct naming naming;

	list_frames(&sentence->model->catalog, finding->stack, &frames);
	naming = name_site(&frames);
	if (!finding->stack) {
		add(sentence, " in calls whose stacks were not recorded");
	} else if (naming.is_entry_point) {
		add_entry_point(sentence, &frames.at[naming.index]);
	} else {
		add(sentence, " at ");
		add_frame(sentence, &frames.at[naming.index]);
		if (naming.index)
			add_callee(sentence, &frames.at[naming.index - 1]);
	}
	vec_free(&frames);
}

static void add_bytes(const struct sentence *sentence)
{
	const struct finding *finding = sentence->finding;

	add(sentence, "%s", size_of(finding->bytes));
	if (finding->pool)
		add(sentence, " of %s", sentence->model->catalog.pools.at[finding->pool]);
	else if (finding->series == SERIES_MAPPED)
		add(sentence, " of mappings");
	if (finding->asked_for)
		add(sentence, " (touched, of %s asked for)", size_of(finding->asked_for));
}

static void add_blocks(const struct sentence *sentence)
{
	u64 count = sentence->finding->count;

	if (count)
		add(sentence, " in %s block%s", count_text(count).text, count == 1 ? "" : "s");
}

static void add_peers(const struct sentence *sentence)
{
	const struct peers *peers = &sentence->finding->peers;

	if (peers->count < 2)
		return;
	if (peers->alike < 2 && peers->rest)
		add(sentence, "; the odd one out of %llu, whose others have %s at most",
		    peers->count, size_of(peers->rest));
	else if (peers->alike < 2)
		add(sentence, "; the odd one out of %llu", peers->count);
	else if (peers->alike == peers->count)
		add(sentence, "; about as much in each of %llu like processes", peers->count);
	else
		add(sentence, "; about as much in %llu of %llu like processes", peers->alike,
		    peers->count);
	/* A sum means nothing for processes that ran one after another. */
	if (peers->alike > 1 && (!peers->first_end || peers->last_start < peers->first_end))
		add(sentence, ", %s in all", size_of(peers->total));
}

static const char *outside_text(enum obstacle obstacle)
{
	return obstacle == IN_TMPFS ? "tmpfs and shared memory" : "the kernel's slab";
}

static void add_share_at_line(const struct sentence *sentence)
{
	const struct finding *finding = sentence->finding;
	static const char *const verbs[] = {
		[SERIES_LIVE] = "allocated",
		[SERIES_MAPPED] = "mapped",
		[SERIES_FAULTED] = "touched",
	};

	if (!finding->at_line)
		return;
	/* Some of what a line asked for may never have been touched. */
	add(sentence, finding->at_line > finding->bytes ? ", with %s %s" : ", %s of it %s",
	    size_of(finding->at_line), verbs[finding->series]);
	add_line(sentence);
}

static void tell_oom_kill(const struct sentence *sentence)
{
	const struct finding *finding = sentence->finding;
	const struct oom_kill *kill = finding->kill;

	add_process_by_pid(sentence, kill->pid, kill->time, kill->name);
	add(sentence, " was OOM-killed holding %s", size_of(kill->rss));
	if (finding->obstacle != IN_PART) {
		add(sentence, ", after %s grew by %s", outside_text(finding->obstacle),
		    size_of(finding->bytes));
	} else if (finding->process && finding->process->pid != kill->pid) {
		add(sentence, ", after ");
		add_process(sentence, finding->process);
		add(sentence, " grew by %s", size_of(finding->bytes));
	}
	add_share_at_line(sentence);
	if (finding->count > 1)
		add(sentence, "; the last of %llu kills", finding->count);
}

static void tell_failure(const struct sentence *sentence)
{
	const struct failure *failure = sentence->finding->failure;

	add_process_by_pid(sentence, failure->pid, failure->time, failure->name);
	add(sentence, " could not %s ", failure->is_mapping ? "map" : "allocate");
	if (failure->size > MAX_ADDRESS)
		add(sentence, "%s bytes", count_text(failure->size).text);
	else
		add(sentence, "%s", size_of(failure->size));
	add_line(sentence);
	if (failure->limit && failure->size <= MAX_ADDRESS)
		add(sentence, ", under a ulimit -v of %s", size_of(failure->limit));
}

static void tell_signal(const struct sentence *sentence)
{
	const struct finding *finding = sentence->finding;
	autofree char *fate = process_fate(finding->process);

	add_process(sentence, finding->process);
	if (finding->process->status == MT_STATUS_UNKNOWN)
		add(sentence, " ended with no exit that was seen, as when it is killed");
	else
		add(sentence, " was %s", fate);
	add(sentence, ", after a peak of %s", size_of(finding->bytes));
	add_share_at_line(sentence);
	if (finding->count > 1)
		add(sentence, "; the largest of %llu that signals killed", finding->count);
}

static void tell_peak(const struct sentence *sentence)
{
	const struct finding *finding = sentence->finding;

	add_process(sentence, finding->process);
	add(sentence, finding->bytes > finding->whole ? " had asked for " : " held ");
	add_bytes(sentence);
	add_line(sentence);
	add(sentence, " when it peaked at %s", size_of(finding->whole));
}

static void add_period(const struct sentence *sentence)
{
	const struct growth *growth = &sentence->finding->growth;

	if (growth->reached)
		add(sentence, " in %s", duration_text(growth->life).text);
	else if (growth->is_late)
		add(sentence, " in %s near the end", duration_text(growth->period).text);
	else
		add(sentence, " after its warm-up");
	if (growth_has_rate(growth) && !sentence->finding->asked_for)
		add(sentence, " (%s an hour)", size_of(growth_rate(growth)));
}

static void tell_growth(const struct sentence *sentence)
{
	const struct finding *finding = sentence->finding;
	bool is_running = finding->process->state == PROCESS_RUNNING;
	bool is_kept = finding->live >= finding->bytes / 2;

	add_process(sentence, finding->process);
	add(sentence, " grew by ");
	add_bytes(sentence);
	add_period(sentence);
	add_line(sentence);
	if (finding->series == SERIES_MAPPED)
		return;
	if (is_running)
		add(sentence, is_kept ? ", and keeps growing" : ", and has just freed it");
	else
		add(sentence, is_kept ? ", and never freed it" : ", and freed it only at its end");
}

static void tell_live(const struct sentence *sentence)
{
	const struct finding *finding = sentence->finding;

	add_process(sentence, finding->process);
	if (finding->kind == FOUND_LEAK)
		add(sentence, " leaked ");
	else
		add(sentence,
		    finding->process->state == PROCESS_RUNNING ? " holds " : " ended with ");
	add_bytes(sentence);
	add_blocks(sentence);
	add_line(sentence);
}

static void tell_retained(const struct sentence *sentence)
{
	const struct finding *finding = sentence->finding;

	add(sentence, "The allocator of ");
	add_process(sentence, finding->process);
	add(sentence, " retains %s that is free, beside %s of live heap", size_of(finding->bytes),
	    size_of(finding->live));
	if (finding->at_line)
		add(sentence, "; trimming could return %s", size_of(finding->at_line));
	if (!finding->stack)
		return;
	add(sentence, "; its pages are pinned by blocks");
	add_line(sentence);
}

static const char *part_text(enum mt_part part)
{
	switch (part) {
	case MT_PART_RETAINED:
		return "in malloc's heap, whose blocks the trace lacks";
	case MT_PART_LAZY_FREE:
		return "given back with MADV_FREE, which the kernel takes when it needs to";
	case MT_PART_HUGETLB:
		return "in hugetlb pages";
	case MT_PART_STACKS:
		return "in stacks: large local arrays, deep recursion or many threads";
	case MT_PART_STATIC:
		return "in static data: global arrays or COMMON blocks";
	case MT_PART_FILE:
		return "in mapped files, which the kernel can drop";
	case MT_PART_SHARED:
		return "in shared memory";
	case MT_PART_OLDER:
		return "from before the recording began";
	case MT_PART_PAGE_TABLES:
		return "in page tables";
	default:
		return "from no call that was recorded";
	}
}

static void tell_no_site(const struct sentence *sentence)
{
	const struct finding *finding = sentence->finding;

	if (!finding->process) {
		add(sentence, "Outside processes, %s grew by %s", outside_text(finding->obstacle),
		    size_of(finding->bytes));
		return;
	}
	add_process(sentence, finding->process);
	if (finding->obstacle == RSS_GREW) {
		add(sentence, " grew by %s of RSS", size_of(finding->bytes));
		add_period(sentence);
		add(sentence, ", which no recorded block explains");
	} else if (finding->obstacle == PEAK_UNREAD) {
		add(sentence,
		    " peaked at %s between two readings, %s of it outside the recorded heap",
		    size_of(finding->whole), size_of(finding->bytes));
	} else {
		add(sentence, " had %s of its %s %s", size_of(finding->bytes),
		    size_of(finding->whole), part_text(finding->part));
	}
	if (!finding->stack)
		return;
	add(sentence, finding->series == SERIES_FAULTED ? "; it touched the most new pages" :
							  "; its largest mapping was made");
	add_line(sentence);
}

static void tell_bad_free(const struct sentence *sentence)
{
	const struct finding *finding = sentence->finding;

	add_process(sentence, finding->process);
	add(sentence, " made %s double or invalid free%s", count_text(finding->count).text,
	    finding->count == 1 ? "" : "s");
	add_line(sentence);
}

static void tell_unknown(const struct sentence *sentence)
{
	const struct finding *finding = sentence->finding;

	if (finding->obstacle == HEAP_UNRECORDED) {
		add(sentence, "Cannot tell which lines hold the heap, which was not recorded");
	} else if (finding->obstacle == TOO_SHORT) {
		add(sentence, "Cannot tell whether ");
		add_process(sentence, finding->process);
		add(sentence, " keeps growing: the trace has too little of its life");
	} else {
		add(sentence, "Cannot tell %s: the trace is incomplete",
		    finding->count ? "whether that is all" : "what took the memory");
	}
}

static void tell_nothing(const struct sentence *sentence)
{
	const struct finding *finding = sentence->finding;

	add(sentence, "Nothing %sis wrong: nothing was killed%s", finding->count ? "else " : "",
	    finding->obstacle == TOO_SHORT ? "" : " or kept growing");
	if (finding->live)
		add(sentence, ", and only %s leaked", size_of(finding->live));
	else if (finding->process && finding->process->state != PROCESS_RUNNING)
		add(sentence, ", and nothing leaked");
	if (finding->count || !finding->process)
		return;
	add(sentence, "; the heap of ");
	add_process(sentence, finding->process);
	add(sentence, " peaked at %s", size_of(finding->process->peak_heap));
	if (!finding->stack || finding->series != SERIES_LIVE)
		return;
	add(sentence, ", with the most");
	add_line(sentence);
}

char *finding_text(const struct model *model, const struct finding *finding)
{
	static void (*const tell[NR_FINDING_KINDS])(const struct sentence *) = {
		[FOUND_OOM_KILL] = tell_oom_kill, [FOUND_FAILURE] = tell_failure,
		[FOUND_SIGNAL] = tell_signal,	  [FOUND_PEAK] = tell_peak,
		[FOUND_GROWTH] = tell_growth,	  [FOUND_LEAK] = tell_live,
		[FOUND_LIVE] = tell_live,	  [FOUND_RETAINED] = tell_retained,
		[FOUND_NO_SITE] = tell_no_site,	  [FOUND_BAD_FREE] = tell_bad_free,
		[FOUND_UNKNOWN] = tell_unknown,	  [FOUND_NOTHING] = tell_nothing,
	};
	struct sentence sentence = { .model = model, .finding = finding };
	char *text = NULL;
	size_t size;

	sentence.out = must(open_memstream(&text, &size));
	tell[finding->kind](&sentence);
	add_peers(&sentence);
	add(&sentence, ".");
	fclose(sentence.out);
	return text;
}

void print_findings(FILE *out, const struct model *model, const finding_list *findings,
		    const char *indent)
{
	vec_for_each(finding, findings) {
		autofree char *text = finding_text(model, finding);
		autofree char *advice = finding_advice(model, finding);

		fprintf(out, "%s%s\n", indent, text);
		if (advice)
			fprintf(out, "%s  Next: %s\n", indent, advice);
	}
}
