// SPDX-License-Identifier: GPL-2.0-or-later
/* usage: faulty_reader MODE: use the device wrongly, on a child that must come to no harm. */
#include "ledger.h"

#include "base/decode.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <memtrace/device.h>
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#define RING_BYTES (256 << 10)
#define REFUSED(call, error) CHECK((long)(call) == -1 && errno == (error))

static int device;
static struct mt_setup setup;
static pid_t child;
static volatile int *stop;

static void *work(void *unused)
{
	free(use(malloc(100)));
	CHECK(!munmap(mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 4096));
	return unused;
}

static void start_child(void)
{
	stop = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	child = fork();
	if (child)
		return;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	while (!*stop) {
		work(NULL);
		usleep(1000);
	}
	_exit(0);
}

static void end_child(void)
{
	int status;

	*stop = 1;
	CHECK(waitpid(child, &status, 0) == child && !status);
}

static struct mt_probe malloc_probe = { .type = MT_MALLOC, .size_arg = 1 };
static int libc_file;

/* Once, and for good: a 9p close that meets an injected fault breaks the guest's root. */
static void find_malloc(void)
{
	void *function = dlsym(RTLD_DEFAULT, "malloc");
	Dl_info libc;

	CHECK(dladdr(function, &libc));
	malloc_probe.file_offset = (char *)function - (char *)libc.dli_fbase;
	libc_file = open(libc.dli_fname, O_RDONLY);
	CHECK(libc_file >= 0);
}

static int probe_malloc(void)
{
	return ioctl(device, MT_IOC_PROBE,
		     &(struct mt_probes){ (uintptr_t)&malloc_probe, 1, libc_file });
}

static int begin(void)
{
	setup = (struct mt_setup){ MT_SETUP_HEAP, RING_BYTES, 2000000, 1 };
	device = open(MT_DEVICE, O_RDWR);
	return device < 0 || ioctl(device, MT_IOC_SETUP, &setup) ||
	       ioctl(device, MT_IOC_ATTACH, &(struct mt_attach){ child, 0 }) || probe_malloc() ||
	       ioctl(device, MT_IOC_START);
}

static void *map(size_t size, int protection, int flags, u64 offset)
{
	return mmap(NULL, size, protection, flags, device, (off_t)offset);
}

static u64 noise(void)
{
	static u64 readable[512];
	u64 kinds[] = { 0,
			1,
			random() % 64,
			1ULL << random() % 64,
			-(u64)(random() % 64),
			random() << 33 ^ random(),
			(uintptr_t)readable };

	return kinds[random() % ARRAY_SIZE(kinds)];
}

static void ioctls(void)
{
	static const unsigned long commands[] = {
		MT_IOC_VERSION, MT_IOC_SETUP, MT_IOC_START, MT_IOC_FAILURE, MT_IOC_BEAT,
		MT_IOC_OPEN,	MT_IOC_PROBE, MT_IOC_ROWS,  MT_IOC_RESUME,  MT_IOC_FORGET,
		MT_IOC_CGROUP,	MT_IOC_COSTS, MT_IOC_STOP,
	};
	u64 argument[2048];

	for (int round = 0; round < 6; round++) {
		CHECK(round % 2 ? (device = open(MT_DEVICE, O_RDWR)) >= 0 : !begin());
		for (int i = 0; i < scaled(5000); i++) {
			unsigned long command =
				commands[random() % (ARRAY_SIZE(commands) - (i < 4000))];

			for (int word = 0; word < 16; word++)
				argument[word] = noise();
			if (i % 4 == 0)
				command ^= 1UL << (random() % 16 + 16 * (i % 8 == 0));
			ioctl(device, command, i % 16 == 1 ? noise() : (uintptr_t)argument);
		}
		REFUSED(ioctl(device, _IO(MT_IOC_TYPE + 1, 0)), ENOTTY);
		CHECK(!close(device));
	}
}

