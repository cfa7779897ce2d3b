// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/data/variables.h"
#include "symbols/demangler.h"
#include "symbols/sorting.h"

static bool read_table(struct binary *binary, const struct elf_file *file, u32 type)
{
	struct elf_table table = {};
	GElf_Sym entry;
	int i;

	if (!elf_file_next_table(file, type, &table))
		return false;
	for (i = 0; gelf_getsym(table.data, i, &entry); i++) {
		struct symbol symbol = { entry.st_value, entry.st_size,
					 elf_strptr(file->elf, table.strings, entry.st_name) };

		if (entry.st_shndx == SHN_UNDEF || !symbol.size || !symbol.name || !*symbol.name)
			continue;
		if (GELF_ST_TYPE(entry.st_info) == STT_OBJECT)
			vec_push(&binary->variables, symbol);
		else if (GELF_ST_TYPE(entry.st_info) == STT_TLS)
			vec_push(&binary->thread_locals, symbol);
	}
	return true;
}

static void read_variables(struct binary *binary)
{
	if (binary->has_read_variables)
		return;
	binary->has_read_variables = true;
	read_table(binary, &binary->file, SHT_DYNSYM);
	if (!read_table(binary, &binary->debug, SHT_SYMTAB))
		read_table(binary, &binary->file, SHT_SYMTAB);
	vec_sort_by(&binary->variables, address);
	vec_sort_by(&binary->thread_locals, address);
}

static const struct symbol *if_within(const struct symbol *symbol, u64 address)
{
	return symbol && address - symbol->address < symbol->size ? symbol : NULL;
}

const struct symbol *binary_variable_at(struct binary *binary, u64 address)
{
	read_variables(binary);
	return if_within(vec_floor(&binary->variables, address, address), address);
}

const struct symbol *binary_thread_local_at(struct binary *binary, u64 offset)
{
	read_variables(binary);
	return if_within(vec_floor(&binary->thread_locals, address, offset), offset);
}

/* A version follows an "@". C's compilers number a function's statics, as in count.0. */
char *variable_name(const struct symbol *symbol)
{
	autofree char *plain = must(strndup(symbol->name, strcspn(symbol->name, "@")));
	char *suffix = strrchr(plain, '.'), *name;

	if (suffix && suffix[1] && !suffix[1 + strspn(suffix + 1, "0123456789")])
		*suffix = '\0';
	name = demangle(plain, false) ?: must(strdup(plain));
	suffix = strrchr(name, '[');
	if (suffix && starts_with(suffix, "[abi:") && strcspn(suffix, "]") + 1 == strlen(suffix))
		*suffix = '\0';
	return name;
}

bool binary_imports(const struct binary *binary, const char *name)
{
	struct elf_table table = {};
	GElf_Sym entry;
	int i;

	if (!elf_file_next_table(&binary->file, SHT_DYNSYM, &table))
		return false;
	for (i = 0; gelf_getsym(table.data, i, &entry); i++)
		if (entry.st_shndx == SHN_UNDEF &&
		    !strcmp(elf_strptr(binary->file.elf, table.strings, entry.st_name) ?: "", name))
			return true;
	return false;
}
