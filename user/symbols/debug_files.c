// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/debug_files.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <elfutils/libdwelf.h>
#include <fts.h>
#include <zlib.h>

#define SYSTEM_DIRECTORY "/usr/lib/debug"

static bool keep_if(struct elf_file *file, bool matches)
{
	if (!matches)
		elf_file_close(file);
	return matches;
}

static bool has_id(const struct elf_file *file, struct mt_text id)
{
	return id.size && file->build_id.size == id.size &&
	       !memcmp(file->build_id.data, id.data, id.size);
}

/* Frees @path. */
static bool try_path(struct elf_file *file, char *path, struct mt_text id)
{
	bool opened = elf_file_open(file, path);

	free(path);
	return opened && keep_if(file, has_id(file, id));
}

static bool try_id_tree(struct elf_file *file, const char *root, struct mt_text id)
{
	autofree char *hex = hex_string(id);

	return id.size && try_path(file,
				   format("%s" SYSTEM_DIRECTORY "/.build-id/%.2s/%s.debug", root,
					  hex, hex + 2),
				   id);
}

/* A directory may hold the stripped binary beside its debug file. */
static int worth_of(const struct elf_file *file)
{
	return 1 + 2 * !!elf_file_section(file, ".debug_info") +
	       !!elf_file_section(file, ".symtab");
}

static void index_file(struct debug_search *search, const char *path)
{
	struct debug_candidate *best;
	struct elf_file file;

	if (!elf_file_open(&file, path))
		return;
	best = vec_reach(&search->candidates,
			 intern(&search->build_ids, file.build_id.data, file.build_id.size, NULL));
	if (worth_of(&file) > best->worth) {
		free(best->path);
		*best = (struct debug_candidate){ must(strdup(path)), worth_of(&file) };
	}
	elf_file_close(&file);
}

static void index_directory(struct debug_search *search, char *directory)
{
	FTS *walk = fts_open((char *[]){ directory, NULL },
			     FTS_COMFOLLOW | FTS_PHYSICAL | FTS_NOCHDIR, NULL);
	FTSENT *entry;

	while ((entry = fts_read(must(walk))))
		if (entry->fts_info == FTS_F || entry->fts_info == FTS_SL)
			index_file(search, entry->fts_path);
	fts_close(walk);
}

static bool try_directories(struct debug_search *search, struct mt_text id, struct elf_file *file)
{
	const char *path;

	if (!search->indexed)
		vec_for_each(directory, &search->directories)
			index_directory(search, *directory);
	search->indexed = true;
	path = vec_reach(&search->candidates, intern(&search->build_ids, id.data, id.size, NULL))
		       ->path;
	return path && try_path(file, must(strdup(path)), id);
}

/* The library brings in a web client, so it is loaded only when asked for. */
static bool try_debuginfod(struct debug_search *search, struct mt_text id, struct elf_file *file)
{
	void *library = dlopen("libdebuginfod.so.1", RTLD_LAZY);
	debuginfod_client *client;
	int fd;

#define CALL(function, ...) ((__typeof__(&(function)))dlsym(library, #function))(__VA_ARGS__)
	client = library ? CALL(debuginfod_begin) : NULL;
	if (!client) {
		say("warning: cannot use debuginfod without libdebuginfod.so.1; install libdebuginfod1");
		search->use_debuginfod = false;
		return false;
	}
	fd = CALL(debuginfod_find_debuginfo, client, id.data, (int)id.size, NULL);
	CALL(debuginfod_end, client);
#undef CALL
	return fd >= 0 && elf_file_from_fd(file, fd) && keep_if(file, has_id(file, id));
}

bool debug_find_by_id(struct debug_search *search, struct mt_text build_id, struct elf_file *found)
{
	if (!build_id.size)
		return false;
	if (try_directories(search, build_id, found) && keep_if(found, worth_of(found) > 2))
		return true;
	return try_id_tree(found, "", build_id) ||
	       (search->use_debuginfod && try_debuginfod(search, build_id, found)) ||
	       try_directories(search, build_id, found);
}

static bool has_checksum(const struct elf_file *file, u32 checksum)
{
	size_t size;
	const char *bytes = elf_rawfile(file->elf, &size);

	return bytes && crc32_z(0, (const u8 *)bytes, size) == checksum;
}

static bool try_debug_link(struct binary *binary, const char *root)
{
	static const char *const places[][2] = { { "", "" },
						 { "", ".debug/" },
						 { SYSTEM_DIRECTORY, "" } };
	int directory = (int)(base_name(binary->path) - binary->path);
	struct mt_text id = binary->file.build_id;
	struct elf_file *file = &binary->debug;
	GElf_Word checksum;
	const char *name = dwelf_elf_gnu_debuglink(binary->file.elf, &checksum);
	size_t i;

	for (i = 0; name && i < ARRAY_SIZE(places); i++) {
		autofree char *path = format("%s%s%.*s%s%s", root, places[i][0], directory,
					     binary->path, places[i][1], base_name(name));

		if (elf_file_open(file, path) &&
		    keep_if(file, worth_of(file) > 1 && (id.size ? has_id(file, id) :
								   has_checksum(file, checksum))))
			return true;
	}
	return false;
}

void debug_find(struct debug_search *search, struct binary *binary, const char *root)
{
	if (!binary->file.elf || elf_file_section(&binary->file, ".debug_info") ||
	    debug_find_by_id(search, binary->file.build_id, &binary->debug) ||
	    try_id_tree(&binary->debug, root, binary->file.build_id) ||
	    try_debug_link(binary, root))
		return;
	try_debug_link(binary, "");
}

void debug_search_free(struct debug_search *search)
{
	vec_for_each(candidate, &search->candidates)
		free(candidate->path);
	vec_free(&search->candidates);
	vec_free(&search->directories);
	intern_free(&search->build_ids);
}
