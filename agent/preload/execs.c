// SPDX-License-Identifier: GPL-2.0-or-later OR MIT
/*
 * A program that is static or setuid, or gets no environment, runs without the agent.
 * So the reader is told of every exec, and names those after which no agent starts.
 * An exec that bypasses the C library shows only when its parent finds that it has exited.
 */
#include "preload.h"

#include <errno.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static struct {
	int (*execve)(const char *, char *const[], char *const[]);
	int (*execvpe)(const char *, char *const[], char *const[]);
	int (*fexecve)(int, char *const[], char *const[]);
	__typeof__(&posix_spawn) posix_spawn, posix_spawnp;
	int (*system)(const char *);
	FILE *(*popen)(const char *, const char *);
	int (*daemon)(int, int);
	void (*quick_exit)(int);
	__typeof__(&wait) wait;
	__typeof__(&waitpid) waitpid;
	__typeof__(&wait3) wait3;
	__typeof__(&wait4) wait4;
	__typeof__(&waitid) waitid;
} next;

void execs_start(void)
{
	(void)NEXT(execve);
	(void)NEXT(execvpe);
	(void)NEXT(fexecve);
	(void)NEXT(posix_spawn);
	(void)NEXT(posix_spawnp);
	(void)NEXT(system);
	(void)NEXT(popen);
	(void)NEXT(daemon);
	(void)NEXT(quick_exit);
	(void)NEXT(wait);
	(void)NEXT(waitpid);
	(void)NEXT(wait3);
	(void)NEXT(wait4);
	(void)NEXT(waitid);
}

void announce_exec(const char *path)
{
	if (!path || !*path)
		path = "a file given by its descriptor";
	report_exec(MT_HOLD_EXPECTED, system_call(SYS_getpid, 0, 0, 0, 0), path);
}

/* An exec that returns has failed, and the process still has its agent. */
long exec_failed(long result)
{
	report_exec(MT_HOLD_ARRIVED, system_call(SYS_getpid, 0, 0, 0, 0), NULL);
	return result;
}

EXPORT int execve(const char *path, char *const argv[], char *const envp[])
{
	announce_exec(path);
	return (int)exec_failed(NEXT(execve)(path, argv, envp));
}

EXPORT int execvpe(const char *file, char *const argv[], char *const envp[])
{
	announce_exec(file);
	return (int)exec_failed(NEXT(execvpe)(file, argv, envp));
}

EXPORT int fexecve(int fd, char *const argv[], char *const envp[])
{
	announce_exec(NULL);
	return (int)exec_failed(NEXT(fexecve)(fd, argv, envp));
}

/* glibc has it only from 2.34, so it is declared here and made directly. */
int execveat(int directory, const char *path, char *const argv[], char *const envp[], int flags);

EXPORT int execveat(int directory, const char *path, char *const argv[], char *const envp[],
		    int flags)
{
	long result;

	announce_exec(path);
	result = long_system_call(SYS_execveat, directory, (long)path, (long)argv, (long)envp,
				  flags, 0);
	errno = (int)-result;
	return (int)exec_failed(-1);
}

EXPORT int execv(const char *path, char *const argv[])
{
	return execve(path, argv, environ);
}

EXPORT int execvp(const char *file, char *const argv[])
{
	return execvpe(file, argv, environ);
}

static size_t count_words(const char *word, va_list list)
{
	size_t count = 1;
	va_list copy;

	va_copy(copy, list);
	for (; word; count++)
		word = va_arg(copy, const char *);
	va_end(copy);
	return count;
}

static int exec_list(__typeof__(&execve) exec, const char *path, const char *first, va_list list,
		     bool has_environment)
{
	size_t i, count = count_words(first, list);
	char *argv[count];

	argv[0] = (char *)first;
	for (i = 1; i < count; i++)
		argv[i] = va_arg(list, char *);
	return exec(path, argv, has_environment ? va_arg(list, char **) : environ);
}

