// SPDX-License-Identifier: GPL-2.0-or-later OR MIT
/*
 * An allocator's own entry points: operator new, mallocx(), mi_malloc() and so on.
 *
 * Exporting these would make programs believe in an allocator that they do not
 * have, and would come between a plug-in and its C++ library, whose operators
 * need no help because they call malloc(). So they are wrapped only where they
 * exist, by pointing their symbols, and the calls already bound, at stubs.
 * A library that binds past us, as with RTLD_DEEPBIND, is caught in the same way.
 */
#include "preload.h"

#include <memtrace/signatures.h>
#include <sys/mman.h>

static bool missed_some;

static void overwrite(void *place, __u64 word)
{
	static __u64 last_page;
	static int protection;
	__u64 page = page_of((__u64)place);

	if (page != last_page)
		protection = protection_at(page);
	last_page = page;
	if (!protection ||
	    system_call(SYS_mprotect, (long)page, sizeof(word), protection | PROT_WRITE, 0)) {
		missed_some = true;
		return;
	}
	*(__u64 *)place = word;
	system_call(SYS_mprotect, (long)page, sizeof(word), protection, 0);
}

/* Returns NULL for a function that is no allocator's. */
static void *stub_for_symbol(const struct library *library, const Elf64_Sym *symbol)
{
	struct entry entry = { .code = &library->span };
	enum mt_family family;
	void *stub;

	if (!mt_known_signature(library->names + symbol->st_name, &family, &entry.probe))
		return NULL;
	entry.function = function_of(library, symbol);
	stub = stub_for(entry.function) ?: stub_create(&entry);
	missed_some |= !stub;
	return stub;
}

/* A symbol's first word has its type, which is no longer that of an IFUNC. */
static void redirect(const struct library *library, Elf64_Sym *symbol, const void *function)
{
	Elf64_Sym plain = *symbol;

	plain.st_info = ELF64_ST_INFO(ELF64_ST_BIND(symbol->st_info), STT_FUNC);
	if (plain.st_info != symbol->st_info)
		overwrite(symbol, *(const __u64 *)&plain);
	overwrite(&symbol->st_value, (__u64)function - library->base);
}

/* By address, so that aliases are wrapped too. */
static void wrap_symbol(Elf64_Sym *symbol)
{
	void *stub = stub_for(function_of(&allocator, symbol));

	if (stub && !find_symbol(&ourselves, allocator.names + symbol->st_name))
		redirect(&allocator, symbol, stub);
}

static bool stores_address(const Elf64_Rela *relocation)
{
	unsigned int type = ELF64_R_TYPE(relocation->r_info);

	return type == MT_RELOCATE_PLT || type == MT_RELOCATE_GOT || type == MT_RELOCATE_WORD;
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

static void tell_of_missed(void)
{
	if (missed_some)
		tell_gap(
			"has an allocator with entry points that could not be wrapped; use --engine uprobe");
}

void wrap_own_entries(void)
{
	size_t i, count = count_symbols(&allocator);

	for (i = 0; i < count; i++)
		if (is_function(&allocator, i))
			stub_for_symbol(&allocator, &allocator.symbols[i]);
	for (i = 0; i < count; i++)
		if (is_function(&allocator, i))
			wrap_symbol(&allocator.symbols[i]);
	each_library(rebind, NULL);
	tell_of_missed();
}

/* A malloc that ours does not lead to, such as the C library's behind jemalloc's, gets a stub. */
static void wrap_standard_entry(const struct library *library, const Elf64_Sym *ours)
{
	const char *name = ourselves.names + ours->st_name;
	Elf64_Sym *symbol = find_symbol(library, name);
	void *wrapper;

	if (!symbol || library_holds(&ourselves, (__u64)function_of(library, symbol)))
		return;
	wrapper = stub_for_symbol(library, symbol);
	if (!wrapper && find_next(name, NULL) == function_of(library, symbol))
		wrapper = function_of(&ourselves, ours);
	if (wrapper)
		redirect(library, symbol, wrapper);
}

void wrap_standard_entries(const struct library *library)
{
	size_t i, count = count_symbols(&ourselves);

	for (i = 0; i < count; i++)
		if (is_function(&ourselves, i))
			wrap_standard_entry(library, &ourselves.symbols[i]);
	tell_of_missed();
}
