// SPDX-License-Identifier: GPL-2.0-or-later
#include "engines/inline/loan.h"
#include "engines/inline/rights.h"
#include "engines/inline/spare_code.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#define FRAME_FIELD(loan, member) ((loan)->frame + offsetof(struct loan_frame, member))
/* Three of close(), and rt_sigprocmask(). */
#define NR_RETURNING_CALLS 4
/* PTRACE_GET_RSEQ_CONFIGURATION, from Linux 5.13. */
#define GET_RSEQ 0x420f

/* One that waits in a system call is least likely to be on a small stack, or in a restartable sequence. */
static struct tracee_thread *choose_thread(const struct tracee *tracee)
{
	vec_for_each(thread, &tracee->threads)
		if (is_in_system_call(&thread->registers))
			return thread;
	return tracee->threads.at;
}

/* The kernel would abort such a sequence when the thread goes on, but forgets it during the loan. */
static int abort_sequence(struct tracee *tracee, struct tracee_thread *thread)
{
	struct {
		u64 area, rest[2];
	} configuration = {};
	struct {
		u64 flags, start, size, abort;
	} sequence;
	u64 current;

	ptrace(GET_RSEQ, thread->tid, sizeof(configuration), &configuration);
	if (!configuration.area ||
	    !peek(tracee, configuration.area + sizeof(u64), &current, sizeof(current)) ||
	    !current || !peek(tracee, current, &sequence, sizeof(sequence)) ||
	    registers_pc(&thread->registers) - sequence.start >= sequence.size)
		return 0;
	registers_set_pc(&thread->registers, sequence.abort);
	return set_registers(tracee, thread->tid, &thread->registers);
}

static int put_frame(struct loan *loan)
{
	struct tracee_thread *thread = loan->thread;
	struct loan_frame *frame = &loan->first_frame;
	const struct mt_maps_line *stack;
	size_t size;

	if (abort_sequence(loan->tracee, thread))
		return -1;
	size = loan_frame_init(frame, thread->tid, &thread->registers);
	if (!size)
		return postpone(loan->tracee,
				"the vector registers of its thread %u cannot be saved",
				thread->tid);
	loan->frame = registers_sp(&thread->registers) - MT_RED_ZONE_BYTES - size;
	stack = maps_find(&loan->tracee->maps, mt_untagged(loan->frame));
	if (stack && !stack->writable)
		return postpone(loan->tracee, "its thread %u has no room on its stack",
				thread->tid);
	loan->nr_below_stack = peek(loan->tracee, loan->frame, loan->below_stack, size) ? size : 0;
	frame->signal_mask = ~0ULL;
	frame->message.msg_control = (void *)FRAME_FIELD(loan, control);
	frame->message.msg_controllen = CMSG_SPACE(sizeof(frame->received));
	return poke(loan->tracee, loan->frame, frame, size);
}

/* Only the signals that cannot be blocked can come once the others are, and they have no handlers. */
static enum stop_kind step_calls(struct loan *loan, unsigned int count, int *signal)
{
	unsigned int nr_stops = 0;

	while (nr_stops < 2 * count) {
		enum stop_kind kind = step_thread(loan->tracee, loan->thread->tid, signal);

		if (kind == STOP_FAILED || (kind == STOP_SIGNAL && !loan->has_blocked_signals))
			return kind;
		if (kind == STOP_CALL)
			nr_stops++;
	}
	return STOP_CALL;
}

static enum stop_kind run_code(struct loan *loan, const struct loan_call *call,
			       unsigned int nr_calls, int *signal)
{
	thread_registers registers = loan->thread->registers;

	prepare_call(&registers, call);
	if (set_registers(loan->tracee, loan->thread->tid, &registers))
		return STOP_FAILED;
	return step_calls(loan, nr_calls, signal);
}

/* A fiber's small stack may have another's memory just below it. */
static int give_back(struct loan *loan, int signal)
{
	struct tracee *tracee = loan->tracee;

	if (loan_frame_restore(&loan->first_frame, loan->thread->tid))
		return postpone(tracee, "its thread %u has ended", loan->thread->tid);
	if (set_registers(tracee, loan->thread->tid, &loan->thread->registers))
		return -1;
	poke(tracee, loan->frame, loan->below_stack, loan->nr_below_stack);
	return settle_thread(tracee, loan->thread, signal);
}

