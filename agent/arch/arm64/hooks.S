/* SPDX-License-Identifier: GPL-2.0-or-later OR MIT */
/* The machine code between the program and the agent. Any call may change x16, x17 and the flags. */
#include "../../inline/layout.h"
#include "../heads.inc"

#define FRAME_X18 128
#define FRAME_IN_TRAMPOLINE (FRAME_CALLER - 8)
#define FRAME_SP (FRAME_CALLER + 16)

/* Between the registers and a struct hook_frame at \frame, by stp and str or by ldp and ldr. */
.macro move_registers pair, single, frame
	\pair x0, x1, [\frame]
	\pair x2, x3, [\frame, 16]
	\pair x4, x5, [\frame, 32]
	\pair x6, x7, [\frame, 48]
	\pair x8, x9, [\frame, 64]
	\pair x10, x11, [\frame, 80]
	\pair x12, x13, [\frame, 96]
	\pair x14, x15, [\frame, 112]
	\single x18, [\frame, FRAME_X18]
.endm

/*
 * A head jumps here with its copy in x17. It builds a struct hook_frame, and goes on to the copy
 * if the function has yet to run.
 */
	.text
	.type enter_hook, %function
label enter_hook
	.cfi_startproc
	.cfi_personality 0x1b, pass_exception
	adrp x16, settings + SETTINGS_IS_ACTIVE
	ldrb w16, [x16, :lo12:settings + SETTINGS_IS_ACTIVE]
	cbz w16, 1f
	mov x16, sp
	sub sp, sp, FRAME_STACK_ARGS
	.cfi_def_cfa_offset FRAME_STACK_ARGS
	stp x29, x30, [sp, FRAME_CALLER]
	.cfi_offset x29, FRAME_CALLER - FRAME_STACK_ARGS
	.cfi_offset x30, FRAME_CALLER + 8 - FRAME_STACK_ARGS
	add x29, sp, FRAME_CALLER
	str x16, [sp, FRAME_SP]
	stp xzr, x17, [sp, FRAME_IN_TRAMPOLINE - 8]
	move_registers stp, str, sp
	mov x0, sp
	bl handle_hook
	and w16, w0, 0xff
	move_registers ldp, ldr, sp
	ldr x17, [sp, FRAME_IN_TRAMPOLINE]
	ldp x29, x30, [sp, FRAME_CALLER]
	.cfi_restore x29
	.cfi_restore x30
	add sp, sp, FRAME_STACK_ARGS
	.cfi_def_cfa_offset 0
	cbz w16, 1f
	ret
1:	br x17
	.cfi_endproc
	.size enter_hook, . - enter_hook

	.type call_original, %function
label call_original
	.cfi_startproc
	stp x29, x30, [sp, -32]!
	.cfi_def_cfa_offset 32
	.cfi_offset x29, -32
	.cfi_offset x30, -24
	mov x29, sp
	.cfi_def_cfa_register x29
	str x19, [sp, 16]
	.cfi_offset x19, -16
	mov x19, x1
	mov x16, x0
	cbz x2, 2f
1:	add x3, x19, x2, lsl 3
	ldp x3, x4, [x3, FRAME_STACK_ARGS - 16]
	stp x3, x4, [sp, -16]!
	subs x2, x2, 2
	b.ne 1b
2:	move_registers ldp, ldr, x19
	blr x16
	move_registers stp, str, x19
	mov sp, x29
	.cfi_def_cfa_register sp
	ldr x19, [sp, 16]
	.cfi_restore x19
	ldp x29, x30, [sp], 32
	.cfi_def_cfa_offset 0
	.cfi_restore x29
	.cfi_restore x30
	ret
	.cfi_endproc
	.size call_original, . - call_original

	.arch_extension sve

/* Between SVE's registers and the stack, by str or by ldr. The predicates lie at sp. */
.macro move_vectors move
	addvl x16, sp, 3
	.irp number, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
	\move p\number, [sp, \number, mul vl]
	\move z\number, [x16, \number, mul vl]
	.endr
	.irp number, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31
	\move z\number, [x16, \number, mul vl]
	.endr
