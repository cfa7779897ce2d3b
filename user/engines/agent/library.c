// SPDX-License-Identifier: GPL-2.0-or-later
#include "engines/agent/library.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

/* So that one file can be copied to a machine. */
EMBED(own_library, "build/" LIBRARY_NAME);

static char *temporary_directory, *temporary_file;
static bool is_needed;

/* LD_PRELOAD has no way to quote. */
static bool is_usable(const char *path)
{
	return !strpbrk(path, " :");
}

/* One from another release might not agree with this reader. */
static bool is_ours(const char *path)
{
	size_t size = own_library_end - own_library;
	autofree char *bytes = zalloc(size + 1);
	FILE *file = fopen(path, "re");
	bool same = file && fread(bytes, 1, size + 1, file) == size &&
		    !memcmp(bytes, own_library, size);

	if (file)
		fclose(file);
	return same;
}

static char *find_installed(void)
{
	static const char *const places[] = { "", "../lib/memtrace/" };
	autofree char *program = realpath("/proc/self/exe", NULL);
	size_t i;

	for (i = 0; program && i < ARRAY_SIZE(places); i++) {
		autofree char *guess = format("%.*s%s" LIBRARY_NAME,
					      (int)(base_name(program) - program), program,
					      places[i]);
		char *path = realpath(guess, NULL);

		if (path && is_usable(path) && is_ours(path))
			return path;
		free(path);
	}
	return NULL;
}

void library_set_needed(bool needed)
{
	is_needed = needed;
}

static void remove_temporary(void)
{
	if (is_needed)
		return;
	unlink(temporary_file);
	rmdir(temporary_directory);
}

static char *write_temporary(void)
{
	const char *parent = getenv("TMPDIR") ?: "/tmp";
	ssize_t size = own_library_end - own_library;
	struct statvfs system = {};
	int fd = -1;

	parent = *parent == '/' && is_usable(parent) ? parent : "/tmp";
	temporary_directory = format("%s/memtrace-XXXXXX", parent);
	if (mkdtemp(temporary_directory)) {
		temporary_file = format("%s/" LIBRARY_NAME, temporary_directory);
		atexit(remove_temporary);
		fd = open(temporary_file, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	}
	if (fd >= 0 && !fstatvfs(fd, &system) && system.f_flag & ST_NOEXEC)
		errno = EPERM;
	else if (fd >= 0 && write(fd, own_library, size) == size && !fchmod(fd, 0644) &&
		 !close(fd) && !chmod(temporary_directory, 0711))
		return format("%s", temporary_file);
	say("cannot put the preload library in %s: %s; set TMPDIR to a directory that allows programs",
	    parent, strerror(errno));
	return NULL;
}

char *library_path(bool for_others)
{
	return (for_others ? NULL : find_installed()) ?: write_temporary();
}
