// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <strings.h>
#include <unistd.h>

const char *base_name(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

char *text_dup(struct mt_text text)
{
	return must(strndup(text.size ? text.data : "", text.size));
}

/* The length of the UTF-8 sequence at @bytes, or 0 if there is no valid one. */
static size_t decode_utf8(const u8 *bytes, size_t size, u32 *code)
{
	static const u32 smallest[] = { 0, 0, 0x80, 0x800, 0x10000 };
	size_t i, length = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;

	*code = bytes[0];
	if (*code < 0x80)
		return 1;
	if (*code < 0xc0 || *code > 0xf4 || length > size)
		return 0;
	*code &= 0x7f >> length;
	for (i = 1; i < length; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
		*code = *code << 6 | (bytes[i] & 0x3f);
	}
	if (*code < smallest[length] || *code > 0x10ffff || (*code >= 0xd800 && *code < 0xe000))
		return 0;
	return length;
}

/* With the characters that break lines or reorder them. */
static bool is_control(u32 code)
{
	return code < 0x20 || (code >= 0x7f && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
	       (code >= 0x2066 && code <= 0x2069);
}

char *printable(struct mt_text text)
{
	char *result = zalloc(4 * text.size + 1), *out = result;
	const u8 *bytes = text.data;
	size_t at, length;
	u32 code;

	for (at = 0; at < text.size; at += length) {
		length = decode_utf8(bytes + at, text.size - at, &code);
		if (length && !is_control(code)) {
			out = mempcpy(out, bytes + at, length);
		} else {
			out += sprintf(out, "\\x%02x", bytes[at]);
			length = 1;
		}
	}
	return result;
}

char *hex_string(struct mt_text bytes)
{
	char *result = zalloc(2 * bytes.size + 1);
	size_t i;

	for (i = 0; i < bytes.size; i++)
		sprintf(result + 2 * i, "%02x", ((const u8 *)bytes.data)[i]);
	return result;
}

void print_json_string(FILE *out, struct mt_text text)
{
	const u8 *bytes = text.data;
	size_t at, length;
	u32 code;

	putc('"', out);
	for (at = 0; at < text.size; at += length ?: 1) {
		length = decode_utf8(bytes + at, text.size - at, &code);
		if (!length)
			fprintf(out, "\\\\x%02x", bytes[at]);
		else if (code == '"' || code == '\\')
			fprintf(out, "\\%c", code);
		else if (is_control(code) || code == '<')
			fprintf(out, "\\u%04x", code);
		else
			fwrite(bytes + at, 1, length, out);
	}
	putc('"', out);
}

bool is_styled_terminal(int fd)
{
	const char *term = getenv("TERM");

	return isatty(fd) && !(term && !strcmp(term, "dumb"));
}

bool wants_colour(int fd)
{
	return is_styled_terminal(fd) && !*(getenv("NO_COLOR") ?: "");
}

struct short_text size_text(s64 bytes)
{
	static const char *const units[] = { "B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB" };
	double value = (double)bytes;
	struct short_text result;
	int unit = 0, decimals;

	for (; fabs(value) >= 1023.5; unit++)
		value /= 1024;
	decimals = !unit || fabs(value) >= 99.95 ? 0 : fabs(value) >= 9.995 ? 1 : 2;
	snprintf(result.text, sizeof(result.text), "%.*f %s", decimals, value, units[unit]);
	return result;
}

struct short_text count_text(u64 count)
{
	struct short_text result = {};
	char digits[24], *out = result.text;
	int i, length = snprintf(digits, sizeof(digits), "%llu", count);

	for (i = 0; i < length; i++) {
		if (i && (length - i) % 3 == 0)
			*out++ = ',';
		*out++ = digits[i];
	}
	return result;
}

static const struct {
	const char *name;
	u64 nanoseconds;
} time_units[] = {
	{ "d", 86400 * SECOND }, { "h", 3600 * SECOND }, { "min", 60 * SECOND },
	{ "m", 60 * SECOND },	 { "s", SECOND },	 { "", SECOND },
	{ "ms", MILLISECOND },	 { "us", 1000 },	 { "ns", 1 },
};

struct short_text duration_text(u64 nanoseconds)
{
	struct short_text result;
	size_t i = 0;

	while (i + 1 < ARRAY_SIZE(time_units) && nanoseconds < time_units[i].nanoseconds)
		i++;
	snprintf(result.text, sizeof(result.text), "%.3g %s",
		 fmin((double)nanoseconds / (double)time_units[i].nanoseconds, 999),
		 time_units[i].name);
	return result;
}

bool parse_count(const char *text, u64 *count)
{
	char *end;

	errno = 0;
	*count = strtoull(text, &end, 10);
	return isdigit((u8)*text) && !*end && !errno;
}

/* A plain decimal number. Returns what follows it, or NULL. */
static const char *parse_number(const char *text, long double *number)
{
	size_t length = strspn(text, "0123456789.");
	char *end;

	*number = strtold(text, &end);
	return length && end == text + length ? end + (*end == ' ') : NULL;
}

static bool scale(long double number, u64 unit, u64 *result)
{
	number = roundl(number * unit);
	if (number > INT64_MAX)
		return false;
	*result = (u64)number;
	return true;
}

bool parse_size(const char *text, u64 *bytes)
{
	static const char prefixes[] = "KMGTP";
	const char *prefix;
	long double number;
	u64 unit = 1;

	text = parse_number(text, &number);
	if (!text)
		return false;
	prefix = *text ? strchr(prefixes, toupper((u8)*text)) : NULL;
	if (prefix) {
		unit <<= 10 * (prefix - prefixes + 1);
		text += tolower((u8)text[1]) == 'i' ? 2 : 1;
	}
	return (!*text || !strcasecmp(text, "B")) && scale(number, unit, bytes);
}

bool parse_duration(const char *text, u64 *nanoseconds)
{
	long double number;
	size_t i;

	text = parse_number(text, &number);
	for (i = 0; text && i < ARRAY_SIZE(time_units); i++)
		if (!strcmp(text, time_units[i].name))
			return scale(number, time_units[i].nanoseconds, nanoseconds);
	return false;
}
