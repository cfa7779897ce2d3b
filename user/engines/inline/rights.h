/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Who may trace whom, and what a process's seccomp filters let it do. */
#ifndef ENGINES_INLINE_RIGHTS_H
#define ENGINES_INLINE_RIGHTS_H

#include "engines/inline/tracee.h"

/* rights.c */
/* For a seize that was denied. Notes the cause and its cure, and returns -1. */
int explain_denial(struct tracee *tracee, u32 tid);
#define PRIVILEGED_PROGRAM \
	"it is setuid or has capabilities, and the other processes could reach it through the agent; name it with -p, or use --engine uprobe"
/* Whether its file is setuid or setgid, or has capabilities. */
bool runs_privileged_program(u32 pid);

/* seccomp.c. These two note an obstacle unless the filters are known to allow the calls. */
int check_call(struct tracee *tracee, const struct tracee_thread *thread, u64 number,
	       const u64 *args);
/* Those that the agent makes, in any thread, and those that put it in. */
int check_agents_calls(struct tracee *tracee);

#endif
