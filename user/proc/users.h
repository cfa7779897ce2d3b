/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The machine's users. */
#ifndef PROC_USERS_H
#define PROC_USERS_H

#include "base/map.h"

#include <pwd.h>

/* By name or number, for --user. The result lasts until the next lookup. */
struct passwd *find_user(const char *name);
/* A printable name, or else the number. It belongs to @cache. */
const char *user_name(struct map *cache, u32 uid);

#endif
