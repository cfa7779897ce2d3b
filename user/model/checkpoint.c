// SPDX-License-Identifier: GPL-2.0-or-later
#include "model/checkpoint.h"
#include "model/internal.h"

#include <linux/mman.h>

struct writer {
	const struct model *model;
	struct sink *sink;
	bool with_blocks;
	u64 time; /* of the events that follow */
	u32 pid; /* likewise */
	bool failed;
};

/* An event without a tid is the main thread's. */
static void put(struct writer *writer, struct mt_event *event)
{
	if (writer->failed)
		return;
	event->time = writer->time;
	event->pid = writer->pid;
	if (!event->tid)
		event->tid = writer->pid;
	if (sink_put(writer->sink, event))
		writer->failed = true;
}

static void put_trace_record(struct writer *writer, const struct recording *recording)
{
	struct mt_event event = { .type = MT_TRACE };

	event.arg.trace.schema = MT_SCHEMA_VERSION;
	event.arg.trace.wall_time = recording->wall_time;
	event.arg.trace.flags = recording->flags;
	event.arg.trace.cpu_period = recording->cpu_period;
	event.arg.trace.fault_period = recording->fault_period;
	event.arg.trace.sample_bytes = recording->sample_bytes;
	event.arg.trace.idle_time = recording->idle_time;
	event.text[MT_TEXT_TRACE_HOST] = clipped(recording->host);
	event.text[MT_TEXT_TRACE_KERNEL] = clipped(recording->kernel);
	event.text[MT_TEXT_TRACE_COMMAND] = clipped(recording->command);
	put(writer, &event);
}

static void put_oom_kill(struct writer *writer, const struct oom_kill *kill)
{
	struct mt_event event = { .type = MT_OOM };

	event.arg.oom.limit = kill->limit;
	event.arg.oom.rss = kill->rss;
	event.text[MT_TEXT_NAME] = clipped(kill->name);
	event.text[MT_TEXT_OOM_CGROUP] = clipped(kill->cgroup);
	writer->time = kill->time;
	writer->pid = kill->pid;
	put(writer, &event);
}

static void put_losses(struct writer *writer, const struct recording *recording)
{
	static const u64 no_losses[MT_NR_LOSSES];
	struct mt_event event = { .type = MT_LOST };

	if (!memcmp(recording->lost, no_losses, sizeof(no_losses)))
		return;
	memcpy(event.arg.lost, recording->lost, sizeof(event.arg.lost));
	put(writer, &event);
}

static void put_saved_notice(struct writer *writer, const struct notice *notice)
{
	struct mt_event event = { .type = MT_NOTICE };

	event.arg.notice.incomplete = notice->incomplete;
	event.text[MT_TEXT_NOTICE] = clipped(notice->text);
	put(writer, &event);
}

static void put_cgroup_reading(struct writer *writer, const char *path,
			       const struct mt_group *reading)
{
	struct mt_event event = { .type = MT_GROUP, .arg.group = *reading };

	event.text[MT_TEXT_GROUP_CGROUP] = clipped(path);
	put(writer, &event);
}

static void put_books(struct writer *writer, const struct books *books)
{
	struct mt_event breakdown = {}, rest = {};

	if (!books->time)
		return;
	books_encode(books, &breakdown, &rest);
	put(writer, &breakdown);
	put(writer, &rest);
}

static void put_failure(struct writer *writer, const struct failure *failure)
{
	struct mt_event event = { .type = MT_FAILED };

	event.arg.failed.stack = failure->stack;
	event.arg.failed.size = failure->size;
	event.arg.failed.count = failure->count;
	event.arg.failed.age = writer->time - failure->time;
	event.arg.failed.is_mapping = failure->is_mapping;
	event.arg.failed.limit = failure->limit;
	event.arg.failed.mapped = failure->mapped;
	event.text[MT_TEXT_NAME] = clipped(failure->name);
	writer->pid = failure->pid;
	put(writer, &event);
}

static void put_together(struct writer *writer)
{
	writer->time = max(writer->time, writer->model->together.time);
	writer->pid = 0;
	put_books(writer, &writer->model->together);
}

/* These keep their times, and so must be put in order. */
static void put_dated(struct writer *writer)
{
	const struct model *model = writer->model;
	bool has_put_together = false;

	vec_for_each(kill, &model->oom_kills) {
		if (!has_put_together && model->together.time <= kill->time) {
			put_together(writer);
			has_put_together = true;
		}
		put_oom_kill(writer, kill);
	}
	if (!has_put_together)
		put_together(writer);
}

