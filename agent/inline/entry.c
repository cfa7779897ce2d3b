// SPDX-License-Identifier: GPL-2.0-or-later OR MIT
/* The machine code between the program and the agent, and the reader's index of the image. */
#include "inline.h"

#define DECLARE_HEAD(name) extern const char name##_start[], name##_entry[], name##_end[]
#define HEAD(name)                                                           \
	{                                                                    \
		(__u64) name##_start, (__u64)name##_entry, (__u64)name##_end \
	}

#pragma GCC visibility push(hidden)
DECLARE_HEAD(plain);
DECLARE_HEAD(quick_malloc);
DECLARE_HEAD(quick_calloc);
DECLARE_HEAD(quick_free);
DECLARE_HEAD(annotation);
DECLARE_HEAD(finding);
DECLARE_HEAD(listing);
extern const char start_program[];
#pragma GCC visibility pop

/* clang-format off */
__attribute__((used, visibility("default"))) const struct mt_image image = {
	.settings = (__u64)&settings,
	.process = (__u64)&process_page,
	.start_program = (__u64)start_program,
	.heads = {
		[MT_HOOK_HEAP] = HEAD(plain),
		[MT_HOOK_MALLOC] = HEAD(quick_malloc),
		[MT_HOOK_CALLOC] = HEAD(quick_calloc),
		[MT_HOOK_FREE] = HEAD(quick_free),
		[MT_HOOK_POOL] = HEAD(plain),
		[MT_HOOK_ANNOTATION] = HEAD(annotation),
		[MT_HOOK_SYSTEM_CALL] = HEAD(plain),
		[MT_HOOK_SYSCALL] = HEAD(plain),
		[MT_HOOK_FEXECVE] = HEAD(plain),
		[MT_HOOK_FORK] = HEAD(plain),
		[MT_HOOK_DLCLOSE] = HEAD(plain),
		[MT_HOOK_LOADER] = HEAD(plain),
		[MT_HOOK_FIND_OBJECT] = HEAD(finding),
		[MT_HOOK_EACH_OBJECT] = HEAD(listing),
	},
};

