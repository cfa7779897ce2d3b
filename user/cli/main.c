// SPDX-License-Identifier: GPL-2.0-or-later
#include "cli/options.h"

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

static int print_help(enum command_id id)
{
	const struct command *command = &commands[id];

	printf("Usage: fxtread %s [OPTIONS] %s\n\n%s.\n\n", command->name, command->operands,
	       command->summary);
	print_options(id);
	printf("\nExamples:\n%s", command->examples);
	return EXIT_DONE;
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

static char *join(char **words)
{
	VEC(char) line = {};

	for (; *words; words++)
		*(char *)mempcpy(vec_extend(&line, strlen(*words) + 1), *words, strlen(*words)) =
			words[1] ? ' ' : '\0';
	return line.at;
}

int main(int argc, char **argv)
{
	static struct options options;
	bool asks_help, names_device;
	int id;

	if (argc < 2) {
		print_overview(stderr);
		return EXIT_USAGE;
	}
	if (!strcmp(argv[1], "--version") || !strcmp(argv[1], "-V")) {
		printf("fxtread %s (trace schema %d, device interface %d)\n", MT_RELEASE,
		       MT_SCHEMA_VERSION, MT_INTERFACE_VERSION);
		return EXIT_DONE;
	}
	asks_help = !strcmp(argv[1], "--help") || !strcmp(argv[1], "-h") ||
		    !strcmp(argv[1], "help");
	if (asks_help && argc == 2) {
		print_overview(stdout);
		return EXIT_DONE;
	}

	names_device = starts_with(argv[1], "/dev/");
	id = names_device ? RECORD : find_command(argv[1 + asks_help]);
	if (id < 0 || (!asks_help && parse_options(&options, id, argv + 2 - names_device)))
		return EXIT_USAGE;
	if (asks_help || options.help)
		return print_help(id);
	options.command_line = join(argv);
	return commands[id].run(&options);
}
