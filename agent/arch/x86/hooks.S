/* SPDX-License-Identifier: GPL-2.0-or-later OR MIT */
/* The machine code between the program and the agent. */
#include "../../inline/layout.h"
#include "../heads.inc"

/*
 * A head calls this. It returns with the zero flag set if the function has yet to run. It builds
 * a struct hook_frame, and leaves the head out, so that unwinders go straight to the caller.
 */
	.text
	.type enter_hook, @function
label enter_hook
	.cfi_startproc
	.cfi_personality 0x1b, pass_exception
	.cfi_def_cfa_offset 16
	endbr64
	cmpb $0, settings + SETTINGS_IS_ACTIVE(%rip)
	jne 1f
	ret
1:	pushq (%rsp)
	.cfi_def_cfa_offset 24
	mov %rbp, 8(%rsp)
	.cfi_offset %rbp, -16
	lea 8(%rsp), %rbp
	.cfi_def_cfa %rbp, 16
	push $0
	.irp register, r11, r10, rax, r9, r8, rcx, rdx, rsi, rdi
	push %\register
	.endr
	mov %rsp, %rdi
	and $-16, %rsp
	call handle_hook
	lea -FRAME_CALLER(%rbp), %rsp
	test %al, %al
	.irp register, rdi, rsi, rdx, rcx, r8, r9, rax, r10, r11
	pop %\register
	.endr
	lea 8(%rsp), %rsp
	mov (%rbp), %rbp
	.cfi_def_cfa %rsp, 24
	.cfi_restore %rbp
	popq (%rsp)
	.cfi_def_cfa_offset 16
	ret
	.cfi_endproc
	.size enter_hook, . - enter_hook

	.type call_original, @function
label call_original
	.cfi_startproc
	push %rbp
	.cfi_def_cfa_offset 16
	.cfi_offset %rbp, -16
	mov %rsp, %rbp
	.cfi_def_cfa_register %rbp
	push %rbx
	.cfi_offset %rbx, -24
	push %rdi
	mov %rsi, %rbx
	test %rdx, %rdx
	jz 2f
1:	pushq FRAME_STACK_ARGS - 8(%rbx, %rdx, 8)
	dec %rdx
	jnz 1b
2:	.set .Lplace, 0
	.irp register, rdi, rsi, rdx, rcx, r8, r9, rax, r10, r11
	mov .Lplace(%rbx), %\register
	.set .Lplace, .Lplace + 8
	.endr
	call *-16(%rbp)
	.set .Lplace, 0
	.irp register, rdi, rsi, rdx, rcx, r8, r9, rax, r10, r11
	mov %\register, .Lplace(%rbx)
	.set .Lplace, .Lplace + 8
	.endr
	mov -8(%rbp), %rbx
	.cfi_restore %rbx
	leave
	.cfi_def_cfa %rsp, 8
	.cfi_restore %rbp
	ret
	.cfi_endproc
	.size call_original, . - call_original

/* A program takes rdx for a function to call at its exit, and the kernel gives it 0. */
label start_program
	push %rdx
	call run_first
	pop %rdx
	ret

	.data

.macro call_agent name
	call *.L\name(%rip)
	jz .L\name\()_copy
	ret
.endm

begin plain, enter_hook
label plain_entry
	call_agent plain
finish plain

/* The sampler's count, as in mt_sampler_takes(). It stays at zero without sampling. */
.macro sampling_head name, multiplies
begin \name, enter_hook
1:	.quad SLOT_MULTIPLIER
2:	.quad slots
3:	call_agent \name
label \name\()_entry
	mov %rdi, %r10
	.if \multiplies
	imul %rsi, %r10
	jo 3b
	.endif
	mov %fs:0, %r11
	mov %r11, %rax
	imul 1b(%rip), %rax
	shr $(64 - SLOT_BITS), %rax
	imul $(SLOT_BYTES), %rax
	add 2b(%rip), %rax
	cmp %r11, (%rax)
	jne 3b
	mov SLOT_UNTIL(%rax), %r11
	sub %r10, %r11
	jbe 3b
	mov %r11, SLOT_UNTIL(%rax)
finish \name
.endm

sampling_head quick_malloc, 0
sampling_head quick_calloc, 1

/* As filter_slot(). */
begin quick_free, enter_hook
1:	.quad filter
2:	.quad settings
3:	call_agent quick_free
label quick_free_entry
	mov 2b(%rip), %r11
	cmpb $0, SETTINGS_RECORDS_ALL(%r11)
	jne 3b
	mov %rdi, %rax
	shr $(FILTER_SHIFT), %rax
	mov %rax, %r11
	shr $(FILTER_INDEX_BITS), %r11
	add %r11d, %eax
	and $((1 << FILTER_INDEX_BITS) - 1), %eax
	mov 1b(%rip), %r11
	cmpw $0, (%r11, %rax, 2)
	jne 3b
finish quick_free

/* As if the site were a call. Its function has a real one, and so uses no red zone. */
begin annotation, enter_hook
label annotation_entry
	pushq .Lannotation - 8(%rip)
	call *.Lannotation(%rip)
	lea 8(%rsp), %rsp
finish annotation

/* These are needed for as long as a frame of ours is on a stack, with a reader or not. */
.macro unwinders_head name, function
begin \name, \function
label \name\()_entry
	lea .L\name\()_copy(%rip), %rdx
	jmp *.L\name(%rip)
finish \name
.endm

unwinders_head finding, find_object
unwinders_head listing, each_object

	.section .note.GNU-stack, "", @progbits
