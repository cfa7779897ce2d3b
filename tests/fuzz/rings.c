// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The agent's rings, which an unprivileged process writes and a root reader parses.
 * Whatever they hold, the reader must stay sound, and write a trace that opens.
 */
#include "fuzz.h"
#include "unit/scribbler.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	struct model *model = record_script(data, size);

	assert(model);
	model_free(model);
	return 0;
}
