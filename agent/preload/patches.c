// SPDX-License-Identifier: GPL-2.0-or-later OR MIT
/*
 * Allocators that symbols do not lead to: one that is linked in, or opened later, or a second
 * C library. Their entries get the jumps of memtrace/agent/patch.h, before any of their code has run.
 */
#include "preload.h"

#include <sys/mman.h>

/* Room is looked for below the code, where it is in the way of no heap, and well within a jump. */
#define SEARCH_STEP (2UL << 20)

/* What one entry's jump leads to. */
struct trampoline {
	__u8 jump_to_stub[8];
	void *stub;
	__u8 code[MT_MAX_COPY_CODE_BYTES];
};

/* One allocator's. It is never unmapped: the stubs point into it. */
struct trampolines {
	struct span code;
	struct trampoline each[];
};

/* Code that was passed over may be running by the next time, and then it is too late. */
static bool gave_up;

static const __u8 jump_to_stub[] = FAR_JUMP;

static bool is_within_reach(__u64 address, struct span code)
{
	return address + MT_JUMP_REACH > code.end && address < code.start + MT_JUMP_REACH;
}

/* The first try leaves the choice to the kernel. */
static struct trampolines *map_near(struct span code, size_t size)
{
	__u64 distance, hint = 0;
	long address;

	for (distance = SEARCH_STEP; distance < MT_JUMP_REACH; distance += SEARCH_STEP) {
		address = map_privately(hint, size);
		if (address < 0)
			return NULL;
		if (is_within_reach(address, code))
			return (void *)address;
		system_call(SYS_munmap, address, (long)size, 0, 0);
		hint = code.start - distance;
	}
	return NULL;
}

static bool build(struct trampoline *trampoline, const struct mt_patch *patch, const __u8 *function,
		  const struct span *code)
{
	const struct mt_displaced *displaced = &patch->displaced;

	if (memcmp(function, displaced->original, displaced->original_bytes) != 0)
		return false;
	memcpy(trampoline->jump_to_stub, jump_to_stub, sizeof(jump_to_stub));
	if (!mt_place_copy(trampoline->code, displaced, (__u64)function, (__u64)trampoline->code))
		return false;
	trampoline->stub = stub_create(&(struct entry){ trampoline->code, code, patch->probe });
	return trampoline->stub;
}

static void write_jump(__u8 *function, const struct trampoline *trampoline)
{
	mt_make_jump(function, (__u64)function, (__u64)trampoline->jump_to_stub);
	__builtin___clear_cache((char *)function, (char *)function + MT_JUMP_BYTES);
}

static bool protect(const void *start, size_t size, int protection)
{
	return !system_call(SYS_mprotect, (long)start, (long)size, protection, 0);
}

struct target {
	const struct mt_patch *patches;
	unsigned int count;
	struct span code;
	__u64 offset;
};

/* NULL if it lies in another of the file's mappings. */
static __u8 *function_for(const struct target *target, const struct mt_patch *patch)
{
	__u64 address = patch->probe.file_offset - target->offset + target->code.start;

	return span_holds(&target->code, address) ? (__u8 *)address : NULL;
}

/* Nothing is written to the code unless all of this succeeds, so no block is seen only in part. */
static struct trampolines *build_all(const struct target *target)
{
	size_t size = sizeof(struct trampolines) + target->count * sizeof(struct trampoline);
	struct trampolines *all = map_near(target->code, size);
	unsigned int i;

	if (!all)
		return NULL;
	all->code = target->code;
	for (i = 0; i < target->count; i++) {
		struct mt_patch patch = target->patches[i];
		const __u8 *function = function_for(target, &patch);

		if (patch.check != mt_patch_check(&patch))
			return NULL;
		if (function && !build(&all->each[i], &patch, function, &all->code))
			return NULL;
	}
	__builtin___clear_cache((char *)all, (char *)all + size);
	return protect(all, size, PROT_READ | PROT_EXEC) ? all : NULL;
}

/* The code stays executable throughout: a policy may refuse to make it so again. */
static bool apply(const struct target *target)
{
	const struct trampolines *all = build_all(target);
	size_t size = target->code.end - target->code.start;
	void *code = (void *)target->code.start;
	int protection = protection_at(target->code.start);
	unsigned int i;

	if (!all || !(protection & PROT_EXEC) || !protect(code, size, protection | PROT_WRITE))
		return false;
	for (i = 0; i < target->count; i++)
		if (all->each[i].stub)
			write_jump(function_for(target, &target->patches[i]), &all->each[i]);
	protect(code, size, protection);
	return true;
}

/* A function may begin with a jump of its own. */
bool is_patched(const void *function)
{
	const struct trampoline *trampoline =
		(const void *)mt_jump_target(function, (__u64)function);

	return trampoline &&
	       !memcmp(trampoline->jump_to_stub, jump_to_stub, sizeof(jump_to_stub)) &&
	       library_holds(&ourselves, (__u64)trampoline->stub);
}

/* All code is visited each time, since a file may have been mapped anew at the same place. */
static bool needs_patches(const struct target *target)
{
	unsigned int i;

	for (i = 0; i < target->count; i++) {
		const __u8 *function = function_for(target, &target->patches[i]);

		if (function && !is_patched(function))
			return true;
	}
	return false;
}

static void give_up(void)
{
	static bool has_told;

	if (!has_told)
		tell_gap(
			"has an allocator of its own that the preload engine could not get in front of; use --engine uprobe");
	has_told = true;
	gave_up = true;
}

static void patch_object(const struct mt_channel_object *object, struct span code, __u64 offset)
{
	unsigned int first = object->first_patch;
	struct target target = { &channel->patches[first], object->nr_patches, code, offset };

	if (library_holds(&allocator, code.start) || library_holds(&c_library, code.start) ||
	    library_holds(&ourselves, code.start) || first + target.count > MT_CHANNEL_PATCHES)
		return;
	if (!object->lacks_patches && !needs_patches(&target))
		return;
	if (gave_up || object->lacks_patches || has_shadow_stack() || !apply(&target))
		give_up();
}

void patch_new_code(void)
{
	if (!each_code(patch_object))
		gave_up = true;
}

void look_for_unpatched_code(void)
{
	gave_up = true;
	each_code(patch_object);
}
