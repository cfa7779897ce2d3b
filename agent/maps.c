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
static bool read_line(struct line_reader *reader, char text[LINE_BYTES])
{
	size_t length = 0;
	int byte;

	for (byte = read_byte(reader); byte != '\n'; byte = read_byte(reader)) {
		if (byte < 0)
			return false;
		if (length < LINE_BYTES - 1)
			text[length++] = (char)byte;
	}
	text[length] = '\0';
	return true;
}

bool each_mapping(bool (*visit)(const struct mt_maps_line *line, void *context), void *context)
{
	struct line_reader reader = {};
	struct mt_maps_line line;
	char text[LINE_BYTES];

	/* /proc/self has no mappings once the first thread has exited. */
	reader.fd = system_call(SYS_openat, AT_FDCWD, (long)"/proc/thread-self/maps",
				O_RDONLY | O_CLOEXEC, 0);
	if (reader.fd < 0)
		return false;
	while (read_line(&reader, text))
		if (mt_parse_maps_line(text, &line) && visit(&line, context))
			break;
	system_call(SYS_close, reader.fd, 0, 0, 0);
	return true;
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

int protection_at(__u64 address)
{
	struct protection_query query = { .address = address };

	each_mapping(take_protection, &query);
	return query.protection;
}
