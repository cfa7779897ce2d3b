// SPDX-License-Identifier: GPL-2.0-or-later
/* What the reader visits a process for. */
#include "engines/inline/implant.h"
#include "engines/inline/inline.h"
#include "engines/inline/jumps.h"
#include "engines/inline/rights.h"
#include "proc/procfs.h"

#include <semaphore.h>
#include <signal.h>
#include <unistd.h>

/* For the threads to stop. Those that have stopped wait meanwhile. */
#define FIRST_PATIENCE (100 * MILLISECOND)
#define MOST_PATIENCE (400 * MILLISECOND)
/* Each pause between two visits is twice as long as the last. */
#define FIRST_PAUSE MILLISECOND
#define MOST_VISITS 10
#define LONGEST_TRYING (3 * SECOND)
#define LONGEST_EXEC (2 * SECOND)
#define MICROSECOND 1000

struct operation {
	struct visit visit;
	struct inliner *inliner;
	struct map objects; /* as list_code() gives them */
	struct loan loan;
	struct jumps jumps;
	struct placed_image placed;
	u32 tid, ticket; /* of a request */
	sem_t has_seized; /* the command */
	bool has_written;
	char *gap; /* an obstacle that did not end it */
};

static struct operation *operation_of(struct visit *visit)
{
	return container_of(visit, struct operation, visit);
}

static void begin(struct operation *operation, u64 patience)
{
	struct tracee *tracee = &operation->visit.tracee;

	free(tracee->obstacle);
	tracee->deadline = monotonic_time() + patience;
	operation->loan = (struct loan){ tracee, operation->inliner->files };
	operation->jumps = (struct jumps){ tracee, &operation->inliner->image };
	operation->placed = (struct placed_image){};
	visit_begin(&operation->visit);
}

static int end(struct operation *operation)
{
	int result = visit_end(&operation->visit);

	operation->has_written |= operation->jumps.nr_written > 0;
	jumps_free(&operation->jumps);
	free(operation->placed.bytes);
	map_free(&operation->objects);
	return result;
}

static char *outcome(struct operation *operation)
{
	struct tracee *tracee = &operation->visit.tracee;

	if (!tracee->is_gone && tracee->obstacle) {
		free(operation->gap);
		return tracee->obstacle;
	}
	free(tracee->obstacle);
	return operation->gap;
}

/* @prepare, if given, comes before each visit. */
static char *keep_trying(struct operation *operation, void (*prepare)(struct operation *))
{
	const struct tracee *tracee = &operation->visit.tracee;
	u64 deadline = 0;
	int i;

	for (i = 0; i < MOST_VISITS; i++) {
		if (prepare)
			prepare(operation);
		deadline = deadline ?: monotonic_time() + LONGEST_TRYING;
		begin(operation, min(FIRST_PATIENCE << i, MOST_PATIENCE));
		if (!end(operation) || !tracee->may_pass || tracee->is_gone ||
		    monotonic_time() > deadline)
			break;
		usleep((FIRST_PAUSE << i) / MICROSECOND);
	}
	return outcome(operation);
}

/* NULL if the reader has not loaded the file. */
static const struct hook_plan *plan_for(const struct operation *operation,
					const struct mt_maps_line *line)
{
	const struct inliner *inliner = operation->inliner;
	u64 number = map_get(&operation->objects, code_key(line)) - MT_CHANNEL_FIRST_OBJECT;

	return is_hookable_code(line) && number < inliner->plans.count ? inliner->plans.at[number] :
									 NULL;
}

static bool may_throw(const struct operation *operation)
{
	vec_for_each(line, &operation->visit.tracee.maps.lines)
		if (plan_for(operation, line) && plan_for(operation, line)->may_throw)
			return true;
	return false;
}

static const char *unhookable_for_unwinders(const struct operation *operation)
{
	vec_for_each(line, &operation->visit.tracee.maps.lines)
		if (plan_for(operation, line) &&
		    plan_for(operation, line)->unhookable_for_unwinders)
			return plan_for(operation, line)->unhookable_for_unwinders;
	return NULL;
}

static int want_hooks_in(struct operation *operation, const struct mt_maps_line *line,
			 bool serves_unwinders)
{
	const struct hook_plan *plan = plan_for(operation, line);
	struct tracee *tracee = &operation->visit.tracee;
	const char *name;

	if (!plan)
		return 0;
	name = plan->unhookable ?: plan->may_throw ? unhookable_for_unwinders(operation) : NULL;
	if (name)
		return refuse(
			tracee,
			"no jump can safely be written over %s, which %s needs: it is too short, or other code leads into its first bytes; use --engine uprobe",
			name, plan->path);
	return jumps_want(&operation->jumps, plan, line, serves_unwinders);
}

