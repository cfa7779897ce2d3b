// SPDX-License-Identifier: GPL-2.0-or-later
/* A sentence for each kind of finding. */
#include "analysis/frames.h"
#include "analysis/oom.h"
#include "report/findings/phrases.h"
#include "report/report.h"
#include "report/use_text.h"

#define NOTABLE_GROWTH_DIVISOR 20

static const char *outside_text(enum obstacle obstacle)
{
	return obstacle == IN_TMPFS ? "tmpfs and shared memory" : "the kernel's slab";
}

static void tell_outside(const struct sentence *sentence)
{
	const struct finding *finding = sentence->finding;

	add(sentence, "Outside processes, %s grew by %s", outside_text(finding->obstacle),
	    size_of(finding->bytes));
}

static void tell_culprit(const struct sentence *sentence)
{
	autofree char *text = culprit_text(sentence->model, &sentence->finding->culprit);

	add(sentence, "%s", text);
}

/* Returns false if that is the victim, for its own memory, or is not known. */
static bool tell_cause_of_kill(const struct sentence *sentence)
{
	const struct finding *finding = sentence->finding;

	if (finding->obstacle == IN_USE) {
		tell_culprit(sentence);
		if (finding->stack) {
			add(sentence, ", about %s of it", size_of(finding->at_line));
			phrase_kernel_line(sentence);
		}
	} else if (finding->obstacle != IN_PART) {
		tell_outside(sentence);
	} else if (finding->process && finding->process->pid != finding->kill->pid) {
		phrase_process(sentence, finding->process);
		add(sentence, " grew by %s", size_of(finding->bytes));
		phrase_share_at_line(sentence);
	} else {
		return false;
	}
	return true;
}

/* For a recording that takes no census. */
static void tell_holder(const struct sentence *sentence, const struct oom_kill *kill)
{
	add(sentence, ", while ");
	if (kill->holder.pid == kill->pid)
		add(sentence, "it");
	else
		phrase_process_by_pid(sentence, kill->holder.pid, kill->time, "another process");
	add(sentence, " had %s in %s", size_of(kill->holder.bytes), use_text(kill->holder.use));
}

/* Without the module, a process that dies at once may have had no reading. */
static void tell_fate_of_victim(const struct sentence *sentence, const struct oom_kill *kill)
{
	add(sentence, " was %sOOM-killed", kill->evidence == MT_KILL_PROBABLE ? "probably " : "");
	if (kill->evidence == MT_KILL_SEEN) {
		add(sentence, " holding %s", size_of(kill->rss));
		return;
	}
	if (kill->limit)
		add(sentence, " at a limit of %s", size_of(kill->limit));
	if (kill->rss)
		add(sentence, ", holding %s when last read", size_of(kill->rss));
}

static void tell_oom_kill(const struct sentence *sentence)
{
	const struct finding *finding = sentence->finding;
	const struct oom_kill *kill = finding->kill;
	bool has_culprit = tell_cause_of_kill(sentence);

	add(sentence, "%s", has_culprit ? "; then " : "");
	phrase_process_by_pid(sentence, kill->pid, kill->time, kill->name);
	tell_fate_of_victim(sentence, kill);
	if (!has_culprit)
		phrase_share_at_line(sentence);
	if (finding->obstacle != IN_USE && kill->holder.bytes > kill->rss)
		tell_holder(sentence, kill);
	if (reader_took_much(kill))
		add(sentence, "; fxtread itself held %s of the %s", size_of(kill->reader_bytes),
		    size_of(kill->limit));
	if (finding->count > 1)
		add(sentence, "; the last of %llu kills", finding->count);
}

static void tell_kernel(const struct sentence *sentence)
{
	const struct finding *finding = sentence->finding;
	bool is_held = finding->bytes == finding->live;

	add(sentence, "The kernel %s an estimated %s", is_held ? "holds" : "held",
	    size_of(finding->bytes));
	if (finding->process) {
		add(sentence, " for ");
		phrase_process(sentence, finding->process);
	}
	add(sentence, ", asked for");
	phrase_kernel_line(sentence);
	if (!is_held)
		add(sentence, "; that was at its peak, and %s is left", size_of(finding->live));
	if (finding->can_be_dropped)
		add(sentence, "; it is probably slab that can be dropped");
	else if (is_held && finding->process && finding->process->state == PROCESS_EXITED)
		add(sentence, "; it has outlived the process");
}

