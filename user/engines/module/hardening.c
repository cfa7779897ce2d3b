// SPDX-License-Identifier: GPL-2.0-or-later
#include "engines/module/hardening.h"
#include "proc/procfs.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define SYSCALL_URETPROBE 335
/* An error that the call itself never gives. */
#define FILTERED EDOM

/* Where the call reaches the kernel, making it outside the trampoline raises SIGILL. */
static void exit_cleanly(int signal_number __attribute__((unused)))
{
	_exit(0);
}

static void filter_the_call(void)
{
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYSCALL_URETPROBE, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | FILTERED),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog program = { ARRAY_SIZE(rules), rules };

	prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
	prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program);
}

/* In a child, since the call may kill, and a filter cannot be removed. */
static bool call_fails_with(int error)
{
	pid_t child = fork();
	int status = -1;

	if (!child) {
		signal(SIGILL, exit_cleanly);
		if (error == FILTERED)
			filter_the_call();
		_exit(syscall(SYSCALL_URETPROBE) && errno == error);
	}
	if (child > 0)
		TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
	return status != 0;
}

/* The kernel sets this flag only if it and the CPU both have them. */
static bool has_user_shadow_stacks(void)
{
	autofree char *cpus = read_text("/proc/cpuinfo");

	return cpus && strstr(cpus, " user_shstk");
}

/*
 * From Linux 6.11, a return probe's trampoline makes a system call, uretprobe, which a seccomp
 * filter may forbid. Later kernels let it past, but stable ones took that fix at different times.
 *
 * Before 6.11, a return probe changes the stack but not the shadow stack, and the return faults.
 * 6.6.44 and 6.10.3 have that fix too (1713b63a07a2), but nothing tells a process so.
 */
enum return_hazard return_probe_hazard(void)
{
	if (!MT_CALL_BYTES)
		return HAZARD_LINK_REGISTER;
	if (call_fails_with(ENOSYS))
		return has_user_shadow_stacks() ? HAZARD_SHADOW_STACK : HAZARD_NONE;
	return call_fails_with(FILTERED) ? HAZARD_SECCOMP : HAZARD_NONE;
}
