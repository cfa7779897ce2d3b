// SPDX-License-Identifier: GPL-2.0-or-later
/* usage: faulty_reader MODE: use the device wrongly, on a child that must come to no harm. */
#include "ledger.h"

#include "base/decode.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <memtrace/device.h>
#include <memtrace/encode.h>
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#define RING_BYTES (256 * KIB)
#define CPU_PERIOD_NS 2000000
#define NOBODY 65534
/* The child has fewer files of code than this. */
#define MAX_OBJECTS 16
#define BAD_ADDRESS 8
/* The kernel's half, short of the top, where small negative numbers lie. */
#define KERNEL_START 0xffff800000000000
#define KERNEL_END 0xfffffffffe000000

#define NOISY_CALLS 5000
#define CALLS_BEFORE_STOP 4000
#define NOISY_WORDS 16
#define MAZE_WORDS 4096
#define LAYOUT_ROUNDS 12
/* Room for the largest size that a flipped bit can give an ioctl's number. */
#define ARGUMENT_WORDS ((1 << _IOC_SIZEBITS) / sizeof(u64))

#define REFUSED(call, error)               \
	do {                               \
		CHECK((long)(call) == -1); \
		CHECK(errno == (error));   \
	} while (0)

static int device;
static struct mt_setup setup;
static pid_t child;
static volatile bool *child_should_stop;
static struct mt_probe malloc_probe = { .type = MT_MALLOC, .size_arg = 1 };
static int libc_file;
static char *libc_start;
static int nr_python_records;
/* Shared with the child. Python's layouts lead into it. */
static u64 *maze;

static void run_child(void)
{
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	/* The module reads only pages that the child has touched. */
	memset(maze, 0, MAZE_WORDS * sizeof(u64));
	while (!*child_should_stop) {
		free(use(malloc(100)));
		CHECK(munmap(PRIVATE_MAPPING(PAGE, PROT_READ), PAGE) == 0);
		sleep_ms(1);
	}
	_exit(0);
}

static void start_child(void)
{
	child_should_stop = SHARED_MAPPING(PAGE);
	maze = SHARED_MAPPING(MAZE_WORDS * sizeof(u64));
	child = fork();
	if (child == 0)
		run_child();
}

static void end_child(void)
{
	int status;

	*child_should_stop = true;
	CHECK(waitpid(child, &status, 0) == child);
	CHECK(status == 0);
}

/* libc is never closed: a 9p close that meets an injected fault breaks the guest's root. */
static void find_malloc(void)
{
	void *function = dlsym(RTLD_DEFAULT, "malloc");
	Dl_info libc;

	CHECK(dladdr(function, &libc));
	libc_start = libc.dli_fbase;
	malloc_probe.file_offset = (char *)function - libc_start;
	libc_file = open(libc.dli_fname, O_RDONLY);
	CHECK(libc_file >= 0);
}

static bool open_device(void)
{
	device = open(MT_DEVICE, O_RDWR);
	return device >= 0;
}

/* Start a proper recording of the child. Returns whether every step worked. */
static bool start_recording(void)
{
	struct mt_attach attach = { .pid = child };
	struct mt_probes probes = { .probes = (uintptr_t)&malloc_probe,
				    .count = 1,
				    .fd = libc_file };

	setup = (struct mt_setup){
		.flags = MT_SETUP_HEAP,
		.ring_bytes = RING_BYTES,
		.cpu_period = CPU_PERIOD_NS,
		.fault_period = 1,
	};
	if (!open_device())
		return false;
	if (ioctl(device, MT_IOC_SETUP, &setup))
		return false;
	if (ioctl(device, MT_IOC_ATTACH, &attach))
		return false;
	if (ioctl(device, MT_IOC_PROBE, &probes))
		return false;
	return ioctl(device, MT_IOC_START) == 0;
}

static int give_rows(u32 object, uintptr_t address, u32 count)
{
	struct mt_rows request = { .rows = address, .count = count, .object = object };

	return ioctl(device, MT_IOC_ROWS, &request);
}

static void *map(size_t size, int protection, int flags, u64 offset)
{
	return mmap(NULL, size, protection, flags, device, (off_t)offset);
}

/* A word of one of the kinds that code most often mishandles. */
static u64 noise(void)
{
	static u64 readable[512];
	u64 small = random() % 64;
	u64 one_bit = 1ULL << random() % 64;
	u64 anything = (u64)random() << 33 ^ random();
	u64 kinds[] = { 0, 1, small, one_bit, -small, anything, (uintptr_t)readable };

	return kinds[random() % COUNT_OF(kinds)];
}

