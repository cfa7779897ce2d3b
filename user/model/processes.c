// SPDX-License-Identifier: GPL-2.0-or-later
/* The beginnings and ends of processes and of their address spaces, and what is read about them. */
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
	map_free(&space->mapped_by);
	map_free(&space->most_mapped_by);
}

/* Its sites keep what was live at this moment. */
void process_end(struct model *model, struct process *process, enum process_state state, u64 time)
{
	struct process *space = process->space;

	process->state = state;
	process->ended = time;
	map_remove(&model->running, process->pid);
	model->recent_process = NULL;
	space->users--;
	if (has_live_space(space))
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
	process->origin = from->origin;
	process->origin.seen_until = 0;
}

/* @previous has the pid of the new @process. Unless this is an exec, its exit was lost. */
static void take_over_pid(struct model *model, struct process *process, struct process *previous,
			  const struct mt_event *event)
{
	enum process_state state = event->type == MT_EXEC ? PROCESS_REPLACED : PROCESS_EXITED;

	process->parent = previous->parent;
	inherit_identity(process, previous);
	previous->status = MT_STATUS_UNKNOWN;
	process_end(model, previous, state, event->time);
}

struct process *process_begin(struct model *model, const struct mt_event *event)
{
	struct process *process = zalloc(sizeof(*process));
	struct process *previous = model_process(model, event->pid);

	process->index = model->processes.count;
	process->serial = model->nr_entries_made;
	process->pid = event->pid;
	process->name = must(strdup(""));
	process->user = "";
	process->cgroup = "";
	process->origin.host = "";
	process->started = event->time;
	process->has_older_blocks = event->type != MT_EXEC ||
				    model->recording.flags & MT_TRACE_ARTIFACT;
	process->count = 1;
	process->space = process;
	process->users = 1;
	if (previous)
		take_over_pid(model, process, previous, event);
	vec_push(&model->processes, process);
	model->nr_entries_made++;
	map_set_pointer(&model->running, process->pid, process);
	return process;
}

struct thread *thread_lookup(struct model *model, struct process *process, u32 tid)
{
	struct thread *thread = map_get_pointer(&process->threads, tid);

	if (!thread) {
		thread = zalloc(sizeof(*thread));
		thread->tid = tid;
		thread->serial = model->nr_entries_made;
		map_set_pointer(&process->threads, tid, thread);
		model->nr_entries_made++;
	}
	process->recent_thread = thread;
	return thread;
}

static void free_thread(struct thread *thread)
{
	free(thread->name);
	free(thread);
}

void thread_remove(struct process *process, u32 tid)
{
	free_thread(map_get_pointer(&process->threads, tid));
	map_remove(&process->threads, tid);
	process->recent_thread = NULL;
}

void threads_free(struct process *process)
{
	map_for_each(entry, &process->threads)
		free_thread(entry->pointer);
	map_free(&process->threads);
	process->recent_thread = NULL;
}

/* The name of the main thread is that of the process. */
static void name_thread(struct model *model, struct process *process, const struct mt_event *event)
{
	char **name = &process->name;

	if (event->tid != event->pid) {
		if (model->ignores_threads)
			return;
		name = &thread_lookup(model, process, event->tid)->name;
	}
	free(*name);
	*name = printable(event->text[MT_TEXT_NAME]);
}

const char *thread_name(const struct process *process, u32 tid)
{
	const struct thread *thread = map_get_pointer(&process->threads, tid);

	return thread && thread->name ? thread->name : process->name;
}

static void share_space(struct process *child, const struct process *parent)
{
	child->users = 0;
	child->space = parent->space;
	child->space->users++;
}

static void apply_fork(struct model *model, const struct mt_event *event)
{
	struct process *child = process_begin(model, event);
	const struct process *parent = model_process(model, event->arg.fork.parent);

	child->parent = event->arg.fork.parent;
	name_thread(model, child, event);
	if (!parent || parent == child)
		return;
	inherit_identity(child, parent);
	child->origin.pid = 0;
	if (event->arg.fork.shares_memory)
		share_space(child, parent);
}

static void apply_attach(struct model *model, const struct mt_event *event)
{
	struct process *process = process_of(model, event);

	process->parent = event->arg.fork.parent;
	process->has_older_blocks = true;
	process->earlier_peak_rss = UNKNOWN_PEAK_RSS;
	name_thread(model, process, event);
}

/* The kernel's figure spans the process's whole life, so it counts only if this program set it. */
static void take_peak_rss(struct process *process, u64 peak)
{
	if (process->space == process && peak > process->earlier_peak_rss)
		process->peak_rss = max(process->peak_rss, peak);
}

static void apply_exec(struct model *model, const struct mt_event *event)
{
	struct process *replaced = model_process(model, event->pid);
	struct process *process;

	if (replaced)
		take_peak_rss(replaced, event->arg.exec.peak_rss);
	process = process_begin(model, event);
	process->earlier_peak_rss = event->arg.exec.peak_rss;
	process->path = printable(event->text[MT_TEXT_EXEC_PATH]);
	name_thread(model, process, event);
}