static void tell_failure(const struct sentence *sentence)
{
	const struct failure *failure = sentence->finding->failure;

	phrase_process_by_pid(sentence, failure->pid, failure->time, failure->name);
	add(sentence, " could not %s ", failure->is_mapping ? "map" : "allocate");
	if (failure->size > MAX_ADDRESS)
		add(sentence, "%s bytes", count_text(failure->size).text);
	else
		add(sentence, "%s", size_of(failure->size));
	phrase_line(sentence);
	if (failure->limit && failure->size <= MAX_ADDRESS)
		add(sentence, ", under a ulimit -v of %s", size_of(failure->limit));
}

static void tell_signal(const struct sentence *sentence)
{
	const struct finding *finding = sentence->finding;
	autofree char *fate = process_fate(finding->process);

	phrase_process(sentence, finding->process);
	if (finding->process->status == MT_STATUS_UNKNOWN)
		add(sentence, " ended with no exit that was seen, as when it is killed");
	else
		add(sentence, " was %s", fate);
	add(sentence, ", after a peak of %s", size_of(finding->bytes));
	phrase_share_at_line(sentence);
	if (finding->count > 1)
		add(sentence, "; the largest of %llu that signals killed", finding->count);
}

static void tell_peak(const struct sentence *sentence)
{
	const struct finding *finding = sentence->finding;

	phrase_process(sentence, finding->process);
	add(sentence, finding->bytes > finding->whole ? " had asked for " : " held ");
	phrase_bytes(sentence);
	phrase_line(sentence);
	add(sentence, " when it peaked at %s", size_of(finding->whole));
}

static void tell_keeper(const struct sentence *sentence)
{
	struct finding keeper = { .stack = sentence->finding->keeper };

	add(sentence, "; room for them was asked for");
	phrase_line(sentence);
	add(sentence, ", but they may be kept");
	phrase_line(&(struct sentence){ sentence->model, &keeper, sentence->out });
	add(sentence, ", where a container grows");
}

static void tell_growth(const struct sentence *sentence)
{
	const struct finding *finding = sentence->finding;
	bool is_running = lives_on(sentence->model, finding->process);
	bool is_kept = finding->live >= finding->bytes / 2;

	phrase_process(sentence, finding->process);
	add(sentence, " grew by ");
	phrase_bytes(sentence);
	phrase_period(sentence);
	if (finding->keeper) {
		tell_keeper(sentence);
		return;
	}
	phrase_line(sentence);
	if (finding->series == SERIES_MAPPED &&
	    !(finding->mapping_kind == MAPPED_AS_ARENA && is_running))
		return;
	if (is_running)
		add(sentence, is_kept ? ", and keeps growing" : ", and has just freed it");
	else
		add(sentence, is_kept ? ", and never freed it" : ", and freed it only at its end");
}

static void tell_live(const struct sentence *sentence)
{
	const struct finding *finding = sentence->finding;

	phrase_process(sentence, finding->process);
	if (finding->kind == FOUND_LEAK)
		add(sentence, " leaked ");
	else
		add(sentence,
		    lives_on(sentence->model, finding->process) ? " holds " : " ended with ");
	phrase_bytes(sentence);
	phrase_blocks(sentence);
	phrase_line(sentence);
}

static void tell_imports(const struct sentence *sentence)
{
	const struct finding *finding = sentence->finding;
	frame_list frames = {};
	size_t i;

	phrase_process(sentence, finding->process);
	add(sentence, " took %s%s to import modules", is_estimate(finding) ? "an estimated " : "",
	    size_of(finding->bytes));
	for (i = 0; i < NAMED_IMPORTS && finding->imports[i].bytes; i++) {
		autofree char *module = NULL;

		list_frames(&sentence->model->catalog, finding->imports[i].stack, &frames);
		module = imported_module(&frames);
		add(sentence, "%s %s for %s", i ? "," : ":", size_of(finding->imports[i].bytes),
		    module && *module ? module : "Python itself");
	}
	vec_free(&frames);
}

static void tell_retained(const struct sentence *sentence)
{
	const struct finding *finding = sentence->finding;

	add(sentence, "The allocator of ");
	phrase_process(sentence, finding->process);
	add(sentence, " retains %s that is free, beside %s of live heap", size_of(finding->bytes),
	    size_of(finding->live));
	if (finding->at_line)
		add(sentence, "; trimming could return %s", size_of(finding->at_line));
	if (!finding->stack)
		return;
	add(sentence, "; its pages are pinned by blocks");
	phrase_line(sentence);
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
	case MT_PART_COLLECTED:
		return "in its garbage-collected heap";
	case MT_PART_PAGE_TABLES:
		return "in page tables";
	default:
		return "from no call that was recorded";
	}
}