/*
 * The thread does this itself, since only so is the mask right in sigsuspend() and its like on
 * every kernel. A signal that comes first is delivered as if there had been no loan.
 */
static int block_signals(struct loan *loan)
{
	while (monotonic_time() < loan->tracee->deadline) {
		struct loan_call call = { loan->code, .number = SYS_rt_sigprocmask };
		enum stop_kind kind;
		int signal = 0;

		if (put_frame(loan))
			return -1;
		call.frame = loan->frame;
		call.result = FRAME_FIELD(loan, other_result);
		call.args[0] = SIG_BLOCK;
		call.args[1] = FRAME_FIELD(loan, signal_mask);
		call.args[2] = FRAME_FIELD(loan, signal_mask);
		call.args[3] = sizeof(u64);
		kind = run_code(loan, &call, 1, &signal);
		loan->has_blocked_signals = kind == STOP_CALL;
		if (kind != STOP_SIGNAL)
			return kind == STOP_CALL ? 0 : -1;
		if (give_back(loan, signal))
			return -1;
	}
	return postpone(loan->tracee, "it gets signals without a break");
}

static int begin(struct loan *loan)
{
	static const u64 no_args[NR_CALL_ARGS];
	struct machine_code code = loan_code();
	struct tracee *tracee = loan->tracee;

	if (tracee->obstacle)
		return -1;
	if (loan->thread)
		return 0;
	loan->thread = choose_thread(tracee);
	if (check_call(tracee, loan->thread, SYS_rt_sigprocmask, no_args) ||
	    check_call(tracee, loan->thread, SYS_close, (const u64[NR_CALL_ARGS]){ UINT32_MAX }))
		return -1;
	loan->code = find_spare_code(tracee, code.size);
	if (!loan->code || !peek(tracee, loan->code, loan->covered, code.size))
		return refuse(tracee, "its code has no spare bytes; use --engine uprobe");
	return poke(tracee, loan->code, code.bytes, code.size) ?: block_signals(loan);
}

static s64 call_for(struct loan *loan, size_t result_offset, u64 number, const u64 *args)
{
	struct loan_call call = { .number = number };
	thread_registers registers;
	int signal = 0;

	if (begin(loan) || check_call(loan->tracee, loan->thread, number, args))
		return LOAN_FAILED;
	call.code = loan->code;
	call.frame = loan->frame;
	call.result = loan->frame + result_offset;
	memcpy(call.args, args, sizeof(call.args));
	if (run_code(loan, &call, 1, &signal) != STOP_CALL) {
		/* It is somewhere in the code, which it will leave by itself. */
		loan->has_blocked_signals = false;
		return LOAN_FAILED;
	}
	return get_registers(loan->tracee, loan->thread->tid, &registers) ? LOAN_FAILED :
									    call_result(&registers);
}

s64 loan_call(struct loan *loan, u64 number, const u64 *args)
{
	return call_for(loan, offsetof(struct loan_frame, other_result), number, args);
}

s64 loan_open(struct loan *loan, u64 number, const u64 *args)
{
	s64 fd = call_for(loan, offsetof(struct loan_frame, socket), number, args);

	if (fd >= 0 &&
	    poke(loan->tracee, FRAME_FIELD(loan, socket), &(s32){ (s32)fd }, sizeof(s32)))
		return LOAN_FAILED;
	return fd;
}

static int check_result(struct loan *loan, const char *what, s64 result)
{
	bool is_denied = result == -EACCES || result == -EPERM;

	if (result >= 0)
		return 0;
	if (result == LOAN_FAILED)
		return -1;
	return refuse(
		loan->tracee, "it cannot %s (%s); %s", what, strerror((int)-result),
		is_denied ?
			"allow that in SELinux or AppArmor, whose audit log has the rule, or use --engine uprobe" :
			"raise its limits, or use --engine uprobe");
}

/* An abstract socket can be reached only from its network namespace. The visit's thread ends there. */
static int enter_network(struct tracee *tracee, u32 tid)
{
	autofree char *path = format("/proc/%u/ns/net", tid);
	struct stat own = {}, other = {};
	int fd, error;

	if (stat("/proc/thread-self/ns/net", &own) || stat(path, &other) ||
	    own.st_ino == other.st_ino)
		return 0;
	fd = open(path, O_RDONLY | O_CLOEXEC);
	error = setns(fd, CLONE_NEWNET);
	close(fd);
	return error ? refuse(tracee, "it is in a container with its own network; run as root") : 0;
}

