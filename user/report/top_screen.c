// SPDX-License-Identifier: GPL-2.0-or-later
#include "report/top_screen.h"
#include "report/stack_text.h"

#include <curses.h>
#include <locale.h>

#define ESCAPE_KEY 27
/* How long curses waits to tell that key from the start of an arrow key's sequence. */
#define ESCAPE_DELAY_MS 20

/* The lines of the screen. Those of the findings are always there, so that the table stays still. */
enum {
	TITLE_LINE,
	FIRST_FINDING_LINE,
	KEYS_LINE = FIRST_FINDING_LINE + TOP_FINDINGS,
	HEADING_LINE,
	FIRST_BODY_LINE,
};

struct top_screen {
	SCREEN *terminal;
	struct top_table *table;
	char *const *findings;
	bool paused;
	size_t selected, first_entry; /* indexes in the table */

	bool shows_stack; /* in place of the table */
	u32 stack;
	size_t first_frame;
};

static void draw_line(size_t line, attr_t attributes, const char *text)
{
	attrset(attributes);
	mvhline((int)line, 0, ' ' | attributes, COLS);
	mvaddnstr((int)line, 0, text, COLS);
	attrset(A_NORMAL);
}

static void scroll_to_selection(struct top_screen *screen, size_t room)
{
	size_t count = screen->table->entries.count;

	if (screen->selected >= count)
		screen->selected = count ? count - 1 : 0;
	if (screen->selected < screen->first_entry)
		screen->first_entry = screen->selected;
	else if (screen->selected >= screen->first_entry + room)
		screen->first_entry = screen->selected + 1 - room;
}

static void draw_table(struct top_screen *screen, size_t room)
{
	autofree char *heading = top_table_heading(screen->table);
	size_t line;

	scroll_to_selection(screen, room);
	draw_line(HEADING_LINE, A_BOLD, heading);
	for (line = 0; line < room && screen->first_entry + line < screen->table->entries.count;
	     line++) {
		size_t index = screen->first_entry + line;
		autofree char *text = top_table_line(screen->table, index);

		draw_line(FIRST_BODY_LINE + line, index == screen->selected ? A_REVERSE : A_NORMAL,
			  text);
	}
}

static void draw_stack(struct top_screen *screen, size_t room)
{
	frame_list frames = {};
	size_t line, shown;

	list_frames(&screen->table->model->catalog, screen->stack, &frames);
	shown = min(frames.count, room);
	screen->first_frame = min(screen->first_frame, frames.count - shown);
	draw_line(HEADING_LINE, A_BOLD, "Stack, innermost first");
	for (line = 0; line < shown; line++) {
		autofree char *text = frame_text(&frames.at[screen->first_frame + line]);

		draw_line(FIRST_BODY_LINE + line, A_NORMAL, text);
	}
	vec_free(&frames);
}

static void draw(struct top_screen *screen)
{
	autofree char *title =
		format("%s%s", screen->paused ? "PAUSED  " : "", screen->table->title);
	size_t room = LINES > FIRST_BODY_LINE ? LINES - FIRST_BODY_LINE : 1;
	size_t i;

	erase();
	draw_line(TITLE_LINE, A_NORMAL, title);
	for (i = 0; i < TOP_FINDINGS && screen->findings[i]; i++)
		draw_line(FIRST_FINDING_LINE + i, A_BOLD, screen->findings[i]);
	draw_line(KEYS_LINE, A_DIM,
		  "b g r: sort by bytes, growth, rate   p: pause   Enter: stack   q: quit");
	if (screen->shows_stack)
		draw_stack(screen, room);
	else
		draw_table(screen, room);
	refresh();
}

/* What the arrow keys move. Drawing brings it back within its list. */
static size_t *position_of(struct top_screen *screen)
{
	return screen->shows_stack ? &screen->first_frame : &screen->selected;
}

static void move_down(struct top_screen *screen, size_t lines)
{
	*position_of(screen) += lines;
}

static void move_up(struct top_screen *screen, size_t lines)
{
	size_t *position = position_of(screen);

	*position -= min(*position, lines);
}

static void toggle_stack(struct top_screen *screen)
{
	if (screen->shows_stack) {
		screen->shows_stack = false;
	} else if (screen->selected < screen->table->entries.count) {
		screen->shows_stack = true;
		screen->stack = screen->table->entries.at[screen->selected].stack;
		screen->first_frame = 0;
	}
}

static void take_key(struct top_screen *screen, int key)
{
	if (key == 'b')
		top_table_sort(screen->table, BY_BYTES);
	else if (key == 'g')
		top_table_sort(screen->table, BY_GROWTH);
	else if (key == 'r')
		top_table_sort(screen->table, BY_RATE);
	else if (key == 'p' || key == ' ')
		screen->paused = !screen->paused;
	else if (key == KEY_DOWN || key == 'j')
		move_down(screen, 1);
	else if (key == KEY_UP || key == 'k')
		move_up(screen, 1);
	else if (key == KEY_NPAGE)
		move_down(screen, LINES);
	else if (key == KEY_PPAGE)
		move_up(screen, LINES);
	else if (key == '\n' || key == KEY_ENTER)
		toggle_stack(screen);
	else if (key == ESCAPE_KEY)
		screen->shows_stack = false;
}

struct top_screen *top_screen_open(struct top_table *table, char *const *findings)
{
	struct top_screen *screen;
	SCREEN *terminal;

	setlocale(LC_CTYPE, "");
	/* Over ssh, TERM often names a terminal that this machine has no description of. */
	terminal = newterm(NULL, stdout, stdin) ?: newterm("vt100", stdout, stdin);
	if (!terminal)
		return NULL;
	cbreak();
	noecho();
	curs_set(0);
	set_escdelay(ESCAPE_DELAY_MS);
	keypad(stdscr, true);
	nodelay(stdscr, true);
	screen = zalloc(sizeof(*screen));
	*screen = (struct top_screen){ .terminal = terminal, .table = table, .findings = findings };
	return screen;
}

bool top_screen_is_paused(const struct top_screen *screen)
{
	return screen->paused;
}

bool top_screen_update(struct top_screen *screen, bool changed)
{
	int key;

	for (key = getch(); key != ERR; key = getch()) {
		if (key == 'q')
			return false;
		take_key(screen, key);
		changed = true;
	}
	if (changed)
		draw(screen);
	return true;
}

void top_screen_close(struct top_screen *screen)
{
	endwin();
	delscreen(screen->terminal);
	free(screen);
}
