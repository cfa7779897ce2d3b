// SPDX-License-Identifier: GPL-2.0-or-later
#include "capture/code.h"

struct code_map *code_map_of(struct code_maps *maps, u32 pid)
{
	struct code_map *map = map_get_pointer(&maps->processes, pid);

	if (!map) {
		map = zalloc(sizeof(*map));
		map->pid = pid;
		map_set_pointer(&maps->processes, pid, map);
	}
	return map;
}

static void clear(struct code_map *map)
{
	ranges_free(&map->ranges);
	map_free(&map->locations);
	jit_map_free(&map->jit);
}

static void forget_locations(void *context, const struct range *replaced __attribute__((unused)))
{
	map_free(&((struct code_map *)context)->locations);
}

static void add_code(struct code_maps *maps, struct code_map *map, struct mt_event *event)
{
	__typeof__(event->arg.code) *code = &event->arg.code;
	struct range range = { code->address, code->address + code->size, code->object,
			       code->offset - code->address };

	if (code->image == MT_SAME_IMAGE)
		code->image = map->image;
	if (map->image != code->image)
		clear(map);
	map->image = code->image;
	ranges_set(&map->ranges, range, forget_locations, map);
	code->object = code->object < MT_OBJECT_VDSO ?
			       0 :
			       code_object_get(&maps->objects, code->object, event->pid)->id;
}

void code_maps_update(struct code_maps *maps, struct mt_event *event)
{
	struct code_map *parent, *map = code_map_of(maps, event->pid);

	if (event->type == MT_CODE) {
		add_code(maps, map, event);
		return;
	}
	clear(map);
	if (event->type == MT_FORK) {
		parent = code_map_of(maps, event->arg.fork.parent);
		map->image = parent->image;
		ranges_copy(&map->ranges, &parent->ranges);
	} else {
		map_remove(&maps->processes, event->pid);
		free(map);
	}
}

static void mark_in_use(void *objects, const struct range *range)
{
	vec_reach(&((struct code_objects *)objects)->slots, range->owner)->in_use = true;
}

void code_maps_sweep(struct code_maps *maps, u64 unmapped_since)
{
	map_for_each(entry, &maps->processes)
		ranges_walk(&((struct code_map *)entry->pointer)->ranges, mark_in_use,
			    &maps->objects);
	code_objects_sweep(&maps->objects, unmapped_since);
}

/* Runtimes reuse addresses, so a location of generated code is an address with a name. */
static u32 generated_location(struct code_maps *maps, struct code_map *map,
			      struct code_object *object, u64 pc)
{
	struct source_frame frame = { .symbol = jit_name(&map->jit, map->pid, pc),
				      .is_text = true };
	autofree char *key = NULL;
	u32 *id;

	if (!frame.symbol)
		return code_object_location(&maps->objects, object, pc);
	key = format("%llx %s", pc, frame.symbol);
	id = vec_reach(&maps->generated_ids, intern(&maps->generated, key, strlen(key), NULL));
	if (!*id) {
		*id = ++maps->objects.nr_locations;
		define_location(&maps->objects.definer, *id, object->id, pc, &frame, 1);
	}
	return *id;
}

static bool is_wrapper(const struct symbol *symbol)
{
	static const char *const stubs[] = { "mmap", "mmap64", "munmap", "mremap",
					     "brk",  "sbrk",   "syscall" };
	struct mt_probe probe;
	enum mt_family family;
	size_t i;

	if (!symbol)
		return false;
	for (i = 0; i < ARRAY_SIZE(stubs); i++)
		if (!strcmp(symbol->name + strspn(symbol->name, "_"), stubs[i]))
			return true;
	return starts_with(symbol->name, "_Zn") &&
	       mt_known_signature(symbol->name, &family, &probe);
}

static u32 find_location(struct code_maps *maps, struct code_map *map, u64 pc)
{
	const struct range *range = ranges_find(&map->ranges, pc, pc + 1);
	struct code_object *object;
	u64 address;
	u32 id;

	if (!range || range->owner == MT_OBJECT_UPROBES)
		return 0;
	object = code_object_get(&maps->objects, range->owner, map->pid);
	if (range->owner == MT_OBJECT_NONE)
		return generated_location(maps, map, object, pc);
	address = binary_address(object->binary, pc + range->bias);
	id = code_object_location(&maps->objects, object, address);
	if (id >= maps->is_wrapper.count)
		*vec_reach(&maps->is_wrapper, id) =
			is_wrapper(binary_symbol_at(object->binary, address));
	return id;
}

u32 code_location(struct code_maps *maps, struct code_map *map, u64 pc)
{
	u32 id = map_get(&map->locations, pc);

	if (!id) {
		id = find_location(maps, map, pc);
		if (id)
			map_set(&map->locations, pc, id);
	}
	return id;
}

struct mt_rule code_rule(struct code_maps *maps, const struct code_map *map, u64 pc)
{
	const struct range *range = ranges_find(&map->ranges, pc, pc + 1);
	const struct unwind_table *table;

	if (!range || range->owner == MT_OBJECT_UPROBES)
		return (struct mt_rule){ .kind = MT_RULE_NOT_CODE };
	if (range->owner == MT_OBJECT_NONE)
		return (struct mt_rule){ .kind = MT_RULE_GUESS };
	table = code_object_table(&maps->objects, range->owner, map->pid);
	return mt_find_rule(table->rows.at, table->rows.count, pc + range->bias);
}

bool code_is_allocator(struct code_maps *maps, u32 pid, u64 pc)
{
	const struct range *range = ranges_find(&code_map_of(maps, pid)->ranges, pc, pc + 1);
	struct code_object *object = range ? code_object_get(&maps->objects, range->owner, pid) :
					     NULL;
	const struct symbol *symbol;

	if (!object || !object->has_malloc)
		return false;
	if (!object->binary->is_program)
		return true;
	symbol = binary_symbol_at(object->binary, binary_address(object->binary, pc + range->bias));
	return symbol && (strstr(symbol->name, "arena_thread_freeres") ||
			  strstr(symbol->name, "tcache_thread"));
}
