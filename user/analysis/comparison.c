// SPDX-License-Identifier: GPL-2.0-or-later
#include "analysis/comparison.h"

typedef VEC(char) signature_buffer;

/*
 * Without the compiler's suffixes, as in grow.isra.0, which change from build to build. In an
 * OBJECT+0xOFFSET, a demangled name or Java's, a dot begins no suffix.
 */
static size_t stable_length(const struct frame *frame)
{
	const char *name = frame->function->name;
	bool is_generated = !strcmp(frame->object->path, ANONYMOUS_CODE_PATH);

	return is_generated || strpbrk(name, "+(:") ? strlen(name) : strcspn(name, ".");
}

/* Lines and directories are left out, since they too change between builds. */
static u32 signature_id(struct comparable *comparable, const frame_list *frames, const char *type)
{
	signature_buffer signature = {};
	u32 id;

	vec_append(&signature, type, strlen(type));
	vec_for_each(frame, frames) {
		const char *name = frame->function->name;
		const char *file = base_name(frame->function->file);

		vec_push(&signature, '\n');
		vec_append(&signature, name, stable_length(frame));
		vec_push(&signature, ' ');
		vec_append(&signature, file, strlen(file));
	}
	id = intern(&comparable->signatures, signature.at, signature.count, NULL);
	vec_free(&signature);
	return id;
}

void comparable_add_site(struct comparable *comparable, frame_list *frames, const char *type,
			 const u64 values[NR_COLUMNS])
{
	u32 id = signature_id(comparable, frames, type);
	struct comparable_site *site = vec_reach(&comparable->sites, id - 1);
	unsigned int column;

	for (column = 0; column < NR_COLUMNS; column++)
		site->values[column] += values[column];
	if (!site->label)
		site->label = comparable->label(frames);
}

void comparable_from_summary(struct comparable *comparable, const struct summary *summary)
{
	const struct model *model = summary->model;
	frame_list frames = {};

	vec_for_each(row, &summary->rows) {
		list_frames(&model->catalog, row->stack, &frames);
		comparable_add_site(comparable, &frames, model->catalog.pools.at[row->pool],
				    row->values);
	}
	vec_free(&frames);
	memcpy(comparable->totals, summary->totals, sizeof(summary->totals));
	comparable->peak_rss = summary->peak_rss;
	vec_for_each(process, &model->processes)
		comparable->arenas = max(
			comparable->arenas,
			max((*process)->peak_arenas, (*process)->peak_books.parts[MT_PART_ARENAS]));
	comparable->complete = is_complete(model);
	comparable->has_kernel = model->recording.kernel_sample_bytes != 0;
	comparable->has_lost = recording_finds_lost(&model->recording);
	comparable->is_sampled = model->recording.sample_bytes;
	vec_for_each(process, &model->processes) {
		comparable->may_have_lost_more |= (*process)->reach.is_partial;
		comparable->may_have_lost_less |= may_be_held_unread(&(*process)->reach);
	}
	comparable->excused = summary->excused;
	comparable->nr_unscanned = count_unscanned(model);
	comparable->has_heap = recording_has_heap(&model->recording);
}

void comparable_free(struct comparable *comparable)
{
	vec_for_each(site, &comparable->sites)
		free(site->label);
	vec_free(&comparable->sites);
	intern_free(&comparable->signatures);
}

/* The id in @other of the signature of @own's site at @index, or 0. */
static u32 matching_id(const struct comparable *other, const struct comparable *own, size_t index)
{
	struct mt_text signature = interned(&own->signatures, index + 1);

	return intern_find(&other->signatures, signature.data, signature.size);
}

static void add_if_changed(difference_list *list, const char *label, u64 old, u64 new)
{
	if (old != new)
		vec_push(list, (struct difference){ .label = label, .old = old, .new = new });
}

/* By new - old, with the terms moved so that neither side is negative. */
static int compare_differences(const void *left, const void *right)
{
	const struct difference *a = left, *b = right;

	return compare(b->new + a->old, a->new + b->old) ?: strcmp(a->label, b->label);
}

difference_list list_differences(const struct comparable *old, const struct comparable *new,
				 unsigned int column)
{
	difference_list list = {};
	size_t i;

	for (i = 0; i < new->sites.count; i++) {
		const struct comparable_site *site = &new->sites.at[i];
		u32 old_id = matching_id(old, new, i);
		u64 before = old_id ? old->sites.at[old_id - 1].values[column] : 0;

		add_if_changed(&list, site->label, before, site->values[column]);
	}
	for (i = 0; i < old->sites.count; i++) {
		const struct comparable_site *site = &old->sites.at[i];

		if (!matching_id(new, old, i))
			add_if_changed(&list, site->label, site->values[column], 0);
	}
	vec_sort(&list, compare_differences);
	return list;
}
