// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * libdw finds a unit only through .debug_aranges, which clang and rustc omit,
 * and a function only by searching its whole unit. So both are indexed here.
 */
#include "symbols/lines.h"
#include "symbols/compression.h"
#include "symbols/python/interpreter.h"
#include "symbols/split_dwarf.h"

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

/* A unit in which an address has been looked up. */
struct unit {
	Dwarf_Die die; /* in the binary, so only the skeleton of a split unit */
	Dwarf_Addr split_base; /* the base address of a split unit, or else 0 */
	span_list functions;
};

/* It starts zeroed, but for the first two. */
struct range_cursor {
	Dwarf_Die *die;
	u64 split_base;
	ptrdiff_t next;
	Dwarf_Addr base, start, end;
};

struct dwarf_index {
	Dwarf *dwarf, *shared;
	bool is_borrowed; /* the first of those */
	struct elf_file shared_file; /* what dwz factored out */
	span_list units;
	struct map opened; /* struct unit * by its offset */
	struct split_dwarf split;
};

static int compare_spans(const void *left, const void *right)
{
	const struct span *a = left, *b = right;

	return compare(a->start, b->start);
}

static bool next_range(struct range_cursor *at)
{
	bool is_first = !at->next;

	at->next = dwarf_ranges(at->die, at->next, &at->base, &at->start, &at->end);
	if (at->next <= 0)
		return false;
	/* A list counts from its unit's base address, which libdw takes for 0 in a split unit. */
	if (is_first && at->split_base && !at->base && dwarf_hasattr(at->die, DW_AT_ranges)) {
		at->base = at->split_base;
		at->start += at->base;
		at->end += at->base;
	}
	return true;
}

static void add_spans(span_list *spans, Dwarf_Die *die, u64 split_base)
{
	struct range_cursor range = { .die = die, .split_base = split_base };

	/* The linker leaves discarded code at address 0. */
	while (next_range(&range))
		if (range.start && range.start < range.end)
			vec_push(spans, (struct span){ range.start, range.end, *die });
}

static Dwarf_Die *find_span(span_list *spans, u64 address)
{
	struct span *span = vec_floor(spans, start, address);

	return span && address < span->end ? &span->die : NULL;
}

/* Takes over @unpacker, which is that of @file or NULL. */
static Dwarf *open_dwarf(struct elf_file *file, struct unpacker *unpacker)
{
	if (!file->elf)
		return NULL;
	unpacker_finish(unpacker ?: unpacker_create(file));
	return dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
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
	index->shared = open_dwarf(&index->shared_file, NULL);
	if (index->shared)
		dwarf_setalt(index->dwarf, index->shared);
}

static struct dwarf_index *create_index(struct binary *binary, struct debug_search *search,
					Dwarf *dwarf)
{
	struct dwarf_index *index = zalloc(sizeof(*index));
	Dwarf_CU *unit = NULL;
	Dwarf_Die die;

	index->split = (struct split_dwarf){ .binary = binary, .search = search };
	index->dwarf = dwarf;
	if (!index->dwarf)
		return index;
	attach_shared(index, search);
	while (!dwarf_get_units(index->dwarf, unit, &unit, NULL, NULL, &die, NULL))
		add_spans(&index->units, &die, 0);
	vec_sort(&index->units, compare_spans);
	return index;
}

static void read_dwarf(struct binary *binary, struct debug_search *search)
{
	Dwarf *dwarf = open_dwarf(binary_dwarf_file(binary), binary->unpacker);

	binary->unpacker = NULL;
	binary->dwarf = create_index(binary, search, dwarf);
}

void binary_borrow_dwarf(struct binary *binary, struct debug_search *search, Dwarf *dwarf)
{
	binary->dwarf = create_index(binary, search, dwarf);
	binary->dwarf->is_borrowed = true;
}

