// SPDX-License-Identifier: GPL-2.0-or-later
/* An entry is run through its jump and its copy, and the CPU must give what it gives for the original. */
#include "arch/displace.h"
#include "../unit.h"

#include <sys/mman.h>

#define COPY_AT 2000
#define MAX_BYTES 32

/* clang-format off */
#define ENTRIES(name, ...) \
	extern const u8 name[][MAX_BYTES], name##_end[][MAX_BYTES]; \
	__asm__(".pushsection .rodata; .balign 32\n" #name ":\n" __VA_ARGS__ #name "_end: .popsection")
#define ENTRY(text) text "; ret; .balign 32\n"
#define BTI_C "hint 34;"

ENTRIES(movable,
	ENTRY("add x0, x0, 1")
	ENTRY(BTI_C "add x0, x0, 1")
	ENTRY("hint 25; stp x29, x30, [sp, -16]!; ldp x29, x30, [sp], 16; hint 29")
	ENTRY("cbz x0, 1f; mov x0, 1; ret; 1: mov x0, 2")
	ENTRY(BTI_C "tbnz x0, 3, 1f; mov x0, 1; ret; 1: mov x0, 2")
	ENTRY("b 1f; brk 0; 1: neg x0, x0")
	ENTRY("adr x0, 1f; 1: nop")
	ENTRY(BTI_C ".inst 0xb0000000")); /* adrp x0, the next page */

ENTRIES(immovable,
	ENTRY("bl 1f; 1: nop")
	ENTRY(BTI_C "blr x0")
	ENTRY("ldr x0, 1f; 1: nop")
	ENTRY("ldxr x1, [x0]")
	ENTRY(BTI_C "svc 0"));
/* clang-format on */

static long call(u8 *page, long argument)
{
	__builtin___clear_cache((char *)page, (char *)page + PAGE_BYTES);
	return ((long (*)(long))page)(argument);
}

static void expect_same_results(const u8 *entry)
{
	u8 *page = mmap(NULL, PAGE_BYTES, PROT_READ | PROT_WRITE | PROT_EXEC,
			MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	u64 site = (u64)memcpy(page, entry, MAX_BYTES);
	long for_zero = call(page, 0), for_nine = call(page, 9);
	struct mt_displaced displaced;

	expect(displace_entry((struct machine_code){ 0x10000, page, MAX_BYTES }, &displaced));
	expect(mt_place_copy(page + COPY_AT, &displaced, site, site + COPY_AT));
	mt_make_jump(page, site, site + COPY_AT);
	expect_equal(mt_jump_target(page, site), site + COPY_AT);
	expect_equal(call(page, 0), for_zero);
	expect_equal(call(page, 9), for_nine);
	munmap(page, PAGE_BYTES);
}

TEST(a_displaced_entry_does_the_same)
{
	for (int i = 0; i < movable_end - movable; i++)
		expect_same_results(movable[i]);
}

TEST(an_entry_that_cannot_move_is_refused)
{
	for (int i = 0; i < immovable_end - immovable; i++)
		expect_that(
			!displace_entry((struct machine_code){ 0x10000, immovable[i], MAX_BYTES },
					&(struct mt_displaced){}),
			"entry %d has moved", i);
}

/* A branch reaches 128 MiB. */
TEST(a_copy_out_of_reach_is_refused)
{
	struct mt_displaced displaced;
	u8 copy[MT_MAX_COPY_CODE_BYTES];

	expect(displace_entry((struct machine_code){ 0x10000, movable[0], MAX_BYTES }, &displaced));
	expect(mt_place_copy(copy, &displaced, 0, 127 << 20));
	expect(!mt_place_copy(copy, &displaced, 0, 129 << 20));
}
