// SPDX-License-Identifier: GPL-2.0-or-later
#include "report/top.h"

#include "analysis/findings/live.h"
#include "report/finding_text.h"
#include "report/top_screen.h"

#define SCREEN_INTERVAL (SECOND / 2)
#define TEXT_INTERVAL SECOND

/* Findings take at most one part in this of the time. */
#define FINDINGS_DUTY 20

struct top {
	struct top_table table;
	struct live_findings live;
	char *findings[TOP_FINDINGS]; /* as text, since the model changes under them; or NULL */
	u64 findings_due;
	size_t lines; /* of a printed table; 0 for all */
	struct top_screen *screen; /* NULL without a terminal */
};

static void forget_findings(struct top *top)
{
	size_t i;

	for (i = 0; i < TOP_FINDINGS; i++) {
		free(top->findings[i]);
		top->findings[i] = NULL;
	}
}

static void update_findings(struct top *top)
{
	const finding_list *findings = &top->live.findings;
	u64 began = monotonic_time();
	size_t i;

	forget_findings(top);
	live_findings_update(&top->live, TOP_FINDINGS);
	for (i = 0; i < min(findings->count, TOP_FINDINGS); i++)
		top->findings[i] = finding_text(top->table.model, &findings->at[i]);
	top->findings_due = began + FINDINGS_DUTY * (monotonic_time() - began);
}

static void measure(struct top *top, u64 now)
{
	top_table_measure(&top->table, now);
	if (monotonic_time() >= top->findings_due)
		update_findings(top);
}

static void print_table(const struct top *top)
{
	autofree char *heading = top_table_heading(&top->table);
	size_t i;

	puts(top->table.title);
	for (i = 0; i < TOP_FINDINGS && top->findings[i]; i++)
		puts(top->findings[i]);
	puts(heading);
	for (i = 0; i < limited(top->table.entries.count, top->lines); i++) {
		autofree char *line = top_table_line(&top->table, i);

		puts(line);
	}
	putchar('\n');
	fflush(stdout);
}

struct top *top_create(struct model *model, bool on_screen, size_t lines)
{
	struct top *top = zalloc(sizeof(*top));

	top_table_init(&top->table, model);
	live_findings_init(&top->live, model);
	top->lines = lines;
	if (on_screen)
		top->screen = top_screen_open(&top->table, top->findings);
	return top;
}

struct sink *top_sink(struct top *top)
{
	return &top->live.history.sink;
}

static bool update_text(struct top *top, u64 now)
{
	if (top_table_age(&top->table, now) >= TEXT_INTERVAL) {
		measure(top, now);
		print_table(top);
	}
	return !ferror(stdout);
}

static bool update_screen(struct top *top, u64 now)
{
	bool is_due = !top_screen_is_paused(top->screen) &&
		      top_table_age(&top->table, now) >= SCREEN_INTERVAL;

	if (is_due)
		measure(top, now);
	return top_screen_update(top->screen, is_due);
}

bool top_update(struct top *top, u64 now)
{
	return top->screen ? update_screen(top, now) : update_text(top, now);
}

void top_finish(struct top *top, u64 now, bool is_short_of_memory)
{
	if (top->screen)
		top_screen_close(top->screen);
	top_table_measure(&top->table, now);
	if (!is_short_of_memory)
		update_findings(top);
	print_table(top);
	forget_findings(top);
	live_findings_free(&top->live);
	top_table_free(&top->table);
	free(top);
}
