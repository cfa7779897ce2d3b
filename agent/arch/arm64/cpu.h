/* SPDX-License-Identifier: GPL-2.0-or-later OR MIT */
/* arm64. Only for arch.h; x86/cpu.h explains the functions. */
#ifndef AGENT_ARCH_ARM64_CPU_H
#define AGENT_ARCH_ARM64_CPU_H

#if defined(__clang__) && !defined(__clang_analyzer__)
#error "Build for arm64 with gcc: clang's __builtin_dwarf_cfa() gives the frame pointer."
#endif

/* A wrapper's frame record, and its caller's sp, which may lie any distance above that. */
struct frame {
	__u64 saved_bp, return_address, sp;
};

#define THIS_FRAME                                                    \
	(&(const struct frame){ *(__u64 *)__builtin_frame_address(0), \
				(__u64)__builtin_return_address(0),   \
				(__u64)__builtin_dwarf_cfa() })

static inline struct mt_cursor cursor_of(const struct frame *caller)
{
	return (struct mt_cursor){
		.ip = caller->return_address,
		.sp = caller->sp,
		.bp.word = caller->saved_bp,
	};
}

/* No rule needs more than the cursor has. */
mt_inline void take_registers(struct mt_cursor *at __attribute__((unused)))
{
}

#ifdef MT_INLINE_AGENT
#define CALL_KERNEL "bl call_kernel"
#else
#define CALL_KERNEL "svc #0"
#endif

static inline long long_system_call(long number, long a, long b, long c, long d, long e, long f)
{
	register long x8 __asm__("x8") = number;
	register long x0 __asm__("x0") = a;
	register long x1 __asm__("x1") = b;
	register long x2 __asm__("x2") = c;
	register long x3 __asm__("x3") = d;
	register long x4 __asm__("x4") = e;
	register long x5 __asm__("x5") = f;

	/* The kernel changes x8 to go on with a sleep. */
	__asm__ volatile(CALL_KERNEL
			 : "+r"(x0), "+r"(x8)
			 : "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
			 : "x16", "x30", "memory");
	return x0;
}

/* It is needed before the C library can be called. mprotect() of nothing only checks the alignment. */
static inline __u64 page_bytes(void)
{
	static __u64 known;
	__u64 size = __atomic_load_n(&known, __ATOMIC_RELAXED);

	if (size)
		return size;
	for (size = MT_SMALLEST_PAGE; size < MT_LARGEST_PAGE; size *= 2)
		if (!long_system_call(SYS_mprotect, (long)size, 0, PROT_READ, 0, 0, 0))
			break;
	__atomic_store_n(&known, size, __ATOMIC_RELAXED);
	return size;
}

static inline __u64 read_counter(void)
{
	__u64 count;

	__asm__ volatile("mrs %0, cntvct_el0" : "=r"(count));
	return count;
}

static inline __u64 counts_within(__u64 time)
{
	const int second_bits = 30; /* a little more than a second */
	__u64 frequency;

	__asm__("mrs %0, cntfrq_el0" : "=r"(frequency));
	return time * frequency >> second_bits;
}

mt_inline void prefetch_for_writing(const __u64 *word)
{
	__builtin_prefetch(word, 1);
}

/* No call is ever moved. */
static inline bool has_shadow_stack(void)
{
	return false;
}

/* PROT_BTI, which older headers lack. */
#define PROT_LANDING_PADS 0x10

/* ldr x16, 8; br x16 */
#define FAR_JUMP                                               \
	{                                                      \
		0x50, 0x00, 0x00, 0x58, 0x00, 0x02, 0x1f, 0xd6 \
	}

struct hook_frame {
	__u64 args[MT_MAX_PROBE_ARG];
	__u64 x6_to_x15[10], x18;
	__u64 mark;
	__u64 in_trampoline;
	struct frame caller;
	__u64 stack_args[];
};

static inline __u64 *result_place(struct hook_frame *frame)
{
	return &frame->args[0];
}

static inline __u64 seventh_argument(const struct hook_frame *frame)
{
	return frame->x6_to_x15[0];
}

static inline __u64 thread_pointer(void)
{
	__u64 pointer;

	__asm__ volatile("mrs %0, tpidr_el0" : "=r"(pointer));
	return pointer;
}

/* The compiler would keep the thread pointer in a register across a call. */
#define THREAD_LOCAL(variable)                                         \
	(*({                                                           \
		__u64 offset_;                                         \
		__asm__("adrp %0, :gottprel:" #variable "\n"           \
			"ldr %0, [%0, :gottprel_lo12:" #variable "]"   \
			: "=r"(offset_));                              \
		(__typeof__(&(variable)))(thread_pointer() + offset_); \
	}))

static inline bool is_thread_pointer_set(void)
{
	return thread_pointer();
}

/* glibc's descriptor ends at the pointer, and its size differs from release to release. */
static inline long tid_offset(unsigned int attempt)
{
	enum { MUSL = -0xa8, NEAREST = -0x5c0, FARTHEST = -0x740, ALIGNMENT = 16 };
	long offset = NEAREST - (long)ALIGNMENT * attempt;

	if (offset >= FARTHEST)
		return offset;
	return offset == FARTHEST - ALIGNMENT ? MUSL : 0;
}

/* Both libraries have a link of their list of threads two words before. A small tid is no proof. */
static inline bool may_be_tid_place(const __u32 *place)
{
	const __u64 *link = (const __u64 *)place - 2;

	return (__u64)link / MT_SMALLEST_PAGE == (__u64)place / MT_SMALLEST_PAGE &&
	       *link > MT_SMALLEST_PAGE;
}

/* The stores are volatile, or the loops would become calls of the functions that they are for. */
typedef __u64 __attribute__((aligned(1), may_alias)) any_word;

mt_inline void copy_bytes(void *to, const void *from, size_t size)
{
	size_t at;

	for (at = 0; at + sizeof(any_word) <= size; at += sizeof(any_word))
		*(volatile any_word *)(to + at) = *(const any_word *)(from + at);
	for (; at < size; at++)
		((volatile char *)to)[at] = ((const char *)from)[at];
}

mt_inline void fill_bytes(void *to, int byte, size_t size)
{
	const __u64 word = (__u8)byte * (~0ULL / 0xff);
	size_t at;

	for (at = 0; at + sizeof(any_word) <= size; at += sizeof(any_word))
		*(volatile any_word *)(to + at) = word;
	for (; at < size; at++)
		((volatile char *)to)[at] = (char)byte;
}

#endif
