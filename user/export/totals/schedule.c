// SPDX-License-Identifier: GPL-2.0-or-later
/* Putting all that a trace without events holds in order of time. */
#include "export/totals/internal.h"
#include "model/checkpoint.h"

/*
 * Steps that have the same time come in this order. A moment that an exit brought about follows
 * that process's totals: before them, it would show the process freeing all that it had.
 */
enum step_kind {
	STEP_BEGIN,
	STEP_LEVELS_AT_KILL,
	STEP_KILL,
	STEP_MOMENT_AT_KILL,
	STEP_TOGETHER,
	STEP_END,
	STEP_LEVELS,
	STEP_MOMENT,
};

struct step {
	u64 time;
	enum step_kind kind;
	u32 index; /* of the process, the moment or the kill */
};

typedef VEC(struct step) step_list;

struct schedule {
	struct totals_writer writer;
	struct map holders; /* by pid: the last process to have begun with it */
};

static int compare_steps(const void *left, const void *right)
{
	const struct step *a = left, *b = right;

	return compare(a->time, b->time)	 ?:
		       compare(a->kind, b->kind) ?:
						   compare(a->index, b->index);
}

static void add_step(step_list *steps, u64 time, enum step_kind kind, size_t index)
{
	vec_push(steps, (struct step){ .time = time, .kind = kind, .index = index });
}

static bool is_time_of_kill(const struct model *model, u64 time)
{
	vec_for_each(kill, &model->oom_kills)
		if (kill->time == time)
			return true;
	return false;
}

static step_list list_steps(const struct history *history)
{
	const struct model *model = history->model;
	step_list steps = {};
	size_t i;

	for (i = 0; i < model->processes.count; i++) {
		const struct process *process = model->processes.at[i];
		u64 ended = process->state == PROCESS_RUNNING ? MAX_TIME : process->ended;

		add_step(&steps, process->started, STEP_BEGIN, i);
		add_step(&steps, max(ended, process->started), STEP_END, i);
	}
	for (i = 0; i < history->moments.count; i++) {
		const struct history_moment *moment = &history->moments.at[i];
		bool at_kill = is_time_of_kill(model, moment->time);

		add_step(&steps, moment->time, at_kill ? STEP_LEVELS_AT_KILL : STEP_LEVELS, i);
		add_step(&steps, moment->time, at_kill ? STEP_MOMENT_AT_KILL : STEP_MOMENT, i);
	}
	for (i = 0; i < model->oom_kills.count; i++)
		add_step(&steps, model->oom_kills.at[i].time, STEP_KILL, i);
	add_step(&steps, model->together.time, STEP_TOGETHER, 0);
	vec_sort(&steps, compare_steps);
	return steps;
}

/*
 * A process that others were folded into lasts from the first start to the last end, and so may
 * overlap another with its pid. It then gets a spare one, as in a job.
 */
static void choose_pids(struct totals_writer *writer)
{
	const struct model *model = writer->model;
	struct map users = {}; /* by pid */
	u32 spare = FIRST_SPARE_PID;

	vec_for_each(process, &model->processes)
		map_set(&users, (*process)->pid, map_get(&users, (*process)->pid) + 1);
	vec_for_each(entry, &model->processes) {
		const struct process *process = *entry;
		u32 *pid = &writer->processes[process->index].pid;

		*pid = process->pid;
		if (process->count <= 1 || map_get(&users, process->pid) == 1)
			continue;
		while (map_get(&users, spare))
			spare++;
		*pid = spare;
		spare++;
	}
	map_free(&users);
}

static struct checkpoint_place place_of(const struct totals_writer *writer, u32 pid)
{
	return (struct checkpoint_place){
		.model = writer->model, .sink = writer->sink, .time = writer->time, .pid = pid
	};
}

static int end_process(struct totals_writer *writer, const struct process *process)
{
	struct written_process *written = &writer->processes[process->index];

	if (!written->is_open)
		return 0;
	written->is_open = false;
	return checkpoint_end_process(place_of(writer, written->pid), process);
}

/* An exec ends a process at the very time that it begins the next. */
static int begin_process(struct schedule *schedule, const struct process *process)
{
	struct totals_writer *writer = &schedule->writer;
	struct written_process *written = &writer->processes[process->index];
	const struct process *previous = map_get_pointer(&schedule->holders, written->pid);
	const struct written_process *owner = &writer->processes[process->space->index];
	bool shares_memory = owner->is_open && owner->pid == process->parent;

	if (previous && end_process(writer, previous))
		return -1;
	map_set_pointer(&schedule->holders, written->pid, process);
	written->is_open = true;
	return checkpoint_begin_process(place_of(writer, written->pid), process, shares_memory);
}

static int put_moment(struct totals_writer *writer, const struct history_moment *moment)
{
	struct mt_event event = { .type = MT_MOMENT, .time = writer->time };

	event.arg.moment.is_oom_kill = moment->is_oom_kill;
	return sink_put(writer->sink, &event);
}

static int take_step(struct schedule *schedule, const struct step *step)
{
	struct totals_writer *writer = &schedule->writer;
	const struct model *model = writer->model;

	writer->time = min(max(step->time, writer->time), model->recording.ended);
	switch (step->kind) {
	case STEP_BEGIN:
		return begin_process(schedule, model->processes.at[step->index]);
	case STEP_LEVELS_AT_KILL:
	case STEP_LEVELS:
		return write_levels(writer, &writer->history->moments.at[step->index]);
	case STEP_KILL:
		return checkpoint_put_kill(place_of(writer, 0), &model->oom_kills.at[step->index]);
	case STEP_MOMENT_AT_KILL:
	case STEP_MOMENT:
		return put_moment(writer, &writer->history->moments.at[step->index]);
	case STEP_TOGETHER:
		return checkpoint_put_together(place_of(writer, 0));
	case STEP_END:
		return end_process(writer, model->processes.at[step->index]);
	}
	return 0;
}

int totals_write(const struct history *history, struct sink *sink)
{
	const struct model *model = history->model;
	autofree struct written_process *processes =
		zalloc(model->processes.count * sizeof(*processes));
	autofree struct mt_group *cgroups = zalloc(model->cgroups.count * sizeof(*cgroups));
	struct schedule schedule = { .writer = { .history = history,
						 .model = model,
						 .sink = sink,
						 .time = model->recording.started,
						 .processes = processes,
						 .cgroups = cgroups } };
	step_list steps = list_steps(history);
	int result = checkpoint_begin_timeline(model, sink);

	choose_pids(&schedule.writer);
	vec_for_each(step, &steps)
		result = result ?: take_step(&schedule, step);
	vec_free(&steps);
	map_free(&schedule.holders);
	return result;
}
