// SPDX-License-Identifier: GPL-2.0-or-later
#include "recorder/launch.h"
#include "proc/procfs.h"
#include "proc/users.h"

#include <errno.h>
#include <grp.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

/* For a sender who signals the reader and then its group, as timeout(1) does. */
#define WITNESS_MICROSECONDS 100000

/* Sets errno if not. */
static bool is_runnable(const char *path)
{
	struct stat status;

	if (access(path, X_OK) || stat(path, &status))
		return false;
	errno = S_ISDIR(status.st_mode) ? EISDIR : EACCES;
	return S_ISREG(status.st_mode);
}

/* Before the output is opened, so that a typing mistake replaces no trace. */
static int check_command(const char *name)
{
	autofree char *path = must(strdup(getenv("PATH") ?: "/bin:/usr/bin"));
	char *rest = path;

	if (strchr(name, '/')) {
		if (is_runnable(name))
			return 0;
		return fail("cannot run %s: %s; check its path and mode", name, strerror(errno));
	}
	while (rest) {
		const char *directory = strsep(&rest, ":");
		autofree char *candidate = format("%s/%s", *directory ? directory : ".", name);

		if (is_runnable(candidate))
			return 0;
	}
	return fail("cannot run %s: command not found; give its path, since sudo has its own PATH",
		    name);
}

static int become(const struct passwd *user)
{
	if (user->pw_uid == getuid() && user->pw_uid == geteuid())
		return 0;
	if (initgroups(user->pw_name, user->pw_gid) || setgid(user->pw_gid) || setuid(user->pw_uid))
		return -1;
	setenv("HOME", user->pw_dir, true);
	setenv("USER", user->pw_name, true);
	setenv("LOGNAME", user->pw_name, true);
	return 0;
}

/* Waits for a byte on @socket, and answers with an errno if the exec fails. */
static void run_child(int socket, char **command, const struct passwd *user,
		      struct redirection redirection)
{
	char go;
	int fd;

	if (TEMP_FAILURE_RETRY(read(socket, &go, 1)) != 1)
		_exit(1);
	for (fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (redirection.streams[fd])
			dup2(redirection.streams[fd], fd);
	if (!user || !become(user))
		execvp(command[0], command);
	send(socket, &errno, sizeof(errno), MSG_NOSIGNAL);
	_exit(1);
}

static void close_everything(void)
{
	pid_list descriptors = list_pids("/proc/self/fd");

	vec_for_each(descriptor, &descriptors)
		close((int)*descriptor);
	vec_free(&descriptors);
}

/*
 * A signal does not say whether it went to the whole process group, as a
 * terminal's does. The witness is an idle member that dies if it did.
 */
static pid_t start_witness(void)
{
	pid_t reader = getpid();
	pid_t pid = fork();

	if (pid)
		return pid;
	prctl(PR_SET_NAME, "signal-witness");
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	signal(SIGINT, SIG_DFL);
	signal(SIGTERM, SIG_DFL);
	signal(SIGUSR1, SIG_IGN);
	close_everything();
	while (getppid() == reader)
		pause();
	_exit(0);
}

int launch_prepare(struct launch *launch, char **command, const char *user_name,
		   struct redirection redirection)
{
	struct passwd *user = user_name ? find_user(user_name) : NULL;
	int ends[2];

	if ((user_name && !user) || check_command(command[0]))
		return -1;
	launch->name = command[0];
	launch->witness = start_witness();
	if (launch->witness < 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return fail("cannot start %s: %s", launch->name, strerror(errno));
	launch->pid = fork();
	launch->first_pid = launch->pid;
	if (launch->pid < 0)
		return fail("cannot start %s: %s", launch->name, strerror(errno));
	if (!launch->pid) {
		close(ends[0]);
		run_child(ends[1], command, user, redirection);
	}
	close(ends[1]);
	launch->socket = ends[0];
	return 0;
}

void launch_go(struct launch *launch)
{
	send(launch->socket, "", 1, MSG_NOSIGNAL);
}

static bool whole_group_got(const struct launch *launch, int signal_number)
{
	int status = 0;

	usleep(WITNESS_MICROSECONDS);
	/* Even if it has yet to run, it dies of the first signal. */
	kill(launch->witness, SIGKILL);
	TEMP_FAILURE_RETRY(waitpid(launch->witness, &status, 0));
	return WTERMSIG(status) == signal_number;
}

void launch_forward(struct launch *launch, int signal_number)
{
	if (!whole_group_got(launch, signal_number) || getpgid(launch->pid) != getpgrp())
		kill(launch->pid, signal_number);
}

/* launch_go() cannot wait for this answer: an exec is held for the reader before it completes. */
static bool exec_failed(const struct launch *launch)
{
	int error;

	if (recv(launch->socket, &error, sizeof(error), MSG_DONTWAIT) != sizeof(error))
		return false;
	say("cannot run %s: %s; %s", launch->name, strerror(error),
	    error == ENOENT ? "install its interpreter or loader" : "check that it runs by itself");
	return true;
}

bool launch_reap(struct launch *launch, bool wait)
{
	int status;

	if (!launch->pid)
		return true;
	if (waitpid(launch->pid, &status, wait ? 0 : WNOHANG) != launch->pid)
		return false;
	launch->wait_status = status;
	launch->status = WIFSIGNALED(status) ? KILLED_BY(WTERMSIG(status)) : WEXITSTATUS(status);
	launch->never_ran = exec_failed(launch);
	launch->pid = 0;
	return true;
}
