// SPDX-License-Identifier: GPL-2.0-or-later
#include "cli/options.h"

/* clang-format off */
const struct command commands[NR_COMMANDS] = {
	[RECORD] = {
		.name = "record",
		.operands = "[-p PID... | -- CMD...]",
		.summary = "Record a command, running processes, or the whole machine",
		.examples = "  sudo fxtread record -o out.fxt -- ./server --port 80\n"
			    "  sudo fxtread record -o out.fxt.zst -p 1234 -d 60 --sample-bytes 512K\n"
			    "  sudo fxtread /dev/memtrace > machine.fxt\n",
		.takes_command = true,
		.run = run_record,
	},
	[CONVERT] = {
		.name = "convert",
		.operands = "TRACE --to FORMAT",
		.summary = "Write a trace in another tool's format",
		.examples = "  fxtread convert out.fxt --to pprof -o out.pb.gz\n"
			    "  go tool pprof -top -sample_index=peak_space out.pb.gz\n",
		.nr_operands = 1,
		.run = run_convert,
	},
	[DUMP] = {
		.name = "dump",
		.operands = "TRACE",
		.summary = "Show each record of an FXT file, one to a line",
		.examples = "  fxtread dump out.fxt | less\n"
			    "  fxtread dump --json out.fxt | jq 'select(.name == \"mmap\") | .args.size'\n",
		.nr_operands = 1,
		.run = run_dump,
	},
};
/* clang-format on */
