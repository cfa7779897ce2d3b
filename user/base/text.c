// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <iconv.h>
#include <math.h>
#include <strings.h>
#include <unistd.h>

#define MAX_UTF8_BYTES 4
#define UTF8_CONTINUATION 0x80
#define UTF8_CONTINUATION_MASK 0xc0
#define MAX_CODE_POINT 0x10ffff
#define ESCAPE_BYTES (sizeof("\\xNN") - 1)

#define KIBI 1024
#define DIGITS_PER_GROUP 3

char *text_dup(struct mt_text text)
{
	return must(strndup(text.size ? text.data : "", text.size));
}

/* mbrtowc() would need a UTF-8 locale. This conversion is built into glibc, even a static one. */
static iconv_t utf8_decoder(void)
{
	static __thread iconv_t decoder;

	if (!decoder)
		decoder = iconv_open("WCHAR_T", "UTF-8");
	if (decoder == (iconv_t)-1)
		out_of_memory();
	return decoder;
}

/* With room for one character, iconv() stops after the first. */
static size_t decode_multibyte(const u8 *bytes, size_t size, u32 *code)
{
	size_t in_left = min(size, MAX_UTF8_BYTES), out_left = sizeof(*code);
	char *in = (char *)bytes, *out = (char *)code;

	iconv(utf8_decoder(), &in, &in_left, &out, &out_left);
	/* glibc accepts numbers that RFC 3629 has taken out of UTF-8. */
	if (out_left || *code > MAX_CODE_POINT)
		return 0;
	return in - (const char *)bytes;
}

/* The length of the UTF-8 sequence at @bytes, or 0 if there is no valid one. */
static size_t decode_utf8(const u8 *bytes, size_t size, u32 *code)
{
	if (!isascii(*bytes))
		return decode_multibyte(bytes, size, code);
	*code = *bytes;
	return 1;
}

static bool is_control(u32 code)
{
	switch (code) {
	case 0x0000 ... 0x001f: /* C0 controls */
	case 0x007f ... 0x009f: /* delete, and C1 controls */
	case 0x2028 ... 0x2029: /* line and paragraph separators */
	case 0x202a ... 0x202e: /* bidirectional embeddings and overrides */
	case 0x2066 ... 0x2069: /* bidirectional isolates */
		return true;
	default:
		return false;
	}
}

static char *escape(struct mt_text text, bool keeps_controls)
{
	char *result = zalloc(ESCAPE_BYTES * text.size + 1);
	const u8 *bytes = text.data;
	char *out = result;
	size_t at = 0;

	while (at < text.size) {
		u32 code;
		size_t length = decode_utf8(bytes + at, text.size - at, &code);

		if (length && (keeps_controls || !is_control(code))) {
			out = mempcpy(out, bytes + at, length);
			at += length;
		} else {
			out += sprintf(out, "\\x%02x", bytes[at]);
			at++;
		}
	}
	return result;
}

char *printable(struct mt_text text)
{
	return escape(text, false);
}

char *valid_utf8(struct mt_text text)
{
	return escape(text, true);
}

char *utf8_of_code_points(struct mt_text characters, size_t width)
{
	size_t i, count = width && width <= sizeof(u32) ? characters.size / width : 0;
	char *result = zalloc(MAX_UTF8_BYTES * count + 1), *out = result;
	iconv_t encoder = iconv_open("UTF-8", "WCHAR_T");

	if (encoder == (iconv_t)-1)
		out_of_memory();
	for (i = 0; i < count; i++) {
		size_t in_left = sizeof(u32), out_left = MAX_UTF8_BYTES;
		u32 code = 0;
		char *in = (char *)&code;

		memcpy(&code, (const u8 *)characters.data + i * width, width);
		/* A surrogate has no encoding. PEP 383 keeps a byte in the low bits of one. */
		if (iconv(encoder, &in, &in_left, &out, &out_left) == (size_t)-1)
			*out++ = (char)code;
	}
	iconv_close(encoder);
	return result;
}

static bool continues_character(u8 byte)
{
	return (byte & UTF8_CONTINUATION_MASK) == UTF8_CONTINUATION;
}

/* A character's first byte begins with as many ones as the character has bytes, unless it is ASCII. */
static size_t announced_length(u8 first)
{
	size_t ones = 0;

	while (first & UTF8_CONTINUATION >> ones)
		ones++;
	return ones;
}

struct mt_text text_cut(struct mt_text text, size_t limit)
{
	const u8 *bytes = text.data;
	size_t tail;

	if (text.size < limit)
		return text;
	text.size = limit;
	for (tail = 1; tail < MAX_UTF8_BYTES && tail <= limit; tail++) {
		u8 byte = bytes[limit - tail];

		if (continues_character(byte))
			continue;
		if (announced_length(byte) > tail)
			text.size -= tail;
		break;
	}
	return text;
}

