// SPDX-License-Identifier: GPL-2.0-or-later
#include "model/checkpoint.h"
#include "model/internal.h"

#include <linux/mman.h>

#define KEY_WORDS (sizeof(struct saved_site_key) / sizeof(u64))
#define SITE_WORDS (KEY_WORDS + NR_SAVED_FIELDS)
#define SITES_PER_RECORD (MAX_TEXT_BYTES / sizeof(u64) / SITE_WORDS)

struct writer {
	const struct model *model;
	struct sink *sink;
	u64 time;
	u32 pid;
	bool failed;
};

static void put(struct writer *writer, struct mt_event event)
{
	event.time = writer->time;
	event.pid = writer->pid;
	event.tid = event.tid ?: event.pid;
	writer->failed = writer->failed || sink_put(writer->sink, &event);
}

static void put_header(struct writer *writer)
{
	const struct recording *recording = &writer->model->recording;
	struct mt_event event = { .type = MT_LOST };

	writer->time = recording->started;
	put(writer,
	    (struct mt_event){ MT_TRACE,
			       .arg.trace = { MT_SCHEMA_VERSION, recording->wall_time,
					      recording->flags, recording->cpu_period,
					      recording->fault_period, recording->sample_bytes,
					      recording->idle_time },
			       .text = { clipped(recording->host), clipped(recording->kernel),
					 clipped(recording->command) } });
	vec_for_each(kill, &writer->model->kills) {
		writer->time = kill->time;
		writer->pid = kill->pid;
		put(writer,
		    (struct mt_event){ MT_OOM, .arg.oom = { kill->limit, kill->rss },
				       .text = { clipped(kill->name), clipped(kill->cgroup) } });
	}
	writer->time = recording->ended;
	writer->pid = 0;
	memcpy(event.arg.lost, recording->lost, sizeof(event.arg.lost));
	if (memcmp(event.arg.lost, (u64[MT_NR_LOSSES]){}, sizeof(event.arg.lost)) != 0)
		put(writer, event);
	vec_for_each(notice, &recording->notices)
		put(writer, (struct mt_event){ MT_NOTICE, .arg.notice = { notice->incomplete },
					       .text = { clipped(notice->text) } });
	vec_for_each(group, &writer->model->groups) {
		put(writer, (struct mt_event){ MT_GROUP, .arg.group = group->first,
					       .text = { clipped(group->path) } });
		put(writer, (struct mt_event){ MT_GROUP, .arg.group = group->last,
					       .text = { clipped(group->path) } });
	}
}

/* Before the blocks, so that they set no new peak, and after, as they have been counted again. */
static void put_totals(struct writer *writer, bool blocks)
{
	const struct model *model = writer->model;
	size_t id;

	writer->pid = 0;
	put(writer,
	    (struct mt_event){ MT_SAVED_TOTALS,
			       .arg.saved_totals = { model->peak_heap, model->peak_time,
						     model->unknown_frees, model->missed_frees,
						     blocks },
			       .text = { { &model->histograms, sizeof(model->histograms) } } });
	for (id = 1; id < model->pools.count; id++) {
		const struct pool *pool = &model->pools.at[id];

		put(writer,
		    (struct mt_event){ MT_SAVED_POOL,
				       .arg.saved_pool = { id, pool->item_size, pool->counter,
							   pool->is_counter } });
	}
}

static void introduce(struct writer *writer, const struct process *process, bool with_threads)
{
	bool borrows = process->state == PROCESS_RUNNING && process->space != process &&
		       process->space->state == PROCESS_RUNNING;
	const struct rss *rss = &process->rss;

	writer->pid = process->pid;
	put(writer, (struct mt_event){ borrows ? MT_FORK : MT_ATTACH,
				       .arg.fork = { process->parent, borrows },
				       .text = { clipped(process->name) } });
	map_for_each(name, &process->thread_names)
		if (with_threads)
			put(writer, (struct mt_event){ MT_NAME, .tid = name->key,
						       .text = { clipped(name->pointer) } });
	if (*process->user)
		put(writer, (struct mt_event){
				    MT_IDENTITY, .arg.identity = { process->uid },
				    .text = { clipped(process->user), clipped(process->cgroup) } });
	if (rss_total(rss))
		put(writer, (struct mt_event){ MT_RSS, .arg.rss = { rss->anonymous, rss->file,
								    rss->shared, rss->swap } });
}

