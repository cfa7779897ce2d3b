// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Replacing the file. Unlike other outputs it is for everyone to read, and no symbolic link to it
 * is followed, because root writes it into a directory that node_exporter's user may own.
 */
#include "export/metrics/internal.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define PUBLIC_MODE (S_IRUSR | S_IWUSR | S_IRGRP | S_IROTH)

/* node_exporter reads all that ends in .prom. The name is fixed, so killed readers leave only one. */
static char *temporary_name(const char *path)
{
	const char *name = base_name(path);

	return format("%.*s.%s.fxtread", (int)(name - path), path, name);
}

/* This closes @fd. */
static int fill(int fd, struct mt_text text)
{
	FILE *file = must(fdopen(fd, "w"));
	int error = 0;

	/* Whatever the umask is. */
	fchmod(fd, PUBLIC_MODE);
	if (text.size && !fwrite(text.data, text.size, 1, file))
		error = errno;
	if (fclose(file) && !error)
		return errno;
	return error;
}

static int create(const char *path, struct mt_text text)
{
	int fd;

	unlink(path);
	fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, PUBLIC_MODE);
	return fd < 0 ? errno : fill(fd, text);
}

int try_file(const char *path)
{
	autofree char *temporary = temporary_name(path);
	int error = create(temporary, (struct mt_text){});

	unlink(temporary);
	return error;
}

int replace_file(const char *path, struct mt_text text)
{
	autofree char *temporary = temporary_name(path);
	int error = create(temporary, text);

	if (!error && rename(temporary, path))
		error = errno;
	if (error)
		unlink(temporary);
	return error;
}
