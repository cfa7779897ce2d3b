// SPDX-License-Identifier: GPL-2.0-or-later
/* The report as one HTML file: the sources in page/, and their data as JSON. */
#include "report/report.h"
#include "report/stack_text.h"

EMBED(page_html, "user/report/page/page.html");
EMBED(page_css, "user/report/page/page.css");
EMBED(page_js, "user/report/page/page.js");

/* Stacks share their outer frames, so they are sent as a tree. */
struct tree {
	struct intern frames; /* struct frame */
	struct intern nodes; /* a parent, or 0, and a frame */
};

static u32 add_path(struct tree *tree, const frame_list *frames)
{
	u32 key[2] = {};
	size_t i = frames->count;

	while (i--) {
		u64 frame[] = { (uintptr_t)frames->at[i].function, (uintptr_t)frames->at[i].object,
				frames->at[i].line };

		key[1] = intern(&tree->frames, frame, sizeof(frame), NULL) - 1;
		key[0] = intern(&tree->nodes, key, sizeof(key), NULL);
	}
	return key[0];
}

static void print_strings(FILE *out, const char *const *strings, size_t count)
{
	size_t i;

	for (i = 0; i < count; i++) {
		fputc(i ? ',' : '[', out);
		print_json_string(out, text_of(strings[i]));
	}
	fputs(count ? "]" : "[]", out);
}

static void print_tree(FILE *out, const struct tree *tree)
{
	u32 id;

	fputs(",\n\"frames\":[", out);
	for (id = 1; id <= tree->frames.entries.count; id++) {
		const u64 *words = interned(&tree->frames, id).data;
		struct frame frame = { (const void *)words[0], (const void *)words[1], words[2] };
		autofree char *name = short_name(frame.function->name),
			      *place = frame_place(&frame);

		fputs(id > 1 ? "," : "", out);
		print_strings(
			out,
			(const char *[]){ name, place, frame.function->name, frame.function->file },
			4);
	}
	fputs("],\n\"nodes\":[0,0", out);
	for (id = 1; id <= tree->nodes.entries.count; id++) {
		const u32 *key = interned(&tree->nodes, id).data;

		fprintf(out, ",%u,%u", key[0], key[1]);
	}
	fputc(']', out);
}

/* Each is its leaf node, how many frames to skip for a title, its type, and its non-zero columns. */
static void print_rows(const struct report *report)
{
	frame_list frames = {};
	struct tree tree = {};
	unsigned int column;

	fputs(",\n\"rows\":[", report->out);
	vec_for_each(row, &report->summary.rows) {
		list_frames(&report->model->catalog, row->stack, &frames);
		fprintf(report->out, "%s[%u,", row == report->summary.rows.at ? "" : ",",
			add_path(&tree, &frames));
		fprintf(report->out, "%zu,%u", telling_frame(&frames), row->pool);
		for (column = 0; column < NR_COLUMNS; column++)
			if (row->values[column])
				fprintf(report->out, ",%u,%llu", column, row->values[column]);
		fputc(']', report->out);
	}
	fputc(']', report->out);
	print_tree(report->out, &tree);
	intern_free(&tree.frames);
	intern_free(&tree.nodes);
	vec_free(&frames);
}

/* Each track is pairs of a moment and the change at it. */
static void print_tracks(const struct report *report, const char *key, enum series series,
			 const u32 *track_of)
{
	track_list tracks = history_tracks(report->history, series, track_of);

	fprintf(report->out, ",\n\"%s\":[", key);
	vec_for_each(changes, &tracks) {
		fputs(changes == tracks.at ? "[" : ",[", report->out);
		vec_for_each(change, changes)
			fprintf(report->out, "%s%u,%lld", change == changes->at ? "" : ",",
				change->index, change->amount);
		fputc(']', report->out);
	}
	fputc(']', report->out);
	tracks_free(&tracks);
}

static void print_history(const struct report *report)
{
	const struct model *model = report->model;
	autofree u32 *together = zalloc(model->processes.count * sizeof(u32));

	fprintf(report->out, ",\n\"startedAt\":%llu,\"peakAt\":%llu,\"times\":[",
		model->recording.wall_time / MILLISECOND,
		model->peak_time - min(model->peak_time, model->recording.started));
	vec_for_each(moment, &report->history->moments)
		fprintf(report->out, "%s%llu", moment == report->history->moments.at ? "" : ",",
			moment->time - model->recording.started);
	fputs("],\n\"kills\":[", report->out);
	vec_for_each(kill, &model->oom_kills)
		fprintf(report->out, "%s%llu", kill == model->oom_kills.at ? "" : ",",
			kill->time - model->recording.started);
	fputs("],\n\"growing\":[", report->out);
	vec_for_each(growth, &report->growing)
		fprintf(report->out, "%s[%td,%.0f]", growth == report->growing.at ? "" : ",",
			summary_row(&report->summary, growth->stack, growth->pool) -
				report->summary.rows.at,
			growth->per_hour);
	fputc(']', report->out);
	print_tracks(report, "live", SERIES_LIVE, report->summary.row_of);
	print_tracks(report, "mapped", SERIES_MAPPED, report->summary.row_of);
	print_tracks(report, "rss", SERIES_RSS, together);
}

static void print_processes(const struct report *report)
{
	fputs(",\n\"processes\":[", report->out);
	vec_for_each(entry, &report->model->processes) {
		const struct process *process = *entry;
		autofree char *fate = process_fate(process);

		fprintf(report->out, "%s[%u,%llu,%llu,%llu,%llu,", process->index ? "," : "",
			process->pid, process->peak_rss, process->peak_heap, process->heap,
			process->mapped);
		print_strings(
			report->out,
			(const char *[]){ process->name, fate, process->user, process->cgroup }, 4);
		fputc(']', report->out);
	}
	fputc(']', report->out);
}

static void print_first_screen(const struct report *report)
{
	struct report plain = *report;
	autofree char *text = NULL;
	size_t size;

	plain.out = must(open_memstream(&text, &size));
	plain.colour = false;
	report_opening(&plain);
	fclose(plain.out);
	fputs("{\"opening\":", report->out);
	print_json_string(report->out, (struct mt_text){ text, size });
}

static void print_data(const struct report *report)
{
	const char *names[NR_COLUMNS];
	unsigned int column;

	print_first_screen(report);
	for (column = 0; column < NR_COLUMNS; column++)
		names[column] = column_name(column);
	fprintf(report->out,
		",\n\"complete\":%d,\"nrSampleTypes\":%d,\"columns\":", is_complete(report->model),
		NR_MEASURES);
	print_strings(report->out, names, NR_COLUMNS);
	fputs(",\n\"types\":", report->out);
	print_strings(report->out, (const char *const *)report->model->catalog.pools.at,
		      report->model->catalog.pools.count);
	print_rows(report);
	print_history(report);
	print_processes(report);
	fputc('}', report->out);
}

/* The page has a mark for each of the three, in this order. */
void report_page(const struct report *report)
{
	const char *css = strstr(page_html, "@CSS@"), *data = strstr(css, "@DATA@"),
		   *js = strstr(data, "@JS@");

	fprintf(report->out, "%.*s%s", (int)(css - page_html), page_html, page_css);
	css += strlen("@CSS@");
	fprintf(report->out, "%.*s", (int)(data - css), css);
	print_data(report);
	data += strlen("@DATA@");
	fprintf(report->out, "%.*s%s%s", (int)(js - data), data, page_js, js + strlen("@JS@"));
}
