// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * libdw finds a unit only through .debug_aranges, which clang and rustc omit,
 * and a function only by searching its whole unit. So both are indexed here.
 */
#include "symbols/lines.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>

/* It bounds the recursion, however deeply a file nests its entries. */
#define MAX_NESTING 64

/* One range of the addresses of a unit or a function. */
struct span {
	u64 start, end;
	Dwarf_Die die;
};

typedef VEC(struct span) span_list;

struct dwarf_index {
	Dwarf *dwarf, *shared;
	struct elf_file shared_file; /* what dwz factored out */
	span_list units;
	struct map functions; /* span_list * by the unit's offset */
};

static int compare_spans(const void *left, const void *right)
{
	const struct span *a = left, *b = right;

	return compare(a->start, b->start);
}

static void add_spans(span_list *spans, Dwarf_Die *die)
{
	Dwarf_Addr base, start, end;
	ptrdiff_t next = dwarf_ranges(die, 0, &base, &start, &end);

	while (next > 0) {
		/* The linker leaves discarded code at address 0. */
		if (start && start < end)
			vec_push(spans, (struct span){ start, end, *die });
		next = dwarf_ranges(die, next, &base, &start, &end);
	}
}

static Dwarf_Die *find_span(span_list *spans, u64 address)
{
	struct span *span = vec_floor(spans, start, address);

	return span && address < span->end ? &span->die : NULL;
}

static void attach_shared(struct dwarf_index *index, struct debug_search *search)
{
	struct mt_text id = {};
	const char *name;
	ssize_t size = dwelf_dwarf_gnu_debugaltlink(index->dwarf, &name, &id.data);

	if (size <= 0)
		return;
	id.size = size;
	if (!debug_find_by_id(search, id, &index->shared_file))
		return;
	index->shared = dwarf_begin_elf(index->shared_file.elf, DWARF_C_READ, NULL);
	if (index->shared)
		dwarf_setalt(index->dwarf, index->shared);
}

static struct dwarf_index *create_index(struct binary *binary, struct debug_search *search)
{
	struct dwarf_index *index = zalloc(sizeof(*index));
	Elf *elf = binary_dwarf_file(binary)->elf;
	Dwarf_CU *unit = NULL;
	Dwarf_Die die;

	index->dwarf = elf ? dwarf_begin_elf(elf, DWARF_C_READ, NULL) : NULL;
	if (!index->dwarf)
		return index;
	attach_shared(index, search);
	while (!dwarf_get_units(index->dwarf, unit, &unit, NULL, NULL, &die, NULL))
		add_spans(&index->units, &die);
	vec_sort(&index->units, compare_spans);
	return index;
}

void dwarf_index_free(struct dwarf_index *index)
{
	if (!index)
		return;
	map_for_each(entry, &index->functions) {
		span_list *spans = entry->pointer;

		vec_free(spans);
		free(spans);
	}
	map_free(&index->functions);
	vec_free(&index->units);
	dwarf_end(index->dwarf);
	dwarf_end(index->shared);
	elf_file_close(&index->shared_file);
	free(index);
}

static bool may_hold_functions(int tag)
{
	switch (tag) {
	case DW_TAG_namespace:
	case DW_TAG_module:
	case DW_TAG_subprogram:
	case DW_TAG_lexical_block:
	case DW_TAG_structure_type:
	case DW_TAG_class_type:
	case DW_TAG_union_type:
	case DW_TAG_enumeration_type:
		return true;
	default:
		return false;
	}
}

static void add_functions(span_list *spans, Dwarf_Die *parent, unsigned int depth)
{
	Dwarf_Die die;

	if (depth == MAX_NESTING || dwarf_child(parent, &die))
		return;
	do {
		if (dwarf_tag(&die) == DW_TAG_subprogram)
			add_spans(spans, &die);
		if (may_hold_functions(dwarf_tag(&die)))
			add_functions(spans, &die, depth + 1);
	} while (!dwarf_siblingof(&die, &die));
}

/* With -gsplit-dwarf, the binary has only a skeleton of each unit, and the rest is in a .dwo. */
static Dwarf_Die full_unit(Dwarf_Die *unit)
{
	Dwarf_Die split;
	u8 type;

	if (dwarf_cu_info(unit->cu, NULL, &type, NULL, &split, NULL, NULL, NULL))
		return *unit;
	return type == DW_UT_skeleton && split.addr ? split : *unit;
}

static span_list *list_functions(Dwarf_Die *unit)
{
	span_list *spans = zalloc(sizeof(*spans));
	Dwarf_Die root = full_unit(unit);

	add_functions(spans, &root, 0);
	vec_sort(spans, compare_spans);
	return spans;
}

static Dwarf_Die *find_function(struct dwarf_index *index, Dwarf_Die *unit, u64 address)
{
	span_list *spans = map_get_pointer(&index->functions, dwarf_dieoffset(unit));

	if (!spans) {
		spans = list_functions(unit);
		map_set_pointer(&index->functions, dwarf_dieoffset(unit), spans);
	}
	return find_span(spans, address);
}

