// SPDX-License-Identifier: GPL-2.0-or-later
#include "cli/options.h"
#include "model/measures.h"

#include <ctype.h>

enum value_kind { FLAG, TEXT, LIST, PIDS, MOMENT, COUNT, SIZE, DURATION, PERCENT };

#define AT(field) offsetof(struct options, field)
#define IN(command) (1U << (command))
#define CAPTURING (IN(RECORD) | IN(TOP))
#define JUDGING (IN(REPORT) | IN(DIFF) | IN(CHECK))
#define READING (IN(CONVERT) | JUDGING)

/* clang-format off */
static const struct option_spec {
	const char *name;
	char letter;
	enum value_kind kind;
	size_t offset;
	unsigned int commands;
	const char *value, *help;
} specs[] = {
	{ "output", 'o', TEXT, AT(output), IN(RECORD) | IN(CONVERT) | IN(DUMP) | IN(REPORT) | IN(DIFF),
	  "FILE", "write here, not to standard output; FILE.zst is compressed" },
	{ "to", 0, TEXT, AT(format), IN(RECORD) | IN(CONVERT), "FORMAT",
	  "pprof, perfetto, memtrack, folded or fxt" },
	{ "sample-type", 0, TEXT, AT(sample_type), IN(RECORD) | IN(CONVERT) | IN(DIFF), "NAME",
	  "what to fold or compare, such as peak_space" },
	{ "interval", 0, DURATION, AT(interval), IN(RECORD) | IN(CONVERT), "SECONDS",
	  "between Perfetto's heap dumps" },
	{ "pid", 'p', PIDS, AT(pids), CAPTURING, "PID...",
	  "trace these running processes and their descendants" },
	{ "cgroup", 0, TEXT, AT(cgroup), CAPTURING, "PATH", "trace its present and future members" },
	{ "unit", 0, TEXT, AT(unit), CAPTURING, "NAME", "trace a systemd service, across restarts" },
	{ "engine", 0, TEXT, AT(engine), CAPTURING, "NAME",
	  "uprobe, or preload: faster and without root, for a command" },
	{ "duration", 'd', DURATION, AT(duration), CAPTURING, "SECONDS", "stop after this long" },
	{ "heap", 0, FLAG, AT(heap), CAPTURING, NULL, "record malloc, even for the whole machine" },
	{ "no-heap", 0, FLAG, AT(no_heap), CAPTURING, NULL,
	  "record only mappings, samples and RSS, which costs little" },
	{ "sample-bytes", 0, SIZE, AT(sample_bytes), CAPTURING, "N",
	  "record one allocation in about N bytes, and scale up" },
	{ "allocator", 0, LIST, AT(allocators), CAPTURING, "SPEC",
	  "trace a pool too: 'pool_get(_, size); pool_put(_, ptr)'" },
	{ "idle", 0, DURATION, AT(idle), CAPTURING, "SECONDS",
	  "find live bytes on pages that go unused for this long" },
	{ "frequency", 'F', COUNT, AT(frequency), CAPTURING, "HZ",
	  "CPU samples a second (99; 0 for none)" },
	{ "fault-period", 0, COUNT, AT(fault_period), CAPTURING, "N",
	  "sample one page fault in N (64; 0 for none)" },
	{ "ring-size", 0, SIZE, AT(ring_size), CAPTURING, "SIZE",
	  "each CPU's ring, from 64K (up to 8M by default)" },
	{ "user", 0, TEXT, AT(user), CAPTURING, "NAME", "run the command as this user" },
	{ "max-overhead", 0, PERCENT, AT(max_overhead), CAPTURING, "PERCENT",
	  "take the heap probes out if they slow it down by more" },
	{ "max-size", 0, SIZE, AT(max_size), IN(RECORD), "SIZE",
	  "keep only the newest events, and all the totals" },
	{ "every", 0, DURATION, AT(every), IN(RECORD), "SECONDS",
	  "write snapshots into the directory of -o, and no events" },
	{ "keep", 0, COUNT, AT(keep), IN(RECORD), "N", "remove all but the newest N snapshots there" },
	{ "max-peak", 0, SIZE, AT(max_peak), IN(CHECK), "SIZE", "budget for the heap's peak" },
	{ "max-leaked", 0, SIZE, AT(max_leaked), IN(CHECK), "SIZE",
	  "budget for what is live at the end, after suppressions" },
	{ "max-allocations", 0, COUNT, AT(max_allocations), IN(CHECK), "N", "budget for allocator calls" },
	{ "max-rss", 0, SIZE, AT(max_rss), IN(CHECK), "SIZE", "budget for any one process's peak RSS" },
	{ "baseline", 0, TEXT, AT(baseline), IN(CHECK), "FILE", "a trace, or a saved report --json" },
	{ "max-growth", 0, PERCENT, AT(max_growth), IN(CHECK), "PERCENT",
	  "how far each of those four may be over the baseline's" },
	{ "html", 0, TEXT, AT(html), IN(REPORT), "FILE", "write a page that works offline" },
	{ "by", 0, TEXT, AT(by), IN(REPORT), "VIEW", "site, or type: live items of each name and size" },
	{ "top", 'n', COUNT, AT(top), JUDGING | IN(TOP), "N", "sites in each list (0 for all)" },
	{ "suppressions", 0, LIST, AT(suppressions), JUDGING, "FILE",
	  "do not count as leaks the stacks that match leak:PATTERN" },
	{ "no-default-suppressions", 0, FLAG, AT(no_default_suppressions), JUDGING, NULL,
	  "count the C and C++ runtimes' own blocks too" },
	{ "pid", 'p', PIDS, AT(pids), READING, "PID", "only this process; may be repeated" },
	{ "from", 0, MOMENT, AT(from), READING, "TIME", "only from 90s in, -10m before the end, or 03:00" },
	{ "until", 0, MOMENT, AT(until), READING, "TIME", "only until then" },
	{ "symbols", 0, LIST, AT(symbols), CAPTURING | READING, "DIR",
	  "look in DIR for debug files, by build id" },
	{ "debuginfod", 0, FLAG, AT(debuginfod), CAPTURING | READING, NULL,
	  "ask the servers in DEBUGINFOD_URLS for debug files" },
	{ "json", 0, FLAG, AT(json), IN(DUMP) | IN(REPORT) | IN(DIFF), NULL, "write JSON" },
	{ "follow", 'f', FLAG, AT(follow), IN(DUMP), NULL, "keep reading as the file grows" },
	{ "help", 'h', FLAG, AT(help), ~0U, NULL, "show this" },
};
/* clang-format on */

