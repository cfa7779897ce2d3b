// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/debug_files.h"

#include <dlfcn.h>
#include <elfutils/libdwelf.h>
#include <fts.h>
#include <zlib.h>

#define SYSTEM_DIRECTORY "/usr/lib/debug"

/* Close @file unless it @matches. Each try_*() below leaves it open only if it returns true. */
static bool keep_if(struct elf_file *file, bool matches)
{
	if (!matches)
		elf_file_close(file);
	return matches;
}

static bool has_id(const struct elf_file *file, struct mt_text id)
{
	return id.size && texts_equal(file->build_id, id);
}

static bool try_path(struct elf_file *file, const char *path, struct mt_text id)
{
	if (!elf_file_open(file, path))
		return false;
	return keep_if(file, has_id(file, id));
}

/* The first two digits of the id name a directory, and the rest the file. */
static bool try_id_tree(struct elf_file *file, const char *root, struct mt_text id)
{
	autofree char *hex = NULL, *path = NULL;

	if (!id.size)
		return false;
	hex = hex_string(id);
	path = format("%s" SYSTEM_DIRECTORY "/.build-id/%.2s/%s.debug", root, hex, hex + 2);
	return try_path(file, path, id);
}

static enum debug_content content_of(const struct elf_file *file)
{
	bool has_symbols = elf_file_section(file, ".symtab") ||
			   elf_file_section(file, ".gnu_debugdata");

	if (elf_file_has_dwarf(file))
		return has_symbols ? DWARF_AND_SYMBOLS : DWARF_ONLY;
	return has_symbols ? SYMBOLS_ONLY : STRIPPED;
}

static struct debug_candidate *candidate_for(struct debug_search *search, struct mt_text id)
{
	u32 number = intern(&search->build_ids, id.data, id.size, NULL);

	return vec_reach(&search->candidates, number);
}

/* A directory may hold the stripped binary beside its debug file, with the same build id. */
static void index_file(struct debug_search *search, const char *path)
{
	struct debug_candidate *best;
	enum debug_content content;
	struct elf_file file;

	if (!elf_file_open(&file, path))
		return;
	if (elf_file_section(&file, ".debug_cu_index"))
		vec_push(&search->packages, must(strdup(path)));
	else if (!file.build_id.size && strstr(base_name(path), ".dwo"))
		vec_push(&search->dwo_files, must(strdup(path)));
	best = candidate_for(search, file.build_id);
	content = content_of(&file);
	if (content > best->content) {
		free(best->path);
		best->path = must(strdup(path));
		best->content = content;
	}
	elf_file_close(&file);
}

static void index_directory(struct debug_search *search, char *directory)
{
	char *roots[] = { directory, NULL };
	FTS *walk = must(fts_open(roots, FTS_COMFOLLOW | FTS_PHYSICAL | FTS_NOCHDIR, NULL));
	FTSENT *entry;

	for (entry = fts_read(walk); entry; entry = fts_read(walk))
		if (entry->fts_info == FTS_F || entry->fts_info == FTS_SL)
			index_file(search, entry->fts_path);
	fts_close(walk);
}

void debug_search_index(struct debug_search *search)
{
	if (search->indexed)
		return;
	search->indexed = true;
	vec_for_each(directory, &search->directories)
		index_directory(search, *directory);
}

static bool try_directories(struct debug_search *search, struct mt_text id, struct elf_file *file)
{
	const char *path;

	debug_search_index(search);
	path = candidate_for(search, id)->path;
	return path && try_path(file, path, id);
}

/* libdebuginfod's interface, declared here because elfutils has its header only from 0.178. */
void *debuginfod_begin(void);
int debuginfod_find_debuginfo(void *client, const void *build_id, int id_size, char **path);
void debuginfod_end(void *client);

/* A function of a library that dlopen() has loaded, with the type that it is declared with. */
#define LOADED(library, function) ((__typeof__(&(function)))dlsym(library, #function))

