// SPDX-License-Identifier: GPL-2.0-or-later
/* The names of the places at which pointers start. */
#include "model/code/scripts.h"
#include "recorder/lost/search.h"
#include "symbols/data/variables.h"

/* With no symbols, pointers that lie this close are taken for one variable's. */
#define NAMELESS_REACH 64

static u32 intern_root(struct search *search, const char *key, struct root root)
{
	bool is_new;
	u32 index = intern(&search->root_keys, key, strlen(key), &is_new) - 1;

	if (!is_new)
		return index;
	root.name = root.name ? must(strdup(root.name)) : NULL;
	root.function = root.function ? must(strdup(root.function)) : NULL;
	vec_push(&search->roots, root);
	return index;
}

u32 nameless_root(struct search *search, enum mt_holder_kind kind)
{
	const char key[] = { (char)('a' + kind), '\0' };

	return intern_root(
		search, key,
		(struct root){ kind, kind == MT_HOLDER_RUNTIME ? RANK_RUNTIME : RANK_NAMELESS });
}

/* Roots of one rank come in the order in which they were made. */
void roots_init(struct search *search)
{
	nameless_root(search, MT_HOLDER_ARENAS);
	nameless_root(search, MT_HOLDER_COLLECTED);
	nameless_root(search, MT_HOLDER_THREADS);
}

u32 frame_root(struct search *search, const char *function, const char *name)
{
	autofree char *key = format("in %s %s", function, name ?: "");

	return intern_root(search, key,
			   (struct root){ name ? MT_HOLDER_LOCAL : MT_HOLDER_FRAME, RANK_FRAME,
					  (char *)name, (char *)function });
}

bool has_no_holders(const struct binary *binary)
{
	return role_of_object(binary->path) == ROLE_RUNTIME || is_interpreter(binary->path) ||
	       collector_in(binary->path, "");
}

static u32 variable_root(struct search *search, const struct region *region, u64 offset,
			 const struct symbol *symbol)
{
	const struct binary *binary = region->loaded->object->binary;
	bool is_static = region->kind == REGION_STATIC;
	autofree char *key = format("%d %llx %llx", is_static, region->loaded->bias, offset);
	autofree char *name = symbol ? variable_name(symbol) :
				       format("%s+%#llx", base_name(binary->path), offset);
	bool is_runtimes = has_no_holders(binary) ||
			   (symbol && role_of_function(name, symbol->name, "") == ROLE_RUNTIME);

	return intern_root(search, key,
			   (struct root){ is_static ? MT_HOLDER_VARIABLE : MT_HOLDER_THREAD_LOCAL,
					  is_runtimes ? RANK_RUNTIME : RANK_VARIABLE, name });
}

u32 root_of_word(struct search *search, const struct region *region, u64 address)
{
	u64 offset = address - region->base;
	const struct symbol *symbol;

	if (region->kind != REGION_STATIC && region->kind != REGION_THREAD_LOCAL)
		return region->root;
	symbol = region->kind == REGION_STATIC ?
			 binary_variable_at(region->loaded->object->binary, offset) :
			 binary_thread_local_at(region->loaded->object->binary, offset);
	if (!symbol && region->kind == REGION_THREAD_LOCAL)
		return region->root;
	if (symbol != search->last_variable.symbol ||
	    (!symbol && address - search->last_variable.address > NAMELESS_REACH))
		search->last_variable.root =
			variable_root(search, region, symbol ? symbol->address : offset, symbol);
	search->last_variable.symbol = symbol;
	search->last_variable.address = address;
	return search->last_variable.root;
}

void add_seed(struct search *search, u32 root, u64 word)
{
	if (word & POINTER_MASK)
		vec_push(&search->seeds, (struct seed){ root, word & POINTER_MASK });
}
