// SPDX-License-Identifier: GPL-2.0-or-later
#include "fixtures.h"

#include <memtrace/encode.h>
#include <sys/mman.h>
#include <unistd.h>

void add_words(word_list *list, const u64 *words, size_t count)
{
	memcpy(vec_extend(list, count), words, count * sizeof(*words));
}

void add_event(word_list *list, const struct mt_event *event)
{
	u64 record[FXT_MAX_WORDS];

	add_words(list, record, mt_encode(record, event, FXT_INLINE_THREAD) - record);
}

word_list bare_preamble(void)
{
	word_list list = {};

	ADD_WORDS(&list, FXT_MAGIC, 2 << 4 | FXT_PROVIDER_INFO << 16 | 1 << 20 | 8ULL << 52);
	memcpy(vec_add(&list), "memtrace", 8);
	return list;
}

bool is_same_event(const struct mt_event *a, const struct mt_event *b)
{
	if (a->type != b->type || a->pid != b->pid || a->tid != b->tid || a->time != b->time)
		return false;
	for (unsigned int i = 0; i < mt_layouts[a->type].nr_texts; i++)
		if (a->text[i].size != b->text[i].size ||
		    (a->text[i].size && memcmp(a->text[i].data, b->text[i].data, a->text[i].size)))
			return false;
	return !memcmp(a->arg.word, b->arg.word, sizeof(a->arg.word));
}

int open_bytes(struct input *input, const void *data, size_t size)
{
	int fd = memfd_create("input", MFD_CLOEXEC);

	if ((size && pwrite(fd, data, size, 0) != (ssize_t)size) ||
	    input_open_fd(input, fd, "FILE"))
		abort();
	return fd;
}

int open_memory_output(struct output *output, unsigned int flags)
{
	int fd = memfd_create("output", MFD_CLOEXEC);
	autofree char *path = format("/proc/self/fd/%d", fd);

	if (output_open(output, path, flags | OUTPUT_LIVE))
		abort();
	output->name = "FILE";
	return fd;
}

byte_list take_file(int fd)
{
	off_t size = lseek(fd, 0, SEEK_END);
	byte_list bytes = {};

	if (size < 0 || pread(fd, vec_extend(&bytes, size), size, 0) != size)
		abort();
	close(fd);
	return bytes;
}

