/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What recording needs of a machine, each with its cure. Nothing here changes the machine. */
#ifndef CLI_DOCTOR_H
#define CLI_DOCTOR_H

#include "base/util.h"

#include <sys/utsname.h>

#define OR_PRELOAD ", or record with --engine preload."

enum verdict { FINE, NOTE, FAULT };

struct doctor {
	struct utsname system;
	bool loaded;
	enum verdict worst;
};

/* Frees @finding. */
void tell(struct doctor *doctor, enum verdict verdict, char *finding, const char *cure);
/* Run a shell command. Returns whether it succeeded, and sets @line to its last, to be freed. */
bool shell(const char *command, char **line);

/* Whether the module can be built, whether the kernel's policies let it work, and whether it does. */
void check_building(struct doctor *doctor);
void check_policies(struct doctor *doctor);
void check_engines(struct doctor *doctor);

#endif
