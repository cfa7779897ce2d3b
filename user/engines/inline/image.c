// SPDX-License-Identifier: GPL-2.0-or-later
#include "engines/inline/image.h"
#include "base/map.h"
#include "engines/agent/segments.h"

#include <errno.h>
#include <fcntl.h>
#include <memtrace/moved.h>
#include <unistd.h>

#define CHANNEL_NAME "memtrace-channel"
#define MEMORY_FILE "/" MT_MEMORY_FILE

EMBED(own_image, "build/" MT_IMAGE_NAME ".so");

/* The embedded bytes have no alignment. */
#define READ_AT(type, offset)                                        \
	({                                                           \
		type item_;                                          \
		memcpy(&item_, own_image + (offset), sizeof(item_)); \
		item_;                                               \
	})

static Elf64_Phdr segment_at(size_t index)
{
	Elf64_Ehdr header = READ_AT(Elf64_Ehdr, 0);

	return READ_AT(Elf64_Phdr, header.e_phoff + index * sizeof(Elf64_Phdr));
}

/* The image has one. */
static Elf64_Phdr writable_segment(void)
{
	size_t i = 0;

	while (segment_at(i).p_type != PT_LOAD || !(segment_at(i).p_flags & PF_W))
		i++;
	return segment_at(i);
}

static u64 find_clock(void)
{
	struct binary *vdso = binary_create_vdso();
	u64 offset = 0;

	binary_read_symbols(vdso);
	vec_for_each(symbol, &vdso->symbols)
		if (!strcmp(symbol->name, MT_VDSO_CLOCK))
			binary_offset(vdso, symbol->address, &offset);
	binary_free(vdso);
	return offset;
}

static void lay_out(struct image *image)
{
	Elf64_Phdr writable = writable_segment();
	size_t i;

	for (i = 0; i < READ_AT(Elf64_Ehdr, 0).e_phnum; i++)
		if (segment_at(i).p_type == PT_LOAD && !(segment_at(i).p_flags & PF_W))
			vec_push(&image->constant_segments, segment_at(i));
	image->variables = writable.p_vaddr & ~(PAGE_BYTES - 1);
	image->size = page_round_up(writable.p_vaddr + writable.p_memsz);
	image->area_offset = page_round_up(own_image_end - own_image);
	image->variables_offset = image->area_offset + AREA_BYTES;
}

int image_create(struct image *image)
{
	ssize_t size = own_image_end - own_image;
	u64 release = hash_bytes(own_image, size);
	autofree char *name = format(MT_IMAGE_NAME "-%016llx", release);

	lay_out(image);
	image->clock_offset = find_clock();
	image->path = format(MEMORY_FILE "%s (deleted)", name);
	image->channel_name = format(CHANNEL_NAME "-%016llx", release);
	image->channel_path = format(MEMORY_FILE "%s (deleted)", image->channel_name);
	image->fd = create_memory_file(name);
	if (image->fd < 0 || write(image->fd, own_image, size) != size ||
	    ftruncate(image->fd, (off_t)(image->variables_offset + image->size)) ||
	    seal_memory_file(image->fd, true))
		return fail("cannot make a file in memory for the agent: %s", strerror(errno));
	return 0;
}

/* It has no imports, so each relocation only adds the base. */
static void relocate(struct placed_image *placed, const Elf64_Shdr *section)
{
	size_t offset;

	for (offset = 0; offset < section->sh_size; offset += sizeof(Elf64_Rela)) {
		Elf64_Rela relocation = READ_AT(Elf64_Rela, section->sh_offset + offset);
		u64 word = placed->base + relocation.r_addend;
		u64 place = placed->base + relocation.r_offset;

		if (ELF64_R_TYPE(relocation.r_info))
			memcpy(placed->bytes + (place - placed->address), &word, sizeof(word));
	}
}

struct placed_image image_place(u64 base)
{
	Elf64_Phdr writable = writable_segment();
	Elf64_Ehdr header = READ_AT(Elf64_Ehdr, 0);
	struct placed_image placed = { base, base + writable.p_vaddr };
	size_t i;

	placed.size = writable.p_filesz;
	placed.bytes = memcpy(zalloc(placed.size), own_image + writable.p_offset, placed.size);
	for (i = 0; i < header.e_shnum; i++) {
		Elf64_Shdr section = READ_AT(Elf64_Shdr, header.e_shoff + i * sizeof(section));

		if (section.sh_type == SHT_RELA)
			relocate(&placed, &section);
	}
	memcpy(&placed.index, &placed.bytes[header.e_entry - writable.p_vaddr],
	       sizeof(placed.index));
	return placed;
}

struct binary *image_binary(const struct image *image)
{
	struct elf_file file = {};

	elf_file_from_fd(&file, fcntl(image->fd, F_DUPFD_CLOEXEC, 0));
	return binary_create(MT_IMAGE_NAME ".so", file);
}

bool is_image_path(const char *path)
{
	return starts_with(path, MEMORY_FILE MT_IMAGE_NAME) || starts_with(path, MT_IMAGE_NAME);
}

bool is_channel_path(const char *path)
{
	return starts_with(path, MEMORY_FILE CHANNEL_NAME);
}
