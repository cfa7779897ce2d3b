// SPDX-License-Identifier: GPL-2.0-or-later
#include "arch/threads.h"

#include <errno.h>
#include <linux/audit.h>
#include <sys/syscall.h>
#include <sys/ucontext.h>

#define SYSCALL_BYTES 2
#define NOT_IN_A_CALL (~0ULL)
#define USER_CODE_SEGMENT 0x33
#define FPU_STATE_ALIGNMENT 64
/* Between a frame's registers and that state lie the signal mask and the siginfo. */
#define FPU_STATE_REACH 1024

/* What the kernel has in rax for a call that a signal or a stop has interrupted. */
enum { ERESTARTSYS = 512, ERESTARTNOINTR, ERESTARTNOHAND, ERESTART_RESTARTBLOCK = 516 };

const u32 audit_architecture = AUDIT_ARCH_X86_64;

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
	return words[0] == address && words[1] && words[1] != address && words[2] == address;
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

void divert_to_function(thread_registers *registers, u64 function)
{
	registers->rip = function;
	registers->rsp -= sizeof(u64);
}

_Static_assert(offsetof(struct loan_frame, received) == 16 &&
		       offsetof(struct loan_frame, signal_mask) == 32 &&
		       offsetof(struct loan_frame, registers) == 120,
	       "the assembly has these offsets");

/* clang-format off */
__asm__(".pushsection .rodata\n"
	".globl loan_code_start, loan_code_return, loan_code_end\n"
	"loan_code_start:\n"
	"	syscall\n"
	"	mov %eax, (%rbx)\n"
	"loan_code_return:\n"
	"	.irp descriptor, 16, 20, 24\n"
	"	mov \\descriptor(%rsp), %edi\n"
	"	mov $3, %eax\n" /* close */
	"	syscall\n"
	"	.endr\n"
	"	mov $2, %edi\n" /* SIG_SETMASK */
	"	lea 32(%rsp), %rsi\n"
	"	xor %edx, %edx\n"
	"	lea 8(%rdx), %r10d\n"
	"	lea 14(%rdx), %eax\n" /* rt_sigprocmask */
	"	syscall\n"
	"	add $120, %rsp\n"
	"	.irp register, rax, rbx, rcx, rdx, rsi, rdi, r8, r9, r10, r11\n"
	"	pop %\\register\n"
	"	.endr\n"
	"	popfq\n"
	"	ret $128\n" /* over the red zone */
	"loan_code_end:\n"
	".popsection\n");
/* clang-format on */

extern const u8 loan_code_start[], loan_code_return[], loan_code_end[];

struct machine_code loan_code(void)
{
	return (struct machine_code){ loan_code_return - loan_code_start, loan_code_start,
				      loan_code_end - loan_code_start };
}

/* As the kernel would leave them, were the thread to go on with no signal. */
static thread_registers after_restart(const thread_registers *stopped)
{
	thread_registers registers = *stopped;
	long error = is_in_system_call(stopped) ? -call_result(stopped) : 0;

	if (error == ERESTART_RESTARTBLOCK)
		registers.rax = SYS_restart_syscall;
	else if (error >= ERESTARTSYS && error <= ERESTARTNOHAND)
		registers.rax = registers.orig_rax;
	else
		return registers;
	registers.rip -= SYSCALL_BYTES;
	return registers;
}

u64 loan_frame_init(struct loan_frame *frame, const thread_registers *registers)
{
	thread_registers r = after_restart(registers);

	*frame = (struct loan_frame){
		.received = { -1, -1 },
		.socket = -1,
		.registers = { r.rax, r.rbx, r.rcx, r.rdx, r.rsi, r.rdi, r.r8, r.r9, r.r10, r.r11,
			       r.eflags, r.rip },
	};
	return r.rsp - RED_ZONE_BYTES - sizeof(*frame);
}

void prepare_call(thread_registers *registers, const struct loan_call *call)
{
	registers->rip = call->code;
	registers->rsp = call->frame;
	registers->rbx = call->result;
	registers->orig_rax = NOT_IN_A_CALL;
	registers->rax = call->number;
	registers->rdi = call->args[0];
	registers->rsi = call->args[1];
	registers->rdx = call->args[2];
	registers->r10 = call->args[3];
	registers->r8 = call->args[4];
	registers->r9 = call->args[5];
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
