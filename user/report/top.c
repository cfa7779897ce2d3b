// SPDX-License-Identifier: GPL-2.0-or-later
#include "report/top.h"

#include "analysis/findings/live.h"
#include "report/finding_text.h"
#include "report/stack_text.h"
#include "report/top_table.h"

#include <curses.h>
#include <locale.h>

#define SCREEN_INTERVAL (SECOND / 2)
#define TEXT_INTERVAL SECOND
#define ESCAPE_KEY 27
/* How long curses waits to tell that key from the start of an arrow key's sequence. */
#define ESCAPE_DELAY_MS 20

#define TOP_FINDINGS 3
/* Findings take at most one part in this of the time. */
#define FINDINGS_DUTY 20

/* The lines of the screen. Those of the findings are always there, so that the table stays still. */
enum {
	TITLE_LINE,
	FIRST_FINDING_LINE,
	KEYS_LINE = FIRST_FINDING_LINE + TOP_FINDINGS,
	HEADING_LINE,
	FIRST_BODY_LINE,
};

struct top {
	struct top_table table;
	struct live_findings live;
	char *findings[TOP_FINDINGS]; /* as text, since the model changes under them; or NULL */
	u64 findings_due;
	size_t lines; /* of a printed table; 0 for all */

	SCREEN *screen; /* NULL without a terminal */
	bool paused;
	size_t selected, first_entry; /* indexes in the table */

	bool shows_stack; /* in place of the table */
	u32 stack;
	size_t first_frame;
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

static void draw_line(size_t line, attr_t attributes, const char *text)
{
	attrset(attributes);
	mvhline((int)line, 0, ' ' | attributes, COLS);
	mvaddnstr((int)line, 0, text, COLS);
	attrset(A_NORMAL);
}

static void scroll_to_selection(struct top *top, size_t room)
{
	size_t count = top->table.entries.count;

	if (top->selected >= count)
		top->selected = count ? count - 1 : 0;
	if (top->selected < top->first_entry)
		top->first_entry = top->selected;
	else if (top->selected >= top->first_entry + room)
		top->first_entry = top->selected + 1 - room;
}

static void draw_table(struct top *top, size_t room)
{
	autofree char *heading = top_table_heading(&top->table);
	size_t line;

	scroll_to_selection(top, room);
	draw_line(HEADING_LINE, A_BOLD, heading);
	for (line = 0; line < room && top->first_entry + line < top->table.entries.count; line++) {
		size_t index = top->first_entry + line;
		autofree char *text = top_table_line(&top->table, index);

		draw_line(FIRST_BODY_LINE + line, index == top->selected ? A_REVERSE : A_NORMAL,
			  text);
	}
}

static void draw_stack(struct top *top, size_t room)
{
	frame_list frames = {};
	size_t line, shown;

	list_frames(&top->table.model->catalog, top->stack, &frames);
	shown = min(frames.count, room);
	top->first_frame = min(top->first_frame, frames.count - shown);
	draw_line(HEADING_LINE, A_BOLD, "Stack, innermost first");
	for (line = 0; line < shown; line++) {
		autofree char *text = frame_text(&frames.at[top->first_frame + line]);

		draw_line(FIRST_BODY_LINE + line, A_NORMAL, text);
	}
	vec_free(&frames);
}

static void draw(struct top *top)
{
	autofree char *title = format("%s%s", top->paused ? "PAUSED  " : "", top->table.title);
	size_t room = LINES > FIRST_BODY_LINE ? LINES - FIRST_BODY_LINE : 1;
	size_t i;

	erase();
	draw_line(TITLE_LINE, A_NORMAL, title);
	for (i = 0; i < TOP_FINDINGS && top->findings[i]; i++)
		draw_line(FIRST_FINDING_LINE + i, A_BOLD, top->findings[i]);
	draw_line(KEYS_LINE, A_DIM,
		  "b g r: sort by bytes, growth, rate   p: pause   Enter: stack   q: quit");
	if (top->shows_stack)
		draw_stack(top, room);
	else
		draw_table(top, room);
	refresh();
}

/* What the arrow keys move. Drawing brings it back within its list. */
static size_t *position_of(struct top *top)
{
	return top->shows_stack ? &top->first_frame : &top->selected;
}

static void move_down(struct top *top, size_t lines)
{
	*position_of(top) += lines;
}

static void move_up(struct top *top, size_t lines)
{
	size_t *position = position_of(top);

	*position -= min(*position, lines);
}

static void toggle_stack(struct top *top)
{
	if (top->shows_stack) {
		top->shows_stack = false;
	} else if (top->selected < top->table.entries.count) {
		top->shows_stack = true;
		top->stack = top->table.entries.at[top->selected].stack;
		top->first_frame = 0;
	}
}

static void take_key(struct top *top, int key)
{
	if (key == 'b')
		top_table_sort(&top->table, BY_BYTES);
	else if (key == 'g')
		top_table_sort(&top->table, BY_GROWTH);
	else if (key == 'r')
		top_table_sort(&top->table, BY_RATE);
	else if (key == 'p' || key == ' ')
		top->paused = !top->paused;
	else if (key == KEY_DOWN || key == 'j')
		move_down(top, 1);
	else if (key == KEY_UP || key == 'k')
		move_up(top, 1);
	else if (key == KEY_NPAGE)
		move_down(top, LINES);
	else if (key == KEY_PPAGE)
		move_up(top, LINES);
	else if (key == '\n' || key == KEY_ENTER)
		toggle_stack(top);
	else if (key == ESCAPE_KEY)
		top->shows_stack = false;
}

static SCREEN *open_screen(void)
{
	SCREEN *screen;

	setlocale(LC_CTYPE, "");
	/* Over ssh, TERM often names a terminal that this machine has no description of. */
	screen = newterm(NULL, stdout, stdin) ?: newterm("vt100", stdout, stdin);
	if (!screen)
		return NULL;
	cbreak();
	noecho();
	curs_set(0);
	set_escdelay(ESCAPE_DELAY_MS);
	keypad(stdscr, true);
	nodelay(stdscr, true);
	return screen;
}

struct top *top_create(struct model *model, bool on_screen, size_t lines)
{
	struct top *top = zalloc(sizeof(*top));

	top_table_init(&top->table, model);
	live_findings_init(&top->live, model);
	top->lines = lines;
	if (on_screen)
		top->screen = open_screen();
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
	bool changed = false;
	int key;

	if (!top->paused && top_table_age(&top->table, now) >= SCREEN_INTERVAL) {
		measure(top, now);
		changed = true;
	}
	for (key = getch(); key != ERR; key = getch()) {
		if (key == 'q')
			return false;
		take_key(top, key);
		changed = true;
	}
	if (changed)
		draw(top);
	return true;
}

bool top_update(struct top *top, u64 now)
{
	return top->screen ? update_screen(top, now) : update_text(top, now);
}

void top_finish(struct top *top, u64 now, bool is_short_of_memory)
{
	if (top->screen) {
		endwin();
		delscreen(top->screen);
	}
	top_table_measure(&top->table, now);
	if (!is_short_of_memory)
		update_findings(top);
	print_table(top);
	forget_findings(top);
	live_findings_free(&top->live);
	top_table_free(&top->table);
	free(top);
}