/* All that follows the start and the dated records has the time of the last event. */
static void put_recording(struct writer *writer)
{
	const struct model *model = writer->model;

	writer->time = model->recording.started;
	put_trace_record(writer, &model->recording);
	put_dated(writer);

	writer->time = model->recording.ended;
	writer->pid = 0;
	put_losses(writer, &model->recording);
	vec_for_each(notice, &model->recording.notices)
		put_saved_notice(writer, notice);
	vec_for_each(cgroup, &model->cgroups) {
		put_cgroup_reading(writer, cgroup->path, &cgroup->first);
		put_cgroup_reading(writer, cgroup->path, &cgroup->last);
	}
}

_Static_assert(NR_BUCKETS == NR_SAVED_BUCKETS, "histograms are saved bucket for bucket");

struct saved_totals save_totals(const struct model *model)
{
	const struct histograms *histograms = &model->histograms;
	struct saved_totals totals = {
		.peak_heap = model->peak_heap,
		.peak_time = model->peak_time,
		.unknown_frees = model->unknown_frees,
		.missed_frees = model->missed_frees,
	};

	memcpy(totals.histograms.sizes, histograms->sizes, sizeof(histograms->sizes));
	memcpy(totals.histograms.lifetimes, histograms->lifetimes, sizeof(histograms->lifetimes));
	return totals;
}

static void put_pool(struct writer *writer, size_t id)
{
	const struct pool *pool = &writer->model->pools.at[id];
	struct mt_event event = { .type = MT_SAVED_POOL };

	event.arg.saved_pool.id = id;
	event.arg.saved_pool.item_size = pool->item_size;
	event.arg.saved_pool.counter = pool->counter;
	event.arg.saved_pool.is_counter = pool->is_counter;
	put(writer, &event);
}

static void put_totals(struct writer *writer)
{
	struct saved_totals totals = save_totals(writer->model);
	struct mt_event event;
	size_t id;

	totals.has_blocks = writer->with_blocks;
	saved_totals_encode(&event, &totals);
	writer->pid = 0;
	put(writer, &event);
	for (id = 1; id < writer->model->pools.count; id++)
		put_pool(writer, id);
}

/* The events that follow are about @process. */
static void put_process_start(struct writer *writer, const struct process *process)
{
	bool shares_memory = process->state == PROCESS_RUNNING && process->space != process &&
			     process->space->state == PROCESS_RUNNING;
	struct mt_event event = { .type = shares_memory ? MT_FORK : MT_ATTACH };

	event.arg.fork.parent = process->parent;
	event.arg.fork.shares_memory = shares_memory;
	event.text[MT_TEXT_NAME] = clipped(process->name);
	writer->pid = process->pid;
	put(writer, &event);
}

static void put_thread_names(struct writer *writer, const struct process *process)
{
	map_for_each(name, &process->thread_names) {
		struct mt_event event = { .type = MT_NAME, .tid = name->key };

		event.text[MT_TEXT_NAME] = clipped(name->pointer);
		put(writer, &event);
	}
}

static void put_process_identity(struct writer *writer, const struct process *process)
{
	struct mt_event event = { .type = MT_IDENTITY };

	if (!*process->user)
		return;
	event.arg.identity.uid = process->uid;
	event.text[MT_TEXT_IDENTITY_USER] = clipped(process->user);
	event.text[MT_TEXT_IDENTITY_CGROUP] = clipped(process->cgroup);
	put(writer, &event);
}

static void put_rss(struct writer *writer, const struct rss *rss)
{
	struct mt_event event = { .type = MT_RSS };

	if (!rss_total(rss))
		return;
	event.arg.rss.anonymous = rss->anonymous;
	event.arg.rss.file = rss->file;
	event.arg.rss.shared = rss->shared;
	event.arg.rss.swap = rss->swap;
	put(writer, &event);
}

static void put_introduction(struct writer *writer, const struct process *process)
{
	put_process_start(writer, process);
	put_thread_names(writer, process);
	put_process_identity(writer, process);
	put_rss(writer, &process->rss);
}

int introduce_process(const struct process *process, struct sink *sink, u64 time)
{
	struct writer writer = { .sink = sink, .time = time };

	put_introduction(&writer, process);
	return writer.failed ? -1 : 0;
}

static void put_blocks(struct writer *writer, const struct blocks *blocks)
{
	blocks_for_each(block, blocks) {
		const struct site_key *key = &writer->model->sites.at[block->site].key;
		struct mt_event event = { .type = MT_MALLOC, .tid = key->tid };

		event.arg.heap.stack = key->stack;
		event.arg.heap.address = block->address;
		event.arg.heap.size = block->size;
		event.arg.heap.pool = key->pool;
		/* An age of 0 would make it a new call. */
		event.arg.heap.age = max(block_age(block, writer->time), 1);
		put(writer, &event);
	}
}

