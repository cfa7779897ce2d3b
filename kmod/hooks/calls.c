// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Turning the entries and returns of allocator functions into events.
 *
 * A pending call is known by its entry sp, the slot that holds its return
 * address. Calls need not return in order, or at all: there are tail calls,
 * exceptions, longjmp, signal stacks and coroutines. All of this may sleep.
 */
#include "memtrace.h"

#include <linux/overflow.h>
#include <linux/sizes.h>
#include <linux/timekeeping.h>

#define TIMING_PERIOD 32

static bool read_slot(u64 slot, u64 *word)
{
	return !get_user(*word, (const u64 __user *)slot);
}

static bool has_return_probe(const struct mt_probe *probe)
{
	return !(probe->flags & MT_PROBE_OWN_RETURNS);
}

static bool is_trampoline(const struct mt_call *call, u64 word)
{
	return word && word != call->return_address && mt_may_be_trampoline(word);
}

static bool is_pending(const struct mt_call *call)
{
	u64 word;

	return read_slot(call->sp, &word) &&
	       (word == call->return_address || is_trampoline(call, word));
}

static void forget_call(struct mt_thread *thread, struct mt_call *call)
{
	struct mt_call *last = &thread->calls[thread->nr_calls - 1];

	if (call != last)
		memmove(call, call + 1, (last - call) * sizeof(*call));
	WRITE_ONCE(thread->nr_calls, thread->nr_calls - 1);
}

/*
 * When a return probe is set or fires at @sp, the kernel takes those below it
 * for the leavings of a longjmp and drops them. If one is on another stack and
 * does return, the trampoline kills the process. So give those their return
 * addresses back.
 */
static void rescue_calls_below(struct mt_session *session, struct mt_thread *thread, u64 sp)
{
	unsigned int i = thread->nr_calls;
	u64 word;

	while (i--) {
		struct mt_call *call = &thread->calls[i];

		if (call->sp >= sp || !has_return_probe(&call->probe))
			continue;
		if (read_slot(call->sp, &word) && is_trampoline(call, word) &&
		    mt_is_trampoline(word) &&
		    !put_user(call->return_address, (u64 __user *)call->sp) &&
		    (on_sig_stack(sp) || sp - call->sp > SZ_64K))
			mt_count_loss(session, MT_LOSS_HEAP);
		forget_call(thread, call);
	}
}

/* Whether the function at @probe, entered with @word in @call's slot, was jumped to by it. */
static bool is_tail_call(const struct mt_call *call, const struct mt_probe *probe, u64 word)
{
	if (is_trampoline(call, word))
		return true;
	return !has_return_probe(&call->probe) && word == call->return_address &&
	       probe->file_offset != call->probe.file_offset;
}

/* Forget the calls that are over, and return the innermost one to the same pool. */
static struct mt_call *enclosing_call(struct mt_thread *thread, const struct mt_probe *probe,
				      u64 sp, u64 word)
{
	struct mt_call *call, *found = NULL;
	unsigned int i = 0;

	while (i < thread->nr_calls) {
		call = &thread->calls[i];
		if (call->sp == sp ? !is_tail_call(call, probe, word) : !is_pending(call)) {
			forget_call(thread, call);
			continue;
		}
		if (call->sp >= sp && call->probe.pool == probe->pool)
			found = call;
		i++;
	}
	return found;
}

static u64 block_key(u16 pool, u64 address)
{
	return mt_sampled_key((unsigned long)current->mm + pool, address);
}

/* Whether the block's allocation was written, so that its release must be. */
static bool take_block(struct mt_session *session, u16 pool, u64 address)
{
	return !session->sampled || mt_sampled_take(session->sampled, block_key(pool, address));
}

static void keep_block(struct mt_session *session, u16 pool, u64 address)
{
	if (session->sampled && address)
		mt_sampled_add(session->sampled, block_key(pool, address));
}

static u64 optional_arg(const struct pt_regs *regs, unsigned int n, u64 otherwise)
{
	return n ? arch_call_arg(regs, n) : otherwise;
}

