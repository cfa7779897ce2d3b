// SPDX-License-Identifier: GPL-2.0-or-later
/* The page's moments, and the level of each site and process at them. */
#include "report/page/data.h"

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

/* The list ends at the last site or process whose level ever changed. */
static void print_tracks(const struct report *report, const char *key, enum series series)
{
	track_list tracks = history_tracks(report->history, series, NULL);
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
	const struct recording *recording = &report->model->recording;
	FILE *out = report->out;
	size_t i;

	fprintf(out, ",\n\"startedAt\":%llu,\"times\":[", recording->wall_time / MILLISECOND);
	for (i = 0; i < report->history->moments.count; i++) {
		u64 time = report->history->moments.at[i].time;

		print_comma(out, i);
		fprintf(out, "%llu", time_since_start(recording, time));
	}
	fputc(']', out);
}

static void print_kills(FILE *out, const struct model *model)
{
	size_t i;

	fputs(",\n\"kills\":[", out);
	for (i = 0; i < model->oom_kills.count; i++) {
		const struct oom_kill *kill = &model->oom_kills.at[i];

		print_comma(out, i);
		fprintf(out, "{\"time\":%llu", time_since_start(&model->recording, kill->time));
		print_text_member(out, "name", kill->name);
		fputc('}', out);
	}
	fputc(']', out);
}

void page_print_history(const struct report *report)
{
	print_times(report);
	print_kills(report->out, report->model);
	print_tracks(report, "live", SERIES_LIVE);
	print_tracks(report, "mapped", SERIES_MAPPED);
	print_tracks(report, "rss", SERIES_RSS);
}
