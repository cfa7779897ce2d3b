// SPDX-License-Identifier: GPL-2.0-or-later
#include "engines/module/device.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define DEFAULT_RINGS_BYTES (64U << 20)
#define LARGEST_DEFAULT_RING (8U << 20)
#define SMALLEST_DEFAULT_RING (512U << 10)

#define SYSCALL_URETPROBE 335

static int open_failed(const char *path)
{
	if (errno == ENOENT || errno == ENODEV || errno == ENXIO)
		return fail(
			"cannot open %s: the module is not loaded; run \"sudo insmod memtrace.ko\" or \"sudo modprobe memtrace\", or record a command with --engine preload",
			path);
	if (errno == EACCES || errno == EPERM)
		return fail(
			"cannot open %s: %s; %s", path, strerror(errno),
			geteuid() ?
				"it needs root, so run fxtread with sudo, or record a command with --engine preload" :
				"it needs CAP_SYS_ADMIN outside any container, and no confidentiality lockdown");
	return fail("cannot open %s: %s", path, strerror(errno));
}

bool device_is_usable(const char *path)
{
	int fd = open(path, O_RDWR | O_CLOEXEC);

	return fd >= 0 && !close(fd);
}

int device_open(struct device *device, const char *path)
{
	struct mt_version version;

	device->fd = open(path, O_RDWR | O_CLOEXEC);
	if (device->fd < 0)
		return open_failed(path);
	if (ioctl(device->fd, MT_IOC_VERSION, &version))
		return fail("%s is not memtrace's device: %s", path, strerror(errno));
	if (version.oldest > MT_INTERFACE_VERSION || version.newest < MT_INTERFACE_VERSION)
		return fail(
			"the module serves interface versions %u to %u and this fxtread needs %d; upgrade %s",
			version.oldest, version.newest, MT_INTERFACE_VERSION,
			version.oldest > MT_INTERFACE_VERSION ? "fxtread" : "the module");
	return 0;
}

static int request_failed(struct device *device, const char *action)
{
	struct mt_failure failure = {};
	int error = errno;

	ioctl(device->fd, MT_IOC_FAILURE, &failure);
	if (*failure.hook)
		return fail("cannot %s: the kernel refused to hook %.*s: %s", action,
			    (int)sizeof(failure.hook), failure.hook, strerror(error));
	if (error == EBUSY)
		return fail(
			"cannot %s: the fxtread with pid %d is already recording that heap; stop it, or add --no-heap",
			action, failure.other_reader);
	if (error == E2BIG)
		return fail(
			"cannot %s: all CPUs' rings together may take 1 GiB and a quarter of memory; lower --ring-size",
			action);
	if (error == EUSERS)
		return fail("cannot %s: %d recordings are running, which is the limit; stop one",
			    action, MT_MAX_RECORDINGS);
	return fail("cannot %s: %s", action, strerror(error));
}

static u32 default_ring_bytes(void)
{
	u64 budget = min(DEFAULT_RINGS_BYTES, sysconf(_SC_PHYS_PAGES) * PAGE_BYTES / 32);
	u32 size = LARGEST_DEFAULT_RING;

	while (size > SMALLEST_DEFAULT_RING && (u64)size * sysconf(_SC_NPROCESSORS_CONF) > budget)
		size /= 2;
	return size;
}

/* The mappings last until the reader exits. */
int device_setup(struct device *device, struct ring_set *set)
{
	struct mt_setup *setup = &device->setup;
	struct mt_ring_tail *tails;
	u32 i;

	setup->ring_bytes = setup->ring_bytes ?: default_ring_bytes();
	if (ioctl(device->fd, MT_IOC_SETUP, setup))
		return request_failed(device, "set up the recording");
	tails = mmap(NULL, setup->ring_offset, PROT_READ | PROT_WRITE, MAP_SHARED, device->fd, 0);
	for (i = 0; i < setup->nr_rings; i++) {
		void *area = mmap(NULL, setup->ring_stride, PROT_READ, MAP_SHARED, device->fd,
				  (off_t)(setup->ring_offset + i * setup->ring_stride));

		if (tails == MAP_FAILED || area == MAP_FAILED)
			return request_failed(device, "map the rings");
		vec_push(&set->rings, (struct ring){ area, &tails[i], setup->ring_bytes });
	}
	return 0;
}

int device_attach(struct device *device, u32 pid, u32 flags)
{
	autofree char *action = format("attach to process %u", pid);

	if (!ioctl(device->fd, MT_IOC_ATTACH, &(struct mt_attach){ (s32)pid, flags }))
		return 0;
	return errno == ESRCH || errno == EEXIST ? 1 : request_failed(device, action);
}

int device_follow_cgroup(struct device *device, const char *path)
{
	struct mt_cgroup request = {};

	if (strlen(path) > sizeof(request.path) - 2)
		return fail(
			"the cgroup's path is over the limit of 254 bytes; give one of its parents");
	strcpy(request.path, path);
	return ioctl(device->fd, MT_IOC_CGROUP, &request) ?
		       request_failed(device, "follow the cgroup") :
		       0;
}

int device_start(struct device *device)
{
	return ioctl(device->fd, MT_IOC_START) ? request_failed(device, "start recording") : 0;
}

static void exit_cleanly(int signal_number __attribute__((unused)))
{
	_exit(0);
}

/* Where the call exists, making it outside the trampoline raises SIGILL. */
static void try_filtered_call(void)
{
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYSCALL_URETPROBE, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EDOM),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};

	prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
	prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
	      &(struct sock_fprog){ ARRAY_SIZE(rules), rules });
	_exit(syscall(SYSCALL_URETPROBE) && errno == EDOM);
}

static int status_in_child(void (*test)(void))
{
	pid_t child = fork();
	int status = -1;

	if (!child) {
		signal(SIGILL, exit_cleanly);
		test();
	}
	if (child > 0)
		TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
	return status;
}

static void try_call(void)
{
	_exit(syscall(SYSCALL_URETPROBE) && errno == ENOSYS);
}

/* Stable kernels took the fix at different times, so ask this one. */
bool return_probes_meet_seccomp(void)
{
	return !status_in_child(try_call) && status_in_child(try_filtered_call);
}
