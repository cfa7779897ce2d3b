// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Walking current's user stack, and writing each distinct one to a ring once.
 *
 * The rings' caches mix a salt into their keys, which is unique to the
 * process and to the code that it has mapped. New code changes the salt, so
 * nothing is ever flushed.
 */
#include "stacks/stacks.h"

#include <linux/hash.h>

#define RULE_CACHE_BITS 12

static_assert(MT_COPY_SLOT(NR_CPUS - 1) < MT_STACK_SLOTS);

struct cached_rule {
	u64 key;
	struct mt_rule rule;
};

struct mt_stack_cache {
	struct mt_frames frames;
	struct mt_memos memos;
	struct cached_rule rules[1 << RULE_CACHE_BITS];
	u64 hashes[MT_STACK_SLOTS]; /* of the stack that the reader has in each slot */
	struct mt_register others[MT_NR_REGISTERS];
	u64 copy[MT_MAX_COPY_BYTES / sizeof(u64)];
	struct mt_copied_state copied_state;
};

struct walk {
	struct mt_objects *objects;
	struct mt_stack_cache *cache;
	struct mt_ring *ring;
	const struct mt_event *owner;
	u64 salt;
	struct mt_memo_log log;
};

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

static struct mt_rule rule_in_vma(struct mt_objects *objects, struct vm_area_struct *vma, u64 pc)
{
	struct mt_object *object;
	struct mt_origin origin;
	u32 id;

	if (!vma || pc < vma->vm_start || !(vma->vm_flags & VM_EXEC))
		return (struct mt_rule){ .kind = MT_RULE_NOT_CODE };
	origin = mt_origin_of(vma);
	id = mt_object_find(objects, origin.vma);
	if (id == MT_OBJECT_UPROBES)
		return (struct mt_rule){ .kind = MT_RULE_NOT_CODE };
	object = mt_object_by_id(objects, id);
	if (!object)
		return (struct mt_rule){ .kind = MT_RULE_GUESS };
	if (!smp_load_acquire(&object->ready))
		return (struct mt_rule){ .kind = MT_RULE_UNAVAILABLE };
	return mt_find_rule(object->rows, object->nr_rows, pc - vma->vm_start + origin.offset);
}

/* No caller holds a scheduler lock, so the wake-up that unlocking may do is safe. */
static noinline struct mt_rule look_up_rule(struct mt_objects *objects, u64 pc)
{
	struct mt_rule rule = { .kind = MT_RULE_UNAVAILABLE };
	struct mm_struct *mm = current->mm;

	if (mmap_read_trylock(mm)) {
		rcu_read_lock();
		rule = rule_in_vma(objects, compat_find_vma(mm, pc), pc);
		rcu_read_unlock();
		mmap_read_unlock(mm);
	}
	return rule;
}

static __always_inline struct mt_rule cached_rule(struct walk *walk, u64 pc)
{
	u64 key = pc ^ walk->salt;
	struct cached_rule *entry = &walk->cache->rules[hash_64(key, RULE_CACHE_BITS)];
	struct mt_rule rule;

	if (likely(entry->key == key))
		return entry->rule;
	rule = look_up_rule(walk->objects, pc);
	if (rule.kind != MT_RULE_NOT_CODE && rule.kind != MT_RULE_UNAVAILABLE)
		*entry = (struct cached_rule){ key, rule };
	return rule;
}

static __always_inline struct mt_rule find_rule(void *context, u64 pc)
{
	struct walk *walk = context;
	struct mt_rule rule = cached_rule(walk, pc);

	mt_memo_log_rule(&walk->log, rule);
	return rule;
}

static __always_inline bool read_word(void *context, u64 address, u64 *word)
{
	struct walk *walk = context;

	if (!arch_read_user(address, word))
		return false;
	mt_memo_log_read(&walk->log, address, *word);
	return true;
}

