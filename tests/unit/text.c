// SPDX-License-Identifier: GPL-2.0-or-later
#include "fixtures.h"
#include "unit.h"

static char *as_json(struct mt_text text)
{
	char *json;
	size_t size;
	FILE *out = open_memstream(&json, &size);

	print_json_string(out, text);
	fclose(out);
	return json;
}

/* The limits of each length are those of RFC 3629. */
static const struct {
	struct mt_text bytes;
	const char *printable, *json;
} escapes[] = {
	{ {}, "", "" },
	{ TEXT("plain ~"), "plain ~", "plain ~" },
	{ TEXT("a\0b"), "a\\x00b", "a\\u0000b" },
	{ TEXT("\n\033[2J\x7f"), "\\x0a\\x1b[2J\\x7f", "\\u000a\\u001b[2J\\u007f" },
	{ TEXT("\"\\"), "\"\\", "\\\"\\\\" },
	{ TEXT("</script>"), "</script>", "\\u003c/script>" },
	{ TEXT("é€😀"), "é€😀", "é€😀" },
	{ TEXT("\xf4\x8f\xbf\xbf"), "\xf4\x8f\xbf\xbf", "\xf4\x8f\xbf\xbf" },
	{ TEXT("\xc2\x9b"), "\\xc2\\x9b", "\\u009b" },
	{ TEXT("\xe2\x80\xa8"), "\\xe2\\x80\\xa8", "\\u2028" },
	{ TEXT("\xe2\x80\xae"), "\\xe2\\x80\\xae", "\\u202e" },
	{ TEXT("\x80\xff"), "\\x80\\xff", "\\\\x80\\\\xff" },
	{ TEXT("\xc0\xaf"), "\\xc0\\xaf", "\\\\xc0\\\\xaf" },
	{ TEXT("\xe0\x9f\xbf"), "\\xe0\\x9f\\xbf", "\\\\xe0\\\\x9f\\\\xbf" },
	{ TEXT("\xed\xa0\x80"), "\\xed\\xa0\\x80", "\\\\xed\\\\xa0\\\\x80" },
	{ TEXT("\xf4\x90\x80\x80"), "\\xf4\\x90\\x80\\x80", "\\\\xf4\\\\x90\\\\x80\\\\x80" },
	{ TEXT("\xf8\x88\x80\x80\x80"), "\\xf8\\x88\\x80\\x80\\x80",
	  "\\\\xf8\\\\x88\\\\x80\\\\x80\\\\x80" },
	{ TEXT("é\xff"), "é\\xff", "é\\\\xff" },
	{ TEXT("\xe2z"), "\\xe2z", "\\\\xe2z" },
	{ { "€", 2 }, "\\xe2\\x82", "\\\\xe2\\\\x82" },
};

TEST(any_bytes_become_safe_text)
{
	for (size_t i = 0; i < ARRAY_SIZE(escapes); i++) {
		autofree char *text = printable(escapes[i].bytes);
		autofree char *json = as_json(escapes[i].bytes);
		autofree char *quoted = format("\"%s\"", escapes[i].json);

		expect_string(text, escapes[i].printable);
		expect_string(json, quoted);
	}
}

TEST(a_cut_divides_no_character)
{
	/* By limit. The characters have one, two, three and four bytes. */
	static const char *const cuts[] = { "",	   "a",	  "a",	 "aé",	"aé",	"aé",
					    "aé€", "aé€", "aé€", "aé€", "aé€😀", "aé€😀" };

	for (size_t limit = 0; limit < ARRAY_SIZE(cuts); limit++) {
		autofree char *cut = text_dup(text_cut(text_of("aé€😀"), limit));

		expect_string(cut, cuts[limit]);
	}
	/* The first was cut by another. The second is whole, and in Latin-1. */
	expect_equal(text_cut(text_of("caf\xc3"), 4).size, 3);
	expect_equal(text_cut(text_of("caf\xe9"), 5).size, 4);
}

