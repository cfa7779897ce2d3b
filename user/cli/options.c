// SPDX-License-Identifier: GPL-2.0-or-later
/* Parsing a command line by the table of options. */
#include "cli/option_table.h"
#include "model/measures.h"

#include <ctype.h>
#include <getopt.h>
#include <limits.h>
#include <math.h>

#define MAX_PERCENT 1000000

static void *field_of(struct options *options, const struct option_spec *spec)
{
	return (char *)options + spec->offset;
}

static bool is_number(enum value_kind kind)
{
	return kind == COUNT || kind == SIZE || kind == DURATION || kind == PERCENT;
}

static void unset_numbers(struct options *options)
{
	const struct option_spec *spec;

	for (spec = option_table; spec->help; spec++)
		if (is_number(spec->kind))
			*(u64 *)field_of(options, spec) = UNSET;
}

/* Newlines separate them too, so that -p "$(pgrep nginx)" works. */
static bool parse_pids(const char *list, pid_list *pids)
{
	autofree char *copy = must(strdup(list));
	char *rest = copy;

	while (rest) {
		const char *word = strsep(&rest, ", \n");
		u64 pid;

		if (!parse_count(word, &pid) || !pid || pid > INT32_MAX)
			return false;
		vec_push(pids, pid);
	}
	return true;
}

static bool parse_percent(const char *text, u64 *parts)
{
	char *end;
	double percent = strtod(text, &end);

	if (*end == '%')
		end++;
	if (!isdigit((u8)*text) || *end || percent > MAX_PERCENT)
		return false;
	*parts = llround(percent * WHOLE / 100);
	return true;
}

/* Returns false if @value is not of that kind. */
static bool parse_value(enum value_kind kind, char *value, void *field)
{
	u64 *number = field;

	switch (kind) {
	case FLAG:
		*(bool *)field = true;
		return true;
	case TEXT:
		*(const char **)field = value;
		return true;
	case LIST:
		vec_push((word_list *)field, value);
		return true;
	case PIDS:
		return parse_pids(value, field);
	case MOMENT:
		return parse_moment(value, field);
	case COUNT:
		return parse_count(value, number) && *number <= INT64_MAX;
	case SIZE:
		return parse_size(value, number);
	case DURATION:
		return parse_duration(value, number) && *number > 0;
	case PERCENT:
		return parse_percent(value, number);
	}
	return false;
}

static int refuse_value(const struct option_spec *spec, const char *value)
{
	static const char *const expected[] = {
		[PIDS] = "process ids",
		[MOMENT] = "a time such as 90s, -10m, 03:00 or '2026-01-31 03:00'",
		[COUNT] = "a whole number",
		[SIZE] = "a size such as 4096, 512K or 1.5GiB",
		[DURATION] = "a time above zero such as 10, 0.5, 90s or 2h",
		[PERCENT] = "a percentage such as 5%",
	};
	const char *cure = spec->kind == PIDS ? "; find them with pgrep" : "";

	return fail("--%s takes %s, not '%s'%s", spec->name, expected[spec->kind], value, cure);
}

/* @value is NULL if none was given. */
static int store(struct options *options, const struct option_spec *spec, char *value)
{
	if (spec->kind == FLAG && value)
		return fail("--%s takes no value", spec->name);
	if (spec->kind != FLAG && (!value || !*value))
		return fail("--%s needs a value: --%s %s", spec->name, spec->name, spec->value);
	if (!parse_value(spec->kind, value, field_of(options, spec)))
		return refuse_value(spec, value);
	return 0;
}

/* What getopt_long() returns, apart from the codes of options. */
enum { GOT_END = -1, GOT_OPERAND = 1, GOT_NO_VALUE = ':' };

/* With these first, getopt_long() leaves the words in order, and prints no message of its own. */
#define GETOPT_MODES "-:"

struct parser {
	struct options *options;
	enum command_id command;
	int argc;
	char **argv;
	/* The command's rows of the table, as getopt_long() takes them. */
	char letters[sizeof(GETOPT_MODES) + MAX_OPTION_ROWS * sizeof("x::")];
	struct option long_options[MAX_OPTION_ROWS + 1];
};

/* What getopt_long() returns for this option: its letter, or else a number that is no letter. */
static int code_of(const struct option_spec *spec)
{
	return spec->letter ?: UCHAR_MAX + 1 + (int)(spec - option_table);
}

/*
 * Flags are said to take an optional value, which store() then refuses. So "-fh" is
 * no bundle of two options, and each call of getopt_long() takes whole words.
 */
