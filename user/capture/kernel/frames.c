// SPDX-License-Identifier: GPL-2.0-or-later
#include "capture/kernel/frames.h"
#include "proc/procfs.h"
#include "symbols/kernel/module_file.h"

#define OWN_MODULE "memtrace"
#define MAX_MODULE_INLINING 32

enum frame_kind {
	CALLER,
	OWN,
	HOOK, /* between the allocator and a handler */
	DEBUGGER, /* of a debug kernel, whose records are no part of what they are about */
	DISPATCHER, /* of interrupts: the frames beyond it are of whatever happened to be running */
	PAGE_ALLOCATOR,
	BLOCK_ALLOCATOR, /* whose blocks are sampled, and so not its pages */
	VMALLOC, /* one or the other, by whether it is probed */
};

struct kernel_module {
	char *name, *loaded_from;
	bool is_out_of_tree, was_sought;
	struct module_file *file; /* or NULL */
};

/* Each stands for all names that begin with it, after any underscores. */
static enum frame_kind kind_of_function(const char *name)
{
	/* clang-format off */
	static const char *const hooks[] = {
		"stack_trace_save", "save_stack_trace", "traceiter_", "trace_", "pre_handler_kretprobe",
		"aggr_pre_handler", "kprobe_", "ftrace_", "opt_pre_handler", "optimized_callback",
		"do_int3", "exc_int3", "asm_exc_int3", "int3", "call_break_hook", "brk_handler",
		"do_debug_exception", "el1_dbg", "el1_brk64", "do_el1_brk64", "el1h_64_sync", "el1_sync",
		NULL,
	};
	static const char *const debuggers[] = {
		"create_object", "kmemleak_", "stack_depot_", "debug_object", NULL,
	};
	static const char *const dispatchers[] = {
		"do_softirq", "handle_softirqs", "handle_irq_event", "handle_percpu_",
		"hrtimer_run_queues", "irq_work_run", "flush_smp_call_function_queue", NULL,
	};
	static const char *const page_allocators[] = {
		"alloc_pages", "alloc_frozen_pages", "alloc_page_interleave", "get_free_pages",
		"get_zeroed_page", "folio_alloc", "kvmalloc", "kvrealloc", "vmalloc", "vzalloc",
		"vcalloc", "vm_area_alloc_pages", NULL,
	};
	static const char *const block_allocators[] = {
		"kmalloc", "do_kmalloc", "kmem_cache_", "kmem_getpages", "slab_alloc", "alloc_slab",
		"allocate_slab", "new_slab", "refill_objects", "cache_grow", "cache_alloc", "krealloc",
		"do_krealloc", "kmemdup", "kstrdup", "kstrndup", "memdup_user", "vmemdup_user",
		NULL,
	};
	/* clang-format on */

	name += strspn(name, "_");
	if (!*name || starts_with_any(name, hooks))
		return HOOK;
	if (starts_with_any(name, debuggers))
		return DEBUGGER;
	if (starts_with_any(name, dispatchers))
		return DISPATCHER;
	if (starts_with(name, "vmalloc_node_range"))
		return VMALLOC;
	if (starts_with_any(name, block_allocators))
		return BLOCK_ALLOCATOR;
	return starts_with_any(name, page_allocators) ? PAGE_ALLOCATOR : CALLER;
}

/* This cuts @text up, and points into it. */
static struct kernel_place parse_place(char *text)
{
	struct kernel_place place = { .function = strsep(&text, "+") };
	const char *offset = strsep(&text, "/"), *size = strsep(&text, "[");

	place.module = strsep(&text, " ]");
	place.offset = offset ? strtoull(offset, NULL, 16) : 0;
	place.size = size ? strtoull(size, NULL, 16) : 0;
	return place;
}

/* One that has been unloaded already is seldom one of the kernel's own. */
static bool is_out_of_tree(const char *name)
{
	autofree char *path = format("/sys/module/%s/taint", name);
	autofree char *taint = read_text(path);

	return !taint || strchr(taint, 'O');
}

static void add_module(struct kernel_frames *frames, struct mt_text name, struct mt_text path)
{
	struct kernel_module *module = zalloc(sizeof(*module));

	module->name = text_dup(name);
	module->loaded_from = path.size ? text_dup(path) : NULL;
	module->is_out_of_tree = is_out_of_tree(module->name);
	vec_push(&frames->modules, module);
}

/* Counts from 1. */
static size_t serial_of_module(struct kernel_frames *frames, const char *name)
{
	size_t serial;

	for (serial = frames->modules.count; serial > 0; serial--)
		if (!strcmp(frames->modules.at[serial - 1]->name, name))
			return serial;
	add_module(frames, text_of(name), (struct mt_text){});
	return frames->modules.count;
}

