/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Sentences for whoever reads the numbers, which profiles, reports and commands all carry. */
#ifndef EXPORT_CAVEATS_H
#define EXPORT_CAVEATS_H

#include "model/model.h"

typedef VEC(char *) caveat_list;

/* Those for which is_warning() holds come first. */
caveat_list list_caveats(const struct model *model);
void free_caveats(caveat_list *caveats);
/* Whether it says that the totals are wrong. The others are notes. */
bool is_warning(const char *caveat);
/* On standard error. */
void say_caveats(const struct model *model);

#endif