void dwarf_index_free(struct dwarf_index *index)
{
	if (!index)
		return;
	map_for_each(entry, &index->opened) {
		struct unit *unit = entry->pointer;

		vec_free(&unit->functions);
		free(unit);
	}
	map_free(&index->opened);
	split_dwarf_free(&index->split);
	vec_free(&index->units);
	if (!index->is_borrowed)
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

static void add_functions(struct unit *unit, Dwarf_Die *parent, unsigned int depth)
{
	Dwarf_Die die;

	if (depth == MAX_NESTING || dwarf_child(parent, &die))
		return;
	do {
		if (dwarf_tag(&die) == DW_TAG_subprogram)
			add_spans(&unit->functions, &die, unit->split_base);
		if (may_hold_functions(dwarf_tag(&die)))
			add_functions(unit, &die, depth + 1);
	} while (!dwarf_siblingof(&die, &die));
}

static struct unit *open_unit(struct dwarf_index *index, Dwarf_Die *die)
{
	struct unit *unit = zalloc(sizeof(*unit));
	Dwarf_Die root;

	unit->die = *die;
	if (split_dwarf_find(&index->split, die, &root))
		dwarf_lowpc(die, &unit->split_base);
	else
		root = *die;
	add_functions(unit, &root, 0);
	vec_sort(&unit->functions, compare_spans);
	return unit;
}

static struct unit *find_unit(struct dwarf_index *index, u64 address)
{
	Dwarf_Die *die = find_span(&index->units, address);
	struct unit *unit;

	if (!die)
		return NULL;
	unit = map_get_pointer(&index->opened, dwarf_dieoffset(die));
	if (!unit) {
		unit = open_unit(index, die);
		map_set_pointer(&index->opened, dwarf_dieoffset(die), unit);
	}
	return unit;
}

static bool has_address(const struct unit *unit, Dwarf_Die *die, u64 address)
{
	struct range_cursor range = { .die = die, .split_base = unit->split_base };

	while (next_range(&range))
		if (range.start <= address && address < range.end)
			return true;
	return false;
}

/* Find the function that is inlined into @scope at @address, within any depth of blocks. */
static bool find_inlined(const struct unit *unit, Dwarf_Die *scope, u64 address, unsigned int depth,
			 Dwarf_Die *found)
{
	Dwarf_Die die;

	if (depth == MAX_NESTING || dwarf_child(scope, &die))
		return false;
	do {
		int tag = dwarf_tag(&die);

		if (tag == DW_TAG_inlined_subroutine && has_address(unit, &die, address)) {
			*found = die;
			return true;
		}
		if (tag == DW_TAG_lexical_block &&
		    find_inlined(unit, &die, address, depth + 1, found))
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

static void place_call(struct source_frame *frame, Dwarf_Die *unit, Dwarf_Die *inlined)
{
	Dwarf_Files *files;

	frame->line = number_of(inlined, DW_AT_call_line);
	if (!dwarf_getsrcfiles(unit, &files, NULL))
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
static size_t name_frames(struct unit *unit, Dwarf_Die function, u64 address,
			  struct source_frame *frames, size_t capacity)
{
	Dwarf_Die inlined;
	size_t count = 1;

	name_frame(&frames[0], &function);
	while (count < capacity && find_inlined(unit, &function, address, 0, &inlined)) {
		place_call(&frames[count - 1], &unit->die, &inlined);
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
	struct unit *unit = find_unit(index, address);
	Dwarf_Die *function;
	size_t i, count = 1;

	frames[0] = (struct source_frame){};
	if (!unit)
		return count;
	function = find_span(&unit->functions, address);
	if (function)
		count = name_frames(unit, *function, address, frames, capacity);
	place_address(&frames[count - 1], &unit->die, address);
	for (i = 0; i < count; i++)
		frames[i].directory = string_of(&unit->die, DW_AT_comp_dir);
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

/* Python's frames take the place of its own, whose lines would take long to read. */
static bool wants_lines(const struct binary *binary)
{
	return !python_layout_of(binary) || !binary->python->is_alone;
}

static bool has_unread_lines(struct binary *binary)
{
	return !binary->dwarf && wants_lines(binary) && binary_dwarf_file(binary)->elf;
}

/* Of what dwz factored out of @file. The link is a name, a zero byte and a build id. */
static u64 shared_dwarf_size(struct elf_file *file, struct debug_search *search)
{
	const Elf_Data *link = section_contents(file, ".gnu_debugaltlink");
	struct elf_file shared = {};
	size_t id_offset;
	struct mt_text id;
	u64 size;

	if (!link)
		return 0;
	id_offset = min(strnlen(link->d_buf, link->d_size) + 1, link->d_size);
	id = (struct mt_text){ (const u8 *)link->d_buf + id_offset, link->d_size - id_offset };
	if (!debug_find_by_id(search, id, &shared))
		return 0;
	size = dwarf_size(&shared);
	elf_file_close(&shared);
	return size;
}

u64 binary_unread_dwarf(struct binary *binary, struct debug_search *search)
{
	struct elf_file *file = binary_dwarf_file(binary);

	if (!has_unread_lines(binary))
		return 0;
	return dwarf_size(file) + shared_dwarf_size(file, search);
}

void binary_prepare_lines(struct binary *binary)
{
	if (binary->unpacker || !has_unread_lines(binary))
		return;
	binary->unpacker = unpacker_create(binary_dwarf_file(binary));
	unpacker_start(binary->unpacker);
}

size_t binary_frames(struct binary *binary, struct debug_search *search, u64 address,
		     struct source_frame *frames, size_t capacity)
{
	const struct symbol *symbol = binary_symbol_at(binary, address);
	size_t count = 1;

	frames[0] = (struct source_frame){};
	if (wants_lines(binary)) {
		if (!binary->dwarf)
			read_dwarf(binary, search);
		count = dwarf_frames(binary->dwarf, address, frames, capacity);
	}
	if (symbol)
		name_by_symbol(&frames[0], symbol);
	if (count == 1 && !frames[0].symbol && !frames[0].file)
		return 0;
	reverse_frames(frames, count);
	return count;
}

Dwarf_Die *binary_function_entry(struct binary *binary, struct debug_search *search, u64 address)
{
	struct unit *unit;

	if (has_unread_lines(binary))
		read_dwarf(binary, search);
	unit = binary->dwarf ? find_unit(binary->dwarf, address) : NULL;
	return unit ? find_span(&unit->functions, address) : NULL;
}
