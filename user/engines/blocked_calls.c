// SPDX-License-Identifier: GPL-2.0-or-later
#include "engines/blocked_calls.h"
#include "base/text.h"
#include "proc/procfs.h"

#include <errno.h>
#include <limits.h>
#include <sys/syscall.h>

#define CALL_EPOLL_PWAIT2 441 /* which older headers lack */
/* A pause makes a thread sleep in its stop, and then again in its call. */
#define SLEEPS_PER_PAUSE 2

/* "NUMBER FD BUFFER SIZE ...", or "running". A pipe takes a small write whole or not at all. */
static bool is_in_long_write(const char *call)
{
	u64 words[4] = {};
	char *next;
	size_t i;

	for (i = 0; i < ARRAY_SIZE(words); i++, call = next) {
		words[i] = strtoull(call, &next, 0);
		if (next == call)
			return false;
	}
	if (words[0] == SYS_write)
		return words[3] > PIPE_BUF;
	return words[0] == SYS_writev || words[0] == SYS_sendto || words[0] == SYS_sendmsg;
}

int check_blocked_writes(struct tracee *tracee)
{
	autofree char *directory = format("/proc/%u/task", tracee->pid);
	pid_list tids = list_pids(directory);
	int result = 0;

	vec_for_each(tid, &tids) {
		autofree char *call = read_proc(*tid, "syscall") ?: zalloc(1);
		autofree char *status = is_in_long_write(call) ? read_proc(*tid, "status") : NULL;

		/* A write to a disk is not interrupted. */
		if (status && starts_with(find_field(status, "State") ?: "", "\tS"))
			result = postpone(
				tracee,
				"it keeps waiting in a write to a full pipe or socket, which a stop would cut short");
	}
	vec_free(&tids);
	return result;
}

/* The kernel starts these again with their whole timeouts. */
static const struct timed_call {
	u64 number;
	unsigned int timeout_at;
	bool takes_milliseconds; /* or else a struct timespec */
	long result; /* when it runs out */
} timed_calls[] = {
#ifdef SYS_epoll_wait
	{ SYS_epoll_wait, 3, true },
#endif
	{ SYS_epoll_pwait, 3, true },
	{ CALL_EPOLL_PWAIT2, 3 },
	{ SYS_io_getevents, 4 },
	{ SYS_rt_sigtimedwait, 2, .result = -EAGAIN },
	{ SYS_semtimedop, 3, .result = -EAGAIN },
};

struct restart {
	u64 since; /* the first pause in this call */
	u64 nr_sleeps; /* before the last */
};

static const struct timed_call *timed_call_of(const thread_registers *registers)
{
	size_t i;

	for (i = 0; is_call_to_restart(registers) && i < ARRAY_SIZE(timed_calls); i++)
		if (timed_calls[i].number == call_number(registers))
			return &timed_calls[i];
	return NULL;
}

/* UINT64_MAX if it has none. */
static u64 timeout_of(const struct tracee *tracee, const struct timed_call *call,
		      const thread_registers *registers)
{
	u64 argument = call_argument(registers, call->timeout_at);
	struct timespec time;

	if (call->takes_milliseconds)
		return (int)argument < 0 ? UINT64_MAX : (u32)argument * MILLISECOND;
	if (!argument || !peek(tracee, argument, &time, sizeof(time)) || time.tv_sec > INT_MAX)
		return UINT64_MAX;
	return time.tv_sec * SECOND + time.tv_nsec;
}

/* Otherwise a timeout that is longer than the time between two pauses would never run out. */
static void keep_timeout(struct tracee *tracee, struct tracee_thread *thread, struct map *restarts)
{
	const struct timed_call *call = timed_call_of(&thread->registers);
	struct restart *restart = map_get_pointer(restarts, thread->tid);
	u64 now = monotonic_time();

	if (!call)
		return;
	if (!restart) {
		restart = zalloc(sizeof(*restart));
		map_set_pointer(restarts, thread->tid, restart);
	}
	if (!restart->since || thread->nr_sleeps - restart->nr_sleeps > SLEEPS_PER_PAUSE)
		restart->since = now;
	restart->nr_sleeps = thread->nr_sleeps;
	if (now - restart->since < timeout_of(tracee, call, &thread->registers))
		return;
	restart->since = 0;
	end_call(&thread->registers, call->result);
	set_registers(tracee, thread->tid, &thread->registers);
}

void keep_timeouts(struct tracee *tracee, struct map *restarts)
{
	vec_for_each(thread, &tracee->threads)
		keep_timeout(tracee, thread, restarts);
}
