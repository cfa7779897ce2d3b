// SPDX-License-Identifier: GPL-2.0-or-later
/* What recording needs of a machine, each with its cure. */
#include "cli/options.h"
#include "engines/engine.h"
#include "formats/input.h"
#include "proc/hierarchies.h"
#include "proc/procfs.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <sys/utsname.h>
#include <unistd.h>

#define SECURE_BOOT "/sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c"
#define OLDEST_KERNEL "5.10"

enum verdict { FINE, NOTE, FAULT };

struct doctor {
	struct utsname system;
	bool loaded;
	enum verdict worst;
};

/* Frees @finding. */
static void tell(struct doctor *doctor, enum verdict verdict, char *finding, const char *cure)
{
	static const char *const labels[] = { [FINE] = "ok", [NOTE] = "note", [FAULT] = "FAIL" };

	printf("%-4s  %s\n", labels[verdict], finding);
	if (verdict != FINE)
		printf("      %s\n", cure);
	doctor->worst = max(doctor->worst, verdict);
	free(finding);
}

static void check_kernel(struct doctor *doctor)
{
	enum verdict verdict = FINE;

	if (strcmp(doctor->system.machine, "x86_64") != 0)
		verdict = FAULT;
	else if (!doctor->loaded && strverscmp(doctor->system.release, OLDEST_KERNEL) < 0)
		verdict = NOTE;
	tell(doctor, verdict,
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
	while (!input_fill(&input, 1) && input.size) {
		memcpy(vec_extend(&text, input.size), input.data, input.size);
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
	const char *const paths[] = { "/proc/config.gz", in_boot, in_headers };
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
		     "Boot a kernel that has it, as distributions' do, or record with --engine preload.");
		fits = false;
	}
	if (has_option(config, "PREEMPT_RT")) {
		tell(doctor, FAULT, format("the kernel is a real-time one"),
		     "Boot an ordinary one, or record with --engine preload.");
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

static void check_headers(struct doctor *doctor)
{
	autofree char *path = format("/lib/modules/%s/build/Makefile", doctor->system.release);
	autofree char *cure =
		format("To build the module, install linux-headers-%s (or kernel-devel).",
		       doctor->system.release);

	if (!access(path, R_OK))
		tell(doctor, FINE, format("the kernel's headers are installed"), NULL);
	else
		tell(doctor, doctor->loaded ? NOTE : FAULT,
		     format("the kernel's headers are missing"), cure);
}

static void check_privilege(struct doctor *doctor)
{
	autofree char *status = read_text("/proc/self/status");
	const char *field = status ? find_field(status, "CapEff") : NULL;
	u64 capabilities = field ? strtoull(field, NULL, 16) : 0;
	bool capable = capabilities & CAP_TO_MASK(CAP_SYS_ADMIN);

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
	struct {
		u32 attributes;
		u8 value;
	} variable = {};

	if (fd < 0)
		return false;
	if (read(fd, &variable, sizeof(variable)) < 0)
		variable.value = 0;
	close(fd);
	return variable.value;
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

static void check_interface(struct doctor *doctor, struct mt_version version)
{
	bool too_new = version.oldest > MT_INTERFACE_VERSION;
	bool too_old = version.newest < MT_INTERFACE_VERSION;

	tell(doctor, too_new || too_old ? FAULT : FINE,
	     format("it serves interface versions %u to %u, and this fxtread needs %d",
		    version.oldest, version.newest, MT_INTERFACE_VERSION),
	     too_new ? "Upgrade fxtread." : "Upgrade the module, and load it again.");
}

static void check_module(struct doctor *doctor)
{
	struct mt_version version = {};

	tell(doctor, doctor->loaded ? FINE : FAULT,
	     format("the module is %s", doctor->loaded ? "loaded" : "not loaded"),
	     "Run \"sudo modprobe memtrace\", or \"make && sudo insmod memtrace.ko\"; --engine preload needs no module.");
	if (!module_interface_versions(&version))
		check_interface(doctor, version);
	else if (doctor->loaded)
		tell(doctor, FAULT, format(MT_DEVICE " cannot be opened: %s", strerror(errno)),
		     "It needs root, on the host and not in a container.");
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
	check_kernel(&doctor);
	check_options(&doctor);
	check_headers(&doctor);
	check_lockdown(&doctor);
	check_privilege(&doctor);
	check_module(&doctor);
	check_cgroups(&doctor);
	return doctor.worst == FAULT ? EXIT_FAILED : EXIT_DONE;
}
