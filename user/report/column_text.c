// SPDX-License-Identifier: GPL-2.0-or-later
#include "report/column_text.h"

static struct short_text with_sign(char sign, struct short_text text)
{
	struct short_text result = { { sign } };

	/* The last byte stays zero. */
	memcpy(result.text + 1, text.text, strnlen(text.text, sizeof(result.text) - 2));
	return result;
}

static struct short_text signed_text(s64 value, struct short_text (*unsigned_text)(u64))
{
	if (value < 0)
		return with_sign('-', unsigned_text(-(u64)value));
	return unsigned_text(value);
}

struct short_text signed_count_text(s64 count)
{
	return signed_text(count, count_text);
}

struct short_text column_text(unsigned int column, s64 value)
{
	bool is_bytes = strstr(column_name(column), "_space") != NULL;

	if (is_bytes)
		return size_text(value);
	if (column == CPU_TIME)
		return signed_text(value, duration_text);
	return signed_count_text(value);
}

struct short_text change_text(unsigned int column, u64 old, u64 new)
{
	struct short_text change = column_text(column, (s64)(new - old));

	return new > old ? with_sign('+', change) : change;
}
