// SPDX-License-Identifier: GPL-2.0-or-later
/* Calls that a stop would end early, with a part of their bytes transferred. */
#include "base/text.h"
#include "engines/blocked_calls.h"
#include "proc/procfs.h"

#include <limits.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A thread that runs may be in a transfer too, and shows that only when it waits. */
#define LOOKS_AT_RUNNING 20
#define MICROSECONDS_BETWEEN_LOOKS 250

struct waiting_call {
	u64 number, args[NR_CALL_ARGS];
};

/* A write to a disk is never interrupted, and a pipe takes a small one whole or not at all. */
static bool can_be_cut(u32 tid, u64 fd, u64 size)
{
	autofree char *path = format("/proc/%u/fd/%llu", tid, fd);
	struct stat status;

	if (stat(path, &status) || S_ISREG(status.st_mode) || S_ISBLK(status.st_mode))
		return false;
	return size > (S_ISFIFO(status.st_mode) ? PIPE_BUF : 1);
}

/* Whether it returns early with what it has done. */
static bool is_transfer(u32 tid, const struct waiting_call *call)
{
	switch (call->number) {
	case SYS_write:
		return can_be_cut(tid, call->args[0], call->args[2]);
	case SYS_recvfrom:
		return call->args[3] & MSG_WAITALL;
	case SYS_recvmsg:
		return call->args[2] & MSG_WAITALL;
	case SYS_writev:
	case SYS_pwritev2:
	case SYS_sendto:
	case SYS_sendmsg:
	case SYS_sendmmsg:
	case SYS_sendfile:
		return can_be_cut(tid, call->args[0], UINT64_MAX);
	default:
		return false;
	}
}

enum activity { IS_RUNNING, IS_IN_TRANSFER, IS_SAFE };

static enum activity look_at_thread(u32 tid)
{
	autofree char *text = read_proc(tid, "syscall") ?: zalloc(1);
	struct waiting_call call;
	char *next = text;
	size_t i;

	if (starts_with(text, "running"))
		return IS_RUNNING;
	call.number = strtoull(next, &next, 0);
	for (i = 0; i < ARRAY_SIZE(call.args); i++)
		call.args[i] = strtoull(next, &next, 0);
	return is_transfer(tid, &call) ? IS_IN_TRANSFER : IS_SAFE;
}

int check_transfers(struct tracee *tracee)
{
	autofree char *directory = format("/proc/%u/task", tracee->pid);
	pid_list tids = list_pids(directory);
	int look, result = 0;

	for (look = 0; look < LOOKS_AT_RUNNING && tids.count && !result; look++) {
		size_t nr_running = 0;

		if (look)
			usleep(MICROSECONDS_BETWEEN_LOOKS);
		vec_for_each(tid, &tids) {
			enum activity activity = look_at_thread(*tid);

			if (activity == IS_RUNNING)
				tids.at[nr_running++] = *tid;
			if (activity == IS_IN_TRANSFER)
				result = postpone(
					tracee,
					"it keeps waiting in the middle of a transfer through a pipe or a socket, which a stop would cut short");
		}
		tids.count = nr_running;
	}
	vec_free(&tids);
	return result;
}
