// SPDX-License-Identifier: GPL-2.0-or-later
#include "cli/option_table.h"

#define AT(field) offsetof(struct options, field)
#define CAPTURING (IN(RECORD) | IN(TOP))
#define JUDGING (IN(REPORT) | IN(DIFF) | IN(CHECK))
#define READING (IN(CONVERT) | JUDGING)
#define EVERY_COMMAND (IN(NR_COMMANDS) - 1)

/*
 * In the order of --help. An option has a row for each meaning or heading that it has.
 * tools/package makes the manual page and the completions from what is printed.
 */
/* clang-format off */
#define HEADING(text) { .help = (text) }

const struct option_spec option_table[] = {
	HEADING("What to trace, in place of a command or the whole machine"),
	{ "pid", 'p', PIDS, AT(pids), CAPTURING, "PID...",
	  "these running processes and their descendants" },
	{ "unit", 0, TEXT, AT(unit), CAPTURING, "NAME", "a systemd service, across restarts" },
	{ "cgroup", 0, TEXT, AT(cgroup), CAPTURING, "PATH", "a cgroup's present and future members" },

	HEADING("Budgets"),
	{ "max-peak", 0, SIZE, AT(max_peak), IN(CHECK), "SIZE", "for the heap's peak" },
	{ "max-leaked", 0, SIZE, AT(max_leaked), IN(CHECK), "SIZE",
	  "for what is live at the end, after suppressions" },
	{ "max-lost", 0, SIZE, AT(max_lost), IN(CHECK), "SIZE",
	  "for what nothing points to; record with --find-lost" },
	{ "max-allocations", 0, COUNT, AT(max_allocations), IN(CHECK), "N", "for allocator calls" },
	{ "max-rss", 0, SIZE, AT(max_rss), IN(CHECK), "SIZE", "for any one process's peak RSS" },
	{ "baseline", 0, TEXT, AT(baseline), IN(CHECK), "FILE", "a trace, or a saved report --json" },
	{ "max-growth", 0, PERCENT, AT(max_growth), IN(CHECK), "PERCENT",
	  "how far each of those may be over the baseline's" },

	HEADING("Common options"),
	{ "to", 0, TEXT, AT(format), IN(CONVERT), "FORMAT", "pprof, perfetto, memtrack, folded or fxt" },
	{ "output", 'o', TEXT, AT(output), IN(RECORD) | IN(CONVERT) | IN(DUMP) | IN(REPORT) | IN(DIFF),
	  "FILE", "write here, not to standard output; FILE.zst is compressed" },
	{ "duration", 'd', DURATION, AT(duration), CAPTURING, "SECONDS", "stop after this long" },
	{ "find-lost", 0, FLAG, AT(find_lost), IN(RECORD), NULL,
	  "scan for pointers: tell lost blocks from held ones, and name the holders" },
	{ "no-events", 0, FLAG, AT(no_events), IN(RECORD) | IN(CONVERT), NULL,
	  "write a small trace: totals, timeline and stacks, but no calls" },
	{ "engine", 0, TEXT, AT(engine), CAPTURING, "NAME",
	  "uprobe; or, faster and without the module, inline or preload" },
	{ "sample-bytes", 0, SIZE, AT(sample_bytes), CAPTURING, "N",
	  "record one allocation in about N bytes, and scale up" },
	{ "sample-type", 0, TEXT, AT(sample_type), IN(DIFF), "NAME", "what to compare, such as peak_space" },
	{ "html", 0, TEXT, AT(html), IN(REPORT), "FILE", "write a page that works offline" },
	{ "json", 0, FLAG, AT(json), IN(DUMP) | IN(REPORT) | IN(DIFF), NULL, "write JSON" },
	{ "all", 0, FLAG, AT(all), IN(REPORT), NULL, "print every table, not only the findings" },
	{ "top", 'n', COUNT, AT(top), JUDGING | IN(TOP), "N", "findings, and sites in each list (0 for all)" },
	{ "depth", 0, COUNT, AT(depth), IN(REPORT), "N",
	  "frames of each stack (4; 0 for all, with the libraries')" },
	{ "by", 0, TEXT, AT(by), IN(REPORT), "VIEW",
	  "site; function; or type: live items of each name and size" },
	{ "follow", 'f', FLAG, AT(follow), IN(DUMP), NULL, "keep reading as the file grows" },
	{ "help", 'h', FLAG, AT(help), EVERY_COMMAND, NULL, "show this" },

	HEADING("Long runs"),
	{ "max-size", 0, SIZE, AT(max_size), IN(RECORD), "SIZE",
	  "never write more: keep the newest events, and all the totals" },
	{ "every", 0, DURATION, AT(every), IN(RECORD), "SECONDS",
	  "write snapshots into the directory of -o, and no events" },
	{ "keep", 0, COUNT, AT(keep), IN(RECORD), "N", "remove all but the newest N snapshots there" },
	{ "metrics", 0, TEXT, AT(metrics), IN(RECORD), "FILE",
	  "also keep a Prometheus text file for node_exporter" },

	HEADING("Recording more"),
	{ "heap", 0, FLAG, AT(heap), CAPTURING, NULL, "record malloc, even for the whole machine" },
	{ "kernel", 0, FLAG, AT(kernel), IN(RECORD), NULL,
	  "sample the kernel's own allocations too: pipes, sockets, drivers" },
	{ "allocator", 0, LIST, AT(allocators), CAPTURING, "SPEC",
	  "trace a pool too: 'pool_get(_, size); pool_put(_, ptr)'" },
	{ "idle", 0, DURATION, AT(idle), CAPTURING, "SECONDS",
	  "find live bytes on pages that go unused for this long" },

	HEADING("Cost"),
	{ "no-heap", 0, FLAG, AT(no_heap), CAPTURING, NULL,
	  "record only mappings, samples and RSS, which costs little" },
	{ "max-overhead", 0, PERCENT, AT(max_overhead), CAPTURING, "PERCENT",
	  "take the heap probes out if they slow it down by more" },
	{ "frequency", 'F', COUNT, AT(frequency), CAPTURING, "HZ",
	  "CPU samples a second (99; 0 for none)" },
	{ "fault-period", 0, COUNT, AT(fault_period), CAPTURING, "N",
	  "sample one page fault in N (64; 0 for none)" },
	{ "ring-size", 0, SIZE, AT(ring_size), CAPTURING, "SIZE",
	  "each online CPU's ring, from 64K (up to 8M by default)" },

	HEADING("Privileges"),
	{ "user", 0, TEXT, AT(user), CAPTURING, "NAME", "run the command as this user" },

	HEADING("Formats"),
	{ "to", 0, TEXT, AT(format), IN(RECORD), "FORMAT", "pprof, perfetto, memtrack, folded or fxt" },
	{ "sample-type", 0, TEXT, AT(sample_type), IN(RECORD) | IN(CONVERT), "NAME",
	  "what to fold, such as peak_space" },
	{ "interval", 0, DURATION, AT(interval), IN(RECORD) | IN(CONVERT), "SECONDS",
	  "between Perfetto's heap dumps" },

	HEADING("Selecting"),
	{ "pid", 'p', PIDS, AT(pids), READING, "PID", "only this process; may be repeated" },
	{ "job", 0, TEXT, AT(job), READING, "ID", "only this Slurm job, or a step such as 42.0" },
	{ "user", 0, TEXT, AT(user), READING, "NAME", "only this user's processes; a name or a uid" },
	{ "from", 0, MOMENT, AT(from), READING, "TIME", "only from 90s in, -10m before the end, or 03:00" },
	{ "until", 0, MOMENT, AT(until), READING, "TIME", "only until then" },

	HEADING("Known leaks"),
	{ "suppressions", 0, LIST, AT(suppressions), JUDGING, "FILE",
	  "do not count as leaks the stacks that match leak:PATTERN" },
	{ "no-default-suppressions", 0, FLAG, AT(no_default_suppressions), JUDGING, NULL,
	  "count the C and C++ runtimes' own blocks too" },

	HEADING("Stripped programs"),
	{ "symbols", 0, LIST, AT(symbols), CAPTURING | READING, "DIR",
	  "look in DIR for debug files, by build id" },
	{ "debuginfod", 0, FLAG, AT(debuginfod), CAPTURING | READING, NULL,
	  "ask the servers in DEBUGINFOD_URLS for debug files" },
	{}
};
/* clang-format on */

_Static_assert(ARRAY_SIZE(option_table) <= MAX_OPTION_ROWS, "the parser has no room for them");

static void print_option(const struct option_spec *spec)
{
	autofree char *letter = spec->letter ? format("-%c,", spec->letter) : format(" ");
	autofree char *usage = format("%-3s --%s %s", letter, spec->name, spec->value ?: "");

	printf("  %-29s %s\n", usage, spec->help);
}

/* A heading is printed only if the command has an option under it. */
void print_options(enum command_id command)
{
	const struct option_spec *spec;
	const char *heading = NULL;

	for (spec = option_table; spec->help; spec++) {
		if (!spec->name)
			heading = spec->help;
		if (!(spec->commands & IN(command)))
			continue;
		if (heading)
			printf("\n%s:\n", heading);
		heading = NULL;
		print_option(spec);
	}
}
