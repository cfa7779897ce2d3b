/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The types and constants of arch/threads.h on arm64; x86/registers.h explains them. */
#ifndef ARCH_ARM64_REGISTERS_H
#define ARCH_ARM64_REGISTERS_H

enum { DWARF_RETURN_ADDRESS = 30, DWARF_SP, DWARF_PC, NR_DWARF_REGISTERS };

/* At a stop, the kernel has forgotten the thread's system call, and may have set it to start again. */
typedef struct {
	struct user_regs_struct user;
	u64 thread_pointer;
	enum {
		CALL_NONE,
		CALL_CUT_SHORT, /* it has returned EINTR, for no other reason than the stop */
		CALL_REWOUND, /* by the kernel */
		CALL_REPEATED, /* by restart_interrupted_call() */
	} call;
	u64 first_argument;
} thread_registers;

#define DESCRIPTOR_BELOW 0x800
#define CONTROL_BLOCK_BYTES 16

#define CPU_CALLS CALL(rt_sigreturn)

/* With the rest of the loan's frame in place of its siginfo, a signal's frame. */
struct saved_thread {
	u64 unused, flags, link;
	u64 alternate_stack[3];
	u64 signal_mask[17];
	u64 fault_address;
	struct user_regs_struct user;
	u64 padding;
	u8 records[4096];
};

#endif