/* The library brings in a web client, so it is loaded only when asked for. */
static bool try_debuginfod(struct debug_search *search, struct mt_text id, struct elf_file *file)
{
	void *library = dlopen("libdebuginfod.so.1", RTLD_LAZY);
	void *client = library ? LOADED(library, debuginfod_begin)() : NULL;
	int fd;

	if (!client) {
		say("warning: cannot use debuginfod without libdebuginfod.so.1; install libdebuginfod1 or elfutils-debuginfod-client");
		search->use_debuginfod = false;
		return false;
	}
	fd = LOADED(library, debuginfod_find_debuginfo)(client, id.data, (int)id.size, NULL);
	LOADED(library, debuginfod_end)(client);
	if (fd < 0 || !elf_file_from_fd(file, fd))
		return false;
	return keep_if(file, has_id(file, id));
}

/* The user's directories come first if they have DWARF, and last if they have less. */
bool debug_find_by_id(struct debug_search *search, struct mt_text build_id, struct elf_file *found)
{
	if (!build_id.size)
		return false;
	if (try_directories(search, build_id, found) &&
	    keep_if(found, content_of(found) >= DWARF_ONLY))
		return true;
	if (try_id_tree(found, "", build_id))
		return true;
	if (search->use_debuginfod && try_debuginfod(search, build_id, found))
		return true;
	return try_directories(search, build_id, found);
}

static bool has_checksum(const struct elf_file *file, u32 checksum)
{
	size_t size;
	const char *bytes = elf_rawfile(file->elf, &size);

	return bytes && crc32_z(0, (const u8 *)bytes, size) == checksum;
}

/* A link may lead back to the stripped binary itself, whose build id matches too. */
static bool is_linked_file(const struct elf_file *file, const struct binary *binary, u32 checksum)
{
	if (content_of(file) == STRIPPED)
		return false;
	if (binary->file.build_id.size)
		return has_id(file, binary->file.build_id);
	return has_checksum(file, checksum);
}

/* Look where GDB does for the file that .gnu_debuglink names. */
static bool try_debug_link(struct binary *binary, const char *root)
{
	/* What goes around the binary's own directory. */
	static const struct {
		const char *before, *after;
	} places[] = {
		{ .before = "", .after = "" },
		{ .before = "", .after = ".debug/" },
		{ .before = SYSTEM_DIRECTORY, .after = "" },
	};
	int directory_length = (int)(base_name(binary->path) - binary->path);
	struct elf_file *file = &binary->debug;
	GElf_Word checksum;
	const char *name = dwelf_elf_gnu_debuglink(binary->file.elf, &checksum);
	size_t i;

	if (!name)
		return false;
	for (i = 0; i < ARRAY_SIZE(places); i++) {
		autofree char *path = format("%s%s%.*s%s%s", root, places[i].before,
					     directory_length, binary->path, places[i].after,
					     base_name(name));

		if (!elf_file_open(file, path))
			continue;
		if (keep_if(file, is_linked_file(file, binary, checksum)))
			return true;
	}
	return false;
}

void debug_find(struct debug_search *search, struct binary *binary, const char *root)
{
	binary->root = must(strdup(root));
	if (!binary->file.elf || elf_file_has_dwarf(&binary->file))
		return;
	if (debug_find_by_id(search, binary->file.build_id, &binary->debug))
		return;
	if (try_id_tree(&binary->debug, root, binary->file.build_id))
		return;
	if (try_debug_link(binary, root))
		return;
	try_debug_link(binary, "");
}

void debug_search_free(struct debug_search *search)
{
	vec_for_each(candidate, &search->candidates)
		free(candidate->path);
	vec_for_each(path, &search->dwo_files)
		free(*path);
	vec_for_each(path, &search->packages)
		free(*path);
	vec_free(&search->candidates);
	vec_free(&search->dwo_files);
	vec_free(&search->packages);
	vec_free(&search->directories);
	intern_free(&search->build_ids);
}
