// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Walking current's user stack, and writing each distinct one to a ring once.
 *
 * The rings' caches mix a salt into their keys, which is unique to the
 * process and to the code that it has mapped. New code changes the salt, so
 * nothing is ever flushed.
 */
#include "stacks/walk.h"

#include <linux/hash.h>

static_assert(MT_COPY_SLOT(NR_CPUS - 1) < MT_STACK_SLOTS);

int mt_walker_init(struct mt_walker *walker, struct mt_objects *objects, unsigned int nr_rings)
{
	walker->objects = objects;
	walker->caches = kcalloc(nr_rings, sizeof(*walker->caches), GFP_KERNEL);
	if (!walker->caches)
		return -ENOMEM;
	for (; walker->nr_caches < nr_rings; walker->nr_caches++) {
		walker->caches[walker->nr_caches] =
			kvzalloc(sizeof(struct mt_stack_cache), GFP_KERNEL);
		if (!walker->caches[walker->nr_caches])
			return -ENOMEM;
	}
	return 0;
}

void mt_walker_free(struct mt_walker *walker)
{
	unsigned int i;

	for (i = 0; i < walker->nr_caches; i++)
		kvfree(walker->caches[i]);
	kfree(walker->caches);
}

/* Address spaces that share a generation merely invalidate each other. */
static u32 *generation_of(struct mt_walker *walker, const struct mm_struct *mm)
{
	return &walker->generations[hash_ptr(mm, MT_GENERATION_BITS)];
}

void mt_walker_invalidate(struct mt_walker *walker, const struct mm_struct *mm)
{
	u32 generation = atomic_inc_return(&walker->last_generation);

	WRITE_ONCE(*generation_of(walker, mm), generation);
}

static u64 current_salt(struct mt_walker *walker)
{
	u64 generation = READ_ONCE(*generation_of(walker, current->mm));

	return mt_hash(0, generation << BITS_PER_TYPE(pid_t) | current->tgid);
}

static struct mt_cached_rule rule_of_kind(enum mt_rule_kind kind)
{
	return (struct mt_cached_rule){ .rule.kind = kind };
}

/* Needs the mmap lock, and RCU. */
static struct mt_cached_rule rule_in_vma(struct mt_objects *objects, struct vm_area_struct *vma,
					 u64 pc)
{
	struct mt_object *object;
	struct mt_origin origin;
	u32 id;

	if (!vma || pc < vma->vm_start || !(vma->vm_flags & VM_EXEC))
		return rule_of_kind(MT_RULE_NOT_CODE);
	origin = mt_origin_of(vma);
	id = mt_object_find(objects, origin.vma);
	if (id == MT_OBJECT_UPROBES)
		return rule_of_kind(MT_RULE_NOT_CODE);
	object = mt_object_by_id(objects, id);
	if (!object)
		return rule_of_kind(MT_RULE_GUESS);
	if (!smp_load_acquire(&object->ready))
		return rule_of_kind(MT_RULE_UNAVAILABLE);
	return (struct mt_cached_rule){
		.rule = mt_find_rule(object->rows, object->nr_rows,
				     pc - vma->vm_start + origin.offset),
		.interpreter = mt_python_interpreter(objects->layouts, object->python_layout,
						     vma->vm_start, vma->vm_end, origin.offset),
	};
}

/* No caller holds a scheduler lock, so the wake-up that unlocking may do is safe. */
static noinline struct mt_rule look_up_rule(struct mt_walk *walk, u64 pc,
					    struct mt_cached_rule *entry)
{
	struct mm_struct *mm = current->mm;
	struct mt_cached_rule found;

	if (!mmap_read_trylock(mm))
		return rule_of_kind(MT_RULE_UNAVAILABLE).rule;
	rcu_read_lock();
	found = rule_in_vma(walk->objects, compat_find_vma(mm, pc), pc);
	rcu_read_unlock();
	mmap_read_unlock(mm);
	found.key = pc ^ walk->salt;
	if (found.rule.kind != MT_RULE_NOT_CODE && found.rule.kind != MT_RULE_UNAVAILABLE)
		*entry = found;
	walk->interpreter = walk->interpreter ?: found.interpreter;
	return found.rule;
}

static __always_inline struct mt_rule cached_rule(struct mt_walk *walk, u64 pc)
{
	u64 key = pc ^ walk->salt;
	struct mt_cached_rule *entry = &walk->cache->rules[hash_64(key, MT_RULE_CACHE_BITS)];

	if (unlikely(entry->key != key))
		return look_up_rule(walk, pc, entry);
	walk->interpreter = walk->interpreter ?: entry->interpreter;
	return entry->rule;
}

static __always_inline struct mt_rule find_rule(void *context, u64 pc)
{
	struct mt_walk *walk = context;
	struct mt_rule rule = cached_rule(walk, pc);

	mt_memo_log_rule(&walk->log, rule);
	return rule;
}

