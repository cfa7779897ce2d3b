// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * libdw finds a unit only through .debug_aranges, which clang and rustc omit,
 * and a function only by searching its whole unit. So both are indexed here.
 */
#include "symbols/lines.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>

#define MAX_NESTING 64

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

static int compare_spans(const void *a, const void *b)
{
	return compare(((const struct span *)a)->start, ((const struct span *)b)->start);
}

static void add_spans(span_list *spans, Dwarf_Die *die)
{
	Dwarf_Addr base, start, end;
	ptrdiff_t next = 0;

	/* The linker leaves discarded code at address 0. */
	while ((next = dwarf_ranges(die, next, &base, &start, &end)) > 0)
		if (start && start < end)
			vec_push(spans, (struct span){ start, end, *die });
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

	id.size = size > 0 ? size : 0;
	if (!debug_find_by_id(search, id, &index->shared_file))
		return;
	index->shared = dwarf_begin_elf(index->shared_file.elf, DWARF_C_READ, NULL);
	if (index->shared)
		dwarf_setalt(index->dwarf, index->shared);
}

static struct dwarf_index *create_index(struct binary *binary, struct debug_search *search)
{
	struct dwarf_index *index = zalloc(sizeof(*index));
	Elf *elf = binary->debug.elf ?: binary->file.elf;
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
		vec_free((span_list *)entry->pointer);
		free(entry->pointer);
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
	return tag == DW_TAG_namespace || tag == DW_TAG_module || tag == DW_TAG_subprogram ||
	       tag == DW_TAG_lexical_block || tag == DW_TAG_structure_type ||
	       tag == DW_TAG_class_type || tag == DW_TAG_union_type ||
	       tag == DW_TAG_enumeration_type;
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

static Dwarf_Die *find_function(struct dwarf_index *index, Dwarf_Die *unit, u64 address)
{
	span_list *spans = map_get_pointer(&index->functions, dwarf_dieoffset(unit));
	Dwarf_Die split;
	u8 type;

	if (!spans) {
		spans = zalloc(sizeof(*spans));
		map_set_pointer(&index->functions, dwarf_dieoffset(unit), spans);
		if (!dwarf_cu_info(unit->cu, NULL, &type, NULL, &split, NULL, NULL, NULL) &&
		    type == DW_UT_skeleton && split.addr)
			add_functions(spans, &split, 0);
		else
			add_functions(spans, unit, 0);
		vec_sort(spans, compare_spans);
	}
	return find_span(spans, address);
}

/* Move @scope to the function that is inlined into it at @address. */
static bool enter_inlined(Dwarf_Die *scope, u64 address, unsigned int depth)
{
	Dwarf_Die die, inner;

	if (depth == MAX_NESTING || dwarf_child(scope, &die))
		return false;
	do {
		int tag = dwarf_tag(&die);

		inner = die;
		if (tag == DW_TAG_inlined_subroutine ?
			    dwarf_haspc(&die, address) > 0 :
			    tag == DW_TAG_lexical_block &&
				    enter_inlined(&inner, address, depth + 1)) {
			*scope = inner;
			return true;
		}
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

	return dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &number) ? 0 : number;
}

static bool is_mangled(const char *name)
{
	return name && (starts_with(name, "_Z") || starts_with(name, "_R"));
}

/* In C, a linkage name is an internal alias, and worse than the name. */
static void name_frame(struct source_frame *frame, Dwarf_Die *die)
{
	const char *linkage = string_of(die, DW_AT_linkage_name) ?:
				      string_of(die, DW_AT_MIPS_linkage_name);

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

/* Outermost first. */
static size_t dwarf_frames(struct dwarf_index *index, u64 address, struct source_frame *frames,
			   size_t capacity)
{
	Dwarf_Die scope, *function, *unit = find_span(&index->units, address);
	size_t i, count = 1;

	if (!unit)
		return 1;
	function = find_function(index, unit, address);
	if (function) {
		scope = *function;
		name_frame(&frames[0], &scope);
		for (; count < capacity && enter_inlined(&scope, address, 0); count++) {
			place_call(&frames[count - 1], &scope);
			frames[count] = (struct source_frame){};
			name_frame(&frames[count], &scope);
		}
	}
	place_address(&frames[count - 1], unit, address);
	for (i = 0; i < count; i++)
		frames[i].directory = string_of(unit, DW_AT_comp_dir);
	return count;
}

size_t binary_frames(struct binary *binary, struct debug_search *search, u64 address,
		     struct source_frame *frames, size_t capacity)
{
	const struct symbol *symbol = binary_symbol_at(binary, address);
	size_t i, count;

	if (!binary->dwarf)
		binary->dwarf = create_index(binary, search);
	frames[0] = (struct source_frame){};
	count = dwarf_frames(binary->dwarf, address, frames, capacity);
	if (symbol && !frames[0].symbol)
		frames[0].entry = symbol->address;
	/* DWARF gives a static C++ function no scope, and a C library's function an inner name. */
	if (symbol && !is_mangled(frames[0].symbol) &&
	    (!frames[0].symbol || symbol->global || is_mangled(symbol->name)))
		frames[0].symbol = symbol->name;

	for (i = 0; i < count / 2; i++) {
		struct source_frame outer = frames[i];

		frames[i] = frames[count - 1 - i];
		frames[count - 1 - i] = outer;
	}
	return count == 1 && !frames[0].symbol && !frames[0].file ? 0 : count;
}
