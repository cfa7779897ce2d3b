/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Every option of every command. The parser and --help both read this. */
#ifndef CLI_OPTION_TABLE_H
#define CLI_OPTION_TABLE_H

#include "cli/options.h"

#define MAX_OPTION_ROWS 96

enum value_kind { FLAG, TEXT, LIST, PIDS, MOMENT, COUNT, SIZE, DURATION, PERCENT };

struct option_spec {
	const char *name; /* NULL in a heading, which has only @help */
	char letter; /* 0 if it has no short form */
	enum value_kind kind;
	size_t offset; /* of its field in struct options */
	unsigned int commands; /* IN() each that takes it */
	const char *value, *help; /* as --help shows them */
};

#define IN(command) (1U << (command))

/* It ends with a zeroed row. */
extern const struct option_spec option_table[];

#define for_each_spec(spec, command)                                            \
	for (const struct option_spec *spec = option_table; spec->help; spec++) \
		if (spec->commands & IN(command))

void print_options(enum command_id command);

#endif
