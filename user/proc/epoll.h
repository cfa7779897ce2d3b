/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The words that a process has given the kernel with epoll_ctl(), which are often pointers. */
#ifndef PROC_EPOLL_H
#define PROC_EPOLL_H

#include "base/util.h"

/* Those of all its sets, to free. */
word_vector read_epoll_data(u32 tid);

#endif
