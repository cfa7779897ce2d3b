// SPDX-License-Identifier: GPL-2.0-or-later
/* The beginnings and ends of processes and of their address spaces. */
#include "model/internal.h"

static void free_space(struct process *space)
{
	blocks_free(&space->blocks);
	map_for_each(pool, &space->pools) {
		blocks_free(pool->pointer);
		free(pool->pointer);
	}
	map_free(&space->pools);
	items_free(space);
	ranges_free(&space->mappings);
}

/* Its sites keep what was live at this moment. */
void process_end(struct model *model, struct process *process, enum process_state state, u64 time)
{
	struct process *space = process->space;

	process->state = state;
	process->ended = time;
	map_remove(&model->running, process->pid);
	model->recent = NULL;
	if (--space->users)
		return;
	heap_end(model, space);
	model->mapped -= space->mapped;
	free_space(space);
}

static void inherit_identity(struct process *process, const struct process *from)
{
	process->uid = from->uid;
	process->user = from->user;
	process->cgroup = from->cgroup;
}

struct process *process_begin(struct model *model, const struct mt_event *event)
{
	struct process *process = zalloc(sizeof(*process));
	struct process *previous = model_process(model, event->pid);

	process->user = process->cgroup = "";
	if (previous) {
		process->parent = previous->parent;
		inherit_identity(process, previous);
		previous->status = MT_STATUS_UNKNOWN;
		/* If it is not an exec, the pid's last owner had an exit that was lost. */
		process_end(model, previous,
			    event->type == MT_EXEC ? PROCESS_REPLACED : PROCESS_EXITED,
			    event->time);
	}
	process->index = model->processes.count;
	process->pid = event->pid;
	process->name = must(strdup(""));
	process->started = event->time;
	process->has_older_blocks = event->type != MT_EXEC;
	process->space = process;
	process->users = process->count = 1;
	vec_push(&model->processes, process);
	map_set_pointer(&model->running, process->pid, process);
	return process;
}

static void name_thread(struct process *process, const struct mt_event *event)
{
	if (event->tid == event->pid) {
		free(process->name);
		process->name = printable(event->text[0]);
		return;
	}
	free(map_get_pointer(&process->thread_names, event->tid));
	map_set_pointer(&process->thread_names, event->tid, printable(event->text[0]));
}

const char *thread_name(const struct process *process, u32 tid)
{
	return map_get_pointer(&process->thread_names, tid) ?: process->name;
}

static struct process *fork_process(struct model *model, const struct mt_event *event)
{
	struct process *child = process_begin(model, event);
	struct process *parent = model_process(model, event->arg.fork.parent);

	if (parent)
		inherit_identity(child, parent);
	if (event->arg.fork.shares_memory && parent && parent != child) {
		child->users = 0;
		child->space = parent->space;
		child->space->users++;
	}
	return child;
}

/* The kernel's figure spans the process's whole life, so it counts only if this program set it. */
static void take_peak_rss(struct process *process, u64 peak)
{
	if (process && process->space == process && peak > process->earlier_peak_rss)
		process->peak_rss = max(process->peak_rss, peak);
}

static void exit_process(struct model *model, struct process *process, const struct mt_event *event)
{
	process->status = event->arg.exit.status;
	process->oom_killed = event->arg.exit.oom_killed;
	take_peak_rss(process, event->arg.exit.peak_rss);
	process_end(model, process, PROCESS_EXITED, event->time);
}

static void set_rss(struct process *process, const struct mt_event *event)
{
	struct rss *rss = &process->rss;

	rss->anonymous = event->arg.rss.anonymous;
	rss->file = event->arg.rss.file;
	rss->shared = event->arg.rss.shared;
	rss->swap = event->arg.rss.swap;
	process->peak_rss = max(process->peak_rss, rss_total(rss));
}

void processes_apply(struct model *model, const struct mt_event *event)
{
	struct process *process = model_process(model, event->pid);

	switch (event->type) {
	case MT_FORK:
	case MT_ATTACH:
		process = event->type == MT_FORK ? fork_process(model, event) :
						   process_of(model, event);
		process->parent = event->arg.fork.parent;
		process->earlier_peak_rss = event->type == MT_ATTACH ? UINT64_MAX : 0;
		name_thread(process, event);
		break;
	case MT_EXEC:
		take_peak_rss(process, event->arg.exec.peak_rss);
		process = process_begin(model, event);
		process->earlier_peak_rss = event->arg.exec.peak_rss;
		process->path = printable(event->text[1]);
		name_thread(process, event);
		break;
	case MT_NAME:
		name_thread(process_of(model, event), event);
		break;
	case MT_EXIT:
		if (process)
			exit_process(model, process, event);
		break;
	case MT_RSS:
		if (process)
			set_rss(process, event);
		break;
	case MT_BREAKDOWN:
		if (process) {
			memcpy(process->parts, event->arg.parts, sizeof(process->parts));
			process->parts_time = event->time;
			process->peak_rss = max(process->peak_rss, explained_rss(process));
		}
		break;
	case MT_IDENTITY:
		if (process) {
			process->uid = event->arg.identity.uid;
			process->user = model_label(model, event->text[0]);
			process->cgroup = model_label(model, event->text[1]);
		}
		break;
	default:
		break;
	}
}

void processes_free(struct model *model)
{
	vec_for_each(entry, &model->processes) {
		struct process *process = *entry;

		free_space(process);
		map_for_each(name, &process->thread_names)
			free(name->pointer);
		map_free(&process->thread_names);
		vec_free(&process->sites);
		free(process->name);
		free(process->path);
		free(process);
	}
	vec_free(&model->processes);
	map_free(&model->running);
}
