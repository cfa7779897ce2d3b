/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The parts that sentences are made of. Each phrase_*() appends one. */
#ifndef REPORT_FINDINGS_PHRASES_H
#define REPORT_FINDINGS_PHRASES_H

#include "report/finding_text.h"

#define size_of(bytes) size_text((s64)(bytes)).text

static inline const char *plural(u64 count)
{
	return count == 1 ? "" : "s";
}

struct sentence {
	const struct model *model;
	const struct finding *finding;
	FILE *out;
};

#define add(sentence, ...) fprintf((sentence)->out, __VA_ARGS__)

void phrase_process(const struct sentence *sentence, const struct process *process);
/* A kill or a failure may be of a process that the trace has nothing else of. */
void phrase_process_by_pid(const struct sentence *sentence, u32 pid, u64 time, const char *name);
void phrase_line(const struct sentence *sentence);
/* For a stack that begins in the kernel. */
void phrase_kernel_line(const struct sentence *sentence);
void phrase_bytes(const struct sentence *sentence);
void phrase_blocks(const struct sentence *sentence);
void phrase_peers(const struct sentence *sentence);
void phrase_share_at_line(const struct sentence *sentence);
void phrase_period(const struct sentence *sentence);

/* reach_text.c */
void tell_lost(const struct sentence *sentence);
void tell_held(const struct sentence *sentence);

#endif
