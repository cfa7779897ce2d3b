// SPDX-License-Identifier: GPL-2.0-or-later
#include "capture/code.h"
#include "capture/copies.h"
#include "capture/generated/names.h"
#include "symbols/python/interpreter.h"

#include <memtrace/signatures.h>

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
	jvm_free(map->jvm);
	map->jvm = NULL;
}

/* A JVM enlarges its code's mapping often, and its locations would be defined anew each time. */
static void forget_locations(void *context, const struct range *replaced)
{
	struct code_map *map = context;

	if (!map->jvm || replaced->owner != MT_OBJECT_NONE)
		map_free(&map->locations);
}

void code_maps_add(struct code_maps *maps, struct mt_event *event)
{
	struct code_map *map = code_map_of(maps, event->pid);
	struct mt_code *code = &event->arg.code;
	const struct code_object *object;
	struct range range = {
		.start = code->address,
		.end = code->address + code->size,
		.owner = code->object,
		.bias = code->offset - code->address,
	};

	if (code->image == MT_SAME_IMAGE)
		code->image = map->image;
	if (map->image != code->image)
		clear(map);
	map->image = code->image;
	ranges_set(&map->ranges, range, forget_locations, map);
	if (code->object == MT_OBJECT_NONE || code->object == MT_OBJECT_UPROBES) {
		code->object = 0;
		return;
	}
	object = code_object_get(&maps->objects, code->object, event->pid);
	code->object = object->id;
	if (!map->jvm && !strcmp(base_name(object->binary->path), "libjvm.so"))
		map->jvm = jvm_create(map->pid, object->binary);
	if (code->copied)
		remove_copied_breakpoints(maps->objects.engine, object->binary, event);
}

void code_maps_inherit(struct code_maps *maps, u32 child, u32 parent)
{
	struct code_map *to = code_map_of(maps, child);
	const struct code_map *from = code_map_of(maps, parent);

	clear(to);
	to->image = from->image;
	ranges_copy(&to->ranges, &from->ranges);
}

void code_maps_remove(struct code_maps *maps, u32 pid)
{
	struct code_map *map = code_map_of(maps, pid);

	if (map->jvm)
		jvm_finish(map->jvm, &maps->objects);
	clear(map);
	free(map);
	map_remove(&maps->processes, pid);
}

/* A whole machine's JVMs are not asked: nobody chose them, and each jcmd would be another. */
static bool may_ask_jvms(const struct code_maps *maps)
{
	return !traces_machine(maps->objects.engine->settings);
}

void code_maps_finish(struct code_maps *maps)
{
	map_for_each(entry, &maps->processes) {
		struct code_map *map = entry->pointer;

		if (!map->jvm)
			continue;
		if (may_ask_jvms(maps))
			jvm_ask_last(map->jvm, &maps->objects);
		jvm_finish(map->jvm, &maps->objects);
	}
}

void code_maps_free(struct code_maps *maps)
{
	map_for_each(entry, &maps->processes) {
		clear(entry->pointer);
		free(entry->pointer);
	}
	map_free(&maps->processes);
	intern_free(&maps->generated);
	vec_free(&maps->generated_ids);
	map_free(&maps->generated_addresses);
	vec_free(&maps->traits);
	python_codes_free(&maps->python);
	callees_free(&maps->callees);
	code_objects_free(&maps->objects);
}

static void mark_in_use(void *context, const struct range *range)
{
	struct code_objects *objects = context;

	vec_reach(&objects->slots, range->owner)->in_use = true;
}

void code_maps_sweep(struct code_maps *maps, u64 unmapped_since)
{
	pid_list strays = {};

	map_for_each(entry, &maps->processes) {
		struct code_map *map = entry->pointer;

		ranges_walk(&map->ranges, mark_in_use, &maps->objects);
		if (map->jvm && may_ask_jvms(maps))
			jvm_maintain(map->jvm, &maps->objects);
		/* A stack that followed its process's exit has made it. */
		if (!map->ranges.root)
			vec_push(&strays, map->pid);
	}
	vec_for_each(pid, &strays)
		code_maps_remove(maps, *pid);
	vec_free(&strays);
	code_objects_sweep(&maps->objects, unmapped_since);
}