/* Find the function that is inlined into @scope at @address, within any depth of blocks. */
static bool find_inlined(Dwarf_Die *scope, u64 address, unsigned int depth, Dwarf_Die *found)
{
	Dwarf_Die die;

	if (depth == MAX_NESTING || dwarf_child(scope, &die))
		return false;
	do {
		int tag = dwarf_tag(&die);

		if (tag == DW_TAG_inlined_subroutine && dwarf_haspc(&die, address) > 0) {
			*found = die;
			return true;
		}
		if (tag == DW_TAG_lexical_block && find_inlined(&die, address, depth + 1, found))
			return true;
	} while (!dwarf_siblingof(&die, &die));
	return false;
}

static const char *string_of(Dwarf_Die *die, unsigned int name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static u32 number_of(Dwarf_Die *die, unsigned int name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word number;

	if (dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &number))
		return 0;
	return number;
}

/* As C++ is, or as newer Rust is. */
static bool is_mangled(const char *name)
{
	return name && (starts_with(name, "_Z") || starts_with(name, "_R"));
}

/* In C, a linkage name is an internal alias, and worse than the name. */
static void name_frame(struct source_frame *frame, Dwarf_Die *die)
{
	const char *linkage = string_of(die, DW_AT_linkage_name);

	if (!linkage)
		linkage = string_of(die, DW_AT_MIPS_linkage_name);
	frame->symbol = is_mangled(linkage) ? linkage : string_of(die, DW_AT_name);
	frame->first_line = number_of(die, DW_AT_decl_line);
}

static void place_call(struct source_frame *frame, Dwarf_Die *inlined)
{
	Dwarf_Files *files;
	Dwarf_Die unit;

	frame->line = number_of(inlined, DW_AT_call_line);
	if (dwarf_diecu(inlined, &unit, NULL, NULL) && !dwarf_getsrcfiles(&unit, &files, NULL))
		frame->file = dwarf_filesrc(files, number_of(inlined, DW_AT_call_file), NULL, NULL);
}

static void place_address(struct source_frame *frame, Dwarf_Die *unit, u64 address)
{
	Dwarf_Line *line = dwarf_getsrc_die(unit, address);
	int number;

	if (line && !dwarf_lineno(line, &number)) {
		frame->line = number;
		frame->file = dwarf_linesrc(line, NULL, NULL);
	}
}

/* Name @function in the first frame, and add one for each inlined call. Returns how many. */
static size_t name_frames(Dwarf_Die function, u64 address, struct source_frame *frames,
			  size_t capacity)
{
	Dwarf_Die inlined;
	size_t count = 1;

	name_frame(&frames[0], &function);
	while (count < capacity && find_inlined(&function, address, 0, &inlined)) {
		place_call(&frames[count - 1], &inlined);
		frames[count] = (struct source_frame){};
		name_frame(&frames[count], &inlined);
		function = inlined;
		count++;
	}
	return count;
}

/* Outermost first. There is always one, which is empty if DWARF says nothing of @address. */
static size_t dwarf_frames(struct dwarf_index *index, u64 address, struct source_frame *frames,
			   size_t capacity)
{
	Dwarf_Die *unit = find_span(&index->units, address);
	Dwarf_Die *function;
	size_t i, count = 1;

	frames[0] = (struct source_frame){};
	if (!unit)
		return count;
	function = find_function(index, unit, address);
	if (function)
		count = name_frames(*function, address, frames, capacity);
	place_address(&frames[count - 1], unit, address);
	for (i = 0; i < count; i++)
		frames[i].directory = string_of(unit, DW_AT_comp_dir);
	return count;
}

/* DWARF gives a static C++ function no scope, and a C library's function an inner name. */
static void name_by_symbol(struct source_frame *frame, const struct symbol *symbol)
{
	if (!frame->symbol) {
		frame->symbol = symbol->name;
		frame->entry = symbol->address;
	} else if (!is_mangled(frame->symbol) && (symbol->global || is_mangled(symbol->name))) {
		frame->symbol = symbol->name;
		frame->is_bare = is_mangled(symbol->name);
	}
}

static void reverse_frames(struct source_frame *frames, size_t count)
{
	size_t i;

	for (i = 0; i < count / 2; i++) {
		struct source_frame outer = frames[i];

		frames[i] = frames[count - 1 - i];
		frames[count - 1 - i] = outer;
	}
}

size_t binary_frames(struct binary *binary, struct debug_search *search, u64 address,
		     struct source_frame *frames, size_t capacity)
{
	const struct symbol *symbol = binary_symbol_at(binary, address);
	size_t count;

	if (!binary->dwarf)
		binary->dwarf = create_index(binary, search);
	count = dwarf_frames(binary->dwarf, address, frames, capacity);
	if (symbol)
		name_by_symbol(&frames[0], symbol);
	if (count == 1 && !frames[0].symbol && !frames[0].file)
		return 0;
	reverse_frames(frames, count);
	return count;
}
