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
#include "model/books.h"
#include "model/catalog.h"
#include "model/census.h"
#include "model/reach.h"
#include "model/recording.h"

#include <sys/wait.h>

enum process_state { PROCESS_RUNNING, PROCESS_EXITED, PROCESS_REPLACED /* by exec */ };

struct rss {
	u64 anonymous, file, shared, swap;
};

/* The earlier_peak_rss of a process that was already running when it was attached to. */
#define UNKNOWN_PEAK_RSS UINT64_MAX

/* Linux gives out no id this high. From here on, each stands for the ended threads of one name. */
#define FIRST_FOLDED_TID (1U << 30)

struct thread {
	u32 tid;
	u32 folded_tid; /* that its sites are about to get, or 0 */
	bool was_folded;
	char *name; /* NULL for the process's */
	u64 newest_block; /* its address */
	u64 serial; /* higher for one that came later */
};

/* Where a process stands in a job. */
struct origin {
	bool has_rank;
	u32 rank;
	/* The rest is for a process from one of several traces. */
	u32 pid; /* on its host, if another process of the job has that one too; otherwise 0 */
	const char *host; /* from model_string(); empty if it is the recording's */
	/* When its own trace's events begin, after a checkpoint, and when they end; or 0. */
	u64 seen_from, seen_until;
};

/* One program in one process: an exec ends it and begins another. */
struct process {
	u32 index; /* in model.processes */
	u64 serial; /* unlike the index, no other process ever has it */
	u32 pid, parent;
	char *name, *path;
	struct map threads; /* struct thread * by tid */
	struct thread *recent_thread; /* the last one that thread_of() found */
	enum process_state state;
	u64 started, ended;
	u32 status; /* as from wait(), or MT_STATUS_UNKNOWN */
	bool oom_killed;
	bool oom_ruled_out; /* by its end, the machine had counted no OOM kill */
	bool has_older_blocks; /* it was forked, or was running before its probes */
	struct rss rss;
	u64 peak_rss;
	u64 earlier_peak_rss; /* of the programs that it ran before this one */
	struct books books; /* from the last scan */
	struct books peak_books; /* from the scan at its worst moment */
	struct origin origin;
	u32 uid;
	const char *user, *cgroup; /* from model_string(); empty if not known */
	u64 count; /* 1, or how many processes have been folded into this one */

	/*
	 * The owner of the address space, which is the process itself unless it
	 * came from vfork. Only an owner uses the fields after this one.
	 */
	struct process *space;
	u32 users; /* the running processes in this address space */
	struct blocks blocks;
	struct map pools; /* struct blocks * by pool */
	/* struct ranges * by pool. A range's owner is a site's index, and its bias the item size. */
	struct map items;
	/* A range's owner is a site's index, and its bias an enum mapping_kind. */
	struct ranges mappings;
	/* Anonymous bytes by the location of the call that mapped them. A checkpoint has neither. */
	struct map mapped_by, most_mapped_by;
	VEC(u32) sites; /* indexes in model.sites */
	u64 heap, peak_heap, peak_epoch, mapped;
	u64 arenas, peak_arenas; /* Python's, among @mapped; a checkpoint has no peak */
	u64 calls, calls_at_peak; /* that allocated; a checkpoint has neither */
	u64 older_frees; /* of blocks from before the recording or the fork */
	bool was_scanned; /* for resident pages */
	struct reach reach;
	/* These are for a trace without events. */
	u64 peak_time; /* of its own heap */
	bool has_levels; /* its sites hold those, and not their totals */
	bool has_details; /* beyond a checkpoint's, so none need be guessed */
};

struct site_key {
	u32 process; /* its index */
	u32 tid, stack, pool;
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
	double temporaries; /* freed before their thread allocated again */
	u64 peak_epoch, own_peak_epoch; /* see heap.c; heap calls seldom touch what follows */
	u64 at_peak, at_own_peak; /* read them through site_peak() and site_own_peak() */
	double objects_at_peak;
	u64 ever_mapped, mapped;
	u64 largest_anonymous; /* of its direct, private mappings; if not 0, it is in mapped_by */
	u64 faults, samples;
	u64 touched, idle, pinned, swapped; /* of its live blocks, at the last scan */
	u64 touched_mapped; /* of its direct mappings, likewise */
	u64 touched_at_peak; /* the sum of the two, at the scan of its process's peak_books */
	u64 kernel, kernel_at_peak; /* the second when all sites together held the most of that */
	u64 lost, lost_objects; /* of its live blocks, at the last scan for pointers */
	u64 misuses[NR_MISUSES];
	bool is_restored; /* from a checkpoint */
};

#define MIXED_SIZES UINT64_MAX