char *shell_word(const char *text, const char *stand_in)
{
	if (!text || strchr(text, '\''))
		return format("%s", stand_in);
	return format(strpbrk(text, " \t\"\\$&;|<>()*?[#`!") ? "'%s'" : "%s", text);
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
	size_t at = 0;

	putc('"', out);
	while (at < text.size) {
		u32 code;
		size_t length = decode_utf8(bytes + at, text.size - at, &code);

		if (!length) {
			fprintf(out, "\\\\x%02x", bytes[at]);
			length = 1;
		} else if (code == '"' || code == '\\') {
			fprintf(out, "\\%c", code);
		} else if (is_control(code) || code == '<') {
			fprintf(out, "\\u%04x", code);
		} else {
			fwrite(bytes + at, 1, length, out);
		}
		at += length;
	}
	putc('"', out);
}

bool is_styled_terminal(int fd)
{
	const char *term = getenv("TERM");
	bool is_dumb = term && !strcmp(term, "dumb");

	return isatty(fd) && !is_dumb;
}

bool wants_colour(int fd)
{
	const char *no_colour = getenv("NO_COLOR");

	if (no_colour && *no_colour)
		return false;
	return is_styled_terminal(fd);
}

/* The limits are where rounding would add a figure. */
static int decimals_for_three_figures(double value)
{
	if (fabs(value) >= 99.95)
		return 0;
	if (fabs(value) >= 9.995)
		return 1;
	return 2;
}

struct short_text size_text(s64 bytes)
{
	static const char *const units[] = { "B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB" };
	double value = (double)bytes;
	struct short_text result;
	int unit = 0, decimals = 0;

	while (round(fabs(value)) >= KIBI) {
		value /= KIBI;
		unit++;
	}
	if (unit)
		decimals = decimals_for_three_figures(value);
	snprintf(result.text, sizeof(result.text), "%.*f %s", decimals, value, units[unit]);
	return result;
}

/* printf()'s own grouping needs a locale that has it. */
struct short_text count_text(u64 count)
{
	struct short_text digits, result = {};
	int length = snprintf(digits.text, sizeof(digits.text), "%llu", count);
	char *out = result.text;
	int i;

	for (i = 0; i < length; i++) {
		if (i && (length - i) % DIGITS_PER_GROUP == 0)
			out = stpcpy(out, ",");
		out = mempcpy(out, &digits.text[i], 1);
	}
	return result;
}

/* From the largest down. Of two names for a unit, the first is the one that is printed. */
/* clang-format off */
static const struct time_unit {
	const char *name;
	u64 nanoseconds;
} time_units[] = {
	{ "d", 86400 * SECOND },
	{ "h", 3600 * SECOND },
	{ "min", 60 * SECOND },
	{ "m", 60 * SECOND },
	{ "s", SECOND },
	{ "", SECOND },
	{ "ms", MILLISECOND },
	{ "us", 1000 },
	{ "ns", 1 },
};
/* clang-format on */

struct short_text duration_text(u64 nanoseconds)
{
	const struct time_unit *smallest = &time_units[ARRAY_SIZE(time_units) - 1];
	const struct time_unit *unit = time_units;
	struct short_text result;
	double value;

	while (unit < smallest && nanoseconds < unit->nanoseconds)
		unit++;
	value = (double)nanoseconds / (double)unit->nanoseconds;
	/* "%.3g" would print 999.5 as 1e+03. */
	snprintf(result.text, sizeof(result.text), "%.3g %s", fmin(value, 999), unit->name);
	return result;
}

bool parse_count(const char *text, u64 *count)
{
	char *end;

	errno = 0;
	*count = strtoull(text, &end, 10);
	return isdigit((u8)*text) && !*end && !errno;
}

/* A plain decimal number. Returns what follows it and an optional space, or NULL. */
static const char *parse_number(const char *text, long double *number)
{
	size_t length = strspn(text, "0123456789.");
	char *end;

	*number = strtold(text, &end);
	if (!length || end != text + length)
		return NULL;
	return *end == ' ' ? end + 1 : end;
}

static bool scale(long double number, u64 unit, u64 *result)
{
	number = roundl(number * unit);
	if (number > INT64_MAX)
		return false;
	*result = (u64)number;
	return true;
}

/* K, Ki, M, Mi and so on, in either case. Returns what follows, which is @text if it has none. */
static const char *parse_size_prefix(const char *text, u64 *unit)
{
	const char *prefix;

	*unit = 1;
	for (prefix = "KMGTP"; *prefix; prefix++) {
		*unit *= KIBI;
		if (toupper((u8)text[0]) == *prefix)
			return tolower((u8)text[1]) == 'i' ? text + 2 : text + 1;
	}
	*unit = 1;
	return text;
}

bool parse_size(const char *text, u64 *bytes)
{
	long double number;
	u64 unit;

	text = parse_number(text, &number);
	if (!text)
		return false;
	text = parse_size_prefix(text, &unit);
	if (*text && strcasecmp(text, "B") != 0)
		return false;
	return scale(number, unit, bytes);
}

bool parse_duration(const char *text, u64 *nanoseconds)
{
	long double number;
	size_t i;

	text = parse_number(text, &number);
	if (!text)
		return false;
	for (i = 0; i < ARRAY_SIZE(time_units); i++)
		if (!strcmp(text, time_units[i].name))
			return scale(number, time_units[i].nanoseconds, nanoseconds);
	return false;
}
