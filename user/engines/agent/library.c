// SPDX-License-Identifier: GPL-2.0-or-later
#include "engines/agent/library.h"
#include "base/text.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

/* LD_PRELOAD has no way to quote these. */
#define SEPARATORS " :"

/* So that one file can be copied to a machine. */
EMBED(own_library, "build/" LIBRARY_NAME);

static char *temporary_directory, *temporary_file;
static bool keeps_temporary;

size_t library_span(void)
{
	Elf64_Phdr segment;
	Elf64_Ehdr header;
	size_t i, end = 0;

	memcpy(&header, own_library, sizeof(header));
	for (i = 0; i < header.e_phnum; i++) {
		memcpy(&segment, own_library + header.e_phoff + i * sizeof(segment),
		       sizeof(segment));
		end = max(end, segment.p_vaddr + segment.p_memsz);
	}
	return page_round_up(end);
}

static bool can_be_preloaded(const char *path)
{
	return !strpbrk(path, SEPARATORS);
}

/* One from another release might not agree with this reader. */
static bool is_ours(const char *path)
{
	size_t size = own_library_end - own_library;
	autofree char *bytes = zalloc(size + 1);
	FILE *file = fopen(path, "re");
	size_t got;

	if (!file)
		return false;
	got = fread(bytes, 1, size + 1, file);
	fclose(file);
	return got == size && !memcmp(bytes, own_library, size);
}

/* Beside the reader, as in the build folder, or where "make install" puts it. */
static char *find_installed(void)
{
	static const char *const places[] = { ".", "../lib/memtrace" };
	autofree char *program = realpath("/proc/self/exe", NULL);
	const char *directory;
	size_t i;

	if (!program)
		return NULL;
	directory = dirname(program);
	for (i = 0; i < ARRAY_SIZE(places); i++) {
		autofree char *guess = format("%s/%s/" LIBRARY_NAME, directory, places[i]);
		char *path = realpath(guess, NULL);

		if (path && can_be_preloaded(path) && is_ours(path))
			return path;
		free(path);
	}
	return NULL;
}

void library_keep(void)
{
	keeps_temporary = true;
}

static void remove_temporary(void)
{
	if (keeps_temporary)
		return;
	unlink(temporary_file);
	rmdir(temporary_directory);
}

/* These two return -1 and an errno. */
static int write_library(int fd)
{
	ssize_t size = own_library_end - own_library;
	struct statvfs file_system;

	if (!fstatvfs(fd, &file_system) && file_system.f_flag & ST_NOEXEC) {
		errno = EPERM;
		return -1;
	}
	if (write(fd, own_library, size) != size || fchmod(fd, 0644))
		return -1;
	return close(fd);
}

static int create_temporary(const char *parent)
{
	int fd;

	temporary_directory = format("%s/memtrace-XXXXXX", parent);
	if (!mkdtemp(temporary_directory))
		return -1;
	temporary_file = format("%s/" LIBRARY_NAME, temporary_directory);
	atexit(remove_temporary);
	fd = open(temporary_file, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (fd < 0 || write_library(fd))
		return -1;
	return chmod(temporary_directory, 0711);
}

static char *make_temporary_copy(void)
{
	const char *parent = getenv("TMPDIR");

	if (!parent || *parent != '/' || !can_be_preloaded(parent))
		parent = P_tmpdir;
	if (!create_temporary(parent))
		return must(strdup(temporary_file));
	say("cannot put the preload library in %s: %s; set TMPDIR to a directory that allows programs",
	    parent, strerror(errno));
	return NULL;
}

/* Ours comes first, to wrap an allocator that the user preloads. Another reader's copy must go. */
static void put_first(const char *path)
{
	autofree char *old_list = must(strdup(getenv("LD_PRELOAD") ?: ""));
	autofree char *list = zalloc(strlen(path) + strlen(old_list) + sizeof(":"));
	char *rest = old_list, *end = stpcpy(list, path);

	while (rest) {
		const char *other = strsep(&rest, SEPARATORS);

		if (*other && strcmp(base_name(other), LIBRARY_NAME) != 0)
			end += sprintf(end, ":%s", other);
	}
	setenv("LD_PRELOAD", list, true);
}

/* AddressSanitizer would not start behind another library. The user's own options come later, and win. */
static void reassure_sanitizer(void)
{
	autofree char *options =
		format("verify_asan_link_order=0:%s", getenv("ASAN_OPTIONS") ?: "");

	setenv("ASAN_OPTIONS", options, true);
}

int library_preload(bool for_any_user)
{
	autofree char *path = for_any_user ? NULL : find_installed();

	if (!path)
		path = make_temporary_copy();
	if (!path)
		return -1;
	put_first(path);
	reassure_sanitizer();
	return 0;
}
