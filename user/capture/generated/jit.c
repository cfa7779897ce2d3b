// SPDX-License-Identifier: GPL-2.0-or-later
#include "capture/generated/jit.h"
#include "base/event.h"
#include "proc/procfs.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

/* Anyone can put anything at such a path, and the reader is root. */
static FILE *open_map(const char *path)
{
	struct stat status;
	int fd;

	if (lstat(path, &status) || !S_ISREG(status.st_mode))
		return NULL;
	fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY);
	return fd < 0 ? NULL : must(fdopen(fd, "r"));
}

static void note_replaced(void *context, const struct range *range __attribute__((unused)))
{
	struct jit_map *map = context;

	map->nr_replaced++;
}

void jit_map_add(struct jit_map *map, char *line)
{
	struct range range = {};
	size_t name_length;

	range.start = strtoull(line, &line, 16);
	range.end = range.start + strtoull(line, &line, 16);
	line += strspn(line, " \t");
	name_length = strcspn(line, "\r\n");
	if (range.end <= range.start || !name_length)
		return;
	range.owner = intern(&map->names, line, name_length, NULL);
	ranges_set(&map->ranges, range, note_replaced, map);
}

void jit_map_read(struct jit_map *map, u32 pid)
{
	autofree char *outside = format("/tmp/perf-%u.map", pid);
	char line[MAX_TEXT_BYTES];
	FILE *file;

	if (!map->path)
		map->path = format("/proc/%u/root/tmp/perf-%u.map", pid, innermost_pid(pid));
	/* Its root goes with the process, but the file may still be there. */
	file = open_map(map->path) ?: open_map(outside);
	if (!file)
		return;
	fseek(file, map->read_to, SEEK_SET);
	/* A last line without its end is still being written. */
	while (fgets(line, sizeof(line), file) && !feof(file) && *line) {
		jit_map_add(map, line);
		map->read_to = ftell(file);
	}
	fclose(file);
}

const char *jit_name(const struct jit_map *map, u64 address)
{
	const struct range *range = ranges_find(&map->ranges, address, address + 1);

	return range ? interned(&map->names, range->owner).data : NULL;
}

void jit_map_free(struct jit_map *map)
{
	intern_free(&map->names);
	ranges_free(&map->ranges);
	free(map->path);
	*map = (struct jit_map){};
}
