// SPDX-License-Identifier: GPL-2.0-or-later
/* Adding sites together: those of ended threads, and those of processes. */
#include "model/fold.h"
#include "model/internal.h"

/* Beyond these, what has different names is added together too. */
#define MAX_THREAD_NAMES 32
#define MAX_PROCESS_NAMES 256
/* Users, jobs and steps that stay apart after all their processes have been folded. */
#define MAX_OLD_LABELS 64
#define OTHER_THREADS_NAME "[other threads]"
#define OTHER_PROCESSES_NAME "[other processes]"

/* The thread that stands for the ended ones of this name. */
static u32 folded_tid(struct model *model, struct process *process, const char *name)
{
	struct thread *thread;
	u32 tid;

	for (tid = FIRST_FOLDED_TID; tid < FIRST_FOLDED_TID + MAX_THREAD_NAMES; tid++) {
		thread = thread_of(model, process, tid);
		if (!thread->name)
			thread->name = must(strdup(name));
		if (!strcmp(thread->name, name))
			return tid;
	}
	thread = thread_of(model, process, tid);
	if (!thread->name)
		thread->name = must(strdup(OTHER_THREADS_NAME));
	return tid;
}

/*
 * Threads get their stand-ins here, in the order of the record, because the tables of two models
 * of one recording need not have the same order.
 */
static void mark_thread(struct model *model, struct process *process, u32 tid)
{
	struct thread *thread = thread_of(model, process, tid);

	model->has_folded_threads = true;
	if (model->ignores_threads)
		thread_remove(process, tid);
	else if (tid < FIRST_FOLDED_TID)
		thread->folded_tid = folded_tid(model, process, thread_name(process, tid));
}

/* Of a process that gets no more events. Returns whether there were any. */
static bool mark_all_threads(struct model *model, struct process *process)
{
	pid_list tids = {};
	bool any;

	map_for_each(entry, &process->threads)
		if (entry->key != process->pid && entry->key < FIRST_FOLDED_TID)
			vec_push(&tids, entry->key);
	vec_for_each(tid, &tids)
		mark_thread(model, process, *tid);
	any = tids.count;
	vec_free(&tids);
	return any;
}

/*
 * A thread can have ended while its last calls are still on their way to the model. So its name
 * and its newest block stay until it is folded a second time.
 */
static void remove_folded_threads(struct process *process)
{
	pid_list folded = {};

	map_for_each(entry, &process->threads) {
		struct thread *thread = entry->pointer;

		if (!thread->folded_tid)
			continue;
		if (thread->was_folded || process->state != PROCESS_RUNNING)
			vec_push(&folded, thread->tid);
		thread->was_folded = true;
		thread->folded_tid = 0;
	}
	vec_for_each(tid, &folded)
		thread_remove(process, *tid);
	vec_free(&folded);
}

/* Records with a pid name its threads. One without then folds all that have been named. */
void fold_apply(struct model *model, const struct mt_event *event)
{
	const u32 *tids = event->text[MT_TEXT_FOLD_THREADS].data;
	size_t i, count = event->text[MT_TEXT_FOLD_THREADS].size / sizeof(*tids);
	struct process *process = model_process(model, event->pid);

	if (!event->pid && !model->ignores_threads)
		regroup(model, (struct regrouping){});
	for (i = 0; process && i < count; i++)
		mark_thread(model, process, tids[i]);
}

static size_t renumber_blocks(struct blocks *blocks, const u32 *indexes)
{
	blocks_for_each(block, blocks)
		block->site = indexes[block->site];
	return blocks->capacity;
}

/* Returns how much there was to go through. */
static size_t renumber_live_memory(struct process *space, const u32 *indexes)
{
	size_t count = renumber_blocks(&space->blocks, indexes);

	map_for_each(pool, &space->pools)
		count += renumber_blocks(pool->pointer, indexes);
	map_for_each(pool, &space->items)
		count += ranges_renumber(pool->pointer, indexes);
	return count + ranges_renumber(&space->mappings, indexes);
}

static struct process *taker_of(const struct model *old, struct regrouping how, u32 index)
{
	return old->processes.at[how.processes ? how.processes[index] : index];
}

