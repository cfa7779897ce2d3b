/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The live view: a screen on a terminal, and otherwise a table now and then. */
#ifndef REPORT_TOP_H
#define REPORT_TOP_H

#include "model/model.h"

struct top *top_create(struct model *model, bool on_screen, size_t lines);
/* It is to get each event after the model has. */
struct sink *top_sink(struct top *top);
/* Take in the model's state and any keys, and draw if it is time. Returns false after "q". */
bool top_update(struct top *top, u64 now);
/* Gives the terminal back, and prints the table a last time. */
void top_finish(struct top *top, u64 now, bool is_short_of_memory);

#endif
