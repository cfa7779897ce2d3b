/* SPDX-License-Identifier: GPL-2.0-or-later OR MIT */
/*
 * The records of rings and trace files. docs/trace-format.md gives each field's meaning.
 *
 * Released traces depend on the number of each record and on the position of
 * each field: add at the end, and never reorder.
 */
#ifndef MEMTRACE_SCHEMA_H
#define MEMTRACE_SCHEMA_H

#include <memtrace/fxt.h>

#define MT_SCHEMA_VERSION 1
#define MT_MAX_ARGS 10
#define MT_MAX_TEXTS 3
#define MT_MAX_FRAMES 256
#define MT_MAX_KERNEL_FRAMES 40
#define MT_MAX_NAME_BYTES 127 /* of an annotation */
/* An event's header, time, pid and tid, and a counter's id. */
#define MT_FRAMING_WORDS 5
/* The most that a record takes apart from its texts: those have a header and padding each. */
#define MT_FIXED_BYTES \
	(sizeof(__u64) * (MT_FRAMING_WORDS + FXT_NUMBER_WORDS * MT_MAX_ARGS + 2 * MT_MAX_TEXTS))

enum mt_type {
	MT_MALLOC = 1,
	MT_CALLOC,
	MT_ALIGNED,
	MT_REALLOC,
	MT_FREE,
	MT_MMAP,
	MT_MUNMAP,
	MT_MREMAP,
	MT_BRK,
	MT_CPU,
	MT_FAULT,
	/* In the order of annotate.h's kinds. */
	MT_ITEM_ALLOC,
	MT_ITEM_RELEASE,
	MT_ARENA_RESET,
	MT_COUNTED,
	MT_FORK,
	MT_EXEC,
	MT_EXIT,
	MT_ATTACH,
	MT_NAME,
	MT_CODE,
	MT_LOST,
	MT_OOM,
	/* Only in rings. */
	MT_RELEASING,
	MT_UNMAPPING,
	MT_RAW_STACK,
	MT_STACK_COPY,
	MT_HOLD,
	/* Only in files. */
	MT_TRACE,
	MT_END,
	MT_CHECKSUM,
	MT_NOTICE,
	MT_OBJECT,
	MT_FUNCTION,
	MT_LOCATION,
	MT_STACK,
	MT_TOTALS,
	MT_POOL,
	MT_RSS,
	MT_RESIDENT,
	MT_BREAKDOWN,
	MT_IDENTITY,
	MT_GROUP,
	/* Only in checkpoints. */
	MT_SAVED_TOTALS,
	MT_SAVED_POOL,
	MT_SAVED_SITES,
	MT_SAVED_PROCESS,
	/* Only in files. */
	MT_BOOKS,
	MT_PAGED,
	MT_FAILED,
	/* Only in rings: what a program does to one of its allocator's separate heaps. */
	MT_HEAP_DESTROY, /* frees all of its blocks */
	MT_HEAP_DELETE, /* its blocks live on */
	MT_HEAP_DEFAULT, /* it takes the thread's calls that name no heap */
	/* Only in files. */
	MT_FOLD,
	MT_ORIGIN,
	MT_MANAGED,
	MT_RENAME,
	/* Only in rings. */
	MT_PYTHON_CODE,
	MT_PYTHON_STACK,
	/* Only in traces without events. */
	MT_PACKED,
	MT_LEVELS,
	MT_MOMENT,
	MT_SAVED_PEAKS,
	MT_SAVED_READING,
	MT_SAVED_SIZES,
	/* Only in files. */
	MT_OWNER,
	MT_CENSUS,
	MT_KERNEL_LEVELS,
	/* Only in rings. */
	MT_KERNEL_ALLOC,
	MT_KERNEL_FREE,
	MT_KERNEL_FRAME,
	MT_KERNEL_MODULE,
	/* Only in files. */
	MT_POINTER_SCAN,
	MT_LOST_GROUP,
	MT_HOLDER,
	MT_NR_TYPES,
};

enum mt_loss {
	MT_LOSS_HEAP,
	MT_LOSS_MAPPING,
	MT_LOSS_SAMPLE,
	MT_LOSS_OTHER, /* process and code records, and the first halves of calls */
	MT_LOSS_HOLD, /* a process ran on before its probes were in place */
	MT_NR_LOSSES,
};

/* Values of levels.kind. */
enum mt_level { MT_LEVEL_LIVE, MT_LEVEL_MAPPED, MT_LEVEL_FAULTS };

