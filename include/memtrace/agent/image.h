/* SPDX-License-Identifier: GPL-2.0-or-later OR MIT */
/*
 * The agent as the inline engine puts it into a running process. The reader maps the
 * image, writes its variables, and sends calls to it through trampolines:
 *
 *	function:	jmp ------> head: may call the agent, which may call the copy
 *			...  <--+   copy of the displaced instructions
 *				+-- jmp
 *
 * Neither the image nor a trampoline is ever unmapped or changed, since a thread may
 * return to either at any time. With its variables all zero, the agent passes every call on.
 */
#ifndef MEMTRACE_IMAGE_H
#define MEMTRACE_IMAGE_H

#include <memtrace/agent/channel.h>

#define MT_IMAGE_NAME "libmemtrace-inline"
#define MT_TRAMPOLINE_BYTES 256

enum mt_hook_kind {
	MT_HOOK_HEAP,
	/* Of a known allocator, with the usual arguments. Their heads pass over what is not sampled. */
	MT_HOOK_MALLOC,
	MT_HOOK_CALLOC,
	MT_HOOK_FREE,
	MT_HOOK_POOL,
	MT_HOOK_ANNOTATION, /* within a function */
	/* The rest are the C library's and the loader's. */
	MT_HOOK_SYSTEM_CALL, /* the function for one */
	MT_HOOK_SYSCALL, /* the function for any */
	MT_HOOK_FEXECVE,
	MT_HOOK_FORK,
	MT_HOOK_DLCLOSE,
	MT_HOOK_LOADER, /* where it tells debuggers of a change */
	/* Unwinders find frame information through these two. */
	MT_HOOK_FIND_OBJECT,
	MT_HOOK_EACH_OBJECT,
	MT_NR_HOOK_KINDS,
};

struct mt_hook {
	struct mt_probe probe;
	__u64 site; /* of the jump; 0 in a free trampoline */
	__u64 copy;
	__u64 code_start, code_end; /* of the mapping that has the site */
	__u64 errno_location; /* that library's function, or 0 */
	__u16 number; /* for MT_HOOK_SYSTEM_CALL */
	__u8 kind;
	__u8 original[MT_JUMP_BYTES];
	__u64 after_site; /* an annotation's head finds this just before itself */
};

struct mt_trampoline {
	struct mt_hook hook;
	__u8 text[MT_TRAMPOLINE_BYTES - sizeof(struct mt_hook)]; /* the head, and then the copy */
};

/* What a process cannot find out for itself in other namespaces than the reader's. */
struct mt_identity {
	__u64 time_namespace; /* its inode */
	__u64 clock_offset;
	__u32 pid; /* tagged */
};

/* The reader writes these last. The agent clears the two flags when it finds the reader gone. */
struct mt_settings {
	__u64 channel;
	__u64 read_clock; /* the vDSO's function, or 0 */
	__u64 stack_top, program_path; /* from the auxiliary vector */
	struct mt_identity identity;
	bool is_active;
	bool records_all; /* so that no head may pass over a free */
	bool has_sve;
};

/* What the image's entry point leads to. Each word is an address. */
struct mt_image {
	__u64 settings;
	__u64 process; /* MT_LARGEST_PAGE bytes that fork must leave zeroed. The pid is first */
	__u64 start_program; /* returns to the program's own entry point */
	struct mt_head {
		__u64 start, entry, end;
	} heads[MT_NR_HOOK_KINDS];
};

/*
 * A frame of the agent's has a word that says what it is doing. That word depends on its own
 * address, so that no copy of it passes for one.
 */
enum mt_mark {
	MT_MARK_BUSY = 1, /* it uses the variables and the channel */
	MT_MARK_CALLING, /* it awaits the program's function, and will cope with any change */
};

static inline __u64 mt_mark_at(__u64 address, enum mt_mark mark)
{
	return address ^ MT_GOLDEN_RATIO ^ mark;
}

/*
 * A request is a hold record with a ticket, which also stands in the channel. The reader answers
 * by adding one to it there, unless the agent has withdrawn it first by clearing it. After
 * an exec that fails, the agent adds one more, and the reader clears it once it has let go.
 */
#define MT_FAILED_EXEC 2

static inline __u32 mt_ticket(__u32 serial)
{
	return serial << 2 | 1;
}

static inline __u32 *mt_request(struct mt_channel *shared, __u32 ticket)
{
	return &shared->requests[(ticket >> 2) % MT_CHANNEL_REQUESTS];
}

#endif
