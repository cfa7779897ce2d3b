/* SPDX-License-Identifier: GPL-2.0-or-later OR MIT */
/* What every side knows of arm64. Only for arch/cpu.h; x86/cpu.h explains the constants. */
#ifndef MEMTRACE_ARCH_ARM64_CPU_H
#define MEMTRACE_ARCH_ARM64_CPU_H

#define MT_LARGEST_PAGE 65536UL
#define MT_ADDRESS_BITS 48
#define MT_CALL_BYTES 0
#define MT_RED_ZONE_BYTES 0
#define MT_NOP_BYTES 4
#define MT_JUMP_BYTES 8
#define MT_JUMP_REACH (120ULL << 20)
/* The C library's descriptor of a thread ends there. Its size differs from release to release. */
#define MT_THREAD_ID_REACH 4096

#define MT_ELF_MACHINE EM_AARCH64
#define MT_RELOCATE_WORD R_AARCH64_ABS64
#define MT_RELOCATE_GOT R_AARCH64_GLOB_DAT
#define MT_RELOCATE_PLT R_AARCH64_JUMP_SLOT
#define MT_VDSO_CLOCK "__kernel_clock_gettime"

#define MT_TAG_SHIFT 56

/* The CPU ignores a pointer's top byte, in which MTE and HWASan keep a tag. */
mt_inline __u64 mt_untagged(__u64 pointer)
{
	return pointer & ((1ULL << MT_TAG_SHIFT) - 1);
}

/* Only the CPU knows which bits have the signature. One that has none takes xpaclri for a nop. */
mt_inline __u64 mt_unsigned(__u64 return_address)
{
	register __u64 link __asm__("x30") = return_address;

	__asm__("hint #7" : "+r"(link));
	return link;
}

#endif
