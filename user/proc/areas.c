// SPDX-License-Identifier: GPL-2.0-or-later
#include "proc/areas.h"
#include "base/text.h"
#include "proc/mounts.h"
#include "proc/procfs.h"

#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

static const struct field {
	const char *key;
	size_t offset;
} fields[] = {
	{ "Rss", offsetof(struct area, rss) },
	{ "Pss", offsetof(struct area, pss) },
	{ "Shared_Clean", offsetof(struct area, shared) },
	{ "Shared_Dirty", offsetof(struct area, shared) },
	{ "Anonymous", offsetof(struct area, anonymous) },
	{ "LazyFree", offsetof(struct area, lazy_free) },
	{ "AnonHugePages", offsetof(struct area, transparent_huge) },
	{ "Locked", offsetof(struct area, locked) },
	{ "Swap", offsetof(struct area, swap) },
	{ "SwapPss", offsetof(struct area, swap_pss) },
	{ "Private_Hugetlb", offsetof(struct area, private_hugetlb) },
	{ "Shared_Hugetlb", offsetof(struct area, shared_hugetlb) },
};

/* Memory that drivers map cannot be expanded, but neither can hugetlb pages. */
static void take_flags(struct area *area, const char *flags)
{
	area->is_soft_dirty = strstr(flags, " sd");
	area->may_be_written = strstr(flags, " mw");
	area->is_write_watched = strstr(flags, " uw");
	area->is_device = strstr(flags, " io") || strstr(flags, " pf") ||
			  (strstr(flags, " de") && !strstr(flags, " ht"));
}

static void take_field(struct area *area, const char *line)
{
	size_t i, length = strcspn(line, ":");

	if (starts_with(line, "VmFlags:"))
		take_flags(area, line);
	for (i = 0; i < ARRAY_SIZE(fields); i++) {
		const char *key = fields[i].key;

		if (key[0] == line[0] && !strncmp(key, line, length) && !key[length])
			*(u64 *)((char *)area + fields[i].offset) += kilobyte_field(line, key);
	}
}

/* A line as in maps begins each area, and its fields follow. */
void areas_read(struct areas *areas, u32 tid)
{
	struct area *area = NULL;
	struct mt_maps_line entry;
	char *rest;

	*areas = (struct areas){ .text = read_proc(tid, "smaps") };
	rest = areas->text;
	while (rest) {
		const char *line = strsep(&rest, "\n");

		if (mt_parse_maps_line(line, &entry)) {
			area = vec_add(&areas->list);
			area->line = entry;
		} else if (area) {
			take_field(area, line);
		}
	}
}

void areas_free(struct areas *areas)
{
	vec_free(&areas->list);
	free(areas->text);
}

struct area *areas_from(const struct areas *areas, u64 address)
{
	struct area *area = vec_floor(&areas->list, line.start, address);

	if (!area)
		return areas->list.at;
	return address < area->line.end ? area : area + 1;
}

const struct area *area_at(const struct areas *areas, u64 address)
{
	const struct area *area = vec_floor(&areas->list, line.start, address);

	return area && address < area->line.end ? area : NULL;
}

bool area_has_guard(const struct areas *areas, const struct area *area)
{
	const struct area *below = area_at(areas, area->line.start - 1);

	return below && !below->line.readable && !area_has_file(below) &&
	       area_size(below) <= LARGEST_GUARD;
}

/* Memfds, System V segments and shared anonymous mappings all lie on one hidden mount. */
static void add_hidden_device(struct map *devices)
{
	int fd = memfd_create("", MFD_CLOEXEC);
	struct stat status;

	if (fd < 0)
		return;
	if (!fstat(fd, &status))
		map_set(devices, status.st_dev, true);
	close(fd);
}

void find_memory_devices(struct map *devices)
{
	autofree char *mounts = read_text("/proc/self/mountinfo");
	struct mount mount;
	char *rest = mounts;

	add_hidden_device(devices);
	while (next_mount(&rest, &mount))
		if (!strcmp(mount.type, "tmpfs"))
			map_set(devices, mount.device, true);
}

/* A container's /dev/shm is not among the reader's mounts. */
bool area_is_shared_memory(const struct area *area, const struct map *devices)
{
	return map_get(devices, makedev(area->line.major, area->line.minor)) ||
	       starts_with(area->line.path, "/dev/shm/");
}
