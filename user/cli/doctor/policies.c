// SPDX-License-Identifier: GPL-2.0-or-later
/* The ways in which a machine is locked down. */
#include "cli/doctor/doctor.h"
#include "engines/engine.h"
#include "proc/procfs.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <unistd.h>

#define SECURE_BOOT "/sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c"
#define LOCKDOWN "/sys/kernel/security/lockdown"

/* The keys that DKMS signs with, from version 3. Ubuntu's uses a key of its own. */
#define DKMS_KEY "/var/lib/dkms/mok.pub"
#define UBUNTU_KEY "/var/lib/shim-signed/mok/MOK.der"

/* Denials go to auditd where that runs, and to the kernel's log otherwise. */
#define FIND_DENIALS                                                                          \
	"{ dmesg; cat /var/log/audit/audit.log; } 2>/dev/null | grep -ao 'avc: *denied.*' | " \
	"grep -aE 'memtrace|fxtread' | grep -av permissive=1"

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

/* mokutil's exit status for this differs between versions. */
static bool is_enrolled(const char *key)
{
	autofree char *command = format("mokutil --test-key %s | grep 'already enrolled'", key);
	autofree char *line = NULL;

	return shell(command, &line);
}

static char *signing_cure(const char *key)
{
	if (access(key, F_OK))
		return format(
			"Make a key, sign the module and enrol the key with mokutil, as \"Secure Boot\" in docs/install.md shows" OR_PRELOAD);
	return format("Enrol DKMS's key with \"sudo mokutil --import %s\" and reboot" OR_PRELOAD,
		      key);
}

static void check_signing(struct doctor *doctor)
{
	const char *key = access(UBUNTU_KEY, F_OK) ? DKMS_KEY : UBUNTU_KEY;
	bool secure = secure_boot_is_on();
	bool signs = secure || file_has(LOCKDOWN, "[integrity]") ||
		     file_has(LOCKDOWN, "[confidentiality]") ||
		     file_has("/sys/module/module/parameters/sig_enforce", "Y");
	autofree char *finding = format("Secure Boot is %s, and modules %s be signed",
					secure ? "on" : "off", signs ? "must" : "need not");
	autofree char *cure = NULL;

	if (!signs || doctor->loaded) {
		tell(doctor, FINE, format("%s", finding), NULL);
	} else if (is_enrolled(key)) {
		tell(doctor, NOTE, format("%s; %s is enrolled", finding, key),
		     "DKMS signs with it. Sign a module that you built by hand as docs/install.md shows.");
	} else {
		cure = signing_cure(key);
		tell(doctor, FAULT, format("%s", finding), cure);
	}
}

static void check_lockdown(struct doctor *doctor)
{
	if (file_has(LOCKDOWN, "[confidentiality]"))
		tell(doctor, FAULT, format("confidentiality lockdown forbids kprobes"),
		     "Boot with lockdown=integrity" OR_PRELOAD);
	else
		tell(doctor, FINE, format("no lockdown forbids kprobes"), NULL);
	if (!doctor->loaded && file_has("/proc/sys/kernel/modules_disabled", "1"))
		tell(doctor, FAULT,
		     format("loading modules has been turned off until the next boot"),
		     "Name memtrace in /etc/modules-load.d, which is read before kernel.modules_disabled is set, and reboot" OR_PRELOAD);
}

static void check_kprobes(struct doctor *doctor)
{
	const char *off = switch_against_kprobes();
	autofree char *cure = NULL;

	if (!off)
		return;
	cure = format("Run \"echo 1 | sudo tee %s\".", off);
	tell(doctor, FAULT, format("%s has turned kprobes off", off), cure);
}

static const char *denial_cure(const char *denial)
{
	if (strstr(denial, "module_load"))
		return "Install the module with DKMS, or label it with \"sudo chcon -t modules_object_t memtrace.ko\".";
	return "Allow it with \"sudo ausearch -c fxtread --raw | audit2allow -M fxtread && sudo semodule -i fxtread.pp\".";
}

/* A denial stays in the log after its cure, so it is a fault only while the device is shut. */
static void check_selinux(struct doctor *doctor)
{
	autofree char *denial = NULL;

	if (!file_has("/sys/fs/selinux/enforce", "1"))
		tell(doctor, FINE, format("SELinux is not enforcing"), NULL);
	else if (shell(FIND_DENIALS, &denial))
		tell(doctor, module_is_usable() ? NOTE : FAULT,
		     format("SELinux has stood in the way: %s", denial), denial_cure(denial));
	else if (geteuid())
		tell(doctor, NOTE,
		     format("SELinux is enforcing, and only root can read its denials"),
		     "Run doctor with sudo.");
	else
		tell(doctor, FINE, format("SELinux is enforcing, and has logged no denial of ours"),
		     NULL);
}

/* The uprobe and preload engines do without ptrace, so this is never a fault. */
static void check_ptrace_scope(struct doctor *doctor)
{
	autofree char *scope = read_text("/proc/sys/kernel/yama/ptrace_scope");
	const char *obstacle = yamas_obstacle(false);
	const char *effect = "allows the ptrace that --engine inline and --find-lost need";

	if (!scope)
		return;
	if (yamas_obstacle(true))
		effect = "forbids the ptrace that --engine inline and --find-lost need";
	else if (obstacle)
		effect =
			"lets --engine inline and --find-lost start a command, but not attach to a process";
	tell(doctor, obstacle ? NOTE : FINE, format("ptrace_scope is %c, which %s", *scope, effect),
	     obstacle);
}

static void check_privilege(struct doctor *doctor)
{
	autofree char *status = read_text("/proc/self/status");
	const char *field = status ? find_field(status, "CapEff") : NULL;
	u64 capabilities = field ? strtoull(field, NULL, 16) : 0;
	bool capable = capabilities & CAP_TO_MASK(CAP_SYS_ADMIN);

	tell(doctor, capable ? FINE : FAULT,
	     format("this process %s CAP_SYS_ADMIN", capable ? "has" : "lacks"),
	     geteuid() ? "Run fxtread with sudo" OR_PRELOAD :
			 "Run fxtread outside the container" OR_PRELOAD);
}

void check_policies(struct doctor *doctor)
{
	check_signing(doctor);
	check_lockdown(doctor);
	check_kprobes(doctor);
	check_selinux(doctor);
	check_ptrace_scope(doctor);
	check_privilege(doctor);
}
