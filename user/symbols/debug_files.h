/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finding a binary's separate debug file. One that does not match is never used. */
#ifndef SYMBOLS_DEBUG_FILES_H
#define SYMBOLS_DEBUG_FILES_H

#include "base/map.h"
#include "symbols/binary.h"

/* What an ELF file has to name addresses with, from least to most. */
enum debug_content {
	NO_FILE,
	STRIPPED,
	SYMBOLS_ONLY,
	DWARF_ONLY,
	DWARF_AND_SYMBOLS,
};

/* The best file that was found with one build id. */
struct debug_candidate {
	char *path;
	enum debug_content content;
};

struct debug_search {
	VEC(char *) directories; /* searched whole, by build id */
	bool use_debuginfod;
	/* What the directories hold; filled at first need. */
	bool indexed;
	struct intern build_ids;
	VEC(struct debug_candidate) candidates; /* by the number that @build_ids gives */
	VEC(char *) dwo_files, packages; /* split DWARF, which has no build ids */
};

/* Look through the directories, unless that has been done. */
void debug_search_index(struct debug_search *search);
bool debug_find_by_id(struct debug_search *search, struct mt_text build_id, struct elf_file *found);
/* Set binary->debug and binary->root. @root is "" or where the binary's own file system can be seen. */
void debug_find(struct debug_search *search, struct binary *binary, const char *root);
void debug_search_free(struct debug_search *search);

#endif
