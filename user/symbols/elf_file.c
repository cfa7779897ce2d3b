// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/elf_file.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_BUILD_ID_BYTES 64
#define NO_FD (-1)

static bool map_zeros_at(void *address)
{
	char *page = (char *)address - (uintptr_t)address % PAGE_BYTES;

	return mmap(page, PAGE_BYTES, PROT_READ | PROT_WRITE,
		    MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, NO_FD, 0) != MAP_FAILED;
}

/* A mapped file was truncated, as cp does to its target. Read zeros there and carry on. */
static void on_bus_error(int number, siginfo_t *info, void *context __attribute__((unused)))
{
	if (info->si_code != BUS_ADRERR || !map_zeros_at(info->si_addr))
		signal(number, SIG_DFL);
}

static void prepare_libelf(void)
{
	const struct sigaction action = { .sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO };
	static bool prepared;

	if (prepared)
		return;
	prepared = true;
	elf_version(EV_CURRENT);
	sigaction(SIGBUS, &action, NULL);
}

/* Takes over @fd and @elf, which may be NULL. */
static bool adopt(struct elf_file *file, Elf *elf, int fd)
{
	ssize_t size;

	if (elf_kind(elf) != ELF_K_ELF) {
		elf_end(elf);
		close(fd);
		*file = (struct elf_file){};
		return false;
	}
	*file = (struct elf_file){ .fd = fd, .elf = elf };
	size = dwelf_elf_gnu_build_id(elf, &file->build_id.data);
	if (size > 0 && size <= MAX_BUILD_ID_BYTES)
		file->build_id.size = size;
	return true;
}

bool elf_file_from_fd(struct elf_file *file, int fd)
{
	struct stat status;
	Elf *elf = NULL;

	prepare_libelf();
	if (!fstat(fd, &status) && S_ISREG(status.st_mode))
		elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
	return adopt(file, elf, fd);
}

/* The traced program's owner may choose the path, so never open a device or a pipe. */
bool elf_file_open(struct elf_file *file, const char *path)
{
	struct stat status;
	int fd;

	*file = (struct elf_file){};
	if (stat(path, &status) || !S_ISREG(status.st_mode))
		return false;
	fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	return elf_file_from_fd(file, fd);
}

bool elf_file_from_memory(struct elf_file *file, void *image, size_t size)
{
	prepare_libelf();
	if (!adopt(file, elf_memory(image, size), NO_FD)) {
		free(image);
		return false;
	}
	vec_push(&file->buffers, image);
	return true;
}

bool elf_file_open_vdso(struct elf_file *file)
{
	Elf64_Ehdr *header = (Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
	size_t size;
	Elf *elf;

	*file = (struct elf_file){};
	if (!header)
		return false;
	prepare_libelf();
	/* The image ends with its section headers. */
	size = header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr);
	elf = elf_memory((char *)header, size);
	return adopt(file, elf, NO_FD);
}

void elf_file_drop_descriptor(struct elf_file *file)
{
	elf_cntl(file->elf, ELF_C_FDDONE);
	close(file->fd);
	file->fd = NO_FD;
}

void elf_file_close(struct elf_file *file)
{
	if (file->elf) {
		elf_end(file->elf);
		close(file->fd);
	}
	vec_for_each(buffer, &file->buffers)
		free(*buffer);
	vec_free(&file->buffers);
	*file = (struct elf_file){};
}

const char *elf_file_section_name(const struct elf_file *file, Elf_Scn *section)
{
	GElf_Shdr header;
	size_t names;

	if (elf_getshdrstrndx(file->elf, &names))
		return "";
	if (!gelf_getshdr(section, &header) || header.sh_type == SHT_NOBITS)
		return "";
	return elf_strptr(file->elf, names, header.sh_name) ?: "";
}

/* libelf has no search by name. */
Elf_Scn *elf_file_section(const struct elf_file *file, const char *name)
{
	Elf_Scn *section;

	if (!file->elf)
		return NULL;
	for (section = elf_nextscn(file->elf, NULL); section;
	     section = elf_nextscn(file->elf, section))
		if (!strcmp(elf_file_section_name(file, section), name))
			return section;
	return NULL;
}

bool elf_file_has_constant(const struct elf_file *file, const char *text)
{
	Elf_Scn *section = file->elf ? elf_file_section(file, ".rodata") : NULL;
	Elf_Data *data = section ? elf_rawdata(section, NULL) : NULL;

	return data && data->d_buf && memmem(data->d_buf, data->d_size, text, strlen(text));
}

bool elf_file_has_dwarf(const struct elf_file *file)
{
	return elf_file_section(file, ".debug_info") || elf_file_section(file, ".zdebug_info");
}

bool elf_file_next_table(const struct elf_file *file, u32 type, struct elf_table *table)
{
	GElf_Shdr header;

	if (!file->elf)
		return false;
	for (;;) {
		table->section = elf_nextscn(file->elf, table->section);
		if (!table->section)
			return false;
		if (!gelf_getshdr(table->section, &header) || header.sh_type != type)
			continue;
		table->strings = header.sh_link;
		table->data = elf_getdata(table->section, NULL);
		if (table->data)
			return true;
	}
}

/* A property is its type, its size and its value. */
bool elf_file_allows_shadow_stack(const struct elf_file *file)
{
	Elf_Scn *section = elf_file_section(file, ".note.gnu.property");
	Elf_Data *notes = section ? elf_getdata(section, NULL) : NULL;
	const u32 features[] = { GNU_PROPERTY_X86_FEATURE_1_AND, sizeof(u32) };
	const u8 *property;
	u32 bits;

	if (!notes || notes->d_size < sizeof(bits))
		return false;
	property = memmem(notes->d_buf, notes->d_size - sizeof(bits), features, sizeof(features));
	if (!property)
		return false;
	memcpy(&bits, property + sizeof(features), sizeof(bits));
	return bits & GNU_PROPERTY_X86_FEATURE_1_SHSTK;
}
