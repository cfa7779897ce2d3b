/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Between the files of the model. */
#ifndef MODEL_INTERNAL_H
#define MODEL_INTERNAL_H

#include "model/model.h"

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

/* model.c */
/* A printable copy that lasts as long as the model. Equal texts give equal pointers. */
const char *model_label(struct model *model, struct mt_text text);
u32 site_lookup(struct model *model, struct site_key key);

static inline u32 site_index(struct model *model, struct site_key key)
{
	u32 recent = model->recent_sites.at[key.stack];

	if (likely(recent && !memcmp(&model->sites.at[recent - 1].key, &key, sizeof(key))))
		return recent - 1;
	return site_lookup(model, key);
}

/* heap.c */
void heap_apply(struct model *model, const struct mt_event *event);
void heap_end(struct model *model, struct process *space);
void heap_set_resident(struct model *model, const struct mt_event *event);

/* machine.c */
void machine_apply(struct model *model, const struct mt_event *event);

/* restore.c */
enum { SAVED_OOM_KILLED = 1, SAVED_OLDER_BLOCKS = 2, SAVED_SCANNED = 4 };
#define NR_SAVED_FIELDS 19
#define NR_SAVED_DOUBLES 4
/* Where the words of a saved site go. Released traces depend on the order: add at the end. */
extern const size_t saved_fields[NR_SAVED_FIELDS];
void restore_apply(struct model *model, const struct mt_event *event);

/* items.c */
void pool_note_size(struct pool *pool, u64 size);
void items_apply(struct model *model, const struct mt_event *event);
void items_free(struct process *space);

/* mappings.c */
void mappings_apply(struct model *model, const struct mt_event *event);

#endif
