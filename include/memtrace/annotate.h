/* SPDX-License-Identifier: GPL-2.0-or-later OR MIT */
/*
 * Tell memtrace what a program keeps in its arenas, for "fxtread report --by type".
 * This header is all that it takes, in C or C++. Nothing is linked.
 *
 *	MEMTRACE_ALLOC("AstNode", nodes, 100, sizeof(*nodes));
 *	MEMTRACE_RELEASE("AstNode", &nodes[90], 10, sizeof(*nodes));
 *	MEMTRACE_RESET(arena->base, arena->size);
 *	MEMTRACE_COUNT("intern hits", 1);
 *
 * A name is any string, of which the first 127 bytes count. Each argument is
 * evaluated once. Untraced, a use costs its arguments, a nop and a branch that
 * is never taken. With MEMTRACE_DISABLE, or off Linux on x86-64 or arm64, it
 * costs nothing.
 */
#ifndef MEMTRACE_ANNOTATE_H
#define MEMTRACE_ANNOTATE_H

/* @count items of @size bytes each now lie at @address, in place of any of that name. */
#define MEMTRACE_ALLOC(name, address, count, size) MEMTRACE_SITE_(0, name, address, count, size)
/* These items, which may be part of one allocation or span several, are gone. */
#define MEMTRACE_RELEASE(name, address, count, size) MEMTRACE_SITE_(1, name, address, count, size)
/* All items of every name within these @bytes are gone. */
#define MEMTRACE_RESET(address, bytes) MEMTRACE_SITE_(2, "", address, 1, bytes)
/* Add @amount, which may be negative, to a counter. */
#define MEMTRACE_COUNT(name, amount) MEMTRACE_SITE_(3, name, "", amount, 0)

#if (defined(__x86_64__) || defined(__aarch64__)) && defined(__LP64__) && defined(__linux__) && \
	!defined(MEMTRACE_DISABLE)

/* The casts below would otherwise trouble programs with strict warnings. */
#pragma GCC system_header

#define MEMTRACE_SITE_(kind, name, address, count, size) \
	memtrace_site_##kind(name, address, (unsigned long)(count), (unsigned long)(size))

/*
 * The note, which strip keeps, gives the address of the nop and its kind; a
 * uprobe there finds the arguments in a call's registers. The preload engine,
 * which has no probes, defines the weak symbol instead. These are functions so
 * that a temporary name lives long enough; fxtread leaves them out of stacks.
 */
/* clang-format off */
#define MEMTRACE_NOP_(kind)                                                                     \
	"990: nop\n"                                                                            \
	".pushsection .note.memtrace, \"?\", %%note\n"                                          \
	".balign 4\n.long 9, 8, " #kind "\n.asciz \"memtrace\"\n"                               \
	".balign 4\n.quad 990b\n.popsection"

#ifdef __x86_64__
#define MEMTRACE_PROBE_(kind)                                                                   \
	__asm__ __volatile__(MEMTRACE_NOP_(kind)                                                \
		: : "D"(name), "S"(address), "d"(count), "c"(size) : "memory");                 \
	__asm__(".weak memtrace_annotate\n"                                                     \
		"{movq memtrace_annotate@GOTPCREL(%%rip), %0"                                   \
		"|mov %0, qword ptr [rip + memtrace_annotate@GOTPCREL]}" : "=r"(hook))
#else
/* A jump in the nop's place may change the registers that a call's veneer may. */
#define MEMTRACE_PROBE_(kind)                                                                   \
	register const char *first __asm__("x0") = name;                                        \
	register const volatile void *second __asm__("x1") = address;                           \
	register unsigned long third __asm__("x2") = count;                                     \
	register unsigned long fourth __asm__("x3") = size;                                     \
	__asm__ __volatile__(MEMTRACE_NOP_(kind)                                                \
		: : "r"(first), "r"(second), "r"(third), "r"(fourth)                            \
		: "x16", "x17", "x30", "cc", "memory");                                         \
	__asm__(".weak memtrace_annotate\n"                                                     \
		"adrp %0, :got:memtrace_annotate\n"                                             \
		"ldr %0, [%0, :got_lo12:memtrace_annotate]" : "=r"(hook))
#endif

#define MEMTRACE_DEFINE_(kind)                                                                  \
	static __inline__ __attribute__((__always_inline__, __unused__)) void                   \
	memtrace_site_##kind(const char *name, const volatile void *address,                    \
			     unsigned long count, unsigned long size)                           \
	{                                                                                       \
		void (*hook)(const char *, const volatile void *, unsigned long,                \
			     unsigned long, int);                                               \
		MEMTRACE_PROBE_(kind);                                                          \
		if (__builtin_expect(!!hook, 0)) {                                              \
			hook(name, address, count, size, kind);                                 \
			__asm__ __volatile__("");                                               \
		}                                                                               \
	}

MEMTRACE_DEFINE_(0)
MEMTRACE_DEFINE_(1)
MEMTRACE_DEFINE_(2)
MEMTRACE_DEFINE_(3)
/* clang-format on */

#else

#define MEMTRACE_SITE_(kind, name, address, count, size) \
	((void)(name), (void)(address), (void)(count), (void)(size))

#endif
#endif
