// SPDX-License-Identifier: GPL-2.0-or-later
#include "capture/generated/jcmd.h"
#include "base/text.h"
#include "proc/procfs.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#define POLL_MICROSECONDS 10000

/* Its words are separated by zero bytes. */
static bool proc_file_has(u32 pid, const char *name, const char *part)
{
	autofree char *path = format("/proc/%u/%s", pid, name);
	autofree char *word = NULL;
	FILE *file = fopen(path, "re");
	bool found = false;
	size_t capacity;

	while (file && !found && getdelim(&word, &capacity, '\0', file) > 0)
		found = strstr(word, part);
	if (file)
		fclose(file);
	return found;
}

static bool has_thread(u32 pid, const char *name)
{
	autofree char *folder = format("/proc/%u/task", pid);
	pid_list tids = list_pids(folder);
	bool found = false;

	vec_for_each(tid, &tids)
		found = found || proc_file_has(*tid, "comm", name);
	vec_free(&tids);
	return found;
}

/*
 * Unless the JVM listens already, jcmd sends it SIGQUIT. That kills one which has no handler, and
 * makes one that may not listen, or is stopped until jcmd gives up, print its threads.
 */
static bool may_be_asked(u32 pid)
{
	static const char refusal[] = "+DisableAttachMechanism";
	autofree char *status = read_proc(pid, "status");
	const char *state = status ? find_field(status, "State") : NULL;
	const char *caught = status ? find_field(status, "SigCgt") : NULL;

	if (!state || !caught || !strchr("RSD", state[strspn(state, " \t")]))
		return false;
	if (!(strtoull(caught, NULL, 16) >> (SIGQUIT - 1) & 1))
		return false;
	return has_thread(pid, "Signal Dispatch") && !proc_file_has(pid, "cmdline", refusal) &&
	       !proc_file_has(pid, "environ", refusal);
}

/* It gets none of our environment, which has the agent in it, nor the terminal's signals. */
static pid_t spawn(char *const *words)
{
	posix_spawn_file_actions_t files;
	posix_spawnattr_t attributes;
	char *const environment[] = { NULL };
	sigset_t none;
	pid_t pid;
	int fd, error;

	posix_spawn_file_actions_init(&files);
	for (fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		posix_spawn_file_actions_addopen(&files, fd, "/dev/null", O_RDWR, 0);
	sigemptyset(&none);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &none);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETPGROUP);
	error = posix_spawnp(&pid, words[0], &files, &attributes, words, environment);
	posix_spawnattr_destroy(&attributes);
	posix_spawn_file_actions_destroy(&files);
	return error ? 0 : pid;
}

pid_t jcmd_start(u32 jvm)
{
	autofree char *pid = format("%u", jvm);
	/* The options keep its own JVM small. */
	char *const words[] = { "jcmd", "-J-XX:+UseSerialGC", "-J-XX:TieredStopAtLevel=1",
				pid,	"Compiler.perfmap",   NULL };

	return may_be_asked(jvm) ? spawn(words) : 0;
}

bool jcmd_has_ended(pid_t jcmd, u64 patience)
{
	u64 deadline = monotonic_time() + patience;

	while (!waitpid(jcmd, NULL, WNOHANG)) {
		if (monotonic_time() >= deadline)
			return false;
		usleep(POLL_MICROSECONDS);
	}
	return true;
}
