// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A trace, two of a job, or a memtrack artifact, through the model, to every view.
 *
 * Checksums are no barrier: the reader asks for one only before the end record,
 * most seeds have neither, and the model is shown even after a refusal.
 */
#include "export/folded.h"
#include "export/perfetto.h"
#include "export/pprof.h"
#include "export/totals.h"
#include "formats/job.h"
#include "formats/memtrack.h"
#include "fuzz.h"
#include "report/report.h"

static struct history history;
static bool restored; /* and so has whatever totals the file says */

static int put(struct sink *sink __attribute__((unused)), const struct mt_event *event)
{
	restored |= event->type >= MT_SAVED_TOTALS;
	return sink_put((struct sink *)&history.model->sink, event) ?:
								      sink_put(&history.sink, event);
}

static int discard(void *context __attribute__((unused)),
		   struct mt_text bytes __attribute__((unused)))
{
	return 0;
}

static int ignore(struct sink *sink __attribute__((unused)),
		  const struct mt_event *event __attribute__((unused)))
{
	return 0;
}

static void show(const struct model *model)
{
	struct output output;
	struct report report;

	if (output_open(&output, "/dev/null", 0) || pprof_write(model, &output))
		abort();
	perfetto_finish(perfetto_create(model, discard, NULL));
	folded_write(model, ALLOC_SPACE, output_stream(&output));
	totals_write(&history, &(struct sink){ ignore });
	history_add(&history, model);
	report_init(&report, &history, &(struct suppressions){}, 0);
	report.out = output_stream(&output);
	report_text(&report);
	report.shows_all = true;
	report_text(&report);
	report_by_function(&report);
	report_by_type(&report);
	report_print_json(&report);
	report_page(&report);
	report_free(&report);
	output_close(&output, true);
}

/* The running total and the sites are kept apart, so each checks the other. */
static void check_peak(const struct model *model)
{
	u64 peak = 0;

	vec_for_each(site, &model->sites)
		peak += site->key.pool ? 0 : site_peak(model, site);
	assert(peak == model->peak_heap || restored);
}

static void read_one(const u8 *data, size_t size, struct sink *sink)
{
	struct input input;

	open_bytes(&input, data, size);
	if (!input_fill(&input, 1))
		(is_artifact(&input) ? memtrack_read : trace_read)(&input, sink);
	input_close(&input);
}

/* The second trace begins at @second. */
static void read_job(const u8 *data, size_t size, const u8 *second, struct sink *sink)
{
	struct map own_pids = {};
	struct input inputs[2];

	open_bytes(&inputs[0], data, second - data);
	open_bytes(&inputs[1], second, size - (second - data));
	job_read(inputs, ARRAY_SIZE(inputs), sink, &own_pids);
	input_close(&inputs[0]);
	input_close(&inputs[1]);
	map_free(&own_pids);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	const u64 magic = FXT_MAGIC;
	const u8 *second = size ? memmem(data + 1, size - 1, &magic, sizeof(magic)) : NULL;
	struct model *model = model_create();
	struct sink both = { put };

	restored = false;
	model->ignores_threads = true;
	history_init(&history, model);
	if (second)
		read_job(data, size, second, &both);
	else
		read_one(data, size, &both);
	check_peak(model);
	if (model->recording.host)
		show(model);
	history_free(&history);
	model_free(model);
	return 0;
}
