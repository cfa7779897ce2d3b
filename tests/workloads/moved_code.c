// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * usage: moved_code HOW early|late|waiting
 *
 * Puts a copy in the place of libchain.so's code, in each way that programs use to
 * get onto huge pages, and then calls it. "early" is before any library's constructor.
 */
#include "workload.h"

#include <link.h>

#define HUGE_PAGE (2 * MIB)
#define HEAD_START_US 20000
#define READ_EXECUTE (PROT_READ | PROT_EXEC)

void *chain_exported(void);

struct span {
	char *start;
	long size;
};

static int find_code(struct dl_phdr_info *library, size_t size __attribute__((unused)), void *found)
{
	if (!strstr(library->dlpi_name, "libchain"))
		return 0;
	for (int i = 0; i < library->dlpi_phnum; i++) {
		const Elf64_Phdr *segment = &library->dlpi_phdr[i];
		long start = (long)(library->dlpi_addr + segment->p_vaddr);
		long end = (start + (long)segment->p_memsz + PAGE - 1) & -PAGE;

		start &= -PAGE;
		if (segment->p_type == PT_LOAD && segment->p_flags & PF_X)
			*(struct span *)found = (struct span){ (char *)start, end - start };
	}
	return 1;
}

static void *copy_of(struct span code)
{
	void *copy = PRIVATE_MAPPING(code.size, READ_WRITE);

	CHECK(copy != MAP_FAILED);
	return memcpy(copy, code.start, code.size);
}

/* For MAP_HUGETLB, the library must leave the rest of the huge page unused. */
static void map_over(struct span code, int flags)
{
	long size = flags & MAP_HUGETLB ? HUGE_PAGE : code.size;
	void *copy = copy_of(code);

	flags |= MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED;
	CHECK(mmap(code.start, size, READ_WRITE, flags, -1, 0) == code.start);
	memcpy(code.start, copy, code.size);
	CHECK(mprotect(code.start, size, READ_EXECUTE) == 0);
}

static void remap_over(struct span code)
{
	void *copy = copy_of(code);

	CHECK(mprotect(copy, code.size, READ_EXECUTE) == 0);
	CHECK(mremap(copy, code.size, code.size, MREMAP_MAYMOVE | MREMAP_FIXED, code.start) ==
	      code.start);
}

static void *change_mappings(void *unused)
{
	char *page = PRIVATE_MAPPING(PAGE, READ_WRITE);

	while (mprotect(page, PAGE, PROT_READ) == 0 && mprotect(page, PAGE, READ_WRITE) == 0)
		;
	return unused;
}

/* The other thread takes the lock on the mappings as soon as mremap lets go of it. */
static void remap_while_busy(struct span code)
{
	pthread_t thread;

	CHECK(pthread_create(&thread, NULL, change_mappings, NULL) == 0);
	usleep(HEAD_START_US);
	remap_over(code);
}

static void map_memfd_over(struct span code)
{
	int fd = memfd_create("text", MFD_CLOEXEC);

	CHECK(write(fd, code.start, code.size) == code.size);
	CHECK(mmap(code.start, code.size, READ_EXECUTE, MAP_PRIVATE | MAP_FIXED, fd, 0) ==
	      code.start);
	close(fd);
}

static void move_code(const char *how)
{
	struct span code = {};

	CHECK(dl_iterate_phdr(find_code, &code));
	if (!strcmp(how, "mmap"))
		map_over(code, 0);
	else if (!strcmp(how, "part"))
		map_over((struct span){ code.start + PAGE, code.size - PAGE }, 0);
	else if (!strcmp(how, "hugetlb"))
		map_over(code, MAP_HUGETLB);
	else if (!strcmp(how, "mremap"))
		remap_over(code);
	else if (!strcmp(how, "busy"))
		remap_while_busy(code);
	else
		map_memfd_over(code);
}

static void move_early(int argc, char **argv)
{
	CHECK(argc == 3);
	if (!strcmp(argv[2], "early"))
		move_code(argv[1]);
}

static void (*const preinit)(int, char **)
	__attribute__((section(".preinit_array"), used)) = move_early;

int main(int argc __attribute__((unused)), char **argv)
{
	if (strcmp(argv[2], "early") != 0)
		move_code(argv[1]);
	if (!strcmp(argv[2], "waiting"))
		rendezvous("moved", "go");
	return !chain_exported();
}