static void put_items(void *context, const struct range *range)
{
	struct writer *writer = context;
	const struct site_key *key = &writer->model->sites.at[range->owner].key;
	struct mt_event event = { .type = MT_ITEM_ALLOC, .tid = key->tid };
	u64 item_size = range->bias;

	event.arg.item.stack = key->stack;
	event.arg.item.address = range->start;
	event.arg.item.size = item_size;
	event.arg.item.count = (range->end - range->start) / item_size;
	event.arg.item.pool = key->pool;
	put(writer, &event);
}

static void put_mapping(void *context, const struct range *range)
{
	struct writer *writer = context;
	const struct site_key *key = &writer->model->sites.at[range->owner].key;
	struct mt_event event = { .type = MT_MMAP, .tid = key->tid };

	event.arg.map.stack = key->stack;
	event.arg.map.address = range->start;
	event.arg.map.size = range->end - range->start;
	if (range->bias == MAPPED_AS_STACK)
		event.arg.map.flags = MAP_STACK;
	if (range->bias == MAPPED_AS_SEGMENT)
		event.arg.map.flags = MAP_SHARED | MT_MAP_SEGMENT;
	put(writer, &event);
}

/* What is live is replayed as the calls that would make it. */
static void put_live_memory(struct writer *writer, const struct process *space)
{
	put_blocks(writer, &space->blocks);
	map_for_each(pool, &space->pools)
		put_blocks(writer, pool->pointer);
	map_for_each(pool, &space->items)
		ranges_walk(pool->pointer, put_items, writer);
	ranges_walk(&space->mappings, put_mapping, writer);
}

void save_site_totals(struct saved_site_totals *sum, const struct site *site)
{
	sum->allocations += site->allocations;
	sum->live_objects += site->live_objects;
	sum->temporaries += site->temporaries;
	sum->allocated += site->allocated;
	sum->live += site->live;
	sum->ever_mapped += site->ever_mapped;
	sum->mapped += site->mapped;
	sum->faults += site->faults;
	sum->samples += site->samples;
	sum->touched += site->touched;
	sum->idle += site->idle;
	sum->pinned += site->pinned;
	sum->swapped += site->swapped;
	sum->touched_mapped += site->touched_mapped;
	sum->double_frees += site->misuses[DOUBLE_FREE];
	sum->invalid_frees += site->misuses[INVALID_FREE];
	sum->unknown_name_releases += site->misuses[UNKNOWN_NAME];
	sum->wrong_size_releases += site->misuses[OTHER_ITEM_SIZE];
	sum->missing_item_releases += site->misuses[NO_SUCH_ITEM];
}

/* What is saved as one process: one process, or several ended ones added up. */
struct process_sum {
	struct process process; /* a shallow copy */
	struct intern site_keys; /* a key's id is its index in @sites plus one */
	VEC(struct saved_site) sites;
};

/* The site is saved as one of thread @tid. */
static void add_site(struct process_sum *sum, const struct model *model, const struct site *site,
		     u32 tid)
{
	struct saved_site_key key = { .tid = tid,
				      .stack = site->key.stack,
				      .pool = site->key.pool };
	u32 id = intern(&sum->site_keys, &key, sizeof(key), NULL);
	struct saved_site *saved = vec_reach(&sum->sites, id - 1);

	saved->key = key;
	save_site_totals(&saved->totals, site);
	saved->totals.at_peak += site_peak(model, site);
	saved->totals.objects_at_peak += site_peak_objects(model, site);
}

static void free_sum(struct process_sum *sum)
{
	intern_free(&sum->site_keys);
	vec_free(&sum->sites);
}

static void put_saved_process(struct writer *writer, const struct process *process)
{
	struct saved_process saved = {
		.started = process->started,
		.ended = process->ended,
		.has_ended = process->state != PROCESS_RUNNING,
		.was_replaced = process->state == PROCESS_REPLACED,
		.status = process->status,
		.oom_killed = process->oom_killed,
		.has_older_blocks = process->has_older_blocks,
		.was_scanned = process->was_scanned,
		.peak_rss = process->peak_rss,
		.earlier_peak_rss = process->earlier_peak_rss,
		.peak_heap = process->peak_heap,
		.older_frees = process->older_frees,
		.count = process->count,
		.path = clipped(process->path),
	};
	struct mt_event event;

	saved_process_encode(&event, &saved);
	put(writer, &event);
}

