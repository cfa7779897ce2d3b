// SPDX-License-Identifier: GPL-2.0-or-later
/* Unwind rows against libdw and against the compiler, and the choice of probe sites. */
#include "arch/prologues.h"
#include "engines/allocators.h"
#include "unit.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <gnu/libc-version.h>

#ifdef __x86_64__
#define LIBRARIES "/lib/x86_64-linux-gnu/"
enum { DWARF_BP = 6, DWARF_SP };
#else
#define LIBRARIES "/lib/aarch64-linux-gnu/"
enum { DWARF_BP = 29, DWARF_SP = 31 };
#endif
#define LIBC LIBRARIES "libc.so.6"

struct opened {
	struct binary *binary;
	struct unwind_table table;
	u64 compared, differing;
};

static struct opened open_binary(const char *path)
{
	struct opened opened = {};
	struct elf_file file;

	expect_that(elf_file_open(&file, path), "cannot open %s", path);
	opened.binary = binary_create(path, file);
	unwind_table_compile(&opened.table, opened.binary);
	return opened;
}

static void close_binary(struct opened *opened)
{
	unwind_table_free(&opened->table);
	binary_free(opened->binary);
}

static struct mt_rule rule_at(const struct opened *opened, u64 address)
{
	u64 offset = 0;

	binary_offset(opened->binary, address, &offset);
	return mt_find_rule(opened->table.rows.at, opened->table.rows.count, offset);
}

TEST(rows_agree_with_libdw)
{
	struct opened libc = open_binary(LIBC);
	Dwarf_CFI *cfi = dwarf_getcfi_elf(libc.binary->file.elf);

	vec_for_each(function, &libc.table.functions) {
		u64 address = function->start + random_below(function->end - function->start);
		struct mt_rule rule = rule_at(&libc, address);
		autofree Dwarf_Frame *frame = NULL;
		size_t count;
		Dwarf_Op *cfa;

		if (dwarf_cfi_addrframe(cfi, address, &frame) ||
		    dwarf_frame_cfa(frame, &cfa, &count) || count != 1 ||
		    (rule.kind != MT_RULE_SP && rule.kind != MT_RULE_BP))
			continue;
		expect_equal(cfa->number, rule.kind == MT_RULE_SP ? DWARF_SP : DWARF_BP);
		expect_equal(cfa->number2, rule.offset);
		libc.compared++;
	}
	expect(libc.compared > libc.table.functions.count * 0.98);
	dwarf_cfi_end(cfi);
	close_binary(&libc);
}

#ifdef __x86_64__
/* As dwarf_frame_cfa() gives "*(register + offset) + added". */
static bool is_indirect_cfa(const Dwarf_Op *cfa, size_t count)
{
	return count == 3 && cfa[1].atom == DW_OP_deref && cfa[2].atom == DW_OP_plus_uconst;
}

/* Returns false for a row that has no formula. */
static bool expect_formula(struct mt_rule rule, const Dwarf_Op *cfa, size_t count)
{
	if (is_indirect_cfa(cfa, count)) {
		expect_equal(rule.kind, MT_RULE_INDIRECT);
		expect_equal(rule.formula.base, cfa->atom - DW_OP_breg0);
		expect_equal(rule.formula.offset, cfa->number);
		expect_equal(rule.formula.added_words * MT_WORD_BYTES, cfa[2].number);
	} else if (rule.kind == MT_RULE_REGISTER) {
		expect_equal(rule.formula.base, cfa->number);
		expect_equal(rule.formula.offset, cfa->number2);
	}
	return mt_has_formula(rule);
}

TEST(openssls_rows_are_all_followed)
{
	struct opened crypto = open_binary(LIBRARIES "libcrypto.so");
	Dwarf_CFI *cfi = dwarf_getcfi_elf(crypto.binary->file.elf);

	vec_for_each(row, &crypto.table.rows) {
		u64 address = binary_address(crypto.binary, row->file_offset);
		autofree Dwarf_Frame *frame = NULL;
		size_t count;
		Dwarf_Op *cfa;

		expect_that(row->rule.kind != MT_RULE_UNSUPPORTED, "no rule at %#llx", address);
		if (row->rule.kind != MT_RULE_SP && !dwarf_cfi_addrframe(cfi, address, &frame) &&
		    !dwarf_frame_cfa(frame, &cfa, &count))
			crypto.compared += expect_formula(row->rule, cfa, count);
	}
	expect(crypto.compared > 100);
	dwarf_cfi_end(cfi);
	close_binary(&crypto);
}
#endif

static void compare_rule(void *context, u64 address, struct mt_rule derived)
{
	struct opened *opened = context;
	struct mt_rule given = rule_at(opened, address);

	if (derived.kind != MT_RULE_SP || given.kind != MT_RULE_SP)
		return;
	opened->compared++;
	opened->differing += derived.offset != given.offset;
}

/* What differs is code that only an exception, or a jump from elsewhere, can reach. */
TEST(derived_rules_agree_with_the_compilers)
{
	struct opened libc = open_binary(LIBC);

	vec_for_each(symbol, &libc.binary->symbols)
		derive_rules(binary_code(libc.binary, symbol->address),
			     symbol->address + symbol->size, compare_rule, &libc);
	expect_that(libc.compared > 50000 && libc.differing < libc.compared / 500,
		    "%llu of %llu differ", libc.differing, libc.compared);
	close_binary(&libc);
}

#ifdef __x86_64__
/* Past the test that begins glibc's free(), and past the endbr64 of -fcf-protection. */
TEST_EACH(probes_stand_on_emulated_instructions, 2)
{
	struct opened opened = open_binary(run ? "build/workloads/libplain_toy_malloc.so" : LIBC);
	struct probe_plan plan = {};

	plan_probes(&plan, opened.binary, &opened.table,
		    &(struct probe_settings){ .pools = &(struct pools){} });
	vec_for_each(probe, &plan.probes) {
		u64 address = binary_address(opened.binary, probe->file_offset);
		const struct symbol *symbol = binary_symbol_at(opened.binary, address);
		const u8 *code = binary_code(opened.binary, address).bytes;

		expect_equal(rule_at(&opened, address).offset, 8);
		if (probe->action == MT_PROBE_RETURN || !symbol ||
		    strcmp(symbol->name, run ? "malloc" : "free") != 0)
			continue;
		/* Before 2.34, free() makes room on the stack first, and no probe may pass that. */
		if (!run && strverscmp(gnu_get_libc_version(), "2.34") < 0)
			expect_equal(address, symbol->address);
		else
			expect(address > symbol->address &&
			       (code[0] == 0x0f || code[0] == 0x41 || code[0] >> 4 == 5 ||
				code[0] >> 4 == 7));
		opened.compared++;
	}
	expect_equal(opened.compared, 1);
	probe_plan_free(&plan);
	close_binary(&opened);
}
#endif
