// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/cfi.h"
#include "arch/prologues.h"
#include "symbols/cfi_entries.h"

/* The most functions whose rules come from disassembly. It bounds the time that a process is held. */
#define MAX_DERIVED 20000
/* A program's first code makes its one call within this many bytes. */
#define ENTRY_BYTES 64

struct compiler {
	struct unwind_table *table;
	const struct binary *binary;
	u64 bias; /* from the current function's addresses to file offsets */
	u64 end_offset; /* of the last function, which the next must not overlap */
	size_t next_symbol;
	size_t derivations_left;
	u64 entry; /* a program's, until rows have passed it; or 0 */
};

/* A row replaces one at the same offset, and is left out if its rule is that of the row before. */
static void add_row(void *context, u64 address, struct mt_rule rule)
{
	struct compiler *compiler = context;
	__auto_type rows = &compiler->table->rows;
	u32 offset = address + compiler->bias;

	if (rows->count && rows->at[rows->count - 1].file_offset == offset)
		rows->count--;
	if (rows->count && !memcmp(&rows->at[rows->count - 1].rule, &rule, sizeof(rule)))
		return;
	vec_push(rows, (struct mt_row){ offset, rule });
}

/* Returns false for a function that rows cannot describe: they are sorted, by a 32-bit offset. */
static bool begin_function(struct compiler *compiler, u64 start, u64 end)
{
	u64 offset;

	if (!binary_offset(compiler->binary, start, &offset) || offset < compiler->end_offset)
		return false;
	if (offset > UINT32_MAX || end - start > UINT32_MAX - offset)
		return false;
	compiler->bias = offset - start;
	compiler->end_offset = end + compiler->bias;
	vec_push(&compiler->table->functions, (struct extent){ start, end });
	return true;
}

static void end_function(struct compiler *compiler, u64 end)
{
	add_row(compiler, end, (struct mt_rule){ .kind = MT_RULE_GUESS });
}

/* Older start files, such as conda's for arm64, do not say that theirs is the outermost frame. */
static void compile_entry_before(struct compiler *compiler, u64 limit)
{
	u64 start = compiler->entry, end = min(limit, start + ENTRY_BYTES);

	if (!start || start >= limit)
		return;
	compiler->entry = 0;
	if (!begin_function(compiler, start, end))
		return;
	add_row(compiler, start, (struct mt_rule){ .kind = MT_RULE_OUTERMOST });
	end_function(compiler, end);
}

static void compile_fde(struct compiler *compiler, const struct fde *fde)
{
	const struct cfi_program *program = &fde->program;

	if (!begin_function(compiler, program->start, program->end))
		return;
	if (fde->is_signal_frame)
		add_row(compiler, program->start, (struct mt_rule){ .kind = MT_RULE_SIGNAL });
	else
		cfi_run(program, add_row, compiler);
	end_function(compiler, program->end);
}

struct call_search {
	const struct binary *binary;
	bool found;
};

/* Bytes that only look like a call seldom lead to code, and there seldom to a function's start. */
static void note_call(void *context, u64 target)
{
	struct call_search *search = context;
	const struct symbol *symbol;
	u64 offset;

	if (!binary_offset(search->binary, target, &offset))
		return;
	symbol = vec_floor(&search->binary->symbols, address, target);
	if (!symbol || symbol->address == target || target - symbol->address >= symbol->size)
		search->found = true;
}

static bool may_make_calls(const struct binary *binary, const struct symbol *symbol)
{
	struct machine_code code = binary_code(binary, symbol->address);
	struct call_search search = { binary };

	code.size = min(code.size, symbol->size);
	return find_calls(code, note_call, &search) || search.found;
}

static bool has_rows(const struct compiler *compiler, u64 address)
{
	u64 offset;

	return binary_offset(compiler->binary, address, &offset) && offset < compiler->end_offset;
}

static void compile_symbol(struct compiler *compiler, const struct symbol *symbol)
{
	u64 end = symbol->address + symbol->size;

	if (!symbol->size || !compiler->derivations_left || has_rows(compiler, symbol->address))
		return;
	/* The cold part of a function is entered by a jump, with a frame of unknown size. */
	if (strstr(symbol->name, ".cold"))
		return;
	if (!begin_function(compiler, symbol->address, end))
		return;
	if (compiler->table->is_for_calls && !may_make_calls(compiler->binary, symbol))
		return;
	compiler->derivations_left--;
	derive_rules(binary_code(compiler->binary, symbol->address), end, add_row, compiler);
	end_function(compiler, end);
}

/* For the functions that have a symbol but no FDE, as musl's do. */
static void compile_symbols_before(struct compiler *compiler, u64 limit)
{
	const struct binary *binary = compiler->binary;

	for (; compiler->next_symbol < binary->symbols.count; compiler->next_symbol++) {
		const struct symbol *symbol = &binary->symbols.at[compiler->next_symbol];

		if (symbol->address >= limit)
			break;
		compile_entry_before(compiler, symbol->address);
		if (symbol->address + symbol->size <= limit && symbol->address != compiler->entry)
			compile_symbol(compiler, symbol);
	}
	compile_entry_before(compiler, limit);
}

static u64 entry_of(const struct binary *binary)
{
	GElf_Ehdr header;

	return binary->is_program && gelf_getehdr(binary->file.elf, &header) ? header.e_entry : 0;
}

void unwind_table_compile(struct unwind_table *table, struct binary *binary)
{
	struct compiler compiler = {
		.table = table,
		.binary = binary,
		.derivations_left = MAX_DERIVED,
	};
	fde_list fdes;

	if (!binary->is_native)
		return;
	/* Go always keeps a frame pointer, which the walker follows where it has no rule. */
	if (binary->is_go)
		compiler.derivations_left = 0;
	else
		compiler.entry = entry_of(binary);
	binary_read_symbols(binary);

	fdes = list_fdes(binary);
	vec_for_each(fde, &fdes) {
		compile_symbols_before(&compiler, fde->program.start);
		compile_fde(&compiler, fde);
	}
	compile_symbols_before(&compiler, UINT64_MAX);
	vec_free(&fdes);
}

void unwind_table_simplify(struct unwind_table *simple, const struct unwind_table *table)
{
	vec_for_each(row, &table->rows)
		vec_push(&simple->rows,
			 (struct mt_row){ row->file_offset, mt_simplified(row->rule) });
}

void unwind_table_free(struct unwind_table *table)
{
	vec_free(&table->rows);
	vec_free(&table->functions);
}

struct extent function_extent(struct binary *binary, const struct unwind_table *table, u64 address)
{
	const struct extent *extent = vec_floor(&table->functions, start, address);
	const struct symbol *symbol;

	if (extent && address < extent->end)
		return *extent;
	symbol = binary_symbol_at(binary, address);
	if (!symbol)
		return (struct extent){};
	return (struct extent){ symbol->address, symbol->address + symbol->size };
}
