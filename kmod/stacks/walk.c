// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Walking current's user stack, and writing each distinct one to a ring once.
 *
 * The per-CPU caches mix a salt into their keys, which is unique to the
 * process and to the code that it has mapped. New code changes the salt, so
 * nothing is ever flushed.
 */
#include "memtrace.h"

#include <linux/hash.h>

static_assert(MT_COPY_SLOT(NR_CPUS - 1) < MT_STACK_SLOTS);

struct walk {
	struct mt_session *session;
	struct mt_stack_cache *cache;
	u64 salt;
	struct mt_memo_log log;
};

/* Address spaces that share a generation merely invalidate each other. */
static u32 *generation_of(struct mt_session *session, const struct mm_struct *mm)
{
	return &session->generations[hash_ptr(mm, MT_GENERATION_BITS)];
}

void mt_stacks_invalidate(struct mt_session *session, const struct mm_struct *mm)
{
	WRITE_ONCE(*generation_of(session, mm), atomic_inc_return(&session->last_generation));
}

static u64 current_salt(struct mt_session *session)
{
	u64 generation = READ_ONCE(*generation_of(session, current->mm));

	return mt_hash(0, generation << 32 | current->tgid);
}

static struct mt_rule rule_in_vma(struct mt_session *session, struct vm_area_struct *vma, u64 pc)
{
	struct mt_object *object;
	u32 id;

	if (!vma || pc < vma->vm_start || !(vma->vm_flags & VM_EXEC))
		return (struct mt_rule){ .kind = MT_RULE_NOT_CODE };
	id = mt_object_id(session, vma, false);
	if (id == MT_OBJECT_UPROBES)
		return (struct mt_rule){ .kind = MT_RULE_NOT_CODE };
	object = mt_object_by_id(session, id);
	if (!object)
		return (struct mt_rule){ .kind = MT_RULE_GUESS };
	if (!smp_load_acquire(&object->ready))
		return (struct mt_rule){ .kind = MT_RULE_UNAVAILABLE };
	return mt_find_rule(object->rows, object->nr_rows,
			    pc - vma->vm_start + (vma->vm_pgoff << PAGE_SHIFT));
}

/* No caller holds a scheduler lock, so the wake-up that unlocking may do is safe. */
static noinline struct mt_rule look_up_rule(struct mt_session *session, u64 pc)
{
	struct mt_rule rule = { .kind = MT_RULE_UNAVAILABLE };
	struct mm_struct *mm = current->mm;

	if (mmap_read_trylock(mm)) {
		rule = rule_in_vma(session, find_vma(mm, pc), pc);
		mmap_read_unlock(mm);
	}
	return rule;
}

static __always_inline struct mt_rule find_rule(void *context, u64 pc)
{
	struct walk *walk = context;
	u64 key = pc ^ walk->salt;
	typeof(&walk->cache->rules[0]) entry =
		&walk->cache->rules[hash_64(key, MT_RULE_CACHE_BITS)];
	struct mt_rule rule;

	rule = likely(entry->key == key) ? entry->rule : look_up_rule(walk->session, pc);
	if (unlikely(entry->key != key) && rule.kind < MT_RULE_NOT_CODE) {
		entry->key = key;
		entry->rule = rule;
	}
	mt_memo_log_rule(&walk->log, rule);
	return rule;
}

static __always_inline bool read_word(void *context, u64 address, u64 *word)
{
	if (!arch_read_user(address, word))
		return false;
	mt_memo_log_read(&((struct walk *)context)->log, address, *word);
	return true;
}

/* The same trampoline stands for any return address. */
static __always_inline u64 unprobe(void *context, u64 slot, u64 word)
{
	mt_memo_spoil(&((struct walk *)context)->log);
	return mt_real_return_address(slot, word);
}

static const struct mt_walk_ops walk_ops = {
	.find = find_rule,
	.read = read_word,
	.unprobe = unprobe,
};

static struct mt_text frames_text(const struct mt_frames *frames)
{
	return (struct mt_text){ frames->pc, frames->count * sizeof(frames->pc[0]) };
}

/* Page by page, because the stack's end is not known. */
static size_t copy_stack(u64 *copy, u64 sp)
{
	size_t size = 0, chunk, i;

	while (size < MT_MAX_COPY_BYTES) {
		chunk = min_t(size_t, PAGE_SIZE - offset_in_page(sp + size),
			      MT_MAX_COPY_BYTES - size);
		if (!arch_copy_user((void *)copy + size, sp + size, chunk))
			break;
		size += chunk;
	}
	for (i = 0; i < size / sizeof(*copy); i++)
		if (copy[i] && mt_may_be_trampoline(copy[i]))
			copy[i] = mt_real_return_address(sp + i * sizeof(*copy), copy[i]);
	return size;
}

