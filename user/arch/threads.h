/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The registers and the stack of another process's thread, which is stopped. */
#ifndef ARCH_THREADS_H
#define ARCH_THREADS_H

#include "arch/machine.h"

#include <sys/socket.h>
#include <sys/user.h>

#define NR_CALL_ARGS 6
#define CALL_EPOLL_PWAIT2 441 /* which older headers lack */

#ifdef __x86_64__
#include "arch/x86/registers.h"
#else
#include "arch/arm64/registers.h"
#endif

/* As seccomp names this CPU. */
extern const u32 audit_architecture;

/*
 * Both return 0, or an errno: EINVAL for a 32-bit program. @earlier_call is the thread's
 * /proc/TID/syscall from before the stop, if @needs_earlier_call; or NULL.
 */
int registers_read(u32 tid, const char *earlier_call, thread_registers *registers);
int registers_write(u32 tid, const thread_registers *registers);
extern const bool needs_earlier_call;

u64 registers_pc(const thread_registers *registers);
u64 registers_sp(const thread_registers *registers);
u64 registers_thread_pointer(const thread_registers *registers);
void registers_to_dwarf(const thread_registers *registers, u64 numbered[NR_DWARF_REGISTERS]);
/* Whether a function gives its caller this register back as it was. */
bool is_callee_saved(unsigned int dwarf_number);
/* Of ptrace's register sets, those that have vector registers: the widest first, and then 0. */
extern const unsigned int vector_register_sets[];
/* Whether a system call clears a part of this machine's vector registers. */
bool calls_clear_vectors(void);
/* Where a program's own thread-local variables begin, given its PT_TLS. */
u64 program_tls_address(u64 thread_pointer, const GElf_Phdr *segment);
/* Whether these words, from the one before @address on, lie in glibc's descriptor of a thread. */
#define THREAD_HEADER_WORDS 4
bool is_thread_header(const u64 words[THREAD_HEADER_WORDS], u64 address);
void registers_set_pc(thread_registers *registers, u64 pc);
bool is_in_system_call(const thread_registers *registers);
/*
 * A stop ends some calls, such as epoll_wait(), with EINTR. Make such a one start again.
 * Returns whether @registers have changed.
 */
bool restart_interrupted_call(thread_registers *registers);
/* For a thread in a system call. Arguments count from 0. */
u64 call_number(const thread_registers *registers);
u64 call_argument(const thread_registers *registers, unsigned int position);
/* Make the call return this, in place of starting again. */
void end_call(thread_registers *registers, long result);
/* Whether the kernel would go on with an interrupted sleep through restart_syscall(). */
bool needs_restart_call(const thread_registers *registers);
/* Make it start that sleep again instead, or else end it with EINTR. */
void restart_call_anew(thread_registers *registers);
bool is_call_to_restart(const thread_registers *registers);
/* Whether a signal's handler ought to end the call with EINTR, but the kernel may start it again. */
bool outlasts_handler(const thread_registers *registers);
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
	struct saved_thread thread;
};

/*
 * It makes one system call. From its address on, it closes the frame's descriptors, and restores
 * the signal mask and the registers. So the thread gives itself back if the reader dies.
 */
struct machine_code loan_code(void);
/* Returns how many of its bytes are in use, or 0 if the thread cannot be borrowed just now. */
size_t loan_frame_init(struct loan_frame *frame, u32 tid, const thread_registers *registers);
/* Put back what system calls do not keep, apart from the registers. Returns 0, or an errno. */
int loan_frame_restore(const struct loan_frame *frame, u32 tid);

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