/* STOP comes only late, because after it most commands are refused unread. */
static unsigned long noisy_command(int call)
{
	static const unsigned long commands[] = {
		MT_IOC_VERSION, MT_IOC_SETUP,	MT_IOC_START,  MT_IOC_FAILURE,
		MT_IOC_BEAT,	MT_IOC_OPEN,	MT_IOC_PROBE,  MT_IOC_ROWS,
		MT_IOC_RESUME,	MT_IOC_FORGET,	MT_IOC_CGROUP, MT_IOC_COSTS,
		MT_IOC_CGROUPS, MT_IOC_UNBREAK, MT_IOC_PYTHON, MT_IOC_STOP,
	};
	long choices = call < CALLS_BEFORE_STOP ? COUNT_OF(commands) - 1 : COUNT_OF(commands);
	unsigned long command = commands[random() % choices];
	unsigned long bit = 1UL << random() % _IOC_SIZESHIFT;

	/* Now and then, flip a bit of the size or direction, or else of the number or type. */
	if (call % 8 == 0)
		return command ^ bit << _IOC_SIZESHIFT;
	if (call % 8 == 4)
		return command ^ bit;
	return command;
}

static void send_noise(void)
{
	u64 argument[ARGUMENT_WORDS];

	for (int call = 0; call < scaled(NOISY_CALLS); call++) {
		u64 address = call % 16 == 1 ? noise() : (uintptr_t)argument;

		for (int word = 0; word < NOISY_WORDS; word++)
			argument[word] = noise();
		ioctl(device, noisy_command(call), address);
	}
	REFUSED(ioctl(device, _IO(MT_IOC_TYPE + 1, 0)), ENOTTY);
}

static void ioctls(void)
{
	for (int round = 0; round < 3; round++) {
		CHECK(start_recording());
		send_noise();
		CHECK(close(device) == 0);

		CHECK(open_device());
		send_noise();
		CHECK(close(device) == 0);
	}
}

/* Every other round, the positions are small enough to be plausible. */
static void tails(void)
{
	u64 *words;

	CHECK(start_recording());
	words = map(setup.ring_offset, READ_WRITE, MAP_SHARED, 0);
	CHECK(words != MAP_FAILED);
	for (int round = 0; round < 500; round++) {
		struct mt_beat beat = { .flags = MT_BEAT_ALIVE };
		struct pollfd readable = { .fd = device, .events = POLLIN };

		for (size_t i = 0; i < setup.ring_offset / sizeof(u64); i++)
			words[i] = round % 2 ? noise() : (u64)random() % MIB;
		CHECK(ioctl(device, MT_IOC_BEAT, &beat) == 0);
		poll(&readable, 1, 0);
		sleep_ms(2);
	}
}

static struct mt_rule noisy_rule(void)
{
	u64 bits = noise();
	struct mt_rule rule;

	memcpy(&rule, &bits, sizeof(rule));
	rule.kind = random() % MT_RULE_NOT_CODE;
	return rule;
}

static void rows(void)
{
	static struct mt_row table[60000];
	int accepted = 0;

	CHECK(start_recording());
	/* While the table is all zeros, its offsets do not rise. */
	REFUSED(give_rows(MT_OBJECT_VDSO, (uintptr_t)table, COUNT_OF(table)), EINVAL);
	REFUSED(give_rows(MT_OBJECT_VDSO, BAD_ADDRESS, 10), EFAULT);
	REFUSED(give_rows(MT_OBJECT_VDSO, BAD_ADDRESS, UINT32_MAX), ENOSPC);
	REFUSED(give_rows(UINT32_MAX, BAD_ADDRESS, 1), ENOENT);
	for (u32 object = MT_OBJECT_VDSO; object < MAX_OBJECTS; object++) {
		for (u32 i = 0; i < COUNT_OF(table); i++)
			table[i] = (struct mt_row){ .file_offset = 32 * i, .rule = noisy_rule() };
		if (give_rows(object, (uintptr_t)table, COUNT_OF(table)) == 0)
			accepted++;
	}
	/* The vDSO, the program and libc at least. The child's stacks are now walked by them. */
	CHECK(accepted >= 3);
	sleep(1);
}

static void map_without_rings(void)
{
	struct mt_setup too_large = { .ring_bytes = 2 * GIB };

	CHECK(open_device());
	REFUSED(map(PAGE, PROT_READ, MAP_SHARED, 0), EBADFD);
	REFUSED(ioctl(device, MT_IOC_SETUP, &too_large), E2BIG);
	CHECK(close(device) == 0);
}