/*
 * A line has no time. It is read before any call that follows it is handled, and so also before
 * the calls that came just earlier.
 */
u32 code_jit_version(struct code_maps *maps, struct code_map *map)
{
	u32 nr_replaced = map->jit.nr_replaced;

	if (map->jit_batch != maps->batch || !map->jit.path)
		jit_map_read(&map->jit, map->pid);
	map->jit_batch = maps->batch;
	if (map->jit.nr_replaced != nr_replaced)
		map_free(&map->locations);
	return map->jit.nr_replaced + 1;
}

u64 code_generated_address(const struct code_maps *maps, u32 location)
{
	return map_get(&maps->generated_addresses, location);
}

/* Runtimes reuse addresses, so a location of generated code is an address with a name. */
static u32 generated_location(struct code_maps *maps, struct code_map *map,
			      struct code_object *object, u64 pc)
{
	const char *name = jit_name(&map->jit, pc);
	autofree char *key = NULL;
	struct source_frame frame;
	u32 *id;

	if (!name)
		return code_object_location(&maps->objects, object, pc);
	key = format("%llx %s", pc, name);
	id = vec_reach(&maps->generated_ids, intern(&maps->generated, key, strlen(key), NULL));
	if (!*id) {
		*id = ++maps->objects.nr_locations;
		frame = parse_jit_name(strchr(key, ' ') + 1);
		define_location(&maps->objects.definer, *id, object->id, pc, &frame, 1);
	}
	return *id;
}

static bool is_wrapper(const struct symbol *symbol)
{
	static const char *const stubs[] = { "mmap", "mmap64", "munmap",  "mremap",
					     "brk",  "sbrk",   "syscall", "shmat" };
	struct mt_probe probe;
	enum mt_family family;
	size_t i;

	if (!symbol)
		return false;
	for (i = 0; i < ARRAY_SIZE(stubs); i++)
		if (!strcmp(symbol->name + strspn(symbol->name, "_"), stubs[i]))
			return true;
	/* The mangled names of operator new and new[] begin so. */
	return starts_with(symbol->name, "_Zn") &&
	       mt_known_signature(symbol->name, &family, &probe);
}

static u8 traits_of(struct engine *engine, struct binary *binary, u64 address)
{
	struct mt_maps_line mapping = { .path = binary->path };

	if (engine->ops->owns_mapping(engine, &mapping))
		return engine->hooks_functions ? IN_HOOK : IN_WRAPPER;
	if (is_wrapper(binary_symbol_at(binary, address)))
		return IN_WRAPPER;
	if (!binary->python || !is_interpreters_code(binary, address))
		return 0;
	return IN_INTERPRETER | (is_in_evaluator(binary->python, address) ? IN_EVALUATOR : 0);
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
	if (range->owner == MT_OBJECT_NONE && map->jvm)
		return jvm_location(map->jvm, &maps->objects, object, pc);
	if (range->owner == MT_OBJECT_NONE) {
		code_jit_version(maps, map);
		id = generated_location(maps, map, object, pc);
		map_set(&maps->generated_addresses, id, pc);
		return id;
	}
	address = binary_address(object->binary, pc + range->bias);
	id = code_object_location(&maps->objects, object, address);
	callees_add_location(&maps->callees, id, object, address);
	*vec_reach(&maps->traits, id) = traits_of(maps->objects.engine, object->binary, address);
	return id;
}

u32 code_location(struct code_maps *maps, struct code_map *map, u64 pc)
{
	u32 id = map_get(&map->locations, pc);

	if (id)
		return id;
	id = find_location(maps, map, pc);
	if (id)
		map_set(&map->locations, pc, id);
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
	const struct code_object *object;
	const struct symbol *symbol;

	if (!range)
		return false;
	object = code_object_get(&maps->objects, range->owner, pid);
	if (!object->probed_at)
		return false;
	if (!object->binary->is_program)
		return true;
	/* With the allocator linked in, only the function's name tells it from the program. */
	symbol = binary_symbol_at(object->binary, binary_address(object->binary, pc + range->bias));
	return symbol && (strstr(symbol->name, "arena_thread_freeres") ||
			  strstr(symbol->name, "tcache_thread"));
}
