// SPDX-License-Identifier: GPL-2.0-or-later
#include "engines/inline/stacks.h"

#include <memtrace/agent/image.h>
#include <unistd.h>

/* A stack may lie in a heap, where nothing shows its end. */
#define MOST_STACK_BYTES (256 << 10)
/* A handler on an alternate stack leads to the stack that it has interrupted. */
#define MOST_STACKS 4

/* Returns the stack pointer on another stack that a signal has interrupted, or 0. */
static u64 survey_stack(const struct tracee *tracee, u64 sp, u64 *words,
			struct stack_survey *survey)
{
	const struct mt_maps_line *stack = maps_find(&tracee->maps, mt_untagged(sp));
	u64 start = sp & ~(sizeof(u64) - 1), other_sp = 0;
	size_t i, size = stack ? min(stack->end - mt_untagged(start), MOST_STACK_BYTES) : 0;
	/* A guard region ends the read, and the stack, within the mapping. */
	ssize_t got = pread(tracee->memory, words, size, (off_t)mt_untagged(start));
	size_t count = got > 0 ? got / sizeof(u64) : 0;
	struct interruption found;

	for (i = 0; i < count; i++) {
		u64 address = start + i * sizeof(u64);

		survey->is_busy |= words[i] == mt_mark_at(address, MT_MARK_BUSY);
		survey->is_calling |= words[i] == mt_mark_at(address, MT_MARK_CALLING);
		if (!find_interruption(&words[i], count - i, address, &found))
			continue;
		vec_push(&survey->interruptions, found);
		if (found.sp - start >= count * sizeof(u64))
			other_sp = found.sp;
	}
	return other_sp;
}

struct stack_survey survey_stacks(const struct tracee *tracee)
{
	autofree u64 *words = must(malloc(MOST_STACK_BYTES));
	struct stack_survey survey = {};

	vec_for_each(thread, &tracee->threads) {
		u64 sp = registers_sp(&thread->registers);
		int i;

		for (i = 0; sp && i < MOST_STACKS; i++)
			sp = survey_stack(tracee, sp, words, &survey);
	}
	return survey;
}
