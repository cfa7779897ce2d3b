// SPDX-License-Identifier: GPL-2.0-or-later OR MIT
/* Walking the thread's own stack. A bad address must not fault, so each page is tried first. */
#include "../agent.h"

#include <errno.h>

#define RULE_CACHE_BITS 12
#define LARGEST_STACK (64 << 20)
#define INVALID_HOW (-1)
/* More than lie between a wrapper's caller and the walker. */
#define MAX_OWN_FRAMES 16

/* Threads share it without a lock: @check is the key and the rule together, so a torn entry misses. */
static struct cached_rule {
	__u64 check, rule;
} rules[1 << RULE_CACHE_BITS];

struct walk {
	__u64 salt;
	__u64 low, size; /* of the addresses at which a word can be read */
	struct mt_memo_log log;
};

/* sigprocmask() loads its set, or gives EFAULT, before it refuses an invalid "how" with EINVAL. */
bool is_readable(__u64 address)
{
	return address && system_call(SYS_rt_sigprocmask, INVALID_HOW, (long)address, 0,
				      sizeof(__u64)) == -EINVAL;
}

mt_inline bool read_word(void *context, __u64 address, __u64 *word)
{
	struct walk *walk = context;

	if (mt_unlikely(address - walk->low >= walk->size)) {
		if (!is_readable(address))
			return false;
		walk->low = piece_of(address);
		walk->size = MT_SMALLEST_PAGE - sizeof(*word) + 1;
	}
	memcpy(word, (const void *)address, sizeof(*word));
	mt_memo_log_read(&walk->log, address, *word);
	return true;
}

mt_inline struct mt_rule cached_rule(__u64 salt, __u64 pc)
{
	__u64 key = pc ^ salt;
	struct cached_rule *entry = &rules[mt_hash_to_bits(key, RULE_CACHE_BITS)];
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

mt_inline struct mt_rule find_rule(void *context, __u64 pc)
{
	struct walk *walk = context;
	struct mt_rule rule = cached_rule(walk->salt, pc);

	mt_memo_log_rule(&walk->log, rule);
	return rule;
}

mt_inline __u64 keep_word(void *context __attribute__((unused)), __u64 sp __attribute__((unused)),
			  __u64 word)
{
	return word;
}

static bool is_just_below(__u64 sp, __u64 address)
{
	return sp < address && address - sp < LARGEST_STACK;
}

/* A thread's stack ends at its local storage, and the first thread's at the auxiliary vector. */
static __u64 stack_top(__u64 sp)
{
	if (self.tid != self.pid && is_just_below(sp, thread_stack_top()))
		return thread_stack_top();
	return first_stack_top();
}

/* Only the thread's own stack is sure to stay mapped, so only that is remembered as readable. */
mt_out_of_line void learn_stack(__u64 sp)
{
	__u64 top = stack_top(sp);

	if (!self.stack_high && is_just_below(sp, top)) {
		store(self.stack_low, piece_of(top));
		store(self.stack_high, top);
	}
	while (is_just_below(sp, self.stack_low) && is_readable(self.stack_low - MT_SMALLEST_PAGE))
		self.stack_low -= MT_SMALLEST_PAGE;
}

/* At how many addresses from @sp on a word is known to be readable. */
static inline __u64 readable_from(const struct thread *thread, __u64 sp)
{
	if (sp < thread->stack_low || sp + sizeof(__u64) > thread->stack_high)
		return 0;
	return thread->stack_high - sp - sizeof(__u64) + 1;
}

mt_inline __u64 difference_at(const struct mt_memo_read *read, __u64 sp)
{
	return *(const __u64 *)(sp + read->offset) ^ read->word;
}

mt_inline bool memo_matches(const struct mt_memo *memo, __u64 sp)
{
	const struct mt_memo_read *read = memo->reads, *end = read + memo->count;
	__u64 differences = 0;

	if (memo->reach >= readable_from(&self, sp))
		return false;
	for (; read + 1 < end; read += 2)
		differences |= difference_at(read, sp) | difference_at(read + 1, sp);
	return !differences && (read == end || !difference_at(read, sp));
}

struct native_stack recall_stack(const struct frame *caller, const struct mt_channel_stacks *stacks)
{
	struct mt_cursor cursor = cursor_of(caller);
	const struct mt_memo *memo = mt_memo_recall(
		&stacks->memos, mt_memo_key(process->salt, &cursor), &cursor, memo_matches);

	if (!memo)
		return (struct native_stack){};
	return (struct native_stack){ memo->hash, memo->interpreter };
}

static const struct mt_walk_ops ops = { find_rule, read_word, keep_word };

/* The caller's registers are wherever the agent's own frames have saved them, so start here. */
mt_out_of_line enum mt_walk_end walk_with_all_registers(struct walk *walk, __u64 callers_sp,
							struct mt_frames *frames)
{
	struct mt_register others[MT_NR_REGISTERS] = {};
	struct mt_cursor at = { .others = others };
	unsigned int depth;

	take_registers(&at);
	for (depth = 0; at.sp != callers_sp; depth++) {
		struct mt_rule rule = cached_rule(walk->salt, mt_cursor_pc(&at));

		if (depth == MAX_OWN_FRAMES || mt_step(&ops, walk, &at, rule) != MT_WALK_ON)
			return MT_WALK_CUT;
	}
	frames->count = 0;
	return mt_walk(&ops, walk, &at, frames);
}

/* Its place is known, though not its caller. */
mt_out_of_line void end_without_rows(const struct mt_cursor *at, struct mt_frames *frames)
{
	if (frames->count < MT_MAX_FRAMES)
		frames->pc[frames->count++] = mt_cursor_pc(at);
}

struct native_stack walk_stack(const struct frame *caller, struct mt_channel_stacks *stacks)
{
	struct mt_cursor cursor = cursor_of(caller);
	__u64 salt = load(process->salt);
	__u64 key = mt_memo_key(salt, &cursor);
	__u64 sp = cursor.sp;
	struct native_stack stack;
	struct walk walk = {
		.salt = salt,
		.low = sp,
		.size = readable_from(&self, sp),
		.log = mt_memo_begin(&stacks->memos, key, &cursor),
	};
	enum mt_walk_end end;

	stacks->frames.count = 0;
	end = mt_walk(&ops, &walk, &cursor, &stacks->frames);
	if (mt_unlikely(end == MT_WALK_CUT && walk.log.needs_registers))
		end = walk_with_all_registers(&walk, sp, &stacks->frames);
	else if (mt_unlikely(end == MT_WALK_SUSPENDED))
		end_without_rows(&cursor, &stacks->frames);
	if (!readable_from(&self, sp))
		learn_stack(sp);
	stack.cut = end != MT_WALK_WHOLE;
	stack.hash = mt_stack_hash(salt, &stacks->frames, stack.cut);
	stack.interpreter = python_in(&stacks->frames);
	walk.log.memo->interpreter = stack.interpreter;
	mt_memo_end(&walk.log, key, end, stack.hash);
	return stack;
}
