/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The channel's segments. Any thread may call these. */
#ifndef ENGINES_AGENT_SEGMENTS_H
#define ENGINES_AGENT_SEGMENTS_H

#include "base/map.h"

#include <pthread.h>

/* Zeroed is empty, System V's, and the reader's own. */
struct segments {
	pthread_mutex_t lock;
	int file; /* that they are parts of, or 0 */
	u64 file_size;
	struct map ids;
	u32 owner; /* one more than the uid of the later ones, or 0 */
};

/* It stays attached, and goes with its last user. Returns NULL and an errno, quietly. */
void *segment_create(struct segments *segments, size_t size, int *id);
/* Returns -1 and an errno, quietly. */
int segment_give(int id, uid_t uid);
/* All but @first_id, and all that are yet to be made. */
void segments_give(struct segments *segments, uid_t uid, int first_id);
bool segments_have(struct segments *segments, u64 id);

/* These two return -1 and an errno, quietly. A file that is sealed cannot shrink under its readers. */
int create_memory_file(const char *name);
int seal_memory_file(int fd, bool is_constant);

#endif
