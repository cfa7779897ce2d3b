// SPDX-License-Identifier: GPL-2.0-or-later OR MIT
/* Whether the channel's later segments may be attached, and those that have rows. */
#include "../agent.h"

#include <linux/prctl.h>
#include <linux/seccomp.h>

/* A filter that the program installs may kill it for attaching one. */
static bool is_sandboxed;
/* Threads that race for one may both attach it. */
static const struct mt_row *row_segments[MT_CHANNEL_ROW_SEGMENTS];

/* Programs also make these calls with no filter, to learn what the kernel has. */
void note_seccomp(long number, long a, long b, long c)
{
	bool by_prctl = number == SYS_prctl && a == PR_SET_SECCOMP &&
			(b == SECCOMP_MODE_STRICT || c);
	bool by_seccomp = number == SYS_seccomp && a == SECCOMP_SET_MODE_FILTER && c;

	if (by_prctl || by_seccomp)
		store(is_sandboxed, true);
}

bool has_new_filter(void)
{
	return load(is_sandboxed);
}

bool may_attach(void)
{
	return !has_new_filter() && !self.has_unmapped;
}

static const struct mt_row *attach_rows(unsigned int number)
{
	const struct mt_channel_rows *segment = &channel->row_segments[number];
	const struct mt_row *rows = load(row_segments[number]);

	if (rows)
		return rows;
	rows = attach_segment(segment->id, segment->size, false);
	if (rows)
		store(row_segments[number], rows);
	return rows;
}

const struct mt_row *rows_of(const struct mt_channel_object *object)
{
	const struct mt_row *rows = attach_rows(object->row_segment % MT_CHANNEL_ROW_SEGMENTS);

	return rows ? rows + object->first_row : NULL;
}

bool is_segment(const void *address)
{
	unsigned int i;

	for (i = 0; i < MT_CHANNEL_ROW_SEGMENTS; i++)
		if (address == load(row_segments[i]))
			return true;
	return address == channel;
}
