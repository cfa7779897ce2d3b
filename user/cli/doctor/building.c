// SPDX-License-Identifier: GPL-2.0-or-later
/* What building the module needs. */
#include "base/text.h"
#include "cli/doctor/doctor.h"
#include "formats/input.h"

#include <unistd.h>

#define OLDEST_KERNEL "4.19"
#define OLDEST_ENTERPRISE_KERNEL "4.18.0-147"

EMBED(compiler_script, "kmod/compiler");

static bool is_enterprise(const char *release)
{
	return strstr(release, ".el");
}

static void check_kernel(struct doctor *doctor)
{
	const char *release = doctor->system.release;
	const char *oldest = is_enterprise(release) ? OLDEST_ENTERPRISE_KERNEL : OLDEST_KERNEL;
	static const char *const cpus[] = { "x86_64", "aarch64", NULL };
	enum verdict verdict = FINE;

	if (!starts_with_any(doctor->system.machine, cpus))
		verdict = FAULT;
	else if (!doctor->loaded && strverscmp(release, oldest) < 0)
		verdict = NOTE;
	tell(doctor, verdict, format("Linux %s on %s", release, doctor->system.machine),
	     "The module needs x86-64 or arm64, and Linux 4.19 or RHEL 8.1; its build says if a vendor has backported enough.");
}

/* It may be compressed. Returns text to free, or NULL. */
static char *read_config(const char *path)
{
	VEC(char) text = {};
	struct input input;

	if (access(path, R_OK) || input_open(&input, path))
		return NULL;
	while (!input_fill(&input, 1) && input.size) {
		vec_append(&text, input.data, input.size);
		input_skip(&input, input.size);
	}
	input_close(&input);
	vec_push(&text, '\0');
	return text.at;
}

/* Returns text to free, or NULL. */
static char *find_config(const char *release)
{
	autofree char *in_boot = format("/boot/config-%s", release);
	autofree char *in_headers = format("/lib/modules/%s/build/.config", release);
	autofree char *in_modules = format("/lib/modules/%s/config", release);
	const char *const paths[] = { "/proc/config.gz", in_boot, in_modules, in_headers };
	char *config = NULL;
	size_t i;

	for (i = 0; i < ARRAY_SIZE(paths) && !config; i++)
		config = read_config(paths[i]);
	return config;
}

static bool has_option(const char *config, const char *name)
{
	autofree char *line = format("\nCONFIG_%s=y", name);

	return strstr(config, line);
}

/* Returns whether it found no fault. */
static bool check_config(struct doctor *doctor, const char *config)
{
	static const char *const needed[] = { "MODULES", "KPROBES",	"KRETPROBES",
					      "UPROBES", "PERF_EVENTS", "TRACEPOINTS" };
	bool fits = true;
	size_t i;

	for (i = 0; i < ARRAY_SIZE(needed); i++) {
		if (has_option(config, needed[i]))
			continue;
		tell(doctor, FAULT, format("the kernel lacks CONFIG_%s", needed[i]),
		     "Boot a kernel that has it, as distributions' do" OR_PRELOAD);
		fits = false;
	}
	if (has_option(config, "PREEMPT_RT") || has_option(config, "PREEMPT_RT_BASE")) {
		tell(doctor, FAULT, format("the kernel is a real-time one"),
		     "Boot an ordinary one" OR_PRELOAD);
		fits = false;
	}
	return fits;
}

static void check_options(struct doctor *doctor)
{
	autofree char *config = find_config(doctor->system.release);

	if (!config && !doctor->loaded)
		tell(doctor, NOTE, format("the kernel's options cannot be read"),
		     "Building the module checks them too.");
	else if (!config || check_config(doctor, config))
		tell(doctor, FINE, format("the kernel has the options that the module needs"),
		     NULL);
}

static void check_compiler(struct doctor *doctor, const char *headers)
{
	autofree char *command = format("set -- '%s'\n%s", headers, compiler_script);
	autofree char *line = NULL;

	if (!shell(command, &line))
		tell(doctor, NOTE, format("%s", line),
		     "Install it before you build the module. Another compiler may refuse the kernel's flags.");
	else if (starts_with(line, "CC="))
		tell(doctor, FINE, format("the kernel's own compiler is installed: %s", line),
		     NULL);
}

static void check_headers(struct doctor *doctor)
{
	const char *release = doctor->system.release;
	autofree char *headers = format("/lib/modules/%s/build", release);
	autofree char *makefile = format("%s/Makefile", headers);
	autofree char *cure = format("To build the module, install %s-%s.",
				     is_enterprise(release) ? "kernel-devel" : "linux-headers",
				     release);

	if (access(makefile, R_OK)) {
		tell(doctor, doctor->loaded ? NOTE : FAULT,
		     format("the kernel's headers are missing"), cure);
		return;
	}
	tell(doctor, FINE, format("the kernel's headers are installed"), NULL);
	check_compiler(doctor, headers);
}

void check_building(struct doctor *doctor)
{
	check_kernel(doctor);
	check_options(doctor);
	/* No headers would help a kernel that is unfit. */
	if (doctor->worst != FAULT)
		check_headers(doctor);
}