static __always_inline bool read_word(void *context, u64 address, u64 *word)
{
	struct mt_walk *walk = context;

	if (!arch_read_user(address, word))
		return false;
	mt_memo_log_read(&walk->log, address, *word);
	return true;
}

/* The same trampoline stands for any return address, so a memo could not tell them apart. */
static __always_inline u64 unprobe(void *context, u64 sp, u64 word)
{
	struct mt_walk *walk = context;

	mt_memo_spoil(&walk->log);
	return mt_real_return_address(sp, word);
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
	/* Where a return address has no fixed slot, the reader's walk ends at a trampoline. */
	for (i = 0; MT_CALL_BYTES && i < size / sizeof(*copy); i++)
		if (copy[i] && mt_may_be_trampoline(copy[i]))
			copy[i] = mt_real_return_address(sp + i * sizeof(*copy), copy[i]);
	return size;
}

/* What cannot be read is zero, which ends a walk that needs it. */
static struct mt_text copy_state(struct mt_walk *walk, const struct mt_cursor *at)
{
	struct mt_copied_state *state = &walk->cache->copied_state;
	int i;

	memset(state, 0, sizeof(*state));
	for (i = 0; i < MT_NR_REGISTERS; i++)
		mt_read_register(&walk_ops, walk, at, i, &state->registers[i]);
	for (i = 0; i < ARRAY_SIZE(state->red_zone); i++)
		arch_read_user(at->sp - MT_RED_ZONE_BYTES + i * sizeof(u64), &state->red_zone[i]);
	return (struct mt_text){ state, sizeof(*state) };
}

/* Leave the rest of the walk to the reader. */
static noinline bool write_copy(struct mt_walk *walk, struct mt_cursor *at)
{
	struct mt_event event = mt_owned_event(walk, MT_STACK_COPY);
	struct mt_stack_cache *cache = walk->cache;

	if (!mt_ring_is_roomy(walk->ring) || !mt_load_register(&walk_ops, walk, &at->bp) ||
	    !mt_load_register(&walk_ops, walk, mt_cursor_second(at)))
		return false;
	event.arg.copy.id = MT_COPY_SLOT(walk->ring->number);
	event.arg.copy.ip = at->ip;
	event.arg.copy.sp = at->sp;
	event.arg.copy.bp = at->bp.word;
	event.arg.copy.bx = mt_cursor_second(at)->word;
	event.arg.copy.interrupted = mt_cursor_state(at);
	event.text[MT_TEXT_ADDRESSES] = frames_text(&cache->frames);
	event.text[MT_TEXT_COPY_BYTES].data = cache->copy;
	event.text[MT_TEXT_COPY_BYTES].size = copy_stack(cache->copy, at->sp);
	event.text[MT_TEXT_COPY_STATE] = copy_state(walk, at);
	return mt_ring_write(walk->ring, &event);
}

static noinline bool write_frames(struct mt_walk *walk, u64 hash, bool cut)
{
	struct mt_event event = mt_owned_event(walk, MT_RAW_STACK);

	event.arg.frames.id = mt_stack_id(walk->ring->number, hash);
	event.arg.frames.cut = cut;
	event.text[MT_TEXT_ADDRESSES] = frames_text(&walk->cache->frames);
	if (!mt_ring_write(walk->ring, &event))
		return false;
	walk->cache->hashes[hash % MT_STACK_SLOTS] = hash;
	return true;
}

static __always_inline bool memo_matches(const struct mt_memo *memo, u64 sp)
{
	const struct mt_memo_read *read, *end = &memo->reads[memo->count];
	const char __user *stack = u64_to_user_ptr(sp);
	bool matches = false;
	u64 word;

	if (!compat_user_read_begin(stack, memo->reach + sizeof(word)))
		return false;
	for (read = memo->reads; read < end; read++) {
		unsafe_get_user(word, (const u64 __user *)(stack + read->offset), out);
		if (word != read->word)
			goto out;
	}
	matches = true;
out:
	user_access_end();
	return matches;
}

/* Every hook's cursor comes from the registers with which current entered the kernel. */
static noinline enum mt_walk_end walk_with_all_registers(struct mt_walk *walk, struct mt_cursor *at)
{
	struct mt_stack_cache *cache = walk->cache;

	mt_memo_spoil(&walk->log);
	arch_other_registers(task_pt_regs(current), cache->others);
	at->others = cache->others;
	cache->frames.count = 0;
	return mt_walk(&walk_ops, walk, at, &cache->frames);
}

