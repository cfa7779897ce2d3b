// SPDX-License-Identifier: GPL-2.0-or-later
/* What recording needs of a machine, each with its cure. */
#include "cli/options.h"
#include "formats/input.h"
#include "proc/procfs.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <memtrace/device.h>
#include <sys/ioctl.h>
#include <sys/utsname.h>
#include <unistd.h>

#define SECURE_BOOT "/sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c"

enum verdict { FINE, NOTE, FAULT };

struct doctor {
	struct utsname system;
	bool loaded;
	enum verdict worst;
};

/* Frees @finding. */
static void tell(struct doctor *doctor, enum verdict verdict, char *finding, const char *cure)
{
	printf("%-4s  %s\n", (const char *[]){ "ok", "note", "FAIL" }[verdict], finding);
	if (verdict != FINE)
		printf("      %s\n", cure);
	doctor->worst = max(doctor->worst, verdict);
	free(finding);
}

static void check_kernel(struct doctor *doctor)
{
	char *rest;
	unsigned long major = strtoul(doctor->system.release, &rest, 10),
		      minor = strtoul(rest + !!*rest, NULL, 10);
	bool old = major * 1000 + minor < 5010;

	tell(doctor,
	     strcmp(doctor->system.machine, "x86_64") ? FAULT :
	     old && !doctor->loaded		      ? NOTE :
							FINE,
	     format("Linux %s on %s", doctor->system.release, doctor->system.machine),
	     "The module needs x86-64, and the interfaces of Linux 5.10; its build says if a vendor has backported them.");
}

/* It may be compressed. Returns text to free, or NULL. */
static char *read_config(const char *path)
{
	VEC(char) text = {};
	struct input input;

	if (access(path, R_OK) || input_open(&input, path))
		return NULL;
	for (; !input_fill(&input, 1) && input.size; input_skip(&input, input.size))
		memcpy(vec_extend(&text, input.size), input.data, input.size);
	input_close(&input);
	vec_push(&text, '\0');
	return text.at;
}

static void check_options(struct doctor *doctor)
{
	static const char *const needed[] = { "MODULES", "KPROBES",	"KRETPROBES",
					      "UPROBES", "PERF_EVENTS", "TRACEPOINTS" };
	autofree char *in_boot = format("/boot/config-%s", doctor->system.release);
	autofree char *in_headers = format("/lib/modules/%s/build/.config", doctor->system.release);
	autofree char *config = read_config("/proc/config.gz") ?:
					read_config(in_boot)   ?:
								 read_config(in_headers);
	size_t i, missing = 0;

	for (i = 0; config && i < ARRAY_SIZE(needed); i++) {
		autofree char *line = format("\nCONFIG_%s=y", needed[i]);

		if (strstr(config, line))
			continue;
		tell(doctor, FAULT, format("the kernel lacks CONFIG_%s", needed[i]),
		     "Boot a kernel that has it, as distributions' do, or record with --engine preload.");
		missing++;
	}
	if (config && strstr(config, "\nCONFIG_PREEMPT_RT=y"))
		tell(doctor, FAULT, format("the kernel is a real-time one"),
		     "Boot an ordinary one, or record with --engine preload.");
	else if (!missing)
		tell(doctor, config || doctor->loaded ? FINE : NOTE,
		     format(config || doctor->loaded ?
				    "the kernel has the options that the module needs" :
				    "the kernel's options cannot be read"),
		     "Building the module checks them too.");
}

static void check_headers(struct doctor *doctor)
{
	autofree char *path = format("/lib/modules/%s/build/Makefile", doctor->system.release);
	autofree char *cure =
		format("To build the module, install linux-headers-%s (or kernel-devel).",
		       doctor->system.release);
	bool found = !access(path, R_OK);

	tell(doctor,
	     found	    ? FINE :
	     doctor->loaded ? NOTE :
			      FAULT,
	     format("the kernel's headers are %s", found ? "installed" : "missing"), cure);
}

