// SPDX-License-Identifier: GPL-2.0-or-later
#include "capture/generated/jcmd.h"
#include "base/text.h"
#include "proc/procfs.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <grp.h>
#include <poll.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

/* Whether @pattern matches one of its words, which are separated by zero bytes. */
static bool proc_file_has(u32 pid, const char *name, const char *pattern)
{
	autofree char *path = format("/proc/%u/%s", pid, name);
	autofree char *word = NULL;
	FILE *file = fopen(path, "re");
	bool found = false;
	size_t capacity;

	while (file && !found && getdelim(&word, &capacity, '\0', file) > 0)
		found = !fnmatch(pattern, word, 0);
	if (file)
		fclose(file);
	return found;
}

static bool has_option(u32 pid, const char *pattern)
{
	return proc_file_has(pid, "cmdline", pattern) || proc_file_has(pid, "environ", pattern);
}

bool jvm_writes_map_at_exit(u32 jvm)
{
	return has_option(jvm, "*-XX:+DumpPerfMapAtExit*");
}

static bool has_thread(u32 pid, const char *pattern)
{
	autofree char *folder = format("/proc/%u/task", pid);
	pid_list tids = list_pids(folder);
	bool found = false;

	vec_for_each(tid, &tids)
		found = found || proc_file_has(*tid, "comm", pattern);
	vec_free(&tids);
	return found;
}

/* A program that embeds a JVM may have its own use for SIGQUIT. */
static bool is_java_launcher(u32 pid)
{
	autofree char *link = format("/proc/%u/exe", pid);
	int fd = open(link, O_PATH | O_CLOEXEC);
	autofree char *path = fd < 0 ? NULL : path_of_descriptor(fd);

	if (fd >= 0)
		close(fd);
	return path && !strcmp(base_name(path), "java");
}

/* Options that come from a file cannot be seen from here. */
static bool may_refuse(u32 pid)
{
	return has_option(pid, "*+DisableAttachMechanism*") || has_option(pid, "*-XX:Flags=*") ||
	       has_option(pid, "*-XX:VMOptionsFile=*") || has_option(pid, "JDK_JAVA_OPTIONS=*@*") ||
	       proc_file_has(pid, "cmdline", "*@*");
}

/*
 * Unless the JVM listens already, jcmd sends it SIGQUIT. That kills one which has no handler, and
 * makes one that may not listen, or is stopped until jcmd gives up, print its threads.
 */
static bool may_be_asked(u32 pid, const char *status)
{
	autofree char *socket = format("/proc/%u/root/tmp/.java_pid%u", pid, innermost_pid(pid));
	const char *state = find_field(status, "State"), *caught = find_field(status, "SigCgt");

	if (!state || !caught || !strchr("RSD", state[strspn(state, " \t")]))
		return false;
	if (!access(socket, F_OK))
		return true;
	return strtoull(caught, NULL, 16) >> (SIGQUIT - 1) & 1 && is_java_launcher(pid) &&
	       has_thread(pid, "Signal Dispatch*") && !may_refuse(pid);
}

/* The second of the line's numbers. */
static u32 effective_id(const char *status, const char *key)
{
	char *rest;

	strtoul(find_field(status, key), &rest, 10);
	return strtoul(rest, NULL, 10);
}

/* Ours hold the device and the claim on the output, which must end with the reader. */
static void replace_descriptors(int output, const pid_list *inherited)
{
	dup2(output, STDOUT_FILENO);
	dup2(STDOUT_FILENO, STDERR_FILENO);
	dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
	vec_for_each(fd, inherited)
		if (*fd > STDERR_FILENO)
			close((int)*fd);
}

/*
 * jcmd writes and deletes in the JVM's folder, so it runs as that user. It does not get our
 * environment, which has the agent in it. It does not return.
 */
static void run_jcmd(char *const *words, const char *status)
{
	uid_t uid = effective_id(status, "Uid");
	char *const environment[] = { NULL };
	sigset_t none;

	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	setsid();
	if (uid == geteuid() ||
	    (!setgroups(0, NULL) && !setgid(effective_id(status, "Gid")) && !setuid(uid)))
		execvpe(words[0], words, environment);
	_exit(1);
}

/* It is a grandchild, so that nobody has to wait for it. */
int jcmd_start(u32 jvm)
{
	autofree char *pid = format("%u", jvm), *status = read_proc(jvm, "status");
	/* The options keep its own JVM small. */
	char *const words[] = { "jcmd", "-J-XX:+UseSerialGC", "-J-XX:TieredStopAtLevel=1",
				pid,	JCMD_COMMAND,	      NULL };
	pid_list inherited;
	int ends[2];
	pid_t child;

	if (!status || !may_be_asked(jvm, status) || pipe2(ends, O_CLOEXEC))
		return -1;
	inherited = list_pids("/proc/self/fd");
	child = fork();
	if (!child) {
		replace_descriptors(ends[1], &inherited);
		if (!fork())
			run_jcmd(words, status);
		_exit(0);
	}
	if (child > 0)
		TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
	vec_free(&inherited);
	close(ends[1]);
	return ends[0];
}

/* It prints only a few lines, which the pipe has room for. */
bool jcmd_has_ended(int jcmd, u64 patience)
{
	struct pollfd hang_up = { .fd = jcmd };

	return poll(&hang_up, 1, (int)(patience / MILLISECOND)) > 0;
}