static void add_process(struct model *model, struct process *sum, struct process *process)
{
	reach_fold(sum, process);
	sum->count += process->count;
	sum->started = min(sum->started, process->started);
	sum->ended = max(sum->ended, process->ended);
	sum->peak_rss = max(sum->peak_rss, process->peak_rss);
	sum->peak_heap = max(sum->peak_heap, process->peak_heap);
	if (sum->origin.rank != process->origin.rank)
		sum->origin.has_rank = false;
	sum->older_frees += process->older_frees;
	sum->heap += process->heap;
	sum->mapped += process->mapped;
	threads_free(sum);
	if (process->state == PROCESS_RUNNING)
		map_remove(&model->running, process->pid);
}

static void regroup_processes(struct model *model, const struct model *old, struct regrouping how)
{
	size_t i;

	for (i = 0; i < old->processes.count; i++) {
		struct process *process = old->processes.at[i];

		process->space = taker_of(old, how, process->space->index);
	}
	for (i = 0; i < old->processes.count; i++) {
		struct process *process = old->processes.at[i];
		struct process *taker = taker_of(old, how, i);

		vec_free(&process->sites);
		if (taker != process) {
			add_process(model, taker, process);
			continue;
		}
		process->index = model->processes.count;
		vec_push(&model->processes, process);
	}
}

/* The sites of several processes are all the main thread's. */
static u32 regrouped_tid(const struct process *process, u32 tid)
{
	const struct thread *thread = map_get_pointer(&process->threads, tid);

	if (process->count > 1)
		return process->pid;
	return thread && thread->folded_tid ? thread->folded_tid : tid;
}

/* A taker gets the highest of its processes' own peaks. Returns whose, by the old indexes. */
static u32 *keep_highest_peaks(const struct model *old, struct regrouping how)
{
	u32 *highest = zalloc(old->processes.count * sizeof(*highest));
	size_t i;

	for (i = 0; i < old->processes.count; i++)
		highest[i] = i;
	for (i = 0; how.processes && i < old->processes.count; i++) {
		u32 *best = &highest[how.processes[i]];

		if (old->processes.at[i]->peak_heap > old->processes.at[*best]->peak_heap)
			*best = i;
	}
	for (i = 0; i < old->processes.count; i++)
		old->processes.at[i]->peak_books = old->processes.at[highest[i]]->peak_books;
	return highest;
}

/* Returns its new index. */
static u32 regroup_site(struct model *model, const struct model *old, struct regrouping how,
			const u32 *highest, u32 index)
{
	const struct site *site = &old->sites.at[index];
	u32 owner = site->key.process;
	const struct process *process = taker_of(old, how, owner);
	struct saved_site_totals totals = save_site_totals(old, site);
	struct site_key key = {
		.process = process->index,
		.tid = regrouped_tid(process, site->key.tid),
		.stack = how.stacks ? how.stacks[index] : site->key.stack,
		.pool = site->key.pool,
	};
	struct site *sum = site_for(model, key);

	if (how.processes && highest[how.processes[owner]] != owner) {
		totals.at_own_peak = 0;
		totals.touched_at_peak = 0;
	}
	site_add_totals(model, sum, &totals);
	sum->largest_anonymous = max(sum->largest_anonymous, site->largest_anonymous);
	return sum - model->sites.at;
}

static void empty_tables(struct model *model)
{
	model->processes = (__typeof__(model->processes)){};
	model->sites = (__typeof__(model->sites)){};
	model->recent_process = NULL;
	intern_free(&model->site_keys);
	vec_for_each(recent, &model->recent_sites)
		*recent = 0;
}

static void tell_of_renumbering(struct model *model, const struct model *old, struct regrouping how,
				const u32 *sites)
{
	autofree u32 *processes = zalloc(old->processes.count * sizeof(*processes));
	struct renumbering *listener;
	size_t i;

	for (i = 0; i < old->processes.count; i++)
		processes[i] = taker_of(old, how, i)->index;
	for (listener = model->renumbering; listener; listener = listener->next)
		listener->apply(listener, processes, sites);
}