static u64 requested_size(const struct mt_probe *probe, const struct pt_regs *regs)
{
	u64 size;

	if (check_mul_overflow(optional_arg(regs, probe->size_arg, probe->fixed_size),
			       optional_arg(regs, probe->count_arg, 1), &size))
		return U64_MAX;
	return size;
}

/* Another thread may be given the block, and record that, before this call returns. */
static void announce_release(struct mt_session *session, const struct mt_call *call)
{
	struct mt_event event;

	mt_event_init(&event, MT_RELEASING, session, current);
	event.arg.heap.address = call->old;
	event.arg.heap.pool = call->probe.pool;
	mt_emit_waiting(session, &event, NULL, MT_LOSS_OTHER);
}

static struct mt_call *next_call(struct mt_session *session, struct mt_thread *thread)
{
	if (unlikely(thread->nr_calls == MT_MAX_CALLS)) {
		forget_call(thread, &thread->calls[0]);
		mt_count_loss(session, MT_LOSS_HEAP);
	}
	return &thread->calls[thread->nr_calls];
}

/*
 * Returns false if the return probe is to be skipped. Any other call must be
 * known to the rescue, even if it is not recorded.
 */
bool mt_call_acquire(struct mt_session *session, struct mt_thread *thread,
		     const struct mt_probe *probe, struct pt_regs *regs, enum mt_call_mode mode)
{
	u64 word, sp = user_stack_pointer(regs), mean = session->setup.sample_bytes;
	struct mt_call *call, *outer = NULL;
	bool inherits_old = false;

	if (!read_slot(sp, &word))
		return true;
	if (unlikely(thread->nr_calls)) {
		if (has_return_probe(probe))
			rescue_calls_below(session, thread, sp);
		outer = enclosing_call(thread, probe, sp, word);
		/* The two return as one. */
		if (outer && outer->sp == sp) {
			if (has_return_probe(probe))
				outer->probe.flags &= ~MT_PROBE_OWN_RETURNS;
			return true;
		}
		inherits_old = outer &&
			       (mean || outer->old == optional_arg(regs, probe->block_arg, 0));
		if (mt_may_be_trampoline(word))
			word = mt_real_return_address(sp, word);
	}

	call = next_call(session, thread);
	*call = (struct mt_call){
		.probe = *probe,
		.sp = sp,
		.return_address = word,
		.size = requested_size(probe, regs),
		.old = inherits_old ? 0 : optional_arg(regs, probe->block_arg, 0),
		.result_at = optional_arg(regs, probe->result_arg, 0),
		.nested = outer,
	};
	/* An outer call has had this block's chance of being sampled. */
	call->unsampled = mean && (outer || !mt_sampler_takes(&thread->sampler, call->size, mean));
	if (call->unsampled && mode == MT_CALL_SKIPPABLE &&
	    (outer || probe->flags & MT_PROBE_LEAF) && !call->old)
		return false;
	call->unsampled |= mode == MT_CALL_MUTED;
	if (call->old && (mode == MT_CALL_MUTED || !take_block(session, probe->pool, call->old)))
		call->old = 0;
	if (call->old)
		announce_release(session, call);
	if (!call->unsampled && (mean || ++thread->nr_recorded % TIMING_PERIOD == 0))
		call->began = ktime_get_mono_fast_ns();
	barrier();
	WRITE_ONCE(thread->nr_calls, thread->nr_calls + 1);
	return true;
}

static u64 returned_block(const struct mt_call *call, u64 result)
{
	u64 block;

	if (call->probe.flags & MT_PROBE_IN_PLACE)
		return result >= call->size ? call->old : 0;
	if (!call->probe.result_arg)
		return result;
	return !(int)result && read_slot(call->result_at, &block) ? block : 0;
}

/*
 * A realloc record with no address has freed the old block if its size is
 * zero, and has otherwise failed.
 */
static void finish_call(struct mt_session *session, const struct mt_call *call,
			struct pt_regs *regs, u64 return_address)
{
	u64 block = returned_block(call, regs_return_value(regs));
	bool failed = !block && call->size && !call->old_released;
	struct mt_cursor cursor = arch_cursor(regs);
	struct mt_event event;

