/* SPDX-License-Identifier: GPL-2.0-or-later OR MIT */
/*
 * The shared memory between fxtread and its agent. It is made of segments, which
 * need no descriptor and go away with their last user. For a preloaded agent they
 * are System V's. Otherwise they are parts of one file, and an id is an offset there
 * in units of MT_LARGEST_PAGE.
 *
 * Every process attaches the first, which has struct mt_channel and a few rings.
 * The reader adds a segment for each further ring that is asked for, and others
 * for unwind rows. A process attaches only those that it comes to need.
 *
 * The rings are those of device.h, but any thread may write to any of them: it
 * takes one by swapping its pid into "writing". A call's record is published
 * before anything that depends on the call can happen, so the reader need not
 * wait for a writer.
 */
#ifndef MEMTRACE_CHANNEL_H
#define MEMTRACE_CHANNEL_H

#include <linux/futex.h>
#include <memtrace/agent/patch.h>
#include <memtrace/device.h>
#include <memtrace/memo.h>
#include <memtrace/python/walk.h>
#include <signal.h>

#define MT_CHANNEL_VARIABLE "MEMTRACE_CHANNEL"
/* An upgrade may replace the agent's file under a reader, so this changes with the layout's sizes. */
#define MT_CHANNEL_MAGIC (0x6d656d7472616301ULL + mt_channel_bytes(0))
#define MT_CHANNEL_RINGS 2048
/* Those of the first segment. The last has no stacks: it is for the records that a walk needs. */
#define MT_CHANNEL_FIRST_RINGS 3
#define MT_CHANNEL_PLAIN_RING (MT_CHANNEL_FIRST_RINGS - 1)
/* The most that a writer adds while it has a ring: a stack and the record after it, or Python code. */
#define MT_CHANNEL_EVENT_ROOM (7U << 10)
#define MT_CHANNEL_OBJECTS 4096
#define MT_CHANNEL_PATCHES 4096
#define MT_CHANNEL_ROW_SEGMENTS 512
/* Ids of the channel's objects and stacks follow those of the module. */
#define MT_CHANNEL_FIRST_OBJECT MT_MAX_OBJECTS
#define MT_CHANNEL_VDSO_KEY 1
/* Set in the key of every file, which is thus neither 0 nor the vDSO's. */
#define MT_CHANNEL_FILE_KEY 2
#define MT_CHANNEL_CODE_MEMO_BITS 8
/* A frame takes 6 from Python 3.12 on, and up to 28 before. */
#define MT_CHANNEL_WALK_READS 1024
#define MT_CHANNEL_PATH_BYTES 1000
#define MT_CHANNEL_ALL_PATHS_BYTES (512U << 10)

#define MT_CHANNEL_REQUESTS 1024
/* Pids and tids have 22 bits. Above those, the reader's number for their namespace; 0 for its own. */
#define MT_ID_BITS 22

#define mt_page_aligned __attribute__((aligned(MT_SMALLEST_PAGE)))
/* CPUs fetch cache lines in pairs. */
#define mt_line_aligned __attribute__((aligned(128)))

/* Claimed by whoever first swaps its key in. The reader publishes the rest with @ready. */
struct mt_channel_object {
	__u64 key;
	__u32 path; /* its offset in the paths; 0 until it has one */
	__u32 row_segment, first_row, nr_rows;
	__u16 first_patch, nr_patches; /* if it has an allocator that is known */
	__u32 lacks_patches; /* for some of that allocator's entries */
	__u32 has_hooks; /* for the inline engine to place */
	__u32 python_layout; /* its number, or 0 */
	__u32 ready;
	__u32 was_missed; /* a process has run it before it was ready */
};

struct mt_word_read {
	__u64 address, word;
};

/* A glance at a Python code object, and the words that it came from. */
struct mt_code_memo {
	__u64 tag; /* of the object, the process and its mappings */
	__u64 glance;
	__u64 count;
	struct mt_word_read reads[MT_PYTHON_GLANCE_READS];
};

/* The walk whose frames are in the cache, and the words that it came from. */
struct mt_walk_memo {
	__u64 tag; /* of the thread, its interpreter, the process and its mappings */
	__u64 expiry;
	__u64 innermost, hash;
	__u32 nr_frames, count;
	struct mt_word_read reads[MT_CHANNEL_WALK_READS];
};

