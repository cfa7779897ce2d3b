/* SPDX-License-Identifier: GPL-2.0-or-later */
/* From Linux 6.11, a return probe's trampoline makes a system call, uretprobe. */
#ifndef ENGINES_MODULE_SECCOMP_H
#define ENGINES_MODULE_SECCOMP_H

#include "base/util.h"

/* Whether a seccomp filter sees that call, and so may kill a traced process for it. */
bool return_probes_meet_seccomp(void);

#endif
