// SPDX-License-Identifier: GPL-2.0-or-later
/* Stopping and stepping threads. */
#include "engines/inline/tracee.h"
#include "base/map.h"
#include "engines/inline/rights.h"
#include "engines/inline/ticks.h"
#include "proc/procfs.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define OPTIONS (PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXEC)
#define CALL_STOP (SIGTRAP | 0x80)
#define EVENT_SHIFT 8

static long request(int what, u32 tid, long data)
{
	return ptrace(what, tid, NULL, data);
}

static int note_end(struct tracee *tracee)
{
	tracee->is_gone = !process_is_alive(tracee->pid);
	return postpone(tracee, "%s",
			tracee->is_gone ? "it has exited" : "its threads keep ending");
}

/* A thread that has ended has no memory, even while it is still listed. */
static bool has_ended(u32 tid)
{
	return !status_field(tid, "VmSize");
}

/*
 * The kernel keeps a seize waiting during an exec, which in turn waits for this thread to reap
 * those that it has seized already. So a tick must be able to end it.
 */
int seize_thread(struct tracee *tracee, u32 tid)
{
	sigjmp_buf escape;
	int error;

	if (sigsetjmp(escape, true)) {
		tick_escape = NULL;
		if (status_field(tid, "TracerPid") == (u64)syscall(SYS_gettid))
			return 0;
		if (monotonic_time() > tracee->deadline)
			return postpone(tracee, "it is in the middle of an exec");
	}
	tick_escape = &escape;
	error = request(PTRACE_SEIZE, tid, OPTIONS) ? errno : 0;
	tick_escape = NULL;
	if (!error)
		return 0;
	return error == ESRCH || has_ended(tid) ? 1 : explain_denial(tracee, tid);
}

static enum stop_kind kind_of(const siginfo_t *info, int *signal)
{
	if (info->si_code != CLD_TRAPPED && info->si_code != CLD_STOPPED)
		return STOP_GONE;
	if (info->si_status == CALL_STOP)
		return STOP_CALL;
	if (info->si_status >> EVENT_SHIFT)
		return info->si_status >> EVENT_SHIFT == PTRACE_EVENT_EXEC ? STOP_EXEC : STOP_PLAIN;
	*signal = info->si_status;
	return STOP_SIGNAL;
}

/*
 * Nothing is reaped. So a signal is still delivered if the reader dies, and the command's status
 * is left for its parent. Returns STOP_FAILED, with no obstacle, at a tick.
 */
static enum stop_kind try_wait(u32 tid, int *signal)
{
	siginfo_t info;

	if (!waitid(P_PID, tid, &info, WEXITED | WSTOPPED | WNOWAIT | __WALL))
		return kind_of(&info, signal);
	return errno == EINTR ? STOP_FAILED : STOP_GONE;
}

/* A first thread that ends before the others is not reported. */
static enum stop_kind await_stop(struct tracee *tracee, u32 tid, int *signal)
{
	enum stop_kind kind;

	for (kind = try_wait(tid, signal); kind == STOP_FAILED; kind = try_wait(tid, signal)) {
		if (has_ended(tid))
			return STOP_GONE;
		if (monotonic_time() > tracee->deadline)
			return postpone(
				tracee,
				"its thread %u does not stop: it is frozen, or waits for a disk or a child",
				tid);
	}
	return kind;
}

enum stop_kind step_thread(struct tracee *tracee, u32 tid, int *signal)
{
	enum stop_kind kind;

	request(PTRACE_SYSCALL, tid, *signal);
	*signal = 0;
	kind = await_stop(tracee, tid, signal);
	return kind == STOP_GONE ? note_end(tracee) : kind;
}

static int read_registers(struct tracee *tracee, u32 tid, const char *earlier_call,
			  thread_registers *registers)
{
	int error = registers_read(tid, earlier_call, registers);

	if (error == EINVAL)
		return refuse(tracee, "it is a 32-bit program");
	return error ? note_end(tracee) : 0;
}

int get_registers(struct tracee *tracee, u32 tid, thread_registers *registers)
{
	return read_registers(tracee, tid, NULL, registers);
}

int set_registers(struct tracee *tracee, u32 tid, const thread_registers *registers)
{
	return registers_write(tid, registers) ? note_end(tracee) : 0;
}