enum mt_hold_reason {
	MT_HOLD_CODE,
	MT_HOLD_EXIT, /* or, with hold.status set, a failed allocation, which may lead to one */
	/* The rest are the agent's reports of an exec, and hold nothing up. */
	MT_HOLD_EXPECTED, /* it is about to happen */
	MT_HOLD_ARRIVED, /* the new program has an agent, or there was no exec after all */
	MT_HOLD_SPAWNED, /* as EXPECTED, but from the parent, and so perhaps after ARRIVED */
	MT_HOLD_REAPED, /* from the parent: it has exited, and was not killed */
	MT_HOLD_CANCELLED, /* from the parent: another process has ended it, with hold.status */
	MT_HOLD_HOOKS, /* new code needs hooks; hold.status is the request's ticket */
	MT_HOLD_IDENTITY, /* likewise, from a child in a new namespace, whose pid there is hold.pid */
};

/* A code.image from a source that cannot count execs. */
#define MT_SAME_IMAGE (~0ULL)

/* Values of code.object that name no file. Files count on from MT_FIRST_OBJECT. */
enum { MT_OBJECT_NONE, MT_OBJECT_UPROBES, MT_OBJECT_VDSO, MT_FIRST_OBJECT };

/*
 * In a ring, a stack is a slot that an earlier record has filled. Rings share
 * no slots, because a merge puts other rings' records between the two.
 */
#define MT_STACK_SLOTS 32768
#define MT_FIRST_STACK_ID(ring) (((ring) + 1ULL) * MT_STACK_SLOTS) /* for MT_RAW_STACK */
#define MT_COPY_SLOT(ring) ((ring) + 1) /* for MT_STACK_COPY */

/* Bits of trace.flags. */
#define MT_TRACE_HEAP (1U << 0)
#define MT_TRACE_MACHINE (1U << 1)
#define MT_TRACE_IDLE_UNUSED (1U << 2) /* idle pages were neither read nor written */
#define MT_TRACE_IDLE_UNWRITTEN (1U << 3)
#define MT_TRACE_COARSE (1U << 4) /* the times of heap calls are rounded down to a tick */
/* From a CodSpeed artifact: no pages were read, and calls were recorded only during benchmarks. */
#define MT_TRACE_ARTIFACT (1U << 5)
#define MT_TRACE_INTERIM (1U << 6) /* a snapshot, after which the recording went on */
#define MT_TRACE_NO_EVENTS (1U << 7) /* of a job, for one of its traces at least */
#define MT_TRACE_MERGED (1U << 8) /* with that: its moments are those of a job's traces */
#define MT_TRACE_FINDS_LOST (1U << 9) /* its processes were to be scanned for pointers */
/* In nanoseconds. Once calls are in order, their exact times are most of what compressing costs. */
#define MT_COARSE_TICK 16384ULL

/* Of what the kernel charges to a process. They are in the order of their records' arguments. */
enum mt_part {
	MT_PART_HEAP,
	MT_PART_RETAINED,
	MT_PART_MAPPINGS,
	MT_PART_STACKS,
	MT_PART_FILE,
	MT_PART_SHARED,
	MT_PART_OLDER,
	MT_PART_OTHER,
	MT_PART_TRIMMABLE, /* of the retained part, and so not added to the others */
	MT_NR_BREAKDOWN_PARTS,
	/* These are in a books record. */
	MT_PART_STATIC = MT_NR_BREAKDOWN_PARTS,
	MT_PART_LAZY_FREE,
	MT_PART_HUGETLB,
	MT_PART_TRACER,
	MT_PART_SWAP,
	MT_PART_PAGE_TABLES,
	MT_PART_SWAPPED_HEAP, /* of the swap part, and so not added to the others */
	MT_NR_BOOKS_PARTS,
	/* These are in a managed record, and a breakdown record counts them among the mappings. */
	MT_PART_ARENAS = MT_NR_BOOKS_PARTS,
	MT_PART_COLLECTED,
	MT_NR_PARTS,
};

/* Of a machine's or a cgroup's memory, in the order of census.uses. Add at the end. */
enum mt_use {
	MT_USE_PROCESSES, /* their anonymous memory */
	MT_USE_CACHE,
	MT_USE_LOCKED, /* page cache that cannot be dropped */
	MT_USE_SHARED,
	MT_USE_HUGETLB,
	MT_USE_SLAB,
	MT_USE_RECLAIMABLE, /* slab */
	MT_USE_PAGE_TABLES,
	MT_USE_STACKS,
	MT_USE_PIPES,
	MT_USE_SOCKETS,
	MT_USE_VMALLOC,
	MT_USE_ZSWAP,
	MT_USE_REST,
	MT_USE_FREE,
	MT_USE_SWAP, /* not in RAM, and so not added to the others */
	MT_NR_USES,
};

