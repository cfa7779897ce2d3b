// SPDX-License-Identifier: GPL-2.0-or-later
#include "engines/inline/spare_code.h"

/* The usual vm.mmap_min_addr. */
#define LOWEST_ADDRESS (64ULL << 10)
/* The kernel leaves at least 128 MiB below a stack. With less than this, it has grown far. */
#define LEAST_STACK_GAP (64ULL << 20)

/* The nearest mapping of the same file that begins with its header, or NULL. */
static const struct mt_maps_line *find_header(const struct maps *maps,
					      const struct mt_maps_line *code)
{
	const struct mt_maps_line *line;

	for (line = code; line >= maps->lines.at && !strcmp(line->path, code->path); line--)
		if (!line->offset)
			return line;
	return NULL;
}

/* Whether the last @size bytes of the mapping lie beyond a segment's end, but in its last page. */
static bool has_spare_end(const struct tracee *tracee, const struct mt_maps_line *code, size_t size)
{
	const struct mt_maps_line *first = find_header(&tracee->maps, code);
	u64 end = code->offset + code->end - code->start;
	bool follows_code = !code->inode;
	Elf64_Phdr segment;
	Elf64_Ehdr header;
	size_t i;

	if (!first || !peek(tracee, first->start, &header, sizeof(header)) ||
	    memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
		return false;
	for (i = 0; i < header.e_phnum; i++) {
		if (!peek(tracee, first->start + header.e_phoff + i * sizeof(segment), &segment,
			  sizeof(segment)))
			return false;
		if (segment.p_type != PT_LOAD || !(segment.p_flags & PF_X) ||
		    segment.p_offset >= end)
			continue;
		if (segment.p_offset + segment.p_memsz > end - size)
			return false;
		follows_code |= page_round_up(segment.p_offset + segment.p_filesz) == end;
	}
	return follows_code;
}

u64 find_spare_code(const struct tracee *tracee, size_t size)
{
	vec_for_each(line, &tracee->maps.lines)
		if (line->executable && !line->shared &&
		    (line->inode || !strcmp(line->path, "[vdso]")) &&
		    has_spare_end(tracee, line, size))
			return line->end - size;
	return 0;
}

bool is_within_reach(u64 a, u64 b)
{
	return distance(a, b) < MT_JUMP_REACH;
}

/*
 * At the top of a hole, as the kernel would choose, since a heap may be growing into its bottom.
 * The stack grows into its own from the top. The bottom of that is the last resort, for when the
 * stacks and arenas of threads have filled all that lies below the libraries. Without ASLR, a static
 * PIE's heap may be growing there.
 */
u64 find_hole(const struct maps *maps, u64 site, size_t size)
{
	u64 best = 0, last_resort = 0, start = LOWEST_ADDRESS;
	bool follows_heap = false;

	vec_for_each(line, &maps->lines) {
		u64 address = line->start - size;

		if (is_main_stack(line)) {
			if (!follows_heap && line->start >= start + LEAST_STACK_GAP &&
			    is_within_reach(start, site))
				last_resort = start;
		} else if (line->start >= start + size && is_within_reach(address, site) &&
			   (!best || distance(address, site) < distance(best, site))) {
			best = address;
		}
		start = max(start, line->end);
		follows_heap = is_brk_heap(line);
	}
	return best ?: last_resort;
}