/* The saved_process record comes last, since it may end the process. */
static void put_sum(struct writer *writer, const struct process_sum *sum)
{
	size_t done = 0;

	put_books(writer, &sum->process.books);
	while (done < sum->sites.count) {
		struct mt_event event;

		done += saved_sites_encode(&event, &sum->sites.at[done], sum->sites.count - done);
		put(writer, &event);
	}
	put_saved_process(writer, &sum->process);
}

static void put_process(struct writer *writer, const struct process *process)
{
	const struct model *model = writer->model;
	struct process_sum sum = { .process = *process };

	put_introduction(writer, process);
	if (writer->with_blocks && process->state == PROCESS_RUNNING)
		put_live_memory(writer, process);
	vec_for_each(index, &process->sites) {
		const struct site *site = &model->sites.at[*index];

		add_site(&sum, model, site, site->key.tid);
	}
	put_sum(writer, &sum);
	free_sum(&sum);
}

/* The first process gives the sum its pid, and the sites of all become its main thread's. */
static void merge_process(struct process_sum *sum, const struct model *model,
			  const struct process *process)
{
	struct process *merged = &sum->process;

	if (!merged->count) {
		*merged = *process;
		merged->thread_names = (struct map){};
	} else {
		merged->count += process->count;
		merged->ended = max(merged->ended, process->ended);
		merged->peak_rss = max(merged->peak_rss, process->peak_rss);
		merged->peak_heap = max(merged->peak_heap, process->peak_heap);
		merged->older_frees += process->older_frees;
	}
	vec_for_each(index, &process->sites)
		add_site(sum, model, &model->sites.at[*index], merged->pid);
}

/* Processes get the same id if they have the same name and ended in the same way. */
static u32 merge_id(struct intern *ids, const struct process *process)
{
	autofree char *key = format("%d %x %s", process->state, process->status, process->name);

	return intern(ids, key, strlen(key), NULL);
}

/* The ended processes whose index is below @end. */
static void put_merged_processes(struct writer *writer, size_t end)
{
	VEC(struct process_sum) sums = {};
	struct intern ids = {};
	size_t i;

	for (i = 0; i < end; i++) {
		const struct process *process = writer->model->processes.at[i];
		u32 id;

		if (process->state == PROCESS_RUNNING)
			continue;
		id = merge_id(&ids, process);
		merge_process(vec_reach(&sums, id - 1), writer->model, process);
	}
	vec_for_each(sum, &sums) {
		put_introduction(writer, &sum->process);
		put_sum(writer, sum);
		free_sum(sum);
	}
	vec_free(&sums);
	intern_free(&ids);
}

/* The index from which there are KEPT_ENDED_PROCESSES ended ones, or 0 if there are fewer. */
static size_t first_kept_process(const struct model *model)
{
	size_t index = model->processes.count;
	size_t kept = 0;

	while (index > 0 && kept < KEPT_ENDED_PROCESSES) {
		index--;
		if (model->processes.at[index]->state != PROCESS_RUNNING)
			kept++;
	}
	return index;
}

/* The ended processes come first, since a running one may have the same pid. */
static void put_processes(struct writer *writer)
{
	const struct model *model = writer->model;
	size_t first_kept = first_kept_process(model);
	size_t i;

	put_merged_processes(writer, first_kept);
	for (i = first_kept; i < model->processes.count; i++)
		if (model->processes.at[i]->state != PROCESS_RUNNING)
			put_process(writer, model->processes.at[i]);
	vec_for_each(process, &model->processes)
		if ((*process)->state == PROCESS_RUNNING)
			put_process(writer, *process);
}

int checkpoint_write(const struct model *model, struct sink *sink, bool with_blocks)
{
	struct writer writer = { .model = model, .sink = sink, .with_blocks = with_blocks };

	put_recording(&writer);
	if (writer.failed || catalog_write(&model->catalog, sink, writer.time))
		return -1;
	vec_for_each(failure, &model->failures)
		put_failure(&writer, failure);
	/*
	 * The totals come before the replayed blocks, so that those set no new peak, and again
	 * after them, because the replay adds to the histograms.
	 */
	put_totals(&writer);
	put_processes(&writer);
	put_totals(&writer);
	return writer.failed ? -1 : 0;
}

static void swap_models(struct model *a, struct model *b)
{
	autofree struct model *spare = zalloc(sizeof(*spare));

	*spare = *a;
	*a = *b;
	*b = *spare;
}

/* Callers keep their pointers to @model, so the contents are swapped. */
void model_compact(struct model *model)
{
	struct model *other = model_create();

	checkpoint_write(model, &other->sink, true);
	other->restored_at = model->restored_at;
	swap_models(model, other);
	model_free(other);
}
