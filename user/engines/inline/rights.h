/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Who may trace whom, and what a process's seccomp filters let it do. */
#ifndef ENGINES_INLINE_RIGHTS_H
#define ENGINES_INLINE_RIGHTS_H

#include "engines/inline/tracee.h"

/* rights.c */
/* For a seize that was denied. Notes the cause and its cure, and returns -1. */
int explain_denial(struct tracee *tracee, u32 tid);
#define PRIVILEGED_PROGRAM \
	"it has gained privileges, as by setuid, and the other processes could reach it through the agent; name it with -p, or use --engine uprobe"
/* Whether its file is setuid or setgid, or has capabilities. */
bool runs_privileged_program(u32 pid);
/* A number for what a process may do. It is never 0. */
u64 rights_of(u32 pid);
/* Whether a process with @rights can do anything that one with @others can. */
bool rights_include(u64 rights, u64 others);
/* Whether /proc is that of this pid namespace. If not, a pid there is another process's. */
bool proc_is_ours(void);

/* seccomp.c. These two note an obstacle unless the filters are known to allow the calls. */
int check_call(struct tracee *tracee, const struct tracee_thread *thread, u64 number,
	       const u64 *args);
/* Those that the agent makes, in any thread, and those that put it in. */
int check_agents_calls(struct tracee *tracee);
/* It notes none. */
bool allows_restart_call(const struct tracee *tracee, const struct tracee_thread *thread);

#endif
