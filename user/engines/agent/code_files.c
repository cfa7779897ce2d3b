// SPDX-License-Identifier: GPL-2.0-or-later
#include "engines/agent/code_files.h"
#include "base/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <memtrace/agent/objects.h>
#include <unistd.h>

struct wanted_file {
	const char *path;
	u64 key;
};

static bool is_wanted(const struct stat *status, const struct wanted_file *wanted)
{
	return S_ISREG(status->st_mode) &&
	       (mt_channel_key(status) == wanted->key ||
		mt_channel_pathless_key(status->st_ino, wanted->path) == wanted->key);
}

static int try_path(const char *path, const struct wanted_file *wanted)
{
	struct stat status;

	if (stat(path, &status))
		return -1;
	if (!is_wanted(&status, wanted)) {
		errno = ESTALE;
		return -1;
	}
	return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
}

/* A link of /proc leads to the file itself. Its text gains a mark if the file is deleted. */
static int try_link(const char *directory, const char *name, const struct wanted_file *wanted)
{
	autofree char *link = format("%s/%s", directory, name);
	char text[PATH_MAX] = "";

	if (readlink(link, text, sizeof(text) - 1) < 0 || !starts_with(text, wanted->path))
		return -1;
	return try_path(link, wanted);
}

static int try_links_in(const char *process, const char *name, const struct wanted_file *wanted)
{
	autofree char *path = format("%s/%s", process, name);
	DIR *directory = opendir(path);
	const struct dirent *entry;
	int fd = -1;

	if (!directory)
		return -1;
	for (entry = readdir(directory); entry && fd < 0; entry = readdir(directory))
		fd = try_link(path, entry->d_name, wanted);
	closedir(directory);
	return fd;
}

/* map_files has every mapped file, but only for CAP_SYS_ADMIN or CAP_CHECKPOINT_RESTORE. */
static int try_links(const char *process, const struct wanted_file *wanted)
{
	int fd = try_link(process, "exe", wanted);

	if (fd < 0)
		fd = try_links_in(process, "fd", wanted);
	if (fd < 0)
		fd = try_links_in(process, "map_files", wanted);
	return fd;
}

int open_code_file(u32 pid, const char *path, u64 key)
{
	const struct wanted_file wanted = { path, key };
	autofree char *process = format("/proc/%u", pid);
	autofree char *in_container = format("%s/root%s", process, path);
	int error, fd = try_path(path, &wanted);

	if (fd < 0)
		fd = try_path(in_container, &wanted);
	if (fd >= 0)
		return fd;
	error = errno;
	fd = try_links(process, &wanted);
	errno = error;
	return fd;
}
