// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/python/interpreter.h"
#include "symbols/python/layouts.h"

/* Py_Version has the micro version and the release level below the minor version. */
#define VERSION_SHIFT 16

enum name {
	EVALUATOR,
	OLD_EVALUATOR,
	RUNTIME,
	CODE_TYPE,
	THIS_THREAD,
	VERSION,
	SINCE_3_8,
	SINCE_3_9,
	SINCE_3_10,
	NR_NAMES,
};

static const char *const names[NR_NAMES] = {
	[EVALUATOR] = "_PyEval_EvalFrameDefault",
	[OLD_EVALUATOR] = "PyEval_EvalFrameEx",
	[RUNTIME] = "_PyRuntime",
	[CODE_TYPE] = "PyCode_Type",
	[THIS_THREAD] = "PyGILState_GetThisThreadState",
	[VERSION] = "Py_Version",
	[SINCE_3_8] = "PyConfig_InitPythonConfig",
	[SINCE_3_9] = "PyFrame_GetCode",
	[SINCE_3_10] = "PyIter_Send",
};

/* What a file defines of those. The rest are zero. */
struct definitions {
	GElf_Sym of[NR_NAMES];
	int dynamic_index[NR_NAMES];
};

static bool is_pythons_name(const char *name)
{
	return starts_with(name + strspn(name, "_"), "Py");
}

static void read_definitions(struct definitions *found, const struct elf_file *file, u32 type)
{
	struct elf_table table = {};
	GElf_Sym entry;
	enum name which;
	int i;

	if (!elf_file_next_table(file, type, &table))
		return;
	for (i = 0; gelf_getsym(table.data, i, &entry); i++) {
		const char *name = elf_strptr(file->elf, table.strings, entry.st_name);

		if (entry.st_shndx == SHN_UNDEF || !name || !is_pythons_name(name))
			continue;
		for (which = 0; which < NR_NAMES; which++) {
			if (strcmp(name, names[which]) != 0)
				continue;
			found->of[which] = entry;
			if (type == SHT_DYNSYM)
				found->dynamic_index[which] = i;
		}
	}
}

/* The bytes with which the file initializes a variable. Empty if it has none. */
static struct mt_text initial_value(const struct elf_file *file, const GElf_Sym *variable)
{
	GElf_Phdr segment;
	size_t file_size;
	const char *bytes = elf_rawfile(file->elf, &file_size);
	int i;

	for (i = 0; bytes && gelf_getphdr(file->elf, i, &segment); i++) {
		u64 within = variable->st_value - segment.p_vaddr;
		u64 offset = segment.p_offset + within;

		if (segment.p_type == PT_LOAD && within < segment.p_filesz && offset < file_size)
			return (struct mt_text){ bytes + offset,
						 min(variable->st_size, file_size - offset) };
	}
	return (struct mt_text){};
}

/* Before 3.11, it shows only in which functions there are. 0 is older than 3.8. */
static u32 version_of(const struct binary *binary, const struct definitions *found)
{
	struct mt_text stated = initial_value(&binary->file, &found->of[VERSION]);
	u32 version;

	if (stated.size >= sizeof(version)) {
		memcpy(&version, stated.data, sizeof(version));
		return version >> VERSION_SHIFT;
	}
	if (found->of[VERSION].st_value)
		return 0;
	if (found->of[SINCE_3_10].st_value)
		return PYTHON_VERSION(3, 10);
	if (found->of[SINCE_3_9].st_value)
		return PYTHON_VERSION(3, 9);
	return found->of[SINCE_3_8].st_value ? PYTHON_VERSION(3, 8) : 0;
}

/* A word into which the loader puts the address of a dynamic symbol, or 0. */
static u64 pointer_to(const struct elf_file *file, int index)
{
	struct elf_table table = {};
	GElf_Rela relocation;
	int i;

	while (index && elf_file_next_table(file, SHT_RELA, &table))
		for (i = 0; gelf_getrela(table.data, i, &relocation); i++)
			if ((int)GELF_R_SYM(relocation.r_info) == index &&
			    fills_address_table(&relocation))
				return relocation.r_offset;
	return 0;
}

/* A program that uses a library's variable may have a copy, which then is the one in use. */
static s64 place_variable(struct mt_python_layout *layout, const struct binary *binary,
			  const struct definitions *found, enum name name, u32 indirect)
{
	u64 pointer = binary->is_program ? 0 :
					   pointer_to(&binary->file, found->dynamic_index[name]);

	if (pointer)
		layout->flags |= indirect;
	return (s64)(pointer ?: found->of[name].st_value);
}

