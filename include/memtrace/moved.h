/* SPDX-License-Identifier: GPL-2.0-or-later OR MIT */
/*
 * Recognizing a file's code after the program has put a copy in its place, as
 * databases and runtimes do to get it onto huge pages.
 *
 * The copy names no file, but lies in a hole among that file's other mappings.
 * That needs no history, so it also holds for a move from before the recording.
 */
#ifndef MEMTRACE_MOVED_H
#define MEMTRACE_MOVED_H

#include <memtrace/arch/cpu.h>

/*
 * How the name of a file in memory begins. Such a file is no origin: it is a JIT's or the inline
 * agent's, whose mappings lie anywhere, and so beside any generated code.
 */
#define MT_MEMORY_FILE "memfd:"

/* A mapping. Zeroed stands for none. */
struct mt_area {
	__u64 start, end, offset;
	__u64 file; /* the same for all mappings of one file; 0 for anonymous memory */
	bool executable;
};

/* From an address to its offset in the file. */
static inline __u64 mt_area_bias(const struct mt_area *area)
{
	return area->offset - area->start;
}

/* The part of the code that does not fill a huge page is usually left where it was. */
static inline bool mt_is_rest_of_code(const struct mt_area *area, const struct mt_area *copy)
{
	if (!area->file || !area->executable)
		return false;
	return area->end == copy->start ||
	       (area->start == copy->end && area->offset >= copy->end - copy->start);
}

/* The kernel leaves unmapped the gap between the loader's segments, and hands it out like any other. */
static inline bool mt_may_lie_in_gap(const struct mt_area *before, const struct mt_area *copy,
				     const struct mt_area *after)
{
	if (copy->end - copy->start >= 2 * MT_LARGEST_PAGE)
		return false;
	return after->file != before->file || mt_area_bias(after) != mt_area_bias(before);
}

/* For a copy of a whole segment, between two others of the same file. */
static inline bool mt_find_middle_segment(const struct mt_area *before, const struct mt_area *copy,
					  const struct mt_area *after, __u64 page, __u64 *offset)
{
	__u64 shift = mt_area_bias(before) - mt_area_bias(after);

	*offset = copy->start + mt_area_bias(before);
	if (!shift)
		return true;
	/* lld and mold pack segments in the file, so that each starts in the last page of another. */
	*offset -= page;
	return before->end == copy->start && shift <= 2 * page;
}

/* For a copy that begins with the file's header. The next segment may share its last page. */
static inline bool mt_is_first_segment(const struct mt_area *copy, const struct mt_area *after,
				       __u64 page)
{
	return after->offset && copy->end - copy->start - after->offset <= page;
}

/*
 * @copy is executable, and anonymous or of a file with no name. Returns whichever neighbour
 * maps the file that it was copied from, and sets its @offset there; or returns NULL.
 * @page is the bytes of one.
 */
static inline const struct mt_area *mt_find_origin(const struct mt_area *before,
						   const struct mt_area *copy,
						   const struct mt_area *after, __u64 page,
						   __u64 *offset)
{
	if (copy->file && (copy->file == before->file || copy->file == after->file))
		return NULL;
	*offset = copy->start + mt_area_bias(before);
	if (mt_is_rest_of_code(before, copy) && !mt_may_lie_in_gap(before, copy, after))
		return before;
	*offset = copy->start + mt_area_bias(after);
	if (mt_is_rest_of_code(after, copy))
		return after;
	if (!after->file)
		return NULL;
	if (before->file == after->file)
		return mt_find_middle_segment(before, copy, after, page, offset) ? after : NULL;
	*offset = 0;
	return mt_is_first_segment(copy, after, page) ? after : NULL;
}

#endif
