// SPDX-License-Identifier: GPL-2.0-or-later
#include "capture/objects.h"
#include "symbols/lines.h"
#include "symbols/python/interpreter.h"

#include <errno.h>
#include <sys/stat.h>

/* An object with no file spans all of user space, so that any address lies in it. */
#define USER_SPACE_BYTES (1ULL << MT_ADDRESS_BITS)

/*
 * While the reader reads DWARF it answers no process, and one that has started waits only
 * MT_LONGEST_WAIT. This much takes about a tenth of that, unless the machine is slow or busy, which
 * shows in how long the object's symbols and rows took.
 */
#define MAX_LATE_DWARF_BYTES (16 << 20)
#define MAX_QUICK_COMPILE (25 * MILLISECOND)

static struct binary *open_binary(struct engine *engine, u32 slot, u32 pid)
{
	struct binary *binary;

	if (slot == MT_OBJECT_VDSO)
		return binary_create_vdso();
	if (slot < MT_FIRST_OBJECT)
		return binary_create(ANONYMOUS_CODE_PATH, (struct elf_file){});
	binary = engine->ops->open_object(engine, slot, pid);
	if (binary)
		return binary;
	engine_notice(
		engine, engine->needs_files,
		"a file that process %u runs cannot be read (%s), so it has no names or probes",
		pid, strerror(errno));
	return binary_create(UNREADABLE_CODE_PATH, (struct elf_file){});
}

static bool is_link(const char *root, const char *path)
{
	autofree char *full = format("%s%s", root, path);
	struct stat status;

	return !lstat(full, &status) && S_ISLNK(status.st_mode);
}

/* The loader opens a library by its soname, which is mostly a link. Returns one to free, or NULL. */
static char *soname_link(const struct binary *binary, const char *root)
{
	int directory_size = (int)(base_name(binary->path) - binary->path);
	char *link;

	if (!binary->soname)
		return NULL;
	link = format("%.*s%s", directory_size, binary->path, binary->soname);
	/* A process that has ended has no root. */
	if (is_link(root, link) || is_link("", link))
		return link;
	free(link);
	return NULL;
}

static void define_object(struct code_objects *objects, const struct code_object *object,
			  const char *root)
{
	struct mt_event event = { .type = MT_OBJECT, .time = *objects->definer.now };
	const struct binary *binary = object->binary;
	autofree char *link = soname_link(binary, root);

	event.arg.object.id = object->id;
	if (binary->code.count) {
		const struct segment *first = &binary->code.at[0];
		const struct segment *last = &binary->code.at[binary->code.count - 1];

		event.arg.object.start = first->address;
		event.arg.object.size = last->address + last->size - first->address;
		event.arg.object.offset = first->offset;
	} else {
		event.arg.object.size = USER_SPACE_BYTES;
	}
	event.text[MT_TEXT_OBJECT_PATH] = clipped(binary->path);
	event.text[MT_TEXT_OBJECT_BUILD_ID] = binary->file.build_id;
	event.text[MT_TEXT_OBJECT_LINK] = clipped(link);
	sink_put(objects->definer.sink, &event);
}

/* Nearly every stack will need the lines of the command's program and of the C library. */
static bool needs_lines_soon(const struct code_objects *objects, const struct binary *binary)
{
	bool is_starting = objects->engine->settings->command && objects->engine->records_heap &&
			   !objects->has_seen_call;
	bool is_libc = binary->soname && starts_with(binary->soname, "libc.so");

	return is_starting && (binary->is_program || is_libc) && binary->code.count;
}

/* Debug information can take seconds to unpack, and only a command's start may wait that long. */
static void read_lines_now(struct code_objects *objects, struct binary *binary)
{
	struct source_frame frame;

	binary_frames(binary, objects->definer.search, binary->code.at[0].address, &frame, 1);
}

static void compile(struct engine *engine, struct code_object *object, bool is_for_calls)
{
	struct binary *binary = object->binary;

	unwind_table_free(&object->table);
	object->table.is_for_calls = is_for_calls;
	unwind_table_compile(&object->table, binary);
	object->has_table = true;
	if (python_layout_of(binary))
		find_evaluator_parts(binary, &object->table);
	else if (binary->python)
		tell_of_unread_python(engine, binary, binary->python->obstacle);
}

static void ensure_table(struct engine *engine, struct code_object *object, bool is_sampled)
{
	if (!object->has_table || (object->table.is_for_calls && is_sampled))
		compile(engine, object, !is_sampled);
}

/* The command goes on without the lines, if they will be ready before it could miss them. */
static void ensure_table_and_lines(struct code_objects *objects, struct code_object *object,
				   bool is_sampled)
{
	struct binary *binary = object->binary;
	bool is_small = binary_unread_dwarf(binary, objects->definer.search) <=
			MAX_LATE_DWARF_BYTES;
	u64 began = monotonic_time();

	if (is_small)
		binary_prepare_lines(binary);
	ensure_table(objects->engine, object, is_sampled);
	if (!is_small || monotonic_time() - began > MAX_QUICK_COMPILE)
		read_lines_now(objects, binary);
}

