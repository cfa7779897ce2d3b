// SPDX-License-Identifier: GPL-2.0-or-later OR MIT
/*
 * The agent's own calls go straight to the C library. Whatever stands in front of that, such as
 * a sanitizer, may not have started yet, and is not to see or change what the agent does.
 */
#include "preload.h"

#include <sys/mman.h>

/* glibc's list of libraries. Unlike dl_iterate_phdr(), it can be read with no call. */
#pragma weak _r_debug

extern const char __ehdr_start[] __attribute__((visibility("hidden")));

/* Where it ends is not known. */
static void describe(struct library *library, __u64 base, const Elf64_Dyn *dynamic)
{
	*library = (struct library){ .base = base, .span = { base, UINT64_MAX } };
	read_dynamic_section(library, dynamic);
}

static bool find_glibc(struct library *library)
{
	const struct link_map *map;

	for (map = &_r_debug ? _r_debug.r_map : NULL; map; map = map->l_next) {
		describe(library, map->l_addr, map->l_ld);
		if (library->symbols && find_symbol(library, "gnu_get_libc_version"))
			return true;
	}
	return false;
}

/* The library is linked so that every slot is read-only. */
static void set_slot(void **slot, void *function)
{
	long page = (long)page_of((__u64)slot);

	if (system_call(SYS_mprotect, page, sizeof(*slot), PROT_READ | PROT_WRITE, 0))
		return;
	*slot = function;
	system_call(SYS_mprotect, page, sizeof(*slot), PROT_READ, 0);
}

mt_out_of_line void bind_slots(const struct library *agent, const struct library *glibc)
{
	size_t i;

	for (i = 0; i < agent->data_relocations.count; i++) {
		const Elf64_Rela *relocation = &agent->data_relocations.entries[i];
		const Elf64_Sym *symbol = &agent->symbols[ELF64_R_SYM(relocation->r_info)];
		void **slot = (void **)(agent->base + relocation->r_offset);
		void *function;

		if (ELF64_R_TYPE(relocation->r_info) != MT_RELOCATE_GOT ||
		    symbol->st_shndx != SHN_UNDEF)
			continue;
		function = find_in(glibc, agent->names + symbol->st_name);
		if (function && function != *slot)
			set_slot(slot, function);
	}
}

void bind_imports(void)
{
	static bool is_bound;
	struct library agent, glibc;

	if (is_bound)
		return;
	is_bound = true;
	describe(&agent, (__u64)__ehdr_start, _DYNAMIC);
	if (find_glibc(&glibc))
		bind_slots(&agent, &glibc);
}