#define for_each_spec(spec, command)                                                           \
	for (const struct option_spec *spec = specs; spec < specs + ARRAY_SIZE(specs); spec++) \
		if (spec->commands & IN(command))

/* Sets @value to what is joined to the option, as in --name=VALUE or -xVALUE. */
static const struct option_spec *find_spec(enum command_id command, char *word, char **value)
{
	bool is_long = word[1] == '-';
	size_t length = is_long ? strcspn(word, "=") : 2;
	autofree char *name = must(strndup(word + 1 + is_long, strcspn(word, "=") - 1 - is_long));
	struct suggestion suggestion = { name };

	*value = word[length] ? word + length + is_long : NULL;
	for_each_spec(spec, command) {
		if (is_long ? !strcmp(name, spec->name) : word[1] == spec->letter)
			return spec;
		suggest(&suggestion, spec->name);
	}
	if (suggestion.best && strlen(name) > 1)
		say("%s has no option %s; did you mean --%s?", commands[command].name, word,
		    suggestion.best);
	else
		say("%s has no option %s; its --help lists them", commands[command].name, word);
	return NULL;
}

/* As "$(pgrep ...)" gives them, too. */
static int add_pids(pid_list *pids, const char *list)
{
	autofree char *copy = must(strdup(list));
	char *word, *rest = copy;
	u64 pid;

	while ((word = strsep(&rest, ", \n"))) {
		if (!parse_count(word, &pid) || !pid || pid > INT32_MAX)
			return fail("--pid takes process ids, not '%s'; find them with pgrep",
				    list);
		vec_push(pids, pid);
	}
	return 0;
}

static bool parse_percent(const char *text, u64 *parts)
{
	char *end;
	double percent = strtod(text, &end);

	if (!isdigit((u8)*text) || end[*end == '%'] || percent > WHOLE)
		return false;
	*parts = (u64)(percent * WHOLE / 100 + 0.5);
	return true;
}