/* Never called. Only within a function can assembly be given the layouts of C. */
static __attribute__((used)) void define_code(void)
{
	__asm__(".pushsection .text.entry, \"ax\", @progbits\n"
		".macro label name\n"
		"	.globl \\name\n"
		"	.hidden \\name\n"
		"\\name:\n"
		".endm\n"

		/*
		 * A head calls this. It returns with the zero flag set if the function has yet
		 * to run. Its frame leaves the head out, so that unwinders go straight to the caller.
		 */
		".type enter_hook, @function\n"
		"label enter_hook\n"
		"	.cfi_startproc\n"
		"	.cfi_personality 0x1b, pass_exception\n"
		"	.cfi_def_cfa_offset 16\n"
		"	endbr64\n"
		"	cmpb $0, settings + %c[is_active](%%rip)\n"
		"	jne 1f\n"
		"	ret\n"
		"1:	pushq (%%rsp)\n"
		"	.cfi_def_cfa_offset 24\n"
		"	mov %%rbp, 8(%%rsp)\n"
		"	.cfi_offset %%rbp, -16\n"
		"	lea 8(%%rsp), %%rbp\n"
		"	.cfi_def_cfa %%rbp, 16\n"
		"	push $0\n"
		"	.irp register, r11, r10, rax, r9, r8, rcx, rdx, rsi, rdi\n"
		"	push %%\\register\n"
		"	.endr\n"
		"	mov %%rsp, %%rdi\n"
		"	and $-16, %%rsp\n"
		"	call handle_hook\n"
		"	lea -%c[caller](%%rbp), %%rsp\n"
		"	test %%al, %%al\n"
		"	.irp register, rdi, rsi, rdx, rcx, r8, r9, rax, r10, r11\n"
		"	pop %%\\register\n"
		"	.endr\n"
		"	lea 8(%%rsp), %%rsp\n"
		"	mov (%%rbp), %%rbp\n"
		"	.cfi_def_cfa %%rsp, 24\n"
		"	.cfi_restore %%rbp\n"
		"	popq (%%rsp)\n"
		"	.cfi_def_cfa_offset 16\n"
		"	ret\n"
		"	.cfi_endproc\n"
		".size enter_hook, . - enter_hook\n"

		".type call_original, @function\n"
		"label call_original\n"
		"	.cfi_startproc\n"
		"	push %%rbp\n"
		"	.cfi_def_cfa_offset 16\n"
		"	.cfi_offset %%rbp, -16\n"
		"	mov %%rsp, %%rbp\n"
		"	.cfi_def_cfa_register %%rbp\n"
		"	push %%rbx\n"
		"	.cfi_offset %%rbx, -24\n"
		"	push %%rdi\n"
		"	mov %%rsi, %%rbx\n"
		"	test %%rdx, %%rdx\n"
		"	jz 2f\n"
		"1:	pushq %c[stack_args] - 8(%%rbx, %%rdx, 8)\n"
		"	dec %%rdx\n"
		"	jnz 1b\n"
		"2:	.set .Lplace, 0\n"
		"	.irp register, rdi, rsi, rdx, rcx, r8, r9, rax, r10, r11\n"
		"	mov .Lplace(%%rbx), %%\\register\n"
		"	.set .Lplace, .Lplace + 8\n"
		"	.endr\n"
		"	call *-16(%%rbp)\n"
		"	.set .Lplace, 0\n"
		"	.irp register, rdi, rsi, rdx, rcx, r8, r9, rax, r10, r11\n"
		"	mov %%\\register, .Lplace(%%rbx)\n"
		"	.set .Lplace, .Lplace + 8\n"
		"	.endr\n"
		"	mov -8(%%rbp), %%rbx\n"
		"	.cfi_restore %%rbx\n"
		"	leave\n"
		"	.cfi_def_cfa %%rsp, 8\n"
		"	.cfi_restore %%rbp\n"
		"	ret\n"
		"	.cfi_endproc\n"
		".size call_original, . - call_original\n"

		/* A program takes rdx for a function to call at its exit, and the kernel gives it 0. */
		"label start_program\n"
		"	push %%rdx\n"
		"	call run_first\n"
		"	pop %%rdx\n"
		"	ret\n"
		".popsection\n"

		/* The reader copies a head, with the addresses in it, and puts the copy at its end. */
		".pushsection .data\n"
		".macro begin name, function\n"
		"	label \\name\\()_start\n"
		".L\\name:\n"
		"	.quad \\function\n"
		".endm\n"
		".macro call_agent name\n"
		"	call *.L\\name(%%rip)\n"
		"	jz .L\\name\\()_copy\n"
		"	ret\n"
		".endm\n"
		".macro end name\n"
		".L\\name\\()_copy:\n"
		"	label \\name\\()_end\n"
		"	.balign 8\n"
		".endm\n"
		".balign 8\n"

		"begin plain, enter_hook\n"
		"label plain_entry\n"
		"	call_agent plain\n"
		"end plain\n"

		/* The sampler's count, as in mt_sampler_takes(). It stays at zero without sampling. */
		".macro sampling_head name, multiplies\n"
		"begin \\name, enter_hook\n"
		"1:	.long %c[golden_low], %c[golden_high]\n"
		"2:	.quad slots\n"
		"3:	call_agent \\name\n"
		"label \\name\\()_entry\n"
		"	mov %%rdi, %%r10\n"
		"	.if \\multiplies\n"
		"	imul %%rsi, %%r10\n"
		"	jo 3b\n"
		"	.endif\n"
		"	mov %%fs:0, %%r11\n"
		"	mov %%r11, %%rax\n"
		"	imul 1b(%%rip), %%rax\n"
		"	shr $64 - %c[slot_bits], %%rax\n"
		"	imul $%c[slot_bytes], %%rax\n"
		"	add 2b(%%rip), %%rax\n"
		"	cmp %%r11, (%%rax)\n"
		"	jne 3b\n"
		"	mov %c[until](%%rax), %%r11\n"
		"	sub %%r10, %%r11\n"
		"	jbe 3b\n"
		"	mov %%r11, %c[until](%%rax)\n"
		"end \\name\n"
		".endm\n"
		"sampling_head quick_malloc, 0\n"
		"sampling_head quick_calloc, 1\n"

		/* As filter_slot(). */
		"begin quick_free, enter_hook\n"
		"1:	.quad filter\n"
		"2:	.quad settings\n"
		"3:	call_agent quick_free\n"
		"label quick_free_entry\n"
		"	mov 2b(%%rip), %%r11\n"
		"	cmpb $0, %c[records_all](%%r11)\n"
		"	jne 3b\n"
		"	mov %%rdi, %%rax\n"
		"	shr $%c[grain_bits], %%rax\n"
		"	mov %%rax, %%r11\n"
		"	shr $%c[filter_bits], %%r11\n"
		"	add %%r11d, %%eax\n"
		"	and $(1 << %c[filter_bits]) - 1, %%eax\n"
		"	mov 1b(%%rip), %%r11\n"
		"	cmpw $0, (%%r11, %%rax, 2)\n"
		"	jne 3b\n"
		"end quick_free\n"

		/* As if the site were a call. Its function has a real one, and so uses no red zone. */
		"begin annotation, enter_hook\n"
		"label annotation_entry\n"
		"	pushq .Lannotation - 8(%%rip)\n"
		"	call *.Lannotation(%%rip)\n"
		"	lea 8(%%rsp), %%rsp\n"
		"end annotation\n"

		/* These are needed for as long as a frame of ours is on a stack, with a reader or not. */
		".macro unwinders_head name, function\n"
		"begin \\name, \\function\n"
		"label \\name\\()_entry\n"
		"	lea .L\\name\\()_copy(%%rip), %%rdx\n"
		"	jmp *.L\\name(%%rip)\n"
		"end \\name\n"
		".endm\n"
		"unwinders_head finding, find_object\n"
		"unwinders_head listing, each_object\n"
		".popsection\n"
		:
		: [is_active] "i"(offsetof(struct mt_settings, is_active)),
		  [records_all] "i"(offsetof(struct mt_settings, records_all)),
		  [caller] "i"(offsetof(struct hook_frame, caller)),
		  [stack_args] "i"(offsetof(struct hook_frame, stack_args)),
		  [until] "i"(offsetof(struct slot, thread.sampler.until)),
		  [slot_bytes] "i"(sizeof(struct slot)), [slot_bits] "i"(SLOT_BITS),
		  [filter_bits] "i"(FILTER_BITS), [grain_bits] "i"(FILTER_GRAIN_BITS),
		  [golden_low] "i"((int)MT_GOLDEN_RATIO),
		  [golden_high] "i"((int)(MT_GOLDEN_RATIO >> 32)));
}
/* clang-format on */
