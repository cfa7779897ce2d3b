/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The kernel's areas of an address space, with what it charges for each: /proc/PID/smaps. */
#ifndef PROC_AREAS_H
#define PROC_AREAS_H

#include "base/map.h"
#include "proc/maps.h"

/* glibc aligns its threads' arenas to this, and reserves this much for each. */
#define GLIBC_ARENA_BYTES (64ULL << 20)
#define LARGEST_GUARD (1 << 20)

/* Sizes are in bytes. */
struct area {
	struct mt_maps_line line;
	u64 rss, pss, shared; /* the last is the part of @rss that has other users too */
	u64 anonymous, lazy_free, transparent_huge, locked; /* parts of @rss */
	u64 swap, swap_pss;
	u64 private_hugetlb, shared_hugetlb; /* in no figure above */
	bool is_soft_dirty; /* as a whole, which it becomes whenever it grows */
	bool may_be_written; /* now, or after an mprotect() */
	bool is_device;
	bool is_write_watched; /* by userfaultfd */
};

struct areas {
	VEC(struct area) list; /* in order of address */
	char *text; /* which the paths point into */
};

/* The list is empty if the address space has gone. */
void areas_read(struct areas *areas, u32 tid);
void areas_free(struct areas *areas);
/* The first that ends after @address, or else the end of the list. */
struct area *areas_from(const struct areas *areas, u64 address);
/* NULL if @address is not mapped. */
const struct area *area_at(const struct areas *areas, u64 address);
/* Whether a few inaccessible pages lie right below it, as below a thread's stack. */
bool area_has_guard(const struct areas *areas, const struct area *area);

static inline struct area *areas_end(const struct areas *areas)
{
	return areas->list.at + areas->list.count;
}

static inline u64 area_size(const struct area *area)
{
	return area->line.end - area->line.start;
}

static inline u64 area_hugetlb(const struct area *area)
{
	return area->private_hugetlb + area->shared_hugetlb;
}

static inline u64 area_charged(const struct area *area)
{
	return area->rss + area->swap + area_hugetlb(area);
}

/* A System V segment has an inode of 0 if that is its id. */
static inline bool area_has_file(const struct area *area)
{
	return area->line.major || area->line.minor;
}

/* Whether it has pages that the process can have written. Shared ones may not be in its tables. */
static inline bool area_may_have_pointers(const struct area *area)
{
	if (area->is_device)
		return false;
	if (area->line.shared)
		return area->may_be_written;
	return area->anonymous || area->swap || area_hugetlb(area);
}

/* Fill a zeroed set with the devices whose files are memory: tmpfs, and the kernel's own. */
void find_memory_devices(struct map *devices);
bool area_is_shared_memory(const struct area *area, const struct map *devices);

#endif