static void tails(void)
{
	struct mt_ring_tail *tail;

	CHECK(!begin());
	tail = map(setup.ring_offset, PROT_READ | PROT_WRITE, MAP_SHARED, 0);
	CHECK(tail != MAP_FAILED);
	for (int i = 0; i < 500; i++) {
		for (size_t word = 0; word < setup.ring_offset / sizeof(u64); word++)
			((u64 *)tail)[word] = i % 2 ? noise() : (u64)random() % (1 << 20);
		CHECK(!ioctl(device, MT_IOC_BEAT, &(struct mt_beat){ .flags = MT_BEAT_ALIVE }));
		poll(&(struct pollfd){ device, POLLIN, 0 }, 1, 0);
		usleep(2000);
	}
}

static void rows(void)
{
	static struct mt_row table[60000];
	struct mt_rows request = { (uintptr_t)table, ARRAY_SIZE(table), MT_OBJECT_VDSO };
	int accepted = 0;

	CHECK(!begin());
	REFUSED(ioctl(device, MT_IOC_ROWS, &request), EINVAL);
	REFUSED(ioctl(device, MT_IOC_ROWS, &(struct mt_rows){ 8, 10, MT_OBJECT_VDSO }), EFAULT);
	REFUSED(ioctl(device, MT_IOC_ROWS, &(struct mt_rows){ 8, ~0U, MT_OBJECT_VDSO }), ENOSPC);
	REFUSED(ioctl(device, MT_IOC_ROWS, &(struct mt_rows){ 8, 1, ~0U }), ENOENT);
	for (; request.object < 16; request.object++) {
		for (u32 i = 0; i < request.count; i++)
			table[i] = (struct mt_row){ 32 * i,
						    { (s32)noise(), random() % MT_RULE_NOT_CODE,
						      (__s8)random(), (__s8)random(), 0 } };
		accepted += !ioctl(device, MT_IOC_ROWS, &request);
	}
	CHECK(accepted >= 3);
	sleep(1);
}

static void mappings(void)
{
	size_t size;
	void *ring;

	device = open(MT_DEVICE, O_RDWR);
	REFUSED(map(4096, PROT_READ, MAP_SHARED, 0), EBADFD);
	REFUSED(ioctl(device, MT_IOC_SETUP, &(struct mt_setup){ .ring_bytes = 1U << 31 }), E2BIG);
	CHECK(!close(device) && !begin());
	size = setup.ring_stride;
	REFUSED(map(size, PROT_READ | PROT_WRITE, MAP_SHARED, setup.ring_offset), EACCES);
	REFUSED(map(size, PROT_READ, MAP_PRIVATE, setup.ring_offset), EINVAL);
	REFUSED(map(size + 4096, PROT_READ, MAP_SHARED, setup.ring_offset), EINVAL);
	REFUSED(map(size, PROT_READ, MAP_SHARED, setup.ring_offset + 4096), EINVAL);
	REFUSED(map(size, PROT_READ, MAP_SHARED, setup.ring_offset + size * setup.nr_rings),
		EINVAL);
	REFUSED(map(setup.ring_offset + 4096, PROT_READ, MAP_SHARED, 0), EINVAL);
	CHECK(map(size, PROT_READ | PROT_EXEC, MAP_SHARED, setup.ring_offset) == MAP_FAILED);
	ring = map(size, PROT_READ, MAP_SHARED, setup.ring_offset);
	REFUSED(mprotect(ring, size, PROT_READ | PROT_WRITE), EACCES);
	CHECK(mremap(ring, size, 2 * size, MREMAP_MAYMOVE) == MAP_FAILED);

	CHECK(system("rmmod memtrace 2>/dev/null") && !close(device));
	CHECK(system("rmmod memtrace 2>/dev/null"));
}

static void unprivileged(void)
{
	CHECK(!begin());
	CHECK(!seteuid(65534));
	CHECK(open(MT_DEVICE, O_RDWR) < 0);
	REFUSED(ioctl(device, MT_IOC_BEAT, &(struct mt_beat){}), EPERM);
	REFUSED(ioctl(device, MT_IOC_ATTACH, &(struct mt_attach){ 1, 0 }), EPERM);
	REFUSED(map(setup.ring_stride, PROT_READ, MAP_SHARED, setup.ring_offset), EPERM);
	CHECK(!seteuid(0));
}

