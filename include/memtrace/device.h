/* SPDX-License-Identifier: GPL-2.0-or-later OR MIT */
/*
 * The interface of /dev/memtrace. Each open is one recording:
 *
 *	VERSION, SETUP, mmap, ATTACH..., START, (OPEN, PROBE, PYTHON, ROWS, RESUME)..., STOP
 *
 * with BEAT several times a second throughout. Unknown flags and non-zero
 * reserved fields are refused. An ioctl's number includes its argument's size,
 * so a structure never changes: a new need gets a new ioctl.
 */
#ifndef MEMTRACE_DEVICE_H
#define MEMTRACE_DEVICE_H

#include <linux/ioctl.h>
#include <memtrace/python/layout.h>
#include <memtrace/unwind.h>

#define MT_DEVICE "/dev/memtrace"
#define MT_RELEASE "0.1.0"
#define MT_INTERFACE_VERSION 1

/* Limits of one recording. */
#define MT_MIN_RING_BYTES (64U << 10)
#define MT_MAX_RINGS_BYTES (1UL << 30) /* all CPUs together; and a quarter of RAM at most */
#define MT_MAX_ROWS_BYTES (256UL << 20)
#define MT_MAX_OBJECTS 16384
#define MT_MAX_PROBES 8192
#define MT_MAX_TASKS 65536
#define MT_MAX_COPY_BYTES (16U << 10)
#define MT_MIN_CPU_PERIOD 100000
#define MT_MAX_RECORDINGS 16

/* In nanoseconds, how long a process waits for the reader; and a launched one, as it starts. */
#define MT_LONGEST_WAIT 900000000ULL
#define MT_LONGEST_START_WAIT 120000000000ULL
#define MT_LONGEST_EXIT_WAIT 30000000000ULL /* with MT_BEAT_SCANNING */

/*
 * The file maps as:
 *
 *	0				one struct mt_ring_tail for each ring; writable
 *	ring_offset + N * ring_stride	ring N, read-only: struct mt_ring_head, and
 *					from MT_RING_DATA on, its records
 *
 * Positions count bytes and only grow. The record at position P starts at byte
 * P % ring_bytes and never wraps: it runs on into slack after the ring's end.
 *
 *	writer				reader
 *	writing = 1			now = BEAT
 *	full barrier			full barrier
 *	stamp and write the record	load-acquire writing
 *	store-release head		load-acquire head
 *	store-release writing = 0	read the records, store-release tail
 *
 * A reader that finds writing clear has every record of that ring up to now.
 */
#define MT_RING_DATA 4096
#define MT_RING_SLACK (32U << 10)

struct mt_ring_head {
	__u64 head;
	__u64 writing;
};

struct mt_ring_tail {
	__u64 tail;
	__u64 reserved[7];
};

struct mt_version {
	__u32 newest, oldest; /* the versions of this interface that the module serves */
};

#define MT_SETUP_MACHINE (1U << 0) /* every process but the reader; none ever waits */
#define MT_SETUP_HEAP (1U << 1)

struct mt_setup {
	__u32 flags;
	__u32 ring_bytes; /* a power of two; or 0, which the module's choice replaces */
	__u64 cpu_period; /* nanoseconds between samples; 0 for none */
	__u64 fault_period; /* page faults between samples; 0 for none */
	__u64 sample_bytes; /* mean bytes between recorded allocations; 0 for all */
	/* Results. */
	__u64 ring_offset, ring_stride;
	__u32 nr_rings; /* one for each CPU that is online; those that come later share them */
	__u32 reserved;
};

#define MT_ATTACH_AT_EXEC (1U << 0) /* leave out the program that it is running now */

/* Trace a process and its future children, and write its names and code to the rings. */
struct mt_attach {
	__s32 pid;
	__u32 flags;
};

/* Why the last SETUP, ATTACH or START failed, where errno cannot say it. */
struct mt_failure {
	__s32 other_reader; /* with EBUSY: who is recording that heap */
	char hook[60]; /* the kernel function, tracepoint or counter that was refused */
};

#define MT_BEAT_ALIVE (1U << 0) /* processes may go on waiting for this reader */
/* It is making headway with probes and rows, for which a launched command's descendants wait as they start. */
#define MT_BEAT_LOADING (1U << 1)
/* It is making headway, and scans each process as that exits. Those wait for their turns. */
#define MT_BEAT_SCANNING (1U << 2)

