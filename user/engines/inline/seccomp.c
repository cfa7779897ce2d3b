// SPDX-License-Identifier: GPL-2.0-or-later
/* A filter may kill a process for any system call, so each is first tried on a copy of the filter. */
#include "base/map.h"
#include "engines/inline/rights.h"
#include "proc/procfs.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/futex.h>
#include <linux/prctl.h>
#include <linux/seccomp.h>
#include <sys/ipc.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

/* PTRACE_SECCOMP_GET_FILTER, which glibc has only from 2.23 and as an enum. */
#define GET_FILTER 0x420c
#define ANY 0x1000

typedef VEC(struct sock_filter) program;
typedef VEC(program) program_list;

#define CALL(name, ...)             \
	{                           \
#name, SYS_##name,  \
		{                   \
			__VA_ARGS__ \
		}                   \
	}

/* With the arguments that filters are known to look at. */
static const struct known_call {
	const char *name;
	u64 number, args[NR_CALL_ARGS];
} known_calls[] = {
	CALL(rt_sigprocmask),
	CALL(close, ANY),
	CALL(socket, AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC),
	CALL(bind, ANY),
	CALL(recvmsg, ANY),
	CALL(mmap, ANY, ANY, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_FIXED, ANY),
	CALL(mmap, 0, ANY, PROT_READ | PROT_WRITE, MAP_SHARED, ANY),
	CALL(munmap, ANY, ANY),
	CALL(munlock, ANY, ANY),
	CALL(madvise, ANY, ANY, MADV_DONTNEED),
	CALL(mremap, ANY, 0, ANY, MREMAP_MAYMOVE),
	CALL(mprotect, ANY, ANY, PROT_READ),
	CALL(futex, ANY, FUTEX_WAIT),
	CALL(futex, ANY, FUTEX_WAKE),
	CALL(openat, AT_FDCWD, ANY, O_RDONLY | O_CLOEXEC),
	CALL(read, ANY),
	CALL(newfstatat, AT_FDCWD),
	CALL(getxattr),
	CALL(brk),
	CALL(getpid),
	CALL(getppid),
	CALL(gettid),
	CALL(tgkill, ANY, ANY),
	CALL(getrusage),
	CALL(sched_yield),
	CALL(clock_gettime, CLOCK_MONOTONIC),
	CALL(prctl, PR_GET_NAME),
	CPU_CALLS,
};

/* The agent makes these only when the program makes another. */
static const struct follow_up {
	struct known_call programs, agents;
} follow_ups[] = {
	{ CALL(shmat, ANY), CALL(shmctl, ANY, IPC_STAT) },
	{ CALL(mlockall, MCL_CURRENT), CALL(mlock2, ANY, ANY) },
	{ CALL(mlockall, MCL_CURRENT), CALL(prlimit64, 0, RLIMIT_MEMLOCK) },
};

struct machine {
	const struct seccomp_data *call;
	u32 a, x, memory[BPF_MEMWORDS];
};

static u32 loaded_value(const struct machine *machine, const struct sock_filter *step)
{
	u32 word;

	switch (BPF_MODE(step->code)) {
	case BPF_ABS:
		memcpy(&word, (const char *)machine->call + step->k, sizeof(word));
		return word;
	case BPF_MEM:
		return machine->memory[step->k];
	case BPF_LEN:
		return sizeof(*machine->call);
	default:
		return step->k;
	}
}

static u32 calculate(u16 operation, u32 a, u32 b)
{
	const u32 shift = b % 32;

	switch (operation) {
	case BPF_ADD:
		return a + b;
	case BPF_SUB:
		return a - b;
	case BPF_MUL:
		return a * b;
	case BPF_DIV:
		return b ? a / b : 0;
	case BPF_AND:
		return a & b;
	case BPF_OR:
		return a | b;
	case BPF_XOR:
		return a ^ b;
	case BPF_LSH:
		return a << shift;
	case BPF_RSH:
		return a >> shift;
	default:
		return -a;
	}
}

static u32 steps_to_skip(const struct sock_filter *step, u32 a, u32 b)
{
	switch (BPF_OP(step->code)) {
	case BPF_JEQ:
		return a == b ? step->jt : step->jf;
	case BPF_JGT:
		return a > b ? step->jt : step->jf;
	case BPF_JGE:
		return a >= b ? step->jt : step->jf;
	case BPF_JSET:
		return a & b ? step->jt : step->jf;
	default:
		return step->k;
	}
}

/* The kernel has checked the program: its offsets are in range, and it ends by returning. */
static u32 run_filter(const struct sock_filter *step, const struct seccomp_data *call)
{
	struct machine machine = { call };

	for (; BPF_CLASS(step->code) != BPF_RET; step++) {
		u32 operand = BPF_SRC(step->code) == BPF_X ? machine.x : step->k;
		u16 class = BPF_CLASS(step->code);

		if (class == BPF_LD)
			machine.a = loaded_value(&machine, step);
		else if (class == BPF_LDX)
			machine.x = loaded_value(&machine, step);
		else if (class == BPF_ST || class == BPF_STX)
			machine.memory[step->k] = class == BPF_ST ? machine.a : machine.x;
		else if (class == BPF_ALU)
			machine.a = calculate(BPF_OP(step->code), machine.a, operand);
		else if (class == BPF_JMP)
			step += steps_to_skip(step, machine.a, operand);
		else if (BPF_MISCOP(step->code) == BPF_TAX)
			machine.x = machine.a;
		else
			machine.a = machine.x;
	}
	return BPF_RVAL(step->code) == BPF_A ? machine.a : step->k;
}

