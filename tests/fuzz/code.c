// SPDX-License-Identifier: GPL-2.0-or-later
/* What is read from a traced binary: frame instructions, and machine code for rules. */
#include "arch/disassembly.h"
#include "arch/prologues.h"
#include "fuzz.h"
#include "symbols/binary.h"
#include "symbols/cfi_program.h"

#define START 0x1000
/* Two factors, and a CIE's instructions. */
#define MIN_BYTES 8

/* The module refuses rows that are out of order or of no known kind. */
static void check_row(void *last, u64 address, struct mt_rule rule)
{
	assert(address >= *(u64 *)last && rule.kind < MT_RULE_NOT_CODE);
	*(u64 *)last = address;
}

static void check_target(void *code, u64 target)
{
	assert(target >= START && target <= START + ((struct machine_code *)code)->size);
}

/* One segment at START, which holds @data. */
static struct binary *create_binary(char *image, const u8 *data, size_t size)
{
	const Elf64_Ehdr header = { { 0x7f, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT } };
	struct segment segment = { .address = START, .size = size, .offset = sizeof(header) };
	struct elf_file file = { .fd = -1 };
	struct binary *binary;

	memcpy(image, &header, sizeof(header));
	memcpy(image + sizeof(header), data, size);
	elf_version(EV_CURRENT);
	file.elf = elf_memory(image, sizeof(header) + size);
	binary = binary_create("", file);
	vec_push(&binary->code, segment);
	return binary;
}

static void check_code(const u8 *data, size_t size)
{
	autofree char *image = zalloc(sizeof(Elf64_Ehdr) + size);
	struct binary *binary = create_binary(image, data, size);
	struct code_source source = binary_code_source(binary);
	struct machine_code code = binary_code(binary, START);
	struct extent extent = { START, START + size };
	struct function_summary summary;
	u64 last = START;

	derive_rules(code, extent.end, check_row, &last);
	summarize_function(&source, extent, &summary);
	function_summary_free(&summary);
	assert(first_emulated(code) < extent.end);
	find_long_jumps(code, extent.start, extent.end, check_target, &code);
	binary_free(binary);
}

static void check_cfi(const u8 *data, size_t size)
{
	const struct cfi_program program = {
		.code_factor = data[0],
		.data_factor = (__s8)data[1],
		.initial = { data + 2, data + MIN_BYTES },
		.instructions = { data + MIN_BYTES, data + size },
		.start = START,
		.end = 2 * START,
	};
	u64 last = START;

	cfi_run(&program, check_row, &last);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	if (size < MIN_BYTES)
		return 0;
	check_cfi(data, size);
	check_code(data, size);
	return 0;
}
