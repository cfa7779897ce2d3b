// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * libdw opens a .dwo only where the compiler left it, and reads no package before 0.191. So each
 * unit is given to it as a view: an ELF descriptor whose sections point at that unit's bytes.
 */
#include "symbols/split_dwarf.h"
#include "base/byte_reader.h"
#include "symbols/compression.h"
#include "symbols/dwarf_package.h"

#include <dwarf.h>

enum part { INFO, ABBREV, STR_OFFSETS, RNGLISTS, STR, ADDR, RANGES, NR_PARTS };

#define MAX_NAME_BYTES 32

/* As a whole, this is the view's table of section names, which must begin with an empty one. */
static const struct {
	char none[1];
	char of[NR_PARTS][MAX_NAME_BYTES];
} part_names = { .of = {
			 [INFO] = ".debug_info.dwo",
			 [ABBREV] = ".debug_abbrev.dwo",
			 [STR_OFFSETS] = ".debug_str_offsets.dwo",
			 [RNGLISTS] = ".debug_rnglists.dwo",
			 [STR] = ".debug_str.dwo",
			 [ADDR] = ".debug_addr.dwo",
			 [RANGES] = ".debug_ranges.dwo",
		 } };

/* The parts that a package divides among its units. They share the strings. */
static const enum package_column part_columns[] = {
	[INFO] = PACKAGE_INFO,
	[ABBREV] = PACKAGE_ABBREV,
	[STR_OFFSETS] = PACKAGE_STR_OFFSETS,
	[RNGLISTS] = PACKAGE_RNGLISTS,
};

/* A search for one unit. */
struct query {
	struct split_dwarf *split;
	u64 id;
	struct byte_reader parts[NR_PARTS];
	Dwarf_Die *found;
};

static struct byte_reader bytes_of(struct elf_file *file, const char *name)
{
	const Elf_Data *data = section_contents(file, name);

	if (!data)
		return (struct byte_reader){};
	return (struct byte_reader){ data->d_buf, (const u8 *)data->d_buf + data->d_size };
}

/* As much of it as lies within @bytes. */
static struct byte_reader slice(struct byte_reader bytes, u64 offset, u64 size)
{
	if (offset >= bytes_left(&bytes))
		return (struct byte_reader){};
	bytes.at += offset;
	bytes.end = bytes.at + min(size, bytes_left(&bytes));
	return bytes;
}

/* Returns its index, or 0. */
static size_t add_section(Elf *elf, u32 type, const char *name, struct byte_reader bytes)
{
	Elf_Scn *section = elf_newscn(elf);
	Elf_Data *data = elf_newdata(section);
	GElf_Shdr header = {
		.sh_name = name - part_names.none,
		.sh_type = type,
		.sh_size = bytes_left(&bytes),
	};

	if (!data || !gelf_update_shdr(section, &header))
		return 0;
	data->d_buf = (void *)bytes.at;
	data->d_size = bytes_left(&bytes);
	return elf_ndxscn(section);
}

static bool fill_view(Elf *view, const struct elf_file *file, const struct byte_reader *parts)
{
	struct byte_reader names = { (const u8 *)&part_names, (const u8 *)(&part_names + 1) };
	GElf_Ehdr header;
	enum part part;

	if (!gelf_getehdr(file->elf, &header) || !gelf_newehdr(view, gelf_getclass(file->elf)))
		return false;
	header.e_shstrndx = add_section(view, SHT_STRTAB, part_names.none, names);
	for (part = 0; part < NR_PARTS; part++)
		if (bytes_left(&parts[part]))
			add_section(view, SHT_PROGBITS, part_names.of[part], parts[part]);
	return gelf_update_ehdr(view, &header);
}

static void close_view(struct split_view *view)
{
	dwarf_end(view->dwarf);
	elf_end(view->elf);
	elf_file_close(&view->dwo);
}

/* The id is a hash of the unit, so one from another build is never taken. */
static bool find_unit(Dwarf *dwarf, u64 wanted, Dwarf_Die *found)
{
	Dwarf_CU *unit = NULL;
	uint64_t id;
	u8 type;

	while (!dwarf_get_units(dwarf, unit, &unit, NULL, &type, found, NULL))
		if (type == DW_UT_split_compile &&
		    !dwarf_cu_info(unit, NULL, NULL, NULL, NULL, &id, NULL, NULL) && id == wanted)
			return true;
	return false;
}

/* If the query's parts hold its unit, keep a view of them and return it. */
static struct split_view *try_parts(struct query *query, const struct elf_file *file)
{
	/* libelf wants a descriptor, but writes nothing until elf_update(). */
	struct split_view view = { .elf = elf_begin(file->fd, ELF_C_WRITE, NULL) };
	__auto_type views = &query->split->views;

	if (view.elf && fill_view(view.elf, file, query->parts))
		view.dwarf = dwarf_begin_elf(view.elf, DWARF_C_READ, NULL);
	if (!view.dwarf || !find_unit(view.dwarf, query->id, query->found)) {
		close_view(&view);
		return NULL;
	}
	vec_push(views, view);
	return &views->at[views->count - 1];
}

