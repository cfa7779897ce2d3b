// SPDX-License-Identifier: GPL-2.0-or-later
#include "cli/options.h"

/* clang-format off */
const struct command commands[NR_COMMANDS] = {
	[RECORD] = {
		.name = "record",
		.operands = "[-p PID... | --cgroup PATH | --unit NAME | -- CMD...]",
		.summary = "Record a command, running processes, a service or the whole machine",
		.first_steps =
			"  sudo fxtread record -o out.fxt --no-events -- ./job       # why is it killed?\n"
			"  sudo fxtread record -o out.fxt --find-lost -- ./server    # what leaks?\n"
			"  fxtread report out.fxt                                    # the answer\n",
		.examples = "  sudo fxtread record -o out.fxt -- ./server --port 80\n"
			    "  sudo fxtread record -o out.fxt.zst -p 1234 -d 60 --sample-bytes 512K\n"
			    "  sudo fxtread record -o out.fxt.zst --unit nginx --max-size 200M\n"
			    "  fxtread record -o out.fxt.zst --engine preload -- make\n"
			    "  fxtread record -o out.fxt.zst --engine inline --sample-bytes 512K -p 1234\n"
			    "  mpirun -n 4 fxtread record -o rank-%r.fxt -- ./solver\n"
			    "  sudo fxtread /dev/memtrace > machine.fxt\n"
			    "  sudo pkill -USR1 -x fxtread    # write the totals so far, and go on\n",
		.takes_command = true,
		.run = run_record,
	},
	[REPORT] = {
		.name = "report",
		.operands = "TRACE...",
		.summary = "Say what grew, leaked or was killed, and at which lines",
		.first_steps =
			"  fxtread report out.fxt             # the cause of a kill first, then leaks\n"
			"  fxtread report out.fxt --job 42    # the same for one Slurm job\n",
		.examples = "  fxtread report out.fxt --html out.html\n"
			    "  fxtread report snapshots/ --json | jq .findings[0]\n"
			    "  fxtread report rank-*.fxt --by function\n"
			    "  fxtread report out.fxt --from 02:50 --until 03:00\n",
		.nr_operands = 1,
		.takes_job = true,
		.run = run_report,
	},
	[TOP] = {
		.name = "top",
		.operands = "[-p PID... | --cgroup PATH | --unit NAME | -- CMD...]",
		.summary = "Watch the live sites as they grow",
		.examples = "  sudo fxtread top -p 1234\n"
			    "  fxtread top --engine preload -- ./server\n",
		.takes_command = true,
		.run = run_top,
	},
	[DIFF] = {
		.name = "diff",
		.operands = "OLD NEW",
		.summary = "Show what grew and shrank between two traces",
		.examples = "  fxtread diff before.fxt after.fxt\n"
			    "  fxtread diff before.fxt after.fxt --sample-type alloc_objects\n",
		.nr_operands = 2,
		.run = run_diff,
	},
	[CHECK] = {
		.name = "check",
		.operands = "TRACE...",
		.summary = "Hold a trace to budgets, and exit 3 if it is over one",
		.examples = "  fxtread check out.fxt --max-peak 1.5GiB --max-leaked 0\n"
			    "  fxtread check out.fxt --baseline main.json --max-growth 5%\n",
		.nr_operands = 1,
		.takes_job = true,
		.run = run_check,
	},
	[CONVERT] = {
		.name = "convert",
		.operands = "TRACE... --to FORMAT",
		.summary = "Write a trace in another tool's format",
		.examples = "  fxtread convert out.fxt --to pprof -o out.pb.gz\n"
			    "  go tool pprof -top -sample_index=peak_space out.pb.gz\n"
			    "  fxtread convert out.fxt --to folded --sample-type alloc_space\n"
			    "  fxtread convert out.fxt --to fxt --pid 1234 --from -10m -o part.fxt\n",
		.nr_operands = 1,
		.takes_job = true,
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
	[DOCTOR] = {
		.name = "doctor",
		.operands = "",
		.summary = "Check that this machine can record, and say how to cure it if not",
		.examples = "  sudo fxtread doctor\n",
		.run = run_doctor,
	},
};
/* clang-format on */