struct mt_channel_python {
	struct mt_python_cache cache;
	struct mt_walk_memo last_walk;
	struct mt_code_memo memos[1 << MT_CHANNEL_CODE_MEMO_BITS];
};

/* Follows a ring's slack, and belongs to whoever has the ring. */
struct mt_channel_stacks {
	struct mt_frames frames;
	struct mt_memos memos;
	__u64 hashes[MT_STACK_SLOTS];
	struct mt_channel_python python;
} mt_page_aligned;

struct mt_channel_rows {
	__s32 id;
	__u32 size;
};

struct mt_channel_ring {
	struct mt_ring_head head;
	__u64 known_tail; /* spares the writers a look at the reader's cache line */
	__u64 wake_at; /* the head at which a writer next wakes the reader */
	__u64 last_time, last_cycles; /* of its last reading of the clock */
	__u64 claim_due; /* the time from which it may claim to be the sole ring again */
	__s32 segment; /* its id, unless it is the first */
	__u32 is_closed; /* a writer that takes the ring and finds this set must let it go */
	struct mt_ring_tail tail mt_line_aligned;
};

/* The first rings' areas follow, from the next page on. */
struct mt_channel {
	/* These two stay where they are in every release. */
	__u64 magic;
	__u32 reader; /* its pid while it records. A robust futex, so the kernel clears it at a kill */

	/* Fixed. */
	__u64 sample_bytes, pid_namespace, time_namespace;
	__u64 address_space; /* as in struct engine */
	__u32 ring_bytes;
	__u32 first_ring; /* among the rings of the recording */
	__u32 has_module; /* which tells of forks, execs, exits and names */
	__u32 nr_cpus, reader_pid, launched_pid;

	__u32 sole_ring mt_line_aligned; /* one more than the number of the only one in use, or 0 */

	__u64 last_beat mt_line_aligned;
	__u64 last_loading, last_scanning; /* the last beats with those flags */
	__u64 resumed_until;
	__u32 resumes, wakes; /* futexes, of the held threads and of the reader */
	__u64 overdue_hold; /* the time of one that got no answer. None is waited for until it has */
	__u32 is_stuck; /* a wait for room was in vain. None is made until the rings are emptied */
	__u32 nr_rings, wants_ring;
	__u32 wanted_owner; /* of the later segments: one more than the uid of whoever was refused one */
	__u32 paths_size;
	__u32 has_raised_limit; /* on the address space of some process, by @address_space */
	__u64 lost[MT_NR_LOSSES];
	__u32 nr_requests, requests[MT_CHANNEL_REQUESTS]; /* as memtrace/agent/image.h has them */

	struct mt_channel_object objects[MT_CHANNEL_OBJECTS];
	struct mt_patch patches[MT_CHANNEL_PATCHES];
	struct mt_python_layout python_layouts[1 + MT_MAX_PYTHON_LAYOUTS]; /* by number */
	struct mt_channel_rows row_segments[MT_CHANNEL_ROW_SEGMENTS];
	struct mt_channel_ring rings[MT_CHANNEL_RINGS];
	char paths[MT_CHANNEL_ALL_PATHS_BYTES];
} mt_page_aligned;

/* 0 once the recording is over. */
static inline __u32 mt_channel_reader(const struct mt_channel *channel)
{
	return __atomic_load_n(&channel->reader, __ATOMIC_RELAXED) & FUTEX_TID_MASK;
}

/* A ring's area is its records, their slack and its stacks. */
static inline size_t mt_channel_area_bytes(__u32 ring_bytes)
{
	return ring_bytes + MT_RING_SLACK + sizeof(struct mt_channel_stacks);
}

/* Of one of the first rings. */
static inline char *mt_channel_area(struct mt_channel *channel, __u32 ring_bytes,
				    unsigned int number)
{
	return (char *)(channel + 1) + number * mt_channel_area_bytes(ring_bytes);
}

/* Of the first segment. */
static inline size_t mt_channel_bytes(__u32 ring_bytes)
{
	return sizeof(struct mt_channel) +
	       MT_CHANNEL_FIRST_RINGS * mt_channel_area_bytes(ring_bytes) -
	       sizeof(struct mt_channel_stacks);
}

/* Whether a process that dies of this signal was ended by another. */
static inline bool mt_cancels(int signal)
{
	return signal == SIGTERM || signal == SIGKILL || signal == SIGINT || signal == SIGHUP;
}

#endif
