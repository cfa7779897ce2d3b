// SPDX-License-Identifier: GPL-2.0-or-later OR MIT
/* What only the reader can do for a process: place hooks, and follow it through an exec. */
#include "inline.h"

#include <fcntl.h>
#include <sys/stat.h>

#define MAX_PATH_BYTES 1024
#define DESCRIPTORS "/proc/self/fd/"
#define DESCRIPTOR_DIGITS 10

/* Of the mappings that need hooks. The loader's lock guards both. */
static __u64 code_hash, hooked_code_hash;

/* Returns false if the reader has not changed it in time. */
static bool await_change(__u32 ticket, __u32 state)
{
	__u32 resumes, *request = mt_request(channel, ticket);
	__u64 since = now();

	do {
		resumes = load(channel->resumes);
		if (load(*request) != state)
			return true;
	} while (wait_for_reader(resumes, since, LONG_NAP));
	return !__sync_bool_compare_and_swap(request, state, 0);
}

/* Returns its ticket. The reader hears of the request even if it is too late to answer. */
static __u32 ask_reader(struct mt_event *event)
{
	__u32 ticket = mt_ticket(__atomic_fetch_add(&channel->nr_requests, 1, __ATOMIC_RELAXED));
	bool is_waiting = !is_reader_behind();

	store(*mt_request(channel, ticket), is_waiting ? ticket : 0);
	event->arg.hold.status = ticket;
	if (!emit(event, NULL, MT_LOSS_HOLD) || !is_waiting)
		return ticket;
	wake_reader();
	if (!await_change(ticket, ticket))
		store(channel->overdue_hold, event->time);
	return ticket;
}

/* It asks in its parent's name, and by the reader's last time. */
bool enter_namespaces(void)
{
	struct mt_event event = { MT_HOLD, .arg.hold.reason = MT_HOLD_IDENTITY };

	clock_offset += now() - load(channel->last_beat);
	self.pid = last_pid;
	self.tid = last_pid;
	store(settings.identity.pid, 0);
	event.arg.hold.pid = system_call(SYS_getpid, 0, 0, 0, 0);
	ask_reader(&event);
	if (!load(settings.identity.pid))
		return false;
	take_identity();
	return true;
}

static void note_code(const struct mt_channel_object *object, struct span code,
		      __u64 offset __attribute__((unused)))
{
	if (object->has_hooks)
		code_hash += mt_hash(object->key, code.start);
}

static void pass_over(const struct mt_channel_object *object __attribute__((unused)),
		      struct span code __attribute__((unused)),
		      __u64 offset __attribute__((unused)))
{
}

/* That attaches its rows. The first walk may be an unmapping's, during which nothing can be attached. */
void list_own_code(void)
{
	if (join() && !process->is_starting)
		each_code(pass_over);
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

/* getxattr() takes no directory, so the path leads through the descriptor's link. */
static bool has_capabilities(int directory, const char *path)
{
	char whole[sizeof(DESCRIPTORS) + DESCRIPTOR_DIGITS + MAX_PATH_BYTES];
	char *start = &whole[sizeof(DESCRIPTORS) + DESCRIPTOR_DIGITS - 1], *end = start;
	size_t length = strnlen(path, MAX_PATH_BYTES - 1);

	if (directory >= 0 && *path != '/') {
		do
			*--start = (char)('0' + directory % 10);
		while (directory /= 10);
		start -= strlen(DESCRIPTORS);
		memcpy(start, DESCRIPTORS, strlen(DESCRIPTORS));
		if (length)
			*end++ = '/';
		memcpy(end, path, length);
		end[length] = '\0';
		path = start;
	}
	return system_call(SYS_getxattr, (long)path, (long)"security.capability", 0, 0) > 0;
}

/* Returns its ticket, or 0. Under ptrace, a program would not get its privileges. */
static __u32 announce_exec(int directory, const char *path, const struct stat *file)
{
	struct mt_event event = { MT_HOLD, .arg.hold = { MT_HOLD_EXPECTED, own_pid() } };

	/* A child of vfork cannot take an identity of its own: it has its parent's variables. */
	if (own_pid() != process->pid && is_in_new_namespace()) {
		count_loss(MT_LOSS_OTHER);
		return 0;
	}
	event.text[MT_TEXT_HOLD_PATH] =
		text_within(*path ? path : "a file given by its descriptor", MAX_PATH_BYTES);
	if (!(file->st_mode & (S_ISUID | S_ISGID)) && !has_capabilities(directory, path))
		return ask_reader(&event);
	emit(&event, NULL, MT_LOSS_OTHER);
	return 0;
}

/* A search of PATH tries many files that do not exist, and the reader need not hear of those. */
void follow_exec(const struct mt_hook *hook, struct hook_frame *frame, int directory,
		 const char *path)
{
	struct stat file = {};
	bool exists =
		join() && path &&
		!system_call(SYS_newfstatat, directory, (long)path, (long)&file, AT_EMPTY_PATH);
	__u32 ticket = exists ? announce_exec(directory, path, &file) : 0;

	invoke((void *)hook->copy, frame->args);
	if (!exists || !join())
		return;
	/* The next may be one that must not be traced. */
	if (ticket && __sync_bool_compare_and_swap(mt_request(channel, ticket), ticket + 1,
						   ticket + MT_FAILED_EXEC))
		await_change(ticket, ticket + MT_FAILED_EXEC);
	report_exec(MT_HOLD_ARRIVED, own_pid(), NULL);
}