const struct unwind_table *code_object_table(struct code_objects *objects, u32 slot, u32 pid)
{
	struct code_object *object = code_object_get(objects, slot, pid);
	struct engine *engine = objects->engine;
	bool is_sampled;

	if (objects->slots.at[slot].is_loaded)
		return &object->table;
	is_sampled = engine->ops->samples_object(engine, slot);
	objects->slots.at[slot].is_loaded = true;
	if (needs_lines_soon(objects, object->binary))
		ensure_table_and_lines(objects, object, is_sampled);
	else
		ensure_table(engine, object, is_sampled);
	if (engine->ops->load_object(engine, slot, object->binary, &object->table))
		object->probed_at = engine_time(engine);
	return &object->table;
}

/* All zero if it has no file. */
static struct stat status_of(const struct binary *binary)
{
	struct stat status = {};

	if (binary->file.elf)
		fstat(binary->file.fd, &status);
	return status;
}

/* Takes over @binary, and returns the object for that version of that file, with one more slot. */
static struct code_object *identify(struct code_objects *objects, struct binary *binary, u32 pid)
{
	struct stat status = status_of(binary);
	autofree char *root = format("/proc/%u/root", pid);
	autofree char *key = format("%lx %lx %lx %lx.%lx %s", status.st_dev, status.st_ino,
				    status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec,
				    binary->path);
	struct code_object *object;
	bool is_new;
	u32 id = intern(&objects->identities, key, strlen(key), &is_new);

	if (is_new)
		*vec_reach(&objects->by_identity, id) = zalloc(sizeof(*object));
	object = objects->by_identity.at[id];
	object->nr_slots++;
	if (object->binary) {
		binary_free(binary);
		return object;
	}
	object->id = id;
	object->binary = binary;
	if (status.st_ino)
		debug_find(objects->definer.search, binary, root);
	binary->python = find_interpreter(binary);
	if (is_new)
		define_object(objects, object, root);
	return object;
}

static void release_slot(struct code_slot *slot)
{
	struct code_object *object = slot->object;

	*slot = (struct code_slot){};
	object->nr_slots--;
	if (object->nr_slots)
		return;
	binary_free(object->binary);
	object->binary = NULL;
	unwind_table_free(&object->table);
	object->has_table = false;
}

struct code_object *code_object_without_file(struct code_objects *objects, const char *path)
{
	struct code_object *object = identify(objects, binary_create(path, (struct elf_file){}), 0);

	release_slot(&(struct code_slot){ .object = object });
	return object;
}

struct code_object *code_object_get(struct code_objects *objects, u32 slot, u32 pid)
{
	struct code_object *object = vec_reach(&objects->slots, slot)->object;
	struct engine *engine = objects->engine;
	const struct binary *binary;

	if (object)
		return object;
	engine->is_loading = true;
	object = identify(objects, open_binary(engine, slot, pid), pid);
	objects->slots.at[slot].object = object;
	binary = object->binary;
	if (binary->file.elf && !binary->is_native && binary->is_program)
		engine_notice(
			engine, engine->needs_files,
			"%s is a 32-bit program: its heap, mappings and stacks are not traced",
			binary->path);
	/* A stack that is copied for lack of an interpreter's rows has no Python frames. */
	if (engine->ops->waits_for_object(engine, slot) || python_layout_of(binary))
		code_object_table(objects, slot, pid);
	engine->is_loading = false;
	return object;
}

/* Programs of the root file system come back often, and it is never unmounted. */
static bool is_worth_keeping(const struct code_object *object, const struct stat *root)
{
	struct stat opened = status_of(object->binary), named;

	if (!opened.st_nlink || opened.st_dev != root->st_dev || stat(object->binary->path, &named))
		return false;
	return named.st_ino == opened.st_ino && named.st_dev == opened.st_dev;
}

void code_objects_sweep(struct code_objects *objects, u64 unmapped_since)
{
	struct engine *engine = objects->engine;
	struct stat root = {};
	u32 id;

	stat("/", &root);
	for (id = MT_FIRST_OBJECT; id < objects->slots.count; id++) {
		struct code_slot *slot = &objects->slots.at[id];

		if (slot->object && !slot->in_use && !is_worth_keeping(slot->object, &root) &&
		    engine->ops->forget_object(engine, id, unmapped_since))
			release_slot(slot);
		slot->in_use = false;
	}
}

u32 code_object_location(struct code_objects *objects, struct code_object *object, u64 address)
{
	u32 id = map_get(&object->locations, address);

	if (id)
		return id;
	id = ++objects->nr_locations;
	map_set(&object->locations, address, id);
	define_location_in(&objects->definer, id, object->id, address, object->binary);
	return id;
}

void code_objects_free(struct code_objects *objects)
{
	vec_for_each(slot, &objects->slots)
		if (slot->object)
			release_slot(slot);
	vec_for_each(object, &objects->by_identity) {
		if (*object)
			map_free(&(*object)->locations);
		free(*object);
	}
	vec_free(&objects->slots);
	vec_free(&objects->by_identity);
	intern_free(&objects->identities);
	intern_free(&objects->definer.functions);
}
