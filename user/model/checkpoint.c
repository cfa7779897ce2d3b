// SPDX-License-Identifier: GPL-2.0-or-later
#include "model/checkpoint.h"
#include "model/internal.h"

#include <linux/mman.h>

struct writer {
	const struct model *model;
	struct sink *sink;
	enum checkpoint_kind kind;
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

static void put_trace_record(struct writer *writer, const struct recording *recording, u64 flags)
{
	struct mt_event event = { .type = MT_TRACE };

	event.arg.trace.schema = MT_SCHEMA_VERSION;
	event.arg.trace.wall_time = recording->wall_time;
	event.arg.trace.flags = flags;
	if (writer->kind == INTERIM_SNAPSHOT)
		event.arg.trace.flags |= MT_TRACE_INTERIM;
	event.arg.trace.cpu_period = recording->cpu_period;
	event.arg.trace.fault_period = recording->fault_period;
	event.arg.trace.sample_bytes = recording->sample_bytes;
	event.arg.trace.idle_time = recording->idle_time;
	event.arg.trace.kernel_sample_bytes = recording->kernel_sample_bytes;
	event.arg.trace.machine = recording->machine;
	event.arg.trace.page_bytes = recording->page_bytes;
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
	event.arg.oom.holder = kill->holder.pid;
	event.arg.oom.held_use = kill->holder.use;
	event.arg.oom.held_bytes = kill->holder.bytes;
	event.arg.oom.held_count = kill->holder.count;
	event.arg.oom.evidence = kill->evidence;
	event.arg.oom.reader_bytes = kill->reader_bytes;
	event.text[MT_TEXT_NAME] = clipped(kill->name);
	event.text[MT_TEXT_OOM_CGROUP] = clipped(kill->cgroup);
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

static void put_censuses(struct writer *writer)
{
	vec_for_each(census, &writer->model->censuses.all)
		if (!writer->failed && census_write(census, writer->sink, writer->time))
			writer->failed = true;
}

static void put_books(struct writer *writer, const struct books *books)
{
	unsigned int record;

	for (record = 0; books->time && record < RECORDS_OF_A_READING; record++) {
		struct mt_event event = {};

		if (books_encode(books, record, &event))
			put(writer, &event);
	}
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
		writer->time = kill->time;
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
	put_trace_record(writer, &model->recording, model->recording.flags);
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
	put_censuses(writer);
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

	totals.has_blocks = writer->kind == WITH_BLOCKS;
	saved_totals_encode(&event, &totals);
	writer->pid = 0;
	put(writer, &event);
	for (id = 1; id < writer->model->pools.count; id++)
		put_pool(writer, id);
}

static void put_process_start(struct writer *writer, const struct process *process,
			      bool shares_memory)
{
	struct mt_event event = { .type = shares_memory ? MT_FORK : MT_ATTACH };

	event.arg.fork.parent = process->parent;
	event.arg.fork.shares_memory = shares_memory;
	event.text[MT_TEXT_NAME] = clipped(process->name);
	put(writer, &event);
}

static void put_thread_names(struct writer *writer, const struct process *process)
{
	map_for_each(entry, &process->threads) {
		const struct thread *thread = entry->pointer;
		struct mt_event event = { .type = MT_NAME, .tid = thread->tid };

		if (!thread->name)
			continue;
		event.text[MT_TEXT_NAME] = clipped(thread->name);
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

static void put_origin(struct writer *writer, const struct origin *origin)
{
	struct mt_event event = { .type = MT_ORIGIN };

	if (!origin->has_rank && !origin->pid && !*origin->host)
		return;
	event.arg.origin.has_rank = origin->has_rank;
	event.arg.origin.rank = origin->rank;
	event.arg.origin.pid = origin->pid;
	event.text[MT_TEXT_ORIGIN_HOST] = clipped(origin->host);
	put(writer, &event);
}

static void put_rss(struct writer *writer, const struct rss *rss)
{
	struct mt_event event = { .type = MT_RSS };

	event.arg.rss.anonymous = rss->anonymous;
	event.arg.rss.file = rss->file;
	event.arg.rss.shared = rss->shared;
	event.arg.rss.swap = rss->swap;
	put(writer, &event);
}

/* The events that follow are about @process. */
static void put_introduction(struct writer *writer, const struct process *process)
{
	bool shares_memory = process->state == PROCESS_RUNNING && process->space != process &&
			     process->space->state == PROCESS_RUNNING;

	writer->pid = process->pid;
	put_process_start(writer, process, shares_memory);
	put_thread_names(writer, process);
	put_process_identity(writer, process);
	put_origin(writer, &process->origin);
	if (rss_total(&process->rss))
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

		if (writer->failed)
			return;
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

struct saved_site_totals save_site_totals(const struct model *model, const struct site *site)
{
	return (struct saved_site_totals){
		.allocations = site->allocations,
		.live_objects = site->live_objects,
		.objects_at_peak = site_peak_objects(model, site),
		.temporaries = site->temporaries,
		.allocated = site->allocated,
		.live = site->live,
		.at_peak = site_peak(model, site),
		.ever_mapped = site->ever_mapped,
		.mapped = site->mapped,
		.faults = site->faults,
		.samples = site->samples,
		.touched = site->touched,
		.idle = site->idle,
		.pinned = site->pinned,
		.swapped = site->swapped,
		.touched_mapped = site->touched_mapped,
		.at_own_peak = site_own_peak(model, site),
		.touched_at_peak = site->touched_at_peak,
		.kernel = site->kernel,
		.kernel_at_peak = site->kernel_at_peak,
		.lost = site->lost,
		.lost_objects = site->lost_objects,
		.double_frees = site->misuses[DOUBLE_FREE],
		.invalid_frees = site->misuses[INVALID_FREE],
		.unknown_name_releases = site->misuses[UNKNOWN_NAME],
		.wrong_size_releases = site->misuses[OTHER_ITEM_SIZE],
		.missing_item_releases = site->misuses[NO_SUCH_ITEM],
	};
}

static void put_sites(struct writer *writer, const struct process *process)
{
	struct saved_site saved[SAVED_SITES_PER_RECORD];
	size_t done, count, i;

	for (done = 0; done < process->sites.count && !writer->failed; done += count) {
		struct mt_event event;

		count = min(process->sites.count - done, ARRAY_SIZE(saved));
		for (i = 0; i < count; i++) {
			const struct site *site =
				&writer->model->sites.at[process->sites.at[done + i]];

			saved[i].key = (struct saved_site_key){ .tid = site->key.tid,
								.stack = site->key.stack,
								.pool = site->key.pool };
			saved[i].totals = save_site_totals(writer->model, site);
		}
		saved_sites_encode(&event, saved, count);
		put(writer, &event);
	}
}

/* It comes before the sites, whose lost bytes it would clear. */
static void put_reach(struct writer *writer, const struct process *process)
{
	const struct mt_event about = { .pid = writer->pid,
					.tid = writer->pid,
					.time = writer->time };

	if (!writer->failed && reach_write(&process->reach, writer->sink, &about))
		writer->failed = true;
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
		.oom_ruled_out = process->oom_ruled_out,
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
static void put_process(struct writer *writer, const struct process *process)
{
	put_introduction(writer, process);
	if (writer->kind == WITH_BLOCKS && process->state == PROCESS_RUNNING)
		put_live_memory(writer, process);
	if (memcmp(&process->peak_books, &process->books, sizeof(process->books)) != 0)
		put_books(writer, &process->peak_books);
	put_books(writer, &process->books);
	put_reach(writer, process);
	put_sites(writer, process);
	put_saved_process(writer, process);
}

/* The ended processes come first, since a running one may have the same pid. */
static void put_processes(struct writer *writer)
{
	vec_for_each(process, &writer->model->processes)
		if ((*process)->state != PROCESS_RUNNING)
			put_process(writer, *process);
	vec_for_each(process, &writer->model->processes)
		if ((*process)->state == PROCESS_RUNNING)
			put_process(writer, *process);
}

int checkpoint_write(const struct model *model, struct sink *sink, enum checkpoint_kind kind)
{
	struct writer writer = { .model = model, .sink = sink, .kind = kind };

	put_recording(&writer);
	if (writer.failed || catalog_write(&model->catalog, sink, writer.time))
		return -1;
	vec_for_each(failure, &model->failures)
		put_failure(&writer, failure);
	/*
	 * The totals come before the replayed blocks, so that those set no new peak. They come
	 * again after them for a released reader, whose histograms the replay adds to.
	 */
	put_totals(&writer);
	put_processes(&writer);
	put_totals(&writer);
	return writer.failed ? -1 : 0;
}

static struct writer writer_at(struct checkpoint_place place)
{
	return (struct writer){ .model = place.model,
				.sink = place.sink,
				.kind = SNAPSHOT,
				.time = place.time,
				.pid = place.pid };
}

int checkpoint_begin_timeline(const struct model *model, struct sink *sink)
{
	const struct recording *recording = &model->recording;
	struct writer writer = { model, sink, SNAPSHOT, .time = recording->started };
	u64 flags = (recording->flags | MT_TRACE_NO_EVENTS) & ~(u64)MT_TRACE_MERGED;

	put_trace_record(&writer, recording, flags);
	vec_for_each(cgroup, &model->cgroups)
		put_cgroup_reading(&writer, cgroup->path, &cgroup->first);
	return writer.failed ? -1 : catalog_write(&model->catalog, sink, writer.time);
}

int checkpoint_begin_process(struct checkpoint_place place, const struct process *process,
			     bool shares_memory)
{
	struct writer writer = writer_at(place);
	struct origin origin = process->origin;

	if (place.pid != process->pid)
		origin.pid = shown_pid(process);
	put_process_start(&writer, process, shares_memory);
	put_thread_names(&writer, process);
	put_process_identity(&writer, process);
	put_origin(&writer, &origin);
	return writer.failed ? -1 : 0;
}

static void put_dated_books(struct writer *writer, const struct books *books, bool is_peak)
{
	struct mt_event reading = save_reading(books, is_peak);

	if (!books->time)
		return;
	put_books(writer, books);
	put(writer, &reading);
}

int checkpoint_end_process(struct checkpoint_place place, const struct process *process)
{
	struct mt_event peaks = save_peaks(place.model, process);
	struct writer writer = writer_at(place);

	put(&writer, &peaks);
	put_rss(&writer, &process->rss);
	put_dated_books(&writer, &process->peak_books, true);
	put_dated_books(&writer, &process->books, false);
	put_reach(&writer, process);
	put_sites(&writer, process);
	put_saved_process(&writer, process);
	return writer.failed ? -1 : 0;
}

int checkpoint_put_kill(struct checkpoint_place place, const struct oom_kill *kill)
{
	struct writer writer = writer_at(place);

	put_oom_kill(&writer, kill);
	return writer.failed ? -1 : 0;
}

int checkpoint_put_together(struct checkpoint_place place)
{
	struct writer writer = writer_at(place);

	put_books(&writer, &place.model->together);
	return writer.failed ? -1 : 0;
}

int checkpoint_end_timeline(const struct model *model, struct sink *sink)
{
	struct writer writer = { model, sink, SNAPSHOT, .time = model->recording.ended };

	put_losses(&writer, &model->recording);
	vec_for_each(notice, &model->recording.notices)
		put_saved_notice(&writer, notice);
	vec_for_each(cgroup, &model->cgroups)
		put_cgroup_reading(&writer, cgroup->path, &cgroup->last);
	put_censuses(&writer);
	vec_for_each(failure, &model->failures)
		put_failure(&writer, failure);
	put_totals(&writer);
	return writer.failed ? -1 : 0;
}
