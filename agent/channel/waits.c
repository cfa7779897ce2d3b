// SPDX-License-Identifier: GPL-2.0-or-later OR MIT
/* Waiting for the reader, which is never for long. */
#include "../agent.h"

#include <linux/futex.h>

int (*read_clock)(clockid_t clock, struct timespec *time);
__u64 clock_offset;

void wake_reader(void)
{
	__atomic_fetch_add(&channel->wakes, 1, __ATOMIC_SEQ_CST);
	system_call(SYS_futex, (long)&channel->wakes, FUTEX_WAKE, 1, 0);
}

/* The launched command's descendants do so only while the reader is making headway with code. */
static bool waits_longer(void)
{
	return process->is_starting && (process->pid == channel->launched_pid ||
					now() < load(channel->last_loading) + MT_LONGEST_WAIT);
}

bool wait_for_reader(__u32 resumes, __u64 since, __u64 nap)
{
	__u64 longest = waits_longer() ? MT_LONGEST_START_WAIT : MT_LONGEST_WAIT;
	__u64 time = now();

	if (!has_reader() || time > load(channel->last_beat) + MT_LONGEST_WAIT ||
	    time > since + longest)
		return false;
	system_call(SYS_futex, (long)&channel->resumes, FUTEX_WAIT, resumes,
		    (long)&(struct timespec){ 0, (long)nap });
	return true;
}

bool is_reader_behind(void)
{
	return load(channel->resumed_until) < load(channel->overdue_hold) && !waits_longer();
}

/* An exit waits its turn while the reader is making headway with scans. */
static bool awaits_scan(const struct mt_event *hold, __u64 since)
{
	__u64 time = now();

	return hold->arg.hold.reason == MT_HOLD_EXIT && !hold->arg.hold.status &&
	       time < load(channel->last_scanning) + MT_LONGEST_WAIT &&
	       time < since + MT_LONGEST_EXIT_WAIT;
}

/*
 * Wait until the reader has dealt with all that has been written. Running on without an answer
 * is no loss in itself: it is counted where something turns out to be missing.
 */
static void hold(enum mt_hold_reason reason, bool is_failure)
{
	struct mt_event event = { MT_HOLD, .arg.hold = { .reason = reason, .status = is_failure } };
	__u64 since = now();
	bool is_behind = is_reader_behind() && !awaits_scan(&event, since);
	__u32 resumes;

	if (is_behind && reason == MT_HOLD_CODE)
		return;
	if (!emit(&event, NULL, MT_LOSS_HOLD) || is_behind)
		return;
	wake_reader();
	do {
		resumes = load(channel->resumes);
		if (load(channel->resumed_until) >= event.time)
			return;
	} while (wait_for_reader(resumes, awaits_scan(&event, since) ? now() : since, LONG_NAP));
	store(channel->overdue_hold, event.time);
}

void hold_for_code(void)
{
	hold(MT_HOLD_CODE, false);
}

void hold_for_last_look(bool is_failure)
{
	hold(MT_HOLD_EXIT, is_failure);
}
