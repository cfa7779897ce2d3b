/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The registers and the stack of another process's thread, which is stopped. */
#ifndef ARCH_THREADS_H
#define ARCH_THREADS_H

#include "arch/machine.h"

#include <sys/socket.h>
#include <sys/user.h>

#define NR_CALL_ARGS 6
/* Below the stack pointer, where a function that calls no other may keep its data. */
#define RED_ZONE_BYTES 128

/* By DWARF's numbers. The last is the return address. */
enum { DWARF_SP = 7, DWARF_PC = 16, NR_DWARF_REGISTERS };

typedef struct user_regs_struct thread_registers;

/* As seccomp names this CPU. */
extern const u32 audit_architecture;

u64 registers_pc(const thread_registers *registers);
u64 registers_sp(const thread_registers *registers);
u64 registers_thread_pointer(const thread_registers *registers);
void registers_to_dwarf(const thread_registers *registers, u64 numbered[NR_DWARF_REGISTERS]);
/* Whether a function gives its caller this register back as it was. */
bool is_callee_saved(unsigned int dwarf_number);
/* Of ptrace's register sets, those that have vector registers: the widest first, and then 0. */
extern const unsigned int vector_register_sets[];
/* Where a program's own thread-local variables begin, given its PT_TLS. */
u64 program_tls_address(u64 thread_pointer, const GElf_Phdr *segment);
/* Whether these words, at @address, begin the C library's descriptor of a thread. */
#define THREAD_HEADER_WORDS 3
bool is_thread_header(const u64 words[THREAD_HEADER_WORDS], u64 address);
void registers_set_pc(thread_registers *registers, u64 pc);
bool is_in_system_call(const thread_registers *registers);
/*
 * A stop ends some calls, such as epoll_wait(), with EINTR. Make such a one start again, unless a
 * signal's handler runs first. Returns whether @registers have changed.
 */
bool restart_interrupted_call(thread_registers *registers);
/* For a thread in a system call. Arguments count from 0. */
u64 call_number(const thread_registers *registers);
u64 call_argument(const thread_registers *registers, unsigned int position);
/* Make the call return this, in place of starting again. */
void end_call(thread_registers *registers, long result);
/* Whether the kernel would go on with an interrupted sleep through restart_syscall(). */
bool needs_restart_call(const thread_registers *registers);
/* Make it start that sleep again instead. */
void restart_call_anew(thread_registers *registers);
bool is_call_to_restart(const thread_registers *registers);
/* Make the thread call @function. The caller stores the old pc at the new sp. */
void divert_to_function(thread_registers *registers, u64 function);

/* What lies on the stack of a thread that is borrowed for system calls. */
struct loan_frame {
	/* recvmsg() fills these two. The three descriptors are -1 until they are open. */
	struct {
		size_t size;
		int level, type;
	} control;
	s32 received[2];
	s32 socket, other_result;
	u64 signal_mask;
	struct msghdr message;
	char socket_name[24];
	u64 registers[12];
};

/*
 * It makes one system call. From its address on, it closes the frame's descriptors, and restores
 * the signal mask and the registers. So the thread gives itself back if the reader dies.
 */
struct machine_code loan_code(void);
/* Returns where it belongs. */
u64 loan_frame_init(struct loan_frame *frame, const thread_registers *registers);

struct loan_call {
	u64 code, frame; /* their addresses */
	u64 result; /* where the code stores that, as 32 bits */
	u64 number, args[NR_CALL_ARGS];
};

void prepare_call(thread_registers *registers, const struct loan_call *call);
long call_result(const thread_registers *registers);

/* What a signal's frame says of the code that it has interrupted. */
struct interruption {
	u64 pc_place;
	u64 pc, sp;
};

/* Whether @words, which lie at @address on a stack, begin the registers of such a frame. */
bool find_interruption(const u64 *words, size_t count, u64 address, struct interruption *found);

#endif