static const char *fill_layout(struct mt_python_layout *layout, const struct binary *binary,
			       const struct definitions *found)
{
	u64 offset, evaluator = found->of[EVALUATOR].st_value;
	const char *obstacle = python_offsets(layout, version_of(binary, found),
					      initial_value(&binary->file, &found->of[RUNTIME]));
	s64 file_start;

	if (obstacle)
		return obstacle;
	if (!binary_offset(binary, evaluator, &offset) || !found->of[RUNTIME].st_value ||
	    !found->of[CODE_TYPE].st_value || !found->of[THIS_THREAD].st_value)
		return "it lacks symbols that CPython exports";
	layout->evaluator = offset;
	file_start = (s64)(evaluator - offset);
	layout->runtime =
		place_variable(layout, binary, found, RUNTIME, MT_PYTHON_RUNTIME_INDIRECT) -
		file_start;
	layout->code_type =
		place_variable(layout, binary, found, CODE_TYPE, MT_PYTHON_TYPE_INDIRECT) -
		file_start;
	layout->this_thread = (s64)found->of[THIS_THREAD].st_value - file_start;
	return NULL;
}

struct interpreter *find_interpreter(const struct binary *binary)
{
	const char *name = base_name(binary->path);
	struct definitions found = {};
	struct interpreter *interpreter;
	const GElf_Sym *evaluator = &found.of[EVALUATOR];

	if (!binary->is_native)
		return NULL;
	read_definitions(&found, &binary->file, SHT_DYNSYM);
	if (!evaluator->st_value && binary->is_program)
		read_definitions(&found, binary->debug.elf ? &binary->debug : &binary->file,
				 SHT_SYMTAB);
	if (!evaluator->st_value)
		evaluator = &found.of[OLD_EVALUATOR];
	if (!evaluator->st_value)
		return NULL;
	interpreter = zalloc(sizeof(*interpreter));
	interpreter->obstacle = fill_layout(&interpreter->layout, binary, &found);
	interpreter->is_alone = starts_with(name, "python") || starts_with(name, "libpython");
	interpreter->evaluator[0] =
		(struct extent){ evaluator->st_value, evaluator->st_value + evaluator->st_size };
	return interpreter;
}

bool is_in_evaluator(const struct interpreter *interpreter, u64 address)
{
	size_t i;

	for (i = 0; i < MAX_EVALUATOR_PARTS; i++)
		if (address >= interpreter->evaluator[i].start &&
		    address < interpreter->evaluator[i].end)
			return true;
	return false;
}

struct part_search {
	struct binary *binary;
	const struct unwind_table *table;
	size_t count;
};

static struct mt_rule rule_at(const struct part_search *search, u64 address)
{
	u64 offset = 0;

	binary_offset(search->binary, address, &offset);
	return mt_find_rule(search->table->rows.at, search->table->rows.count, offset);
}

/* A function begins with only its return address on the stack, but a part with its owner's frame. */
static void note_jump(void *context, u64 target)
{
	struct part_search *search = context;
	struct interpreter *interpreter = search->binary->python;
	struct extent part;
	struct mt_rule first;

	if (is_in_evaluator(interpreter, target) || search->count == MAX_EVALUATOR_PARTS)
		return;
	part = function_extent(search->binary, search->table, target);
	first = rule_at(search, part.start);
	if (first.kind == MT_RULE_BP ||
	    (first.kind == MT_RULE_SP && first.offset > MT_WORD_BYTES)) {
		interpreter->evaluator[search->count] = part;
		search->count++;
	}
}

/* Stripping leaves them no name, but the evaluator jumps into them. */
void find_evaluator_parts(struct binary *binary, const struct unwind_table *table)
{
	struct extent evaluator = binary->python->evaluator[0];
	struct machine_code code = binary_code(binary, evaluator.start);
	struct part_search search = { binary, table, .count = 1 };

	code.size = min(code.size, evaluator.end - evaluator.start);
	find_long_jumps(code, 0, UINT64_MAX, note_jump, &search);
}

/* Whether the nearest global function from @symbol on, in @direction, is Python's. */
static bool borders_on_python(const struct binary *binary, const struct symbol *symbol,
			      int direction)
{
	const struct symbol *first = binary->symbols.at, *last = first + binary->symbols.count - 1;

	while (!symbol->global && symbol != (direction < 0 ? first : last))
		symbol += direction;
	return is_pythons_name(symbol->name);
}

/* The linker keeps each source file's functions together, and all of Python's names begin alike. */
bool is_interpreters_code(const struct binary *binary, u64 address)
{
	const struct symbol *symbol = vec_floor(&binary->symbols, address, address);

	if (binary->python->is_alone || is_in_evaluator(binary->python, address))
		return true;
	return symbol && borders_on_python(binary, symbol, -1) &&
	       borders_on_python(binary, symbol, 1);
}