/* The same trampoline stands for any return address, so a memo could not tell them apart. */
static __always_inline u64 unprobe(void *context, u64 slot, u64 word)
{
	struct walk *walk = context;

	mt_memo_spoil(&walk->log);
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

/* What cannot be read is zero, which ends a walk that needs it. */
static struct mt_text copy_state(struct walk *walk, const struct mt_cursor *at)
{
	struct mt_copied_state *state = &walk->cache->copied_state;
	unsigned int i;

	memset(state, 0, sizeof(*state));
	for (i = 0; i < MT_NR_REGISTERS; i++)
		mt_read_register(&walk_ops, walk, at, i, &state->registers[i]);
	for (i = 0; i < ARRAY_SIZE(state->red_zone); i++)
		arch_read_user(at->sp - MT_RED_ZONE_BYTES + i * sizeof(u64), &state->red_zone[i]);
	return (struct mt_text){ state, sizeof(*state) };
}

static struct mt_event owned_event(const struct walk *walk, enum mt_type type)
{
	return (struct mt_event){ .type = type, .pid = walk->owner->pid, .tid = walk->owner->tid };
}

/* Leave the rest of the walk to the reader. */
static noinline bool write_copy(struct walk *walk, struct mt_cursor *at)
{
	struct mt_event event = owned_event(walk, MT_STACK_COPY);
	struct mt_stack_cache *cache = walk->cache;

	if (!mt_ring_is_roomy(walk->ring) || !mt_load_register(&walk_ops, walk, &at->bp) ||
	    !mt_load_register(&walk_ops, walk, &at->bx))
		return false;
	event.arg.copy.id = MT_COPY_SLOT(walk->ring->number);
	event.arg.copy.ip = at->ip;
	event.arg.copy.sp = at->sp;
	event.arg.copy.bp = at->bp.word;
	event.arg.copy.bx = at->bx.word;
	event.arg.copy.interrupted = at->interrupted;
	event.text[MT_TEXT_ADDRESSES] = frames_text(&cache->frames);
	event.text[MT_TEXT_COPY_BYTES].data = cache->copy;
	event.text[MT_TEXT_COPY_BYTES].size = copy_stack(cache->copy, at->sp);
	event.text[MT_TEXT_COPY_STATE] = copy_state(walk, at);
	return mt_ring_write(walk->ring, &event);
}

static bool reader_has_stack(const struct mt_stack_cache *cache, u64 hash)
{
	return cache->hashes[hash % MT_STACK_SLOTS] == hash;
}

static noinline bool write_frames(struct walk *walk, u64 hash, bool cut)
{
	struct mt_event event = owned_event(walk, MT_RAW_STACK);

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
static noinline enum mt_walk_end walk_with_all_registers(struct walk *walk, struct mt_cursor *at)
{
	struct mt_stack_cache *cache = walk->cache;

	mt_memo_spoil(&walk->log);
	arch_other_registers(task_pt_regs(current), cache->others);
	at->others = cache->others;
	cache->frames.count = 0;
	return mt_walk(&walk_ops, walk, at, &cache->frames);
}

static noinline u64 walk_and_write(struct walk *walk, const struct mt_cursor *cursor)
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
	if (end == MT_WALK_SUSPENDED && write_copy(walk, &at))
		return MT_COPY_SLOT(walk->ring->number);

	cut = end != MT_WALK_WHOLE;
	hash = mt_stack_hash(walk->salt, &cache->frames, cut);
	mt_memo_end(&walk->log, key, end, hash);
	if (!reader_has_stack(cache, hash) && !write_frames(walk, hash, cut))
		return 0;
	return mt_stack_id(walk->ring->number, hash);
}

u64 mt_stack_write(struct mt_walker *walker, struct mt_ring *ring, struct mt_cursor *cursor,
		   const struct mt_event *owner)
{
	struct walk walk = {
		.objects = walker->objects,
		.cache = walker->caches[ring->number],
		.ring = ring,
		.owner = owner,
		.salt = current_salt(walker),
	};
	u64 id, hash;

	pagefault_disable();
	hash = mt_memo_recall(&walk.cache->memos, mt_memo_key(walk.salt, cursor), cursor,
			      memo_matches);
	if (likely(hash && reader_has_stack(walk.cache, hash)))
		id = mt_stack_id(ring->number, hash);
	else
		id = walk_and_write(&walk, cursor);
	pagefault_enable();
	return id;
}
