/* SPDX-License-Identifier: GPL-2.0-or-later OR MIT */
/* The file has no mark for BTI, so the library has none, and needs no landing pads. */
#include "../../preload/stubs.h"

	.text
	.balign STUB_BYTES
	.globl allocator_stubs
	.hidden allocator_stubs
	.type allocator_stubs, %function
allocator_stubs:
	.cfi_startproc
	.cfi_personality ENCODING_DISTANCE, leave_stub
	.set .Lnumber, 0
	.rept NR_STUBS
	mov w17, .Lnumber
	b .Lcommon
	.balign STUB_BYTES
	.set .Lnumber, .Lnumber + 1
	.endr
.Lcommon:
	mov x16, sp
	stp x29, x30, [sp, -80]!
	.cfi_def_cfa_offset 80
	.cfi_offset x29, -80
	.cfi_offset x30, -72
	mov x29, sp
	str x16, [sp, 16]
	stp x0, x1, [sp, 32]
	stp x2, x3, [sp, 48]
	stp x4, x5, [sp, 64]
	mov w0, w17
	add x1, sp, 32
	mov x2, sp
	bl enter_stub
	ldp x29, x30, [sp], 80
	.cfi_def_cfa_offset 0
	.cfi_restore x29
	.cfi_restore x30
	ret
	.cfi_endproc
	.size allocator_stubs, . - allocator_stubs

	.section .note.GNU-stack, "", %progbits
