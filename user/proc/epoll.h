/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The words that a process has given the kernel with epoll_ctl(), which are often pointers. */
#ifndef PROC_EPOLL_H
#define PROC_EPOLL_H

#include "base/util.h"

/* Its descriptors of epoll sets, to free. */
pid_list list_epoll_sets(u32 tid);
/* Adds those of one set. */
void read_epoll_data(u32 tid, u32 fd, word_vector *words);

#endif