/* Leave the rest of the walk to the reader. */
static noinline bool write_copy(struct walk *walk, struct mt_cpu *cpu, struct mt_cursor *at,
				const struct mt_event *owner)
{
	struct mt_event event = { .type = MT_STACK_COPY, .pid = owner->pid, .tid = owner->tid };

	if (!mt_ring_is_roomy(&cpu->ring) || !mt_load_register(&walk_ops, walk, &at->bp) ||
	    !mt_load_register(&walk_ops, walk, &at->bx))
		return false;
	event.arg.copy.id = MT_COPY_SLOT(cpu->number);
	event.arg.copy.ip = at->ip;
	event.arg.copy.sp = at->sp;
	event.arg.copy.bp = at->bp.word;
	event.arg.copy.bx = at->bx.word;
	event.arg.copy.interrupted = at->interrupted;
	event.text[0] = frames_text(&cpu->stacks.frames);
	event.text[1].data = cpu->stacks.copy;
	event.text[1].size = copy_stack(cpu->stacks.copy, at->sp);
	return mt_ring_write(&cpu->ring, &event);
}

static noinline bool write_frames(struct mt_cpu *cpu, u64 id, bool cut,
				  const struct mt_event *owner)
{
	struct mt_event event = { .type = MT_RAW_STACK, .pid = owner->pid, .tid = owner->tid };

	event.arg.frames.id = id;
	event.arg.frames.cut = cut;
	event.text[0] = frames_text(&cpu->stacks.frames);
	return mt_ring_write(&cpu->ring, &event);
}

static __always_inline bool memo_matches(const struct mt_memo *memo, u64 sp)
{
	typeof(&memo->reads[0]) read, end = &memo->reads[memo->count];
	const char __user *stack = u64_to_user_ptr(sp);
	bool matches = false;
	u64 word;

	if (!user_read_access_begin(stack, memo->reach + sizeof(word)))
		return false;
	for (read = memo->reads; read < end; read++) {
		unsafe_get_user(word, (const u64 __user *)(stack + read->offset), out);
		if (word != read->word)
			goto out;
	}
	matches = true;
out:
	user_read_access_end();
	return matches;
}

static u64 stack_id(const struct mt_cpu *cpu, u64 hash)
{
	return (cpu->number + 1ULL) * MT_STACK_SLOTS + hash % MT_STACK_SLOTS;
}

static noinline u64 walk_and_write(struct walk *walk, struct mt_cpu *cpu, struct mt_cursor *cursor,
				   const struct mt_event *owner)
{
	u64 hash, key = mt_memo_key(walk->salt, cursor);
	enum mt_walk_end end;

	walk->log = mt_memo_begin(&cpu->stacks.memos, key, cursor);
	cpu->stacks.frames.count = 0;
	end = mt_walk(&walk_ops, walk, cursor, &cpu->stacks.frames);
	if (end == MT_WALK_SUSPENDED && write_copy(walk, cpu, cursor, owner))
		return MT_COPY_SLOT(cpu->number);

	hash = mt_stack_hash(walk->salt, &cpu->stacks.frames, end != MT_WALK_WHOLE);
	mt_memo_end(&walk->log, key, end, hash);
	if (cpu->stacks.hashes[hash % MT_STACK_SLOTS] != hash) {
		if (!write_frames(cpu, stack_id(cpu, hash), end != MT_WALK_WHOLE, owner))
			return 0;
		cpu->stacks.hashes[hash % MT_STACK_SLOTS] = hash;
	}
	return stack_id(cpu, hash);
}

/* Returns the id for @owner, which must be this ring's next record. Interrupts must be off. */
u64 mt_stack_write(struct mt_session *session, struct mt_cpu *cpu, struct mt_cursor *cursor,
		   const struct mt_event *owner)
{
	struct walk walk = { session, &cpu->stacks, current_salt(session) };
	u64 id, hash;

	pagefault_disable();
	hash = mt_memo_recall(&cpu->stacks.memos, mt_memo_key(walk.salt, cursor), cursor,
			      memo_matches);
	if (likely(hash && cpu->stacks.hashes[hash % MT_STACK_SLOTS] == hash))
		id = stack_id(cpu, hash);
	else
		id = walk_and_write(&walk, cpu, cursor, owner);
	pagefault_enable();
	return id;
}