/* The C library turns one on only after the exec. */
static int check_shadow_stacks(struct tracee *tracee)
{
	vec_for_each(thread, &tracee->threads)
		if (thread->has_shadow_stack)
			return refuse(tracee, "it has a shadow stack; use --engine uprobe");
	return 0;
}

static int check_threads(struct tracee *tracee)
{
	return check_shadow_stacks(tracee) ?: check_limits(tracee) ?: check_agents_calls(tracee);
}

/* Up to the activation. Nothing that it does before that has any effect on the program. */
static int implant(struct operation *operation, struct mt_settings *settings)
{
	struct inliner *inliner = operation->inliner;
	struct tracee *tracee = &operation->visit.tracee;
	struct channel *channel = &inliner->agent.channel;
	struct loan *loan = &operation->loan;

	if (!find_identity(&channel->namespaces, tracee->pid, &settings->identity))
		return refuse(tracee, "there are too many pid namespaces");
	settings->is_active = true;
	settings->records_all = !inliner->agent.engine.settings->sample_bytes;
	operation->placed.base = find_image(&inliner->image, &tracee->maps);
	if ((!operation->placed.base ||
	     !implant_retire(&inliner->image, loan, operation->placed.base)) &&
	    !implant_load(&inliner->image, loan, &operation->placed) &&
	    !jumps_prepare(&operation->jumps, loan, &operation->placed))
		implant_connect(&inliner->image, loan, mt_channel_bytes(channel->ring_bytes),
				settings);
	map_set(&inliner->channel_addresses, settings->channel, true);
	return loan_end(loan);
}

static int activate(struct operation *operation, const struct mt_settings *settings)
{
	struct tracee *tracee = &operation->visit.tracee;

	map_set(&operation->inliner->targets.settings, tracee->pid,
		operation->placed.index.settings);
	map_set(&operation->inliner->targets.rights, tracee->pid, rights_of(tracee->pid));
	return implant_activate(tracee, &operation->placed, settings);
}

static int want_all_hooks(struct operation *operation)
{
	struct tracee *tracee = &operation->visit.tracee;
	bool serves_unwinders = may_throw(operation);

	vec_for_each(line, &tracee->maps.lines) {
		const struct hook_plan *plan = plan_for(operation, line);

		if (is_hookable_code(line) && !is_image_path(line->path) && !plan)
			return postpone(tracee, "it keeps loading code");
		if (plan && plan->is_unreadable && strstr(line->path, ".so"))
			return refuse(tracee,
				      "%s cannot be read, and may have its allocator; run as root",
				      line->path);
		if (want_hooks_in(operation, line, serves_unwinders))
			return -1;
	}
	return 0;
}

static int run_attach(struct visit *visit)
{
	struct operation *operation = operation_of(visit);
	struct tracee *tracee = &visit->tracee;
	struct mt_settings settings = {};

	if (stop_all_threads(tracee) ||
	    check_unrecorded(tracee, operation->inliner->files[LENT_CHANNEL]) ||
	    check_threads(tracee) || want_all_hooks(operation))
		return -1;
	if (implant(operation, &settings) || jumps_apply(&operation->jumps, true))
		return -1;
	map_set(&operation->inliner->targets.attach_times, tracee->pid,
		engine_time(&operation->inliner->agent.engine));
	return activate(operation, &settings);
}

static void load_code(struct operation *operation)
{
	operation->objects = list_code(operation->inliner, operation->visit.tracee.pid, true);
}

char *attach_process(struct inliner *inliner, u32 pid)
{
	return keep_trying(&(struct operation){ { { pid }, run_attach }, inliner }, load_code);
}

/* A file whose hooks cannot be placed does not keep the others from theirs. */
static int run_hooking(struct visit *visit)
{
	struct operation *operation = operation_of(visit);
	struct tracee *tracee = &visit->tracee;
	bool serves_unwinders;

	if (stop_all_threads(tracee) || check_shadow_stacks(tracee))
		return -1;
	if (!has_channel(&tracee->maps, operation->inliner->files[LENT_CHANNEL]))
		return 0;
	serves_unwinders = may_throw(operation);
	vec_for_each(line, &tracee->maps.lines) {
		if (!want_hooks_in(operation, line, serves_unwinders))
			continue;
		free(operation->gap);
		operation->gap = tracee->obstacle;
		tracee->obstacle = NULL;
	}
	operation->placed = image_place(find_image(&operation->inliner->image, &tracee->maps));
	jumps_prepare(&operation->jumps, &operation->loan, &operation->placed);
	return loan_end(&operation->loan) ?: jumps_apply(&operation->jumps, false);
}

/* The agent has told of the code itself. */
static void find_code(struct operation *operation)
{
	operation->objects = list_code(operation->inliner, operation->visit.tracee.pid, false);
}

char *hook_new_code(struct inliner *inliner, u32 pid, u32 ticket, bool *was_in_time)
{
	struct operation operation = { { { pid }, run_hooking }, inliner };
	char *obstacle = keep_trying(&operation, find_code);

	*was_in_time = channel_answer(&inliner->agent.channel, ticket) ||
		       (!operation.has_written && !operation.visit.tracee.is_gone);
	return obstacle;
}

