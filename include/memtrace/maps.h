/* SPDX-License-Identifier: GPL-2.0-or-later OR MIT */
/* A line of /proc/PID/maps. The agent needs it too, where sscanf() could allocate. */
#ifndef MEMTRACE_MAPS_H
#define MEMTRACE_MAPS_H

#include <memtrace/types.h>

struct mt_maps_line {
	__u64 start, end, offset, inode;
	__u64 major, minor; /* of the file's device */
	bool readable, writable, executable, shared;
	const char *path;
};

/* Returns -1 for a character that is no digit. */
static inline int mt_digit_value(char c)
{
	if (c >= '0' && c <= '9')
		return c - '0';
	if (c >= 'a' && c <= 'f')
		return c - 'a' + 10;
	return -1;
}

/* Takes the number and the character that must follow it. */
static inline bool mt_take_number(const char **text, unsigned int base, char next, __u64 *number)
{
	const char *at;

	*number = 0;
	for (at = *text; mt_digit_value(*at) >= 0; at++)
		*number = *number * base + mt_digit_value(*at);
	if (at == *text || *at != next)
		return false;
	*text = at + 1;
	return true;
}

static inline bool mt_take_permissions(const char **text, struct mt_maps_line *line)
{
	const struct {
		char read, write, execute, sharing, space;
	} *field = (const void *)*text;

	if (strnlen(*text, sizeof(*field)) < sizeof(*field))
		return false;
	line->readable = field->read == 'r';
	line->writable = field->write == 'w';
	line->executable = field->execute == 'x';
	line->shared = field->sharing == 's';
	*text += sizeof(*field);
	return true;
}

/* "START-END rwxp OFFSET MAJOR:MINOR INODE   PATH" */
static inline bool mt_parse_maps_line(const char *text, struct mt_maps_line *line)
{
	if (!mt_take_number(&text, 16, '-', &line->start) ||
	    !mt_take_number(&text, 16, ' ', &line->end) || !mt_take_permissions(&text, line) ||
	    !mt_take_number(&text, 16, ' ', &line->offset) ||
	    !mt_take_number(&text, 16, ':', &line->major) ||
	    !mt_take_number(&text, 16, ' ', &line->minor) ||
	    !mt_take_number(&text, 10, ' ', &line->inode))
		return false;
	while (*text == ' ')
		text++;
	line->path = text;
	return true;
}

#endif