struct mt_beat {
	__u64 flags;
	/* Results. */
	__u64 now;
	__u64 lost[MT_NR_LOSSES]; /* so far, with those that no MT_LOST has told of yet */
};

enum mt_probe_action {
	MT_PROBE_ACQUIRE, /* the entry of a function that allocates or resizes */
	MT_PROBE_RELEASE,
	MT_PROBE_RETURN, /* a return instruction of a function with MT_PROBE_OWN_RETURNS */
	MT_PROBE_EXIT, /* the entry of _exit: hold the process for a last look */
	MT_PROBE_ANNOTATION, /* a nop of annotate.h, at any depth of the stack */
	MT_PROBE_HEAP, /* the entry of a function that ends a separate heap, or makes it the default */
	MT_PROBE_REENTRY, /* the entry of a function that a release jumps to, and that jumps back */
	MT_NR_PROBE_ACTIONS,
};

/*
 * Use no return probe: the function may throw or yield. With MT_PROBE_RETURN, that the
 * instruction is reached through the function's entry alone, so that it always ends a call.
 */
#define MT_PROBE_OWN_RETURNS (1U << 0)
#define MT_PROBE_LEAF (1U << 1) /* it forwards to no other probed function */
#define MT_PROBE_IN_PLACE (1U << 2) /* it never moves the block, and returns its new size */
#define MT_PROBE_STRING (1U << 3) /* it returns a string, and so takes no size */
#define MT_PROBE_NEVER_MOVES \
	(1U << 4) /* it returns the block, or NULL where that would have to move */
/* With MT_PROBE_RETURN: it is a jump to a function that returns its first argument, as memset() does. */
#define MT_PROBE_RETURNS_ARG (1U << 5)
#define MT_PROBE_SIGNS_RETURN (1U << 6) /* it signs its return address, as arm64 can */
#define MT_PROBE_FLAGS ((MT_PROBE_SIGNS_RETURN << 1) - 1)

#define MT_MAX_PROBE_ARG 6

/* The *_arg fields number a function's arguments from 1; 0 means that there is none. */
struct mt_probe {
	__u64 file_offset; /* sp and the return address must be there as at the entry */
	__u32 fixed_size; /* of every block, without size_arg */
	__u16 pool; /* 0 for malloc's heap */
	__u8 action;
	__u8 flags;
	__u8 type; /* the record to write, MT_MALLOC to MT_REALLOC, an annotation or MT_HEAP_* */
	__u8 size_arg, count_arg;
	__u8 block_arg; /* the block to release or resize */
	__u8 result_arg; /* where the function stores the block, if it returns an error code */
	__u8 heap_arg; /* one of the allocator's separate heaps */
	__u8 buffer_arg; /* which it fills if that is not NULL, and then it allocates nothing */
	__u8 reserved[1];
};

/* Probes of one file. All take effect at one instant, or none does. */
struct mt_probes {
	__u64 probes; /* address of the struct mt_probe array */
	__u32 count;
	__s32 fd;
};

/* An object's rows, in order of offset. Once given, the object holds up no process. */
struct mt_rows {
	__u64 rows; /* address of the struct mt_row array */
	__u32 count;
	__u32 object;
};

/* An object that is a Python interpreter. It must come before the object's rows. */
struct mt_python {
	struct mt_python_layout layout;
	__u32 object;
	__u32 reserved;
};

/* Refused with EBUSY if it has been mapped since @time. Its id may then name another file. */
struct mt_forget {
	__u64 time;
	__u32 object;
	__u32 reserved;
};

#define MT_CGROUP_PATH_BYTES 256
/* A member's path is cut to the buffer, and must keep the "/" after this and its zero byte. */
#define MT_MAX_CGROUP_LENGTH (MT_CGROUP_PATH_BYTES - 2)

/* From the root of the unified hierarchy, as in "/system.slice/cron.service". It need not exist. */
struct mt_cgroup {
	char path[MT_CGROUP_PATH_BYTES];
};

#define MT_UNIFIED_HIERARCHY 0
#define MT_MAX_HIERARCHIES 31

/* The same path in one or more hierarchies, by the numbers that /proc/PID/cgroup gives them. */
struct mt_cgroups {
	struct mt_cgroup cgroup;
	__u32 count;
	__u32 hierarchies[MT_MAX_HIERARCHIES];
};