.endm

/* A system call clears most of SVE's registers, which the caller of a small function may count on. */
	.type call_kernel, %function
label call_kernel
	.cfi_startproc
	adrp x16, settings + SETTINGS_HAS_SVE
	ldrb w16, [x16, :lo12:settings + SETTINGS_HAS_SVE]
	cbnz w16, 1f
	svc 0
	ret
1:	stp x29, x30, [sp, -16]!
	.cfi_def_cfa_offset 16
	.cfi_offset x29, -16
	.cfi_offset x30, -8
	mov x29, sp
	.cfi_def_cfa_register x29
	addvl sp, sp, -32
	addvl sp, sp, -3
	move_vectors str
	rdffr p0.b
	str p0, [sp, 16, mul vl]
	svc 0
	ldr p0, [sp, 16, mul vl]
	wrffr p0.b
	move_vectors ldr
	mov sp, x29
	ldp x29, x30, [sp], 16
	.cfi_def_cfa sp, 0
	.cfi_restore x29
	.cfi_restore x30
	ret
	.cfi_endproc
	.size call_kernel, . - call_kernel

/* A program takes x0 for a function to call at its exit. Unlike br, ret needs no landing pad. */
label start_program
	bl run_first
	ldr x16, [sp], 16
	mov x0, 0
	mov x30, 0
	ret x16

	.data

.macro go_to_agent name, register
	adr \register, .L\name\()_copy
	ldr x16, .L\name
	br x16
.endm

begin plain, enter_hook
label plain_entry
	go_to_agent plain, x17
finish plain

/* The sampler's count, as in mt_sampler_takes(). It stays at zero without sampling. */
.macro sampling_head name, multiplies
begin \name, enter_hook
1:	.quad SLOT_MULTIPLIER
2:	.quad slots
3:	go_to_agent \name, x17
label \name\()_entry
	.if \multiplies
	umulh x9, x0, x1
	cbnz x9, 3b
	mul x9, x0, x1
	.else
	mov x9, x0
	.endif
	mrs x17, tpidr_el0
	ldr x16, 1b
	mul x16, x16, x17
	lsr x16, x16, 64 - SLOT_BITS
	mov x10, SLOT_BYTES
	ldr x11, 2b
	madd x16, x16, x10, x11
	ldr x10, [x16]
	cmp x10, x17
	b.ne 3b
	ldr x10, [x16, SLOT_UNTIL]
	subs x10, x10, x9
	b.ls 3b
	str x10, [x16, SLOT_UNTIL]
finish \name
.endm

sampling_head quick_malloc, 0
sampling_head quick_calloc, 1

/* As filter_slot(). */
begin quick_free, enter_hook
1:	.quad filter
2:	.quad settings
3:	go_to_agent quick_free, x17
label quick_free_entry
	ldr x16, 2b
	ldrb w16, [x16, SETTINGS_RECORDS_ALL]
	cbnz w16, 3b
	lsr x17, x0, FILTER_SHIFT
	add x17, x17, x17, lsr FILTER_INDEX_BITS
	and x17, x17, (1 << FILTER_INDEX_BITS) - 1
	ldr x16, 1b
	ldrh w16, [x16, x17, lsl 1]
	cbnz w16, 3b
finish quick_free

/* As if the site were a call. annotate.h lets it change x30. */
begin annotation, enter_hook
label annotation_entry
	ldr x30, .Lannotation - 8
	go_to_agent annotation, x17
finish annotation

/* These are needed for as long as a frame of ours is on a stack, with a reader or not. */
.macro unwinders_head name, function
begin \name, \function
label \name\()_entry
	go_to_agent \name, x2
finish \name
.endm

unwinders_head finding, find_object
unwinders_head listing, each_object

	.section .note.GNU-stack, "", %progbits
