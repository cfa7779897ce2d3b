/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A process's rank in an MPI or Slurm job, which its launcher leaves in its environment. */
#ifndef PROC_RANKS_H
#define PROC_RANKS_H

#include "base/util.h"

/* Returns false if it has none. */
bool rank_of_process(u32 pid, u64 *rank);

#endif
