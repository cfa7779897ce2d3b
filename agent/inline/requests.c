// SPDX-License-Identifier: GPL-2.0-or-later OR MIT
/* What only the reader can do for a process: place hooks, and follow it through an exec. */
#include "inline.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>

#define MAX_PATH_BYTES 1024

/* Of the mappings that need hooks. The loader's lock guards both. */
static __u64 code_hash, hooked_code_hash;

static void withdraw(__u32 ticket, __u32 state)
{
	__sync_bool_compare_and_swap(mt_request(channel, ticket), state, 0);
}

/* Returns its ticket. The reader hears of the request even if it is too late to answer. */
static __u32 ask_reader(struct mt_event *event)
{
	__u32 resumes,
		ticket = mt_ticket(__atomic_fetch_add(&channel->nr_requests, 1, __ATOMIC_RELAXED));
	__u32 *request = mt_request(channel, ticket);
	bool is_waiting = !is_reader_behind();
	__u64 since = now();

	store(*request, is_waiting ? ticket : 0);
	event->arg.hold.status = ticket;
	if (!emit(event, NULL, MT_LOSS_HOLD) || !is_waiting)
		return ticket;
	wake_reader();
	do {
		resumes = load(channel->resumes);
		if (load(*request) != ticket)
			return ticket;
	} while (wait_for_reader(resumes, since, LONG_NAP));
	withdraw(ticket, ticket);
	store(channel->overdue_hold, event->time);
	return ticket;
}

static void note_code(const struct mt_channel_object *object, struct span code,
		      __u64 offset __attribute__((unused)))
{
	if (object->has_hooks)
		code_hash += mt_hash(object->key, code.start);
}

void follow_code(void)
{
	struct mt_event event = { MT_HOLD, .arg.hold.reason = MT_HOLD_HOOKS };
	bool saw_all;

	if (!join())
		return;
	code_hash = 0;
	saw_all = each_code(note_code);
	if (saw_all && code_hash == hooked_code_hash)
		return;
	hooked_code_hash = saw_all ? code_hash : 0;
	event.arg.hold.pid = process->pid;
	ask_reader(&event);
}

/* Under ptrace, it would not get its privileges. */
static bool is_privileged(const struct stat *file, const char *path)
{
	return file->st_mode & (S_ISUID | S_ISGID) ||
	       system_call(SYS_getxattr, (long)path, (long)"security.capability", 0, 0) > 0;
}

/* A search of PATH tries many files that do not exist, and the reader need not hear of those. */
void follow_exec(const struct mt_hook *hook, struct hook_frame *frame, int directory,
		 const char *path)
{
	struct mt_event event = { MT_HOLD, .arg.hold = { MT_HOLD_EXPECTED, own_pid() } };
	struct stat file = {};
	__u32 ticket = 0;

	if (!join() || !path ||
	    system_call(SYS_newfstatat, directory, (long)path, (long)&file, AT_EMPTY_PATH)) {
		invoke((void *)hook->copy, frame->args);
		return;
	}
	event.text[MT_TEXT_HOLD_PATH] =
		text_within(*path ? path : "a file given by its descriptor", MAX_PATH_BYTES);
	if (is_privileged(&file, path))
		emit(&event, NULL, MT_LOSS_OTHER);
	else
		ticket = ask_reader(&event);
	invoke((void *)hook->copy, frame->args);
	if (!join())
		return;
	withdraw(ticket, ticket + 1);
	report_exec(MT_HOLD_ARRIVED, own_pid(), NULL);
}
