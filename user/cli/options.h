/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The command line. One table serves every command, so an idea has one name. */
#ifndef CLI_OPTIONS_H
#define CLI_OPTIONS_H

#include "base/clock.h"
#include "base/suggestion.h"

enum exit_status { EXIT_DONE, EXIT_FAILED, EXIT_USAGE, EXIT_OVER_BUDGET };

enum command_id { RECORD, REPORT, TOP, DIFF, CHECK, CONVERT, DUMP, DOCTOR, NR_COMMANDS };

typedef VEC(char *) word_list;

/* A number that is absent from the command line. */
#define UNSET UINT64_MAX
/* 100%, in the unit that percentages are kept in. */
#define WHOLE 1000000

static inline u64 given_or(u64 value, u64 otherwise)
{
	return value == UNSET ? otherwise : value;
}

struct options {
	word_list operands;
	char **command; /* after "--" */
	char **words; /* all of fxtread's own */
	char *command_line; /* the same, joined */

	const char *device, *output, *format, *user, *cgroup, *unit, *engine;
	const char *html, *by, *sample_type, *baseline, *job;
	const char *metrics;
	pid_list pids;
	word_list allocators, symbols, suppressions;
	struct moment from, until;
	bool kernel, find_lost;
	bool heap, no_heap, no_events, debuginfod, json, follow, no_default_suppressions, all, help;
	u64 duration, ring_size, frequency, fault_period, sample_bytes, idle;
	u64 max_size, every, keep, interval, top, depth;
	u64 max_peak, max_leaked, max_lost, max_allocations, max_rss;
	u64 max_growth, max_overhead; /* in parts of WHOLE */
};

struct command {
	const char *name, *operands, *summary, *examples;
	const char *first_steps; /* examples that --help shows before the options; may be NULL */
	unsigned int nr_operands;
	bool takes_job; /* any number of traces, for its one operand */
	bool takes_command; /* to run, after "--" */
	int (*run)(struct options *options);
};

extern const struct command commands[NR_COMMANDS];

/* Such an operand of record or top is the module's device. */
static inline bool names_device(const char *word)
{
	return starts_with(word, "/dev/");
}

/* Fill zeroed @options from argv[1] on. Returns -1 for wrong usage. */
int parse_options(struct options *options, enum command_id command, int argc, char **argv);
int check_sample_type(const struct options *options);

int run_record(struct options *options);
int run_report(struct options *options);
int run_top(struct options *options);
int run_diff(struct options *options);
int run_check(struct options *options);
int run_doctor(struct options *options);
int run_convert(struct options *options);
int run_dump(struct options *options);

#endif
