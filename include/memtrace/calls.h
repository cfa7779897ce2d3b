/* SPDX-License-Identifier: GPL-2.0-or-later OR MIT */
/*
 * What a call of an allocator means. The module and the agent both make their
 * records from this, and the reader reads them by it.
 *
 *	the call			address	size	old	in the trace
 *	malloc(n) gives p		p	n		an allocation
 *	malloc(n) fails			0	n		a failed allocation
 *	realloc(q, n) gives p		p	n	q	q freed, p allocated
 *	realloc(q, n) fails		0	n	q	a failed allocation; q lives on
 *	realloc(q, 0) gives NULL	0	0	q	q freed
 *	realloc(q, n), p not sampled	0	0	q	q freed
 *
 * A count and a size whose product overflows ask for MT_IMPOSSIBLE_SIZE, and so
 * fail like any other request. A call with an old block announces its release
 * before it runs, because another thread may be given the block before it returns.
 */
#ifndef MEMTRACE_CALLS_H
#define MEMTRACE_CALLS_H

#include <memtrace/device.h>
#include <memtrace/sample.h>

#define MT_IMPOSSIBLE_SIZE (~0ULL)

enum mt_nesting {
	MT_NOT_NESTED,
	/* An entry point has handed its own request to another. The two are one call. */
	MT_FORWARDED,
	/*
	 * Within another call to the same pool, perhaps for the same block. Its record
	 * says "nested", and the reader drops it if the outer call returns that block.
	 */
	MT_INNER,
};

/* An allocation or a resize, between its entry and its return. */
struct mt_call {
	__u64 size;
	__u64 given; /* the block to resize */
	__u64 old; /* the same, or 0 if its release is not this call's to record */
	__u64 result_at; /* where the function stores the block, if it does not return it */
	__u64 heap; /* 0 for the thread's default */
	bool wanted; /* the new block is to be recorded */
	bool nested;
	bool old_released; /* it has freed the old block, even if it now fails, as reallocf() does */
	bool awaits_size; /* it gives a string, which is measured once it is there */
};

mt_inline __u64 mt_total_size(__u64 count, __u64 size)
{
	__u64 total;

	return __builtin_mul_overflow(count, size, &total) ? MT_IMPOSSIBLE_SIZE : total;
}

/* @number is one of a probe's *_arg fields. */
mt_inline __u64 mt_argument(const __u64 *args, unsigned int number, __u64 otherwise)
{
	return number ? args[number - 1] : otherwise;
}

/* Whether a call, an allocation or a release, is one of its own. */
mt_inline bool mt_call_counts(enum mt_nesting nesting)
{
	return nesting != MT_FORWARDED;
}

mt_inline struct mt_call mt_call_begin(const struct mt_probe *probe, const __u64 *args)
{
	bool has_buffer = mt_argument(args, probe->buffer_arg, 0);

	return (struct mt_call){
		.size = mt_total_size(mt_argument(args, probe->count_arg, 1),
				      mt_argument(args, probe->size_arg, probe->fixed_size)),
		.given = mt_argument(args, probe->block_arg, 0),
		.old = mt_argument(args, probe->block_arg, 0),
		.result_at = mt_argument(args, probe->result_arg, 0),
		.heap = mt_argument(args, probe->heap_arg, 0),
		.wanted = !has_buffer,
		.awaits_size = probe->flags & MT_PROBE_STRING && !has_buffer,
	};
}

/* For an MT_INNER call. @mean is the sampling's, or 0 if every call is recorded. */
mt_inline void mt_call_nest(struct mt_call *call, const struct mt_call *outer, __u64 mean)
{
	call->nested = true;
	if (mean || call->old == outer->old)
		call->old = 0;
}

/* A block has one chance of being sampled, which is the outermost call's. */
mt_inline void mt_call_sample(struct mt_call *call, struct mt_sampler *sampler, __u64 mean)
{
	if (mean && call->wanted && !call->awaits_size)
		call->wanted = !call->nested && mt_sampler_takes(sampler, call->size, mean);
}

/* For a call that awaits its size. @size is the string's, with its terminator. */
mt_inline void mt_call_measure(struct mt_call *call, __u64 size, struct mt_sampler *sampler,
			       __u64 mean)
{
	call->size = size;
	call->awaits_size = false;
	mt_call_sample(call, sampler, mean);
}

/* The block that a call which returned @result has given, or 0. @read loads a word of the program. */
mt_inline __u64 mt_returned_block(const struct mt_probe *probe, const struct mt_call *call,
				  __u64 result, bool (*read)(__u64 address, __u64 *word))
{
	int error = (int)result;
	__u64 block;

	if (probe->flags & MT_PROBE_IN_PLACE)
		return result >= call->size ? call->given : 0;
	if (!probe->result_arg)
		return result;
	return !error && read(call->result_at, &block) ? block : 0;
}

/* Fill in a zeroed @record for a call that has given @block. Returns whether to write it. */
mt_inline bool mt_call_end(const struct mt_probe *probe, const struct mt_call *call, __u64 block,
			   struct mt_heap_call *record)
{
	bool failed = !block && call->size && !call->old_released;

	record->address = call->wanted ? block : 0;
	record->size = record->address || failed ? call->size : 0;
	record->old = call->old;
	record->heap = call->heap;
	/* To leave a block as it is, when it cannot grow where it lies, is no failure. */
	record->nested = call->nested ||
			 (failed && probe->flags & (MT_PROBE_IN_PLACE | MT_PROBE_NEVER_MOVES));
	return record->address || record->old || (failed && !record->nested);
}

/* A nested one is the outer call's business, and no failure of the program's. */
mt_inline bool mt_call_failed(const struct mt_heap_call *record)
{
	return !record->address && record->size;
}

/* The block whose release must be recorded from now on, or 0. */
mt_inline __u64 mt_surviving_block(const struct mt_heap_call *record)
{
	return mt_call_failed(record) ? record->old : record->address;
}

/* What it counts as if no ring has room for it. */
mt_inline enum mt_loss mt_call_loss(const struct mt_heap_call *record)
{
	return mt_call_failed(record) || record->nested ? MT_LOSS_OTHER : MT_LOSS_HEAP;
}

/* The arguments of annotate.h's hook, after the name. Returns whether the record needs a stack. */
mt_inline bool mt_describe_annotation(struct mt_event *event, __u64 address, __u64 count,
				      __u64 size)
{
	event->arg.item.address = event->type == MT_COUNTED ? 0 : address;
	event->arg.item.count = count;
	event->arg.item.size = size;
	return event->type == MT_ITEM_ALLOC || event->type == MT_ITEM_RELEASE;
}

#endif
