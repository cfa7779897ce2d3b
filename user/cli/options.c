// SPDX-License-Identifier: GPL-2.0-or-later
#include "cli/options.h"

#include <ctype.h>

enum value_kind { FLAG, TEXT, LIST, PIDS, COUNT, SIZE, DURATION };

#define AT(field) offsetof(struct options, field)
#define IN(command) (1U << (command))
#define CAPTURING IN(RECORD)
#define READING IN(CONVERT)

/* clang-format off */
static const struct option_spec {
	const char *name;
	char letter;
	enum value_kind kind;
	size_t offset;
	unsigned int commands;
	const char *value, *help;
} specs[] = {
	{ "output", 'o', TEXT, AT(output), IN(RECORD) | IN(CONVERT) | IN(DUMP), "FILE",
	  "write here, not to standard output; FILE.zst is compressed" },
	{ "to", 0, TEXT, AT(format), IN(RECORD) | IN(CONVERT), "FORMAT", "pprof or fxt" },
	{ "pid", 'p', PIDS, AT(pids), CAPTURING, "PID...",
	  "trace these running processes and their descendants" },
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
	{ "symbols", 0, LIST, AT(symbols), CAPTURING | READING, "DIR",
	  "look in DIR for debug files, by build id" },
	{ "debuginfod", 0, FLAG, AT(debuginfod), CAPTURING | READING, NULL,
	  "ask the servers in DEBUGINFOD_URLS for debug files" },
	{ "json", 0, FLAG, AT(json), IN(DUMP), NULL, "write JSON" },
	{ "follow", 'f', FLAG, AT(follow), IN(DUMP), NULL, "keep reading as the file grows" },
	{ "help", 'h', FLAG, AT(help), ~0U, NULL, "show this" },
};
/* clang-format on */

#define for_each_spec(spec, command)                                                           \
	for (const struct option_spec *spec = specs; spec < specs + ARRAY_SIZE(specs); spec++) \
		if (spec->commands & IN(command))

static size_t edit_distance(const char *a, const char *b)
{
	size_t i, j, size = strlen(b), diagonal, above;
	autofree size_t *row = zalloc((size + 1) * sizeof(*row));

	for (j = 0; j <= size; j++)
		row[j] = j;
	for (i = 0; a[i]; i++) {
		diagonal = row[0]++;
		for (j = 0; j < size; j++, diagonal = above) {
			above = row[j + 1];
			row[j + 1] = min(diagonal + (a[i] != b[j]), min(above, row[j]) + 1);
		}
	}
	return row[size];
}

void suggest(struct suggestion *suggestion, const char *candidate)
{
	const char *word = suggestion->word;
	size_t distance = strlen(word) > 1 && starts_with(candidate, word) ?
				  1 :
				  edit_distance(word, candidate);

	if (distance <= 2 && (!suggestion->best || distance < suggestion->distance)) {
		suggestion->best = candidate;
		suggestion->distance = distance;
	}
}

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
	else if (spec->kind == LIST || spec->kind == PIDS)
		vec_push((word_list *)field, value);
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
		store(options, spec, *++word);
	return word;
}

static int check_operands(const struct options *options, const struct command *command)
{
	if (options->command && !*options->command)
		return fail("no command follows \"--\"");
	if (options->operands.count < command->nr_operands)
		return fail("%s needs a trace: fxtread %s %s", command->name, command->name,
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

	for_each_spec(spec, command)
		if (spec->kind >= COUNT)
			*(u64 *)((char *)options + spec->offset) = UNSET;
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

int parse_pids(const struct options *options, pid_list *pids)
{
	vec_for_each(list, &options->pids) {
		autofree char *copy = must(strdup(*list));
		char *word, *rest = copy;
		u64 pid;

		/* As "$(pgrep ...)" gives them, too. */
		while ((word = strsep(&rest, ", \n"))) {
			if (!parse_count(word, &pid) || !pid || pid > INT32_MAX)
				return fail(
					"--pid takes process ids, not '%s'; find them with pgrep",
					*list);
			vec_push(pids, pid);
		}
	}
	return 0;
}

void print_options(enum command_id command)
{
	for_each_spec(spec, command) {
		autofree char *letter = spec->letter ? format("-%c,", spec->letter) : format(" ");
		autofree char *usage =
			format("%-3s --%s %s", letter, spec->name, spec->value ?: "");

		printf("  %-26s %s\n", usage, spec->help);
	}
}
