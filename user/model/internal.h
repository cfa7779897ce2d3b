/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Between the files of the model. Each *_apply() takes the events that its file is about. */
#ifndef MODEL_INTERNAL_H
#define MODEL_INTERNAL_H

#include "formats/checkpoint.h"
#include "model/model.h"

/* model.c */
/* A printable copy that lasts as long as the model. Equal texts give equal pointers. */
const char *model_string(struct model *model, struct mt_text text);

/* processes.c */
struct process *process_begin(struct model *model, const struct mt_event *event);
void process_end(struct model *model, struct process *process, enum process_state state, u64 time);
void processes_apply(struct model *model, const struct mt_event *event);
void processes_free(struct model *model);

/* A process whose beginning was not seen begins with its first event. */
static inline struct process *process_of(struct model *model, const struct mt_event *event)
{
	return model_process(model, event->pid) ?: process_begin(model, event);
}

/* sites.c */
u32 site_lookup(struct model *model, struct site_key key);
void sites_apply_sample(struct model *model, const struct mt_event *event);
void sites_apply_resident(struct model *model, const struct mt_event *event);
void sites_set_paged(struct model *model, struct site *site, u64 swapped, u64 touched_mapped);
void sites_apply_paged(struct model *model, const struct mt_event *event);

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

/* Adds the site if it is new, which moves the others. */
static inline u32 site_index(struct model *model, struct site_key key)
{
	u32 recent = model->recent_sites.at[key.stack];

	if (likely(recent && !memcmp(&model->sites.at[recent - 1].key, &key, sizeof(key))))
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
void heap_apply(struct model *model, const struct mt_event *event);
void heap_end(struct model *model, struct process *space);

/* items.c */
void pool_note_size(struct pool *pool, u64 size);
void items_apply(struct model *model, const struct mt_event *event);
void items_free(struct process *space);

/* mappings.c */
void mappings_apply(struct model *model, const struct mt_event *event);

/* machine.c */
void machine_apply_oom_kill(struct model *model, const struct mt_event *event);
void machine_apply_failure(struct model *model, const struct mt_event *event);
void machine_apply_cgroup(struct model *model, const struct mt_event *event);
void machine_apply_together(struct model *model, const struct mt_event *event);

/* checkpoint.c */
struct saved_totals save_totals(const struct model *model);
/* Adds all but the amounts at the peak, which the site alone does not know. */
void save_site_totals(struct saved_site_totals *sum, const struct site *site);

/* restore.c */
void restore_apply(struct model *model, const struct mt_event *event);

#endif
