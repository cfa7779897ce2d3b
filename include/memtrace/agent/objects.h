/* SPDX-License-Identifier: GPL-2.0-or-later OR MIT */
/* Giving a file of code its entry in the channel. Whoever meets the file first does so. */
#ifndef MEMTRACE_OBJECTS_H
#define MEMTRACE_OBJECTS_H

#include <memtrace/agent/channel.h>
#include <sys/stat.h>

/* How /proc writes a newline in a path. */
#define MT_ESCAPED_NEWLINE "\\012"

static inline void mt_unescape_path(char path[MT_CHANNEL_PATH_BYTES], const char *escaped)
{
	size_t length;

	for (length = 0; *escaped && length < MT_CHANNEL_PATH_BYTES - 1; length++) {
		if (!strncmp(escaped, MT_ESCAPED_NEWLINE, strlen(MT_ESCAPED_NEWLINE))) {
			path[length] = '\n';
			escaped += strlen(MT_ESCAPED_NEWLINE);
		} else {
			path[length] = *escaped++;
		}
	}
	path[length] = '\0';
}

/* Of one version of a file. */
static inline __u64 mt_channel_key(const struct stat *file)
{
	__u64 key = mt_hash(mt_hash(0, file->st_ino), file->st_size);

	key = mt_hash(mt_hash(key, file->st_mtim.tv_sec), file->st_mtim.tv_nsec);
	return key | MT_CHANNEL_FILE_KEY;
}

/*
 * Of a file that its @path, as /proc gives it, does not lead to. The reader keeps
 * it open, so the inode's number is not given to another.
 */
static inline __u64 mt_channel_pathless_key(__u64 inode, const char *path)
{
	__u64 key = mt_hash(0, inode);

	for (; *path; path++)
		key = mt_hash(key, *path);
	return key | MT_CHANNEL_FILE_KEY;
}

/* Returns whether the entry has @key, perhaps only from now on. */
static inline bool mt_claim_entry(struct mt_channel_object *object, __u64 key)
{
	__u64 found = __atomic_load_n(&object->key, __ATOMIC_ACQUIRE);

	if (!found)
		found = __sync_val_compare_and_swap(&object->key, 0, key);
	return !found || found == key;
}

/* Processes that race for one entry each add the same path. */
static inline bool mt_give_path(struct mt_channel *shared, struct mt_channel_object *object,
				const char *path)
{
	__u32 offset, size = strlen(path) + 1;

	if (__atomic_load_n(&object->path, __ATOMIC_ACQUIRE))
		return true;
	do {
		offset = __atomic_load_n(&shared->paths_size, __ATOMIC_ACQUIRE);
		if (offset > MT_CHANNEL_ALL_PATHS_BYTES - size)
			return false;
	} while (!__sync_bool_compare_and_swap(&shared->paths_size, offset, offset + size));
	memcpy(&shared->paths[offset], path, size);
	__atomic_store_n(&object->path, offset, __ATOMIC_RELEASE);
	return true;
}

/* It takes the first free entry, so that the used ones share few pages. NULL if there is no room. */
static inline struct mt_channel_object *mt_claim_object(struct mt_channel *shared, __u64 key,
							const char *path)
{
	struct mt_channel_object *object;

	for (object = shared->objects; object < &shared->objects[MT_CHANNEL_OBJECTS]; object++)
		if (mt_claim_entry(object, key))
			return mt_give_path(shared, object, path) ? object : NULL;
	return NULL;
}

#endif
