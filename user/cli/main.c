// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/optional.h"
#include "cli/option_table.h"

#include <argz.h>
#include <memtrace/device.h>

static void print_overview(FILE *out)
{
	const struct command *command;

	fputs("fxtread finds the lines that make a program grow.\n\n"
	      "Usage: fxtread COMMAND [OPTIONS]\n"
	      "       fxtread " MT_DEVICE " [OPTIONS] [-- CMD...]    the same as record\n\n",
	      out);
	for (command = commands; command < commands + NR_COMMANDS; command++)
		fprintf(out, "  %-9s %s\n", command->name, command->summary);
	fputs("\nTo start:\n"
	      "  sudo fxtread record -o out.fxt -- ./server\n"
	      "  fxtread report out.fxt\n\n"
	      "\"fxtread COMMAND --help\" has the options and examples.\n",
	      out);
}

static void print_version(void)
{
	enum optional_library library;

	printf("fxtread %s (trace schema %d, device interface %d)\n", MT_RELEASE, MT_SCHEMA_VERSION,
	       MT_INTERFACE_VERSION);
	for (library = 0; library < NR_OPTIONAL_LIBRARIES; library++)
		if (absence_of(library))
			puts(absence_of(library));
}

static void print_help(enum command_id id)
{
	const struct command *command = &commands[id];

	printf("Usage: fxtread %s [OPTIONS] %s\n\n%s.\n", command->name, command->operands,
	       command->summary);
	if (command->first_steps)
		printf("\nTo start:\n%s", command->first_steps);
	print_options(id);
	printf("\nExamples:\n%s", command->examples);
}

static int find_command(const char *word)
{
	struct suggestion suggestion = { word };
	int id;

	for (id = 0; id < NR_COMMANDS; id++) {
		if (!strcmp(word, commands[id].name))
			return id;
		suggest(&suggestion, commands[id].name);
	}
	if (suggestion.best)
		return fail("there is no command '%s'; did you mean %s?", word, suggestion.best);
	return fail("there is no command '%s'; \"fxtread --help\" lists them", word);
}

static char *join_words(char **words)
{
	size_t size;
	char *line;

	if (argz_create(words, &line, &size))
		out_of_memory();
	argz_stringify(line, size, ' ');
	return line;
}

/* @topic is a command's name, or NULL. */
static int run_help(const char *topic)
{
	int id;

	if (!topic) {
		print_overview(stdout);
		return EXIT_DONE;
	}
	id = find_command(topic);
	if (id < 0)
		return EXIT_USAGE;
	print_help(id);
	return EXIT_DONE;
}

static int run_command(int argc, char **argv)
{
	static struct options options;
	int id = RECORD;

	options.words = argv;
	options.command_line = join_words(argv);
	/* A device in place of the command's name is record's operand. */
	if (!names_device(argv[1])) {
		id = find_command(argv[1]);
		argc--;
		argv++;
	}
	if (id < 0 || parse_options(&options, id, argc, argv))
		return EXIT_USAGE;
	if (options.help) {
		print_help(id);
		return EXIT_DONE;
	}
	return commands[id].run(&options);
}

int main(int argc, char **argv)
{
	if (argc < 2) {
		print_overview(stderr);
		return EXIT_USAGE;
	}
	if (!strcmp(argv[1], "--version") || !strcmp(argv[1], "-V")) {
		print_version();
		return EXIT_DONE;
	}
	if (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h") || !strcmp(argv[1], "help"))
		return run_help(argv[2]);
	return run_command(argc, argv);
}
