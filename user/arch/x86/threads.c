// SPDX-License-Identifier: GPL-2.0-or-later
#include "arch/threads.h"

#include <errno.h>
#include <linux/audit.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/ucontext.h>
#include <sys/uio.h>

#define USER_CODE_SEGMENT 0x33
#define FPU_STATE_ALIGNMENT 64
/* Between a frame's registers and that state lie the signal mask and the siginfo. */
#define FPU_STATE_REACH 1024

const u32 audit_architecture = AUDIT_ARCH_X86_64;

const bool needs_earlier_call;

int registers_read(u32 tid, const char *earlier_call __attribute__((unused)),
		   thread_registers *registers)
{
	struct iovec room = { registers, sizeof(*registers) };

	if (ptrace(PTRACE_GETREGSET, tid, NT_PRSTATUS, &room))
		return errno;
	return room.iov_len == sizeof(*registers) ? 0 : EINVAL;
}

int registers_write(u32 tid, const thread_registers *registers)
{
	struct iovec given = { (void *)registers, sizeof(*registers) };

	return ptrace(PTRACE_SETREGSET, tid, NT_PRSTATUS, &given) ? errno : 0;
}

u64 registers_pc(const thread_registers *registers)
{
	return registers->rip;
}

u64 registers_sp(const thread_registers *registers)
{
	return registers->rsp;
}

u64 registers_thread_pointer(const thread_registers *registers)
{
	return registers->fs_base;
}

void registers_to_dwarf(const thread_registers *r, u64 numbered[NR_DWARF_REGISTERS])
{
	const u64 values[NR_DWARF_REGISTERS] = { r->rax, r->rdx, r->rcx, r->rbx, r->rsi, r->rdi,
						 r->rbp, r->rsp, r->r8,	 r->r9,	 r->r10, r->r11,
						 r->r12, r->r13, r->r14, r->r15, r->rip };

	memcpy(numbered, values, sizeof(values));
}

bool is_callee_saved(unsigned int dwarf_number)
{
	enum { RBX = 3, RBP = 6, R12 = 12, R15 = 15 };

	return dwarf_number == RBX || dwarf_number == RBP ||
	       (dwarf_number >= R12 && dwarf_number <= R15);
}

const unsigned int vector_register_sets[] = { NT_X86_XSTATE, NT_PRFPREG, 0 };

u64 program_tls_address(u64 thread_pointer, const GElf_Phdr *segment)
{
	return (thread_pointer - segment->p_memsz) & -max(segment->p_align, 1);
}

/* glibc's has its own address on both sides of that of its table of thread-local data. */
bool is_thread_header(const u64 words[THREAD_HEADER_WORDS], u64 address)
{
	return words[1] == address && words[2] && words[2] != address && words[3] == address;
}

void registers_set_pc(thread_registers *registers, u64 pc)
{
	registers->rip = pc;
}

bool is_in_system_call(const thread_registers *registers)
{
	return (int)registers->orig_rax >= 0;
}

/* close() has done its work even then. */
bool restart_interrupted_call(thread_registers *registers)
{
	if (!is_in_system_call(registers) || call_result(registers) != -EINTR ||
	    registers->orig_rax == SYS_close)
		return false;
	restart_call_anew(registers);
	return true;
}

u64 call_number(const thread_registers *registers)
{
	return registers->orig_rax;
}

u64 call_argument(const thread_registers *r, unsigned int position)
{
	const u64 args[NR_CALL_ARGS] = { r->rdi, r->rsi, r->rdx, r->r10, r->r8, r->r9 };

	return args[position];
}

void end_call(thread_registers *registers, long result)
{
	registers->rax = result;
	registers->orig_rax = NOT_IN_A_CALL;
}

bool needs_restart_call(const thread_registers *registers)
{
	return is_in_system_call(registers) && call_result(registers) == -ERESTART_RESTARTBLOCK &&
	       registers->orig_rax != SYS_restart_syscall;
}

void restart_call_anew(thread_registers *registers)
{
	registers->rax = -ERESTARTNOHAND;
}

bool is_call_to_restart(const thread_registers *registers)
{
	return is_in_system_call(registers) && call_result(registers) == -ERESTARTNOHAND;
}

bool outlasts_handler(const thread_registers *registers __attribute__((unused)))
{
	return false;
}

bool calls_clear_vectors(void)
{
	return false;
}

void divert_to_function(thread_registers *registers, u64 function)
{
	registers->rip = function;
	registers->rsp -= sizeof(u64);
}

long call_result(const thread_registers *registers)
{
	return (long)registers->rax;
}

/* The registers are followed by the address of the FPU's state, which lies a little further up. */
bool find_interruption(const u64 *words, size_t count, u64 address, struct interruption *found)
{
	if (count <= NGREG || (u16)words[REG_CSGSFS] != USER_CODE_SEGMENT)
		return false;
	if (words[NGREG] % FPU_STATE_ALIGNMENT || words[NGREG] - address > FPU_STATE_REACH)
		return false;
	*found = (struct interruption){ address + REG_RIP * sizeof(u64), words[REG_RIP],
					words[REG_RSP] };
	return true;
}