/* The kernel sets up a signal's handler, and then stops the thread before that runs. */
static void go_to_plain_stop(u32 tid, int signal)
{
	request(PTRACE_INTERRUPT, tid, 0);
	request(PTRACE_CONT, tid, signal);
}

/* For a thread that has been interrupted. Returns 1 if it has gone. */
static int await_plain_stop(struct tracee *tracee, struct tracee_thread *thread)
{
	for (;;) {
		int signal = 0;
		enum stop_kind kind = await_stop(tracee, thread->tid, &signal);

		if (kind == STOP_FAILED || kind == STOP_GONE)
			return kind == STOP_GONE ? 1 : -1;
		if (kind == STOP_EXEC)
			return postpone(tracee, "it is in the middle of an exec");
		if (kind == STOP_PLAIN)
			break;
		go_to_plain_stop(thread->tid, signal);
	}
	if (read_registers(tracee, thread->tid, thread->earlier_call, &thread->registers))
		return -1;
	if (needs_restart_call(&thread->registers) && !allows_restart_call(tracee, thread))
		restart_call_anew(&thread->registers);
	else if (!restart_interrupted_call(&thread->registers))
		return 0;
	return set_registers(tracee, thread->tid, &thread->registers);
}

static u64 signal_set(const char *status, const char *name)
{
	return strtoull(find_field(status, name) ?: "", NULL, 16);
}

static bool is_caught(u32 tid, int signal)
{
	autofree char *status = read_proc(tid, "status") ?: zalloc(1);

	return signal_set(status, "SigCgt") >> (signal - 1) & 1;
}

static bool interrupt_call(struct tracee_thread *thread)
{
	end_call(&thread->registers, -EINTR);
	return !registers_write(thread->tid, &thread->registers);
}

int settle_thread(struct tracee *tracee, struct tracee_thread *thread, int signal)
{
	thread_registers before = thread->registers;
	int result;

	if (signal && outlasts_handler(&before) && is_caught(thread->tid, signal))
		interrupt_call(thread);
	go_to_plain_stop(thread->tid, signal);
	result = await_plain_stop(tracee, thread);
	/* They no longer show who has rewound the call. */
	if (outlasts_handler(&before) && registers_pc(&before) == registers_pc(&thread->registers))
		thread->registers = before;
	return result > 0 ? note_end(tracee) : result;
}

static struct tracee_thread describe_thread(u32 tid)
{
	autofree char *status = read_proc(tid, "status") ?: zalloc(1);
	const char *features = find_field(status, "x86_Thread_features");
	autofree char *call = needs_earlier_call ? read_proc(tid, "syscall") : NULL;
	struct tracee_thread thread = {
		.tid = tid,
		.seccomp_mode = text_field(status, "Seccomp"),
		.nr_filters = text_field(status, "Seccomp_filters"),
		.has_shadow_stack = features && !strncmp(features, "\tshstk", strlen("\tshstk")),
	};

	snprintf(thread.earlier_call, sizeof(thread.earlier_call), "%s", call ?: "");
	return thread;
}

/* Adds those that are not @seen to @seized. They are described first, while they still run. */
static int seize_new_threads(struct tracee *tracee, struct map *seen,
			     __typeof__(tracee->threads) *seized)
{
	autofree char *directory = format("/proc/%u/task", tracee->pid);
	__typeof__(tracee->threads) found = {};
	pid_list tids = list_pids(directory);
	int result = 0;

	vec_for_each(tid, &tids) {
		if (!map_get(seen, *tid))
			vec_push(&found, describe_thread(*tid));
		map_set(seen, *tid, true);
	}
	vec_for_each(thread, &found) {
		result = seize_thread(tracee, thread->tid);
		if (result < 0)
			break;
		if (!result)
			vec_push(seized, *thread);
	}
	vec_free(&tids);
	vec_free(&found);
	return result < 0 ? -1 : 0;
}

