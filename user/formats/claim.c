// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * An output may be replaced by a rename, or appear only at the end, so it cannot hold a lock
 * itself. A claim is a lock on one byte of its directory, chosen by its name. A directory takes
 * only shared locks, so each claimant sets its own and then looks for another's.
 */
#include "formats/claim.h"

#include <fcntl.h>
#include <libgen.h>
#include <sys/stat.h>
#include <unistd.h>

/* Keeps a hash within the offsets that a lock may have. */
#define OFFSET_SHIFT 2

/* Returns a descriptor of its directory, or -1, and sets the byte in @lock. */
static int locate_claim(const char *path, struct flock *lock)
{
	autofree char *resolved = realpath(path, NULL) ?: must(strdup(path));
	autofree char *copy = must(strdup(resolved));
	const char *name;
	u64 hash = 0;

	for (name = basename(copy); *name; name++)
		hash = mt_hash(hash, *name);
	*lock = (struct flock){ .l_start = (off_t)(hash >> OFFSET_SHIFT), .l_len = 1 };
	return open(dirname(resolved), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

static bool is_locked_by_another(int directory, struct flock lock)
{
	lock.l_type = F_WRLCK;
	return !fcntl(directory, F_OFD_GETLK, &lock) && lock.l_type != F_UNLCK;
}

/* Any number of recordings may write to /dev/null. */
static bool is_device(const char *path)
{
	struct stat status;

	return !stat(path, &status) && S_ISCHR(status.st_mode);
}

static int refuse(const char *path)
{
	return fail("another fxtread is recording to %s; stop it, or give -o another name", path);
}

int claim_output(const char *path)
{
	struct flock lock;
	int directory = is_device(path) ? -1 : locate_claim(path, &lock);

	/* Opening the output reports a directory that is missing. */
	if (directory < 0)
		return 0;
	lock.l_type = F_RDLCK;
	fcntl(directory, F_OFD_SETLK, &lock);
	if (!is_locked_by_another(directory, lock))
		return 0;
	close(directory);
	return refuse(path);
}

bool output_is_claimed(const char *path)
{
	struct flock lock;
	int directory = locate_claim(path, &lock);
	bool is_claimed;

	if (directory < 0)
		return false;
	is_claimed = is_locked_by_another(directory, lock);
	close(directory);
	return is_claimed;
}

int check_unclaimed(const char *path)
{
	return output_is_claimed(path) ? refuse(path) : 0;
}
