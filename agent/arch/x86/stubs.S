/* SPDX-License-Identifier: GPL-2.0-or-later OR MIT */
#include "../../preload/stubs.h"

/* It marks the file as fit for a shadow stack, where the compiler marks the others. */
#include <cet.h>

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
	endbr64
	mov $.Lnumber, %r11d
	jmp .Lcommon
	.balign STUB_BYTES
	.set .Lnumber, .Lnumber + 1
	.endr
.Lcommon:
	push %rbp
	.cfi_def_cfa_offset 16
	.cfi_offset %rbp, -16
	mov %rsp, %rbp
	.cfi_def_cfa_register %rbp
	and $-16, %rsp
	.irp argument, r9, r8, rcx, rdx, rsi, rdi
	push %\argument
	.endr
	mov %r11d, %edi
	mov %rsp, %rsi
	mov %rbp, %rdx
	call enter_stub
	leave
	.cfi_def_cfa %rsp, 8
	ret
	.cfi_endproc
	.size allocator_stubs, . - allocator_stubs

	.section .note.GNU-stack, "", %progbits
