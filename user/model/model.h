/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What the events add up to: processes, their live blocks and mappings, and
 * totals for each site. docs/numbers.md says what each total means.
 */
#ifndef MODEL_MODEL_H
#define MODEL_MODEL_H

#include "base/map.h"
#include "base/ranges.h"
#include "model/blocks.h"
#include "model/catalog.h"

enum process_state { PROCESS_RUNNING, PROCESS_EXITED, PROCESS_REPLACED /* by exec */ };

struct rss {
	u64 anonymous, file, shared, swap;
};

/* One program in one process: an exec ends it and begins another. */
struct process {
	u32 index; /* in model.processes */
	u32 pid, parent;
	char *name, *path;
	struct map thread_names; /* char * by tid */
	enum process_state state;
	u64 started, ended;
	u32 status;
	bool oom_killed;
	bool has_older_blocks; /* it was forked, or was running before the recording */
	struct rss rss;
	u64 peak_rss, earlier_peak_rss;
	u64 parts[MT_NR_PARTS], parts_time; /* of its RSS, at the last scan */
	u32 uid;
	const char *user, *cgroup; /* the model's; empty if not known */
	u64 count; /* of the ended processes that a checkpoint has folded into this one */

	/*
	 * The owner of the address space, which is the process itself unless it
	 * came from vfork. Only an owner uses the fields after this one.
	 */
	struct process *space;
	u32 users;
	struct blocks blocks;
	struct map pools; /* struct blocks * by pool */
	struct map
		items; /* struct ranges * by pool; owned by site indexes, and biased by item size */
	struct ranges mappings; /* owned by site indexes; the bias is a mapping_kind */
	VEC(u32) sites;
	u64 heap, peak_heap, mapped;
	u64 older_frees;
	bool was_scanned; /* for resident pages */
};

struct site_key {
	u32 process, tid, stack, pool;
};

enum misuse {
	DOUBLE_FREE,
	INVALID_FREE,
	UNKNOWN_NAME, /* this and the rest are releases of annotated items */
	OTHER_ITEM_SIZE,
	NO_SUCH_ITEM,
	NR_MISUSES,
};

/* Counts of blocks are fractional in a sampled trace. */
struct site {
	struct site_key key;
	double allocations, live_objects;
	u64 allocated, live;
	u64 at_peak, peak_epoch; /* see site_peak() */
	double objects_at_peak;
	u64 ever_mapped, mapped;
	u64 faults, samples;
	u64 touched, idle, pinned;
	double temporaries; /* freed before their thread allocated again */
	u64 misuses[NR_MISUSES];
};

#define MIXED_SIZES UINT64_MAX

struct pool {
	u64 item_size; /* 0 before the first allocation */
	u64 counter;
	bool is_counter;
};

struct notice {
	char *text;
	bool incomplete;
};

/* How the recording was made. */
struct recording {
	u64 started, ended; /* monotonic */
	u64 wall_time; /* at the start */
	u64 flags, cpu_period, fault_period, sample_bytes, idle_time;
	char *host, *kernel, *command;
	u64 lost[MT_NR_LOSSES];
	VEC(struct notice) notices;
};

struct kill {
	u64 time, rss;
	u64 limit; /* of @cgroup, which is empty if the whole machine ran out */
	u32 pid;
	const char *name, *cgroup;
};

/* A cgroup's memory, or with an empty path the machine's. */
struct group {
	const char *path;
	struct mt_group first, last;
};

/* Bucket N counts the blocks whose value has N bits. */
#define NR_BUCKETS 64

struct histograms {
	double sizes[NR_BUCKETS], lifetimes[NR_BUCKETS];
};

#define RECENT_THREADS 64
#define RECENT_FREES 4096

struct model {
	struct sink sink;
	struct recording recording;
	struct catalog catalog;

	VEC(struct process *) processes;
	struct map running; /* struct process * by pid */
	struct process *recent;

	VEC(struct site) sites;
	struct intern site_keys;
	VEC(u32) recent_sites; /* by stack, plus one */

	VEC(struct pool) pools; /* in step with the catalog's */

	u64 heap, peak_heap, peak_time, peak_epoch;
	u64 mapped;
	u64 unknown_frees; /* of blocks that never were, in processes traced from their start */
	u64 missed_frees; /* of blocks whose addresses were handed out again */
	struct histograms histograms;
	struct map ended_sizes; /* how many blocks of each size ended processes left */
	u64 newest_blocks[RECENT_THREADS]; /* addresses, by tid */
	u64 recent_frees[RECENT_FREES]; /* hashes of address and process */

	VEC(struct kill) kills;
	VEC(struct group) groups;
	struct intern label_ids;
	VEC(char *) labels;

	u64 restored_at; /* the time of the checkpoint that the trace begins with, or 0 */
	bool lacks_blocks; /* it is a snapshot, which has only totals */
};

struct model *model_create(void);
void model_free(struct model *model);

/* The running process with @pid, or NULL. */
static inline struct process *model_process(struct model *model, u32 pid)
{
	if (unlikely(!model->recent || model->recent->pid != pid))
		model->recent = map_get_pointer(&model->running, pid);
	return model->recent;
}

/* A hint that this event is about to come. */
mt_inline void model_prefetch(const struct model *model, const struct mt_event *event)
{
	const struct blocks *blocks = model->recent ? &model->recent->blocks : NULL;

	if (blocks && blocks->capacity > CACHED_SLOTS)
		blocks_prefetch(blocks, event->arg.heap.address);
}

static inline struct process *site_process(const struct model *model, const struct site *site)
{
	return model->processes.at[site->key.process];
}

const char *thread_name(const struct process *process, u32 tid);
/* Whether a free would find its block. */
bool model_knows_block(struct model *model, const struct mt_event *free_event);
bool model_recently_freed(struct model *model, const struct mt_event *free_event);

static inline u64 rss_total(const struct rss *rss)
{
	return rss->anonymous + rss->file + rss->shared;
}

static inline u64 explained_rss(const struct process *process)
{
	u64 total = 0;
	int part;

	for (part = 0; part <= MT_PART_OTHER; part++)
		total += process->parts[part];
	return total;
}

/* What the site held when the heap was at its highest. */
u64 site_peak(const struct model *model, const struct site *site);
double site_peak_objects(const struct model *model, const struct site *site);

/* How many blocks of @size one recorded block stands for. */
double sample_weight(const struct recording *recording, u64 size);

#endif
