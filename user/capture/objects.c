// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Here and in the other stages of a capture, a sink's result is not looked at:
 * the recorder's sink remembers its own failure.
 */
#include "capture/objects.h"

#include <errno.h>
#include <limits.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#define DELETED " (deleted)"

/* Frees @text. In a whole-machine trace, one program's gap does not make the rest wrong. */
static void notice(struct code_objects *objects, bool is_gap, char *text)
{
	put_notice(objects->definer.sink, *objects->definer.now, is_gap && !objects->traces_machine,
		   text);
	free(text);
}

static char *path_of_fd(int fd)
{
	autofree char *link = format("/proc/self/fd/%d", fd);
	char path[PATH_MAX];
	ssize_t size = readlink(link, path, sizeof(path));
	size_t mark = strlen(DELETED);

	if (size < 0)
		return format("[unknown]");
	if ((size_t)size > mark && !memcmp(path + size - mark, DELETED, mark))
		size -= (ssize_t)mark;
	return must(strndup(path, size));
}

static struct binary *open_binary(struct code_objects *objects, u32 slot, u32 pid)
{
	autofree char *path = NULL;
	struct elf_file file = {};
	int fd;

	if (slot == MT_OBJECT_VDSO ||
	    (slot >= MT_CHANNEL_FIRST_OBJECT && channel_is_vdso(objects->channel, slot)))
		return binary_create_vdso();
	if (slot < MT_FIRST_OBJECT)
		return binary_create("[anonymous]", file);
	fd = slot >= MT_CHANNEL_FIRST_OBJECT ? channel_open_object(objects->channel, slot, pid) :
					       ioctl(objects->device, MT_IOC_OPEN, &slot);
	if (fd < 0) {
		notice(objects, objects->wishes,
		       format("a file that process %u runs cannot be read (%s), so it has no names or probes",
			      pid, strerror(errno)));
		return binary_create("[unknown]", file);
	}
	path = path_of_fd(fd);
	elf_file_from_fd(&file, fd);
	return binary_create(path, file);
}

static void define_object(struct code_objects *objects, struct code_object *object)
{
	struct mt_event event = { .type = MT_OBJECT, .time = *objects->definer.now };
	const struct binary *binary = object->binary;

	event.arg.object.id = object->id;
	if (binary->code.count) {
		const struct segment *last = &binary->code.at[binary->code.count - 1];

		event.arg.object.start = binary->code.at->address;
		event.arg.object.size = last->address + last->size - binary->code.at->address;
		event.arg.object.offset = binary->code.at->offset;
	} else {
		event.arg.object.size = 1ULL << 47;
	}
	event.text[0] = clipped(binary->path);
	event.text[1] = binary->file.build_id;
	sink_put(objects->definer.sink, &event);
}

static void tell_gaps(struct code_objects *objects, const struct binary *binary,
		      const struct probe_plan *plan)
{
	if (elf_file_section(&binary->file, ".go.buildinfo"))
		notice(objects, false,
		       format("%s is a Go program: Go's own heap shows only as mappings",
			      binary->path));
	else if (binary->is_static_program && binary->is_native && !plan->has_malloc)
		notice(objects, true,
		       format("%s is static and has no symbols for malloc, so its heap is not traced; record with --symbols DIR",
			      binary->path));
	vec_for_each(name, &plan->unprobed)
		notice(objects, true,
		       format("calls of %s in %s are not traced: its returns cannot be found",
			      *name, binary->path));
}

static void place_probes(struct code_objects *objects, struct code_object *object)
{
	struct binary *binary = object->binary;
	struct probe_plan plan = {};
	struct mt_probes request;

	plan_probes(&plan, binary, &object->table, objects->wishes);
	object->has_malloc = plan.has_malloc;
	tell_gaps(objects, binary, &plan);
	request =
		(struct mt_probes){ (uintptr_t)plan.probes.at, plan.probes.count, binary->file.fd };
	if (request.count && ioctl(objects->device, MT_IOC_PROBE, &request) && errno != ESHUTDOWN)
		notice(objects, true,
		       format("the allocator in %s is not traced: the kernel refused its probes (%s)",
			      binary->path, strerror(errno)));
	probe_plan_free(&plan);
}

