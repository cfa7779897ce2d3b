/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Between the files of the model. Each *_apply() takes the events that its file is about. */
#ifndef MODEL_INTERNAL_H
#define MODEL_INTERNAL_H

#include "formats/checkpoint.h"
#include "model/model.h"

/* model.c */
/* A printable copy that lasts as long as the model. Equal texts give equal pointers. */
const char *model_string(struct model *model, struct mt_text text);
/* Forget those that nothing refers to any more. The rest get new pointers. */
void model_collect_strings(struct model *model);

/* processes.c */
struct process *process_begin(struct model *model, const struct mt_event *event);
void process_end(struct model *model, struct process *process, enum process_state state, u64 time);
void processes_apply(struct model *model, const struct mt_event *event);
struct thread *thread_lookup(struct model *model, struct process *process, u32 tid);
void thread_remove(struct process *process, u32 tid);
void threads_free(struct process *process);
void process_free(struct process *process);
void processes_free(struct model *model);

/* A process whose beginning was not seen begins with its first event. */
static inline struct process *process_of(struct model *model, const struct mt_event *event)
{
	return model_process(model, event->pid) ?: process_begin(model, event);
}

static inline struct thread *thread_of(struct model *model, struct process *process, u32 tid)
{
	struct thread *recent = process->recent_thread;

	return likely(recent && recent->tid == tid) ? recent : thread_lookup(model, process, tid);
}

/* sites.c */
struct site empty_site(const struct model *model, struct site_key key);
u32 site_lookup(struct model *model, struct site_key key);
/* What @site holds at the peak must be up to date. */
void site_add_totals(struct model *model, struct site *site, const struct saved_site_totals *more);
void sites_apply_sample(struct model *model, const struct mt_event *event);
void sites_apply_resident(struct model *model, const struct mt_event *event);
void sites_apply_paged(struct model *model, const struct mt_event *event);
/* The last scan of @space is that of its peak. */
void sites_note_peak_scan(struct model *model, const struct process *space);

/* The key of the site in @process at which an event with a stack happened. */
static inline struct site_key site_key_of(const struct process *process,
					  const struct mt_event *event, u32 pool)
{
	return (struct site_key){
		.process = process->index,
		.tid = event->tid,
		.stack = event->arg.stack,
		.pool = pool,
	};
}

static inline bool site_keys_equal(const struct site_key *a, struct site_key b)
{
	return a->process == b.process && a->tid == b.tid && a->stack == b.stack &&
	       a->pool == b.pool;
}

/* Adds the site if it is new, which moves the others. */
static inline u32 site_index(struct model *model, struct site_key key)
{
	u32 recent = model->recent_sites.at[key.stack];

	if (model->ignores_threads)
		key.tid = model->processes.at[key.process]->pid;
	if (likely(recent && site_keys_equal(&model->sites.at[recent - 1].key, key)))
		return recent - 1;
	return site_lookup(model, key);
}

/* Valid until the next site is added. */
static inline struct site *site_for(struct model *model, struct site_key key)
{
	u32 index = site_index(model, key);

	return &model->sites.at[index];
}

/* heap.c */
void heap_apply_allocation(struct model *model, const struct mt_event *event);
void heap_apply_free(struct model *model, const struct mt_event *event);
void heap_end(struct model *model, struct process *space);

/* items.c */
void pool_note_size(struct pool *pool, u64 size);
void items_apply(struct model *model, const struct mt_event *event);
void items_free(struct process *space);

/* mappings.c */
void mappings_apply(struct model *model, const struct mt_event *event);

/* machine/censuses.c */
void censuses_apply(struct model *model, const struct mt_event *event);
void censuses_free(struct censuses *censuses);

/* machine/kernel.c */
void kernel_apply(struct model *model, const struct mt_event *event);

/* machine/groups.c */
void machine_apply_oom_kill(struct model *model, const struct mt_event *event);
void machine_apply_failure(struct model *model, const struct mt_event *event);
void machine_apply_cgroup(struct model *model, const struct mt_event *event);
void machine_apply_together(struct model *model, const struct mt_event *event);

/* checkpoint.c */
struct saved_totals save_totals(const struct model *model);
struct saved_site_totals save_site_totals(const struct model *model, const struct site *site);

/* folding/fold.c */
/* How the sites are to be added together. Either may be NULL, for no change. */
struct regrouping {
	const u32 *processes; /* by index: the index of the one that takes it in, or its own */
	const u32 *stacks; /* by the site's index: the stack that it is to have */
};

void regroup(struct model *model, struct regrouping how);
/*
 * Add together, by name, end and labels, those that are not in @kept, which goes by index.
 * @order is from order_by_end().
 */
void fold_processes_but(struct model *model, const bool *kept, const u32 *order, size_t max_names);
void fold_apply(struct model *model, const struct mt_event *event);

/* folding/labels.c */
/* Those that still run first, and then the last to end. Returns indexes, to free. */
u32 *order_by_end(const struct model *model);
/*
 * Of the users, the jobs and the steps that have no process in @kept and none that runs, leave the
 * @count newest of each. Processes of the rest lose that label, and so can be folded together.
 */
void forget_old_labels(struct model *model, const bool *kept, const u32 *order, size_t count);
/* Equal for processes with the same user, job and step. Returns a string to free. */
char *label_key(const struct process *process);

/* reach/records.c */
void reach_apply(struct model *model, const struct mt_event *event);

/* reach/folding.c */
/* Before the heaps of the two are added up. It may take from @process. */
void reach_fold(struct process *sum, struct process *process);
/* Each stack gets the id that @stacks has for it, or else @others. */
void reach_renumber(struct reach *reach, const struct map *stacks, u32 others);

/* restore.c */
void restore_apply(struct model *model, const struct mt_event *event);

/* timeline/levels.c */
void levels_apply(struct model *model, const struct mt_event *event);
void levels_forget(struct model *model, struct process *process);

/* timeline/details.c */
void details_apply(struct model *model, const struct mt_event *event);
void details_keep_peaks(struct model *model);

/* timeline/saving.c; the caller fills in the time and the process. */
struct mt_event save_peaks(const struct model *model, const struct process *process);
struct mt_event save_reading(const struct books *books, bool is_peak);

/* timeline/part.c */
/* In place of saved totals that are of more processes than the model has been given. */
void part_restore_totals(struct model *model);

#endif