#define DEFINE_LIST_FORM(name, exec, has_environment)                         \
	EXPORT int name(const char *path, const char *first, ...)             \
	{                                                                     \
		va_list list;                                                 \
		int result;                                                   \
                                                                              \
		va_start(list, first);                                        \
		result = exec_list(exec, path, first, list, has_environment); \
		va_end(list);                                                 \
		return result;                                                \
	}

DEFINE_LIST_FORM(execl, execve, false)
DEFINE_LIST_FORM(execle, execve, true)
DEFINE_LIST_FORM(execlp, execvpe, false)

#define DEFINE_SPAWN(name)                                                                       \
	EXPORT int name(pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions, \
			const posix_spawnattr_t *attributes, char *const argv[],                 \
			char *const envp[])                                                      \
	{                                                                                        \
		pid_t own, *child = pid ?: &own;                                                 \
		int error = NEXT(name)(child, path, actions, attributes, argv, envp);            \
                                                                                                 \
		if (!error)                                                                      \
			report_exec(MT_HOLD_SPAWNED, *child, path);                              \
		return error;                                                                    \
	}

DEFINE_SPAWN(posix_spawn)
DEFINE_SPAWN(posix_spawnp)

/* These two do not say which process they start, so it is the environment that is checked. */
static void check_environment(void)
{
	const char *preloaded = getenv("LD_PRELOAD") ?: "";

	if (!getenv(MT_CHANNEL_VARIABLE) || !strstr(preloaded, ourselves.path ?: ""))
		report_exec(MT_HOLD_EXPECTED, 0, "sh");
}

EXPORT int system(const char *command)
{
	check_environment();
	return NEXT(system)(command);
}

EXPORT FILE *popen(const char *command, const char *mode)
{
	check_environment();
	return NEXT(popen)(command, mode);
}

/* These two end a process within the C library, past _exit() and the exit handlers. */
EXPORT int daemon(int keeps_directory, int keeps_streams)
{
	announce_unseen_exit();
	return NEXT(daemon)(keeps_directory, keeps_streams);
}

EXPORT void quick_exit(int status)
{
	announce_unseen_exit();
	NEXT(quick_exit)(status);
	__builtin_unreachable();
}

/* The module sees every exec itself. A debugger also waits for threads. */
static void report_reaped(pid_t child, int status, int options)
{
	if (!channel || channel->has_module || options & (__WALL | __WCLONE))
		return;
	if (WIFEXITED(status))
		report_exec(MT_HOLD_REAPED, child, NULL);
	else if (WIFSIGNALED(status) && mt_cancels(WTERMSIG(status)))
		report_cancellation(child, status);
}

#define DEFINE_WAIT(name, parameters, options, ...)            \
	EXPORT pid_t name parameters                           \
	{                                                      \
		int own, *place = status ?: &own;              \
		pid_t child = NEXT(name)(__VA_ARGS__);         \
                                                               \
		if (child > 0)                                 \
			report_reaped(child, *place, options); \
		return child;                                  \
	}

DEFINE_WAIT(wait, (int *status), 0, place)
DEFINE_WAIT(waitpid, (pid_t pid, int *status, int options), options, pid, place, options)
DEFINE_WAIT(wait3, (int *status, int options, struct rusage *usage), options, place, options, usage)
DEFINE_WAIT(wait4, (pid_t pid, int *status, int options, struct rusage *usage), options, pid, place,
	    options, usage)

EXPORT int waitid(idtype_t type, id_t id, siginfo_t *info, int options)
{
	int result = NEXT(waitid)(type, id, info, options);

	if (result || !info || !info->si_pid || options & WNOWAIT)
		return result;
	if (info->si_code == CLD_EXITED)
		report_reaped(info->si_pid, W_EXITCODE(info->si_status, 0), options);
	else if (info->si_code == CLD_KILLED)
		report_reaped(info->si_pid, W_EXITCODE(0, info->si_status), options);
	return result;
}
