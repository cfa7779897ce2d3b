// SPDX-License-Identifier: GPL-2.0-or-later
#include "export/folded.h"

typedef VEC(char) line_buffer;

/* The format has no escapes, and a semicolon would end the frame. */
static void add_frame(line_buffer *line, const char *name)
{
	if (line->count)
		vec_push(line, ';');
	for (; *name; name++)
		vec_push(line, *name == ';' ? ':' : *name);
}

static void fold(const struct model *model, const struct site *site, line_buffer *line)
{
	const char *process = site_process(model, site)->name;
	frame_list frames = {};

	if (*process)
		add_frame(line, process);
	list_frames(&model->catalog, site->key.stack, &frames);
	while (frames.count)
		add_frame(line, frames.at[--frames.count].function->name);
	if (site->key.pool)
		add_frame(line, model->catalog.pools.at[site->key.pool]);
	vec_free(&frames);
}

/* Nor has it comments, so an incomplete trace gets a root frame that says so. */
void folded_write(const struct model *model, enum measure measure, FILE *out)
{
	const char *root = is_complete(model) ? "" : "[incomplete];";
	struct intern lines = {};
	line_buffer line = {};
	u64 values[NR_MEASURES];
	VEC(u64) totals = {};
	u32 id;

	vec_for_each(site, &model->sites) {
		if (!measure_site(model, site, values) || !values[measure])
			continue;
		line.count = 0;
		fold(model, site, &line);
		*vec_reach(&totals, intern(&lines, line.at, line.count, NULL)) += values[measure];
	}
	for (id = 1; id < totals.count; id++)
		fprintf(out, "%s%s %llu\n", root, (const char *)interned(&lines, id).data,
			totals.at[id]);
	intern_free(&lines);
	vec_free(&line);
	vec_free(&totals);
}