/* Returns how many it found. */
static int stop_new_threads(struct tracee *tracee, struct map *seen)
{
	__typeof__(tracee->threads) seized = {};
	size_t nr_seen = seen->count;
	int result = seize_new_threads(tracee, seen, &seized);

	if (result)
		seized.count = 0;
	vec_for_each(thread, &seized)
		request(PTRACE_INTERRUPT, thread->tid, 0);
	if (tracee->on_interrupted && !result)
		tracee->on_interrupted(tracee);
	/* Even after a failure, each must have its call started again. */
	vec_for_each(thread, &seized) {
		int outcome = await_plain_stop(tracee, thread);

		if (!outcome)
			vec_push(&tracee->threads, *thread);
		if (outcome < 0)
			result = -1;
	}
	vec_free(&seized);
	return result ?: (int)(seen->count - nr_seen);
}

/* Through a thread that is stopped, since the first may have ended. */
static int open_memory(struct tracee *tracee)
{
	autofree char *path = NULL;

	if (!tracee->threads.count)
		return note_end(tracee);
	path = format("/proc/%u/mem", tracee->threads.at->tid);
	tracee->memory = open(path, O_RDWR | O_CLOEXEC);
	if (tracee->memory < 0)
		return refuse(tracee, "%s cannot be opened (%s); run as root", path,
			      strerror(errno));
	maps_read(&tracee->maps, tracee->threads.at->tid);
	tracee->deadline = monotonic_time() + SECOND;
	return 0;
}

int stop_all_threads(struct tracee *tracee)
{
	struct map seen = {};
	int count;

	do
		count = stop_new_threads(tracee, &seen);
	while (count > 0);
	map_free(&seen);
	return count ?: open_memory(tracee);
}

/* A thread that execs takes over the process's id. */
static int await_exec(struct tracee *tracee, u32 tid, bool (*is_off)(void *), void *context)
{
	for (;;) {
		int signal = 0;
		enum stop_kind kind = try_wait(tid, &signal);

		/* The kernel takes no request for the new id until this stop has been reaped. */
		if (kind == STOP_EXEC)
			return waitid(P_PID, tid, &(siginfo_t){}, WSTOPPED | WNOHANG | __WALL) ?
				       note_end(tracee) :
				       0;
		if (kind == STOP_SIGNAL)
			request(PTRACE_CONT, tid, signal);
		else if (kind == STOP_GONE && tid != tracee->pid)
			tid = tracee->pid;
		else if (kind != STOP_FAILED || is_off(context) ||
			 monotonic_time() > tracee->deadline)
			break;
	}
	tracee->is_gone = true;
	return refuse(tracee, "it made no exec");
}

int stop_after_exec(struct tracee *tracee, u32 tid, bool (*is_off)(void *), void *context)
{
	if (await_exec(tracee, tid, is_off, context))
		return -1;
	tracee->deadline = monotonic_time() + SECOND;
	vec_push(&tracee->threads, describe_thread(tracee->pid));
	return settle_thread(tracee, tracee->threads.at, 0) ?: open_memory(tracee);
}

static bool has_handler_to_run(u32 tid)
{
	autofree char *status = read_proc(tid, "status") ?: zalloc(1);
	u64 pending = signal_set(status, "SigPnd") | signal_set(status, "ShdPnd");

	return pending & signal_set(status, "SigCgt") & ~signal_set(status, "SigBlk");
}

/* The step takes the signal off the queue, so that it ends no other thread's call too. */
void let_signals_end_calls(struct tracee *tracee)
{
	vec_for_each(thread, &tracee->threads) {
		int signal = 0;

		if (outlasts_handler(&thread->registers) && has_handler_to_run(thread->tid) &&
		    interrupt_call(thread) && !request(PTRACE_SYSCALL, thread->tid, 0))
			try_wait(thread->tid, &signal);
	}
}

bool peek(const struct tracee *tracee, u64 address, void *bytes, size_t size)
{
	return pread(tracee->memory, bytes, size, (off_t)mt_untagged(address)) == (ssize_t)size;
}

int poke(struct tracee *tracee, u64 address, const void *bytes, size_t size)
{
	if (pwrite(tracee->memory, bytes, size, (off_t)mt_untagged(address)) == (ssize_t)size)
		return 0;
	if (has_ended(tracee->threads.at->tid))
		return note_end(tracee);
	return refuse(
		tracee,
		"the kernel does not let its memory be written at %#llx, as with proc_mem.force_override=never; use --engine uprobe",
		address);
}
