// SPDX-License-Identifier: GPL-2.0-or-later OR MIT
/* Connecting to the reader, and telling it of threads, forks and exits. */
#include "agent.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define MAX_TEXT_BYTES 1024
#define GAP_BYTES 160
#define NAME_BYTES 16
#define KILOBYTE 1024

struct mt_channel *channel;
struct process *process;
__thread struct thread self;

/* A child finds its parent's here. */
static __u32 last_pid;
static bool tells_of_exit;

static __u64 peak_rss(void)
{
	struct rusage usage = {};

	system_call(SYS_getrusage, RUSAGE_SELF, (long)&usage, 0, 0);
	return usage.ru_maxrss * KILOBYTE;
}

/* A fork, an exec or a thread's name. With the module, that tells of them instead. */
static void tell_named(struct mt_event *event)
{
	char name[NAME_BYTES] = "";

	if (channel->has_module)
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
	length = strlen(sentence);
	sentence[length++] = ' ';
	memccpy(sentence + length, text, '\0', sizeof(sentence) - length);
	event.text[MT_TEXT_NOTICE] = text_within(sentence, sizeof(sentence));
	if (join())
		emit(&event, NULL, MT_LOSS_OTHER);
}

void hold_at_first_failure(void)
{
	if (!__atomic_exchange_n(&process->has_failed, true, __ATOMIC_RELAXED))
		hold(MT_HOLD_EXIT);
}

static void begin_thread(void)
{
	self.pid = process->pid;
	self.tid = system_call(SYS_gettid, 0, 0, 0, 0);
	self.sampler.random = mt_hash(load(channel->last_beat), self.tid);
	if (channel->sample_bytes)
		mt_sampler_draw(&self.sampler, channel->sample_bytes);
}

static void begin_process(struct mt_event *event)
{
	process->pid = system_call(SYS_getpid, 0, 0, 0, 0);
	last_pid = process->pid;
	process->salt =
		mt_hash(mt_hash(load(channel->last_beat), process->pid), __builtin_ia32_rdtsc());
	begin_thread();
	tell_named(event);
}

static void begin_child(void)
{
	/* A parent of 0 is in another pid namespace, so the child's ids mean nothing to the reader. */
	if (!system_call(SYS_getppid, 0, 0, 0, 0)) {
		count_loss(MT_LOSS_OTHER);
		channel = NULL;
		return;
	}
	begin_process(&(struct mt_event){ .type = MT_FORK, .arg.fork.parent = last_pid });
	tell_inherited_code();
	/* Otherwise its exit would pass for that of a program which it ran unseen. */
	if (!tells_of_exit)
		announce_unseen_exit();
}

bool join_slowly(void)
{
	if (!channel)
		return false;
	if (!process->pid) {
		begin_child();
	} else {
		begin_thread();
		if (!process->silent)
			tell_named(&(struct mt_event){ .type = MT_NAME });
	}
	return channel && !process->silent && !channel->stopped;
}

static struct mt_channel *connect_to_reader(void)
{
	const char *id = getenv(MT_CHANNEL_VARIABLE);
	struct stat pids = {};
	struct mt_channel *found;
	__u64 segment;
	long address;

	/* From glibc 2.38, strtol() stands for a function that older ones lack. */
	if (!id || !mt_take_number(&id, 10, '\0', &segment))
		return NULL;
	address = system_call(SYS_shmat, (long)segment, 0, 0, 0);
	if (address < 0)
		return NULL;
	found = (void *)address;
	system_call(SYS_newfstatat, AT_FDCWD, (long)"/proc/self/ns/pid", (long)&pids, 0);
	if (found->magic == MT_CHANNEL_MAGIC && found->pid_namespace == pids.st_ino &&
	    !found->stopped)
		return found;
	system_call(SYS_shmdt, address, 0, 0, 0);
	return NULL;
}

static void begin_program(void)
{
	struct mt_event event = { .type = MT_EXEC, .arg.exec.peak_rss = peak_rss() };
	const char *path = (const char *)getauxval(AT_EXECFN);

	madvise(channel, mt_channel_bytes(channel->ring_bytes), MADV_DONTDUMP);
	rings_start();
	waits_start();
	event.text[MT_TEXT_EXEC_PATH] = text_within(path, MAX_TEXT_BYTES);
	begin_process(&event);
	process->is_starting = true;
	report_exec(MT_HOLD_ARRIVED, process->pid, NULL);
	loader_start();
	heap_connect();
	process->is_starting = false;
}

/* At the first call of the allocator, or at the latest from the constructor. No thread runs yet. */
void start(void)
{
	static struct process page;
	static bool started;
	int saved_errno = errno;

	heap_start();
	/* The loader can allocate before the C library has an environment. */
	if (started || !environ)
		return;
	started = true;
	execs_start();
	mappings_start();
	segments_start();
	process = &page;
	if (!system_call(SYS_madvise, (long)process, PAGE_BYTES, MADV_WIPEONFORK, 0))
		channel = connect_to_reader();
	if (channel)
		begin_program();
	errno = saved_errno;
}

/* A child of vfork shares this memory, but it is not this process that ends. */
static void finish(int status)
{
	struct mt_event event = { .type = MT_EXIT, .arg.exit.status = W_EXITCODE((__u8)status, 0) };

	if (!join())
		return;
	if (system_call(SYS_getpid, 0, 0, 0, 0) != process->pid) {
		announce_unseen_exit();
		return;
	}
	loader_finish();
	hold(MT_HOLD_EXIT);
	if (channel->has_module)
		return;
	process->silent = true;
	event.arg.exit.peak_rss = peak_rss();
	emit(&event, NULL, MT_LOSS_OTHER);
}

static void finish_at_exit(int status, void *unused __attribute__((unused)))
{
	finish(status);
}

EXPORT void _exit(int status)
{
	finish(status);
	for (;;)
		system_call(SYS_exit_group, status, 0, 0, 0);
}

EXPORT void _Exit(int status)
{
	_exit(status);
}

static void on_fork(void)
{
	join();
}

/*
 * The library is linked to be initialized first, so that it can patch allocators that others'
 * constructors call. So glibc has yet to set environ, and gives the environment here.
 *
 * This also comes before the C library registers the running of destructors, so
 * finish() comes after them. musl lacks both functions, so neither is linked, and gives
 * a constructor no arguments.
 */
static __attribute__((constructor)) void construct(int argc __attribute__((unused)),
						   char **argv __attribute__((unused)),
						   char **environment)
{
	int (*at_fork)(void *, void *, void (*)(void), void *);
	int (*at_exit)(void (*)(int, void *), void *);

	heap_start();
	at_exit = find_in(&c_library, "on_exit");
	at_fork = find_in(&c_library, "__register_atfork");
	if (!environ && at_fork)
		environ = environment;
	start();
	tells_of_exit = at_exit;
	if (channel && at_exit)
		at_exit(finish_at_exit, NULL);
	if (channel && at_fork)
		at_fork(NULL, NULL, on_fork, NULL);
}
