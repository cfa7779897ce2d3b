// SPDX-License-Identifier: GPL-2.0-or-later
#include "cli/doctor/doctor.h"
#include "base/optional.h"
#include "base/text.h"
#include "cli/options.h"
#include "proc/hierarchies.h"

#include <unistd.h>

static void print_line(const char *label, const char *text)
{
	autofree char *safe = printable(text_of(text));

	printf("%-4s  %s\n", label, safe);
}

void tell(struct doctor *doctor, enum verdict verdict, char *finding, const char *cure)
{
	static const char *const labels[] = { [FINE] = "ok", [NOTE] = "note", [FAULT] = "FAIL" };

	print_line(labels[verdict], finding);
	if (verdict != FINE)
		print_line("", cure);
	doctor->worst = max(doctor->worst, verdict);
	free(finding);
}

bool shell(const char *command, char **line)
{
	autofree char *script = format("exec 2>&1 </dev/null\n%s", command);
	FILE *output = popen(script, "re");
	autofree char *next = NULL;
	size_t size = 0;

	*line = format("it gave no reason");
	if (!output)
		return false;
	while (getline(&next, &size, output) > 0) {
		free(*line);
		*line = must(strndup(next, strcspn(next, "\n")));
	}
	return !pclose(output);
}

static void check_libraries(struct doctor *doctor)
{
	enum optional_library library;

	for (library = 0; library < NR_OPTIONAL_LIBRARIES; library++)
		if (absence_of(library))
			tell(doctor, NOTE, format("%s", absence_of(library)),
			     "Install that library with its headers, and run make again.");
}

static void check_cgroups(struct doctor *doctor)
{
	const struct hierarchy *memory = memory_hierarchy();

	if (!mounted_hierarchies()->count)
		tell(doctor, NOTE, format("no cgroup file system is mounted"),
		     "--cgroup, --unit and the memory of cgroups need one: \"sudo mount -t cgroup2 none /sys/fs/cgroup\".");
	else if (!memory)
		tell(doctor, NOTE, format("no mounted cgroup hierarchy has the memory controller"),
		     "Reports will lack the memory of cgroups. Mount the controller, or boot without cgroup_disable=memory.");
	else
		tell(doctor, FINE,
		     format("the memory controller is on cgroup %s, at %s",
			    is_unified(memory) ? "v2" : "v1", memory->mount_point),
		     NULL);
}

int run_doctor(struct options *options __attribute__((unused)))
{
	struct doctor doctor = { .loaded = !access("/sys/module/memtrace", F_OK) };

	uname(&doctor.system);
	check_building(&doctor);
	check_policies(&doctor);
	check_cgroups(&doctor);
	check_libraries(&doctor);
	check_engines(&doctor);
	return doctor.worst == FAULT ? EXIT_FAILED : EXIT_DONE;
}