const struct unwind_table *code_object_table(struct code_objects *objects, u32 slot, u32 pid)
{
	struct code_object *object = code_object_get(objects, slot, pid);
	struct mt_rows request = { .object = slot };

	if (objects->slots.at[slot].has_rows)
		return &object->table;
	objects->slots.at[slot].has_rows = true;
	if (!object->has_table)
		unwind_table_compile(&object->table, object->binary);
	object->has_table = true;
	/* The rows come last, because they tell the module that no process need wait. */
	if (objects->wishes)
		place_probes(objects, object);
	request.rows = (uintptr_t)object->table.rows.at;
	request.count = object->table.rows.count;
	/* If the module has no room for them, it goes on copying stacks. */
	if (slot < MT_CHANNEL_FIRST_OBJECT)
		ioctl(objects->device, MT_IOC_ROWS, &request);
	else
		channel_give_rows(objects->channel, slot, object->table.rows.at,
				  object->table.rows.count);
	return &object->table;
}

static struct stat status_of(const struct binary *binary)
{
	struct stat status = {};

	if (binary->file.elf)
		fstat(binary->file.fd, &status);
	return status;
}

static struct code_object *identify(struct code_objects *objects, struct binary *binary, u32 pid)
{
	struct stat status = status_of(binary);
	autofree char *root = format("/proc/%u/root", pid);
	autofree char *key = format("%lx %lx %lx %lx.%lx %s", status.st_dev, status.st_ino,
				    status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec,
				    binary->path);
	bool added;
	u32 id = intern(&objects->identities, key, strlen(key), &added);
	struct code_object *object, **entry = vec_reach(&objects->by_identity, id);

	object = *entry = *entry ?: zalloc(sizeof(*object));
	if (object->users++) {
		binary_free(binary);
		return object;
	}
	object->id = id;
	object->binary = binary;
	if (status.st_ino)
		debug_find(objects->definer.search, binary, root);
	if (added)
		define_object(objects, object);
	return object;
}

struct code_object *code_object_get(struct code_objects *objects, u32 slot, u32 pid)
{
	struct code_object *object = vec_reach(&objects->slots, slot)->object;
	const struct binary *binary;

	if (object)
		return object;
	object = identify(objects, open_binary(objects, slot, pid), pid);
	objects->slots.at[slot].object = object;
	binary = object->binary;
	if (binary->file.elf && !binary->is_native && binary->is_program)
		notice(objects, objects->wishes,
		       format("%s is a 32-bit program: its heap, mappings and stacks are not traced",
			      binary->path));
	if (objects->wishes || slot >= MT_CHANNEL_FIRST_OBJECT)
		code_object_table(objects, slot, pid);
	return object;
}

static void release_slot(struct code_slot *slot)
{
	struct code_object *object = slot->object;

	*slot = (struct code_slot){};
	if (--object->users)
		return;
	binary_free(object->binary);
	object->binary = NULL;
	unwind_table_free(&object->table);
	object->has_table = false;
}

/* Programs of the root file system come back often, and it is never unmounted. */
static bool is_worth_keeping(const struct code_object *object, const struct stat *root)
{
	struct stat status = status_of(object->binary), named;

	return status.st_nlink && status.st_dev == root->st_dev &&
	       !stat(object->binary->path, &named) && named.st_ino == status.st_ino &&
	       named.st_dev == status.st_dev;
}

void code_objects_sweep(struct code_objects *objects, u64 unmapped_since)
{
	struct mt_forget request = { unmapped_since, MT_FIRST_OBJECT };
	struct stat root = {};

	stat("/", &root);
	for (; request.object < min(objects->slots.count, MT_MAX_OBJECTS); request.object++) {
		struct code_slot *slot = &objects->slots.at[request.object];

		if (slot->object && !slot->in_use && !is_worth_keeping(slot->object, &root) &&
		    !ioctl(objects->device, MT_IOC_FORGET, &request))
			release_slot(slot);
		slot->in_use = false;
	}
}

u32 code_object_location(struct code_objects *objects, struct code_object *object, u64 address)
{
	u32 id = map_get(&object->locations, address);

	if (!id) {
		id = ++objects->nr_locations;
		map_set(&object->locations, address, id);
		define_location_in(&objects->definer, id, object->id, address, object->binary);
	}
	return id;
}