static void tell_no_site(const struct sentence *sentence)
{
	const struct finding *finding = sentence->finding;

	if (finding->obstacle == IN_USE) {
		tell_culprit(sentence);
		if (finding->culprit.grew > finding->bytes / NOTABLE_GROWTH_DIVISOR)
			add(sentence, "; %s grew by %s", use_text(finding->culprit.use),
			    size_of(finding->culprit.use_grew));
		return;
	}
	if (!finding->process) {
		tell_outside(sentence);
		return;
	}
	phrase_process(sentence, finding->process);
	if (finding->obstacle == RSS_GREW) {
		add(sentence, " grew by %s of RSS", size_of(finding->bytes));
		phrase_period(sentence);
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
	if (finding->part == MT_PART_COLLECTED)
		add(sentence, "; its own code took the most new pages of that");
	else if (finding->series == SERIES_FAULTED)
		add(sentence, "; it touched the most new pages");
	else
		add(sentence, "; its largest mapping was made");
	phrase_line(sentence);
}

static void tell_bad_free(const struct sentence *sentence)
{
	const struct finding *finding = sentence->finding;

	phrase_process(sentence, finding->process);
	add(sentence, " made %s double or invalid free%s", count_text(finding->count).text,
	    plural(finding->count));
	phrase_line(sentence);
}

static void tell_unknown(const struct sentence *sentence)
{
	const struct finding *finding = sentence->finding;

	if (finding->obstacle == HEAP_UNRECORDED) {
		add(sentence, "Cannot tell which lines hold the heap, which was not recorded");
	} else if (finding->obstacle == TOO_SHORT) {
		add(sentence, "Cannot tell whether ");
		phrase_process(sentence, finding->process);
		add(sentence, " keeps growing: the trace has too little of its life");
	} else {
		add(sentence, "Cannot tell %s: the trace is incomplete",
		    finding->count ? "whether that is all" : "what took the memory");
	}
}

static void tell_nothing(const struct sentence *sentence)
{
	const struct finding *finding = sentence->finding;

	if (finding->obstacle == IN_USE) {
		add(sentence,
		    "Nothing stands out: nothing was killed, and no owner held or gained much");
		return;
	}
	add(sentence, "Nothing %sis wrong: nothing was killed%s", finding->count ? "else " : "",
	    finding->obstacle == TOO_SHORT ? "" : " or kept growing");
	if (finding->live)
		add(sentence, ", and only %s leaked", size_of(finding->live));
	else if (all_were_scanned(sentence->model))
		add(sentence, ", and no block was found to be lost");
	else if (finding->process && finding->process->state != PROCESS_RUNNING)
		add(sentence, ", and nothing leaked");
	if (finding->count || !finding->process)
		return;
	add(sentence, "; the heap of ");
	phrase_process(sentence, finding->process);
	add(sentence, " peaked at %s", size_of(finding->process->peak_heap));
	if (!finding->stack || finding->series != SERIES_LIVE)
		return;
	add(sentence, ", with the most");
	phrase_line(sentence);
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
		[FOUND_IMPORTS] = tell_imports,	  [FOUND_KERNEL] = tell_kernel,
		[FOUND_LOST] = tell_lost,	  [FOUND_HELD] = tell_held,
	};
	struct sentence sentence = { .model = model, .finding = finding };
	char *text = NULL;
	size_t size;

	sentence.out = must(open_memstream(&text, &size));
	tell[finding->kind](&sentence);
	if (finding->has_nameless)
		add(&sentence, "; that includes similar calls whose callers have no names");
	phrase_peers(&sentence);
	add(&sentence, ".");
	fclose(sentence.out);
	return text;
}

void print_findings(FILE *out, const struct model *model, const finding_list *findings,
		    const char *indent)
{
	bool has_leak_advice = false;

	vec_for_each(finding, findings) {
		bool is_leak = finding->kind == FOUND_LEAK;
		autofree char *text = finding_text(model, finding);
		autofree char *advice = finding_advice(model, finding);

		fprintf(out, "%s%s\n", indent, text);
		if (!advice || (is_leak && has_leak_advice))
			continue;
		fprintf(out, "%s  Next: %s\n", indent, advice);
		if (is_leak)
			has_leak_advice = true;
	}
}
