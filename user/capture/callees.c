// SPDX-License-Identifier: GPL-2.0-or-later
#include "capture/callees.h"

/* An object as a code_source that remembers its imports, each of which takes a search. */
struct lookup {
	struct callees *callees;
	const struct code_object *object;
};

static bool is_standard_allocator(const char *symbol)
{
	static const char *const names[] = { "malloc",	     "calloc",	       "realloc",
					     "reallocarray", "posix_memalign", "aligned_alloc",
					     "memalign",     "valloc",	       "pvalloc" };
	size_t i;

	for (i = 0; i < ARRAY_SIZE(names); i++)
		if (!strcmp(symbol, names[i]))
			return true;
	/* Every form of operator new and new[]. */
	return starts_with(symbol, "_Znwm") || starts_with(symbol, "_Znam");
}

/* @symbol may be NULL, or have a version. All but the standard allocators share the empty name. */
static u32 name_id(struct callees *callees, const char *symbol)
{
	autofree char *plain = symbol ? must(strndup(symbol, strcspn(symbol, "@"))) : NULL;
	const char *name = plain && is_standard_allocator(plain) ? plain : "";

	return intern(&callees->names, name, strlen(name), NULL);
}

static const char *name_of(const struct callees *callees, u32 id)
{
	return interned(&callees->names, id).data;
}

static struct machine_code code_at(const void *context, u64 address)
{
	const struct lookup *lookup = context;

	return binary_code(lookup->object->binary, address);
}

static const char *import_at(const void *context, u64 slot)
{
	const struct lookup *lookup = context;
	struct code_source source = binary_code_source(lookup->object->binary);
	struct callees *callees = lookup->callees;
	u64 key[] = { lookup->object->id, slot };
	u32 *id = vec_reach(&callees->imports, intern(&callees->slots, key, sizeof(key), NULL));

	if (!*id)
		*id = name_id(callees, source.import_at(source.file, slot));
	return name_of(callees, *id);
}

static const char *symbol_at(const struct code_place *place, u64 address)
{
	const struct symbol *symbol = binary_symbol_at(place->object->binary, address);

	return symbol ? symbol->name : NULL;
}

/* A location's address is the last byte of its call. */
static const char *called_symbol(struct callees *callees, const struct code_place *place)
{
	struct lookup lookup = { .callees = callees, .object = place->object };
	struct code_source source = { .file = &lookup, .code_at = code_at, .import_at = import_at };
	struct transfer call = call_before(&source, place->address + 1);

	return call.address ? symbol_at(place, call.address) : call.import;
}

/* NULL if there is no code to read. */
static struct code_place *place_of(struct callees *callees, u32 location)
{
	struct code_place *place;

	if (location >= callees->places.count)
		return NULL;
	place = &callees->places.at[location];
	return place->object && place->object->binary ? place : NULL;
}

void callees_add_location(struct callees *callees, u32 location, struct code_object *object,
			  u64 address)
{
	struct code_place *place = vec_reach(&callees->places, location);

	place->object = object;
	place->address = address;
}

const char *callees_find_allocator(struct callees *callees, u32 location, u32 wrapper)
{
	struct code_place *place = place_of(callees, location);
	const struct code_place *inner = place_of(callees, wrapper);

	if (place && !place->callee)
		place->callee = name_id(callees, called_symbol(callees, place));
	if (place && *name_of(callees, place->callee))
		return name_of(callees, place->callee);
	return name_of(callees, name_id(callees, inner ? symbol_at(inner, inner->address) : NULL));
}

void callees_free(struct callees *callees)
{
	vec_free(&callees->places);
	intern_free(&callees->names);
	intern_free(&callees->slots);
	vec_free(&callees->imports);
}