/* clang-format off */
const struct mt_event sample_events[] = {
	{ MT_TRACE, 0, 0, 1000, { .trace = { 1, 1700000000 * SECOND, MT_TRACE_HEAP, 1000, 64 } },
	  { TEXT("host"), TEXT("6.1.0"), TEXT("./server --fast") } },
	{ MT_EXEC, 100, 100, 1010, {}, { TEXT("server"), TEXT("/bin/server") } },
	{ MT_CODE, 100, 100, 1020, { .code = { 0x400000, 0x2000, 0x1000, MT_FIRST_OBJECT } } },
	{ MT_NAME, 100, 101, 1030, {}, { TEXT("worker") } },
	{ MT_OBJECT, 0, 0, 1040, { .object = { 1, 0x1000, 0x2000, 0x1000 } },
	  { TEXT("/bin/server"), TEXT("\x01\xab\xff") } },
	{ MT_FUNCTION, 0, 0, 1040, { .function = { 1, 5 } },
	  { TEXT("grow()"), TEXT("_Z4growv"), TEXT("a.cc") } },
	{ MT_FUNCTION, 0, 0, 1040, { .function = { 2, 15 } }, { TEXT("main") } },
	{ MT_LOCATION, 0, 0, 1040, { .location = { 1, 1, 0x1100 } },
	  { ITEMS(struct source_line, { 1, 10 }, { 2, 20 }) } },
	{ MT_LOCATION, 0, 0, 1040, { .location = { 2, 1, 0x1200 } },
	  { ITEMS(struct source_line, { 2, 30 }) } },
	{ MT_STACK, 0, 0, 1040, { .frames = { 1 } }, { ITEMS(u32, 1, 2) } },
	{ MT_STACK, 0, 0, 1040, { .frames = { 2, true } }, { ITEMS(u32, 2) } },
	{ MT_POOL, 0, 0, 1040, { .pool = { 1 } }, { TEXT("arena") } },
	{ MT_MALLOC, 100, 100, 1050, { .heap = { 1, 0x1000, 100 } } },
	{ MT_CALLOC, 100, 101, 1060, { .heap = { 2, 0x2000, 200 } } },
	{ MT_ALIGNED, 100, 100, 1070, { .heap = { 1, 0x3000, 64 } } },
	{ MT_REALLOC, 100, 100, 1080, { .heap = { 1, 0x4000, 300, .old = 0x1000 } } },
	{ MT_FREE, 100, 100, 1090, { .heap = { 0, 0x2000 } } },
	{ MT_MALLOC, 100, 100, 1100, { .heap = { 1, 0x4010, 16, .pool = 1 } } },
	{ MT_MMAP, 100, 100, 1110, { .map = { 1, 0x10000, 0x4000, .prot = 3, .flags = 0x22 } } },
	{ MT_MUNMAP, 100, 100, 1120, { .map = { 0, 0x11000, 0x1000 } } },
	{ MT_MREMAP, 100, 101, 1130, { .map = { 2, 0x20000, 0x3000, 0x12000, 0x2000 } } },
	{ MT_BRK, 100, 100, 1140, { .map = { 0, 0x32000, .old = 0x30000 } } },
	{ MT_CPU, 100, 101, 1150, { .sample = { 2 } } },
	{ MT_FAULT, 100, 100, 1160, { .sample = { 1, 0x10000 } } },
	{ MT_FORK, 200, 200, 1170, { .fork = { 100 } }, { TEXT("server") } },
	{ MT_MALLOC, 200, 200, 1180, { .heap = { 1, 0x3000, 50 } } },
	{ MT_EXIT, 200, 200, 1190, { .exit = { 0, 8192 } } },
	{ MT_ATTACH, 300, 300, 1200, { .fork = { 1 } }, { TEXT("daemon") } },
	{ MT_RSS, 100, 100, 1210, { .rss = { 4096, 8192 } } },
	{ MT_TOTALS, 100, 100, 1220, { .totals = { 364, 0x6000 } } },
	{ MT_RESIDENT, 100, 100, 1230, {}, { ITEMS(struct resident_site, { 100, 1, 128, 32 }) } },
	{ MT_ITEM_ALLOC, 100, 100, 1231, { .item = { 1, 0x5000, 16, 4, 1 } } },
	{ MT_ITEM_RELEASE, 100, 100, 1232, { .item = { 1, 0x5020, 16, 2, 1 } } },
	{ MT_ARENA_RESET, 100, 100, 1233, { .item = { 0, 0x5000, 32, 1 } } },
	{ MT_COUNTED, 100, 100, 1234, { .item = { .count = 3, .pool = 1 } } },
	{ MT_BREAKDOWN, 100, 100, 1235, { .parts = { 128, 3968, 0, 0, 8192 } } },
	{ MT_BOOKS, 100, 100, 1235, { .books = { { 4096, [5] = 4096 }, 20480, 16384, 1 } } },
	{ MT_PAGED, 100, 100, 1235, {}, { ITEMS(struct paged_site, { 100, 1, 64, 4096 }) } },
	{ MT_FAILED, 100, 100, 1235, { .failed = { 1, 1ULL << 63 } }, { TEXT("server") } },
	{ MT_IDENTITY, 100, 100, 1236, { .identity = { 7 } }, { TEXT("lp"), TEXT("/shop") } },
	{ MT_GROUP, 0, 0, 1237, { .group = { 8192, 16384 } }, { TEXT("/shop") } },
	{ MT_OWNER, 0, 0, 1237, { .owner = { MT_USE_PIPES, MT_OWNER_PROCESS, 1, 8192, 2, 1, 100 } },
	  { TEXT("server"), TEXT("lp"), TEXT("/shop") } },
	{ MT_CENSUS, 0, 0, 1237, { .census = { 0, 16384 } },
	  { ITEMS(u64, [MT_USE_PIPES] = 8192, [MT_USE_FREE] = 8192), TEXT("/shop") } },
	{ MT_KERNEL_LEVELS, 100, 100, 1237, {}, { ITEMS(struct kernel_level, { 1, 0 }) } },
	{ MT_POINTER_SCAN, 100, 100, 1237, { .pointer_scan = { .bytes = 4096, .blocks = 2 } },
	  { ITEMS(struct lost_site, { 100, 1, 64, 1 }) } },
	{ MT_LOST_GROUP, 100, 100, 1237, { .lost_group = { 1, 2, 64, 1 } }, { ITEMS(u32, 2) } },
	{ MT_HOLDER, 100, 100, 1237, { .holder = { MT_HOLDER_LOCAL, 300, 1, 1 } },
	  { ITEMS(struct held_site, { 1, 2, 300 }, { 2 }), TEXT("cache"), TEXT("main") } },
	{ MT_OOM, 300, 300, 1238, { .oom = { 16384, 4096 } }, { TEXT("daemon"), TEXT("/shop") } },
	{ MT_LOST, 0, 0, 1240, { .lost = { [MT_LOSS_SAMPLE] = 3 } } },
	{ MT_NOTICE, 0, 0, 1250, {}, { TEXT("a remark") } },
};
/* clang-format on */

const size_t nr_sample_events = ARRAY_SIZE(sample_events);

byte_list sample_trace(unsigned int flags, u64 *flushed_at)
{
	struct output output;
	int fd = open_memory_output(&output, flags);
	autofree struct trace_writer *writer = trace_writer_create(&output);
	size_t i;

	for (i = 0; i < nr_sample_events; i++) {
		sink_put(&writer->sink, &sample_events[i]);
		if (flushed_at && !trace_writer_flush(writer))
			flushed_at[i] = output.bytes;
	}
	if (trace_writer_finish(writer, 2000) || output_close(&output, true))
		abort();
	return take_file(fd);
}
