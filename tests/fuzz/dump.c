// SPDX-License-Identifier: GPL-2.0-or-later
/* Any FXT file, as text and as JSON. */
#include "formats/dump.h"
#include "fuzz.h"

/* Returns the number of lines, all of which must be whole and free of control characters. */
static size_t count_lines(const char *text, size_t size)
{
	size_t i, lines = 0;

	assert(!size || text[size - 1] == '\n');
	for (i = 0; i < size; i++) {
		assert((u8)text[i] >= ' ' || text[i] == '\n');
		lines += text[i] == '\n';
	}
	return lines;
}

static size_t dump_lines(const u8 *data, size_t size, bool json)
{
	autofree char *text = NULL;
	struct input input;
	size_t length;
	FILE *out = must(open_memstream(&text, &length));

	open_bytes(&input, data, size);
	dump_fxt(&input, out, json);
	input_close(&input);
	fclose(out);
	return count_lines(text, length);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	assert(dump_lines(data, size, false) == dump_lines(data, size, true));
	return 0;
}
