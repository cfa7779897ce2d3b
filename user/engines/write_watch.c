// SPDX-License-Identifier: GPL-2.0-or-later
#include "engines/write_watch.h"

#include <errno.h>
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <unistd.h>

/* Older headers lack these. */
#define FEATURE_ASYNCHRONOUS_PROTECTION (1 << 15)
#define MODE_PROTECT 1
#define IOC_PROTECT _IOWR(UFFDIO, 0x06, struct protection)

struct protection {
	struct uffdio_range range;
	u64 mode;
};

void write_watch_open(struct write_watch *watch, const struct page_tools *tools,
		      struct pause *pause)
{
	struct uffdio_api api = { .api = UFFD_API, .features = FEATURE_ASYNCHRONOUS_PROTECTION };

	if (tools->has_soft_dirty) {
		watch->method = WATCH_SOFT_DIRTY;
		return;
	}
	watch->userfaultfd = pause_open_userfaultfd(pause);
	if (watch->userfaultfd < 0)
		return;
	watch->method = WATCH_PROTECTION;
	if (ioctl(watch->userfaultfd, UFFDIO_API, &api))
		write_watch_close(watch);
}

/*
 * A reservation is registered too, or a part of it that the program opens meanwhile could never
 * merge with its neighbour. Where the program protects pages itself, their bits are its own.
 */
static bool register_areas(const struct write_watch *watch, const struct areas *areas)
{
	vec_for_each(area, &areas->list) {
		struct uffdio_register request = { { area->line.start, area_size(area) },
						   UFFDIO_REGISTER_MODE_WP };

		if ((area_may_have_pointers(area) || !area_has_file(area)) &&
		    ioctl(watch->userfaultfd, UFFDIO_REGISTER, &request) && errno == EBUSY)
			return false;
	}
	return true;
}

bool write_watch_reset(struct write_watch *watch, u32 tid, const struct areas *areas)
{
	return watch->method == WATCH_SOFT_DIRTY ? clear_soft_dirty(tid) :
						   register_areas(watch, areas);
}

/* Untouched pages are left out, since protecting those would give them page tables. */
void write_watch_protect(struct write_watch *watch, u64 start, u64 end)
{
	struct protection request = { { start, end - start }, MODE_PROTECT };

	if (start < end)
		ioctl(watch->userfaultfd, IOC_PROTECT, &request);
}

/* hugetlb pages have no soft-dirty bits, and mremap() may leave a page's protection bit behind. */
bool page_is_unwritten(const struct write_watch *watch, const struct area *area, u64 entry)
{
	if (watch->method == WATCH_SOFT_DIRTY)
		return !area_hugetlb(area) && !(entry & PAGEMAP_SOFT_DIRTY);
	return watch->method == WATCH_PROTECTION && area->is_write_watched &&
	       entry & PAGEMAP_WRITE_PROTECTED;
}

/* The kernel takes all the protection away with the last descriptor. */
void write_watch_close(struct write_watch *watch)
{
	if (watch->method == WATCH_PROTECTION)
		close(watch->userfaultfd);
	watch->method = WATCH_NONE;
}
