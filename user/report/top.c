// SPDX-License-Identifier: GPL-2.0-or-later
#include "report/top.h"
#include "analysis/summary.h"
#include "report/stack_text.h"

#include <curses.h>
#include <locale.h>
#include <unistd.h>

#define SCREEN_INTERVAL (SECOND / 2)
#define TEXT_INTERVAL SECOND
/* Rates are averaged over about this long. */
#define SMOOTHING (1.5 * SECOND)
#define HEADER_LINES 3
#define ESCAPE 27

enum order { BY_BYTES, BY_GROWTH, BY_RATE };

struct entry {
	u32 stack;
	u64 bytes, calls;
	double growth, rate; /* a second */
};

struct top {
	const struct model *model;
	SCREEN *screen; /* NULL without a terminal */
	size_t lines;
	VEC(struct entry) entries; /* in the order shown */
	char *title;
	u64 measured_at;
	enum order order;
	bool paused, opened;
	size_t selected, scrolled;
	u32 opened_stack;
	size_t first_frame;
};

static bool has_heap(const struct top *top)
{
	return top->model->recording.flags & MT_TRACE_HEAP;
}

static int compare_entries(const void *left, const void *right, void *order)
{
	const struct entry *a = left, *b = right;
	double x = *(enum order *)order == BY_GROWTH ? a->growth :
		   *(enum order *)order == BY_RATE   ? a->rate :
						       0;
	double y = *(enum order *)order == BY_GROWTH ? b->growth :
		   *(enum order *)order == BY_RATE   ? b->rate :
						       0;

	return (x < y) - (x > y) ?: compare(b->bytes, a->bytes) ?: compare(a->stack, b->stack);
}

static void sort(struct top *top)
{
	if (top->entries.count)
		qsort_r(top->entries.at, top->entries.count, sizeof(struct entry), compare_entries,
			&top->order);
}

static void set_title(struct top *top, const struct summary *summary, u64 now)
{
	const struct model *model = top->model;
	u64 rss = 0;

	map_for_each(entry, &model->running)
		rss += rss_total(&((struct process *)entry->pointer)->rss);
	free(top->title);
	top->title = format(
		"%s%s: %zu running, %s %s, peak heap %s, RSS %s, %s allocations%s",
		is_complete(model) ? "" : "INCOMPLETE  ",
		duration_text(now - model->recording.started).text, model->running.count,
		has_heap(top) ? "heap" : "mapped",
		size_text(summary->totals[has_heap(top) ? RUNNING_SPACE : RUNNING_MAPPED]).text,
		has_heap(top) ? size_text(summary->totals[PEAK_SPACE]).text : "not recorded",
		size_text(rss).text,
		has_heap(top) ? count_text(summary->totals[ALLOC_OBJECTS]).text : "no",
		model->recording.sample_bytes ? " (estimates)" : "");
}

static void measure(struct top *top, u64 now)
{
	double elapsed =
		(double)max(now - (top->measured_at ?: top->model->recording.started), MILLISECOND);
	struct entry *old = top->entries.at;
	struct map earlier = {};
	struct summary summary;

	vec_for_each(entry, &top->entries)
		map_set_pointer(&earlier, entry->stack, entry);
	top->entries = (__typeof__(top->entries)){};
	summary_init(&summary, top->model, NULL);
	vec_for_each(row, &summary.rows) {
		const struct entry *was = map_get_pointer(&earlier, row->stack) ?:
										  &(struct entry){};
		struct entry entry = { row->stack,
				       row->values[has_heap(top) ? RUNNING_SPACE : RUNNING_MAPPED],
				       row->values[has_heap(top) ? ALLOC_OBJECTS : PAGE_FAULTS] };
		double weight = was->calls || was->bytes ? elapsed / (elapsed + SMOOTHING) : 1;

		entry.growth = was->growth + weight * (((double)entry.bytes - (double)was->bytes) *
							       SECOND / elapsed -
						       was->growth);
		entry.rate = was->rate +
			     weight * ((double)(entry.calls - was->calls) * SECOND / elapsed -
				       was->rate);
		entry.growth = entry.bytes ? entry.growth : 0;
		if (!row->pool && (entry.bytes || entry.calls))
			vec_push(&top->entries, entry);
	}
	set_title(top, &summary, now);
	summary_free(&summary);
	map_free(&earlier);
	free(old);
	top->measured_at = now;
	sort(top);
}

static char *heading(const struct top *top)
{
	static const char *const marks[] = { "*  ", " * ", "  *" };
	const char *mark = marks[top->order];

	return format("%9s%c %11s%c %9s%c  SITE", has_heap(top) ? "LIVE" : "MAPPED", mark[0],
		      "GROWTH/s", mark[1], has_heap(top) ? "CALLS/s" : "FAULTS/s", mark[2]);
}

static char *entry_line(const struct top *top, const struct entry *entry)
{
	autofree char *site = NULL, *caller = NULL;
	frame_list frames = {};
	size_t own;

	list_frames(&top->model->catalog, entry->stack, &frames);
	own = telling_frame(&frames);
	site = frame_text(&frames.at[own]);
	caller = own + 1 < frames.count ? short_name(frames.at[own + 1].function->name) : NULL;
	vec_free(&frames);
	return format("%10s %12s %10s  %s%s%s", size_text(entry->bytes).text,
		      size_text((s64)entry->growth).text, count_text((u64)entry->rate).text, site,
		      caller ? "  < " : "", caller ?: "");
}

