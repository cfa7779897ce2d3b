// SPDX-License-Identifier: GPL-2.0-or-later
/* Every parser of text, from options and files, and the escaping of names. */
#include "base/clock.h"
#include "capture/generated/jit.h"
#include "capture/generated/names.h"
#include "engines/pools.h"
#include "fuzz.h"
#include "model/code/scripts.h"
#include "report/saved_report.h"
#include "report/stack_text.h"
#include "symbols/python/line_tables.h"

#include <locale.h>
#include <memtrace/maps.h>

/* The C library is the judge of UTF-8. */
static void check_safe(const char *text, size_t size)
{
	for (size_t i = 0; i < size; i++)
		assert((u8)text[i] >= ' ' && text[i] != 0x7f);
	assert(mbstowcs(NULL, text, 0) != (size_t)-1);
}

static void check_printable(struct mt_text bytes)
{
	autofree char *once = printable(bytes), *twice = printable(text_of(once));

	check_safe(once, strlen(once));
	assert(!strcmp(once, twice));
}

static void check_json(struct mt_text bytes)
{
	autofree char *json = NULL;
	size_t at, size;
	FILE *out = must(open_memstream(&json, &size));

	print_json_string(out, bytes);
	fclose(out);
	check_safe(json, size);
	assert(json[0] == '"' && !strchr(json, '<'));
	/* The first quote that is not escaped must be the last byte. */
	for (at = 1; at < size && json[at] != '"'; at++)
		if (json[at] == '\\')
			assert(strchr("\"\\u", json[++at]));
	assert(at == size - 1);
}

/* What is printed has three figures, and parses again to about the same. */
static void check_close(bool (*parse)(const char *, u64 *), struct short_text printed, u64 value)
{
	u64 again;

	assert(parse(printed.text, &again));
	assert(max(again, value) - min(again, value) <= value / 100);
}

static void check_numbers(const char *text)
{
	u64 value;

	if (parse_count(text, &value))
		assert(strspn(text, "0123456789") == strlen(text) && *count_text(value).text);
	/* Larger ones print in a unit that cannot be typed, or stop at 999. */
	if (parse_size(text, &value) && value < 1000ULL << 50)
		check_close(parse_size, size_text((s64)value), value);
	if (parse_duration(text, &value) && value < SECOND * 86400 * 999)
		check_close(parse_duration, duration_text(value), value);
}

static void check_lines(char *text)
{
	struct span span = { 1000, 5000 * SECOND, 1700000000 * SECOND };
	autofree char *name = short_name(text);
	struct mt_maps_line line;
	struct pools pools = {};
	struct jit_map jit = {};
	struct moment moment;

	assert(strlen(name) <= strlen(text));
	assert(!parse_moment(text, &moment) || resolve_moment(moment, &span) >= span.started);
	assert(!mt_parse_maps_line(text, &line) || *line.path != ' ');
	assert(pools_parse(&pools, text) || pools.functions.count);
	pools_free(&pools);
	jit_map_add(&jit, text);
	jit_map_free(&jit);
}

static void check_scripts(struct mt_text bytes)
{
	autofree char *text = text_dup(bytes);
	autofree char *library = library_of(text), *beside = libraries_beside(text);
	u32 minor;

	assert(!library || strstr(text, library));
	assert(!beside || strlen(beside) <= strlen(text));
	assert(role_of_python(text, text) != ROLE_WRAPPER);
	assert(parse_jit_name(text).symbol);
	for (minor = 9; minor <= 11; minor++)
		python_line(PYTHON_VERSION(3, minor), bytes, 1, (s32)bytes.size);
	for (minor = 0; minor <= sizeof(u32); minor++)
		free(utf8_of_code_points(bytes, minor));
}

static void check_files(const u8 *data, size_t size)
{
	struct function function = { "shop::Basket<int>::fill(int)", "", "/src/shop.cc", 0 };
	struct frame frame = { &function, &(struct object){ .path = "/lib/libshop.so" }, 1 };
	struct suppressions suppressions = {};
	struct comparable baseline = { .label = short_stack_text };
	struct input input;

	open_bytes(&input, data, size);
	suppression_file_read(&input, &suppressions.patterns);
	assert(!is_suppressed(&suppressions, &(frame_list){ &frame, 1, 1 }, "_Znwm") ||
	       suppressions.patterns.count);
	suppressions_free(&suppressions);
	input_close(&input);

	open_bytes(&input, data, size);
	comparable_from_json(&baseline, &input);
	comparable_free(&baseline);
	input_close(&input);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	struct mt_text bytes = { data, size };
	autofree char *string = text_dup(bytes);

	if (MB_CUR_MAX == 1)
		must(setlocale(LC_CTYPE, "C.UTF-8"));
	check_printable(bytes);
	check_json(bytes);
	check_numbers(string);
	check_lines(string);
	check_scripts(bytes);
	check_files(data, size);
	return 0;
}
