// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Matching the entries and returns of allocator functions. memtrace/calls.h says
 * what a call means.
 *
 * A pending call is known by its entry sp. Calls need not return in order, or at
 * all: there are tail calls, exceptions, longjmp, signal stacks and coroutines.
 * All of this may sleep.
 */
#include "uprobes/uprobes.h"

#include <linux/sizes.h>
#include <linux/timekeeping.h>

/* Without sampling, one call in this many is timed. */
#define TIMING_PERIOD 32
/* The average rises by this part of a slower call's excess. */
#define SLOW_CALL_DAMPING 32
/* A call that lies further below the stack pointer is taken to be on another stack. */
#define SAME_STACK_REACH SZ_64K
/* It is measured without a break, so a longer one is counted as lost. */
#define LONGEST_STRING SZ_64M

/* A function's entry, as its probe sees it. */
struct entry {
	struct mt_tracer *tracer;
	const struct mt_probe *probe;
	const struct pt_regs *regs;
	u64 sp;
	u64 word; /* the return address, or a trampoline in its place */
};

static bool read_entry(struct entry *entry, struct mt_tracer *tracer, const struct mt_probe *probe,
		       struct pt_regs *regs)
{
	*entry = (struct entry){ tracer, probe, regs, user_stack_pointer(regs) };
	return arch_return_address(regs, &entry->word);
}

static bool has_return_probe(const struct mt_probe *probe)
{
	return !(probe->flags & MT_PROBE_OWN_RETURNS);
}

/* A function of another pool, to which it has jumped, may have put a trampoline into a fixed slot. */
static struct mt_return return_of(const struct mt_pending_call *pending)
{
	return (struct mt_return){ pending->sp, pending->return_address,
				   MT_CALL_BYTES || has_return_probe(&pending->probe),
				   pending->probe.flags & MT_PROBE_SIGNS_RETURN };
}

static bool can_still_return(struct mt_tracer *tracer, const struct mt_pending_call *pending,
			     const struct pt_regs *regs)
{
	struct mt_return call = return_of(pending);

	return mt_can_still_return(tracer, &call, regs);
}

static void forget_call(struct mt_thread *thread, struct mt_pending_call *pending)
{
	struct mt_pending_call *last = &thread->calls[thread->nr_calls - 1];

	if (pending != last)
		memmove(pending, pending + 1, (last - pending) * sizeof(*pending));
	WRITE_ONCE(thread->nr_calls, thread->nr_calls - 1);
}

/* The one that begin_call() has filled in. */
static void remember_call(struct mt_tracer *tracer, struct mt_thread *thread)
{
	/* A sample that interrupts this thread must not count an unfilled entry. */
	barrier();
	WRITE_ONCE(thread->nr_calls, thread->nr_calls + 1);
	if (unlikely(thread->nr_calls > MT_MAX_PENDING_CALLS)) {
		forget_call(thread, &thread->calls[0]);
		mt_count_loss(&tracer->rings, MT_LOSS_HEAP);
	}
}

/*
 * When a return probe is set or fires at @sp, the kernel assumes that a longjmp
 * has skipped those below it, and drops them. If one is on another stack and
 * does return, the trampoline kills the process. So give those their return
 * addresses back, and count the records that they now will not make.
 */
static void rescue_calls_below(struct mt_tracer *tracer, struct mt_thread *thread, u64 sp)
{
	unsigned int i;

	for (i = thread->nr_calls; i > 0; i--) {
		struct mt_pending_call *pending = &thread->calls[i - 1];
		struct mt_return call = return_of(pending);
		bool on_other_stack;

		if (pending->sp >= sp || !has_return_probe(&pending->probe))
			continue;
		on_other_stack = on_sig_stack(sp) || sp - pending->sp > SAME_STACK_REACH;
		if (mt_restore_return_address(&call, sp) && on_other_stack)
			mt_count_loss(&tracer->rings, MT_LOSS_HEAP);
		forget_call(thread, pending);
	}
}

/* Whether @pending, which has @entry's sp, jumped to @entry's function. */
static bool is_tail_call(const struct mt_pending_call *pending, const struct entry *entry)
{
	if (entry->word != pending->return_address && mt_looks_like_trampoline(entry->word))
		return true;
	return !has_return_probe(&pending->probe) && entry->word == pending->return_address &&
	       entry->probe->file_offset != pending->probe.file_offset;
}

static bool is_over(const struct mt_pending_call *pending, const struct entry *entry)
{
	if (pending->sp == entry->sp)
		return !is_tail_call(pending, entry);
	return !can_still_return(entry->tracer, pending, entry->regs);
}

