// SPDX-License-Identifier: GPL-2.0-or-later
#include "capture/jit.h"
#include "base/event.h"
#include "proc/procfs.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

/* A process in a container knows itself by the last of its pids. */
static char *own_path(u32 pid)
{
	u32 tid;
	autofree char *status = live_status(pid, &tid);
	const char *line = status ? strstr(status, "\nNSpid:") : NULL;
	const char *last = line ? memrchr(line, '\t', strcspn(line + 1, "\n")) : NULL;

	return format("/proc/%u/root/tmp/perf-%lu.map", pid, last ? strtoul(last, NULL, 10) : pid);
}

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

void jit_map_add(struct jit_map *map, char *line)
{
	u64 start = strtoull(line, &line, 16), size = strtoull(line, &line, 16);

	line += strspn(line, " \t");
	if (start + size <= start || !strcspn(line, "\r\n"))
		return;
	ranges_set(&map->ranges, (struct range){ start, start + size, map->names.count }, NULL,
		   NULL);
	vec_push(&map->names, must(strndup(line, strcspn(line, "\r\n"))));
}

static void read_new_lines(struct jit_map *map, u32 pid)
{
	autofree char *outside = format("/tmp/perf-%u.map", pid);
	char line[MAX_TEXT_BYTES];
	FILE *file;

	map->path = map->path ?: own_path(pid);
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

const char *jit_name(struct jit_map *map, u32 pid, u64 address)
{
	const struct range *range;

	read_new_lines(map, pid);
	range = ranges_find(&map->ranges, address, address + 1);
	return range ? map->names.at[range->owner] : NULL;
}

void jit_map_free(struct jit_map *map)
{
	vec_for_each(name, &map->names)
		free(*name);
	vec_free(&map->names);
	ranges_free(&map->ranges);
	free(map->path);
	*map = (struct jit_map){};
}
