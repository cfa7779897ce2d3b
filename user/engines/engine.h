/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * An engine gets records out of the traced processes and into rings. The rest
 * of the reader uses one through this header alone, and never asks which it is.
 *
 *	create, (the command is forked), open, (the drain thread starts), start,
 *	(records flow), stop, (the rings are emptied), finish, close
 *
 * An engine lasts until the reader exits, so it frees nothing.
 */
#ifndef ENGINES_ENGINE_H
#define ENGINES_ENGINE_H

#include "base/event.h"
#include "base/map.h"
#include "engines/pools.h"
#include "symbols/cfi.h"

#include <memtrace/device.h>
#include <memtrace/maps.h>

struct engine_settings {
	const char *device;

	/* The target. With none of these three, it is the whole machine. */
	char **command;
	pid_list pids;
	const struct cgroup_target *cgroup;

	const char *user; /* who runs the command, or NULL */
	bool heap, kernel;
	struct pools pools;
	double max_overhead; /* 0 for no limit */
	u64 ring_bytes; /* 0 for the engine's default */
	u64 cpu_period, fault_period, sample_bytes;
	u64 kernel_sample_bytes; /* 0 for the engine's default */
};

static inline bool traces_machine(const struct engine_settings *settings)
{
	return !settings->command && !settings->pids.count && !settings->cgroup;
}

/* memtrace/device.h has the layout and the barriers. */
struct engine_ring {
	const struct mt_ring_head *head;
	struct mt_ring_tail *tail;
	const u8 *data;
	u64 size;
	bool wait_for_writer; /* a record that is being written may have to precede later ones */
};

/* What the reader has made of the records so far. */
struct engine_progress {
	u64 started;
	u64 until; /* all records up to this time have been handled */
	const struct map *running; /* its keys are the pids with no exit record yet */
	bool saw_process;
	bool none_alive; /* /proc had none of @running at the last look */
	u64 cpu_time; /* of the traced processes, from their samples */
};

typedef VEC(struct mt_open_file) open_file_list;

struct engine {
	const struct engine_ops *ops;
	const struct engine_settings *settings;

	/* Set by the caller before start(): where notices go, and their time. */
	struct sink *notices;
	/* For maintain(): it takes a record at once. A code record of no size only loads its object. */
	struct sink *records;
	const u64 *now;

	/* Set by open(). */
	VEC(struct engine_ring) rings; /* then the drain thread's, and wait() may add to them */
	const char *limitation; /* a notice for the start of the trace, or NULL */
	u64 address_space; /* that it takes in a small process, and adds to the limit on that */
	bool misses_kills; /* it writes no record of an OOM kill */
	bool has_coarse_times; /* as MT_TRACE_COARSE means it */
	bool writes_exec_before_code; /* otherwise code.image tells one program from the next */
	bool hooks_functions; /* so that its frames stand for none of the program's */
	bool writes_after_exit; /* threads run on for a moment after their process's exit record */

	u64 kernel_sample_bytes; /* set by start(), if the kernel's memory is recorded */

	bool scans_exits; /* set by the caller before the drain thread starts */
	_Atomic bool is_loading; /* the main thread sets it while it prepares an object */
	/* These may change in maintain(). */
	bool records_heap;
	bool needs_files; /* heap calls in a file that cannot be read go unseen */
	bool has_failed; /* to attach, and has said why */
	double slowdown; /* 0.05 is 5%; 0 if not known */
};

struct engine_ops {
	const char *name; /* for --engine */
	bool needs_command, needs_target;
	bool uses_probes; /* which can be left out, and taken out */
	bool takes_pools, records_kernel;

	/* May set the environment, which the command inherits. */
	struct engine *(*create)(const struct engine_settings *settings);
	int (*open)(struct engine *engine);
	/* @command_pid has yet to exec. It is 0 if there is no command. */
	int (*start)(struct engine *engine, u32 command_pid);
	void (*stop)(struct engine *engine);
	/* Give notice of what never happened and should have. */
	void (*finish)(struct engine *engine, bool command_ran);
	void (*close)(struct engine *engine, bool command_is_running);

	/* For any thread. Gives the rings' clock and the losses so far, as MT_IOC_BEAT does. */
	void (*beat)(struct engine *engine, struct mt_beat *beat);
	/* For the drain thread: sleep until a ring needs emptying, or until wake(). */
	void (*wait)(struct engine *engine, int milliseconds);
	/* Safe in a signal handler. */
	void (*wake)(struct engine *engine);

	/*
	 * Remove the records that are meant for the engine itself. Remove, and add to
	 * @nr_refused, those that later stages could not take safely. Returns how many are left.
	 */
	size_t (*filter)(struct engine *engine, struct mt_event *events, size_t count,
			 u64 *nr_refused);
	/* Let go of every process whose hold record is no later than @time. */
	void (*resume)(struct engine *engine, u64 time);

	/* @object is an id from a code record of @pid. Returns NULL and an errno, quietly. */
	struct binary *(*open_object)(struct engine *engine, u32 object, u32 pid);
	/* Whether processes are held until load_object(), which then must not be put off. */
	bool (*waits_for_object)(struct engine *engine, u32 object);
	/* Whether its rows must also serve walks that start from samples. */
	bool (*samples_object)(struct engine *engine, u32 object);
	/* Hand over the unwind rows, and place any probes. Returns whether malloc is probed. */
	bool (*load_object)(struct engine *engine, u32 object, struct binary *binary,
			    const struct unwind_table *table);
	/* Returns false if it must stay. Otherwise its id may come to name another file. */
	bool (*forget_object)(struct engine *engine, u32 object, u64 unmapped_since);

	/* Optional. Replace a copied breakpoint where the kernel will not let the reader do so. */
	bool (*unbreak)(struct engine *engine, u32 pid, u64 address, const u8 *original);

	/* Add the process's descriptors that have memory. Returns false if the engine cannot tell. */
	bool (*list_files)(struct engine *engine, u32 pid, open_file_list *files);

	/* Whether the engine put this into a traced process. */
	bool (*owns_mapping)(struct engine *engine, const struct mt_maps_line *line);

	/* These three are called between batches of records. */
	void (*maintain)(struct engine *engine, const struct engine_progress *progress);
	/* The running processes that have ended with no exit record. The caller frees the list. */
	pid_list (*find_vanished)(struct engine *engine, const struct engine_progress *progress);
	/* Asked only of targets that can end, and after any command has. */
	bool (*targets_are_gone)(struct engine *engine, const struct engine_progress *progress);
};

/* NULL gives the default. Returns NULL, quietly, for an unknown name. */
const struct engine_ops *engine_named(const char *name);

/* Whether this process may open the module's device, and its kprobes would fire. */
bool module_is_usable(void);

/* Why Yama keeps this process from tracing another, with the cure; or NULL. */
const char *yamas_obstacle(bool is_descendant);

/* The file that has turned kprobes off, or NULL. They can then be registered, but never fire. */
const char *switch_against_kprobes(void);

/* By the rings' clock, which a time namespace does not shift. */
u64 engine_time(struct engine *engine);

/* A notice about one file or program. Its gap does not make a whole-machine trace incomplete. */
void engine_notice(struct engine *engine, bool is_gap, const char *pattern, ...) printf_like(3);

void tell_of_unread_python(struct engine *engine, const struct binary *binary, const char *reason);

/* For "fxtread doctor": what the loaded module serves. Returns -1 and an errno, quietly. */
int module_interface_versions(struct mt_version *versions);

#endif