static void map_rings_wrongly(void)
{
	size_t size = setup.ring_stride;
	u64 first = setup.ring_offset;

	REFUSED(map(size, READ_WRITE, MAP_SHARED, first), EACCES);
	REFUSED(map(size, PROT_READ, MAP_PRIVATE, first), EINVAL);
	REFUSED(map(size + PAGE, PROT_READ, MAP_SHARED, first), EINVAL);
	REFUSED(map(size, PROT_READ, MAP_SHARED, first + PAGE), EINVAL);
	REFUSED(map(size, PROT_READ, MAP_SHARED, first + size * setup.nr_rings), EINVAL);
	REFUSED(map(first + PAGE, PROT_READ, MAP_SHARED, 0), EINVAL);
	CHECK(map(size, PROT_READ | PROT_EXEC, MAP_SHARED, first) == MAP_FAILED);
}

static bool unload_module(void)
{
	return system("rmmod memtrace 2>/dev/null") == 0;
}

static void mappings(void)
{
	void *ring;

	map_without_rings();
	CHECK(start_recording());
	map_rings_wrongly();
	ring = map(setup.ring_stride, PROT_READ, MAP_SHARED, setup.ring_offset);
	REFUSED(mprotect(ring, setup.ring_stride, READ_WRITE), EACCES);
	CHECK(mremap(ring, setup.ring_stride, 2 * setup.ring_stride, MREMAP_MAYMOVE) == MAP_FAILED);

	CHECK(!unload_module());
	CHECK(close(device) == 0);
	/* The mapping alone keeps it loaded. */
	CHECK(!unload_module());
}

static void unprivileged(void)
{
	CHECK(start_recording());
	CHECK(seteuid(NOBODY) == 0);
	CHECK(open(MT_DEVICE, O_RDWR) < 0);
	REFUSED(ioctl(device, MT_IOC_BEAT, &(struct mt_beat){}), EPERM);
	REFUSED(ioctl(device, MT_IOC_ATTACH, &(struct mt_attach){ .pid = 1 }), EPERM);
	REFUSED(map(setup.ring_stride, PROT_READ, MAP_SHARED, setup.ring_offset), EPERM);
	CHECK(seteuid(0) == 0);
}

/* A record with stray bytes in its padding would not come out the same again. */
static void check_record(const u64 *record)
{
	static u64 again[FXT_MAX_WORDS];
	struct mt_event event;
	size_t words;

	CHECK(decode_record(record, NULL, &event) == DECODED_EVENT);
	nr_python_records += is_python_record(event.type);
	words = mt_encode(again, &event, FXT_INLINE_THREAD) - again;
	CHECK(memcmp(record, again, words * sizeof(u64)) == 0);
	/* The child's own memory may hold any value. */
	if (event.type == MT_STACK_COPY || is_python_record(event.type))
		return;
	for (size_t i = 1; i < fxt_words(*record); i++)
		CHECK(record[i] < KERNEL_START || record[i] > KERNEL_END);
}

/* Returns how many records the ring has. It has never wrapped, so zeros must follow them. */
static int check_ring(u32 number)
{
	const u64 *ring = map(setup.ring_stride, PROT_READ, MAP_SHARED,
			      setup.ring_offset + number * setup.ring_stride);
	const struct mt_ring_head *header = (const void *)ring;
	const u64 *word = ring + MT_RING_DATA / sizeof(u64);
	const u64 *head = word + header->head / sizeof(u64);
	const u64 *end = ring + setup.ring_stride / sizeof(u64);
	int count = 0;

	for (; word < head; word += fxt_words(*word)) {
		check_record(word);
		count++;
	}
	for (; word < end; word++)
		CHECK(*word == 0);
	CHECK(munmap((void *)ring, setup.ring_stride) == 0);
	return count;
}

static void contents(void)
{
	int count = 0;

	CHECK(start_recording());
	for (u32 object = MT_OBJECT_VDSO; object < MAX_OBJECTS; object++)
		give_rows(object, 0, 0);
	sleep(2);
	CHECK(ioctl(device, MT_IOC_STOP) == 0);
	for (u32 i = 0; i < setup.nr_rings; i++)
		count += check_ring(i);
	CHECK(count > 50);
}

/* Most words lead back into it, so that lists form loops and most objects pass for code. */
static void fill_maze(void)
{
	for (int i = 0; i < MAZE_WORDS; i++) {
		u64 kinds[] = { (uintptr_t)maze, (uintptr_t)maze,
				(uintptr_t)maze, (uintptr_t)&maze[random() % 64],
				pthread_self(),	 noise() };

		maze[i] = kinds[random() % COUNT_OF(kinds)];
	}
}

