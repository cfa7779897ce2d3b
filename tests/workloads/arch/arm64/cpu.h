/* SPDX-License-Identifier: GPL-2.0-or-later */
/* arm64. Only for arch/cpu.h; x86/cpu.h explains the names. */
#ifndef TESTS_WORKLOADS_ARCH_ARM64_CPU_H
#define TESTS_WORKLOADS_ARCH_ARM64_CPU_H

#define CALLEE_SAVED "x19"
#define JUMP_TO(function) "b " #function

/* stp x29, x30, [sp, -16]!; mov x29, sp; blr x1; ldp x29, x30, [sp], 16; ret */
static const unsigned int caller_code[] = { 0xa9bf7bfd, 0x910003fd, 0xd63f0020, 0xa8c17bfd,
					    0xd65f03c0 };

static inline const unsigned long *interrupted_sp(const void *context)
{
	return (const unsigned long *)((const ucontext_t *)context)->uc_mcontext.sp;
}

static inline long bare_execve(const char *path, char **words, char **environment)
{
	register long x8 __asm__("x8") = SYS_execve;
	register long x0 __asm__("x0") = (long)path;
	register char **x1 __asm__("x1") = words;
	register char **x2 __asm__("x2") = environment;

	__asm__ volatile("svc 0" : "+r"(x0) : "r"(x1), "r"(x2), "r"(x8) : "memory");
	return x0;
}

/* clang-format off */
#define WAIT_WITH(name, slot) \
	__asm__ volatile("ldr " name ", [%0]; str xzr, [%0]\n" \
			 "1: mov x0, 0; mov x1, 0; mov x2, 0; mov x3, 0; mov x8, %1; svc 0; b 1b" \
			 : : "r"(slot), "i"(SYS_ppoll) : "x0", "x1", "x2", "x3", "x8", name, "memory")
#define WAIT_WITH_REGISTER(slot) WAIT_WITH("x23", slot)
#define WAIT_WITH_VECTOR(slot) WAIT_WITH("d20", slot)

#define CALL_ON \
	"	stp x29, x30, [sp, -32]!\n" \
	"	str x19, [sp, 16]\n" \
	"	mov x19, sp\n" \
	"	mov sp, x1\n" \
	"	mov x29, x2\n" \
	"	blr x0\n" \
	"	mov sp, x19\n" \
	"	ldr x19, [sp, 16]\n" \
	"	ldp x29, x30, [sp], 32\n" \
	"	ret\n"

/* Only a jump over a landing pad takes two instructions. The hints are bti c, paciasp and autiasp. */
#define SCRATCH "2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 18"
#define VECTORS "0, 1, 2, 3, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31"
#define AWKWARD_POOLS \
	"function pool_faults\n" \
	"	hint 34\n" \
	"	ldr w9, [x1]\n" \
	"	mov x0, x1\n" \
	"end pool_faults\n" \
	"function pool_scans\n" \
	"	hint 34\n" \
	"	ldrb w9, [x1, x3]\n" \
	"	mov x0, x1\n" \
	"end pool_scans\n" \
	"function pool_loops\n" \
	"	hint 25\n" \
	"1:	subs w0, w0, 1\n" \
	"	b.ne 1b\n" \
	"	mov x0, x1\n" \
	"	hint 29\n" \
	"end pool_loops\n" \
	"function pool_lands\n" \
	"	hint 34\n" \
	"	adrp x16, pool_lands\n" \
	"	mov x0, x1\n" \
	"end pool_lands\n" \
	"function count_changed_registers\n" \
	"	stp x29, x30, [sp, -32]!\n" \
	"	.cfi_def_cfa_offset 32\n" \
	"	.cfi_offset x29, -32\n" \
	"	.cfi_offset x30, -24\n" \
	"	str x0, [sp, 16]\n" \
	"	.irp number, " SCRATCH "\n" \
	"	mov x\\number, x0\n" \
	"	.endr\n" \
	"	.irp number, " VECTORS "\n" \
	"	dup v\\number\\().2d, x0\n" \
	"	.endr\n" \
	"	bl pool_lands\n" \
	"	sub x0, x0, x1\n" \
	"	ldr x1, [sp, 16]\n" \
	"	.irp number, " SCRATCH "\n" \
	"	eor x16, x\\number, x1\n" \
	"	orr x0, x0, x16\n" \
	"	.endr\n" \
	"	.irp number, " VECTORS "\n" \
	"	mov x16, v\\number\\().d[1]\n" \
	"	eor x16, x16, x1\n" \
	"	orr x0, x0, x16\n" \
	"	.endr\n" \
	"	ldp x29, x30, [sp], 32\n" \
	"	.cfi_def_cfa_offset 0\n" \
	"end count_changed_registers\n"
/* clang-format on */

#endif