/* Values of oom.evidence. Without the module, oom.rss is the last reading. */
enum mt_evidence {
	MT_KILL_SEEN, /* by the module */
	MT_KILL_COUNTED, /* by its cgroup, as the process died of SIGKILL */
	MT_KILL_PROBABLE, /* its signal was not seen, or only the machine has counted a kill */
};

/* Values of owner.kind. */
enum mt_owner_kind {
	MT_OWNER_PROCESS,
	MT_OWNER_USER,
	MT_OWNER_JOB,
	MT_OWNER_SERVICE,
	MT_OWNER_CACHE, /* of the slab */
	MT_OWNER_CALLER, /* of vmalloc */
	MT_OWNER_FILES, /* under one directory of a tmpfs; it is named for the largest */
	MT_OWNER_DELETED, /* or memfds, or shared mappings of no file */
	MT_OWNER_SEGMENTS,
	MT_OWNER_ORPHANS, /* segments that nothing is attached to */
	MT_OWNER_UNUSED, /* of the hugetlb pool */
	MT_OWNER_READER, /* the fxtread that took the census */
	MT_NR_OWNER_KINDS,
};

/* Values of holder.kind. The first three have a name. */
enum mt_holder_kind {
	MT_HOLDER_VARIABLE,
	MT_HOLDER_THREAD_LOCAL,
	MT_HOLDER_LOCAL,
	MT_HOLDER_FRAME, /* the rest of a function's stack and registers */
	MT_HOLDER_THREADS, /* the rest of all stacks, registers and thread-local data */
	MT_HOLDER_EPOLL,
	MT_HOLDER_MAPPINGS,
	MT_HOLDER_ARENAS, /* Python's */
	MT_HOLDER_COLLECTED,
	MT_HOLDER_OLDER, /* than the recording or the fork */
	MT_HOLDER_UNSEEN, /* blocks that were not sampled, or not yet recorded */
	MT_HOLDER_RUNTIME, /* the loader, or an allocator */
	MT_NR_HOLDER_KINDS,
};

/* In map.flags, above mmap's own: the call was shmat, or shmdt, which gives no size. */
#define MT_MAP_SEGMENT (1ULL << 32)
/* MREMAP_DONTUNMAP, which headers from before Linux 5.7 lack. */
#define MT_MREMAP_DONTUNMAP 4

/* An exit.status, where nothing saw the process end. */
#define MT_STATUS_UNKNOWN 0xffffffffU

