/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Borrowing a stopped thread, to make system calls in its process. */
#ifndef ENGINES_INLINE_LOAN_H
#define ENGINES_INLINE_LOAN_H

#include "engines/inline/tracee.h"

#include <sys/mman.h>

/* The kernel ignores these, and by them the module's records of the reader's calls are known. */
#define MAP_BY_READER (MAP_EXECUTABLE | MAP_NONBLOCK)

enum lent_file { LENT_IMAGE, LENT_CHANNEL, NR_LENT_FILES };

/* It begins with the first call, and so needs only its first two members. */
struct loan {
	struct tracee *tracee;
	const int *files; /* the reader's descriptors, by enum lent_file */
	struct tracee_thread *thread;
	u64 code, frame; /* their addresses */
	u8 covered[128]; /* by the code */
	struct loan_frame first_frame; /* before any call */
	u8 below_stack[sizeof(struct loan_frame)]; /* what that has covered */
	size_t nr_below_stack;
	bool has_blocked_signals;
	bool has_files;
	s32 received[NR_LENT_FILES];
};

/* Returns its result, which may be a negative errno; or LOAN_FAILED with an obstacle. */
#define LOAN_FAILED INT64_MIN
s64 loan_call(struct loan *loan, u64 number, const u64 *args);
#define LOAN_CALL(loan, number, ...) \
	loan_call(loan, number, (const u64[NR_CALL_ARGS]){ __VA_ARGS__ })
/* The same for the one call of a loan that gives a descriptor, which is closed at its end. */
s64 loan_open(struct loan *loan, u64 number, const u64 *args);

struct loan_mapping {
	u64 address, size;
	int protection, flags;
	enum lent_file file; /* unless it is anonymous */
	u64 offset;
};

/* Returns its address, or 0 with an obstacle. */
u64 loan_map(struct loan *loan, const struct loan_mapping *mapping);
/* The thread's registers may differ afterwards, since it may have been given a signal. */
int loan_end(struct loan *loan);

#endif
