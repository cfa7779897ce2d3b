// SPDX-License-Identifier: GPL-2.0-or-later
/* Which file a mapping's code comes from, even if the mapping is a copy. */
#include "stacks/stacks.h"

#include <linux/hugetlb_inline.h>
#include <memtrace/moved.h>

/* A copy that was made piece by piece is followed this far each way. Interrupts may be off. */
#define MAX_PIECES 16

static struct mt_area area_of(const struct vm_area_struct *vma)
{
	if (!vma)
		return (struct mt_area){};
	return (struct mt_area){
		.start = vma->vm_start,
		.end = vma->vm_end,
		.offset = vma->vm_file ? (u64)vma->vm_pgoff << PAGE_SHIFT : 0,
		.file = vma->vm_file ? (unsigned long)file_inode(vma->vm_file) : 0,
		.executable = vma->vm_flags & VM_EXEC,
	};
}

static bool is_anonymous_code(struct vm_area_struct *vma)
{
	return vma && vma->vm_flags & VM_EXEC && vma_is_anonymous(vma);
}

/* MAP_HUGETLB, shared anonymous memory and a memfd all have a file that has no name. */
static bool may_be_copy(struct vm_area_struct *vma)
{
	if (!vma->vm_file)
		return is_anonymous_code(vma);
	return !file_inode(vma->vm_file)->i_nlink || is_vm_hugetlb_page(vma);
}

/* A file with no links cannot be renamed, so its name needs no lock. */
static bool is_memory_file(const struct file *file)
{
	return !file_inode(file)->i_nlink &&
	       strstarts(file->f_path.dentry->d_name.name, MT_MEMORY_FILE);
}

static struct vm_area_struct *vma_at(struct mm_struct *mm, unsigned long address)
{
	struct vm_area_struct *vma = compat_find_vma(mm, address);

	return vma && vma->vm_start <= address ? vma : NULL;
}

static void add_adjoining_pieces(struct mm_struct *mm, struct mt_area *copy)
{
	unsigned int i;

	for (i = 0; i < MAX_PIECES; i++) {
		struct vm_area_struct *below = vma_at(mm, copy->start - 1);
		struct vm_area_struct *above = vma_at(mm, copy->end);

		if (!is_anonymous_code(below) && !is_anonymous_code(above))
			return;
		if (is_anonymous_code(below))
			copy->start = below->vm_start;
		if (is_anonymous_code(above))
			copy->end = above->vm_end;
	}
}

/* No exported function gives the mapping before a gap, so look where the file would begin. */
static struct vm_area_struct *vma_before(struct mm_struct *mm, const struct mt_area *copy,
					 const struct mt_area *after)
{
	u64 file_start = after->start - after->offset;
	struct vm_area_struct *adjoining = vma_at(mm, copy->start - 1);

	if (adjoining || file_start >= copy->start)
		return adjoining;
	return vma_at(mm, file_start);
}

struct mt_origin mt_origin_of(struct vm_area_struct *vma)
{
	struct mt_area before, after, copy = area_of(vma);
	struct mt_origin origin = { .vma = vma, .offset = copy.offset };
	struct vm_area_struct *below, *above, *source;
	const struct mt_area *found;
	u64 offset;

	if (!may_be_copy(vma))
		return origin;
	if (!vma->vm_file)
		add_adjoining_pieces(vma->vm_mm, &copy);
	above = compat_find_vma(vma->vm_mm, copy.end);
	after = area_of(above);
	below = vma_before(vma->vm_mm, &copy, &after);
	before = area_of(below);
	found = mt_find_origin(&before, &copy, &after, PAGE_SIZE, &offset);
	source = found == &before ? below : above;
	if (found && !is_memory_file(source->vm_file)) {
		origin.vma = source;
		origin.offset = offset + (vma->vm_start - copy.start);
	}
	return origin;
}
