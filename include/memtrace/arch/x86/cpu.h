/* SPDX-License-Identifier: GPL-2.0-or-later OR MIT */
/* What every side knows of x86-64. Only for arch/cpu.h. */
#ifndef MEMTRACE_ARCH_X86_CPU_H
#define MEMTRACE_ARCH_X86_CPU_H

#define MT_LARGEST_PAGE 4096UL
#define MT_ADDRESS_BITS 47
/* What a call pushes. */
#define MT_CALL_BYTES 8
/* A function may keep data this far below the stack pointer. */
#define MT_RED_ZONE_BYTES 128
#define MT_NOP_BYTES 1
/* The most that a jump over an entry takes, and how far from it a trampoline may lie. */
#define MT_JUMP_BYTES 5
#define MT_JUMP_REACH (1ULL << 30)
/* pthread_self() lies less than this far below the thread pointer. */
#define MT_THREAD_ID_REACH 1

#define MT_ELF_MACHINE EM_X86_64
#define MT_RELOCATE_WORD R_X86_64_64
#define MT_RELOCATE_GOT R_X86_64_GLOB_DAT
#define MT_RELOCATE_PLT R_X86_64_JUMP_SLOT
#define MT_VDSO_CLOCK "__vdso_clock_gettime"

mt_inline __u64 mt_untagged(__u64 pointer)
{
	return pointer;
}

mt_inline __u64 mt_unsigned(__u64 return_address)
{
	return return_address;
}

#endif
