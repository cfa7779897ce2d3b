// SPDX-License-Identifier: GPL-2.0-or-later
/* A displaced entry is run from elsewhere, and the CPU must give what it gives for the original. */
#include "arch/displace.h"
#include "../unit.h"

#include <sys/mman.h>

#define COPY_AT 2000
#define BYTES(...) { __VA_ARGS__ }, sizeof((u8[]){ __VA_ARGS__ })
#define RET 0xc3

struct code {
	u8 bytes[40];
	size_t size;
};

/* clang-format off */
static const struct code movable[] = {
	/* endbr64; lea 1(%rdi),%rax */
	{ BYTES(0xf3, 0x0f, 0x1e, 0xfa, 0x48, 0x8d, 0x47, 1, RET) },
	/* test %rdi,%rdi; je 1f; mov $1,%eax; ret; 1: mov $2,%eax */
	{ BYTES(0x48, 0x85, 0xff, 0x74, 6, 0xb8, 1, 0, 0, 0, RET, 0xb8, 2, 0, 0, 0, RET) },
	/* cmpb $7,1f(%rip); sete %al; movzbl %al,%eax; ret; 1: .byte 7 */
	{ BYTES(0x80, 0x3d, 7, 0, 0, 0, 7, 0x0f, 0x94, 0xc0, 0x0f, 0xb6, 0xc0, RET, 7) },
	/* push %rbx; call 1f; pop %rbx; ret; 1: mov (%rsp),%rax */
	{ BYTES(0x53, 0xe8, 2, 0, 0, 0, 0x5b, RET, 0x48, 0x8b, 0x04, 0x24, RET) },
	/* jmp 1f; nop; nop; int3; 1: mov %rdi,%rax */
	{ BYTES(0xeb, 3, 0x90, 0x90, 0xcc, 0x48, 0x89, 0xf8, RET) },
};

static const struct code immovable[] = {
	/* xor %eax,%eax; ret, and another function at once */
	{ BYTES(0x31, 0xc0, RET, 0x53, 0x55, 0x5d, 0x5b, RET) },
	/* push %rbx; call *%rdi */
	{ BYTES(0x53, 0xff, 0xd7, 0x5b, 0x90, RET) },
	/* jrcxz 1f; nop; nop; nop; 1: */
	{ BYTES(0xe3, 3, 0x90, 0x90, 0x90, RET) },
	/* The code ends too soon. */
	{ BYTES(0x31, 0xc0, RET) },
};
/* clang-format on */

static long call(const u8 *code, long argument)
{
	return ((long (*)(long))code)(argument);
}

TEST_EACH(a_displaced_entry_does_the_same, ARRAY_SIZE(movable))
{
	u8 *page = mmap(NULL, PAGE_BYTES, PROT_READ | PROT_WRITE | PROT_EXEC,
			MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct mt_displaced displaced;
	long for_zero, for_nine;

	memcpy(page, movable[run].bytes, movable[run].size);
	for_zero = call(page, 0);
	for_nine = call(page, 9);
	expect(displace_entry((struct machine_code){ 0x1000, page, movable[run].size },
			      &displaced));
	expect(mt_place_copy(page + COPY_AT, &displaced, (u64)page, (u64)page + COPY_AT));
	/* Breakpoints, so that the copy cannot lean on the bytes that the jump takes. */
	memset(page, 0xcc, MT_JUMP_BYTES);
	expect_equal(call(page + COPY_AT, 0), for_zero);
	expect_equal(call(page + COPY_AT, 9), for_nine);
	munmap(page, PAGE_BYTES);
}

TEST_EACH(an_entry_that_cannot_move_is_refused, ARRAY_SIZE(immovable))
{
	struct machine_code code = { 0x1000, immovable[run].bytes, immovable[run].size };

	expect(!displace_entry(code, &(struct mt_displaced){}));
}