int introduce_process(const struct process *process, struct sink *sink, u64 time)
{
	struct writer writer = { .sink = sink, .time = time };

	introduce(&writer, process, true);
	return -writer.failed;
}

static void put_blocks(struct writer *writer, const struct blocks *blocks)
{
	blocks_for_each(block, blocks) {
		const struct site_key *key = &writer->model->sites.at[block->site].key;
		u64 ticks = (writer->time / BLOCK_TICK - block->born) & BLOCK_FIELD_MAX;

		put(writer, (struct mt_event){ MT_MALLOC, .tid = key->tid,
					       .arg.heap = { key->stack, block->address,
							     block->size, .pool = key->pool,
							     .age = ticks * BLOCK_TICK ?: 1 } });
	}
}

static void put_mapping(void *context, const struct range *range)
{
	struct writer *writer = context;
	const struct site_key *key = &writer->model->sites.at[range->owner].key;
	u64 flags = range->bias == MAPPED_AS_STACK ? MAP_STACK : 0;

	put(writer, (struct mt_event){ MT_MMAP, .tid = key->tid,
				       .arg.map = { key->stack, range->start,
						    range->end - range->start, .flags = flags } });
}

static void put_items(void *context, const struct range *range)
{
	struct writer *writer = context;
	const struct site_key *key = &writer->model->sites.at[range->owner].key;

	put(writer, (struct mt_event){ MT_ITEM_ALLOC, .tid = key->tid,
				       .arg.item = { key->stack, range->start, range->bias,
						     (range->end - range->start) / range->bias,
						     key->pool } });
}

static void put_live(struct writer *writer, const struct process *space)
{
	put_blocks(writer, &space->blocks);
	map_for_each(pool, &space->pools)
		put_blocks(writer, pool->pointer);
	map_for_each(pool, &space->items)
		ranges_walk(pool->pointer, put_items, writer);
	ranges_walk(&space->mappings, put_mapping, writer);
}

/* Processes with their sites added up: one, or all the ended ones of one name. */
struct fold {
	struct process process;
	struct intern keys;
	VEC(u64) words;
};

static void add_words(u64 *words, const struct site *site)
{
	double sum;
	size_t i;

	for (i = 0; i < NR_SAVED_FIELDS; i++) {
		const void *field = (const char *)site + saved_fields[i];

		if (i < NR_SAVED_DOUBLES) {
			memcpy(&sum, &words[i], sizeof(sum));
			sum += *(const double *)field;
			memcpy(&words[i], &sum, sizeof(sum));
		} else {
			words[i] += *(const u64 *)field;
		}
	}
}

static void add_sites(struct fold *fold, const struct model *model, const struct process *process,
		      bool with_threads)
{
	vec_for_each(index, &process->sites) {
		const struct site *original = &model->sites.at[*index];
		struct site site = *original;
		struct saved_site_key key = { with_threads ? site.key.tid : fold->process.pid,
					      site.key.stack, site.key.pool };
		size_t at = (intern(&fold->keys, &key, sizeof(key), NULL) - 1) * SITE_WORDS;

		site.at_peak = site_peak(model, original);
		site.objects_at_peak = site_peak_objects(model, original);
		vec_reach(&fold->words, at + SITE_WORDS - 1);
		memcpy(&fold->words.at[at], &key, sizeof(key));
		add_words(&fold->words.at[at + KEY_WORDS], &site);
	}
}

