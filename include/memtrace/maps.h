/* SPDX-License-Identifier: GPL-2.0-or-later OR MIT */
/* A line of /proc/PID/maps, parsed without the C library, for the reader and the preload library. */
#ifndef MEMTRACE_MAPS_H
#define MEMTRACE_MAPS_H

#include <memtrace/types.h>

struct mt_maps_line {
	__u64 start, end, offset, device, inode;
	bool writable, executable, shared;
	const char *path;
};

/* Takes the number and the character that must follow it. */
static inline bool mt_take_number(const char **text, unsigned int base, char next, __u64 *number)
{
	const char *at = *text;

	for (*number = 0; (*at >= '0' && *at <= '9') || (*at >= 'a' && *at <= 'f'); at++)
		*number = *number * base + (*at <= '9' ? *at - '0' : *at - 'a' + 10);
	if (at == *text || *at != next)
		return false;
	*text = at + 1;
	return true;
}

static inline bool mt_parse_maps_line(const char *text, struct mt_maps_line *line)
{
	__u64 major;

	if (!mt_take_number(&text, 16, '-', &line->start) ||
	    !mt_take_number(&text, 16, ' ', &line->end) || strnlen(text, 5) < 5)
		return false;
	line->writable = text[1] == 'w';
	line->executable = text[2] == 'x';
	line->shared = text[3] == 's';
	text += 5;
	if (!mt_take_number(&text, 16, ' ', &line->offset) ||
	    !mt_take_number(&text, 16, ':', &major) ||
	    !mt_take_number(&text, 16, ' ', &line->device) ||
	    !mt_take_number(&text, 10, ' ', &line->inode))
		return false;
	line->device |= major << 32;
	while (*text == ' ')
		text++;
	line->path = text;
	return true;
}

#endif