static void print_table(const struct top *top)
{
	autofree char *titles = heading(top);
	size_t i;

	printf("%s\n%s\n", top->title, titles);
	for (i = 0; i < min(top->entries.count, top->lines ?: SIZE_MAX); i++) {
		autofree char *line = entry_line(top, &top->entries.at[i]);

		puts(line);
	}
	putchar('\n');
	fflush(stdout);
}

/* Frees @text. */
static void draw_line(int line, attr_t attributes, char *text)
{
	attrset(attributes);
	mvhline(line, 0, ' ' | attributes, COLS);
	mvaddnstr(line, 0, text, COLS);
	attrset(A_NORMAL);
	free(text);
}

static void draw_list(struct top *top, size_t room)
{
	size_t i;

	top->selected = min(top->selected, max(top->entries.count, 1) - 1);
	top->scrolled = max(min(top->scrolled, top->selected),
			    top->selected + 1 - min(room, top->selected + 1));
	draw_line(HEADER_LINES - 1, A_BOLD, heading(top));
	for (i = top->scrolled; i < min(top->entries.count, top->scrolled + room); i++)
		draw_line(HEADER_LINES + (int)(i - top->scrolled),
			  i == top->selected ? A_REVERSE : A_NORMAL,
			  entry_line(top, &top->entries.at[i]));
}

static void draw_stack(struct top *top, size_t room)
{
	frame_list frames = {};
	size_t i;

	list_frames(&top->model->catalog, top->opened_stack, &frames);
	top->first_frame = min(top->first_frame, frames.count - min(frames.count, room));
	draw_line(HEADER_LINES - 1, A_BOLD, format("Stack, innermost first"));
	for (i = top->first_frame; i < min(frames.count, top->first_frame + room); i++)
		draw_line(HEADER_LINES + (int)(i - top->first_frame), A_NORMAL,
			  frame_text(&frames.at[i]));
	vec_free(&frames);
}

static void draw(struct top *top)
{
	size_t room = LINES > HEADER_LINES ? LINES - HEADER_LINES : 1;

	erase();
	draw_line(0, A_NORMAL, format("%s%s", top->paused ? "PAUSED  " : "", top->title));
	draw_line(1, A_DIM,
		  format("b g r: sort by bytes, growth, rate   p: pause   Enter: stack   q: quit"));
	(top->opened ? draw_stack : draw_list)(top, room);
	refresh();
}

static void take_key(struct top *top, int key)
{
	size_t *position = top->opened ? &top->first_frame : &top->selected;
	size_t step = key == KEY_NPAGE || key == KEY_PPAGE ? (size_t)LINES : 1;

	if (key == 'b' || key == 'g' || key == 'r') {
		top->order = key == 'b' ? BY_BYTES : key == 'g' ? BY_GROWTH : BY_RATE;
		sort(top);
	} else if (key == 'p' || key == ' ') {
		top->paused = !top->paused;
	} else if (key == KEY_DOWN || key == 'j' || key == KEY_NPAGE) {
		*position += step;
	} else if (key == KEY_UP || key == 'k' || key == KEY_PPAGE) {
		*position -= min(*position, step);
	} else if (key == '\n' || key == KEY_ENTER || key == ESCAPE) {
		top->opened = key != ESCAPE && !top->opened && top->selected < top->entries.count;
		top->opened_stack = top->opened ? top->entries.at[top->selected].stack : 0;
		top->first_frame = 0;
	}
}

struct top *top_create(const struct model *model, bool on_screen, size_t lines)
{
	struct top *top = zalloc(sizeof(*top));

	*top = (struct top){ .model = model, .lines = lines, .title = format("starting") };
	if (!on_screen)
		return top;
	setlocale(LC_CTYPE, "");
	top->screen = newterm(NULL, stdout, stdin) ?: newterm("vt100", stdout, stdin);
	if (top->screen) {
		cbreak();
		noecho();
		curs_set(0);
		set_escdelay(20);
		keypad(stdscr, true);
		nodelay(stdscr, true);
	}
	return top;
}

bool top_update(struct top *top, u64 now)
{
	u64 last = top->measured_at ?: top->model->recording.started;
	bool changed = !top->paused &&
		       now >= last + (top->screen ? SCREEN_INTERVAL : TEXT_INTERVAL);
	int key;

	if (changed)
		measure(top, now);
	if (!top->screen) {
		if (changed)
			print_table(top);
		return !ferror(stdout);
	}
	for (; (key = getch()) != ERR; changed = true) {
		if (key == 'q')
			return false;
		take_key(top, key);
	}
	if (changed)
		draw(top);
	return true;
}

void top_finish(struct top *top, u64 now)
{
	if (top->screen) {
		endwin();
		delscreen(top->screen);
	}
	measure(top, now);
	print_table(top);
	vec_free(&top->entries);
	free(top->title);
	free(top);
}
