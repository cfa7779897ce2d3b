/* SPDX-License-Identifier: GPL-2.0-or-later */
/* x86-64. Only for arch/cpu.h. */
#ifndef TESTS_WORKLOADS_ARCH_X86_CPU_H
#define TESTS_WORKLOADS_ARCH_X86_CPU_H

#define CALLEE_SAVED "rbx"
#define JUMP_TO(function) "jmp " #function "@PLT"

/* It has a frame pointer, and calls its second argument: push %rbp; mov %rsp,%rbp; call *%rsi; pop %rbp; ret */
static const unsigned char caller_code[] = { 0x55, 0x48, 0x89, 0xe5, 0xff, 0xd6, 0x5d, 0xc3 };

static inline const unsigned long *interrupted_sp(const void *context)
{
	return (const unsigned long *)((const ucontext_t *)context)->uc_mcontext.gregs[REG_RSP];
}

/* By an instruction of its own. */
static inline long bare_execve(const char *path, char **words, char **environment)
{
	long result = SYS_execve;

	__asm__ volatile("syscall"
			 : "+a"(result)
			 : "D"(path), "S"(words), "d"(environment)
			 : "rcx", "r11", "memory");
	return result;
}

/* clang-format off */
/* Move a pointer from @slot to a register, and sleep for good. */
#define WAIT_WITH(load, name, slot) \
	__asm__ volatile(load " (%0), %%" name "; movq $0, (%0)\n" \
			 "1: mov %1, %%eax; syscall; jmp 1b" \
			 : : "b"(slot), "i"(SYS_pause) : "rax", "rcx", "r11", name, "memory")
#define WAIT_WITH_REGISTER(slot) WAIT_WITH("mov", "r13", slot)
#define WAIT_WITH_VECTOR(slot) WAIT_WITH("movq", "xmm9", slot)

/* For storms.c. */
#define CALL_ON \
	"	push %rbx\n" \
	"	push %rbp\n" \
	"	mov %rsp, %rbx\n" \
	"	mov %rsi, %rsp\n" \
	"	mov %rdx, %rbp\n" \
	"	call *%rdi\n" \
	"	mov %rbx, %rsp\n" \
	"	pop %rbp\n" \
	"	pop %rbx\n" \
	"	ret\n"

/* For awkward.cc. */
#define AWKWARD_POOLS \
	"function pool_faults\n" \
	"	nop\n" \
	"	mov (%rsi), %eax\n" \
	"	mov %rsi, %rax\n" \
	"end pool_faults\n" \
	"function pool_scans\n" \
	"	push %rsi\n" \
	"	rep lodsb\n" \
	"	pop %rax\n" \
	"	nop\n" \
	"end pool_scans\n" \
	"function pool_loops\n" \
	"	nop\n" \
	"1:	dec %edi\n" \
	"	jnz 1b\n" \
	"	mov %rsi, %rax\n" \
	"end pool_loops\n" \
	"function pool_lands\n" \
	"	endbr64\n" \
	"	cmpb $0, pool_lands(%rip)\n" \
	"	mov %rsi, %rax\n" \
	"end pool_lands\n" \
	"function count_changed_registers\n" \
	"	push %rbx\n" \
	"	.cfi_def_cfa_offset 16\n" \
	"	.irp register, rcx, rdx, r8, r9, r10, r11\n" \
	"	mov %rdi, %\\register\n" \
	"	.endr\n" \
	"	.irp number, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15\n" \
	"	movq %rdi, %xmm\\number\n" \
	"	.endr\n" \
	"	call pool_lands\n" \
	"	sub %rsi, %rax\n" \
	"	.irp register, rcx, rdx, r8, r9, r10, r11\n" \
	"	xor %rdi, %\\register\n" \
	"	or %\\register, %rax\n" \
	"	.endr\n" \
	"	.irp number, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15\n" \
	"	movq %xmm\\number, %rcx\n" \
	"	xor %rdi, %rcx\n" \
	"	or %rcx, %rax\n" \
	"	.endr\n" \
	"	pop %rbx\n" \
	"	.cfi_def_cfa_offset 8\n" \
	"end count_changed_registers\n"
/* clang-format on */

#endif
