// SPDX-License-Identifier: GPL-2.0-or-later
/* usage: pathless HOW FILE. Runs parts/chain.c from a copy of FILE that no path leads to. */
#include "workload.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/sendfile.h>

#define COPY_PATH "./copy.so"

static int fill(int fd, const char *path)
{
	int source = open(path, O_RDONLY);

	CHECK(fd >= 0 && source >= 0);
	CHECK(sendfile(fd, source, NULL, GIB) > 0);
	close(source);
	return fd;
}

static void *load_memfd(const char *file)
{
	int fd = fill(memfd_create("chain", MFD_CLOEXEC), file);
	char path[64];
	void *library;

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	library = dlopen(path, RTLD_NOW);
	close(fd);
	return library;
}

/* As Java does with a native library from a jar. */
static void *load_and_unlink(const char *file)
{
	void *library;

	close(fill(creat(COPY_PATH, 0700), file));
	library = dlopen(COPY_PATH, RTLD_NOW);
	CHECK(unlink(COPY_PATH) == 0);
	return library;
}

int main(int argc, char **argv)
{
	void *(*function)(void);
	void *library;

	CHECK(argc == 3);
	if (!strcmp(argv[1], "exec"))
		return fexecve(fill(memfd_create("chain", MFD_CLOEXEC), argv[2]), argv, environ);
	library = strcmp(argv[1], "memfd") ? load_and_unlink(argv[2]) : load_memfd(argv[2]);
	CHECK(library);
	/* After any dlclose(), a tracer must check again which code is where. */
	CHECK(dlclose(dlopen("libm.so.6", RTLD_NOW)) == 0);
	function = dlsym(library, "chain_exported");
	CHECK(function);
	return !function();
}