static void describe_options(struct parser *parser)
{
	char *letters = stpcpy(parser->letters, GETOPT_MODES);
	struct option *option = parser->long_options;

	for_each_spec(spec, parser->command) {
		bool is_flag = spec->kind == FLAG;

		option->name = spec->name;
		option->has_arg = is_flag ? optional_argument : required_argument;
		option->val = code_of(spec);
		option++;
		if (spec->letter)
			letters += sprintf(letters, "%c%s", spec->letter, is_flag ? "::" : ":");
	}
}

static const struct option_spec *find_spec(enum command_id command, int code)
{
	for_each_spec(spec, command)
		if (code_of(spec) == code)
			return spec;
	return NULL;
}

static bool is_long_option(const char *word)
{
	return starts_with(word, "--");
}

/* Without its dashes or its "=VALUE". Returns a string to free. */
static char *name_in(const char *word)
{
	const char *name = word + strlen(is_long_option(word) ? "--" : "-");

	return must(strndup(name, strcspn(name, "=")));
}

/* getopt_long() accepts these, but a script that used one could be broken by any new option. */
static bool is_abbreviation(const char *word, const struct option_spec *spec)
{
	autofree char *name = name_in(word);

	return is_long_option(word) && strcmp(name, spec->name) != 0;
}

static int refuse_option(enum command_id command, const char *word)
{
	autofree char *name = name_in(word);
	struct suggestion suggestion = { .word = name };

	for_each_spec(spec, command)
		suggest(&suggestion, spec->name);
	if (suggestion.best && strlen(name) > 1)
		return fail("%s has no option %s; did you mean --%s?", commands[command].name, word,
			    suggestion.best);
	return fail("%s has no option %s; its --help lists them", commands[command].name, word);
}

/* "-p 1 2 3" names three processes, in a command that has no operands to mistake them for. */
static int take_more_pids(struct parser *parser, const struct option_spec *spec)
{
	if (commands[parser->command].nr_operands)
		return 0;
	for (; optind < parser->argc && isdigit((u8)*parser->argv[optind]); optind++)
		if (store(parser->options, spec, parser->argv[optind]))
			return -1;
	return 0;
}

/* In "-o -- CMD" the file was forgotten, but getopt_long() takes the "--" for it. */
static bool took_separator(const struct parser *parser)
{
	return optarg == parser->argv[optind - 1] && !strcmp(optarg, "--");
}

/* @code is what getopt_long() has just returned for @word. */
static int take_option(struct parser *parser, int code, const char *word)
{
	const struct option_spec *spec =
		find_spec(parser->command, code == GOT_NO_VALUE ? optopt : code);

	if (!spec || is_abbreviation(word, spec))
		return refuse_option(parser->command, word);
	if (store(parser->options, spec, took_separator(parser) ? NULL : optarg))
		return -1;
	if (spec->kind == PIDS)
		return take_more_pids(parser, spec);
	return 0;
}

static void take_operand(struct parser *parser, char *word)
{
	struct options *options = parser->options;

	if (commands[parser->command].takes_command && names_device(word) && !options->device)
		options->device = word;
	else
		vec_push(&options->operands, word);
}

/* What follows "--" is a command to run, or else operands. */
static void take_rest(struct parser *parser, char **words)
{
	if (commands[parser->command].takes_command) {
		parser->options->command = words;
		return;
	}
	for (; *words; words++)
		take_operand(parser, *words);
}

static int take_words(struct parser *parser)
{
	int next = 1;

	optind = 0; /* makes getopt_long() start afresh, at argv[1] */
	while (next < parser->argc) {
		char *word = parser->argv[next];
		int code = getopt_long(parser->argc, parser->argv, parser->letters,
				       parser->long_options, NULL);

		if (code == GOT_END) {
			take_rest(parser, parser->argv + optind);
			break;
		}
		if (code == GOT_OPERAND)
			take_operand(parser, word);
		else if (take_option(parser, code, word))
			return -1;
		next = optind;
	}
	return 0;
}

static int check_operands(const struct options *options, const struct command *command)
{
	const char *needed = command->nr_operands > 1 ? "two traces" : "a trace";
	const char *cure = command->takes_command ? "put \"--\" before a command to run" :
						    "name an output with -o";

	if (options->command && !*options->command)
		return fail("no command follows \"--\"");
	if (options->operands.count < command->nr_operands)
		return fail("%s needs %s: fxtread %s %s", command->name, needed, command->name,
			    command->operands);
	if (options->operands.count > command->nr_operands && !command->takes_job)
		return fail("%s does not expect '%s'; %s", command->name,
			    options->operands.at[command->nr_operands], cure);
	return 0;
}

int parse_options(struct options *options, enum command_id command, int argc, char **argv)
{
	struct parser parser = {
		.options = options,
		.command = command,
		.argc = argc,
		.argv = argv,
	};

	unset_numbers(options);
	describe_options(&parser);
	if (take_words(&parser))
		return -1;
	if (options->help)
		return 0;
	return check_operands(options, &commands[command]);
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