/* A record that has a stack has it first. */
union mt_args {
	__u64 word[MT_MAX_ARGS];
	__u64 stack;
	struct mt_heap_call {
		__u64 stack, address, size, old, pool, nested, caller, age, heap;
	} heap;
	struct {
		__u64 stack, size, count, age, is_mapping, limit, mapped;
	} failed;
	struct mt_map_call {
		__u64 stack, address, size, old, old_size, prot, flags, fd, offset, error;
	} map;
	struct {
		__u64 stack, address;
	} sample;
	struct {
		__u64 stack, address, size, count, pool;
	} item;
	struct {
		__u64 parent, shares_memory;
	} fork;
	struct {
		__u64 peak_rss;
	} exec;
	struct {
		__u64 status, peak_rss, oom_killed, oom_ruled_out;
	} exit;
	struct mt_code {
		__u64 address, size, offset, object, image, copied;
	} code;
	__u64 lost[MT_NR_LOSSES];
	struct {
		__u64 id, cut;
	} frames;
	struct {
		__u64 id, ip, sp, bp, bx, interrupted;
	} copy;
	struct mt_python_code {
		__u64 ring, key, version, first_line, name_width, file_width, table_size, position,
			is_last;
	} python_code;
	struct {
		__u64 ring, id, native, cut;
	} python_stack;
	struct {
		__u64 reason, pid, status;
	} hold;
	struct {
		__u64 schema, wall_time, flags, cpu_period, fault_period, sample_bytes, idle_time;
		__u64 kernel_sample_bytes;
		__u64 machine,
			page_bytes; /* ELF's number for the CPU. Zeros mean x86-64 and 4 KiB */
	} trace;
	struct {
		__u64 sum;
	} checksum;
	struct {
		__u64 incomplete, unless_unpacked, unless_recording;
	} notice;
	struct {
		__u64 id, start, size, offset;
	} object;
	struct {
		__u64 id, line, is_bare;
	} function;
	struct {
		__u64 id, object, address;
	} location;
	struct {
		__u64 heap, mapped;
	} totals;
	struct {
		__u64 id;
	} pool;
	struct {
		__u64 anonymous, file, shared, swap;
	} rss;
	struct {
		__u64 continued;
	} resident;
	__u64 parts[MT_NR_BREAKDOWN_PARTS];
	struct {
		__u64 parts[MT_NR_BOOKS_PARTS - MT_NR_BREAKDOWN_PARTS];
		__u64 charged, proportional, processes;
	} books;
	struct {
		__u64 arenas, collected;
	} managed;
	struct {
		__u64 limit, rss, holder, held_use, held_bytes, held_count, has_uid, uid;
		__u64 evidence, reader_bytes;
	} oom;
	struct {
		__u64 uid;
	} identity;
	struct {
		__u64 has_rank, rank, pid, is_last;
	} origin;
	struct mt_group {
		__u64 used, limit, anonymous, file, shared, slab, swap;
	} group;
	struct {
		__u64 peak_heap, peak_time, unknown_frees, missed_frees, has_blocks, adds, is_part;
	} saved_totals;
	struct {
		__u64 id, item_size, counter, is_counter;
	} saved_pool;
	struct {
		__u64 words_each;
	} saved_sites;
	struct {
		__u64 started, ended, state, status, flags, peak_rss, earlier_peak_rss, peak_heap,
			older_frees, count;
	} saved_process;
	struct {
		__u64 is_last;
	} packed;
	struct {
		__u64 kind;
	} levels;
	struct {
		__u64 is_oom_kill;
	} moment;
	struct {
		__u64 stack, largest_mapping, calls, calls_at_peak, arenas, peak_time, seen_from,
			seen_until;
	} saved_peaks;
	struct {
		__u64 time, known_heap, known_peak, is_peak;
	} saved_reading;
	struct {
		__u64 use, kind, key, bytes, count, processes, pid;
	} owner;
	struct {
		__u64 age, limit;
	} census;
	struct {
		__u64 stack, id, bytes, is_page, probes_vmalloc;
	} kernel;
	struct {
		__u64 continued, is_last, is_partial, age, bytes, blocks, took, paused, unread;
	} pointer_scan;
	struct {
		__u64 stack, origin, bytes, blocks, has_many, reaches_many;
	} lost_group;
	struct {
		__u64 kind, bytes, blocks, sharers;
	} holder;
};

/* Counted bytes, with no terminator and in no particular encoding. */
struct mt_text {
	const void *data;
	size_t size;
};

/* Where each text of a record is in mt_event.text[]. */
enum mt_text_position {
	/* Of a process, a thread, an OOM victim, an annotation, a pool or a function. */
	MT_TEXT_NAME = 0,
	MT_TEXT_EXEC_PATH = 1,
	MT_TEXT_OOM_CGROUP = 1,
	MT_TEXT_FUNCTION_SYMBOL = 1,
	MT_TEXT_FUNCTION_FILE = 2,

	MT_TEXT_ADDRESSES = 0, /* of raw_stack and stack_copy */
	MT_TEXT_COPY_BYTES = 1,
	MT_TEXT_COPY_STATE = 2,
	MT_TEXT_HOLD_PATH = 0,
	MT_TEXT_PYTHON_FILE = 1,
	MT_TEXT_PYTHON_LINES = 2,
	MT_TEXT_PYTHON_FRAMES = 0,

	MT_TEXT_TRACE_HOST = 0,
	MT_TEXT_TRACE_KERNEL = 1,
	MT_TEXT_TRACE_COMMAND = 2,
	MT_TEXT_NOTICE = 0,
	MT_TEXT_OBJECT_PATH = 0,
	MT_TEXT_OBJECT_BUILD_ID = 1,
	MT_TEXT_OBJECT_LINK = 2,
	MT_TEXT_LOCATION_LINES = 0,
	MT_TEXT_STACK_LOCATIONS = 0,
	MT_TEXT_STACK_ALLOCATOR = 1,
	MT_TEXT_SITES = 0, /* of every record that has a list of them */
	MT_TEXT_IDENTITY_USER = 0,
	MT_TEXT_IDENTITY_CGROUP = 1,
	MT_TEXT_ORIGIN_HOST = 0,
	MT_TEXT_GROUP_CGROUP = 0,
	MT_TEXT_SAVED_HISTOGRAMS = 0,
	MT_TEXT_SAVED_PATH = 0,
	MT_TEXT_FOLD_THREADS = 0,
	MT_TEXT_PACKED_BYTES = 0,
	MT_TEXT_SAVED_SIZES = 0,
	MT_TEXT_OWNER_USER = 1,
	MT_TEXT_OWNER_CGROUP = 2,
	MT_TEXT_CENSUS_USES = 0,
	MT_TEXT_CENSUS_CGROUP = 1,
	MT_TEXT_KERNEL_FRAMES = 0,
	MT_TEXT_MODULE_PATH = 1,
	MT_TEXT_LOST_REACHERS = 0,
	MT_TEXT_HOLDER_NAME = 1,
	MT_TEXT_HOLDER_DETAIL = 2,
};

