/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which outputs a recording is writing. A claim lasts until its reader exits, in whatever way. */
#ifndef FORMATS_CLAIM_H
#define FORMATS_CLAIM_H

#include "base/util.h"

/*
 * Fails if another recording has the file or directory, which need not exist. A child that is
 * forked later shares the claim, so the reader must not go on until that has closed its files.
 */
int claim_output(const char *path);
bool output_is_claimed(const char *path);
/* Fails as claim_output() would, but claims nothing. */
int check_unclaimed(const char *path);

#endif
