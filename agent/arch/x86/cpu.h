/* SPDX-License-Identifier: GPL-2.0-or-later OR MIT */
/* x86-64. Only for arch.h. */
#ifndef AGENT_ARCH_X86_CPU_H
#define AGENT_ARCH_X86_CPU_H

#include <asm/prctl.h>

/* What a wrapper's frame pointer points at. A stack walk starts from it. */
struct frame {
	__u64 saved_bp, return_address;
};

#define THIS_FRAME ((const struct frame *)__builtin_frame_address(0))

static inline struct mt_cursor cursor_of(const struct frame *caller)
{
	return (struct mt_cursor){
		.ip = caller->return_address,
		.sp = (__u64)(caller + 1),
		.bp.word = caller->saved_bp,
	};
}

/* The registers that a call keeps, at this point of the function that it is inlined into. */
mt_inline void take_registers(struct mt_cursor *at)
{
	__asm__ volatile("mov %%rsp, %0; mov %%rbp, %1; mov %%rbx, %2; mov %%r12, %3\n"
			 "mov %%r13, %4; mov %%r14, %5; mov %%r15, %6\n"
			 "lea 0(%%rip), %%rax; mov %%rax, %7"
			 : "=m"(at->sp), "=m"(at->bp.word), "=m"(at->bx.word),
			   "=m"(at->others[MT_R12].word), "=m"(at->others[MT_R13].word),
			   "=m"(at->others[MT_R14].word), "=m"(at->others[MT_R15].word),
			   "=m"(at->ip)
			 :
			 : "rax");
	at->interrupted = true;
}

/* Returns a negative errno, and leaves errno alone. */
static inline long long_system_call(long number, long a, long b, long c, long d, long e, long f)
{
	register long fourth __asm__("r10") = d;
	register long fifth __asm__("r8") = e;
	register long sixth __asm__("r9") = f;

	__asm__ volatile("syscall"
			 : "+a"(number)
			 : "D"(a), "S"(b), "d"(c), "r"(fourth), "r"(fifth), "r"(sixth)
			 : "rcx", "r11", "memory");
	return number;
}

static inline __u64 page_bytes(void)
{
	return MT_SMALLEST_PAGE;
}

static inline __u64 read_counter(void)
{
	return __builtin_ia32_rdtsc();
}

/* So many counts take no more than @time nanoseconds, at a gigahertz or more. */
static inline __u64 counts_within(__u64 time)
{
	return time;
}

mt_inline void prefetch_for_writing(const __u64 *word)
{
	__asm__("prefetchw %0" : : "m"(*word));
}

/* Whether a call that is moved would push a return address that the CPU refuses. */
static inline bool has_shadow_stack(void)
{
	__u64 pointer = 0;

	/* Without one, this is a nop. */
	__asm__ volatile("rdsspq %0" : "+r"(pointer));
	return pointer;
}

/* The protection of code that an indirect branch may enter only at a landing pad, if there is one. */
#define PROT_LANDING_PADS 0

/* A jump to the address in the word that follows it. */
#define FAR_JUMP                       \
	{                              \
		0xff, 0x25, 2, 0, 0, 0 \
	}

/* The rest is for inline/. */

/* What enter_hook() leaves on the stack. It gives the program these registers as they are then. */
struct hook_frame {
	__u64 args[MT_MAX_PROBE_ARG];
	__u64 ax, r10, r11;
	__u64 mark;
	__u64 in_trampoline; /* an address there */
	struct frame caller;
	__u64 stack_args[];
};

static inline __u64 *result_place(struct hook_frame *frame)
{
	return &frame->ax;
}

static inline __u64 seventh_argument(const struct hook_frame *frame)
{
	return frame->stack_args[0];
}

/* It faults in a program that has yet to set one. */
static inline __u64 thread_pointer(void)
{
	__u64 pointer;

	__asm__ volatile("mov %%fs:0, %0" : "=r"(pointer));
	return pointer;
}

/* A variable of the thread that is running now: a call may return in another, if it yields a fiber. */
#define THREAD_LOCAL(variable) (variable)

static inline bool is_thread_pointer_set(void)
{
	__u64 base = 0;

	long_system_call(SYS_arch_prctl, ARCH_GET_FS, (long)&base, 0, 0, 0, 0);
	return base;
}

/* The place from the thread pointer where a C library may keep the tid; or 0 after the last. */
static inline long tid_offset(unsigned int attempt)
{
	/* In glibc, in musl from 1.2, and in musl before. */
	static const __u16 offsets[] = { 0x2d0, 0x30, 0x38, 0 };

	return offsets[attempt];
}

static inline bool may_be_tid_place(const __u32 *place __attribute__((unused)))
{
	return true;
}

mt_inline void copy_bytes(void *to, const void *from, size_t size)
{
	__asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(size) : : "memory");
}

mt_inline void fill_bytes(void *to, int byte, size_t size)
{
	__asm__ volatile("rep stosb" : "+D"(to), "+c"(size) : "a"(byte) : "memory");
}

#endif
