// SPDX-License-Identifier: GPL-2.0-or-later OR MIT
/* Telling the reader of threads, forks, execs and exits. */
#include "agent.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

#define MAX_TEXT_BYTES 1024
#define GAP_BYTES 160
#define NAME_BYTES 16
#define KILOBYTE 1024

struct mt_channel *channel;
struct process *process;
__u32 last_pid, id_tag;
__u64 time_namespace;

static __u64 peak_rss(void)
{
	struct rusage usage = {};

	system_call(SYS_getrusage, RUSAGE_SELF, (long)&usage, 0, 0);
	return usage.ru_maxrss * KILOBYTE;
}

/*
 * A fork, an exec or a thread's name. With the module, that tells of them instead, but the
 * reader must still hear that an id in another pid namespace has a new owner.
 */
static void tell_named(struct mt_event *event)
{
	char name[NAME_BYTES] = "";

	if (channel->has_module && !id_tag)
		return;
	system_call(SYS_prctl, PR_GET_NAME, (long)name, 0, 0);
	event->text[MT_TEXT_NAME] = text_within(name, sizeof(name));
	emit(event, NULL, MT_LOSS_OTHER);
}

void report_exec(enum mt_hold_reason reason, __u32 pid, const char *path)
{
	struct mt_event event = { .type = MT_HOLD, .arg.hold = { .reason = reason, .pid = pid } };

	event.text[MT_TEXT_HOLD_PATH] = text_within(path, MAX_TEXT_BYTES);
	if (join())
		emit(&event, NULL, MT_LOSS_OTHER);
}

void report_cancellation(__u32 child, int status)
{
	struct mt_event event = { .type = MT_HOLD,
				  .arg.hold = { MT_HOLD_CANCELLED, child, status } };

	if (join())
		emit(&event, NULL, MT_LOSS_OTHER);
}

void tell_gap(const char *text)
{
	struct mt_event event = { .type = MT_NOTICE, .arg.notice.incomplete = true };
	char sentence[GAP_BYTES] = "";
	size_t length;

	system_call(SYS_prctl, PR_GET_NAME, (long)sentence, 0, 0);
	length = strnlen(sentence, NAME_BYTES);
	sentence[length++] = ' ';
	memcpy(sentence + length, text, strnlen(text, sizeof(sentence) - length));
	event.text[MT_TEXT_NOTICE] = text_within(sentence, sizeof(sentence));
	if (join())
		emit(&event, NULL, MT_LOSS_OTHER);
}

void hold_at_first_failure(void)
{
	if (!__atomic_exchange_n(&process->has_failed, true, __ATOMIC_RELAXED))
		hold_for_last_look(true);
}

static void begin_thread(void)
{
	self.pid = process->pid;
	self.tid = system_call(SYS_gettid, 0, 0, 0, 0) | id_tag;
	self.sampler.random = mt_hash(load(channel->last_beat), self.tid);
	if (channel->sample_bytes)
		mt_sampler_draw(&self.sampler, channel->sample_bytes);
}

static void begin_process(struct mt_event *event)
{
	process->pid = own_pid();
	last_pid = process->pid;
	process->salt = mt_hash(mt_hash(load(channel->last_beat), process->pid), read_counter());
	begin_thread();
	tell_named(event);
}

__u64 own_namespace(const char *path)
{
	struct stat status = {};

	system_call(SYS_newfstatat, AT_FDCWD, (long)path, (long)&status, 0);
	return status.st_ino;
}

/* A parent of 0 is in another pid namespace. In a sandbox, the clock is taken to be the same. */
bool is_in_new_namespace(void)
{
	__u64 found = time_namespace && !has_new_filter() ? own_namespace(TIME_NAMESPACE) : 0;

	return !system_call(SYS_getppid, 0, 0, 0, 0) || (found && found != time_namespace);
}

static void begin_child(void)
{
	if (is_in_new_namespace() && !enter_namespaces()) {
		count_loss(MT_LOSS_OTHER);
		leave_recording();
		return;
	}
	begin_process(&(struct mt_event){ .type = MT_FORK, .arg.fork.parent = last_pid });
	tell_inherited_code();
	child_has_begun();
}

bool join_slowly(void)
{
	if (!load(channel) || !has_reader() || (process->silent && !process->pid))
		return false;
	if (!process->pid) {
		begin_child();
	} else {
		begin_thread();
		if (!process->silent)
			tell_named(&(struct mt_event){ .type = MT_NAME });
	}
	return channel && !process->silent && has_reader();
}

void begin_program(const char *path)
{
	struct mt_event event = { .type = MT_EXEC, .arg.exec.peak_rss = peak_rss() };

	unlock_own_rings();
	event.text[MT_TEXT_EXEC_PATH] = text_within(path, MAX_TEXT_BYTES);
	begin_process(&event);
	process->is_starting = true;
	report_exec(MT_HOLD_ARRIVED, process->pid, NULL);
}

void announce_unseen_exit(void)
{
	report_exec(MT_HOLD_ARRIVED, own_pid(), NULL);
}

/* A child of vfork shares this memory, but it is not this process that ends. */
void finish(int status)
{
	struct mt_event event = { .type = MT_EXIT, .arg.exit.status = W_EXITCODE((__u8)status, 0) };

	if (!join())
		return;
	if (own_pid() != process->pid) {
		announce_unseen_exit();
		return;
	}
	hold_for_last_look(false);
	if (channel->has_module)
		return;
	process->silent = true;
	event.arg.exit.peak_rss = peak_rss();
	emit(&event, NULL, MT_LOSS_OTHER);
}
