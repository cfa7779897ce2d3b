// SPDX-License-Identifier: GPL-2.0-or-later OR MIT
/* Recording the calls of an allocator. */
#include "agent.h"

/* The most stack that lies between a call of operator new and the unwinder. */
#define DEEPEST_THROW (64UL << 10)

struct span own_code;
struct mt_sampled_set *sampled;
__attribute__((used)) __u16 filter[1 << FILTER_BITS];

/* Whether the block's allocation was recorded, so that its release must be. */
mt_inline bool take_block(__u16 pool, __u64 address)
{
	__u64 key = mt_sampled_key(pool, address);

	if (!sampled)
		return true;
	if (!load(*filter_slot(address)))
		return false;
	/* A block that the set had no room for keeps its count in the filter for good. */
	if (!mt_sampled_remove(sampled, key))
		return mt_sampled_overflowed(sampled, key);
	__atomic_fetch_sub(filter_slot(address), 1, __ATOMIC_RELAXED);
	return true;
}

mt_inline void keep_block(__u16 pool, __u64 address)
{
	if (!sampled || !address)
		return;
	mt_sampled_add(sampled, mt_sampled_key(pool, address));
	__atomic_fetch_add(filter_slot(address), 1, __ATOMIC_RELAXED);
}

/*
 * A call is forwarded if the allocator made it, or jumped to it from under our own
 * wrapper. One from a signal handler or a new_handler is the program's own.
 */
static inline enum mt_nesting nesting_of(const struct thread *thread, const struct frame *caller)
{
	if (thread->inside && (span_holds(thread->inside, caller->return_address) ||
			       span_holds(&own_code, caller->return_address)))
		return MT_FORWARDED;
	return MT_NOT_NESTED;
}

/* The sampler must not choose the next call instead. */
void skip_forwarded_call(void)
{
	if (sampled && channel)
		mt_sampler_draw(&self.sampler, channel->sample_bytes);
}

static inline bool is_recorded(const struct thread *thread, const struct frame *caller)
{
	if (mt_call_counts(nesting_of(thread, caller)))
		return join_as(thread);
	skip_forwarded_call();
	return false;
}

mt_inline void put_release(enum mt_type type, __u16 pool, __u64 address, __u64 caller)
{
	struct mt_event event;

	event.type = type;
	event.arg =
		(union mt_args){ .heap = { .address = address, .pool = pool, .caller = caller } };
	emit(&event, NULL, type == MT_FREE ? MT_LOSS_HEAP : MT_LOSS_OTHER);
}

mt_inline void put_free(const struct thread *thread, const struct mt_probe *probe, __u64 block,
			const struct frame *caller)
{
	if (!block || !take_block(probe->pool, block))
		return;
	if (probe->pool)
		put_release(MT_FREE, probe->pool, block, caller->return_address);
	else
		emit_free(thread, block, caller->return_address);
}

void record_release(const struct mt_probe *probe, __u64 block, const struct frame *caller)
{
	put_free(&self, probe, block, caller);
}

mt_inline void announce_allocation(const struct mt_probe *probe, struct mt_call *call)
{
	if (sampled)
		mt_call_sample(call, &self.sampler, channel->sample_bytes);
	if (call->old && !take_block(probe->pool, call->old))
		call->old = 0;
	if (call->old)
		put_release(MT_RELEASING, probe->pool, call->old, 0);
}

void begin_allocation(const struct mt_probe *probe, struct mt_call *call)
{
	announce_allocation(probe, call);
}

mt_inline bool read_result(__u64 address, __u64 *word)
{
	*word = *(const __u64 *)address;
	return true;
}

mt_inline void put_any_allocation(const struct mt_probe *probe, const struct mt_call *call,
				  __u64 block, const struct frame *caller)
{
	struct mt_event event;
	struct mt_heap_call *record = &event.arg.heap;

	event.type = probe->type;
	event.arg = (union mt_args){};
	if (!mt_call_end(probe, call, block, record))
		return;
	record->pool = probe->pool;
	keep_block(probe->pool, mt_surviving_block(record));
	emit(&event, caller, mt_call_loss(record));
	if (mt_unlikely(mt_call_failed(record)) && !record->nested && !record->pool)
		hold_at_first_failure();
}

mt_inline void put_allocation(const struct thread *thread, const struct mt_probe *probe,
			      struct mt_call *call, void *result, const struct frame *caller)
{
	__u64 block = mt_returned_block(probe, call, (__u64)result, read_result);

	/* A fiber that has yielded within the call may have been resumed by a new thread. */
	if (mt_unlikely(!thread->pid) && !join())
		return;
	if (call->awaits_size && block)
		mt_call_measure(call, strlen((const char *)block) + 1, &self.sampler,
				channel->sample_bytes);
	if (probe->type != MT_MALLOC || probe->pool || call->heap || !call->wanted || !block) {
		put_any_allocation(probe, call, block, caller);
		return;
	}
	keep_block(0, block);
	emit_malloc(thread, block, call->size, caller);
}

