// SPDX-License-Identifier: GPL-2.0-or-later
/* The words for lost blocks and for holders. */
#include "report/findings/phrases.h"
#include "report/stack_text.h"

/* A line that has this much of a holder's bytes, in hundredths, is said to have them all. */
#define NEARLY_ALL 95

struct holder_words {
	const char *key; /* in JSON */
	const char *name; /* if it has none of its own */
	bool is_plural;
};

static const struct holder_words words[MT_NR_HOLDER_KINDS] = {
	[MT_HOLDER_VARIABLE] = { "variable" },
	[MT_HOLDER_THREAD_LOCAL] = { "thread_local" },
	[MT_HOLDER_LOCAL] = { "local" },
	[MT_HOLDER_FRAME] = { "frame" },
	[MT_HOLDER_THREADS] = { "threads", "stacks, registers and thread-local data", true },
	[MT_HOLDER_EPOLL] = { "epoll", "the data in epoll sets" },
	[MT_HOLDER_MAPPINGS] = { "mappings", "the program's own mappings", true },
	[MT_HOLDER_ARENAS] = { "python_arenas", "Python's objects", true },
	[MT_HOLDER_COLLECTED] = { "collected_heap", "the garbage-collected heap" },
	[MT_HOLDER_OLDER] = { "older", "memory from before the recording or the fork" },
	[MT_HOLDER_UNSEEN] = { "unrecorded", "blocks that were not recorded", true },
	[MT_HOLDER_RUNTIME] = { "runtime", "the loader or the allocator" },
};

const char *holder_kind_name(const struct holder *holder)
{
	return words[holder->kind].key;
}

/* @quote is put on both sides of each variable. */
static char *describe(const struct holder *holder, const char *quote)
{
	autofree char *function = short_name(holder->detail);

	if (holder->sharers > 2)
		return format("%s%s%s and others", quote, holder->name, quote);
	if (holder->sharers > 1)
		return format("%s%s%s and %s%s%s", quote, holder->name, quote, quote,
			      holder->detail, quote);
	if (holder->kind == MT_HOLDER_FRAME)
		return format("the stack of %s", function);
	if (holder->kind == MT_HOLDER_LOCAL && *quote)
		return format("%s%s%s in %s", quote, holder->name, quote, function);
	if (words[holder->kind].name)
		return format("%s", words[holder->kind].name);
	return format("%s%s%s", quote, holder->name, quote);
}

char *holder_name(const struct holder *holder)
{
	return describe(holder, "");
}

char *holder_text(const struct holder *holder)
{
	return describe(holder, "`");
}

static const char *verb_of(const struct holder *holder)
{
	if (holder->sharers > 1)
		return "share";
	return words[holder->kind].is_plural ? "hold" : "holds";
}

static void phrase_amount(const struct sentence *sentence)
{
	add(sentence, "%s%s", sentence->model->recording.sample_bytes ? "an estimated " : "",
	    size_of(sentence->finding->bytes));
}

static void phrase_course(const struct sentence *sentence)
{
	const struct finding *finding = sentence->finding;
	const struct process *process = finding->process;
	u64 scanned = time_since_start(&sentence->model->recording, process->reach.time);

	if (lacks_scan(process))
		add(sentence, "; that was %s into the recording", duration_text(scanned).text);
	if (!finding->kept_growing)
		return;
	add(sentence,
	    process->state == PROCESS_RUNNING ? "; it keeps growing" : "; it kept growing");
	if (growth_has_rate(&finding->growth))
		add(sentence, ", by %s an hour at that line",
		    size_of(growth_rate(&finding->growth)));
}

void tell_held(const struct sentence *sentence)
{
	const struct finding *finding = sentence->finding;
	autofree char *holder = holder_text(finding->holder);

	add(sentence, "In ");
	phrase_process(sentence, finding->process);
	add(sentence, ", %s %s ", holder, verb_of(finding->holder));
	phrase_amount(sentence);
	if (finding->at_line >= finding->bytes / 100 * NEARLY_ALL)
		add(sentence, ", allocated");
	else
		add(sentence, ", %s of it allocated", size_of(finding->at_line));
	phrase_line(sentence);
	phrase_course(sentence);
}

void tell_lost(const struct sentence *sentence)
{
	const struct finding *finding = sentence->finding;
	const struct finding behind = { .stack = finding->behind };

	phrase_process(sentence, finding->process);
	add(sentence, finding->process->state == PROCESS_RUNNING ? " has lost " : " lost ");
	phrase_amount(sentence);
	phrase_blocks(sentence);
	if (finding->behind) {
		add(sentence, ": no pointer reaches %s allocated", size_of(finding->at_line));
		phrase_line(sentence);
		add(sentence, ", and the rest hangs from that, the most");
		phrase_line(&(struct sentence){ sentence->model, &behind, sentence->out });
	} else {
		phrase_line(sentence);
		add(sentence, ", which no pointer reaches");
	}
	phrase_course(sentence);
}
