/* SPDX-License-Identifier: GPL-2.0-or-later OR MIT */
/*
 * The shared memory between fxtread and its agent. It is one System V
 * segment, which needs no descriptor and goes away with its last user.
 *
 * The rings are those of device.h, but any thread may write to any of them: it
 * takes one by swapping its pid into "writing". A call's record is published
 * before anything that depends on the call can happen, so the reader need not
 * wait for a writer.
 */
#ifndef MEMTRACE_CHANNEL_H
#define MEMTRACE_CHANNEL_H

#include <memtrace/device.h>
#include <memtrace/memo.h>
#include <memtrace/patch.h>
#include <sys/stat.h>

#define MT_CHANNEL_VARIABLE "MEMTRACE_CHANNEL"
/* The two sides ship together, so this changes with any of the layout. */
#define MT_CHANNEL_MAGIC (0x6d656d7472616301ULL + sizeof(struct mt_channel))
#define MT_CHANNEL_RINGS 64
#define MT_CHANNEL_OBJECTS 4096
#define MT_CHANNEL_PATCHES 4096
#define MT_CHANNEL_ROWS (MT_MAX_ROWS_BYTES / sizeof(struct mt_row))
/* Ids of the channel's objects and stacks follow those of the module. */
#define MT_CHANNEL_FIRST_OBJECT MT_MAX_OBJECTS
#define MT_CHANNEL_VDSO_KEY 1
/* Set in the key of every file, which is thus neither 0 nor the vDSO's. */
#define MT_CHANNEL_FILE_KEY 2
/* So that an object takes 1 KiB. */
#define MT_CHANNEL_PATH_BYTES 996

#define mt_page_aligned __attribute__((aligned(4096)))
/* CPUs fetch cache lines in pairs. */
#define mt_line_aligned __attribute__((aligned(128)))

/* Claimed by whoever first swaps its key in. The reader publishes the rest with @ready. */
struct mt_channel_object {
	__u64 key;
	__u32 first_row, nr_rows;
	__u16 first_patch, nr_patches; /* if it has an allocator that is known */
	__u32 lacks_patches; /* for some of that allocator's entries */
	__u32 ready;
	char path[MT_CHANNEL_PATH_BYTES];
};

/* Follows a ring's slack, and belongs to whoever has the ring. */
struct mt_channel_stacks {
	struct mt_frames frames;
	struct mt_memos memos;
	__u64 hashes[MT_STACK_SLOTS];
} mt_page_aligned;

/* The first page of a ring. */
struct mt_channel_ring {
	struct mt_ring_head head;
	__u64 known_tail; /* spares the writers a look at the reader's cache line */
	__u64 wake_at; /* the head at which a writer next wakes the reader */
	struct mt_ring_tail tail mt_line_aligned;
};

/* The rings follow, from the next page on. */
struct mt_channel {
	/* Fixed. */
	__u64 magic, sample_bytes, pid_namespace;
	__u64 address_space; /* as in struct engine */
	__u32 ring_bytes;
	__u32 first_ring; /* among the rings of the recording */
	__u32 has_module; /* which tells of forks, execs, exits and names */
	__u32 stopped;

	__u64 last_beat mt_line_aligned;
	__u64 resumed_until;
	__u32 resumes, wakes; /* futexes, of the held threads and of the reader */
	__u32 last_ring; /* the highest that has been used; writers race to raise it */
	__u32 has_raised_limit; /* on the address space of some process, by @address_space */
	__u64 lost[MT_NR_LOSSES];

	struct mt_channel_object objects[MT_CHANNEL_OBJECTS];
	struct mt_patch patches[MT_CHANNEL_PATCHES];
	struct mt_row rows[MT_CHANNEL_ROWS];
} mt_page_aligned;

static inline size_t mt_channel_stride(__u32 ring_bytes)
{
	return MT_RING_DATA + ring_bytes + MT_RING_SLACK + sizeof(struct mt_channel_stacks);
}

static inline struct mt_channel_ring *mt_channel_ring(struct mt_channel *channel, __u32 ring_bytes,
						      unsigned int number)
{
	return (struct mt_channel_ring *)((char *)(channel + 1) +
					  number * mt_channel_stride(ring_bytes));
}

static inline size_t mt_channel_bytes(__u32 ring_bytes)
{
	return sizeof(struct mt_channel) + MT_CHANNEL_RINGS * mt_channel_stride(ring_bytes);
}

/* Of one version of a file. */
static inline __u64 mt_channel_key(const struct stat *file)
{
	__u64 key = mt_hash(mt_hash(0, file->st_ino), file->st_size);

	key = mt_hash(mt_hash(key, file->st_mtim.tv_sec), file->st_mtim.tv_nsec);
	return key | MT_CHANNEL_FILE_KEY;
}

/*
 * Of a file that its @path, as /proc gives it, does not lead to. The reader keeps
 * it open, so the inode's number is not given to another.
 */
static inline __u64 mt_channel_pathless_key(__u64 inode, const char *path)
{
	__u64 key = mt_hash(0, inode);

	for (; *path; path++)
		key = mt_hash(key, *path);
	return key | MT_CHANNEL_FILE_KEY;
}

#endif
