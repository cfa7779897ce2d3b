/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The inline engine: the reader puts the agent into a process with ptrace, and writes a jump over
 * each allocator entry. It traces a process only for a visit, so that signals, debuggers and its
 * own troubles do not concern the process otherwise.
 *
 * All of this is the main thread's, which lends it to one visit at a time and waits meanwhile.
 */
#ifndef ENGINES_INLINE_INLINE_H
#define ENGINES_INLINE_INLINE_H

#include "engines/agent/agent.h"
#include "engines/inline/hooks.h"
#include "engines/inline/image.h"
#include "engines/inline/loan.h"

struct targets {
	bool has_begun;
	u64 due; /* the time of the next look */
	struct map settings; /* their address in each process that has the agent */
	struct map attach_times; /* by pid, of those that were running when they got it */
	struct map rights; /* by pid, of those whose unseen programs and children may get it */
	struct map refused; /* a set of pids */
	struct map earlier, seen; /* the machine's pids at the start, and at the last look */
};

struct inliner {
	struct agent agent;
	struct image image;
	int files[NR_LENT_FILES];
	VEC(struct hook_plan *)
	plans; /* by the number of the channel's object; NULL until it is loaded */
	struct map channel_addresses; /* a set: where processes have the channel */
	struct targets targets;
	struct operation *launch; /* the command's, while it may be going on */
	u32 command_pid;
	u64 started_at; /* the module has told of the first processes by then */
	u64 stopped_at; /* or 0 */
	bool was_cut; /* some process was running then */
};

/* code.c */
/* The image and the vDSO, so that no process has to wait for them. */
void load_agents_code(struct inliner *inliner);
/* A process's files of code. It has the channel's object for each, by code_key(). */
struct map list_code(struct inliner *inliner, u32 pid, bool tells_capture);
u64 code_key(const struct mt_maps_line *line);
bool is_hookable_code(const struct mt_maps_line *line);

/* operations.c. What they return is NULL, or else an obstacle to free. One that has exited has none. */
char *attach_process(struct inliner *inliner, u32 pid);
/* Sets @was_in_time unless an allocator may have run without its hooks. */
char *hook_new_code(struct inliner *inliner, u32 pid, u32 ticket, bool *was_in_time);
char *follow_exec(struct inliner *inliner, u32 pid, u32 tid, u32 ticket);
/* For the command, whose exec comes between the two. */
char *begin_launch(struct inliner *inliner, u32 pid);
char *end_launch(struct inliner *inliner);
char *detach_process(struct inliner *inliner, u32 pid);
/* Whether it could be seized. This does not stop it. */
char *try_process(struct inliner *inliner, u32 pid);

/* targets.c */
int targets_check(struct inliner *inliner);
/* Attach to the processes that are to be traced and have no agent. */
void targets_look(struct inliner *inliner, const struct engine_progress *progress);
/* Takes over @obstacle, which may be NULL. */
void targets_note(struct inliner *inliner, u32 pid, char *obstacle);
bool is_our_process(const struct inliner *inliner, u32 pid);
/* Tell the children that have this pid in a namespace of their own who they are. */
void targets_identify(struct inliner *inliner, u32 inner_pid);
/* Returns whether there were any. */
bool targets_detach(struct inliner *inliner);

#endif
