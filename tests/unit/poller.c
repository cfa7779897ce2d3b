// SPDX-License-Identifier: GPL-2.0-or-later
/* What the poller concludes from /proc. */
#include "recorder/poller.h"
#include "unit.h"

/* Above PID_MAX_LIMIT, so no process has it. */
#define GONE_PID (1 << 23)

static void attach(struct model *model, u32 pid)
{
	sink_put(&model->sink, &(struct mt_event){ MT_ATTACH, pid, pid });
}

/* The recording would end. The first look finds no process at all, or only one that is gone. */
TEST_EACH(a_process_that_joins_after_a_look_is_not_gone, 2)
{
	struct model *model = model_create();
	const u64 now = SECOND;
	struct poller poller = { .stream = { &model->sink, model, .now = &now } };

	if (run)
		attach(model, GONE_PID);
	poller_look_at_all(&poller);
	expect(poller_saw_none_alive(&poller));
	attach(model, getpid());
	expect(!poller_saw_none_alive(&poller));
	poller_look_at_all(&poller);
	expect(!poller_saw_none_alive(&poller));
	poller_free(&poller);
	model_free(model);
}