struct mt_event {
	enum mt_type type;
	__u32 pid, tid;
	__u64 time;
	union mt_args arg;
	struct mt_text text[MT_MAX_TEXTS];
};

/* Timeline viewers show instants and counters, and pass over blobs. */
enum mt_form { MT_INSTANT, MT_COUNTER, MT_BLOB };

struct mt_layout {
	const char *name;
	__u8 form;
	__u8 nr_args, nr_texts;
	__u16 always; /* a bit for each argument that is written even when zero */
	__u16 pointers; /* a bit for each that is an address */
	const char *args[MT_MAX_ARGS];
	const char *texts[MT_MAX_TEXTS];
};

/* clang-format off */
#define MT_BIT(field) (1U << offsetof(union mt_args, field) / sizeof(__u64))
#define MT_COUNT(...) (sizeof((const char *[]){ __VA_ARGS__ }) / sizeof(const char *))
#define MT_ARGS(...) .nr_args = MT_COUNT(__VA_ARGS__), .args = { __VA_ARGS__ }
#define MT_TEXTS(...) .nr_texts = MT_COUNT(__VA_ARGS__), .texts = { __VA_ARGS__ }
#define MT_HEAP_CALL \
	.pointers = MT_BIT(heap.address) | MT_BIT(heap.old) | MT_BIT(heap.caller), \
	MT_ARGS("stack", "address", "size", "old", "pool", "nested", "caller", "age", "heap")
#define MT_MAP_CALL \
	.pointers = MT_BIT(map.address) | MT_BIT(map.old), \
	MT_ARGS("stack", "address", "size", "old", "old_size", "prot", "flags", "fd", "offset", "error")
#define MT_ANNOTATION \
	.pointers = MT_BIT(item.address), \
	MT_ARGS("stack", "address", "size", "count", "pool"), MT_TEXTS("name")

