// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The report as one HTML file: the sources in page/, and their data as JSON.
 *
 * The data is printed directly, because json-c does not make strings safe within a <script>.
 * Each member after the first prints the comma before it.
 */
#include "analysis/frames.h"
#include "report/report.h"
#include "report/stack_text.h"

EMBED(page_html, "user/report/page/page.html");
EMBED(page_css, "user/report/page/page.css");
EMBED(page_js, "user/report/page/page.js");

/* A struct frame without padding, so that its bytes can be interned. */
struct tree_frame {
	const struct function *function;
	const struct object *object;
	u64 line;
};

struct tree_node {
	u32 parent; /* its id, or 0 for the root */
	u32 frame; /* its id less one, which is its index in the page's list */
};

/* Stacks share their outer frames, so they are sent as a tree. */
struct tree {
	struct intern frames; /* struct tree_frame */
	struct intern nodes; /* struct tree_node */
};

/* Returns the id of the node for the innermost frame. */
static u32 add_stack(struct tree *tree, const frame_list *frames)
{
	u32 id = 0;
	size_t i;

	for (i = frames->count; i > 0; i--) {
		const struct frame *frame = &frames->at[i - 1];
		struct tree_frame key = { frame->function, frame->object, frame->line };
		struct tree_node node = { .parent = id };

		node.frame = intern(&tree->frames, &key, sizeof(key), NULL) - 1;
		id = intern(&tree->nodes, &node, sizeof(node), NULL);
	}
	return id;
}

/* Before the item at @index of a list. */
static void print_comma(FILE *out, size_t index)
{
	if (index > 0)
		fputc(',', out);
}

static void print_strings(FILE *out, const char *const *strings, size_t count)
{
	size_t i;

	fputc('[', out);
	for (i = 0; i < count; i++) {
		print_comma(out, i);
		print_json_string(out, text_of(strings[i]));
	}
	fputc(']', out);
}

static void print_frame(FILE *out, const struct tree_frame *key)
{
	struct frame frame = { .function = key->function,
			       .object = key->object,
			       .line = key->line };
	autofree char *name = short_name(frame.function->name);
	autofree char *place = frame_place(&frame);
	const char *strings[] = { name, place, frame.function->name, frame.function->file };

	print_strings(out, strings, ARRAY_SIZE(strings));
}

static void print_tree(FILE *out, const struct tree *tree)
{
	u32 id;

	fputs(",\n\"frames\":[", out);
	for (id = 1; id <= tree->frames.entries.count; id++) {
		print_comma(out, id - 1);
		print_frame(out, interned(&tree->frames, id).data);
	}
	/* The nodes are pairs of numbers, beginning with the root's. */
	fputs("],\n\"nodes\":[0,0", out);
	for (id = 1; id <= tree->nodes.entries.count; id++) {
		const struct tree_node *node = interned(&tree->nodes, id).data;

		fprintf(out, ",%u,%u", node->parent, node->frame);
	}
	fputc(']', out);
}

/* Its node, the frame that names it, its pool, and pairs of a column and a value that is not 0. */
static void print_row(FILE *out, const struct row *row, const frame_list *frames, u32 node)
{
	unsigned int column;

	fprintf(out, "[%u,%zu,%u", node, naming_frame(frames), row->pool);
	for (column = 0; column < NR_COLUMNS; column++)
		if (row->values[column])
			fprintf(out, ",%u,%llu", column, row->values[column]);
	fputc(']', out);
}

static void print_rows(const struct report *report)
{
	frame_list frames = {};
	struct tree tree = {};
	size_t i;

	fputs(",\n\"rows\":[", report->out);
	for (i = 0; i < report->summary.rows.count; i++) {
		const struct row *row = &report->summary.rows.at[i];
		u32 node;

		list_frames(&report->model->catalog, row->stack, &frames);
		node = add_stack(&tree, &frames);
		print_comma(report->out, i);
		print_row(report->out, row, &frames, node);
	}
	fputc(']', report->out);
	print_tree(report->out, &tree);
	intern_free(&tree.frames);
	intern_free(&tree.nodes);
	vec_free(&frames);
}

/* Pairs of a moment and the change at it. */
static void print_track(FILE *out, const track *steps)
{
	size_t i;

	fputc('[', out);
	for (i = 0; i < steps->count; i++) {
		print_comma(out, i);
		fprintf(out, "%u,%lld", steps->at[i].moment, steps->at[i].amount);
	}
	fputc(']', out);
}