/* The program then waits for its hooks in the agent, where it can give up. */
static int start_in_agent(struct operation *operation)
{
	struct tracee *tracee = &operation->visit.tracee;
	struct tracee_thread *thread = tracee->threads.at;
	struct mt_settings settings = {};
	u64 entry;

	if (check_threads(tracee) || implant(operation, &settings) ||
	    activate(operation, &settings))
		return -1;
	entry = registers_pc(&thread->registers);
	divert_to_function(&thread->registers, operation->placed.index.start_program);
	return poke(tracee, registers_sp(&thread->registers), &entry, sizeof(entry)) ?:
		       set_registers(tracee, thread->tid, &thread->registers);
}

static bool is_withdrawn(void *context)
{
	const struct operation *operation = context;

	return operation->ticket &&
	       !channel_has_request(&operation->inliner->agent.channel, operation->ticket + 1);
}

static int run_exec(struct visit *visit)
{
	struct operation *operation = operation_of(visit);
	struct tracee *tracee = &visit->tracee;
	u64 rights = rights_of(operation->tid);
	int result = seize_thread(tracee, operation->tid);

	if (!channel_answer(&operation->inliner->agent.channel, operation->ticket) || result ||
	    stop_after_exec(tracee, operation->tid, is_withdrawn, operation))
		return -1;
	if (runs_privileged_program(tracee->pid) || !rights_include(rights, rights_of(tracee->pid)))
		return refuse(tracee, PRIVILEGED_PROGRAM);
	return start_in_agent(operation);
}

char *follow_exec(struct inliner *inliner, u32 pid, u32 tid, u32 ticket)
{
	struct operation operation = {
		{ { pid }, run_exec }, inliner, .tid = tid, .ticket = ticket
	};

	begin(&operation, LONGEST_EXEC);
	end(&operation);
	return outcome(&operation);
}

/* The kernel has kept a program's privileges from it, unless its tracer is root. */
static int run_launch(struct visit *visit)
{
	struct operation *operation = operation_of(visit);
	struct tracee *tracee = &visit->tracee;
	int result = seize_thread(tracee, tracee->pid);

	visit->result = result;
	sem_post(&operation->has_seized);
	if (result || stop_after_exec(tracee, tracee->pid, is_withdrawn, operation))
		return -1;
	if (!geteuid() || !runs_privileged_program(tracee->pid))
		return start_in_agent(operation);
	kill(tracee->pid, SIGKILL);
	operation->inliner->agent.engine.has_failed = true;
	return refuse(tracee,
		      "it would run without its privileges, so it was not started; run as root");
}

char *begin_launch(struct inliner *inliner, u32 pid)
{
	struct operation *operation = zalloc(sizeof(*operation));

	*operation = (struct operation){ { { pid }, run_launch }, inliner };
	inliner->launch = operation;
	sem_init(&operation->has_seized, false, 0);
	begin(operation, MT_LONGEST_START_WAIT);
	while (sem_wait(&operation->has_seized))
		continue;
	return operation->visit.result ? end_launch(inliner) : NULL;
}

char *end_launch(struct inliner *inliner)
{
	autofree struct operation *operation = inliner->launch;

	inliner->launch = NULL;
	end(operation);
	return outcome(operation);
}

/* The agent's memory is given back if that can be done, and is no obstacle otherwise. */
static int run_detach(struct visit *visit)
{
	struct operation *operation = operation_of(visit);
	const struct inliner *inliner = operation->inliner;
	struct tracee *tracee = &visit->tracee;
	u64 base;

	if (stop_all_threads(tracee))
		return -1;
	base = find_image(&inliner->image, &tracee->maps);
	tracee->is_gone = !base || check_unrecorded(tracee, inliner->files[LENT_CHANNEL]);
	if (tracee->is_gone || jumps_apply(&operation->jumps, true))
		return -1;
	implant_retire(&inliner->image, &operation->loan, base);
	if (loan_end(&operation->loan) && !tracee->may_pass)
		tracee->is_gone = true;
	if (operation->jumps.has_kept_some)
		return postpone(tracee, "a call of its allocator has yet to return");
	return tracee->obstacle ? -1 : 0;
}

char *detach_process(struct inliner *inliner, u32 pid)
{
	return keep_trying(&(struct operation){ { { pid }, run_detach }, inliner }, NULL);
}

static int run_trial(struct visit *visit)
{
	return seize_thread(&visit->tracee, operation_of(visit)->tid) < 0 ? -1 : 0;
}

char *try_process(struct inliner *inliner, u32 pid)
{
	struct operation operation = { { { pid }, run_trial }, inliner };

	free(live_status(pid, &operation.tid));
	return keep_trying(&operation, NULL);
}