static const struct mt_layout mt_layouts[MT_NR_TYPES] = {
	[MT_MALLOC]	= { .name = "malloc", MT_HEAP_CALL,
			    .always = MT_BIT(heap.address) | MT_BIT(heap.size) },
	[MT_CALLOC]	= { .name = "calloc", MT_HEAP_CALL,
			    .always = MT_BIT(heap.address) | MT_BIT(heap.size) },
	[MT_ALIGNED]	= { .name = "memalign", MT_HEAP_CALL,
			    .always = MT_BIT(heap.address) | MT_BIT(heap.size) },
	[MT_REALLOC]	= { .name = "realloc", MT_HEAP_CALL,
			    .always = MT_BIT(heap.address) | MT_BIT(heap.size) | MT_BIT(heap.old) },
	[MT_FREE]	= { .name = "free", MT_HEAP_CALL,
			    .always = MT_BIT(heap.address) },
	[MT_MMAP]	= { .name = "mmap", MT_MAP_CALL,
			    .always = MT_BIT(map.address) | MT_BIT(map.size) | MT_BIT(map.prot) |
				      MT_BIT(map.flags) },
	[MT_MUNMAP]	= { .name = "munmap", MT_MAP_CALL,
			    .always = MT_BIT(map.address) | MT_BIT(map.size) },
	[MT_MREMAP]	= { .name = "mremap", MT_MAP_CALL,
			    .always = MT_BIT(map.address) | MT_BIT(map.size) | MT_BIT(map.old) |
				      MT_BIT(map.old_size) | MT_BIT(map.flags) },
	[MT_BRK]	= { .name = "brk", MT_MAP_CALL,
			    .always = MT_BIT(map.address) | MT_BIT(map.old) },
	[MT_CPU]	= { .name = "cpu", MT_ARGS("stack") },
	[MT_FAULT]	= { .name = "page_fault",
			    MT_ARGS("stack", "address"),
			    .always = MT_BIT(sample.address),
			    .pointers = MT_BIT(sample.address) },
	[MT_ITEM_ALLOC]	= { .name = "item_alloc", MT_ANNOTATION,
			    .always = MT_BIT(item.address) | MT_BIT(item.size) |
				      MT_BIT(item.count) },
	[MT_ITEM_RELEASE] = { .name = "item_release", MT_ANNOTATION,
			    .always = MT_BIT(item.address) | MT_BIT(item.size) |
				      MT_BIT(item.count) },
	[MT_ARENA_RESET] = { .name = "arena_reset", MT_ANNOTATION,
			    .always = MT_BIT(item.address) | MT_BIT(item.size) },
	[MT_COUNTED]	= { .name = "count", MT_ANNOTATION,
			    .always = MT_BIT(item.count) },
	[MT_FORK]	= { .name = "fork", MT_ARGS("parent", "shares_memory"),
			    MT_TEXTS("name"),
			    .always = MT_BIT(fork.parent) },
	[MT_EXEC]	= { .name = "exec", MT_ARGS("peak_rss"), MT_TEXTS("name", "path") },
	[MT_EXIT]	= { .name = "exit",
			    MT_ARGS("status", "peak_rss", "oom_killed", "oom_ruled_out"),
			    .always = MT_BIT(exit.status) },
	[MT_ATTACH]	= { .name = "attach", MT_ARGS("parent"), MT_TEXTS("name"),
			    .always = MT_BIT(fork.parent) },
	[MT_NAME]	= { .name = "thread_name", MT_TEXTS("name") },
	[MT_CODE]	= { .name = "code", .form = MT_BLOB,
			    MT_ARGS("address", "size", "offset", "object", "image", "copied"),
			    .pointers = MT_BIT(code.address) },
	[MT_LOST]	= { .name = "lost", MT_ARGS("heap", "mapping", "samples", "other", "holds") },
	[MT_OOM]	= { .name = "oom_kill",
			    MT_ARGS("limit", "rss", "holder", "held_use", "held_bytes", "held_count",
				    "has_uid", "uid", "evidence", "reader_bytes"),
			    MT_TEXTS("name", "cgroup"),
			    .always = MT_BIT(oom.rss) },
	[MT_RELEASING]	= { .name = "releasing", MT_HEAP_CALL,
			    .always = MT_BIT(heap.address) },
	[MT_UNMAPPING]	= { .name = "unmapping", MT_MAP_CALL,
			    .always = MT_BIT(map.address) | MT_BIT(map.size) },
	[MT_RAW_STACK]	= { .name = "raw_stack", .form = MT_BLOB, MT_ARGS("id", "cut"),
			    MT_TEXTS("addresses") },
	[MT_STACK_COPY]	= { .name = "stack_copy", .form = MT_BLOB,
			    MT_ARGS("id", "ip", "sp", "bp", "bx", "interrupted"),
			    MT_TEXTS("addresses", "bytes", "state") },
	[MT_HOLD]	= { .name = "hold", MT_ARGS("reason", "pid", "status"), MT_TEXTS("path") },
	[MT_TRACE]	= { .name = "trace",
			    MT_ARGS("schema", "wall_time", "flags", "cpu_period", "fault_period",
				    "sample_bytes", "idle_time", "kernel_sample_bytes", "machine",
				    "page_bytes"),
			    MT_TEXTS("host", "kernel", "command"),
			    .always = MT_BIT(trace.schema) | MT_BIT(trace.wall_time) |
				      MT_BIT(trace.flags) },
	[MT_END]	= { .name = "end", .form = MT_BLOB },
	[MT_CHECKSUM]	= { .name = "checksum", .form = MT_BLOB, MT_ARGS("sum"),
			    .pointers = MT_BIT(checksum.sum) },
	[MT_NOTICE]	= { .name = "notice",
			    MT_ARGS("incomplete", "unless_unpacked", "unless_recording"),
			    MT_TEXTS("text") },
	[MT_OBJECT]	= { .name = "object", .form = MT_BLOB,
			    MT_ARGS("id", "start", "size", "offset"),
			    MT_TEXTS("path", "build_id", "link"),
			    .pointers = MT_BIT(object.start) },
	[MT_FUNCTION]	= { .name = "function", .form = MT_BLOB,
			    MT_ARGS("id", "line", "is_bare"),
			    MT_TEXTS("name", "symbol", "file") },
	[MT_LOCATION]	= { .name = "location", .form = MT_BLOB,
			    MT_ARGS("id", "object", "address"), MT_TEXTS("lines"),
			    .pointers = MT_BIT(location.address) },
	[MT_STACK]	= { .name = "stack", .form = MT_BLOB, MT_ARGS("id", "cut"),
			    MT_TEXTS("locations", "allocator") },
	[MT_TOTALS]	= { .name = "memory", .form = MT_COUNTER,
			    MT_ARGS("heap", "mapped"),
			    .always = MT_BIT(totals.heap) | MT_BIT(totals.mapped) },
	[MT_POOL]	= { .name = "pool", .form = MT_BLOB, MT_ARGS("id"), MT_TEXTS("name") },
	[MT_RSS]	= { .name = "rss", .form = MT_COUNTER,
			    MT_ARGS("anonymous", "file", "shared", "swap"),
			    .always = MT_BIT(rss.anonymous) | MT_BIT(rss.file) | MT_BIT(rss.shared) |
				      MT_BIT(rss.swap) },
	[MT_RESIDENT]	= { .name = "resident", .form = MT_BLOB, MT_ARGS("continued"),
			    MT_TEXTS("sites") },
	[MT_BREAKDOWN]	= { .name = "breakdown", .form = MT_BLOB,
			    MT_ARGS("heap", "retained", "mappings", "stacks", "file", "shared",
				    "older", "other", "trimmable") },
	[MT_IDENTITY]	= { .name = "identity", .form = MT_BLOB, MT_ARGS("uid"),
			    MT_TEXTS("user", "cgroup") },
	[MT_GROUP]	= { .name = "group", .form = MT_BLOB,
			    MT_ARGS("used", "limit", "anonymous", "file", "shared", "slab", "swap"),
			    MT_TEXTS("cgroup") },
	[MT_SAVED_TOTALS] = { .name = "saved_totals", .form = MT_BLOB,
			    MT_ARGS("peak_heap", "peak_time", "unknown_frees", "missed_frees",
				    "has_blocks", "adds", "is_part"), MT_TEXTS("histograms") },
	[MT_SAVED_POOL]	= { .name = "saved_pool", .form = MT_BLOB,
			    MT_ARGS("id", "item_size", "counter", "is_counter") },
	[MT_SAVED_SITES] = { .name = "saved_sites", .form = MT_BLOB, MT_ARGS("words_each"),
			    MT_TEXTS("sites") },
	[MT_SAVED_PROCESS] = { .name = "saved_process", .form = MT_BLOB,
			    MT_ARGS("started", "ended", "state", "status", "flags", "peak_rss",
				    "earlier_peak_rss", "peak_heap", "older_frees", "count"),
			    MT_TEXTS("path") },
	[MT_BOOKS]	= { .name = "books", .form = MT_BLOB,
			    MT_ARGS("static", "lazy_free", "hugetlb", "tracer", "swap", "page_tables",
				    "swapped_heap", "charged", "proportional", "processes") },
	[MT_PAGED]	= { .name = "paged", .form = MT_BLOB, MT_ARGS("continued"),
			    MT_TEXTS("sites") },
	[MT_FAILED]	= { .name = "failed_allocation",
			    MT_ARGS("stack", "size", "count", "age", "is_mapping", "limit", "mapped"),
			    MT_TEXTS("name"),
			    .always = MT_BIT(failed.size) },
	[MT_HEAP_DESTROY] = { .name = "heap_destroy", MT_HEAP_CALL },
	[MT_HEAP_DELETE] = { .name = "heap_delete", MT_HEAP_CALL },
	[MT_HEAP_DEFAULT] = { .name = "heap_default", MT_HEAP_CALL },
	[MT_FOLD]	= { .name = "fold", .form = MT_BLOB, MT_TEXTS("threads") },
	[MT_ORIGIN]	= { .name = "origin", .form = MT_BLOB,
			    MT_ARGS("has_rank", "rank", "pid", "is_last"), MT_TEXTS("host") },
	[MT_MANAGED]	= { .name = "managed", .form = MT_BLOB,
			    MT_ARGS("python_arenas", "collected_heap") },
	[MT_RENAME]	= { .name = "rename", .form = MT_BLOB, MT_ARGS("id"), MT_TEXTS("name") },
	[MT_PYTHON_CODE] = { .name = "python_code", .form = MT_BLOB,
			    MT_ARGS("ring", "key", "version", "first_line", "name_width",
				    "file_width", "table_size", "position", "is_last"),
			    MT_TEXTS("name", "file", "lines") },
	[MT_PYTHON_STACK] = { .name = "python_stack", .form = MT_BLOB,
			    MT_ARGS("ring", "id", "native", "cut"), MT_TEXTS("frames") },
	[MT_PACKED]	= { .name = "packed", .form = MT_BLOB, MT_ARGS("is_last"), MT_TEXTS("bytes") },
	[MT_LEVELS]	= { .name = "levels", .form = MT_BLOB, MT_ARGS("kind"), MT_TEXTS("sites") },
	[MT_MOMENT]	= { .name = "moment", .form = MT_BLOB, MT_ARGS("is_oom_kill") },
	[MT_SAVED_PEAKS] = { .name = "saved_peaks", .form = MT_BLOB,
			    MT_ARGS("stack", "largest_mapping", "calls", "calls_at_peak", "arenas",
				    "peak_time", "seen_from", "seen_until") },
	[MT_SAVED_READING] = { .name = "saved_reading", .form = MT_BLOB,
			    MT_ARGS("time", "known_heap", "known_peak", "is_peak") },
	[MT_SAVED_SIZES] = { .name = "saved_sizes", .form = MT_BLOB, MT_TEXTS("sizes") },
	[MT_OWNER]	= { .name = "owner", .form = MT_BLOB,
			    MT_ARGS("use", "kind", "key", "bytes", "count", "processes", "pid"),
			    MT_TEXTS("name", "user", "cgroup") },
	[MT_CENSUS]	= { .name = "census", .form = MT_BLOB, MT_ARGS("age", "limit"),
			    MT_TEXTS("uses", "cgroup") },
	[MT_KERNEL_LEVELS] = { .name = "kernel_levels", .form = MT_BLOB, MT_TEXTS("sites") },
	[MT_KERNEL_ALLOC] = { .name = "kernel_alloc", .form = MT_BLOB,
			    MT_ARGS("stack", "id", "bytes", "is_page", "probes_vmalloc"), MT_TEXTS("frames") },
	[MT_KERNEL_FREE] = { .name = "kernel_free", .form = MT_BLOB, MT_ARGS("stack", "id") },
	[MT_KERNEL_FRAME] = { .name = "kernel_frame", .form = MT_BLOB, MT_ARGS("stack", "id"),
			    MT_TEXTS("name") },
	[MT_KERNEL_MODULE] = { .name = "kernel_module", .form = MT_BLOB, MT_TEXTS("name", "path") },
	[MT_POINTER_SCAN] = { .name = "pointer_scan", .form = MT_BLOB,
			    MT_ARGS("continued", "is_last", "is_partial", "age", "bytes", "blocks",
				    "took", "paused", "unread"), MT_TEXTS("sites") },
	[MT_LOST_GROUP]	= { .name = "lost_group", .form = MT_BLOB,
			    MT_ARGS("stack", "origin", "bytes", "blocks", "has_many", "reaches_many"),
			    MT_TEXTS("reachers") },
	[MT_HOLDER]	= { .name = "holder", .form = MT_BLOB,
			    MT_ARGS("kind", "bytes", "blocks", "sharers"),
			    MT_TEXTS("sites", "name", "detail") },
};
/* clang-format on */

