// SPDX-License-Identifier: GPL-2.0-or-later
/* What is read from a traced binary: frame instructions, and machine code for rules. */
#include "arch/disassembly.h"
#include "arch/prologues.h"
#include "fuzz.h"
#include "symbols/cfi_program.h"

#define START 0x1000

/* The module refuses rows that are out of order or of no known kind. */
static void check_row(void *last, u64 address, struct mt_rule rule)
{
	assert(address >= *(u64 *)last && rule.kind <= MT_RULE_UNSUPPORTED && !rule.reserved);
	*(u64 *)last = address;
}

static void check_code(const u8 *data, size_t size)
{
	Elf64_Ehdr header = { { 0x7f, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT } };
	autofree char *image = zalloc(sizeof(header) + size);
	struct extent extent = { START, START + size };
	struct function_summary summary;
	struct binary *binary;
	u64 last = START;

	memcpy(mempcpy(image, &header, sizeof(header)), data, size);
	elf_version(EV_CURRENT);
	binary = binary_create("",
			       (struct elf_file){ -1, elf_memory(image, sizeof(header) + size) });
	vec_push(&binary->code, (struct segment){ START, size, sizeof(header) });
	derive_rules(binary, extent.start, extent.end, check_row, &last);
	summarize_function(binary, &(struct unwind_table){ .functions = { &extent, 1, 1 } }, START,
			   &summary);
	function_summary_free(&summary);
	assert(first_emulated(binary, START) < extent.end);
	binary_free(binary);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	u64 last = START;

	if (size < 8)
		return 0;
	cfi_run(&(struct cfi_program){ { data + 2, data + 8 },
				       { data + 8, data + size },
				       data[0],
				       (__s8)data[1],
				       START,
				       2 * START },
		check_row, &last);
	check_code(data, size);
	return 0;
}