static int send_files(struct loan *loan, struct sockaddr_un *name, size_t name_size)
{
	union {
		struct cmsghdr header;
		char bytes[CMSG_SPACE(sizeof(loan->received))];
	} control = { .header = { CMSG_LEN(sizeof(loan->received)), SOL_SOCKET, SCM_RIGHTS } };
	struct msghdr message = { name, name_size, .msg_control = &control,
				  .msg_controllen = sizeof(control) };
	int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	s64 result;

	memcpy(CMSG_DATA(&control.header), loan->files, sizeof(loan->received));
	result = sendmsg(fd, &message, MSG_DONTWAIT) < 0 ? -errno : 0;
	close(fd);
	return check_result(loan, "be sent the agent", result);
}

/* Anyone may send to an abstract socket. */
static int check_files(struct loan *loan)
{
	enum lent_file file;

	if (!peek(loan->tracee, FRAME_FIELD(loan, received), loan->received,
		  sizeof(loan->received)))
		return check_result(loan, "be read", -errno);
	for (file = 0; file < NR_LENT_FILES; file++) {
		autofree char *path =
			format("/proc/%u/fd/%d", loan->thread->tid, loan->received[file]);
		struct stat sent, received;

		if (fstat(loan->files[file], &sent) || stat(path, &received) ||
		    sent.st_ino != received.st_ino || sent.st_dev != received.st_dev)
			return refuse(
				loan->tracee,
				"it could not receive the agent: it has no descriptors to spare, or SELinux or AppArmor forbids it (see the audit log)");
	}
	return 0;
}

/* Through a socket, which works between any two users and namespaces. */
static int receive_files(struct loan *loan)
{
	const size_t name_size = sizeof(((struct loan_frame *)NULL)->socket_name);
	struct sockaddr_un name = { .sun_family = AF_UNIX };
	struct tracee *tracee = loan->tracee;
	s64 fd;

	if (begin(loan) || enter_network(tracee, loan->thread->tid))
		return -1;
	snprintf(name.sun_path + 1, sizeof(name.sun_path) - 1, "memtrace%llx",
		 mt_hash(monotonic_time(), getpid()));
	fd = loan_open(loan, SYS_socket,
		       (const u64[NR_CALL_ARGS]){ AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC });
	if (check_result(loan, "open a socket", fd) ||
	    poke(tracee, FRAME_FIELD(loan, socket_name), &name, name_size) ||
	    check_result(
		    loan, "name a socket",
		    LOAN_CALL(loan, SYS_bind, fd, FRAME_FIELD(loan, socket_name), name_size)) ||
	    send_files(loan, &name, name_size) ||
	    check_result(loan, "receive the agent",
			 LOAN_CALL(loan, SYS_recvmsg, fd, FRAME_FIELD(loan, message),
				   MSG_DONTWAIT | MSG_CMSG_CLOEXEC)))
		return -1;
	loan->has_files = true;
	return check_files(loan);
}

u64 loan_map(struct loan *loan, const struct loan_mapping *mapping)
{
	bool needs_file = !(mapping->flags & MAP_ANONYMOUS);
	s64 address;

	if (needs_file && !loan->has_files && receive_files(loan))
		return 0;
	address = LOAN_CALL(loan, SYS_mmap, mapping->address, mapping->size, mapping->protection,
			    mapping->flags | MAP_BY_READER,
			    needs_file ? loan->received[mapping->file] : -1, mapping->offset);
	return check_result(loan, "map the agent", address) ? 0 : address;
}

/* By the same code as without the reader, so that no descriptor is ever closed twice. */
int loan_end(struct loan *loan)
{
	struct machine_code code = loan_code();
	struct loan_call call = { loan->code + code.address, loan->frame };
	struct tracee *tracee = loan->tracee;
	int signal = 0;

	if (loan->has_blocked_signals &&
	    run_code(loan, &call, NR_RETURNING_CALLS, &signal) == STOP_CALL && !give_back(loan, 0))
		poke(tracee, loan->code, loan->covered, code.size);
	*loan = (struct loan){ tracee, loan->files };
	return tracee->obstacle ? -1 : 0;
}