/* A record with stray bytes in its padding would not come out the same again. */
static void check_record(const u64 *record)
{
	static u64 again[FXT_MAX_WORDS];
	struct mt_event event;

	CHECK(decode_record(record, NULL, &event) == DECODED_EVENT);
	CHECK(!memcmp(record, again, (mt_encode(again, &event, FXT_INLINE_THREAD) - again) * 8));
	for (size_t i = 1; event.type != MT_STACK_COPY && i < fxt_words(*record); i++)
		CHECK(record[i] < 0xffff800000000000 || record[i] > 0xfffffffffe000000);
}

static void contents(void)
{
	int count = 0;

	CHECK(!begin());
	for (u32 object = MT_OBJECT_VDSO; object < 16; object++)
		ioctl(device, MT_IOC_ROWS, &(struct mt_rows){ 0, 0, object });
	sleep(2);
	CHECK(!ioctl(device, MT_IOC_STOP));
	for (u32 i = 0; i < setup.nr_rings; i++) {
		const u64 *ring = map(setup.ring_stride, PROT_READ, MAP_SHARED,
				      setup.ring_offset + i * setup.ring_stride);
		const u64 *record = ring + MT_RING_DATA / 8, *end = record + ring[0] / 8;

		for (; record < end; record += fxt_words(*record), count++)
			check_record(record);
		for (; record < ring + setup.ring_stride / 8; record++)
			CHECK(!*record);
	}
	CHECK(count > 50);
}

/* Make this thread's Nth allocation fail. Returns whether the last such failure came. */
static bool fail_nth(int n)
{
	static __thread int fd;
	char text[16] = "";
	size_t size;
	bool came;

	fd = fd ?: open("/proc/thread-self/fail-nth", O_RDWR);
	came = pread(fd, text, sizeof(text) - 1, 0) > 0 && *text == '0';
	/* A failure that has not come yet may strike this very write, once. */
	size = sprintf(text, "%d", n);
	CHECK(pwrite(fd, text, size, 0) > 0 || pwrite(fd, text, size, 0) > 0);
	return came;
}

/* After the first rounds come thousands of allocations of one kind, the kretprobes' own. */
static void failing_reader(void)
{
	int n, refusals = 0;
	bool failed = true;

	for (n = 1; failed; n += n < 70 ? 1 : n / 8) {
		fail_nth(n);
		refusals += begin() || ioctl(device, MT_IOC_ROWS,
					     &(struct mt_rows){ (uintptr_t) & (struct mt_row){}, 1,
								MT_OBJECT_VDSO });
		failed = fail_nth(0);
		close(device);
	}
	CHECK(refusals > 20);
}

static void *block_to_free;

/* No malloc: the kernel emulates its push, and crashes a program if that copy is made to fail. */
static void *fail_in_thread(void *n)
{
	int fd = open("/bin/true", O_RDONLY);
	pid_t pid;

	fail_nth((int)(long)n);
	free(block_to_free);
	munmap(mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0), 4096);
	pid = fork();
	if (!pid)
		_exit(0);
	n = fail_nth(0) ? n : NULL;
	if (pid > 0)
		waitpid(pid, NULL, 0);
	close(fd);
	return n;
}

/* To be traced: the module allocates for a new thread, new code and a new process. */
static void failing_target(void)
{
	void *failed = &failed;
	pthread_t thread;
	long n;

	for (n = 1; failed; n++) {
		block_to_free = use(malloc(1));
		CHECK(!pthread_create(&thread, NULL, fail_in_thread, (void *)n) &&
		      !pthread_join(thread, &failed));
	}
	CHECK(n > 10);
}

int main(int argc, char **argv)
{
	static const struct mode modes[] = {
		{ "ioctls", ioctls },
		{ "tails", tails },
		{ "rows", rows },
		{ "mappings", mappings },
		{ "unprivileged", unprivileged },
		{ "contents", contents },
		{ "reader", failing_reader },
		{ "target", failing_target },
		{},
	};

	find_malloc();
	start_child();
	run_mode(modes, argc, argv);
	end_child();
	dprintf(1, "unharmed\n");
	return 0;
}
