// SPDX-License-Identifier: GPL-2.0-or-later
#include "export/folded.h"
#include "export/export.h"

typedef VEC(char) line_buffer;

/* The format has no escapes, and a semicolon would end the frame. */
static void add_frame(line_buffer *line, const char *name)
{
	if (line->count)
		vec_push(line, ';');
	for (; *name; name++)
		vec_push(line, *name == ';' ? ':' : *name);
}

/* Replace @line with the site's process, its frames from the outermost, and its pool. */
static void fold_site(const struct model *model, const struct site *site, line_buffer *line)
{
	const char *process = site_process(model, site)->name;
	frame_list frames = {};
	size_t i;

	line->count = 0;
	if (*process)
		add_frame(line, process);
	list_frames(&model->catalog, site->key.stack, &frames);
	for (i = frames.count; i > 0; i--)
		add_frame(line, frames.at[i - 1].function->name);
	if (site->key.pool)
		add_frame(line, model->catalog.pools.at[site->key.pool]);
	vec_free(&frames);
}

void folded_write(const struct model *model, enum measure measure, FILE *out)
{
	/* The format has no comments, so an incomplete trace gets a root frame that says so. */
	const char *root = is_complete(model) ? "" : "[incomplete];";
	struct intern lines = {};
	VEC(u64) totals = {}; /* by the ids of the lines */
	line_buffer line = {};
	struct rounding rounding;
	u32 id;

	rounding_init(&rounding, model);
	vec_for_each(site, &model->sites) {
		u64 values[NR_MEASURES];

		measure_in_turn(&rounding, site, values);
		if (!values[measure])
			continue;
		fold_site(model, site, &line);
		id = intern(&lines, line.at, line.count, NULL);
		*vec_reach(&totals, id) += values[measure];
	}
	for (id = 1; id < totals.count; id++) {
		const char *text = interned(&lines, id).data;

		fprintf(out, "%s%s %llu\n", root, text, totals.at[id]);
	}
	rounding_free(&rounding);
	intern_free(&lines);
	vec_free(&line);
	vec_free(&totals);
}

static int end_folded(struct export *export)
{
	enum measure measure = default_measure(export->model);

	if (export->settings.has_measure)
		measure = export->settings.measure;
	if (!is_measured(export->model, measure))
		return fail("the trace has no %s; \"fxtread record --help\" says how to record it",
			    measure_names[measure].name);
	folded_write(export->model, measure, output_stream(&export->output));
	return 0;
}

const struct export_format folded_format = {
	.name = "folded",
	.takes_measure = true,
	.end = end_folded,
};