/* Names have fixed places in FXT's string table, so that a ring needs no string records. */
#define MT_CATEGORY_REF 1
#define MT_REFS_PER_TYPE 16

mt_inline unsigned int mt_name_ref(enum mt_type type)
{
	return type * MT_REFS_PER_TYPE;
}

mt_inline unsigned int mt_arg_ref(enum mt_type type, unsigned int position)
{
	return mt_name_ref(type) + 1 + position;
}

mt_inline unsigned int mt_text_ref(enum mt_type type, unsigned int position)
{
	return mt_arg_ref(type, MT_MAX_ARGS + position);
}

/* The id of the stack with @hash, in ring number @ring. */
mt_inline __u64 mt_stack_id(unsigned int ring, __u64 hash)
{
	return MT_FIRST_STACK_ID(ring) + hash % MT_STACK_SLOTS;
}

/* Both forms keep the time in the word after the header, which is all that a merge needs. */
mt_inline __u64 mt_record_time(const __u64 *record)
{
	return record[1];
}

/* How each of our blobs begins, on a little-endian CPU. Its arguments follow, and then its texts. */
struct mt_blob_head {
	__u64 header, time;
	__u32 pid, tid;
	__u16 nr_args, text_sizes[MT_MAX_TEXTS];
};

#define MT_BLOB_HEAD_WORDS 4
_Static_assert(sizeof(struct mt_blob_head) == MT_BLOB_HEAD_WORDS * sizeof(__u64),
	       "traces depend on this");

#endif
