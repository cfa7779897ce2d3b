/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Splitting a process's resident bytes by what they are for. */
#ifndef RECORDER_BREAKDOWN_H
#define RECORDER_BREAKDOWN_H

#include "model/model.h"
#include "proc/pages.h"

/* The live blocks must have been marked in @scan. */
void break_down_rss(struct page_scan *scan, const struct process *process, u64 parts[MT_NR_PARTS]);
/* In a sampled recording, most live blocks were taken for free bytes. */
void scale_live_heap(u64 parts[MT_NR_PARTS], u64 estimate);

#endif