/* What the heap probes have cost the processes. */
struct mt_costs {
	__u64 traps; /* so far */
	__u64 trap_time; /* of one, lately; 0 until it has been measured */
};

/* A breakpoint that a traced process has copied into anonymous code, and what it hides. */
struct mt_unbreak {
	__u64 address;
	__s32 pid;
	union {
		struct {
			__u8 original; /* on x86-64 */
			__u8 reserved[3];
		};
		__u32 instruction; /* on arm64 */
	};
};

#define MT_MIN_KERNEL_SAMPLE_BYTES 4096

/* Record the kernel's own allocations from now on: for a whole machine all, and else the targets'. */
struct mt_kernel {
	__u64 sample_bytes; /* or 0, which the module's choice replaces */
	__u64 reserved;
};

enum mt_file_kind { MT_FILE_PIPE, MT_FILE_SOCKET, MT_FILE_TMPFS, MT_FILE_DELETED };

/* The unit of st_blocks. */
#define MT_BLOCK_BYTES 512

/* A descriptor that has memory behind it. */
struct mt_open_file {
	__u64 device, inode, bytes; /* the first two as from stat() */
	__s32 fd;
	__u32 uid;
	__u32 kind;
	__u32 reserved;
};

#define MT_FILES_AT_ONCE 100

/* Some of a process's descriptors, from @next_fd on. That is then 0 if they were the last. */
struct mt_open_files {
	__u64 files; /* address of room for MT_FILES_AT_ONCE struct mt_open_file */
	__s32 pid;
	__u32 next_fd;
	__u32 count; /* a result */
	__u32 reserved;
};

#define MT_IOC_TYPE 0xb9
#define MT_IOC_VERSION _IOR(MT_IOC_TYPE, 0, struct mt_version)
#define MT_IOC_SETUP _IOWR(MT_IOC_TYPE, 1, struct mt_setup)
#define MT_IOC_ATTACH _IOW(MT_IOC_TYPE, 2, struct mt_attach)
#define MT_IOC_START _IO(MT_IOC_TYPE, 3)
#define MT_IOC_STOP _IO(MT_IOC_TYPE, 4)
#define MT_IOC_FAILURE _IOR(MT_IOC_TYPE, 5, struct mt_failure)
#define MT_IOC_BEAT _IOWR(MT_IOC_TYPE, 6, struct mt_beat)
/* Returns a descriptor for the object that a code record names, even if it has been deleted. */
#define MT_IOC_OPEN _IOW(MT_IOC_TYPE, 7, __u32)
#define MT_IOC_PROBE _IOW(MT_IOC_TYPE, 8, struct mt_probes)
#define MT_IOC_ROWS _IOW(MT_IOC_TYPE, 9, struct mt_rows)
/* Let go of every process whose hold record is no later than this time. */
#define MT_IOC_RESUME _IOW(MT_IOC_TYPE, 10, __u64)
/* Drop an object that no process maps, with its probes, so that it pins no file or mount. */
#define MT_IOC_FORGET _IOW(MT_IOC_TYPE, 11, struct mt_forget)
/* Trace each process that execs in this cgroup or below it. Its other members need an ATTACH. */
#define MT_IOC_CGROUP _IOW(MT_IOC_TYPE, 12, struct mt_cgroup)
#define MT_IOC_COSTS _IOR(MT_IOC_TYPE, 13, struct mt_costs)
/* Remove every uprobe, and carry on without the heap. */
#define MT_IOC_UNPROBE _IO(MT_IOC_TYPE, 14)
/* In place of CGROUP. With cgroup v1, it sees only later joiners and their descendants. */
#define MT_IOC_CGROUPS _IOW(MT_IOC_TYPE, 15, struct mt_cgroups)
/* For a kernel that lets only a debugger write code through /proc/PID/mem. */
#define MT_IOC_UNBREAK _IOW(MT_IOC_TYPE, 16, struct mt_unbreak)
#define MT_IOC_PYTHON _IOW(MT_IOC_TYPE, 17, struct mt_python)
/* It works after STOP too. */
#define MT_IOC_FILES _IOWR(MT_IOC_TYPE, 18, struct mt_open_files)
#define MT_IOC_KERNEL _IOWR(MT_IOC_TYPE, 19, struct mt_kernel)

#endif
