// SPDX-License-Identifier: GPL-2.0-or-later
/* Every spelling of a command line that scripts may use, and those that are refused. */
#include "cli/options.h"
#include "unit.h"

#define MAX_WORDS 16

/* Static, as in main(): the options' lists last as long as the process. */
static struct options options;

/* Spaces separate the words of @line. Call this once in a test. */
static int parse(enum command_id command, const char *line)
{
	static char *argv[MAX_WORDS];
	char *rest = format("%s %s", commands[command].name, line);
	int argc;

	for (argc = 0; rest; argc++)
		argv[argc] = strsep(&rest, " ");
	return parse_options(&options, command, argc, argv);
}

static const struct {
	const char *line, *output;
} outputs[] = {
	{ "-o out in", "out" },	      { "-oout in", "out" },	 { "--output out in", "out" },
	{ "--output=out in", "out" }, { "in -o out", "out" },	 { "-o first in -o out", "out" },
	{ "-o out -- in", "out" },    { "in -o out --", "out" }, { "in -o -", "-" },
	{ "in -o --json", "--json" }, { "in -o=out", "=out" },	 { "in --output=a=b", "a=b" },
	{ "in --output=--", "--" },   { "in -o--", "--" },
};

TEST_EACH(a_value_is_joined_to_its_option_or_follows_it, ARRAY_SIZE(outputs))
{
	expect_equal(parse(DUMP, outputs[run].line), 0);
	expect_string(options.output, outputs[run].output);
	expect_equal(options.operands.count, 1);
	expect_string(options.operands.at[0], "in");
	expect(!options.json);
	expect_string(said(), "");
}

TEST(options_may_follow_operands_under_posixly_correct)
{
	setenv("POSIXLY_CORRECT", "1", 1);
	expect_equal(parse(DIFF, "old --json new"), 0);
	expect(options.json);
	expect_string(options.operands.at[0], "old");
	expect_string(options.operands.at[1], "new");
}

TEST(only_operands_follow_two_dashes)
{
	expect_equal(parse(DIFF, "-- --json --"), 0);
	expect(!options.json);
	expect_string(options.operands.at[0], "--json");
	expect_string(options.operands.at[1], "--");
}

TEST(one_dash_is_an_operand)
{
	expect_equal(parse(DUMP, "- -f"), 0);
	expect_string(options.operands.at[0], "-");
	expect(options.follow);
}

TEST(the_command_to_run_keeps_its_own_options)
{
	expect_equal(parse(RECORD, "/dev/other --heap -- ls -o --"), 0);
	expect_string(options.device, "/dev/other");
	expect(options.heap && !options.output);
	expect_string(options.command[0], "ls");
	expect_string(options.command[1], "-o");
	expect_string(options.command[2], "--");
	expect(!options.command[3]);
}

TEST(pids_come_in_lists_and_in_further_words)
{
	expect_equal(parse(RECORD, "-p 1,2\n3 4 5 --heap --pid=6 7"), 0);
	expect_equal(options.pids.count, 7);
	for (size_t i = 0; i < options.pids.count; i++)
		expect_equal(options.pids.at[i], i + 1);
}

TEST(a_number_after_a_pid_may_be_a_trace)
{
	expect_equal(parse(REPORT, "-p 1 2"), 0);
	expect_equal(options.pids.count, 1);
	expect_string(options.operands.at[0], "2");
}

TEST(values_have_their_units)
{
	expect_equal(parse(CHECK, "in --max-peak 2K --max-growth 2.5% -n0 --from -10m "
				  "--symbols a --symbols b"),
		     0);
	expect_equal(options.max_peak, 2048);
	expect_equal(options.max_growth, WHOLE / 40);
	expect_equal(options.top, 0);
	expect_equal(options.from.kind, BEFORE_END);
	expect_equal(options.from.value, 600 * SECOND);
	expect_equal(options.symbols.count, 2);
	expect_equal(options.max_leaked, UNSET);
	expect_equal(options.until.kind, MOMENT_NONE);
}

TEST_EACH(help_needs_no_operands, NR_COMMANDS)
{
	expect_equal(parse(run, "-h"), 0);
	expect(options.help);
}

static const struct {
	enum command_id command;
	const char *line, *message;
} refusals[] = {
	{ REPORT, "in --jsno", "report has no option --jsno; did you mean --json?" },
	{ REPORT, "in -json", "report has no option -json; did you mean --json?" },
	{ REPORT, "in --follow", "report has no option --follow; its --help lists them" },
	{ REPORT, "in -x", "report has no option -x; its --help lists them" },
	{ REPORT, "in -:", "report has no option -:; its --help lists them" },
	{ REPORT, "in --=", "report has no option --=; its --help lists them" },
	/* Abbreviations: of a flag, with a value, without one, and of two options. */
	{ REPORT, "in --jso", "report has no option --jso; did you mean --json?" },
	{ REPORT, "in --outp=x", "report has no option --outp=x; did you mean --output?" },
	{ REPORT, "in --outp", "report has no option --outp; did you mean --output?" },
	{ CHECK, "in --max 1", "check has no option --max; did you mean --max-peak?" },
	/* A bundle. */
	{ DUMP, "in -fh", "--follow takes no value" },
	{ DUMP, "in --json=", "--json takes no value" },
	{ DUMP, "in -o", "--output needs a value: --output FILE" },
	{ DUMP, "in --output=", "--output needs a value: --output FILE" },
	{ RECORD, "--unit", "--unit needs a value: --unit NAME" },
	{ RECORD, "-o -- ls", "--output needs a value: --output FILE" },
	{ RECORD, "-p 0", "--pid takes process ids, not '0'; find them with pgrep" },
	{ RECORD, "-p 1 2x", "--pid takes process ids, not '2x'; find them with pgrep" },
	{ RECORD, "-F 1.5", "--frequency takes a whole number, not '1.5'" },
	{ RECORD, "-d 0",
	  "--duration takes a time above zero such as 10, 0.5, 90s or 2h, not '0'" },
	{ CHECK, "in --max-rss x", "--max-rss takes a size such as 4096, 512K or 1.5GiB, not 'x'" },
	{ CHECK, "in --max-growth 5%%", "--max-growth takes a percentage such as 5%, not '5%%'" },
	{ REPORT, "in --from noon",
	  "--from takes a time such as 90s, -10m, 03:00 or '2026-01-31 03:00', not 'noon'" },
	{ RECORD, "--", "no command follows \"--\"" },
	{ RECORD, "ls", "record does not expect 'ls'; put \"--\" before a command to run" },
	{ DUMP, "in out", "dump does not expect 'out'; name an output with -o" },
	{ REPORT, "--json", "report needs a trace: fxtread report TRACE..." },
	{ DIFF, "old", "diff needs two traces: fxtread diff OLD NEW" },
};

TEST_EACH(wrong_usage_gets_one_message, ARRAY_SIZE(refusals))
{
	autofree char *expected = format("fxtread: %s\n", refusals[run].message);

	expect(parse(refusals[run].command, refusals[run].line) < 0);
	expect_string(said(), expected);
}
