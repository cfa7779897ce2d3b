/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The command line. One table serves every command, so an idea has one name. */
#ifndef CLI_OPTIONS_H
#define CLI_OPTIONS_H

#include "base/text.h"

enum exit_status { EXIT_DONE, EXIT_FAILED, EXIT_USAGE, EXIT_OVER_BUDGET };

enum command_id { RECORD, CONVERT, DUMP, NR_COMMANDS };

typedef VEC(char *) word_list;

/* Absent from the command line. */
#define UNSET UINT64_MAX

struct options {
	word_list operands;
	char **command; /* after "--" */
	char *command_line;

	const char *device, *output, *format, *user;
	word_list pids, allocators, symbols;
	bool heap, no_heap, debuginfod, json, follow, help;
	u64 duration, ring_size, frequency, fault_period, sample_bytes, idle;
};

struct command {
	const char *name, *operands, *summary, *examples;
	unsigned int nr_operands;
	bool takes_command;
	int (*run)(struct options *options);
};

extern const struct command commands[NR_COMMANDS];

/* Returns -1 for wrong usage. @words ends with NULL. */
int parse_options(struct options *options, enum command_id command, char **words);
int parse_pids(const struct options *options, pid_list *pids);
void print_options(enum command_id command);

/* For "did you mean": keeps the candidate that is closest to a word, if any is close. */
struct suggestion {
	const char *word, *best;
	size_t distance;
};

void suggest(struct suggestion *suggestion, const char *candidate);

int run_record(struct options *options);
int run_convert(struct options *options);
int run_dump(struct options *options);

#endif
