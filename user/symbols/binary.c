// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/binary.h"
#include "symbols/lines.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* A mapped file was truncated, as cp does to its target. Read zeros there and carry on. */
static void on_bus_error(int number, siginfo_t *info, void *context __attribute__((unused)))
{
	char *page = (char *)info->si_addr - (uintptr_t)info->si_addr % PAGE_BYTES;

	if (info->si_code != BUS_ADRERR ||
	    mmap(page, PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED,
		 -1, 0) == MAP_FAILED)
		signal(number, SIG_DFL);
}

static void prepare_libelf(void)
{
	static bool prepared;

	if (prepared)
		return;
	prepared = true;
	elf_version(EV_CURRENT);
	sigaction(SIGBUS,
		  &(struct sigaction){ .sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO },
		  NULL);
}

static bool adopt(struct elf_file *file, Elf *elf, int fd)
{
	ssize_t size;

	*file = (struct elf_file){ .fd = fd, .elf = elf };
	if (elf_kind(elf) != ELF_K_ELF) {
		elf_end(elf);
		close(fd);
		*file = (struct elf_file){};
		return false;
	}
	size = dwelf_elf_gnu_build_id(elf, &file->build_id.data);
	file->build_id.size = size > 0 && size <= 64 ? size : 0;
	return true;
}

bool elf_file_from_fd(struct elf_file *file, int fd)
{
	struct stat status;

	prepare_libelf();
	if (fstat(fd, &status) || !S_ISREG(status.st_mode))
		return adopt(file, NULL, fd);
	return adopt(file, elf_begin(fd, ELF_C_READ_MMAP, NULL), fd);
}

