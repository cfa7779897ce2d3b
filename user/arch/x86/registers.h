/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The types and constants of arch/threads.h on x86-64. */
#ifndef ARCH_X86_REGISTERS_H
#define ARCH_X86_REGISTERS_H

#include <asm/prctl.h>

/* By DWARF's numbers. */
enum { DWARF_SP = 7, DWARF_PC = 16, NR_DWARF_REGISTERS, DWARF_RETURN_ADDRESS = DWARF_PC };

typedef struct user_regs_struct thread_registers;

/* In orig_rax. */
#define NOT_IN_A_CALL (~0ULL)
/* What the kernel has in rax for a call that a signal or a stop has interrupted. */
enum { ERESTARTSYS = 512, ERESTARTNOINTR, ERESTARTNOHAND, ERESTART_RESTARTBLOCK = 516 };

/* The C library's descriptor of a thread begins no further than this below the thread pointer. */
#define DESCRIPTOR_BELOW 0
/* Between the thread pointer and any thread-local data that lies above it. */
#define CONTROL_BLOCK_BYTES 0

/* For seccomp.c: the system calls that the agent or a loan makes only on this CPU. */
#define CPU_CALLS CALL(arch_prctl, ARCH_GET_FS)

struct saved_thread {
	u64 registers[12];
};

#endif
