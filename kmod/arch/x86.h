/* SPDX-License-Identifier: GPL-2.0-or-later */
/* x86-64. Only for arch.h. */
#ifndef MEMTRACE_ARCH_X86_H
#define MEMTRACE_ARCH_X86_H

#define ARCH_SYSCALL(name) "__x64_sys_" name

/* Arguments are numbered from 1. */
static inline u64 arch_call_arg(const struct pt_regs *regs, unsigned int n)
{
	static const u8 offsets[] = {
		offsetof(struct pt_regs, di), offsetof(struct pt_regs, si),
		offsetof(struct pt_regs, dx), offsetof(struct pt_regs, cx),
		offsetof(struct pt_regs, r8), offsetof(struct pt_regs, r9),
	};

	return *(const u64 *)((const u8 *)regs + offsets[n - 1]);
}

/* Of the system call that current is in. The fourth is in r10, since "syscall" overwrites cx. */
static inline u64 arch_syscall_arg(unsigned int n)
{
	const struct pt_regs *regs = task_pt_regs(current);

	return n == 4 ? regs->r10 : arch_call_arg(regs, n);
}

static inline struct mt_cursor arch_cursor(const struct pt_regs *regs)
{
	return (struct mt_cursor){
		.ip = regs->ip, .sp = regs->sp, .bp.word = regs->bp, .bx.word = regs->bx
	};
}

static inline void arch_other_registers(const struct pt_regs *regs,
					struct mt_register others[MT_NR_REGISTERS])
{
	const u64 words[MT_NR_REGISTERS] = {
		[MT_AX] = regs->ax,   [MT_DX] = regs->dx,   [MT_CX] = regs->cx,
		[MT_SI] = regs->si,   [MT_DI] = regs->di,   [MT_R8] = regs->r8,
		[MT_R9] = regs->r9,   [MT_R10] = regs->r10, [MT_R11] = regs->r11,
		[MT_R12] = regs->r12, [MT_R13] = regs->r13, [MT_R14] = regs->r14,
		[MT_R15] = regs->r15,
	};
	unsigned int number;

	for (number = 0; number < MT_NR_REGISTERS; number++)
		others[number] = (struct mt_register){ .word = words[number] };
}

static inline u64 arch_thread_pointer(void)
{
	return current->thread.fsbase;
}

static inline bool arch_can_walk(struct pt_regs *regs)
{
	return user_64bit_mode(regs);
}

static inline bool arch_in_syscall(const struct pt_regs *regs)
{
	return (long)regs->orig_ax >= 0;
}

/* At a function's entry or at its return. It may sleep. */
static inline bool arch_return_address(const struct pt_regs *regs, u64 *word)
{
	return !get_user(*word, (const u64 __user *)regs->sp);
}

/* How far below a call's own slot, if it has one, it may keep its return address. */
#define ARCH_RETURN_REACH 0

/* @address, signed as a call at @sp has signed @word. Returns 0 if @word is another call's. */
static inline u64 arch_signed_like(u64 address, u64 word, u64 sp, bool is_signed)
{
	return address;
}

#define ARCH_BREAKPOINT 0xcc
/* A breakpoint's trap leaves ip this far past it. */
#define ARCH_TRAP_ADVANCE 1
/* Compilers pad up to a function's start with the breakpoint's byte. */
#define ARCH_FUNCTION_ALIGNMENT 16

static inline bool arch_can_unbreak(const struct mt_unbreak *request)
{
	return !memchr_inv(request->reserved, 0, sizeof(request->reserved));
}

/* @code is the kernel's address for the request's. Returns whether it had a breakpoint. */
static inline bool arch_unbreak(void *code, const struct mt_unbreak *request)
{
	return cmpxchg((u8 *)code, ARCH_BREAKPOINT, request->original) == ARCH_BREAKPOINT;
}

/*
 * Safe in any context but NMI, with page faults disabled. A CPU switches
 * address spaces only with interrupts off, so an interrupt sees current's.
 */
static __always_inline bool arch_read_user(u64 address, u64 *word)
{
	return likely(address < TASK_SIZE_MAX - sizeof(*word)) &&
	       likely(!__get_user(*word, (const u64 __user *)address));
}

static inline bool arch_copy_user(void *to, u64 address, size_t size)
{
	return !copy_from_user_nmi(to, (const void __user *)address, size);
}

/* Whether @ip is where a breakpoint's trap has advanced it to. */
static inline bool arch_is_past_breakpoint(u64 ip)
{
	u64 word = 0;

	arch_read_user(ip - ARCH_TRAP_ADVANCE, &word);
	return (u8)word == ARCH_BREAKPOINT && !IS_ALIGNED(ip, ARCH_FUNCTION_ALIGNMENT);
}

#endif
