/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Running the user's command, and passing signals on to it. */
#ifndef RECORDER_LAUNCH_H
#define RECORDER_LAUNCH_H

#include "base/util.h"

#include <signal.h>

/* The status that a shell reports. */
#define KILLED_BY(signal_number) (128 + (signal_number))

/* For each standard stream of the command, a descriptor to put in its place, or 0. */
struct redirection {
	int streams[3];
};

struct launch {
	const char *name;
	pid_t pid; /* 0 once it has been waited for */
	pid_t first_pid; /* which stays */
	int socket; /* to the child, until its exec */
	int wait_status;
	int status; /* as a shell would report it */
	bool never_ran; /* and that has been reported */
	pid_t witness; /* see start_witness() */
};

/* Fork, and keep the child waiting. Call this first: the child inherits the reader's state. */
int launch_prepare(struct launch *launch, char **command, const char *user,
		   struct redirection redirection);
/* Let the child exec. */
void launch_go(struct launch *launch);
/* Send the running command a signal that the reader got, unless it got that too. Call it once. */
void launch_forward(struct launch *launch, int signal_number);
/* Returns true once the command has ended. A signal ends a @wait. */
bool launch_reap(struct launch *launch, bool wait);

#endif