/* A walk that stops short may not have reached the interpreter, so an earlier one's stands in. */
static void share_interpreter(struct mt_walker *walker, struct mt_walk *walk, bool is_whole)
{
	struct mt_recent_interpreter *recent =
		&walker->interpreters[current->tgid % MT_RECENT_INTERPRETERS];
	u64 process = mt_hash(current->tgid, compat_exec_count(current));
	u64 known = smp_load_acquire(&recent->interpreter);

	if ((READ_ONCE(recent->check) ^ known) != process)
		known = 0;
	if (walk->interpreter && walk->interpreter != known) {
		/* Whoever gets it from here must see its layout, which the object's rows published. */
		smp_store_release(&recent->interpreter, walk->interpreter);
		WRITE_ONCE(recent->check, process ^ walk->interpreter);
	} else if (!walk->interpreter && !is_whole) {
		walk->interpreter = known;
	}
}

static noinline u64 walk_and_write(struct mt_walker *walker, struct mt_walk *walk,
				   const struct mt_cursor *cursor)
{
	struct mt_stack_cache *cache = walk->cache;
	struct mt_cursor at = *cursor;
	u64 hash, key = mt_memo_key(walk->salt, cursor);
	enum mt_walk_end end;
	bool cut;

	walk->log = mt_memo_begin(&cache->memos, key, cursor);
	cache->frames.count = 0;
	at.others = NULL;
	end = mt_walk(&walk_ops, walk, &at, &cache->frames);
	/* The reader may need any register to finish a suspended walk. */
	if (end == MT_WALK_SUSPENDED || (end == MT_WALK_CUT && walk->log.needs_registers)) {
		at = *cursor;
		end = walk_with_all_registers(walk, &at);
	}
	share_interpreter(walker, walk, end == MT_WALK_WHOLE);
	if (end == MT_WALK_SUSPENDED && write_copy(walk, &at))
		return MT_COPY_SLOT(walk->ring->number);

	cut = end != MT_WALK_WHOLE;
	hash = mt_stack_hash(walk->salt, &cache->frames, cut);
	walk->hash = hash;
	walk->log.memo->interpreter = walk->interpreter;
	mt_memo_end(&walk->log, key, end, hash);
	if (!mt_reader_has_stack(cache, hash) && !write_frames(walk, hash, cut))
		return 0;
	return mt_stack_id(walk->ring->number, hash);
}

u64 mt_stack_write(struct mt_walker *walker, struct mt_ring *ring, struct mt_cursor *cursor,
		   const struct mt_event *owner)
{
	struct mt_walk walk = {
		.objects = walker->objects,
		.cache = walker->caches[ring->number],
		.ring = ring,
		.owner = owner,
		.salt = current_salt(walker),
	};
	const struct mt_memo *memo;
	u64 id;

	pagefault_disable();
	memo = mt_memo_recall(&walk.cache->memos, mt_memo_key(walk.salt, cursor), cursor,
			      memo_matches);
	if (likely(memo && mt_reader_has_stack(walk.cache, memo->hash))) {
		walk.hash = memo->hash;
		walk.interpreter = memo->interpreter;
		id = mt_stack_id(ring->number, walk.hash);
	} else {
		id = walk_and_write(walker, &walk, cursor);
	}
	if (walk.interpreter && id)
		id = mt_python_write(&walk, id);
	pagefault_enable();
	return id;
}

/* The rest is for a walk that may sleep, and has no ring. */
static struct mt_rule find_uncached_rule(void *objects, u64 pc)
{
	struct mm_struct *mm = current->mm;
	struct mt_rule rule;

	if (mmap_read_lock_killable(mm))
		return rule_of_kind(MT_RULE_UNAVAILABLE).rule;
	local_irq_disable();
	rcu_read_lock();
	rule = rule_in_vma(objects, compat_find_vma(mm, pc), pc).rule;
	rcu_read_unlock();
	local_irq_enable();
	mmap_read_unlock(mm);
	return rule;
}

static bool read_any_word(void *objects, u64 address, u64 *word)
{
	return !get_user(*word, (const u64 __user *)address);
}

static u64 unprobe_any(void *objects, u64 sp, u64 word)
{
	return mt_real_return_address(sp, word);
}

bool mt_stack_passes_over(struct mt_objects *objects, struct mt_cursor at, u64 sp,
			  u64 return_address)
{
	static const struct mt_walk_ops ops = { .read = read_any_word, .unprobe = unprobe_any };
	u64 callers_sp = sp + MT_CALL_BYTES;
	unsigned int depth;

	for (depth = 0; depth < MT_MAX_FRAMES && at.sp < callers_sp; depth++) {
		struct mt_rule rule = find_uncached_rule(objects, mt_cursor_pc(&at));

		if (mt_step(&ops, objects, &at, rule) != MT_WALK_ON)
			return false;
	}
	/* A signal may have come before the call had a frame, or lead to another stack. */
	if (at.sp < callers_sp || at.interrupted || !mt_knows_sp(&at))
		return false;
	return at.sp != callers_sp || at.ip != return_address;
}
