/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The findings of a model that is being recorded. */
#ifndef ANALYSIS_FINDINGS_LIVE_H
#define ANALYSIS_FINDINGS_LIVE_H

#include "analysis/findings/findings.h"

struct live_findings {
	struct model *model;
	struct history history; /* whose sink is to get each event after the model has */
	finding_list findings; /* valid until the model's next event */
};

void live_findings_init(struct live_findings *live, struct model *model);
void live_findings_update(struct live_findings *live, size_t limit);
void live_findings_free(struct live_findings *live);

#endif