static void apply_exit(struct model *model, struct process *process, const struct mt_event *event)
{
	bool was_replaced = event->arg.exit.status == STATUS_REPLACED;

	process->status = was_replaced ? MT_STATUS_UNKNOWN : event->arg.exit.status;
	process->oom_killed = event->arg.exit.oom_killed;
	process->oom_ruled_out = event->arg.exit.oom_ruled_out;
	take_peak_rss(process, event->arg.exit.peak_rss);
	process_end(model, process, was_replaced ? PROCESS_REPLACED : PROCESS_EXITED, event->time);
}

static void apply_rss(struct process *process, const struct mt_event *event)
{
	struct rss *rss = &process->rss;

	rss->anonymous = event->arg.rss.anonymous;
	rss->file = event->arg.rss.file;
	rss->shared = event->arg.rss.shared;
	rss->swap = event->arg.rss.swap;
	process->peak_rss = max(process->peak_rss, rss_total(rss));
}

/*
 * RSS may stay as high once a program has freed its heap, but the scan before that says more. So
 * does a later one than a scan that took new blocks for older memory, since the model was behind.
 * The tracer's own pages do not count: an agent may have given them up by the last scan.
 */
static u64 badness(const struct process *process, const struct books *books)
{
	u64 missing = less(process->peak_heap, books->known_heap);
	u64 unseen = min(missing, peak_heap_unseen(process, books) + books->parts[MT_PART_OLDER]);

	return less(books_in_use(books), books->parts[MT_PART_TRACER] + unseen / 2);
}

static void apply_books(struct model *model, struct process *process, const struct mt_event *event)
{
	books_apply(&process->books, event);
	process->books.known_heap = process->heap;
	process->books.known_peak = process->peak_heap;
	process->peak_rss = max(process->peak_rss, books_resident(&process->books));
	if (process->has_details)
		return;
	/* A checkpoint has the books of the peak first, and then any later ones. */
	if (event->time == model->restored_at && process->peak_books.processes)
		return;
	if (badness(process, &process->books) < badness(process, &process->peak_books))
		return;
	process->peak_books = process->books;
	sites_note_peak_scan(model, process);
}

/* What the record does not give stays as it was. */
static void apply_origin(struct model *model, struct origin *origin, const struct mt_event *event)
{
	if (event->arg.origin.has_rank) {
		origin->has_rank = true;
		origin->rank = event->arg.origin.rank;
	}
	if ((u32)event->arg.origin.pid) {
		origin->pid = event->arg.origin.pid;
		map_set(&model->own_pids, event->pid, origin->pid);
	}
	if (event->arg.origin.is_last)
		origin->seen_until = event->time;
	if (event->text[MT_TEXT_ORIGIN_HOST].size)
		origin->host = model_string(model, event->text[MT_TEXT_ORIGIN_HOST]);
}

static void apply_identity(struct model *model, struct process *process,
			   const struct mt_event *event)
{
	process->uid = event->arg.identity.uid;
	process->user = model_string(model, event->text[MT_TEXT_IDENTITY_USER]);
	process->cgroup = model_string(model, event->text[MT_TEXT_IDENTITY_CGROUP]);
}

/* These events do not begin a process, and are ignored unless it is running. */
static void apply_to_running(struct model *model, const struct mt_event *event)
{
	struct process *process = model_process(model, event->pid);

	if (!process)
		return;
	if (event->type == MT_EXIT)
		apply_exit(model, process, event);
	else if (event->type == MT_RSS)
		apply_rss(process, event);
	else if (is_books_record(event->type))
		apply_books(model, process, event);
	else if (event->type == MT_IDENTITY)
		apply_identity(model, process, event);
	else if (event->type == MT_ORIGIN)
		apply_origin(model, &process->origin, event);
}

void processes_apply(struct model *model, const struct mt_event *event)
{
	if (event->type == MT_FORK)
		apply_fork(model, event);
	else if (event->type == MT_ATTACH)
		apply_attach(model, event);
	else if (event->type == MT_EXEC)
		apply_exec(model, event);
	else if (event->type == MT_NAME)
		name_thread(model, process_of(model, event), event);
	else
		apply_to_running(model, event);
}

const struct process *process_at(const struct model *model, u32 pid, u64 time)
{
	const struct process *found = NULL;

	vec_for_each(process, &model->processes)
		if ((*process)->pid == pid && (*process)->started <= time)
			found = *process;
	return found;
}

void process_free(struct process *process)
{
	free_space(process);
	threads_free(process);
	reach_free(&process->reach);
	vec_free(&process->sites);
	free(process->name);
	free(process->path);
	free(process);
}

void processes_free(struct model *model)
{
	vec_for_each(process, &model->processes)
		process_free(*process);
	vec_free(&model->processes);
	map_free(&model->running);
}