/* The traced program's owner may choose the path, so never open a device or a pipe. */
bool elf_file_open(struct elf_file *file, const char *path)
{
	struct stat status;

	*file = (struct elf_file){};
	return !stat(path, &status) && S_ISREG(status.st_mode) &&
	       elf_file_from_fd(file, open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
}

void elf_file_close(struct elf_file *file)
{
	if (file->elf) {
		elf_end(file->elf);
		close(file->fd);
	}
	*file = (struct elf_file){};
}

Elf_Scn *elf_file_section(const struct elf_file *file, const char *name)
{
	Elf_Scn *section = NULL;
	GElf_Shdr header;
	size_t names;

	if (!file->elf || elf_getshdrstrndx(file->elf, &names))
		return NULL;
	while ((section = elf_nextscn(file->elf, section)))
		if (gelf_getshdr(section, &header) && header.sh_type != SHT_NOBITS &&
		    !strcmp(elf_strptr(file->elf, names, header.sh_name) ?: "", name))
			break;
	return section;
}

/* The next section of @type, with its data. */
static Elf_Scn *next_table(Elf *elf, Elf_Scn *section, u32 type, GElf_Shdr *header, Elf_Data **data)
{
	while (elf && (section = elf_nextscn(elf, section)))
		if (gelf_getshdr(section, header) && header->sh_type == type &&
		    (*data = elf_getdata(section, NULL)))
			return section;
	return NULL;
}

static const char *shared_name(Elf *elf, bool *is_pie)
{
	const char *name = NULL;
	GElf_Shdr header;
	Elf_Data *data;
	GElf_Dyn entry;
	int i;

	if (!next_table(elf, NULL, SHT_DYNAMIC, &header, &data))
		return NULL;
	for (i = 0; gelf_getdyn(data, i, &entry); i++) {
		if (entry.d_tag == DT_SONAME)
			name = elf_strptr(elf, header.sh_link, entry.d_un.d_val);
		if (entry.d_tag == DT_FLAGS_1 && entry.d_un.d_val & DF_1_PIE)
			*is_pie = true;
	}
	return name;
}

static void read_headers(struct binary *binary, Elf *elf)
{
	bool has_loader = false, is_pie = false;
	GElf_Phdr segment;
	GElf_Ehdr header;
	int i;

	if (!gelf_getehdr(elf, &header))
		return;
	for (i = 0; gelf_getphdr(elf, i, &segment); i++) {
		has_loader |= segment.p_type == PT_INTERP;
		if (segment.p_type == PT_LOAD && segment.p_flags & PF_X)
			vec_push(&binary->code, (struct segment){ segment.p_vaddr, segment.p_filesz,
								  segment.p_offset });
	}
	binary->is_x86_64 = header.e_machine == EM_X86_64 && gelf_getclass(elf) == ELFCLASS64;
	binary->is_glibc_loader = starts_with(shared_name(elf, &is_pie) ?: "", "ld-linux");
	binary->is_program = header.e_type == ET_EXEC || is_pie;
	binary->is_static_program = binary->is_program && !has_loader;
}

struct binary *binary_create(const char *path, struct elf_file file)
{
	struct binary *binary = zalloc(sizeof(*binary));

	binary->path = must(strdup(path));
	binary->file = file;
	if (file.elf)
		read_headers(binary, file.elf);
	return binary;
}

struct binary *binary_create_vdso(void)
{
	Elf64_Ehdr *header = (Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
	struct elf_file file = {};

	prepare_libelf();
	if (header)
		adopt(&file,
		      elf_memory((char *)header,
				 header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr)),
		      -1);
	return binary_create("[vdso]", file);
}

void binary_free(struct binary *binary)
{
	if (!binary)
		return;
	dwarf_index_free(binary->dwarf);
	elf_file_close(&binary->file);
	elf_file_close(&binary->debug);
	vec_free(&binary->code);
	vec_free(&binary->symbols);
	free(binary->path);
	free(binary);
}

u64 binary_address(const struct binary *binary, u64 offset)
{
	vec_for_each(segment, &binary->code)
		if (offset - segment->offset < segment->size)
			return offset - segment->offset + segment->address;
	return offset;
}

static const struct segment *segment_at(const struct binary *binary, u64 address)
{
	vec_for_each(segment, &binary->code)
		if (address - segment->address < segment->size)
			return segment;
	return NULL;
}

bool binary_offset(const struct binary *binary, u64 address, u64 *offset)
{
	const struct segment *segment = segment_at(binary, address);

	if (segment)
		*offset = address - segment->address + segment->offset;
	return segment;
}

struct mt_text binary_code(const struct binary *binary, u64 address)
{
	const struct segment *segment = segment_at(binary, address);
	const char *bytes;
	size_t size;
	u64 offset;

	bytes = segment ? elf_rawfile(binary->file.elf, &size) : NULL;
	if (!bytes || !binary_offset(binary, address, &offset) || offset >= size)
		return (struct mt_text){};
	return (struct mt_text){ bytes + offset,
				 min(size - offset, segment->address + segment->size - address) };
}

static bool read_symbol_table(struct binary *binary, Elf *elf, u32 type)
{
	GElf_Shdr header;
	Elf_Data *data;
	GElf_Sym entry;
	int i;

	if (!next_table(elf, NULL, type, &header, &data))
		return false;
	for (i = 0; gelf_getsym(data, i, &entry); i++) {
		const char *name;

		if (GELF_ST_TYPE(entry.st_info) != STT_FUNC || entry.st_shndx == SHN_UNDEF)
			continue;
		name = elf_strptr(elf, header.sh_link, entry.st_name);
		if (name && *name)
			vec_push(&binary->symbols,
				 (struct symbol){ entry.st_value, entry.st_size, name,
						  GELF_ST_BIND(entry.st_info) != STB_LOCAL });
	}
	return true;
}

/* Of aliases, "malloc" is better than "__libc_malloc", and both than a local name. */
static int compare_symbols(const void *left, const void *right)
{
	const struct symbol *a = left, *b = right;

	return compare(a->address, b->address)				   ?:
		       compare(!!a->size, !!b->size)			   ?:
		       compare(a->global, b->global)			   ?:
		       compare(strspn(b->name, "_"), strspn(a->name, "_")) ?:
		       compare(strlen(b->name), strlen(a->name))	   ?:
									     strcmp(b->name, a->name);
}

void binary_read_symbols(struct binary *binary)
{
	if (binary->has_read_symbols)
		return;
	binary->has_read_symbols = true;
	if (!read_symbol_table(binary, binary->debug.elf, SHT_SYMTAB))
		read_symbol_table(binary, binary->file.elf, SHT_SYMTAB);
	/* A symbol table may have been stripped of all but a few names. */
	read_symbol_table(binary, binary->file.elf, SHT_DYNSYM);
	vec_sort(&binary->symbols, compare_symbols);
}

const struct symbol *binary_symbol_at(struct binary *binary, u64 address)
{
	const struct symbol *symbol;

	binary_read_symbols(binary);
	symbol = vec_floor(&binary->symbols, address, address);
	return symbol && address - symbol->address < symbol->size ? symbol : NULL;
}

static const char *dynamic_symbol_name(Elf *elf, int index)
{
	GElf_Shdr header;
	Elf_Data *data;
	GElf_Sym entry;

	if (!next_table(elf, NULL, SHT_DYNSYM, &header, &data) || !gelf_getsym(data, index, &entry))
		return NULL;
	return elf_strptr(elf, header.sh_link, entry.st_name);
}

const char *binary_import_at(const struct binary *binary, u64 address)
{
	Elf_Scn *section = NULL;
	GElf_Shdr header;
	GElf_Rela entry;
	Elf_Data *data;
	int i;

	while ((section = next_table(binary->file.elf, section, SHT_RELA, &header, &data)))
		for (i = 0; gelf_getrela(data, i, &entry); i++)
			if (entry.r_offset == address && GELF_R_SYM(entry.r_info))
				return dynamic_symbol_name(binary->file.elf,
							   (int)GELF_R_SYM(entry.r_info));
	return NULL;
}