/* Forget the calls that are over, and return the innermost one to @entry's pool, or NULL. */
static struct mt_pending_call *enclosing_call(struct mt_thread *thread, const struct entry *entry)
{
	struct mt_pending_call *found = NULL;
	unsigned int i = 0;

	while (i < thread->nr_calls) {
		struct mt_pending_call *pending = &thread->calls[i];

		if (is_over(pending, entry)) {
			forget_call(thread, pending);
			continue;
		}
		if (pending->sp >= entry->sp && pending->probe.pool == entry->probe->pool)
			found = pending;
		i++;
	}
	return found;
}

static enum mt_nesting nesting_of(const struct entry *entry, const struct mt_pending_call *outer)
{
	if (!outer)
		return MT_NOT_NESTED;
	return outer->sp == entry->sp ? MT_FORWARDED : MT_INNER;
}

/* Whether the block's allocation was written, so that its release must be. */
static bool take_block(struct mt_thread *thread, u16 pool, u64 address)
{
	return !thread->space || mt_space_take_block(thread->space, pool, address);
}

static void keep_block(struct mt_thread *thread, u16 pool, u64 address)
{
	if (thread->space && address)
		mt_space_add_block(thread->space, pool, address);
}

/* It does not count as pending until remember_call(). */
static struct mt_pending_call *begin_call(struct mt_thread *thread, const struct entry *entry,
					  const struct pt_regs *regs)
{
	struct mt_pending_call *pending = &thread->calls[thread->nr_calls];
	u64 args[MT_MAX_PROBE_ARG];

	arch_call_args(regs, args);
	pending->call = mt_call_begin(entry->probe, args);
	pending->probe = *entry->probe;
	pending->sp = entry->sp;
	pending->return_address = entry->word;
	pending->began = 0;
	return pending;
}

/*
 * A call that makes no record must still be followed if it may call other probed
 * functions, since those would otherwise get a second chance of being sampled.
 */
static bool can_go_unseen(const struct mt_pending_call *pending)
{
	const struct mt_call *call = &pending->call;

	return !call->wanted && !call->old &&
	       (call->nested || pending->probe.flags & MT_PROBE_LEAF);
}

static void mute(struct mt_call *call)
{
	call->wanted = false;
	call->awaits_size = false;
	call->size = 0;
	call->old = 0;
}

static void announce_release(struct mt_tracer *tracer, struct mt_thread *thread,
			     struct mt_pending_call *pending)
{
	struct mt_event event;

	if (!take_block(thread, pending->probe.pool, pending->call.old)) {
		pending->call.old = 0;
		return;
	}
	mt_event_init(&event, MT_RELEASING, tracer, current);
	event.arg.heap.address = pending->call.old;
	event.arg.heap.pool = pending->probe.pool;
	mt_emit_waiting(tracer, &event, NULL, MT_LOSS_OTHER);
}

static void start_timing(struct mt_tracer *tracer, struct mt_thread *thread,
			 struct mt_pending_call *pending)
{
	thread->nr_recorded++;
	if (tracer->sampled || thread->nr_recorded % TIMING_PERIOD == 0)
		pending->began = ktime_get_mono_fast_ns();
}

/* Unless its return probe is skipped, even an unrecorded call is kept for rescue_calls_below(). */
static bool follow_call(struct mt_tracer *tracer, struct mt_thread *thread,
			struct mt_pending_call *pending, enum mt_call_mode mode)
{
	mt_call_sample(&pending->call, &thread->sampler, tracer->setup.sample_bytes);
	if (mode == MT_CALL_SKIPPABLE && can_go_unseen(pending))
		return false;
	if (mode == MT_CALL_MUTED)
		mute(&pending->call);
	if (pending->call.old)
		announce_release(tracer, thread, pending);
	if (pending->call.wanted)
		start_timing(tracer, thread, pending);
	remember_call(tracer, thread);
	return true;
}

/* A tail call returns for its caller too, so its return probe now stands in the caller's slot. */
static void merge_tail_call(struct mt_pending_call *outer, const struct mt_probe *probe)
{
	if (has_return_probe(probe))
		outer->probe.flags &= ~MT_PROBE_OWN_RETURNS;
	outer->probe.flags &= ~MT_PROBE_SIGNS_RETURN;
	outer->probe.flags |= probe->flags & MT_PROBE_SIGNS_RETURN;
}

/*
 * An operator new that fails never returns, but the exception that it throws needs a block.
 * The reader tells from the stack of this inner call whether that is what it is for.
 */