static void print_tracks(const struct report *report, const char *key, enum series series,
			 const u32 *track_of)
{
	track_list tracks = history_tracks(report->history, series, track_of);
	size_t i;

	fprintf(report->out, ",\n\"%s\":[", key);
	for (i = 0; i < tracks.count; i++) {
		print_comma(report->out, i);
		print_track(report->out, &tracks.at[i]);
	}
	fputc(']', report->out);
	tracks_free(&tracks);
}

static void print_times(const struct report *report)
{
	const struct model *model = report->model;
	const struct recording *recording = &model->recording;
	FILE *out = report->out;
	size_t i;

	fprintf(out, ",\n\"startedAt\":%llu", recording->wall_time / MILLISECOND);
	fprintf(out, ",\"peakAt\":%llu", time_since_start(recording, model->peak_time));
	fputs(",\"times\":[", out);
	for (i = 0; i < report->history->moments.count; i++) {
		print_comma(out, i);
		fprintf(out, "%llu", report->history->moments.at[i].time - recording->started);
	}
	fputs("],\n\"kills\":[", out);
	for (i = 0; i < model->oom_kills.count; i++) {
		print_comma(out, i);
		fprintf(out, "%llu", model->oom_kills.at[i].time - recording->started);
	}
	fputc(']', out);
}

/* Each is the index of a row, and its bytes an hour. */
static void print_growing(const struct report *report)
{
	const struct summary *summary = &report->summary;
	size_t i;

	fputs(",\n\"growing\":[", report->out);
	for (i = 0; i < report->growing.count; i++) {
		const struct growth *growth = &report->growing.at[i];
		const struct row *row = summary_row(summary, growth->stack, growth->pool);

		print_comma(report->out, i);
		fprintf(report->out, "[%td,%.0f]", row - summary->rows.at, growth->per_hour);
	}
	fputc(']', report->out);
}

static void print_history(const struct report *report)
{
	/* The RSS of every process goes to track 0. */
	autofree u32 *one_track = zalloc(report->model->processes.count * sizeof(*one_track));

	print_times(report);
	print_growing(report);
	print_tracks(report, "live", SERIES_LIVE, report->summary.row_of);
	print_tracks(report, "mapped", SERIES_MAPPED, report->summary.row_of);
	print_tracks(report, "rss", SERIES_RSS, one_track);
}

static void print_process(FILE *out, const struct process *process)
{
	autofree char *fate = process_fate(process);
	const char *strings[] = { process->name, fate, process->user, process->cgroup };

	fprintf(out, "[%u,%llu,%llu,%llu,%llu,", process->pid, process->peak_rss,
		process->peak_heap, process->heap, process->mapped);
	print_strings(out, strings, ARRAY_SIZE(strings));
	fputc(']', out);
}

static void print_processes(const struct report *report)
{
	size_t i;

	fputs(",\n\"processes\":[", report->out);
	for (i = 0; i < report->model->processes.count; i++) {
		print_comma(report->out, i);
		print_process(report->out, report->model->processes.at[i]);
	}
	fputc(']', report->out);
}

static void print_opening(const struct report *report)
{
	struct report plain = *report;
	autofree char *text = NULL;
	size_t size;

	plain.out = must(open_memstream(&text, &size));
	plain.colour = false;
	report_opening(&plain);
	fclose(plain.out);
	fputs("\"opening\":", report->out);
	print_json_string(report->out, (struct mt_text){ text, size });
}

static void print_names(const struct report *report)
{
	const struct catalog *catalog = &report->model->catalog;
	const char *names[NR_COLUMNS];
	unsigned int column;

	for (column = 0; column < NR_COLUMNS; column++)
		names[column] = column_name(column);
	fprintf(report->out, ",\"nrSampleTypes\":%d,\"columns\":", NR_MEASURES);
	print_strings(report->out, names, NR_COLUMNS);
	fputs(",\n\"types\":", report->out);
	print_strings(report->out, (const char *const *)catalog->pools.at, catalog->pools.count);
}

static void print_data(const struct report *report)
{
	fputc('{', report->out);
	print_opening(report);
	fprintf(report->out, ",\n\"complete\":%d", is_complete(report->model));
	print_names(report);
	print_rows(report);
	print_history(report);
	print_processes(report);
	fputc('}', report->out);
}

/* Print @html up to @mark, and return what follows the mark. */
static const char *print_until(FILE *out, const char *html, const char *mark)
{
	const char *found = strstr(html, mark);

	fwrite(html, 1, found - html, out);
	return found + strlen(mark);
}

void report_page(const struct report *report)
{
	FILE *out = report->out;
	const char *html = page_html;

	html = print_until(out, html, "@CSS@");
	fputs(page_css, out);
	html = print_until(out, html, "@DATA@");
	print_data(report);
	html = print_until(out, html, "@JS@");
	fputs(page_js, out);
	fputs(html, out);
}
