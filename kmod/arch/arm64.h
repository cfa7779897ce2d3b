/* SPDX-License-Identifier: GPL-2.0-or-later */
/* arm64. Only for arch.h; x86.h explains the functions. */
#ifndef MEMTRACE_ARCH_ARM64_H
#define MEMTRACE_ARCH_ARM64_H

#include <asm/cacheflush.h>
#include <linux/sizes.h>

#define ARCH_SYSCALL(name) "__arm64_sys_" name

static inline u64 arch_call_arg(const struct pt_regs *regs, unsigned int n)
{
	return regs->regs[n - 1];
}

/* The result takes the first one's place. */
static inline u64 arch_syscall_arg(unsigned int n)
{
	const struct pt_regs *regs = task_pt_regs(current);

	return n == 1 ? regs->orig_x0 : arch_call_arg(regs, n);
}

static inline struct mt_cursor arch_cursor(const struct pt_regs *regs)
{
	return (struct mt_cursor){
		.ip = regs->pc,
		.sp = regs->sp,
		.bp.word = regs->regs[MT_BP],
		.link.word = regs->regs[MT_LINK],
	};
}

static inline void arch_other_registers(const struct pt_regs *regs, struct mt_register *others)
{
}

/* The kernel saves it only when it switches tasks. */
static inline u64 arch_thread_pointer(void)
{
	return read_sysreg(tpidr_el0);
}

static inline bool arch_can_walk(struct pt_regs *regs)
{
	return user_mode(regs) && !compat_user_mode(regs);
}

static inline bool arch_in_syscall(const struct pt_regs *regs)
{
	return in_syscall(regs);
}

static inline bool arch_return_address(const struct pt_regs *regs, u64 *word)
{
	*word = mt_unsigned(regs->regs[MT_LINK]);
	return true;
}

/* Anywhere in its own frame, or in that of a signal which came before it had one. */
#define ARCH_RETURN_REACH SZ_16K

#ifdef CONFIG_ARM64_PTR_AUTH
/* Key A is the kernel's own while it runs. It never uses key B, so that one's registers are lent. */
static inline u64 sign_with_key(u64 address, u64 sp, const struct ptrauth_key *key)
{
	struct ptrauth_key saved;
	unsigned long flags;

	local_irq_save(flags);
	saved.lo = read_sysreg_s(SYS_APIBKEYLO_EL1);
	saved.hi = read_sysreg_s(SYS_APIBKEYHI_EL1);
	write_sysreg_s(key->lo, SYS_APIBKEYLO_EL1);
	write_sysreg_s(key->hi, SYS_APIBKEYHI_EL1);
	isb();
	/* The hint is pacib1716. */
	asm volatile("mov x17, %0; mov x16, %1; hint #10; mov %0, x17"
		     : "+r"(address)
		     : "r"(sp)
		     : "x16", "x17");
	write_sysreg_s(saved.lo, SYS_APIBKEYLO_EL1);
	write_sysreg_s(saved.hi, SYS_APIBKEYHI_EL1);
	isb();
	local_irq_restore(flags);
	return address;
}
#endif

/* A signature may have as few as 3 bits, and so may well be zero. */
static inline u64 arch_signed_like(u64 address, u64 word, u64 sp, bool is_signed)
{
	u64 plain = mt_unsigned(word);

#ifdef CONFIG_ARM64_PTR_AUTH
	if ((is_signed || word != plain) && system_supports_address_auth()) {
		if (sign_with_key(plain, sp, &current->thread.keys_user.apia) == word)
			return sign_with_key(address, sp, &current->thread.keys_user.apia);
		if (sign_with_key(plain, sp, &current->thread.keys_user.apib) == word)
			return sign_with_key(address, sp, &current->thread.keys_user.apib);
	}
#endif
	return word == plain ? address : 0;
}

#define ARCH_TRAP_ADVANCE 0

static inline bool arch_can_unbreak(const struct mt_unbreak *request)
{
	return IS_ALIGNED(request->address, sizeof(request->instruction));
}

/* Some instruction caches go by the virtual address, and the process's is not @code. */
static inline bool arch_unbreak(void *code, const struct mt_unbreak *request)
{
	const u32 breakpoint = (__force u32)UPROBE_SWBP_INSN;
	bool had_one = cmpxchg((u32 *)code, breakpoint, request->instruction) == breakpoint;

	flush_icache_range((unsigned long)code, (unsigned long)code + sizeof(breakpoint));
	asm volatile("ic ialluis" : : : "memory");
	dsb(ish);
	return had_one;
}

/* A pointer keeps its tag, which MTE may check. Every exception gives user access its usual limit. */
static __always_inline bool arch_read_user(u64 address, u64 *word)
{
	return likely(mt_untagged(address) < TASK_SIZE_64 - sizeof(*word)) &&
	       likely(!__get_user(*word, (const u64 __user *)address));
}

static inline bool arch_copy_user(void *to, u64 address, size_t size)
{
	return mt_untagged(address) < TASK_SIZE_64 - size &&
	       !__copy_from_user_inatomic(to, (const void __user *)address, size);
}

static inline bool arch_is_past_breakpoint(u64 ip)
{
	return false;
}

#endif
