/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the module knows of a CPU. The stack walker's share is in memtrace/arch/. */
#ifndef MEMTRACE_ARCH_H
#define MEMTRACE_ARCH_H

#include <linux/ptrace.h>
#include <linux/sched/signal.h>
#include <linux/sched/task_stack.h>
#include <linux/uaccess.h>
#include <linux/uprobes.h>
#include <memtrace/device.h>

#ifdef CONFIG_X86_64
#include "x86.h"
#else
#include "arm64.h"
#endif

static inline void arch_call_args(const struct pt_regs *regs, u64 args[MT_MAX_PROBE_ARG])
{
	unsigned int n;

#pragma GCC unroll 6
	for (n = 1; n <= MT_MAX_PROBE_ARG; n++)
		args[n - 1] = arch_call_arg(regs, n);
}

#endif