static void take_sections(struct query *query, struct elf_file *file)
{
	enum part part;

	for (part = 0; part <= STR; part++)
		query->parts[part] = bytes_of(file, part_names.of[part]);
}

static bool try_package(struct query *query, struct elf_file *package)
{
	struct contribution row[NR_PACKAGE_COLUMNS];
	size_t part;

	if (!package_find_unit(bytes_of(package, ".debug_cu_index"), query->id, row))
		return false;
	take_sections(query, package);
	for (part = 0; part < ARRAY_SIZE(part_columns); part++) {
		const struct contribution *own = &row[part_columns[part]];

		query->parts[part] = slice(query->parts[part], own->offset, own->size);
	}
	return try_parts(query, package);
}

/* The binary's own file system comes first, if it is still there. */
static bool open_in_root(struct elf_file *file, const struct binary *binary, const char *path)
{
	autofree char *in_root = format("%s/%s", binary->root ?: "", path);

	return elf_file_open(file, in_root) || elf_file_open(file, path);
}

static void open_packages(struct split_dwarf *split)
{
	autofree char *beside = format("%s.dwp", split->binary->path);
	struct elf_file file;

	split->has_opened_packages = true;
	if (open_in_root(&file, split->binary, beside))
		vec_push(&split->packages, file);
	debug_search_index(split->search);
	vec_for_each(path, &split->search->packages)
		if (elf_file_open(&file, *path))
			vec_push(&split->packages, file);
}

static bool try_packages(struct query *query)
{
	if (!query->split->has_opened_packages)
		open_packages(query->split);
	vec_for_each(package, &query->split->packages)
		if (try_package(query, package))
			return true;
	return false;
}

static bool try_dwo(struct query *query, const char *path)
{
	struct split_view *view;
	struct elf_file file;

	if (!open_in_root(&file, query->split->binary, path))
		return false;
	take_sections(query, &file);
	view = try_parts(query, &file);
	if (!view) {
		elf_file_close(&file);
		return false;
	}
	/* A large program has more units than the reader may have descriptors. */
	elf_file_drop_descriptor(&file);
	view->dwo = file;
	return true;
}

static bool try_dwo_in(struct query *query, const char *directory, const char *name)
{
	autofree char *path = format("%s/%s", name[0] == '/' ? "" : directory, name);

	return try_dwo(query, path);
}

/* Where it was compiled, beside the binary, and in the user's directories. */
static bool try_dwo_files(struct query *query, const char *compiled_in, const char *name)
{
	const char *binary = query->split->binary->path;
	autofree char *beside = must(strndup(binary, base_name(binary) - binary));

	if (try_dwo_in(query, compiled_in ?: beside, name) || try_dwo_in(query, beside, name) ||
	    try_dwo_in(query, beside, base_name(name)))
		return true;
	vec_for_each(path, &query->split->search->dwo_files)
		if (!strcmp(base_name(*path), base_name(name)) && try_dwo(query, *path))
			return true;
	return false;
}

static const char *string_of(Dwarf_Die *die, unsigned int name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr(die, name, &attribute));
}

static u64 offset_of(Dwarf_Die *die, unsigned int name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word offset;

	return dwarf_formudata(dwarf_attr(die, name, &attribute), &offset) ? 0 : offset;
}

/* Addresses need relocating, so they stay in the binary. Before DWARF 5, ranges do too. */
static void take_skeleton_parts(struct query *query, Dwarf_Die *skeleton)
{
	struct elf_file *file = binary_dwarf_file(query->split->binary);
	u64 addresses = offset_of(skeleton, DW_AT_addr_base) ?:
				offset_of(skeleton, DW_AT_GNU_addr_base);
	u64 ranges = offset_of(skeleton, DW_AT_GNU_ranges_base);

	query->parts[ADDR] = slice(bytes_of(file, ".debug_addr"), addresses, UINT64_MAX);
	query->parts[RANGES] = slice(bytes_of(file, ".debug_ranges"), ranges, UINT64_MAX);
}

bool split_dwarf_find(struct split_dwarf *split, Dwarf_Die *skeleton, Dwarf_Die *unit)
{
	const char *name = string_of(skeleton, DW_AT_dwo_name) ?:
				   string_of(skeleton, DW_AT_GNU_dwo_name);
	struct query query = { .split = split, .found = unit };
	uint64_t id;

	if (!name || dwarf_cu_info(skeleton->cu, NULL, NULL, NULL, NULL, &id, NULL, NULL))
		return false;
	query.id = id;
	take_skeleton_parts(&query, skeleton);
	return try_packages(&query) ||
	       try_dwo_files(&query, string_of(skeleton, DW_AT_comp_dir), name);
}

void split_dwarf_free(struct split_dwarf *split)
{
	vec_for_each(view, &split->views)
		close_view(view);
	vec_for_each(package, &split->packages)
		elf_file_close(package);
	vec_free(&split->views);
	vec_free(&split->packages);
}
