// SPDX-License-Identifier: GPL-2.0-or-later
#include "arch/threads.h"

#include <errno.h>
#include <limits.h>
#include <linux/audit.h>
#include <linux/futex.h>
#include <signal.h>
#include <sys/auxv.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#define OP_SVC 0xd4000001U
#define SVC_BYTES 4
#define NUMBER_REGISTER 8
#define NO_CALL (-1)
#define STACK_ALIGNMENT 16
/* The first record after a signal frame's registers: FPSIMD_MAGIC, and its size. */
#define FIRST_RECORD 0x0000021046508001ULL

/* PTRACE_GET_SYSCALL_INFO and its answer at a seccomp stop, which glibc lacks before 2.31. */
#define GET_CALL_INFO 0x420e
#define CALL_INFO_SECCOMP 3

struct call_info {
	u8 op;
	u32 architecture;
	u64 pc, sp, number, args[NR_CALL_ARGS];
};

const u32 audit_architecture = AUDIT_ARCH_AARCH64;
const bool needs_earlier_call = true;

static bool transfer(int request, u32 tid, unsigned int set, const void *data, size_t size)
{
	struct iovec room = { (void *)data, size };

	if (ptrace(request, tid, set, &room))
		return false;
	errno = EINVAL;
	return room.iov_len == size;
}

static bool set_call_number(u32 tid, int number)
{
	return transfer(PTRACE_SETREGSET, tid, NT_ARM_SYSTEM_CALL, &number, sizeof(number));
}

static bool has_svc_at(u32 tid, u64 address)
{
	u64 offset = address % sizeof(long);
	u64 word = ptrace(PTRACE_PEEKTEXT, tid, address - offset, NULL);

	return (u32)(word >> offset * CHAR_BIT) == OP_SVC;
}

/* As /proc/TID/syscall gives it: the number, the arguments, sp and pc. */
struct call {
	u64 number, args[NR_CALL_ARGS], sp, pc;
};

static struct call parse_call(const char *text)
{
	u64 words[sizeof(struct call) / sizeof(u64)];
	char *next = (char *)text;
	struct call call;
	size_t i;

	for (i = 0; i < ARRAY_SIZE(words); i++)
		words[i] = strtoull(next, &next, 0);
	memcpy(&call, words, sizeof(call));
	return call;
}

/*
 * The result has taken the first argument's place. The kernel still has that, but tells it only at
 * some stops, so this one is relabelled for a moment. It needs Linux 5.3. Setting the call's number
 * would make /proc tell it too, but recent kernels then overwrite it with the result.
 */
static bool read_first_argument(u32 tid, u64 *argument)
{
	struct call_info call = {};
	siginfo_t stop, relabelled;

	if (ptrace(PTRACE_GETSIGINFO, tid, NULL, &stop))
		return false;
	relabelled = stop;
	relabelled.si_code = SIGTRAP | PTRACE_EVENT_SECCOMP << CHAR_BIT;
	ptrace(PTRACE_SETSIGINFO, tid, NULL, &relabelled);
	ptrace(GET_CALL_INFO, tid, sizeof(call), &call);
	ptrace(PTRACE_SETSIGINFO, tid, NULL, &stop);
	*argument = call.args[0];
	return call.op == CALL_INFO_SECCOMP;
}

static bool waits_on_epoll_set(u32 tid, const struct call *call)
{
	static const char name[] = "anon_inode:[eventpoll]";
	autofree char *path = format("/proc/%u/fd/%llu", tid, call->args[0]);
	char link[sizeof(name)] = "";

	return (call->number == SYS_epoll_pwait || call->number == CALL_EPOLL_PWAIT2) &&
	       readlink(path, link, sizeof(link)) > 0 && !memcmp(link, name, sizeof(name));
}

/*
 * A handler's return leaves the same registers as a call that the stop has cut short, but the first
 * argument is then rt_sigreturn()'s. So the call must have been seen before, or make sense.
 */
static void find_cut_call(u32 tid, const struct call *earlier, thread_registers *registers)
{
	const struct user_regs_struct *user = &registers->user;
	struct call call = { call_number(registers), .sp = user->sp, .pc = user->pc };

	memcpy(call.args, user->regs, sizeof(call.args));
	if (!read_first_argument(tid, &call.args[0]) ||
	    (memcmp(&call, earlier, sizeof(call)) != 0 && !waits_on_epoll_set(tid, &call)))
		return;
	registers->call = CALL_CUT_SHORT;
	registers->first_argument = call.args[0];
}

static bool is_rewound(const struct call *earlier, const struct user_regs_struct *user)
{
	return earlier->pc == user->pc + SVC_BYTES && earlier->sp == user->sp &&
	       earlier->number == user->regs[NUMBER_REGISTER] &&
	       !memcmp(earlier->args, user->regs, sizeof(earlier->args));
}

int registers_read(u32 tid, const char *earlier_call, thread_registers *registers)
{
	struct user_regs_struct *user = &registers->user;
	struct call earlier = parse_call(earlier_call ?: "");

	*registers = (thread_registers){};
	if (!transfer(PTRACE_GETREGSET, tid, NT_PRSTATUS, user, sizeof(*user)) ||
	    !transfer(PTRACE_GETREGSET, tid, NT_ARM_TLS, &registers->thread_pointer, sizeof(u64)))
		return errno;
	registers->first_argument = user->regs[0];
	if (is_rewound(&earlier, user))
		registers->call = CALL_REWOUND;
	else if (earlier_call && call_result(registers) == -EINTR &&
		 has_svc_at(tid, user->pc - SVC_BYTES))
		find_cut_call(tid, &earlier, registers);
	return 0;
}

