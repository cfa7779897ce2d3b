// SPDX-License-Identifier: GPL-2.0-or-later
/* Calls whose timeouts a stop would start anew. */
#include "engines/blocked_calls.h"
#include "proc/procfs.h"

#include <errno.h>
#include <limits.h>
#include <sys/syscall.h>
#include <unistd.h>

/* From one pause to the next, a thread sleeps again in its call, and then in its stop. */
#define SLEEPS_PER_PAUSE 2
#define LONGEST_RESTART (2 * MILLISECOND)

enum timeout_form { IN_TIMESPEC, IN_MILLISECONDS, IN_SOCKET };

/* The kernel starts these again with their whole timeouts. */
static const struct timed_call {
	u64 number;
	unsigned int timeout_at;
	enum timeout_form form;
	long result; /* when it runs out */
} timed_calls[] = {
#ifdef SYS_epoll_wait
	{ SYS_epoll_wait, 3, IN_MILLISECONDS },
#endif
	{ SYS_epoll_pwait, 3, IN_MILLISECONDS },
	{ CALL_EPOLL_PWAIT2, 3 },
	{ SYS_io_getevents, 4 },
	{ SYS_rt_sigtimedwait, 2, IN_TIMESPEC, -EAGAIN },
	{ SYS_semtimedop, 3, IN_TIMESPEC, -EAGAIN },
	{ SYS_read, 0, IN_SOCKET, -EAGAIN },
	{ SYS_readv, 0, IN_SOCKET, -EAGAIN },
	{ SYS_recvfrom, 0, IN_SOCKET, -EAGAIN },
	{ SYS_recvmsg, 0, IN_SOCKET, -EAGAIN },
	{ SYS_accept, 0, IN_SOCKET, -EAGAIN },
	{ SYS_accept4, 0, IN_SOCKET, -EAGAIN },
};

struct progress {
	u64 nr_sleeps, run_time;
};

struct restart {
	u64 since; /* the first pause in this call */
	thread_registers registers;
	struct progress progress; /* at the end of the last */
};

static struct progress progress_of(u32 tid)
{
	autofree char *times = read_proc(tid, "schedstat") ?: zalloc(1);

	return (struct progress){ status_field(tid, "voluntary_ctxt_switches"),
				  strtoull(times, NULL, 10) };
}

static const struct timed_call *timed_call_of(const thread_registers *registers)
{
	size_t i;

	for (i = 0; is_call_to_restart(registers) && i < ARRAY_SIZE(timed_calls); i++)
		if (timed_calls[i].number == call_number(registers))
			return &timed_calls[i];
	return NULL;
}

static u64 socket_timeout(u32 pid, int fd)
{
	int own = copy_descriptor(pid, fd);
	socklen_t size = sizeof(struct timeval);
	struct timeval time = {};

	if (own < 0)
		return UINT64_MAX;
	getsockopt(own, SOL_SOCKET, SO_RCVTIMEO, &time, &size);
	close(own);
	return time.tv_sec * SECOND + time.tv_usec * (MILLISECOND / 1000) ?: UINT64_MAX;
}

/* UINT64_MAX if it has none. */
static u64 timeout_of(const struct tracee *tracee, const struct timed_call *call,
		      const thread_registers *registers)
{
	u64 argument = call_argument(registers, call->timeout_at);
	struct timespec time;

	if (call->form == IN_SOCKET)
		return socket_timeout(tracee->pid, (int)argument);
	if (call->form == IN_MILLISECONDS)
		return (int)argument < 0 ? UINT64_MAX : (u32)argument * MILLISECOND;
	if (!argument || !peek(tracee, argument, &time, sizeof(time)) || time.tv_sec > INT_MAX)
		return UINT64_MAX;
	return time.tv_sec * SECOND + time.tv_nsec;
}

static bool is_same_call(const struct restart *restart, const struct tracee_thread *thread)
{
	struct progress now = progress_of(thread->tid);
	unsigned int i;

	for (i = 0; i < NR_CALL_ARGS; i++)
		if (call_argument(&restart->registers, i) != call_argument(&thread->registers, i))
			return false;
	return registers_sp(&restart->registers) == registers_sp(&thread->registers) &&
	       registers_pc(&restart->registers) == registers_pc(&thread->registers) &&
	       now.nr_sleeps - restart->progress.nr_sleeps <= SLEEPS_PER_PAUSE &&
	       now.run_time - restart->progress.run_time <= LONGEST_RESTART;
}

static void forget_restart(struct map *restarts, u32 tid)
{
	free(map_get_pointer(restarts, tid));
	map_remove(restarts, tid);
}

/* Otherwise a timeout that is longer than the time between two pauses would never run out. */
static void keep_timeout(struct tracee *tracee, struct tracee_thread *thread, struct map *restarts)
{
	const struct timed_call *call = timed_call_of(&thread->registers);
	struct restart *restart = map_get_pointer(restarts, thread->tid);

	if (!call || !restart || !is_same_call(restart, thread)) {
		forget_restart(restarts, thread->tid);
		if (!call)
			return;
		restart = zalloc(sizeof(*restart));
		*restart = (struct restart){ monotonic_time(), thread->registers };
		map_set_pointer(restarts, thread->tid, restart);
	} else if (monotonic_time() - restart->since >=
		   timeout_of(tracee, call, &thread->registers)) {
		forget_restart(restarts, thread->tid);
		end_call(&thread->registers, call->result);
		set_registers(tracee, thread->tid, &thread->registers);
	}
}

void keep_timeouts(struct tracee *tracee, struct map *restarts)
{
	vec_for_each(thread, &tracee->threads)
		keep_timeout(tracee, thread, restarts);
}

void note_restarts(const struct tracee *tracee, struct map *restarts)
{
	vec_for_each(thread, &tracee->threads) {
		struct restart *restart = map_get_pointer(restarts, thread->tid);

		if (restart)
			restart->progress = progress_of(thread->tid);
	}
}
