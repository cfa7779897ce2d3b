// SPDX-License-Identifier: GPL-2.0-or-later
/* Which engines work here. Each is tried on a command that does nothing. */
#include "base/text.h"
#include "cli/doctor/doctor.h"
#include "engines/engine.h"

#include <errno.h>
#include <unistd.h>

static void check_interface(struct doctor *doctor, struct mt_version version)
{
	bool too_new = version.oldest > MT_INTERFACE_VERSION;
	bool too_old = version.newest < MT_INTERFACE_VERSION;

	tell(doctor, too_new || too_old ? FAULT : FINE,
	     format("it serves interface versions %u to %u, and this fxtread needs %d",
		    version.oldest, version.newest, MT_INTERFACE_VERSION),
	     too_new ? "Upgrade fxtread." : "Upgrade the module, and load it again.");
}

static const char *loading_cure(const struct doctor *doctor)
{
	if (doctor->worst == FAULT)
		return "Cure the faults above, and then run \"sudo modprobe memtrace\", or \"make && sudo insmod memtrace.ko\".";
	return "Run \"sudo modprobe memtrace\", or \"make && sudo insmod memtrace.ko\".";
}

/* A fault above, such as the lack of root, is reason enough for the device to be shut. */
static void check_module(struct doctor *doctor)
{
	struct mt_version version = {};

	tell(doctor, doctor->loaded ? FINE : FAULT,
	     format("the module is %s", doctor->loaded ? "loaded" : "not loaded"),
	     loading_cure(doctor));
	if (!module_interface_versions(&version))
		check_interface(doctor, version);
	else if (doctor->worst != FAULT)
		tell(doctor, FAULT, format(MT_DEVICE " cannot be opened: %s", strerror(errno)),
		     "Run fxtread on the host, and not in a container.");
}

/* A recording that loses records still exits 0, so its words count too. */
static bool try_engine(struct doctor *doctor, const char *engine, const char *options,
		       enum verdict failure)
{
	autofree char *command = format(
		"words=$(/proc/%d/exe record --engine %s %s -o /dev/null -- true 2>&1) || { echo \"$words\"; exit 1; }\n"
		"! echo \"$words\" | grep incomplete:",
		getpid(), engine, options);
	autofree char *line = NULL;
	bool works = shell(command, &line);

	tell(doctor, works ? FINE : failure,
	     format("a trial of the %s engine %s", engine, works ? "worked" : "failed"), line);
	return works;
}

static void recommend(const char *sudo, const char *arguments, const char *purpose)
{
	autofree char *program = printable(text_of(program_invocation_name));

	printf("  %s:\n      %s%s %s\n", purpose, sudo, program, arguments);
}

static void print_what_works(const struct doctor *doctor, bool uprobe_works, bool inline_works,
			     bool preload_works)
{
	puts("\nWhat works here:");
	if (uprobe_works) {
		recommend("sudo ", "record -o out.fxt -- CMD", "Recording any command");
		recommend("sudo ", "record -o out.fxt -p PID", "Attaching to a running process");
	} else if (doctor->loaded && geteuid()) {
		recommend("sudo ", "doctor", "Perhaps the module, which only root can try");
	}
	if (inline_works)
		recommend(yamas_obstacle(false) ? "sudo " : "",
			  "record --engine inline -o out.fxt -p PID",
			  "Attaching to a running process, with no traps or module");
	if (preload_works)
		recommend("", "record --engine preload -o out.fxt -- CMD",
			  "Recording a dynamically linked command, with no module or root");
	recommend("", "report out.fxt", "Reading a trace from any machine");
}

/* The module's trial sets no uprobe, since that pauses every process which maps the C library. */
void check_engines(struct doctor *doctor)
{
	bool uprobe_works, inline_works, preload_works;

	check_module(doctor);
	uprobe_works = doctor->worst != FAULT && try_engine(doctor, "uprobe", "--no-heap", FAULT);
	inline_works = try_engine(doctor, "inline", "", NOTE);
	preload_works = try_engine(doctor, "preload", "", uprobe_works ? NOTE : FAULT);
	print_what_works(doctor, uprobe_works, inline_works, preload_works);
}
