// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * usage: assembly calls|faults
 *
 * Functions that align rsp and keep their frame's address elsewhere, as hand-written
 * cryptography does. Each takes one argument: a function to call, or a page to write to.
 */
#include "../../workload.h"

/* DW_CFA_def_cfa_expression: *(rsp + 16) + 8, *(rsp - 8) + 8, and *(rsp + 8 + 8 * r9) + 8. */
#define CFA_ON_STACK ".cfi_escape 0x0f, 5, 0x77, 16, 0x06, 0x23, 8\n"
#define CFA_IN_RED_ZONE ".cfi_escape 0x0f, 5, 0x77, 0x78, 0x06, 0x23, 8\n"
#define CFA_AFTER_ARRAY ".cfi_escape 0x0f, 10, 0x77, 8, 0x79, 0, 0x38, 0x1e, 0x22, 0x06, 0x23, 8\n"

#define ALIGN_STACK "sub $200, %rsp; and $-64, %rsp\n"
#define CALL "call *%rdi\n"
#define WRITE "movb $1, (%rdi)\n"

#define FUNCTION(name, body)                                                               \
	void name(void *argument);                                                         \
	__asm__(".pushsection .text; .globl " #name "; .type " #name ", @function\n" #name \
		": .cfi_startproc\n" body "ret; .cfi_endproc; .size " #name ", . - " #name \
		"; .popsection")

/* clang-format off */
#define IN_REGISTER(reg, work) \
	"push %" #reg "; .cfi_adjust_cfa_offset 8; .cfi_offset " #reg ", -16\n" \
	"mov %rsp, %" #reg "; .cfi_def_cfa_register " #reg "\n" \
	ALIGN_STACK work \
	"mov %" #reg ", %rsp; .cfi_def_cfa_register rsp\n" \
	"pop %" #reg "; .cfi_adjust_cfa_offset -8; .cfi_restore " #reg "\n"

#define IN_MEMORY(place, cfa, work) \
	"mov %rsp, %rax; .cfi_def_cfa_register rax; mov $5, %r9\n" \
	ALIGN_STACK "mov %rax, " place "\n" cfa "xor %eax, %eax\n" work \
	"mov " place ", %rsp; .cfi_def_cfa rsp, 8\n"
/* clang-format on */

FUNCTION(call_with_rbx, IN_REGISTER(rbx, CALL));
FUNCTION(call_with_r12, IN_REGISTER(r12, CALL));
FUNCTION(call_with_r15, IN_REGISTER(r15, CALL));
FUNCTION(call_with_pointer, IN_MEMORY("16(%rsp)", CFA_ON_STACK, CALL));

FUNCTION(write_byte, WRITE);
FUNCTION(write_with_r9, IN_REGISTER(r9, WRITE));
FUNCTION(write_with_r11, IN_REGISTER(r11, "call write_byte\n"));
FUNCTION(write_with_pointer, IN_MEMORY("16(%rsp)", CFA_ON_STACK, WRITE));
FUNCTION(write_with_red_zone, IN_MEMORY("-8(%rsp)", CFA_IN_RED_ZONE, WRITE));
FUNCTION(write_with_array, IN_MEMORY("8(%rsp, %r9, 8)", CFA_AFTER_ARRAY, WRITE));

static SITE void keeps_registers(void)
{
	use(malloc(1));
}

static SITE void saves_registers(void)
{
	__asm__ volatile("xor %%ebx, %%ebx; xor %%r12d, %%r12d; xor %%r15d, %%r15d"
			 :
			 :
			 : "rbx", "r12", "r13", "r15");
	use(malloc(1));
}

static SITE void run_calls(void)
{
	void (*const callers[])(void *) = { call_with_rbx, call_with_r12, call_with_r15,
					    call_with_pointer };

	for (int i = 0; i < COUNT_OF(callers); i++) {
		callers[i](keeps_registers);
		callers[i](saves_registers);
	}
}

static SITE void run_faults(void)
{
	void (*const writers[])(void *) = { write_with_r9, write_with_r11, write_with_pointer,
					    write_with_red_zone, write_with_array };

	for (int i = 0; i < COUNT_OF(writers); i++)
		writers[i](PRIVATE_MAPPING(PAGE, READ_WRITE));
}

int main(int argc, char **argv)
{
	CHECK(argc == 2);
	if (!strcmp(argv[1], "calls"))
		run_calls();
	else
		run_faults();
	return 0;
}
