// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/compression.h"

#include <lzma.h>
#include <zstd.h>

/* ELFCOMPRESS_ZSTD, which glibc's elf.h has from 2.37 on. */
#define COMPRESSED_WITH_ZSTD 2
/* For elf_compress(). */
#define DECOMPRESS 0

/* A file chooses its own sizes, so these bound what a small one can make the reader allocate. */
#define MAX_ZSTD_RATIO 4096
#define MAX_MINI_BYTES (256UL << 20)
#define MAX_XZ_MEMORY (256UL << 20)
/* Symbol tables shrink to about a fifth. */
#define USUAL_XZ_RATIO 8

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

/* Returns a buffer and sets @size, or returns NULL. The size is not known beforehand. */
static void *decompress_xz(const Elf_Data *packed, size_t *size)
{
	lzma_stream stream = { .next_in = packed->d_buf, .avail_in = packed->d_size };
	lzma_ret status = lzma_stream_decoder(&stream, MAX_XZ_MEMORY, 0);
	size_t capacity = 0;
	u8 *bytes = NULL;

	while (status == LZMA_OK && !stream.avail_out && capacity < MAX_MINI_BYTES) {
		capacity = max(2 * capacity, USUAL_XZ_RATIO * packed->d_size + PAGE_BYTES);
		capacity = min(capacity, MAX_MINI_BYTES);
		bytes = must(realloc(bytes, capacity));
		stream.next_out = bytes + stream.total_out;
		stream.avail_out = capacity - stream.total_out;
		status = lzma_code(&stream, LZMA_FINISH);
	}
	*size = stream.total_out;
	lzma_end(&stream);
	if (status == LZMA_STREAM_END)
		return bytes;
	free(bytes);
	return NULL;
}

bool open_mini_debug_info(struct elf_file *file, struct elf_file *mini)
{
	const Elf_Data *packed = section_contents(file, ".gnu_debugdata");
	size_t size = 0;
	void *image = packed ? decompress_xz(packed, &size) : NULL;

	return image && elf_file_from_memory(mini, image, size);
}