static int give_noisy_layout(u32 object)
{
	struct mt_python request = { .object = object };
	struct mt_python_layout *layout = &request.layout;

	for (size_t at = offsetof(struct mt_python_layout, runtime_finalizer);
	     at < offsetof(struct mt_python_layout, reserved); at += sizeof(u16))
		*(u16 *)((char *)layout + at) = random() % 64 ? random() % 32 * sizeof(u64) :
								noise();
	layout->runtime = (char *)maze - libc_start;
	layout->code_type = layout->runtime;
	layout->evaluator = malloc_probe.file_offset;
	layout->flags = random() & MT_PYTHON_FLAGS;
	/* That word is kept zero, or the interpreter would nearly always be shutting down. */
	layout->runtime_finalizer = MAZE_WORDS * sizeof(u64) - sizeof(u64);
	return ioctl(device, MT_IOC_PYTHON, &request);
}

/* Until the rows are in, copies of the child's stack would fill the ring. */
static void walk_maze(void)
{
	CHECK(kill(child, SIGSTOP) == 0);
	CHECK(start_recording());
	for (u32 object = MT_OBJECT_VDSO; object < MAX_OBJECTS; object++)
		if (give_noisy_layout(object) == 0)
			CHECK(give_rows(object, 0, 0) == 0);
	REFUSED(give_noisy_layout(MT_OBJECT_VDSO), EEXIST);
	CHECK(kill(child, SIGCONT) == 0);
	for (int i = 0; i < 100; i++) {
		fill_maze();
		maze[MAZE_WORDS - 1] = 0;
		sleep_ms(2);
	}
	CHECK(ioctl(device, MT_IOC_STOP) == 0);
}

static void layouts(void)
{
	int sent = 0;

	for (int round = 0; round < LAYOUT_ROUNDS; round++) {
		walk_maze();
		for (u32 i = 0; i < setup.nr_rings; i++)
			check_ring(i);
		sent += nr_python_records > 0;
		nr_python_records = 0;
		CHECK(close(device) == 0);
	}
	CHECK(sent > 0);
}

static int fail_nth_file(void)
{
	static __thread int fd;

	if (!fd)
		fd = open("/proc/thread-self/fail-nth", O_RDWR);
	return fd;
}

/* Make this thread's Nth allocation in the kernel fail; with 0, none. */
static void fail_nth(long n)
{
	char text[24];
	int size = sprintf(text, "%ld", n);

	/* A failure that has not come yet may strike this very write, once. */
	if (pwrite(fail_nth_file(), text, size, 0) != size)
		CHECK(pwrite(fail_nth_file(), text, size, 0) == size);
}

/* Returns whether the failure came. The file counts down to it. */
static bool stop_failing(void)
{
	char text[24] = "";
	ssize_t size = pread(fail_nth_file(), text, sizeof(text) - 1, 0);

	fail_nth(0);
	return size > 0 && text[0] == '0';
}

/* After the first 70 come thousands of allocations of one kind, the kretprobes' own. */
static long next_to_fail(long n)
{
	return n < 70 ? n + 1 : n + n / 8;
}

static void failing_reader(void)
{
	struct mt_row row = {};
	bool failure_came = true;
	int refusals = 0;

	for (long n = 1; failure_came; n = next_to_fail(n)) {
		fail_nth(n);
		if (!start_recording() || give_rows(MT_OBJECT_VDSO, (uintptr_t)&row, 1))
			refusals++;
		failure_came = stop_failing();
		close(device);
	}
	CHECK(refusals > 20);
}

struct attempt {
	long nth;
	void *block_to_free;
	bool failure_came;
};

/* No malloc: the kernel emulates its push, and crashes a program if that copy is made to fail. */
static void *fail_in_thread(void *argument)
{
	struct attempt *attempt = argument;
	int fd = open("/bin/true", O_RDONLY);
	pid_t pid;

	fail_nth(attempt->nth);
	free(attempt->block_to_free);
	munmap(mmap(NULL, PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0), PAGE);
	pid = fork();
	if (pid == 0)
		_exit(0);
	attempt->failure_came = stop_failing();
	if (pid > 0)
		waitpid(pid, NULL, 0);
	close(fd);
	return NULL;
}

/* To be traced: the module allocates for a new thread, new code and a new process. */
static void failing_target(void)
{
	struct attempt attempt = {};

	do {
		attempt.nth++;
		attempt.block_to_free = use(malloc(1));
		run_threads(1, fail_in_thread, &attempt);
	} while (attempt.failure_came);
	CHECK(attempt.nth >= 10);
}

int main(int argc, char **argv)
{
	static const struct mode modes[] = {
		{ "ioctls", ioctls },
		{ "tails", tails },
		{ "rows", rows },
		{ "layouts", layouts },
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
	print_line("unharmed\n");
	return 0;
}