/* After a loan, the kernel no longer knows that a sleep is to go on from where it was. */
int registers_write(u32 tid, const thread_registers *registers)
{
	struct user_regs_struct user = registers->user;

	if (needs_restart_call(registers))
		user.regs[NUMBER_REGISTER] = SYS_restart_syscall;
	if (!set_call_number(tid, NO_CALL) ||
	    !transfer(PTRACE_SETREGSET, tid, NT_PRSTATUS, &user, sizeof(user)))
		return errno;
	return 0;
}

u64 registers_pc(const thread_registers *registers)
{
	return registers->user.pc;
}

u64 registers_sp(const thread_registers *registers)
{
	return registers->user.sp;
}

u64 registers_thread_pointer(const thread_registers *registers)
{
	return registers->thread_pointer;
}

/* x0 to x30, sp and pc are in DWARF's order already. */
void registers_to_dwarf(const thread_registers *registers, u64 numbered[NR_DWARF_REGISTERS])
{
	memcpy(numbered, &registers->user, NR_DWARF_REGISTERS * sizeof(*numbered));
}

bool is_callee_saved(unsigned int dwarf_number)
{
	enum { X19 = 19, X29 = 29 };

	return dwarf_number >= X19 && dwarf_number <= X29;
}

const unsigned int vector_register_sets[] = { NT_PRFPREG, 0 };

bool calls_clear_vectors(void)
{
	return getauxval(AT_HWCAP) & HWCAP_SVE;
}

u64 program_tls_address(u64 thread_pointer, const GElf_Phdr *segment)
{
	return thread_pointer + round_up(CONTROL_BLOCK_BYTES, max(segment->p_align, 1));
}

/* An empty list of robust mutexes: its last and its first link, and then a number. */
bool is_thread_header(const u64 words[THREAD_HEADER_WORDS], u64 address)
{
	return words[0] == address && words[1] == address && !words[2];
}

void registers_set_pc(thread_registers *registers, u64 pc)
{
	registers->user.pc = pc;
}

bool is_in_system_call(const thread_registers *registers)
{
	return registers->call != CALL_NONE;
}

/* close() has done its work even then. */
bool restart_interrupted_call(thread_registers *registers)
{
	if (registers->call != CALL_CUT_SHORT || call_number(registers) == SYS_close)
		return false;
	registers->call = CALL_REPEATED;
	registers->user.regs[0] = registers->first_argument;
	registers->user.pc -= SVC_BYTES;
	return true;
}

u64 call_number(const thread_registers *registers)
{
	return registers->user.regs[NUMBER_REGISTER];
}

u64 call_argument(const thread_registers *registers, unsigned int position)
{
	return position ? registers->user.regs[position] : registers->first_argument;
}

void end_call(thread_registers *registers, long result)
{
	registers->call = CALL_NONE;
	registers->user.regs[0] = result;
	registers->user.pc += SVC_BYTES;
}

bool needs_restart_call(const thread_registers *registers)
{
	u64 number = call_number(registers), second = call_argument(registers, 1);
	int operation = (int)second & FUTEX_CMD_MASK;

	if (registers->call != CALL_REWOUND)
		return false;
	if (number == SYS_futex)
		return (operation == FUTEX_WAIT || operation == FUTEX_WAIT_BITSET) &&
		       call_argument(registers, 3);
	return number == SYS_nanosleep ||
	       (number == SYS_clock_nanosleep && !(second & TIMER_ABSTIME));
}

/* The kernel changes the call's number after the stop, unless the thread has moved. */
void restart_call_anew(thread_registers *registers)
{
	end_call(registers, -EINTR);
}

bool is_call_to_restart(const thread_registers *registers)
{
	return registers->call == CALL_REPEATED;
}

/* A loan makes the kernel forget the call. For any other than these, SA_RESTART would decide. */
bool outlasts_handler(const thread_registers *registers)
{
	u64 number = call_number(registers);

	if (registers->call != CALL_REWOUND)
		return is_call_to_restart(registers);
	return number == SYS_ppoll || number == SYS_pselect6 || number == SYS_rt_sigsuspend ||
	       number == SYS_nanosleep || number == SYS_clock_nanosleep;
}

void divert_to_function(thread_registers *registers, u64 function)
{
	registers->user.pc = function;
	registers->user.sp -= STACK_ALIGNMENT;
}

long call_result(const thread_registers *registers)
{
	return (long)registers->user.regs[0];
}

/* They are followed by a word of padding. */
bool find_interruption(const u64 *words, size_t count, u64 address, struct interruption *found)
{
	const size_t record = sizeof(struct user_regs_struct) / sizeof(u64) + 1;

	if (count <= record || words[record] != FIRST_RECORD)
		return false;
	*found = (struct interruption){ address + DWARF_PC * sizeof(u64), words[DWARF_PC],
					words[DWARF_SP] };
	return true;
}
