// SPDX-License-Identifier: GPL-2.0-or-later OR MIT
/*
 * Letting exceptions through the agent's frames. The loader knows nothing of the image, so an
 * unwinder would find no frame information for it, and end the program. This uses no variable.
 */
#include "inline.h"

#include <unwind.h>

/* glibc's struct dl_find_object. */
struct found_object {
	__u64 flags;
	__u64 start, end;
	__u64 link_map;
	__u64 frame_index;
};

static const Elf64_Phdr *own_segments(void)
{
	return (const void *)((const char *)&__ehdr_start + __ehdr_start.e_phoff);
}

static __u64 own_frame_index(void)
{
	const Elf64_Phdr *segment = own_segments();

	while (segment->p_type != PT_GNU_EH_FRAME)
		segment++;
	return (__u64)&__ehdr_start + segment->p_vaddr;
}

called_from_assembly int find_object(__u64 address, struct found_object *found,
				     int (*original)(__u64, struct found_object *))
{
	const struct span image = { (__u64)&__ehdr_start, (__u64)_end };

	if (!span_holds(&image, address))
		return original(address, found);
	*found = (struct found_object){ 0, image.start, image.end, 0, own_frame_index() };
	return 0;
}

/* With no counts of loads, unwinders leave their caches alone, for which they need the loader's lock. */
called_from_assembly int each_object(object_visitor visit, void *context,
				     int (*original)(object_visitor, void *))
{
	struct dl_phdr_info info = { (__u64)&__ehdr_start, MT_IMAGE_NAME, own_segments(),
				     __ehdr_start.e_phnum };

	return original(visit, context) ?:
		       visit(&info, offsetof(struct dl_phdr_info, dlpi_adds), context);
}

/* enter_hook()'s personality routine. An exception that nothing catches is never unwound. */
called_from_assembly int pass_exception(int version __attribute__((unused)), int actions)
{
	__u64 mark;

	set_mark(&mark, MT_MARK_BUSY);
	if (actions & _UA_SEARCH_PHASE) {
		own_slot()->pool_call = (struct pool_call){};
		heap_throws();
	}
	set_mark(&mark, 0);
	return _URC_CONTINUE_UNWIND;
}
