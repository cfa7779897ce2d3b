/* SPDX-License-Identifier: GPL-2.0-or-later OR MIT */
/* Chooses the folder of a CPU. The two have the same files, which give the same names. */
#ifndef MEMTRACE_ARCH_CPU_H
#define MEMTRACE_ARCH_CPU_H

#include <memtrace/types.h>

#if defined(__x86_64__)
#include <memtrace/arch/x86/cpu.h>
#define MT_ARCH_RULES <memtrace/arch/x86/rules.h>
#define MT_ARCH_STEP <memtrace/arch/x86/step.h>
#define MT_ARCH_JUMPS <memtrace/arch/x86/jumps.h>
#elif defined(__aarch64__) && !defined(__AARCH64EB__)
#include <memtrace/arch/arm64/cpu.h>
#define MT_ARCH_RULES <memtrace/arch/arm64/rules.h>
#define MT_ARCH_STEP <memtrace/arch/arm64/step.h>
#define MT_ARCH_JUMPS <memtrace/arch/arm64/jumps.h>
#else
#error "memtrace supports only x86-64 and little-endian arm64."
#endif

/* No CPU's pages are smaller. Memory is readable or not in whole pieces of this size. */
#define MT_SMALLEST_PAGE 4096UL

#endif