struct pool {
	u64 item_size; /* 0 before the first allocation; MIXED_SIZES if it has varied */
	u64 counter;
	bool is_counter;
};

struct oom_kill {
	u64 time, rss;
	u64 limit; /* of @cgroup */
	u32 pid;
	const char *name;
	const char *cgroup; /* from model_string(); empty if the whole machine ran out */
	/* The most in pipes, sockets or deleted files: the victim's, or the allocating process's. */
	struct {
		u32 pid; /* or 0 */
		enum mt_use use;
		u64 bytes, count;
	} holder;
	enum mt_evidence evidence;
	u64 reader_bytes; /* that the recording fxtread itself held in @cgroup */
};

/* Without its strings. */
struct oom_kill oom_kill_of(const struct mt_event *event);

/* The calls of one stack in one process that were refused memory. */
struct failure {
	u64 time; /* of the first; so are @limit and @mapped */
	u64 size; /* the largest */
	u64 count;
	u64 limit; /* on the address space; 0 if there is none, or it is not known */
	u64 mapped; /* as that limit counts; 0 if not known */
	u32 pid, stack;
	const char *name;
	bool is_mapping;
};

/* The first and the last reading of a cgroup's memory. */
struct cgroup_memory {
	const char *path; /* from model_string(); empty for the whole machine */
	struct mt_group first, last;
	u64 read_at; /* the time of @last */
};

/* Bucket N counts the blocks whose value has N bits. */
#define NR_BUCKETS 64

struct histograms {
	double sizes[NR_BUCKETS], lifetimes[NR_BUCKETS];
};

#define RECENT_FREES 4096

typedef VEC(char *) string_list;

/* For one who keeps indexes of processes and sites, which folding changes. */
struct renumbering {
	/* The arrays give the new index for each old one. */
	void (*apply)(struct renumbering *renumbering, const u32 *processes, const u32 *sites);
	struct renumbering *next; /* or NULL */
};

struct model {
	struct sink sink;
	struct recording recording;
	struct catalog catalog;

	VEC(struct process *) processes;
	struct map running; /* struct process * by pid */
	struct process *recent_process; /* the last one that model_process() found */

	VEC(struct site) sites;
	struct intern site_keys; /* a key's id is the site's index plus one */
	VEC(u32) recent_sites; /* for each stack, the id of the key last used with it, or 0 */

	VEC(struct pool) pools; /* indexed like the catalog's */

	u64 heap, peak_heap, peak_time, peak_epoch;
	u64 mapped;
	u64 unknown_frees; /* of addresses with no block, in processes traced from their start */
	u64 missed_frees; /* of blocks whose addresses were handed out again */
	struct histograms histograms;
	struct map ended_sizes; /* how many blocks of each size ended processes left */
	u64 recent_frees[RECENT_FREES]; /* hashes of address and process */

	VEC(struct oom_kill) oom_kills;
	u64 nr_oom_kills; /* with those that the list has dropped; a checkpoint has only the list */
	VEC(struct failure) failures;
	VEC(struct cgroup_memory) cgroups;
	struct map cgroup_positions; /* in @cgroups, plus one, by the pointer to the path */
	struct censuses censuses;
	/* Proportional shares of several processes: the last reading, and the highest. */
	struct books last_together, together;
	bool has_swapped, has_touched_mappings; /* at any scan */
	bool has_pointer_scan;

	struct intern string_ids;
	string_list strings; /* by id */

	struct map own_pids; /* by the spare ones that stand for them in a job */
	bool restores_part; /* the checkpoint at @restored_at is that of one trace of a job */
	u64 restored_at; /* the time of the checkpoint that the trace begins with, or 0 */
	u64 kept_peak_epoch; /* see details_keep_peaks() */
	u64 nr_entries_made; /* processes, threads and sites, ever */
	size_t nr_renumbered; /* slots for blocks, and ranges, that the last fold went through */
	struct renumbering *renumbering; /* or NULL */
	u32 folded_stack; /* the one that model_shrink() has made, or 0 */
	/* Set before the first event. All sites are the main threads', and keep their indexes. */
	bool ignores_threads;
	bool has_folded_threads;
	bool lacks_blocks; /* it is a snapshot, which has only totals */
};

struct model *model_create(void);
void model_free(struct model *model);

static inline bool is_complete(const struct model *model)
{
	return recording_is_complete(&model->recording);
}

/* The running process with @pid, or NULL. */
static inline struct process *model_process(struct model *model, u32 pid)
{
	if (unlikely(!model->recent_process || model->recent_process->pid != pid))
		model->recent_process = map_get_pointer(&model->running, pid);
	return model->recent_process;
}

