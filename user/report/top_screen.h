/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The live view on a terminal: drawing, and keys. */
#ifndef REPORT_TOP_SCREEN_H
#define REPORT_TOP_SCREEN_H

#include "report/top_table.h"

#define TOP_FINDINGS 3

#if HAVE_NCURSES
/* It shows both as they change. A NULL ends @findings early. Returns NULL if it cannot draw. */
struct top_screen *top_screen_open(struct top_table *table, char *const *findings);
bool top_screen_is_paused(const struct top_screen *screen);
/* Take any keys, and draw if there were some or the table has @changed. Returns false after "q". */
bool top_screen_update(struct top_screen *screen, bool changed);
void top_screen_close(struct top_screen *screen);
#else
#define top_screen_open(table, findings) NULL
#define top_screen_is_paused(screen) false
#define top_screen_update(screen, changed) false
#define top_screen_close(screen) ((void)0)
#endif

#endif