static void add_frame(struct kernel_frames *frames, u64 id, struct mt_text name)
{
	autofree char *text = text_dup(name), *copy = text_dup(name), *key = NULL;
	struct kernel_place place = parse_place(copy);
	size_t serial = place.module ? serial_of_module(frames, place.module) : 0;
	struct kernel_frame *frame;
	u32 index;

	key = format("%zu %s", serial, text);
	index = intern(&frames->names, key, strlen(key), NULL);
	map_set(&frames->by_id, id, index);
	frame = vec_reach(&frames->frames, index);
	frame->module = serial ? frames->modules.at[serial - 1] : NULL;
	if (!serial || strstr(place.module, "builtin__"))
		frame->kind = kind_of_function(place.function);
	else
		frame->kind = strcmp(place.module, OWN_MODULE) ? CALLER : OWN;
}

void kernel_frames_add(struct kernel_frames *frames, const struct mt_event *event)
{
	if (event->type == MT_KERNEL_MODULE)
		add_module(frames, event->text[MT_TEXT_NAME], event->text[MT_TEXT_MODULE_PATH]);
	else
		add_frame(frames, event->arg.kernel.id, event->text[MT_TEXT_NAME]);
}

static bool is_in_kernel_header(const struct source_frame *line)
{
	return line->file &&
	       (strstr(line->file, "include/linux/") || strstr(line->file, "include/asm"));
}

/* Only a module from outside the kernel's tree gets lines, since only that is its user's to fix. */
static size_t find_lines(struct kernel_module *module, struct debug_search *search,
			 const struct kernel_place *place, struct source_frame *lines)
{
	size_t count, first = 0;

	if (!module || !module->is_out_of_tree)
		return 0;
	if (!module->was_sought)
		module->file = module_file_find(search, module->name, module->loaded_from);
	module->was_sought = true;
	count = module->file ? module_file_frames(module->file, place, lines, MAX_MODULE_INLINING) :
			       0;
	/* kmalloc() and its like are inlined. */
	while (first + 1 < count && is_in_kernel_header(&lines[first]))
		first++;
	memmove(lines, lines + first, (count - first) * sizeof(*lines));
	return count - first;
}

static u32 object_of(struct code_objects *objects, const struct kernel_module *module)
{
	autofree char *path = module ? format(MODULE_PATH_PREFIX "%s%s", module->name,
					      module->is_out_of_tree ? OUT_OF_TREE_MARK : "") :
				       NULL;

	return code_object_without_file(objects, path ?: KERNEL_NAME)->id;
}

/* A location's address is its offset in its function. */
static u32 location_of(struct kernel_frames *frames, struct code_objects *objects, u32 index)
{
	struct kernel_frame *frame = &frames->frames.at[index];
	struct source_frame lines[MAX_MODULE_INLINING];
	autofree char *text = NULL;
	struct kernel_place place;
	size_t i, count;
	u32 object;

	if (frame->location)
		return frame->location;
	text = must(strdup(strchr(interned(&frames->names, index).data, ' ') + 1));
	place = parse_place(text);
	count = find_lines(frame->module, objects->definer.search, &place, lines);
	if (!count)
		lines[count++] = (struct source_frame){};
	for (i = 0; i < count; i++)
		lines[i].symbol = lines[i].symbol ?: place.function;
	object = object_of(objects, frame->module);
	frame->location = ++objects->nr_locations;
	define_location(&objects->definer, frame->location, object, place.offset, lines, count);
	return frame->location;
}

int kernel_frames_locate(struct kernel_frames *frames, struct code_objects *objects,
			 const struct mt_event *event, u32 locations[MT_MAX_KERNEL_FRAMES])
{
	const u64 *ids = event->text[MT_TEXT_KERNEL_FRAMES].data;
	size_t i, depth = event->text[MT_TEXT_KERNEL_FRAMES].size / sizeof(*ids);
	bool is_past_hook = false;
	int count = 0;

	for (i = 0; i < min(depth, MT_MAX_KERNEL_FRAMES); i++) {
		u32 index = map_get(&frames->by_id, ids[i]);
		enum frame_kind kind = index ? frames->frames.at[index].kind : HOOK;

		if (kind == VMALLOC)
			kind = event->arg.kernel.probes_vmalloc ? BLOCK_ALLOCATOR : PAGE_ALLOCATOR;
		if (kind == DEBUGGER || (kind == OWN && is_past_hook))
			return -1;
		if (kind == BLOCK_ALLOCATOR && !count && event->arg.kernel.is_page)
			return -1;
		if (kind == OWN || kind == HOOK)
			continue;
		is_past_hook = true;
		if (count || kind == CALLER || kind == DISPATCHER)
			locations[count++] = index;
		if (kind == DISPATCHER)
			break;
	}
	for (i = 0; i < (size_t)count; i++)
		locations[i] = location_of(frames, objects, locations[i]);
	return count;
}

void kernel_frames_free(struct kernel_frames *frames)
{
	vec_for_each(module, &frames->modules) {
		module_file_free((*module)->file);
		free((*module)->name);
		free((*module)->loaded_from);
		free(*module);
	}
	vec_free(&frames->modules);
	vec_free(&frames->frames);
	intern_free(&frames->names);
	map_free(&frames->by_id);
}
