// SPDX-License-Identifier: GPL-2.0-or-later OR MIT
/* Reading the process's own mappings from /proc, with no allocation. */
#include "agent.h"

#include <fcntl.h>
#include <sys/mman.h>

#define READ_BYTES 1024
#define LINE_BYTES 1200

struct line_reader {
	long fd;
	long next, end; /* within @bytes */
	char bytes[READ_BYTES];
	char text[LINE_BYTES];
};

/* Returns -1 at the end. */
static int read_byte(struct line_reader *reader)
{
	if (reader->next >= reader->end) {
		reader->next = 0;
		reader->end = system_call(SYS_read, reader->fd, (long)reader->bytes, READ_BYTES, 0);
		if (reader->end <= 0)
			return -1;
	}
	return (__u8)reader->bytes[reader->next++];
}

/* A line that is too long is cut. Returns false at the end. */
static bool read_line(struct line_reader *reader)
{
	size_t length = 0;
	int byte;

	for (byte = read_byte(reader); byte != '\n'; byte = read_byte(reader)) {
		if (byte < 0)
			return false;
		if (length < LINE_BYTES - 1)
			reader->text[length++] = (char)byte;
	}
	reader->text[length] = '\0';
	return true;
}

/* /proc/self has no mappings once the first thread has exited. */
#define OWN_FILE(name) "/proc/thread-self/" name

static bool open_lines(struct line_reader *reader, const char *path)
{
	reader->fd = system_call(SYS_openat, AT_FDCWD, (long)path, O_RDONLY | O_CLOEXEC, 0);
	reader->next = 0;
	reader->end = 0;
	return reader->fd >= 0;
}

static bool read_mappings(struct line_reader *reader,
			  bool (*visit)(const struct mt_maps_line *line, void *context),
			  void *context)
{
	struct mt_maps_line line;

	if (!open_lines(reader, OWN_FILE("maps")))
		return false;
	while (read_line(reader))
		if (mt_parse_maps_line(reader->text, &line) && visit(&line, context))
			break;
	system_call(SYS_close, reader->fd, 0, 0, 0);
	return true;
}

/* Any allocation may lead here, and a fiber's stack has no room for the reader. */
bool each_mapping(bool (*visit)(const struct mt_maps_line *line, void *context), void *context)
{
	static struct line_reader reader;

	return read_mappings(&reader, visit, context);
}

struct protection_query {
	__u64 address;
	int protection;
};

static bool take_protection(const struct mt_maps_line *line, void *context)
{
	struct protection_query *query = context;

	if (query->address >= line->end)
		return false;
	if (query->address < line->start)
		return true;
	query->protection = PROT_READ;
	if (line->writable)
		query->protection |= PROT_WRITE;
	if (line->executable)
		query->protection |= PROT_EXEC;
	return true;
}

static bool has_bti_flag(const char *text)
{
	for (; *text; text++)
		if (text[0] == ' ' && text[1] == 'b' && text[2] == 't')
			return true;
	return false;
}

/* Only smaps tells, and mprotect() would turn the check off. */
static bool needs_landing_pads(struct line_reader *reader, __u64 address)
{
	bool is_inside = false, needs = false;
	struct mt_maps_line line = {};

	if (!open_lines(reader, OWN_FILE("smaps")))
		return false;
	while (read_line(reader)) {
		if (!mt_parse_maps_line(reader->text, &line))
			needs |= is_inside && has_bti_flag(reader->text);
		else if (line.start <= address)
			is_inside = address < line.end;
		else
			break;
	}
	system_call(SYS_close, reader->fd, 0, 0, 0);
	return needs;
}

int protection_at(__u64 address)
{
	struct protection_query query = { .address = address };
	struct line_reader reader = {};

	read_mappings(&reader, take_protection, &query);
	if (PROT_LANDING_PADS && query.protection & PROT_EXEC &&
	    needs_landing_pads(&reader, address))
		query.protection |= PROT_LANDING_PADS;
	return query.protection;
}