static void tell_of_possible_throw(struct mt_tracer *tracer, const struct mt_pending_call *outer,
				   const struct mt_pending_call *inner, struct pt_regs *regs)
{
	struct mt_cursor cursor = arch_cursor(regs);
	struct mt_event event;

	if (has_return_probe(&outer->probe) || outer->probe.pool ||
	    inner->call.size >= outer->call.size)
		return;
	mt_event_init(&event, MT_MALLOC, tracer, current);
	event.arg.heap.size = outer->call.size;
	event.arg.heap.nested = true;
	event.arg.heap.caller = outer->return_address;
	cursor.ip = inner->return_address;
	cursor.sp = inner->sp + MT_CALL_BYTES;
	mt_emit_waiting(tracer, &event, &cursor, MT_LOSS_OTHER);
}

bool mt_on_acquire(struct mt_tracer *tracer, struct mt_thread *thread, const struct mt_probe *probe,
		   struct pt_regs *regs, enum mt_call_mode mode)
{
	struct mt_pending_call *pending, *outer = NULL;
	struct entry entry;

	if (!read_entry(&entry, tracer, probe, regs))
		return true;
	if (unlikely(thread->nr_calls)) {
		if (has_return_probe(probe))
			rescue_calls_below(tracer, thread, entry.sp);
		outer = enclosing_call(thread, &entry);
		if (!mt_call_counts(nesting_of(&entry, outer))) {
			merge_tail_call(outer, probe);
			return true;
		}
		/* A function of another pool may have jumped here. */
		if (mt_may_be_trampoline(entry.word))
			entry.word = mt_real_return_address(entry.sp, entry.word);
	}
	pending = begin_call(thread, &entry, regs);
	if (outer && mode != MT_CALL_MUTED)
		tell_of_possible_throw(tracer, outer, pending, regs);
	if (outer)
		mt_call_nest(&pending->call, &outer->call, tracer->setup.sample_bytes);
	return follow_call(tracer, thread, pending, mode);
}

/* The process may be about to abort, and the reader is to see its limits and pages before that. */
static void hold_at_first_failure(struct mt_tracer *tracer, struct mt_thread *thread)
{
	if (!thread->has_failed)
		mt_hold_for_last_look(tracer, true);
	thread->has_failed = true;
}

static void measure_string(struct mt_tracer *tracer, struct mt_thread *thread, struct mt_call *call,
			   u64 block)
{
	long size = strnlen_user((const char __user *)block, LONGEST_STRING);

	if (!size || size > LONGEST_STRING)
		mt_count_loss(&tracer->rings, MT_LOSS_HEAP);
	mt_call_measure(call, size, &thread->sampler, tracer->setup.sample_bytes);
}

static void finish_call(struct mt_tracer *tracer, struct mt_thread *thread,
			struct mt_pending_call *pending, struct pt_regs *regs, u64 result,
			u64 return_address)
{
	u64 block = mt_returned_block(&pending->probe, &pending->call, result, mt_read_slot);
	struct mt_cursor cursor = arch_cursor(regs);
	struct mt_event *event = &thread->event;
	struct mt_heap_call *record = &event->arg.heap;

	if (unlikely(pending->call.awaits_size) && block)
		measure_string(tracer, thread, &pending->call, block);
	mt_event_init(event, pending->probe.type, tracer, current);
	if (!mt_call_end(&pending->probe, &pending->call, block, record))
		return;
	record->pool = pending->probe.pool;
	keep_block(thread, pending->probe.pool, mt_surviving_block(record));
	cursor.ip = return_address;
	cursor.sp = pending->sp + MT_CALL_BYTES;
	mt_emit_waiting(tracer, event, &cursor, mt_call_loss(record));
	if (unlikely(mt_call_failed(record)) && !record->nested && !record->pool)
		hold_at_first_failure(tracer, thread);
}

/* A quick call takes one trap from entry to return, so the average leans to the quick ones. */
static void time_trap(struct mt_tracer *tracer, u64 began)
{
	u64 *trap_time = &raw_cpu_ptr(tracer->cpus)->trap_time;
	u64 took = ktime_get_mono_fast_ns() - began;
	u64 average = READ_ONCE(*trap_time) ?: took;

	if (took < average)
		average = (average + took) / 2;
	else
		average += min(took - average, average) / SLOW_CALL_DAMPING;
	WRITE_ONCE(*trap_time, average);
}

