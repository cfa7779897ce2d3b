// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/mini_debug_info.h"
#include "base/optional.h"
#include "symbols/compression.h"

#if HAVE_LZMA
#include <lzma.h>

/* A file chooses its own sizes, so these bound what a small one can make the reader allocate. */
#define MAX_MINI_BYTES (256UL << 20)
#define MAX_XZ_MEMORY (256UL << 20)
/* Symbol tables shrink to about a fifth. */
#define USUAL_XZ_RATIO 8

/* Returns a buffer and sets @size, or returns NULL. The size is not known beforehand. */
static void *decompress_xz(const Elf_Data *packed, size_t *size)
{
	lzma_stream stream = { .next_in = packed->d_buf, .avail_in = packed->d_size };
	lzma_ret status = lzma_stream_decoder(&stream, MAX_XZ_MEMORY, 0);
	size_t capacity = 0;
	u8 *bytes = NULL;

	while (status == LZMA_OK && !stream.avail_out && capacity < MAX_MINI_BYTES) {
		capacity = max(2 * capacity, USUAL_XZ_RATIO * packed->d_size + BUFSIZ);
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
#else
static void *decompress_xz(const Elf_Data *packed __attribute__((unused)), size_t *size)
{
	note_absence(LIBRARY_LZMA);
	*size = 0;
	return NULL;
}
#endif

bool open_mini_debug_info(struct elf_file *file, struct elf_file *mini)
{
	const Elf_Data *packed = section_contents(file, ".gnu_debugdata");
	size_t size = 0;
	void *image = packed ? decompress_xz(packed, &size) : NULL;

	return image && elf_file_from_memory(mini, image, size);
}
