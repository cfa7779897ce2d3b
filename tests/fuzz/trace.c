// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A trace, through the model, to pprof.
 *
 * Checksums are no barrier: the reader asks for one only before the end record,
 * most seeds have neither, and the model is exported even after a refusal.
 */
#include "fuzz.h"
#include "views/pprof.h"

static void export(const struct model *model)
{
	struct output output;

	if (output_open(&output, "/dev/null", 0) || pprof_write(model, &output) ||
	    output_close(&output, true))
		abort();
}

/* The running total and the sites are kept apart, so each checks the other. */
static void check_peak(const struct model *model)
{
	u64 peak = 0;

	vec_for_each(site, &model->sites)
		peak += site->key.pool ? 0 : site_peak(model, site);
	assert(peak == model->peak_heap);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	struct model *model = model_create();
	struct input input;

	open_bytes(&input, data, size);
	trace_read(&input, &model->sink);
	input_close(&input);
	check_peak(model);
	export(model);
	model_free(model);
	return 0;
}
