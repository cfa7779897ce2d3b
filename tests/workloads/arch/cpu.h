/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The workloads' machine code. It is both C and C++. */
#ifndef TESTS_WORKLOADS_ARCH_CPU_H
#define TESTS_WORKLOADS_ARCH_CPU_H

#include <string.h>
#include <sys/syscall.h>
#include <ucontext.h>

#ifdef __x86_64__
#include "x86/cpu.h"
#else
#include "arm64/cpu.h"
#endif

/* As a JIT would. Returns @place. */
static inline void *write_caller(void *place)
{
	memcpy(place, caller_code, sizeof(caller_code));
	__builtin___clear_cache((char *)place, (char *)place + sizeof(caller_code));
	return place;
}

#endif