/* Frees the fold. */
static void put_fold(struct writer *writer, struct fold *fold)
{
	const struct process *process = &fold->process;
	struct mt_event event = { .type = MT_BREAKDOWN };
	size_t at, count;

	memcpy(event.arg.parts, process->parts, sizeof(process->parts));
	if (process->parts_time)
		put(writer, event);
	for (at = 0; at < fold->words.count; at += count) {
		count = min(fold->words.count - at, SITES_PER_RECORD * SITE_WORDS);
		put(writer,
		    (struct mt_event){ MT_SAVED_SITES, .arg.saved_sites = { SITE_WORDS },
				       .text = { { &fold->words.at[at], count * sizeof(u64) } } });
	}
	put(writer,
	    (struct mt_event){
		    MT_SAVED_PROCESS,
		    .arg.saved_process = { process->started, process->ended, process->state,
					   process->status,
					   process->oom_killed * SAVED_OOM_KILLED |
						   process->has_older_blocks * SAVED_OLDER_BLOCKS |
						   process->was_scanned * SAVED_SCANNED,
					   process->peak_rss, process->earlier_peak_rss,
					   process->peak_heap, process->older_frees,
					   process->count },
		    .text = { clipped(process->path) } });
	intern_free(&fold->keys);
	vec_free(&fold->words);
}

static void put_process(struct writer *writer, const struct process *process, bool blocks)
{
	struct fold fold = { *process };

	introduce(writer, process, true);
	if (blocks && process->state == PROCESS_RUNNING)
		put_live(writer, process);
	add_sites(&fold, writer->model, process, true);
	put_fold(writer, &fold);
}

static void merge_process(struct process *sum, const struct process *process)
{
	if (!sum->count) {
		*sum = *process;
		return;
	}
	sum->count += process->count;
	sum->ended = max(sum->ended, process->ended);
	sum->peak_rss = max(sum->peak_rss, process->peak_rss);
	sum->peak_heap = max(sum->peak_heap, process->peak_heap);
	sum->older_frees += process->older_frees;
}

/* Returns the index from which ended processes are kept apart. */
static size_t put_old_processes(struct writer *writer)
{
	const struct model *model = writer->model;
	size_t i, end = model->processes.count, kept = 0;
	VEC(struct fold) folds = {};
	struct intern names = {};

	while (end && kept < KEPT_ENDED_PROCESSES)
		kept += model->processes.at[--end]->state != PROCESS_RUNNING;
	for (i = 0; i < end; i++) {
		const struct process *process = model->processes.at[i];
		autofree char *key =
			format("%d %x %s", process->state, process->status, process->name);
		struct fold *fold;

		if (process->state == PROCESS_RUNNING)
			continue;
		fold = vec_reach(&folds, intern(&names, key, strlen(key), NULL) - 1);
		merge_process(&fold->process, process);
		add_sites(fold, model, process, false);
	}
	vec_for_each(fold, &folds) {
		introduce(writer, &fold->process, false);
		put_fold(writer, fold);
	}
	vec_free(&folds);
	intern_free(&names);
	return end;
}

/* The ended processes come first, since a running one may have the same pid. */
int checkpoint_write(const struct model *model, struct sink *sink, bool blocks)
{
	struct writer writer = { model, sink };
	size_t i;

	put_header(&writer);
	if (writer.failed || catalog_write(&model->catalog, sink, writer.time))
		return -1;
	put_totals(&writer, blocks);
	for (i = put_old_processes(&writer); i < model->processes.count; i++)
		if (model->processes.at[i]->state != PROCESS_RUNNING)
			put_process(&writer, model->processes.at[i], blocks);
	vec_for_each(process, &model->processes)
		if ((*process)->state == PROCESS_RUNNING)
			put_process(&writer, *process, blocks);
	put_totals(&writer, blocks);
	return -writer.failed;
}

void model_compact(struct model *model)
{
	struct model *fresh = model_create();
	autofree struct model *old = zalloc(sizeof(*old));

	checkpoint_write(model, &fresh->sink, true);
	fresh->restored_at = model->restored_at;
	*old = *model;
	*model = *fresh;
	*fresh = *old;
	model_free(fresh);
}