void end_allocation(const struct mt_probe *probe, struct mt_call *call, void *result,
		    const struct frame *caller)
{
	put_allocation(&self, probe, call, result, caller);
}

mt_out_of_line void *attempt(struct thread **thread, const struct entry *entry, const __u64 *args,
			     struct attempt this)
{
	struct attempt outer = (*thread)->attempt;
	void *result;

	(*thread)->attempt = this;
	result = enter_allocator(thread, entry->function, entry->code, args);
	(*thread)->attempt = outer;
	return result;
}

/* The call's frame is still there, unless a jump or a change of fibers has left it behind. */
void heap_throws(void)
{
	struct attempt failed = self.attempt;
	struct mt_event event = { MT_MALLOC, .arg.heap.size = failed.size };

	self.inside = NULL;
	self.attempt.caller = NULL;
	if ((__u64)failed.caller - (__u64)THIS_FRAME > DEEPEST_THROW || !join())
		return;
	emit(&event, failed.caller, MT_LOSS_OTHER);
	hold_at_first_failure();
}

mt_inline void *acquire(struct thread *thread, const struct entry *entry, const __u64 *args,
			const struct frame *caller)
{
	struct mt_call call = mt_call_begin(&entry->probe, args);
	void *result;

	announce_allocation(&entry->probe, &call);
	if (entry->probe.flags & MT_PROBE_OWN_RETURNS)
		result = attempt(&thread, entry, args, (struct attempt){ caller, call.size });
	else
		result = enter_allocator(&thread, entry->function, entry->code, args);
	put_allocation(thread, &entry->probe, &call, result, caller);
	return result;
}

mt_inline void *dispatch(struct thread *thread, const struct entry *entry, const __u64 *args,
			 const struct frame *caller)
{
	if (mt_unlikely(!is_recorded(thread, caller)))
		return invoke(entry->function, args);
	if (entry->probe.action == MT_PROBE_ACQUIRE)
		return acquire(thread, entry, args, caller);
	put_free(thread, &entry->probe, mt_argument(args, entry->probe.block_arg, 0), caller);
	return enter_allocator(&thread, entry->function, entry->code, args);
}

/* It is not marked as entered: the heap itself may be a block, which the allocator now frees. */
static void *change_heap(const struct entry *entry, const __u64 *args)
{
	struct mt_event event = { entry->probe.type };

	event.arg.heap.heap = mt_argument(args, entry->probe.heap_arg, 0);
	if (join())
		emit(&event, NULL, MT_LOSS_HEAP);
	return invoke(entry->function, args);
}

/*
 * An operator new frees nothing and asks for no less than it was asked for, but its new_handler
 * and its exception do. With an allocator that is linked in, those lie in the same code.
 */
static bool is_aside(const struct entry *entry, const __u64 *args)
{
	return entry->probe.action == MT_PROBE_RELEASE ||
	       mt_call_begin(&entry->probe, args).size < self.attempt.size;
}

static void *forward_aside(const struct entry *entry, const __u64 *args, const struct frame *caller)
{
	const struct span *inside = self.inside;
	struct attempt outer = self.attempt;
	void *result;

	self.inside = NULL;
	self.attempt.caller = NULL;
	result = forward(entry, args, caller);
	self.inside = inside;
	self.attempt = outer;
	return result;
}

void *forward(const struct entry *entry, const __u64 *args, const struct frame *caller)
{
	if (mt_unlikely(entry->probe.action == MT_PROBE_HEAP))
		return change_heap(entry, args);
	if (mt_unlikely(self.attempt.caller) && is_aside(entry, args))
		return forward_aside(entry, args, caller);
	return dispatch(&self, entry, args, caller);
}

void *forward_malloc(struct thread *thread, void *function, const struct span *code,
		     const __u64 *args, const struct frame *caller)
{
	const struct entry entry = { function, code, { .type = MT_MALLOC, .size_arg = 1 } };

	return dispatch(thread, &entry, args, caller);
}

void forward_free(struct thread *thread, void *function, const struct span *code, const __u64 *args,
		  const struct frame *caller)
{
	const struct entry entry = { function,
				     code,
				     { .action = MT_PROBE_RELEASE, .block_arg = 1 } };

	dispatch(thread, &entry, args, caller);
}

void record_annotation(enum mt_type type, const __u64 *args, const struct frame *caller)
{
	enum { NAME, ADDRESS, COUNT, SIZE };
	struct mt_event event = { .type = type };
	bool needs_stack;

	if (type > MT_COUNTED || !join())
		return;
	event.text[MT_TEXT_NAME] = text_within((const char *)args[NAME], MT_MAX_NAME_BYTES);
	needs_stack = mt_describe_annotation(&event, args[ADDRESS], args[COUNT], args[SIZE]);
	emit(&event, needs_stack ? caller : NULL, MT_LOSS_HEAP);
}