TEST(messages_are_escaped)
{
	say("cannot open %s", "a\nb");
	expect_within(said(), "fxtread: cannot open a\\x0ab\n");
}

TEST(hex_has_two_digits_a_byte)
{
	autofree char *hex = hex_string((struct mt_text)TEXT("\0\x0a\xff"));

	expect_string(hex, "000aff");
}

TEST(sizes_have_three_figures)
{
	expect_string(size_text(0).text, "0 B");
	expect_string(size_text(1023).text, "1023 B");
	expect_string(size_text(1024).text, "1.00 KiB");
	expect_string(size_text(10239).text, "10.0 KiB");
	expect_string(size_text(102399).text, "100 KiB");
	expect_string(size_text((1 << 20) - 1).text, "1.00 MiB");
	expect_string(size_text(-(3 << 19)).text, "-1.50 MiB");
	expect_string(size_text(INT64_MIN).text, "-8.00 EiB");
}

TEST(counts_are_grouped)
{
	expect_string(count_text(0).text, "0");
	expect_string(count_text(999).text, "999");
	expect_string(count_text(1000).text, "1,000");
	expect_string(count_text(UINT64_MAX).text, "18,446,744,073,709,551,615");
}

TEST(durations_take_the_largest_unit)
{
	expect_string(duration_text(0).text, "0 ns");
	expect_string(duration_text(1500).text, "1.5 us");
	expect_string(duration_text(SECOND - 1).text, "999 ms");
	expect_string(duration_text(2500 * MILLISECOND).text, "2.5 s");
	expect_string(duration_text(90 * SECOND).text, "1.5 min");
	expect_string(duration_text(36 * 3600 * SECOND).text, "1.5 d");
}

static const struct {
	bool (*parse)(const char *text, u64 *value);
	const char *text;
	u64 value;
} numbers[] = {
	{ parse_count, "0", 0 },
	{ parse_count, "010", 10 },
	{ parse_count, "18446744073709551615", UINT64_MAX },
	{ parse_size, "4096", 4096 },
	{ parse_size, "7B", 7 },
	{ parse_size, "2k", 2048 },
	{ parse_size, "5M", 5 << 20 },
	{ parse_size, "5 MB", 5 << 20 },
	{ parse_size, "1.5GiB", 3 << 29 },
	{ parse_size, ".5T", 1ULL << 39 },
	{ parse_size, "8191P", 8191ULL << 50 },
	{ parse_size, "9223372036854775807", INT64_MAX },
	{ parse_duration, "2.5", 2500000000 },
	{ parse_duration, "7ns", 7 },
	{ parse_duration, "3us", 3000 },
	{ parse_duration, "0.1ms", 100000 },
	{ parse_duration, "90s", 90000000000 },
	{ parse_duration, "10m", 600000000000 },
	{ parse_duration, "10 min", 600000000000 },
	{ parse_duration, "1h", 3600000000000 },
	{ parse_duration, "2d", 172800000000000 },
};

TEST(numbers_are_parsed)
{
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++) {
		u64 value;

		expect_that(numbers[i].parse(numbers[i].text, &value) && value == numbers[i].value,
			    "%s is misread", numbers[i].text);
	}
}

TEST(other_text_is_no_number)
{
	static const char *const texts[] = {
		"",
		" 1",
		"-1",
		"+1",
		".",
		"1.2.3",
		"1e3",
		"0x10",
		"inf",
		"nan",
		"K",
		"s",
		"1x",
		"1KK",
		"1iB",
		"1,000",
		"18446744073709551616",
		"8192P",
		"106752d",
	};
	u64 value;

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		expect_that(!parse_count(texts[i], &value) && !parse_size(texts[i], &value) &&
				    !parse_duration(texts[i], &value),
			    "[%s] is accepted", texts[i]);
	expect(!parse_count("1.5", &value));
	expect(!parse_size("1s", &value));
	expect(!parse_duration("1K", &value));
	expect_string(said(), "");
}