/* A tail call into another pool leaves several calls with one sp. Returns whether it had any. */
static bool finish_calls_at(struct mt_tracer *tracer, struct mt_thread *thread,
			    struct pt_regs *regs, u64 result, u64 sp, bool has_returned)
{
	unsigned int i, nr_before = thread->nr_calls;

	thread->last_release.address = 0;
	for (i = thread->nr_calls; i > 0; i--) {
		struct mt_pending_call *pending = &thread->calls[i - 1];

		if (pending->sp != sp)
			continue;
		if (unlikely(pending->began))
			time_trap(tracer, pending->began);
		if (has_returned)
			finish_call(tracer, thread, pending, regs, result,
				    instruction_pointer(regs));
		else if (can_still_return(tracer, pending, regs))
			finish_call(tracer, thread, pending, regs, result, pending->return_address);
		forget_call(thread, pending);
	}
	return thread->nr_calls != nr_before;
}

void mt_on_return_probe(struct mt_tracer *tracer, struct mt_thread *thread, struct pt_regs *regs)
{
	u64 sp = user_stack_pointer(regs) - MT_CALL_BYTES;

	finish_calls_at(tracer, thread, regs, regs_return_value(regs), sp, true);
	if (unlikely(thread->nr_calls))
		rescue_calls_below(tracer, thread, sp);
}

bool mt_on_return_instruction(struct mt_tracer *tracer, struct mt_thread *thread,
			      const struct mt_probe *probe, struct pt_regs *regs)
{
	u64 result = probe->flags & MT_PROBE_RETURNS_ARG ? arch_call_arg(regs, 1) :
							   regs_return_value(regs);

	return finish_calls_at(tracer, thread, regs, result, user_stack_pointer(regs), false);
}

/*
 * Release functions have no return probes. The last one is still running, and
 * has passed its block on to this one, if it can still return.
 */
static enum mt_nesting nesting_of_release(struct mt_last_release *last, const struct entry *entry,
					  u64 address)
{
	bool is_new_call = last->file_offset == entry->probe->file_offset && !last->will_repeat;
	struct mt_return call = { last->sp, last->return_address };

	last->will_repeat = false;
	if (is_new_call || last->address != address || last->pool != entry->probe->pool ||
	    last->sp < entry->sp)
		return MT_NOT_NESTED;
	return mt_can_still_return(entry->tracer, &call, entry->regs) ? MT_FORWARDED :
									MT_NOT_NESTED;
}

/* The pending resize, at any depth, whose old block @entry's function releases; or NULL. */
static struct mt_call *enclosing_resize(struct mt_thread *thread, const struct entry *entry,
					u64 address)
{
	struct mt_pending_call *pending;

	if (likely(!thread->nr_calls) || !enclosing_call(thread, entry))
		return NULL;
	for (pending = thread->calls; pending < thread->calls + thread->nr_calls; pending++)
		if (pending->call.old == address && pending->probe.pool == entry->probe->pool)
			return &pending->call;
	return NULL;
}

static void record_release(struct mt_tracer *tracer, struct mt_thread *thread,
			   const struct entry *entry, u64 address)
{
	struct mt_event *event = &thread->event;

	thread->last_release = (struct mt_last_release){
		.address = address,
		.sp = entry->sp,
		.return_address = entry->word,
		.file_offset = entry->probe->file_offset,
		.pool = entry->probe->pool,
	};
	mt_event_init(event, MT_FREE, tracer, current);
	event->arg.heap.address = address;
	event->arg.heap.pool = entry->probe->pool;
	event->arg.heap.caller = entry->word;
	mt_emit_waiting(tracer, event, NULL, MT_LOSS_HEAP);
}

void mt_on_release(struct mt_tracer *tracer, struct mt_thread *thread, const struct mt_probe *probe,
		   struct pt_regs *regs)
{
	u64 address = arch_call_arg(regs, probe->block_arg);
	struct mt_call *resize;
	struct entry entry;

	if (!address || !read_entry(&entry, tracer, probe, regs))
		return;
	if (!mt_call_counts(nesting_of_release(&thread->last_release, &entry, address)))
		return;
	resize = enclosing_resize(thread, &entry, address);
	if (resize)
		resize->old_released = true;
	else if (take_block(thread, probe->pool, address))
		record_release(tracer, thread, &entry, address);
}

void mt_on_heap_change(struct mt_tracer *tracer, const struct mt_probe *probe, struct pt_regs *regs)
{
	struct mt_event event;

	mt_event_init(&event, probe->type, tracer, current);
	event.arg.heap.heap = arch_call_arg(regs, probe->heap_arg);
	mt_emit_waiting(tracer, &event, NULL, MT_LOSS_HEAP);
}