static void free_filters(program_list *filters)
{
	vec_for_each(filter, filters)
		vec_free(filter);
	vec_free(filters);
}

/* The reader makes the same calls, and lives. A container gives all its processes the same filters. */
static bool has_readers_filters(const struct tracee *tracee, const struct tracee_thread *thread)
{
	u64 own = status_field(getpid(), "Seccomp_filters");
	u32 ancestor = tracee->pid;

	if (!own || own != thread->nr_filters)
		return false;
	while (ancestor > 1 && ancestor != (u32)getpid())
		ancestor = status_field(ancestor, "PPid");
	return ancestor == (u32)getpid() || status_field(1, "Seccomp_filters") == own;
}

/* Sets errno if there is none, or it cannot be read. */
static bool read_filter(u32 tid, long index, program_list *filters)
{
	long count = ptrace(GET_FILTER, tid, index, NULL);
	program *filter;

	if (count <= 0)
		return false;
	filter = vec_add(filters);
	return ptrace(GET_FILTER, tid, index, vec_extend(filter, count)) == count;
}

static int read_filters(struct tracee *tracee, const struct tracee_thread *thread,
			program_list *filters)
{
	if (thread->seccomp_mode == SECCOMP_MODE_STRICT)
		return refuse(tracee, "it is under strict seccomp; use --engine uprobe");
	while (thread->seccomp_mode) {
		long index = (long)filters->count;

		if (read_filter(thread->tid, index, filters))
			continue;
		if (errno == ENOENT || (!index && has_readers_filters(tracee, thread)))
			break;
		return refuse(
			tracee,
			"it has a seccomp filter, which could kill it for the agent's system calls; run as root, outside any container, so that the filter can be read");
	}
	return 0;
}

static int try_call(struct tracee *tracee, const program_list *filters,
		    const struct known_call *call)
{
	struct seccomp_data data = { .nr = (int)call->number, .arch = audit_architecture };

	memcpy(data.args, call->args, sizeof(data.args));
	vec_for_each(filter, filters) {
		u32 action = run_filter(filter->at, &data) & SECCOMP_RET_ACTION_FULL;

		if (action != SECCOMP_RET_ALLOW && action != SECCOMP_RET_LOG)
			return refuse(
				tracee,
				"its seccomp filter forbids %s(), which the agent needs; use --engine uprobe",
				call->name);
	}
	return 0;
}

int check_call(struct tracee *tracee, const struct tracee_thread *thread, u64 number,
	       const u64 *args)
{
	struct known_call call = { .name = "a call", .number = number };
	program_list filters = {};
	int result = read_filters(tracee, thread, &filters);
	size_t i;

	memcpy(call.args, args, sizeof(call.args));
	for (i = 0; i < ARRAY_SIZE(known_calls); i++)
		if (known_calls[i].number == number)
			call.name = known_calls[i].name;
	result = result ?: try_call(tracee, &filters, &call);
	free_filters(&filters);
	return result;
}

bool allows_restart_call(const struct tracee *tracee, const struct tracee_thread *thread)
{
	struct tracee quiet = { tracee->pid };
	program_list filters = {};
	bool allows = !read_filters(&quiet, thread, &filters) &&
		      !try_call(&quiet, &filters, &(struct known_call)CALL(restart_syscall));

	free_filters(&filters);
	free(quiet.obstacle);
	return allows;
}

static int try_follow_up(struct tracee *tracee, const program_list *filters,
			 const struct follow_up *pair)
{
	struct tracee quiet = { tracee->pid };
	bool is_allowed = !try_call(&quiet, filters, &pair->programs);

	free(quiet.obstacle);
	return is_allowed ? try_call(tracee, filters, &pair->agents) : 0;
}

/* Threads mostly have the same filters, so those with the hash @tried are not tried again. */
static int check_thread(struct tracee *tracee, const struct tracee_thread *thread, u64 *tried)
{
	program_list filters = {};
	int result = read_filters(tracee, thread, &filters);
	u64 hash = 0;
	size_t i;

	vec_for_each(filter, &filters)
		hash = mt_hash(hash, hash_bytes(filter->at, filter->count * sizeof(*filter->at)));
	for (i = 0; !result && hash != *tried && i < ARRAY_SIZE(known_calls); i++)
		result = try_call(tracee, &filters, &known_calls[i]);
	for (i = 0; !result && hash != *tried && i < ARRAY_SIZE(follow_ups); i++)
		result = try_follow_up(tracee, &filters, &follow_ups[i]);
	*tried = hash;
	free_filters(&filters);
	return result;
}

int check_agents_calls(struct tracee *tracee)
{
	u64 tried = 0;

	vec_for_each(thread, &tracee->threads)
		if (check_thread(tracee, thread, &tried))
			return -1;
	return 0;
}
