// SPDX-License-Identifier: GPL-2.0-or-later OR MIT
/*
 * An allocator's own entry points: operator new, mallocx(), mi_malloc() and so on.
 *
 * Exporting these would make programs believe in an allocator that they do not
 * have, and would come between a plug-in and its C++ library, whose operators
 * need no help because they call malloc(). So they are wrapped only where they
 * exist, by pointing their symbols, and the calls already bound, at stubs.
 */
#include "agent.h"

#include <memtrace/signatures.h>
#include <sys/mman.h>

#define NR_STUBS 128

static struct entry {
	void *function;
	struct mt_probe probe;
} entries[NR_STUBS];
static unsigned int nr_entries;
static bool missed_some;

/* A stub for each entry. Pasting digits together numbers them in octal, from 0000 to 0177. */
/* clang-format off */
#define EIGHT(X, n) X(n##0) X(n##1) X(n##2) X(n##3) X(n##4) X(n##5) X(n##6) X(n##7)
#define SIXTY_FOUR(X, n) EIGHT(X, n##0) EIGHT(X, n##1) EIGHT(X, n##2) EIGHT(X, n##3) \
			 EIGHT(X, n##4) EIGHT(X, n##5) EIGHT(X, n##6) EIGHT(X, n##7)
#define EACH_STUB(X) SIXTY_FOUR(X, 00) SIXTY_FOUR(X, 01)

#define DEFINE_STUB(octal) \
	static void *allocator_stub_##octal(__u64 a, __u64 b, __u64 c, __u64 d, __u64 e, __u64 f) \
	{ \
		return forward(&entries[octal].probe, &entries[octal].function, \
			       (const __u64[]){ a, b, c, d, e, f }, THIS_FRAME); \
	}
#define NAME_STUB(octal) allocator_stub_##octal,

EACH_STUB(DEFINE_STUB)
static void *const stubs[NR_STUBS] = { EACH_STUB(NAME_STUB) };
/* clang-format on */

static void *stub_for(const void *function)
{
	unsigned int i;

	for (i = 0; i < nr_entries; i++)
		if (entries[i].function == function)
			return stubs[i];
	return NULL;
}

static void overwrite(void *place, __u64 word)
{
	static __u64 last_page;
	static int protection;
	__u64 page = page_of((__u64)place);

	if (page != last_page)
		protection = protection_at(page);
	last_page = page;
	if (!protection ||
	    system_call(SYS_mprotect, (long)page, PAGE_BYTES, protection | PROT_WRITE, 0)) {
		missed_some = true;
		return;
	}
	*(__u64 *)place = word;
	system_call(SYS_mprotect, (long)page, PAGE_BYTES, protection, 0);
}

static void add_entry(const Elf64_Sym *symbol)
{
	void *function = (void *)(allocator.base + symbol->st_value);
	enum mt_family family;
	struct mt_probe probe;

	if (!mt_known_signature(allocator.names + symbol->st_name, &family, &probe) ||
	    stub_for(function))
		return;
	if (nr_entries == NR_STUBS)
		missed_some = true;
	else
		entries[nr_entries++] = (struct entry){ function, probe };
}

/* By address, so that aliases are wrapped too. */
static void wrap_symbol(Elf64_Sym *symbol)
{
	void *stub = stub_for((void *)(allocator.base + symbol->st_value));

	if (stub && !find_in(&ourselves, allocator.names + symbol->st_name))
		overwrite(&symbol->st_value, (__u64)stub - allocator.base);
}

static bool stores_address(const Elf64_Rela *relocation)
{
	unsigned int type = ELF64_R_TYPE(relocation->r_info);

	return type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT || type == R_X86_64_64;
}

static void rebind_slots(const struct library *library, const struct relocations *relocations)
{
	size_t i;

	for (i = 0; relocations->entries && i < relocations->count; i++) {
		const Elf64_Rela *relocation = &relocations->entries[i];
		void **slot = (void **)(library->base + relocation->r_offset);
		void *stub;

		if (!stores_address(relocation) || !library_holds(&allocator, (__u64)*slot))
			continue;
		stub = stub_for(*slot);
		if (stub)
			overwrite(slot, (__u64)stub);
	}
}

static bool rebind(const struct library *library, void *unused __attribute__((unused)))
{
	if (library->base != ourselves.base) {
		rebind_slots(library, &library->data_relocations);
		rebind_slots(library, &library->plt_relocations);
	}
	return false;
}

void wrap_own_entries(void)
{
	size_t i, count = count_symbols(&allocator);

	for (i = 0; i < count; i++)
		if (is_function(&allocator, i))
			add_entry(&allocator.symbols[i]);
	for (i = 0; i < count; i++)
		if (is_function(&allocator, i))
			wrap_symbol(&allocator.symbols[i]);
	each_library(rebind, NULL);
	if (missed_some)
		tell_gap(
			"some of the allocator's own entry points could not be wrapped; use --engine uprobe");
}

static bool is_other_allocator(const struct library *library, void *context)
{
	bool *found = context;

	if (library->base == allocator.base)
		return false;
	*found = find_in(library, "mallocx") || find_in(library, "tc_malloc") ||
		 find_in(library, "mi_malloc");
	return *found;
}

void look_for_other_allocators(void)
{
	bool found = false;

	each_library(is_other_allocator, &found);
	if (found)
		tell_gap(
			"a process has a second allocator beside malloc's, which is not traced; use --engine uprobe");
}
