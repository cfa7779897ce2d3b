// SPDX-License-Identifier: GPL-2.0-or-later
#include "arch/threads.h"

#include <sys/syscall.h>

#define SYSCALL_BYTES 2

_Static_assert(offsetof(struct loan_frame, received) == 16 &&
		       offsetof(struct loan_frame, signal_mask) == 32 &&
		       offsetof(struct loan_frame, thread) == 120,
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

size_t loan_frame_init(struct loan_frame *frame, u32 tid __attribute__((unused)),
		       const thread_registers *registers)
{
	thread_registers r = after_restart(registers);

	*frame = (struct loan_frame){
		.received = { -1, -1 },
		.socket = -1,
		.thread.registers = { r.rax, r.rbx, r.rcx, r.rdx, r.rsi, r.rdi, r.r8, r.r9, r.r10,
				      r.r11, r.eflags, r.rip },
	};
	return sizeof(*frame);
}

int loan_frame_restore(const struct loan_frame *frame __attribute__((unused)),
		       u32 tid __attribute__((unused)))
{
	return 0;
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
