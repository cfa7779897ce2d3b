// SPDX-License-Identifier: GPL-2.0-or-later OR MIT
/* Functions that can stand in for any entry point of an allocator, whatever its arguments. */
#include "preload.h"

#include <unwind.h>

#define NR_STUBS 1024
#define STUB_BYTES 16
#define QUOTE(text) #text
#define TEXT_OF(macro) QUOTE(macro)
#define called_from_assembly __attribute__((used, visibility("hidden")))

static struct entry entries[NR_STUBS];
static unsigned int nr_entries;

extern const char allocator_stubs[NR_STUBS][STUB_BYTES] __attribute__((visibility("hidden")));
void *enter_stub(unsigned int number, const __u64 *args, const struct frame *caller);
_Unwind_Reason_Code leave_stub(int version, _Unwind_Action actions);

/*
 * Each stub puts its number in r11, and their common part lays the arguments out as an array.
 * Its personality routine, given as a 32-bit distance, hears of each exception that passes.
 */
/* clang-format off */
__asm__(".text\n"
	".balign " TEXT_OF(STUB_BYTES) "\n"
	".globl allocator_stubs\n"
	".hidden allocator_stubs\n"
	".type allocator_stubs, @function\n"
	"allocator_stubs:\n"
	"	.cfi_startproc\n"
	"	.cfi_personality 0x1b, leave_stub\n"
	"	.set .Lnumber, 0\n"
	"	.rept " TEXT_OF(NR_STUBS) "\n"
	"	endbr64\n"
	"	mov $.Lnumber, %r11d\n"
	"	jmp .Lcommon\n"
	"	.balign " TEXT_OF(STUB_BYTES) "\n"
	"	.set .Lnumber, .Lnumber + 1\n"
	"	.endr\n"
	".Lcommon:\n"
	"	push %rbp\n"
	"	.cfi_def_cfa_offset 16\n"
	"	.cfi_offset %rbp, -16\n"
	"	mov %rsp, %rbp\n"
	"	.cfi_def_cfa_register %rbp\n"
	"	and $-16, %rsp\n"
	"	.irp argument, r9, r8, rcx, rdx, rsi, rdi\n"
	"	push %\\argument\n"
	"	.endr\n"
	"	mov %r11d, %edi\n"
	"	mov %rsp, %rsi\n"
	"	mov %rbp, %rdx\n"
	"	call enter_stub\n"
	"	leave\n"
	"	.cfi_def_cfa %rsp, 8\n"
	"	ret\n"
	"	.cfi_endproc\n"
	".size allocator_stubs, . - allocator_stubs\n");
/* clang-format on */

called_from_assembly void *enter_stub(unsigned int number, const __u64 *args,
				      const struct frame *caller)
{
	const struct entry *entry = &entries[number];

	if (entry->probe.type == MT_CALLOC)
		note_calloc(mt_argument(args, entry->probe.size_arg, 0), caller);
	return forward(entry, args, caller);
}

/* An exception that nothing catches is only searched for, and never unwound. */
called_from_assembly _Unwind_Reason_Code leave_stub(int version __attribute__((unused)),
						    _Unwind_Action actions)
{
	if (actions & _UA_SEARCH_PHASE)
		heap_throws();
	return _URC_CONTINUE_UNWIND;
}

void *stub_create(const struct entry *entry)
{
	unsigned int number = __atomic_fetch_add(&nr_entries, 1, __ATOMIC_RELAXED);

	if (number >= NR_STUBS)
		return NULL;
	entries[number] = *entry;
	return (void *)allocator_stubs[number];
}

void *stub_for(const void *function)
{
	unsigned int i;

	for (i = 0; i < load(nr_entries) && i < NR_STUBS; i++)
		if (entries[i].function == function)
			return (void *)allocator_stubs[i];
	return NULL;
}
