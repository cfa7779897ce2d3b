// SPDX-License-Identifier: GPL-2.0-or-later OR MIT
/* Walking the thread's own stack. A bad address must not fault, so each page is tried first. */
#include "preload.h"

#include <errno.h>

#define RULE_CACHE_BITS 12
#define LARGEST_STACK (16 << 20)

/* Threads share it without a lock: @check is the key and the rule together, so a torn entry misses. */
static struct {
	__u64 check, rule;
} rules[1 << RULE_CACHE_BITS];

struct walk {
	__u64 salt;
	__u64 low, size; /* of the addresses at which a word can be read */
};

/* The kernel reads the set before it looks at the first argument. */
static bool is_readable(__u64 address)
{
	return address &&
	       system_call(SYS_rt_sigprocmask, ~0L, (long)address, 0, sizeof(__u64)) == -EINVAL;
}

mt_inline bool read_word(void *context, __u64 address, __u64 *word)
{
	struct walk *walk = context;

	if (mt_unlikely(address - walk->low >= walk->size)) {
		if (!is_readable(address))
			return false;
		walk->low = address & -PAGE_BYTES;
		walk->size = PAGE_BYTES - sizeof(*word) + 1;
	}
	memcpy(word, (const void *)address, sizeof(*word));
	return true;
}

mt_inline struct mt_rule find_rule(void *context, __u64 pc)
{
	__u64 key = pc ^ ((struct walk *)context)->salt;
	__typeof__(&rules[0]) entry = &rules[key * 0x9e3779b97f4a7c15ULL >> (64 - RULE_CACHE_BITS)];
	union {
		__u64 word;
		struct mt_rule rule;
	} found = { __atomic_load_n(&entry->rule, __ATOMIC_RELAXED) };

	if (mt_likely((__atomic_load_n(&entry->check, __ATOMIC_RELAXED) ^ found.word) == key))
		return found.rule;
	found.rule = look_up_rule(pc);
	if (found.rule.kind != MT_RULE_UNAVAILABLE) {
		store(entry->rule, found.word);
		store(entry->check, key ^ found.word);
	}
	return found.rule;
}

mt_inline __u64 keep_word(void *context __attribute__((unused)), __u64 slot __attribute__((unused)),
			  __u64 word)
{
	return word;
}

/* A walk that reached the outermost frame has shown where the stack ends. */
static __attribute__((noinline)) void learn_stack(__u64 low, __u64 high)
{
	bool is_same = high > self.stack_low && high <= self.stack_high;
	__u64 page, end = is_same ? self.stack_low : high;

	if (high - low > LARGEST_STACK)
		return;
	for (page = low &= -PAGE_BYTES; page < end; page += PAGE_BYTES)
		if (!is_readable(page))
			return;
	/* In this order, a signal handler never sees half of each stack. */
	high = is_same ? self.stack_high : high;
	store(self.stack_high, 0);
	store(self.stack_low, low);
	store(self.stack_high, high);
}

bool walk_stack(const __u64 *caller, struct mt_frames *frames)
{
	static const struct mt_walk_ops ops = { find_rule, read_word, keep_word };
	struct mt_cursor cursor = { .ip = caller[1],
				    .sp = (__u64)&caller[2],
				    .bp.word = caller[0] };
	struct walk walk = { load(process->salt), cursor.sp, 0 };
	__u64 sp = cursor.sp;
	enum mt_walk_end end;

	if (mt_likely(sp >= self.stack_low && sp + sizeof(__u64) <= self.stack_high))
		walk.size = self.stack_high - sp - sizeof(__u64) + 1;
	frames->count = 0;
	end = mt_walk(&ops, &walk, &cursor, frames);
	if (mt_unlikely(walk.low != sp) && (end == MT_WALK_WHOLE || frames->count == MT_MAX_FRAMES))
		learn_stack(sp, cursor.sp);
	return end != MT_WALK_WHOLE;
}
