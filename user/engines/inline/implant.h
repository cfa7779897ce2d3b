/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The agent's image and its channel within a process. */
#ifndef ENGINES_INLINE_IMPLANT_H
#define ENGINES_INLINE_IMPLANT_H

#include "engines/agent/namespaces.h"
#include "engines/inline/image.h"
#include "engines/inline/loan.h"

/* Of this release's, or 0. */
u64 find_image(const struct image *image, const struct maps *maps);
/* Whether a process has @fd's channel, and so is this recording's or was forked from such a one. */
bool has_channel(const struct maps *maps, int fd);
/* Fails if a reader that lives is recording the process through another channel than @fd's. */
int check_unrecorded(struct tracee *tracee, int fd);
/* Fails if it is near ulimit -v or -d. */
int check_limits(struct tracee *tracee);

/* Return an earlier agent to its first state, and take its channel away. No thread may be busy in it. */
int implant_retire(const struct image *image, struct loan *loan, u64 base);
/* Map the image, or finish the one at @placed->base if that is not 0. */
int implant_load(const struct image *image, struct loan *loan, struct placed_image *placed);
/* Returns false if there are too many namespaces. */
bool find_identity(struct namespaces *namespaces, u32 pid, struct mt_identity *identity);
/* Map the channel, and fill in the addresses in @settings. */
int implant_connect(const struct image *image, struct loan *loan, size_t channel_bytes,
		    struct mt_settings *settings);
int implant_activate(struct tracee *tracee, const struct placed_image *placed,
		     const struct mt_settings *settings);

#endif
