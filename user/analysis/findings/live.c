// SPDX-License-Identifier: GPL-2.0-or-later
#include "analysis/findings/live.h"
#include "analysis/wrappers.h"

void live_findings_init(struct live_findings *live, struct model *model)
{
	*live = (struct live_findings){ .model = model };
	history_init_live(&live->history, model);
}

void live_findings_update(struct live_findings *live, size_t limit)
{
	struct summary summary;

	mark_wrappers(live->model);
	summary_init(&summary, live->model, &(struct suppressions){});
	vec_free(&live->findings);
	live->findings = find_findings(&live->history, &summary, limit, NULL);
	summary_free(&summary);
}

void live_findings_free(struct live_findings *live)
{
	live->model->renumbering = live->history.renumbering.next;
	history_free(&live->history);
	vec_free(&live->findings);
}