void regroup(struct model *model, struct regrouping how)
{
	autofree struct model *old = zalloc(sizeof(*old));
	autofree u32 *highest = keep_highest_peaks(model, how);
	autofree u32 *indexes = zalloc(model->sites.count * sizeof(*indexes));
	size_t i;

	*old = *model;
	empty_tables(model);
	regroup_processes(model, old, how);
	for (i = 0; i < old->sites.count; i++)
		indexes[i] = regroup_site(model, old, how, highest, i);
	if (model->renumbering)
		tell_of_renumbering(model, old, how, indexes);
	model->nr_renumbered = 0;
	for (i = 0; i < old->processes.count; i++) {
		struct process *process = old->processes.at[i];

		if (how.processes && how.processes[i] != i) {
			process_free(process);
			continue;
		}
		model->nr_renumbered += renumber_live_memory(process, indexes);
		remove_folded_threads(process);
	}
	vec_free(&old->processes);
	vec_free(&old->sites);
}

/* Processes that have one name and the same labels, and ended in one way. */
struct groups {
	struct intern keys;
	VEC(u32) takers; /* indexes of processes, by the key's id less one */
	size_t max_names;
};

/* Returns the index of the process that takes @process in. */
static u32 join_group(struct groups *groups, struct process *process)
{
	autofree char *labels = label_key(process);
	autofree char *end = format("%d %x %d %d %s", process->state, process->status,
				    process->oom_killed, process->oom_ruled_out, labels);
	autofree char *key = format("%s %s", end, process->name);
	bool is_other = groups->takers.count >= groups->max_names &&
			!intern_find(&groups->keys, key, strlen(key));
	const char *chosen = is_other ? end : key;
	bool is_first;
	u32 id = intern(&groups->keys, chosen, strlen(chosen), &is_first);

	if (is_first)
		vec_push(&groups->takers, process->index);
	return groups->takers.at[id - 1];
}

static void rename_if_mixed(struct process *taker, const struct process *process)
{
	if (!strcmp(taker->name, process->name))
		return;
	free(taker->name);
	taker->name = must(strdup(OTHER_PROCESSES_NAME));
	free(taker->path);
	taker->path = NULL;
}

void fold_processes_but(struct model *model, const bool *kept, const u32 *order, size_t max_names)
{
	autofree u32 *takers = zalloc(model->processes.count * sizeof(*takers));
	struct groups groups = { .max_names = max_names };
	bool any = false;
	size_t i;

	forget_old_labels(model, kept, order, min(max_names, MAX_OLD_LABELS));
	for (i = 0; i < model->processes.count; i++) {
		struct process *process = model->processes.at[i];

		takers[i] = kept[i] ? i : join_group(&groups, process);
		rename_if_mixed(model->processes.at[takers[i]], process);
		if (takers[i] != i || (!kept[i] && mark_all_threads(model, process)))
			any = true;
	}
	intern_free(&groups.keys);
	vec_free(&groups.takers);
	if (any)
		regroup(model, (struct regrouping){ .processes = takers });
}

/* A parent's address space outlives it while a child of vfork runs in it. */
static bool is_over(const struct process *process)
{
	return process->state != PROCESS_RUNNING && !has_live_space(process);
}

void fold_ended_processes(struct model *model, struct kept_processes limit)
{
	size_t i, count = model->processes.count;
	autofree bool *kept = zalloc(count * sizeof(*kept));
	autofree u32 *order = order_by_end(model);
	struct kept_processes newer = {};

	for (i = 0; i < count; i++) {
		const struct process *process = model->processes.at[order[i]];

		if (is_over(process)) {
			newer.count++;
			newer.sites += process->sites.count;
		}
		kept[process->index] = !is_over(process) ||
				       (newer.count <= limit.count && newer.sites <= limit.sites);
	}
	fold_processes_but(model, kept, order, MAX_PROCESS_NAMES);
	if (model->processes.count == count)
		return;
	/* No checkpoint has these either. */
	map_free(&model->ended_sizes);
	model_collect_strings(model);
}