static int store(struct options *options, const struct option_spec *spec, char *value)
{
	void *field = (char *)options + spec->offset;

	if (spec->kind == FLAG && value)
		return fail("--%s takes no value", spec->name);
	if (spec->kind != FLAG && (!value || !*value))
		return fail("--%s needs a value: --%s %s", spec->name, spec->name, spec->value);
	if (spec->kind == FLAG)
		*(bool *)field = true;
	else if (spec->kind == TEXT)
		*(const char **)field = value;
	else if (spec->kind == LIST)
		vec_push((word_list *)field, value);
	else if (spec->kind == PIDS)
		return add_pids(field, value);
	else if (spec->kind == MOMENT && !parse_moment(value, field))
		return fail(
			"--%s takes a time such as 90s, -10m, 03:00 or '2026-01-31 03:00', not '%s'",
			spec->name, value);
	else if (spec->kind == PERCENT && !parse_percent(value, field))
		return fail("--%s takes a percentage such as 5%%, not '%s'", spec->name, value);
	else if (spec->kind == COUNT && (!parse_count(value, field) || *(u64 *)field > INT64_MAX))
		return fail("--%s takes a whole number, not '%s'", spec->name, value);
	else if (spec->kind == SIZE && !parse_size(value, field))
		return fail("--%s takes a size such as 4096, 512K or 1.5GiB, not '%s'", spec->name,
			    value);
	else if (spec->kind == DURATION && (!parse_duration(value, field) || !*(u64 *)field))
		return fail("--%s takes a time above zero such as 10, 0.5, 90s or 2h, not '%s'",
			    spec->name, value);
	return 0;
}

/* Returns the last word that it took, or NULL. */
static char **parse_option(struct options *options, enum command_id command, char **word)
{
	char *value;
	const struct option_spec *spec = find_spec(command, *word, &value);

	if (!spec)
		return NULL;
	if (spec->kind != FLAG && !value && word[1] && strcmp(word[1], "--") != 0)
		value = *++word;
	if (store(options, spec, value))
		return NULL;
	while (spec->kind == PIDS && !commands[command].nr_operands && word[1] &&
	       isdigit((u8)*word[1]))
		if (store(options, spec, *++word))
			return NULL;
	return word;
}

static int check_operands(const struct options *options, const struct command *command)
{
	if (options->command && !*options->command)
		return fail("no command follows \"--\"");
	if (options->operands.count < command->nr_operands)
		return fail("%s needs %s: fxtread %s %s", command->name,
			    command->nr_operands > 1 ? "two traces" : "a trace", command->name,
			    command->operands);
	if (options->operands.count > command->nr_operands)
		return fail("%s does not expect '%s'; %s", command->name,
			    options->operands.at[command->nr_operands],
			    command->takes_command ? "put \"--\" before a command to run" :
						     "name an output with -o");
	return 0;
}

int parse_options(struct options *options, enum command_id command, char **words)
{
	bool only_operands = false;
	size_t i;

	for (i = 0; i < ARRAY_SIZE(specs); i++)
		if (specs[i].kind >= COUNT)
			*(u64 *)((char *)options + specs[i].offset) = UNSET;
	for (; words && *words && !options->command; words += !!words) {
		if (only_operands || **words != '-' || !strcmp(*words, "-")) {
			if (commands[command].takes_command && starts_with(*words, "/dev/") &&
			    !options->device)
				options->device = *words;
			else
				vec_push(&options->operands, *words);
		} else if (strcmp(*words, "--") != 0) {
			words = parse_option(options, command, words);
		} else if (commands[command].takes_command) {
			options->command = words + 1;
		} else {
			only_operands = true;
		}
	}
	if (!words)
		return -1;
	return options->help ? 0 : check_operands(options, &commands[command]);
}

int check_sample_type(const struct options *options)
{
	struct suggestion suggestion = { options->sample_type };
	int i;

	if (!options->sample_type || find_measure(options->sample_type) >= 0)
		return 0;
	for (i = 0; i < NR_MEASURES; i++)
		suggest(&suggestion, measure_names[i].name);
	if (suggestion.best)
		return fail("there is no sample type '%s'; did you mean %s?", options->sample_type,
			    suggestion.best);
	return fail(
		"there is no sample type '%s'; some are inuse_space, peak_space, alloc_objects and mapped_space",
		options->sample_type);
}

void print_options(enum command_id command)
{
	for_each_spec(spec, command) {
		autofree char *letter = spec->letter ? format("-%c,", spec->letter) : format(" ");
		autofree char *usage =
			format("%-3s --%s %s", letter, spec->name, spec->value ?: "");

		printf("  %-29s %s\n", usage, spec->help);
	}
}
