// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/compression.h"

#include <zstd.h>

/* ELFCOMPRESS_ZSTD, which glibc's elf.h has from 2.37 on. */
#define COMPRESSED_WITH_ZSTD 2
/* For elf_compress(). */
#define DECOMPRESS 0

/* A file chooses its own sizes, so this bounds what a small one can make the reader allocate. */
#define MAX_ZSTD_RATIO 4096

static bool is_zstd(Elf_Scn *section, GElf_Chdr *compression)
{
	return gelf_getchdr(section, compression) && compression->ch_type == COMPRESSED_WITH_ZSTD;
}

/* Returns a buffer of @size bytes, or NULL. */
static void *decompress_zstd(const void *packed, size_t packed_size, size_t size)
{
	void *bytes;

	if (!size || size / MAX_ZSTD_RATIO > packed_size)
		return NULL;
	bytes = malloc(size);
	if (bytes && ZSTD_decompress(bytes, size, packed, packed_size) == size)
		return bytes;
	free(bytes);
	return NULL;
}

/* libelf knows zstd only from 0.189 on. This leaves the section as its elf_compress() would. */
static bool replace_zstd_section(struct elf_file *file, Elf_Scn *section, size_t size)
{
	size_t skipped = gelf_fsize(file->elf, ELF_T_CHDR, 1, EV_CURRENT);
	Elf_Data *data = elf_getdata(section, NULL);
	GElf_Shdr header;
	void *bytes;

	if (!data || data->d_size < skipped || !gelf_getshdr(section, &header))
		return false;
	bytes = decompress_zstd((const u8 *)data->d_buf + skipped, data->d_size - skipped, size);
	if (!bytes)
		return false;
	vec_push(&file->buffers, bytes);
	data->d_buf = bytes;
	data->d_size = size;
	data->d_type = ELF_T_BYTE;
	header.sh_flags &= ~(GElf_Xword)SHF_COMPRESSED;
	header.sh_size = size;
	return gelf_update_shdr(section, &header);
}

static bool decompress_section(struct elf_file *file, Elf_Scn *section)
{
	GElf_Chdr compression;
	GElf_Shdr header;

	if (!gelf_getshdr(section, &header))
		return false;
	if (!(header.sh_flags & SHF_COMPRESSED))
		return true;
	if (is_zstd(section, &compression))
		return replace_zstd_section(file, section, compression.ch_size);
	return elf_compress(section, DECOMPRESS, 0) >= 0;
}

/* The older GNU format renames .debug_info to .zdebug_info, and sets no flag. */
static Elf_Scn *gnu_compressed_section(const struct elf_file *file, const char *name)
{
	autofree char *renamed = format(".z%s", name + strlen("."));
	Elf_Scn *section = elf_file_section(file, renamed);

	/* This fails, and does no harm, if it has been done before. */
	if (section)
		elf_compress_gnu(section, DECOMPRESS, 0);
	return section;
}

Elf_Data *section_contents(struct elf_file *file, const char *name)
{
	Elf_Scn *section = elf_file_section(file, name) ?: gnu_compressed_section(file, name);
	Elf_Data *data;

	if (!section || !decompress_section(file, section))
		return NULL;
	data = elf_getdata(section, NULL);
	return data && data->d_buf ? data : NULL;
}

void decompress_zstd_sections(struct elf_file *file)
{
	GElf_Chdr compression;
	Elf_Scn *section;

	for (section = elf_nextscn(file->elf, NULL); section;
	     section = elf_nextscn(file->elf, section))
		if (is_zstd(section, &compression))
			replace_zstd_section(file, section, compression.ch_size);
}
