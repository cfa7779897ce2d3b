/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Findings as sentences. Each function returns a string to free. */
#ifndef REPORT_FINDING_TEXT_H
#define REPORT_FINDING_TEXT_H

#include "analysis/findings/findings.h"

/* solver (rank 2, pid 4711 on node3) */
char *process_text(const struct model *model, const struct process *process);
char *finding_text(const struct model *model, const struct finding *finding);
/* What to run next, or NULL. */
char *finding_advice(const struct model *model, const struct finding *finding);

/* A line for each, and another for its advice, with @indent before them. Leaks share theirs. */
void print_findings(FILE *out, const struct model *model, const finding_list *findings,
		    const char *indent);

/* Its kind in JSON. */
const char *holder_kind_name(const struct holder *holder);
/* These two are to be freed. The second has each variable in quotes, and a local's function. */
char *holder_name(const struct holder *holder);
char *holder_text(const struct holder *holder);

#endif