/* Start to fetch the memory that heap calls will need, shortly before they are put. */
mt_inline void model_prefetch(const struct model *model, const struct mt_event *events,
			      size_t count)
{
	const struct process *process = model->recent_process;
	size_t i;

	if (!process || process->blocks.capacity <= CACHED_SLOTS)
		return;
	for (i = 0; i < count; i++)
		blocks_prefetch(&process->blocks, events[i].arg.heap.address);
}

/* How many recorded blocks of each size are live, or were when their process ended. To free. */
struct map count_live_sizes(const struct model *model);

/* Whether much of a reader's @bytes is its entries for live blocks, which --sample-bytes would spare. */
bool sampling_would_spare(const struct model *model, u64 bytes);

/* Put a free if it finds its block. Otherwise return false, for the caller to put it or not. */
bool model_put_known_free(struct model *model, const struct mt_event *event);
/* Whether a free would find its block. */
bool model_knows_block(struct model *model, const struct mt_event *free_event);
bool model_recently_freed(struct model *model, const struct mt_event *free_event);

static inline struct process *site_process(const struct model *model, const struct site *site)
{
	return model->processes.at[site->key.process];
}

/* What the site held when the heap was at its highest. */
u64 site_peak(const struct model *model, const struct site *site);
double site_peak_objects(const struct model *model, const struct site *site);
/* What it held when its own process's heap was at its highest. */
u64 site_own_peak(const struct model *model, const struct site *site);

static inline bool stands_for_kernel(const struct process *process)
{
	return (process->origin.pid ?: process->pid) == KERNEL_PID;
}

/* The pid that its own machine knows it by. */
static inline u32 shown_pid(const struct process *process)
{
	if (stands_for_kernel(process))
		return 0;
	return process->origin.pid ?: process->pid;
}

/* The same for any pid of the job. */
static inline u32 own_pid_of(const struct model *model, u32 pid)
{
	return map_get(&model->own_pids, pid) ?: pid;
}

/* Whether its host is another than the one that the recording names. */
static inline bool is_elsewhere(const struct model *model, const struct process *process)
{
	return *process->origin.host && strcmp(process->origin.host, model->recording.host) != 0;
}

/* The process that had @pid at @time, or NULL. */
const struct process *process_at(const struct model *model, u32 pid, u64 time);

/* NULL if it has had no reading. */
const struct cgroup_memory *model_cgroup(const struct model *model, const char *path);
const char *thread_name(const struct process *process, u32 tid);

/* Whether @process owns an address space that still exists. */
static inline bool has_live_space(const struct process *process)
{
	return process->users > 0;
}

/* The time of day at @time, which is by the recording's clock. */
static inline u64 wall_time_at(const struct model *model, u64 time)
{
	return model->recording.wall_time + time_since_start(&model->recording, time);
}

/* Whether it exited of its own accord. Any other process has had no chance to free its blocks. */
static inline bool ran_to_its_end(const struct process *process)
{
	return process->state == PROCESS_EXITED && WIFEXITED(process->status);
}

/* Whether it may have lost blocks that no scan for pointers has seen. An exec drops them all. */
static inline bool lacks_scan(const struct process *process)
{
	if (!process->heap || process->state == PROCESS_REPLACED)
		return false;
	return process->state == PROCESS_RUNNING ? !process->reach.time : !process->reach.is_last;
}

/* Of those; 0 unless the recording was to scan them. */
u64 count_unscanned(const struct model *model);

static inline bool all_were_scanned(const struct model *model)
{
	return model->has_pointer_scan && !count_unscanned(model);
}

/* Whether what it has freed since its peak is more than its final clean-up. */
static inline bool went_on_after_peak(const struct process *process)
{
	bool was_ended = process->state == PROCESS_EXITED && !ran_to_its_end(process);

	return process->state == PROCESS_RUNNING || was_ended ||
	       process->calls / 2 > process->calls_at_peak;
}

/*
 * How much of what @books call retained or unexplained may be the heap of the process's peak:
 * freed since, or allocated so shortly before the scan that the model did not have it yet.
 */
static inline u64 peak_heap_unseen(const struct process *process, const struct books *books)
{
	const u64 *parts = books->parts;
	u64 missing = less(process->peak_heap, books->known_heap);

	return min(missing, parts[MT_PART_RETAINED] + parts[MT_PART_OTHER]);
}

static inline u64 rss_total(const struct rss *rss)
{
	return rss->anonymous + rss->file + rss->shared;
}

/* What counts as growth: a page that moves to swap is still the process's. */
static inline u64 rss_and_swap(const struct rss *rss)
{
	return rss_total(rss) + rss->swap;
}

#endif