	if (call->unsampled)
		block = 0;
	if (!block && !call->old)
		return;
	keep_block(session, call->probe.pool, failed ? call->old : block);

	mt_event_init(&event, call->probe.type, session, current);
	event.arg.heap.address = block;
	event.arg.heap.size = block || failed ? call->size : 0;
	event.arg.heap.old = call->old;
	event.arg.heap.pool = call->probe.pool;
	event.arg.heap.nested = call->nested;
	cursor.ip = return_address;
	cursor.sp = call->sp + sizeof(u64);
	mt_emit_waiting(session, &event, failed ? NULL : &cursor,
			failed || call->nested ? MT_LOSS_OTHER : MT_LOSS_HEAP);
}

/* A quick call takes one trap from entry to return. The average leans to the quick ones. */
static void time_trap(struct mt_session *session, u64 began)
{
	u64 *average = &session->cpus[raw_smp_processor_id()]->trap_time;
	u64 took = ktime_get_mono_fast_ns() - began, old = READ_ONCE(*average) ?: took;

	WRITE_ONCE(*average, took < old ? (old + took) / 2 : old + min(took - old, old) / 32);
}

/* At a return probe, when the function has @returned, or else at a return instruction. */
void mt_call_return(struct mt_session *session, struct mt_thread *thread, struct pt_regs *regs,
		    bool returned)
{
	u64 slot = user_stack_pointer(regs) - (returned ? sizeof(u64) : 0);
	unsigned int i = thread->nr_calls;

	thread->last_release.address = 0;
	while (i--) {
		struct mt_call *call = &thread->calls[i];

		if (call->sp != slot)
			continue;
		if (unlikely(call->began))
			time_trap(session, call->began);
		if (returned)
			finish_call(session, call, regs, instruction_pointer(regs));
		else if (is_pending(call))
			finish_call(session, call, regs, call->return_address);
		forget_call(thread, call);
	}
	if (unlikely(thread->nr_calls) && returned)
		rescue_calls_below(session, thread, slot);
}

/*
 * Release functions have no return probes. The last one is still running, and
 * has passed its block on to this one, if its return address is still in place.
 */
static bool is_forwarded(const struct mt_thread *thread, const struct mt_probe *probe, u64 address,
			 u64 sp)
{
	u64 word;

	return thread->last_release.address == address &&
	       thread->last_release.pool == probe->pool &&
	       thread->last_release.file_offset != probe->file_offset &&
	       thread->last_release.sp >= sp && read_slot(thread->last_release.sp, &word) &&
	       word == thread->last_release.return_address;
}

/* A realloc that frees its old block, from any depth, says so in its own record. */
static bool is_part_of_resize(struct mt_thread *thread, u16 pool, u64 address)
{
	struct mt_call *call;

	for (call = thread->calls; call < thread->calls + thread->nr_calls; call++) {
		if (call->old == address && call->probe.pool == pool) {
			call->old_released = true;
			return true;
		}
	}
	return false;
}

void mt_call_release(struct mt_session *session, struct mt_thread *thread,
		     const struct mt_probe *probe, struct pt_regs *regs)
{
	u64 address = arch_call_arg(regs, probe->block_arg), sp = user_stack_pointer(regs);
	struct mt_event event;
	u64 word;

	if (!address || !read_slot(sp, &word) || is_forwarded(thread, probe, address, sp))
		return;
	if (unlikely(thread->nr_calls) && enclosing_call(thread, probe, sp, word) &&
	    is_part_of_resize(thread, probe->pool, address))
		return;
	if (!take_block(session, probe->pool, address))
		return;

	thread->last_release.address = address;
	thread->last_release.pool = probe->pool;
	thread->last_release.file_offset = probe->file_offset;
	thread->last_release.sp = sp;
	thread->last_release.return_address = word;

	mt_event_init(&event, MT_FREE, session, current);
	event.arg.heap.address = address;
	event.arg.heap.pool = probe->pool;
	event.arg.heap.caller = word;
	mt_emit_waiting(session, &event, NULL, MT_LOSS_HEAP);
}