static void check_privilege(struct doctor *doctor)
{
	autofree char *status = read_text("/proc/self/status");
	const char *line = status ? strstr(status, "\nCapEff:") : NULL;
	bool capable = line && strtoull(line + strlen("\nCapEff:"), NULL, 16) >> CAP_SYS_ADMIN & 1;

	tell(doctor, capable ? FINE : FAULT,
	     format("this process %s CAP_SYS_ADMIN", capable ? "has" : "lacks"),
	     geteuid() ? "Run fxtread with sudo, or record with --engine preload." :
			 "Run fxtread outside the container, or record with --engine preload.");
}

static bool file_has(const char *path, const char *part)
{
	autofree char *text = read_text(path);

	return text && strstr(text, part);
}

static bool secure_boot_is_on(void)
{
	int fd = open(SECURE_BOOT, O_RDONLY | O_CLOEXEC);
	u8 variable[5]; /* its attributes, and then its value */
	bool on = fd >= 0 && read(fd, variable, sizeof(variable)) == sizeof(variable) &&
		  variable[4];

	close(fd);
	return on;
}

static void check_lockdown(struct doctor *doctor)
{
	static const char lockdown[] = "/sys/kernel/security/lockdown";
	bool secure = secure_boot_is_on();
	bool signs = secure || file_has(lockdown, "[integrity]") ||
		     file_has("/sys/module/module/parameters/sig_enforce", "Y");

	tell(doctor, signs && !doctor->loaded ? FAULT : FINE,
	     format("Secure Boot is %s, and modules %s be signed", secure ? "on" : "off",
		    signs ? "must" : "need not"),
	     "Enrol DKMS's key with \"sudo mokutil --import /var/lib/dkms/mok.pub\" and reboot, or record with --engine preload.");
	if (file_has(lockdown, "[confidentiality]"))
		tell(doctor, FAULT, format("confidentiality lockdown forbids kprobes"),
		     "Boot with lockdown=integrity, or record with --engine preload.");
	else
		tell(doctor, FINE, format("no lockdown forbids kprobes"), NULL);
	if (!doctor->loaded && file_has("/proc/sys/kernel/modules_disabled", "1"))
		tell(doctor, FAULT, format("loading modules has been turned off"),
		     "Load memtrace at boot, before kernel.modules_disabled is set.");
	if (file_has("/sys/kernel/debug/kprobes/enabled", "0"))
		tell(doctor, FAULT, format("kprobes are turned off"),
		     "Write 1 to /sys/kernel/debug/kprobes/enabled.");
}

static void check_module(struct doctor *doctor)
{
	struct mt_version version = {};
	int fd = open(MT_DEVICE, O_RDWR | O_CLOEXEC), error = errno;
	bool newer;

	tell(doctor, doctor->loaded ? FINE : FAULT,
	     format("the module is %s", doctor->loaded ? "loaded" : "not loaded"),
	     "Run \"sudo modprobe memtrace\", or \"make && sudo insmod memtrace.ko\"; --engine preload needs no module.");
	if (fd < 0 && doctor->loaded)
		tell(doctor, FAULT, format(MT_DEVICE " cannot be opened: %s", strerror(error)),
		     "It needs root, on the host and not in a container.");
	if (fd < 0)
		return;
	ioctl(fd, MT_IOC_VERSION, &version);
	close(fd);
	newer = version.oldest > MT_INTERFACE_VERSION;
	tell(doctor, newer || version.newest < MT_INTERFACE_VERSION ? FAULT : FINE,
	     format("it serves interface versions %u to %u, and this fxtread needs %d",
		    version.oldest, version.newest, MT_INTERFACE_VERSION),
	     newer ? "Upgrade fxtread." : "Upgrade the module, and load it again.");
}

int run_doctor(struct options *options __attribute__((unused)))
{
	struct doctor doctor = { .loaded = !access("/sys/module/memtrace", F_OK) };

	uname(&doctor.system);
	check_kernel(&doctor);
	check_options(&doctor);
	check_headers(&doctor);
	check_lockdown(&doctor);
	check_privilege(&doctor);
	check_module(&doctor);
	return doctor.worst == FAULT ? EXIT_FAILED : EXIT_DONE;
}
