/* SPDX-License-Identifier: GPL-2.0-or-later OR MIT */
/* A library has local storage in each thread, and is called by the rules of C. Only for agent.h. */
#ifndef AGENT_PRELOAD_SELF_H
#define AGENT_PRELOAD_SELF_H

extern __thread struct thread own_thread __attribute__((tls_model("initial-exec")));

#define self THREAD_LOCAL(own_thread)

/* Arguments are passed in registers, so a function ignores those that it does not have. */
mt_inline void *invoke(void *function, const __u64 *args)
{
	void *(*callee)(__u64, ...) = function;

	return callee(args[0], args[1], args[2], args[3], args[4], args[5]);
}

#endif
