/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Between the files that merge traces. */
#ifndef FORMATS_JOB_INTERNAL_H
#define FORMATS_JOB_INTERNAL_H

#include "formats/job.h"
#include "formats/trace.h"

/* One of the traces. */
struct member {
	struct sink sink; /* of its reader */
	struct job *job;
	struct input *input;
	struct trace_reader *reader; /* NULL once it has ended */
	struct mt_event next; /* its texts last until the reader's next step */
	bool has_next;

	/* From its trace record. */
	union mt_args header;
	char *host;
	u64 started; /* by its own clock */
	u64 delay; /* after the start of the job */

	VEC(u32) ids[MT_NR_TYPES]; /* the job's, by its own, for each type of definition */
	struct map pids; /* likewise */
	bool has_checkpoint;
};

struct held_notice {
	char *text;
	bool incomplete;
};

struct job {
	struct sink *sink;
	u64 started, now;
	bool has_several_hosts;
	VEC(struct held_notice) notices; /* that have yet to be sent */

	struct intern definitions[MT_NR_TYPES]; /* an id there is the job's */
	struct map taken_pids; /* a set */
	struct map *own_pids;
	u64 scratch[FXT_MAX_WORDS]; /* for a text whose ids are being replaced */
};

/* By the job's clock. */
static inline u64 job_time(const struct member *member, u64 time)
{
	u64 elapsed = min(time, MAX_TIME) - min(time, member->started);

	return min(member->job->started + member->delay + elapsed, MAX_TIME);
}

/* header.c */
/* Every member's next event is its trace record. This sends the job's, or says why there is none. */
int job_start(struct job *job, struct member *members, size_t count);

/* ids.c */
/* Send the member's next event on, with the job's ids, pids and times. */
int job_forward(struct member *member);
/* Say that nothing more is known of its processes, which may still be running. */
int job_take_leave(const struct member *member);

#endif
