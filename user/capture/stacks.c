// SPDX-License-Identifier: GPL-2.0-or-later
#include "capture/stacks.h"

/* A jit_version that makes the first use of a slot check its names. */
#define STALE_VERSION UINT32_MAX

/* The top of a stack that the module could not walk, for lack of rows. */
struct stack_copy {
	struct code_maps *maps;
	const struct code_map *map;
	u64 start;
	struct mt_text bytes;
	struct mt_copied_state state; /* zeros, from the module of release 0.1.0 */
};

void stacks_free(struct stack_resolver *resolver)
{
	code_maps_free(&resolver->maps);
	kernel_frames_free(&resolver->kernel);
	intern_free(&resolver->known);
	vec_free(&resolver->ids);
	vec_for_each(slots, &resolver->slots)
		free(*slots);
	vec_free(&resolver->slots);
}

static struct mt_rule find_rule(void *context, u64 pc)
{
	const struct stack_copy *copy = context;

	return code_rule(copy->maps, copy->map, pc);
}

static bool read_within(struct mt_text bytes, u64 offset, u64 *word)
{
	if (bytes.size < sizeof(*word) || offset > bytes.size - sizeof(*word))
		return false;
	memcpy(word, (const u8 *)bytes.data + offset, sizeof(*word));
	return true;
}

static bool read_word(void *context, u64 address, u64 *word)
{
	const struct stack_copy *copy = context;
	struct mt_text red_zone = { copy->state.red_zone, MT_RED_ZONE_BYTES };
	u64 offset = address - copy->start;

	return read_within(copy->bytes, offset, word) ||
	       read_within(red_zone, offset + MT_RED_ZONE_BYTES, word);
}

/* The module has put the real return addresses into the copy. */
static u64 keep_word(void *context __attribute__((unused)), u64 sp __attribute__((unused)),
		     u64 word)
{
	return word;
}

static void take_state(struct stack_copy *copy, struct mt_text state, struct mt_register *others)
{
	int number;

	if (state.size == sizeof(copy->state))
		memcpy(&copy->state, state.data, state.size);
	for (number = 0; number < MT_NR_REGISTERS; number++)
		others[number] = (struct mt_register){ .word = copy->state.registers[number] };
}

/* Adds to @frames. Returns whether the stack is cut. */
static bool walk_copy(struct code_maps *maps, const struct mt_event *event,
		      struct mt_frames *frames)
{
	static const struct mt_walk_ops ops = { find_rule, read_word, keep_word };
	struct stack_copy copy = {
		.maps = maps,
		.map = code_map_of(maps, event->pid),
		.start = event->arg.copy.sp,
		.bytes = event->text[MT_TEXT_COPY_BYTES],
	};
	struct mt_register others[MT_NR_REGISTERS];
	struct mt_cursor cursor = {
		.ip = event->arg.copy.ip,
		.sp = event->arg.copy.sp,
		.bp.word = event->arg.copy.bp,
		.others = others,
	};

	mt_cursor_second(&cursor)->word = event->arg.copy.bx;
	mt_cursor_set_state(&cursor, event->arg.copy.interrupted);
	take_state(&copy, event->text[MT_TEXT_COPY_STATE], others);
	return mt_walk(&ops, &copy, &cursor, frames) != MT_WALK_WHOLE;
}

/* Returns its id in @resolver->known. */
static u32 remember(struct stack_resolver *resolver, const struct located_stack *stack)
{
	size_t size = offsetof(struct located_stack, locations) + stack->depth * sizeof(u32);
	u32 known = intern(&resolver->known, stack, size, NULL);

	vec_reach(&resolver->ids, known);
	return known;
}

static void recall(const struct stack_resolver *resolver, u32 known, struct located_stack *stack)
{
	struct mt_text bytes = interned(&resolver->known, known);

	memcpy(stack, bytes.data, bytes.size);
}

/* The stack ends at the first address that is in no code. Returns 0 if nothing is left. */
static u32 locate(struct stack_resolver *resolver, u32 pid, const struct mt_frames *frames,
		  bool cut)
{
	struct code_map *map = code_map_of(&resolver->maps, pid);
	struct located_stack stack;
	size_t i;

	stack.depth = 0;
	for (i = 0; i < frames->count; i++) {
		u32 location = code_location(&resolver->maps, map, frames->pc[i]);

		if (!location)
			break;
		if (!location_is(&resolver->maps, location, IN_HOOK))
			stack.locations[stack.depth++] = location;
	}
	stack.is_mixed = false;
	stack.cut = cut || i < frames->count;
	return stack.depth ? remember(resolver, &stack) : 0;
}

static struct stack_slot *slot_of(struct stack_resolver *resolver, u32 id)
{
	struct stack_slot **slots = vec_reach(&resolver->slots, id / MT_STACK_SLOTS);

	if (!*slots)
		*slots = zalloc(MT_STACK_SLOTS * sizeof(**slots));
	return &(*slots)[id % MT_STACK_SLOTS];
}

static bool has_generated_code(const struct stack_resolver *resolver, u32 known)
{
	struct located_stack stack;
	size_t i;

	if (!known || !resolver->maps.generated_addresses.count)
		return false;
	recall(resolver, known, &stack);
	for (i = 0; i < stack.depth; i++)
		if (code_generated_address(&resolver->maps, stack.locations[i]))
			return true;
	return false;
}

void stacks_define(struct stack_resolver *resolver, const struct mt_event *event)
{
	struct mt_text addresses = event->text[MT_TEXT_ADDRESSES];
	struct mt_frames frames;
	u32 slot, known;
	bool cut;

	frames.count = min(addresses.size / sizeof(u64), MT_MAX_FRAMES);
	memcpy(frames.pc, addresses.data, frames.count * sizeof(u64));
	if (event->type == MT_STACK_COPY) {
		slot = event->arg.copy.id;
		cut = walk_copy(&resolver->maps, event, &frames);
	} else {
		slot = event->arg.frames.id;
		cut = event->arg.frames.cut;
	}
	known = locate(resolver, event->pid, &frames, cut);
	*slot_of(resolver, slot) = (struct stack_slot){ known, has_generated_code(resolver, known) ?
								       STALE_VERSION :
								       0 };
}

void stacks_add_python(struct stack_resolver *resolver, const struct mt_event *event)
{
	struct stack_slot slot = *slot_of(resolver, event->arg.python_stack.native);
	struct located_stack stack = { .cut = true };

	if (slot.known)
		recall(resolver, slot.known, &stack);
	if (mix_python_frames(&resolver->maps, event, &stack))
		slot.known = remember(resolver, &stack);
	*slot_of(resolver, event->arg.python_stack.id) = slot;
}

void stacks_rename(struct stack_resolver *resolver, struct stack_slot *slot, u32 pid)
{
	struct code_maps *maps = &resolver->maps;
	struct code_map *map = code_map_of(maps, pid);
	u32 version = code_jit_version(maps, map);
	struct located_stack stack;
	size_t i;

	if (slot->jit_version == version)
		return;
	recall(resolver, slot->known, &stack);
	for (i = 0; i < stack.depth; i++) {
		u64 address = code_generated_address(maps, stack.locations[i]);

		if (address)
			stack.locations[i] = code_location(maps, map, address) ?:
										 stack.locations[i];
	}
	*slot = (struct stack_slot){ remember(resolver, &stack), version };
}

/*
 * Returns its id in the trace. A sample in a trampoline has the call's stack but no allocator, so
 * the call gets a definition of its own if the sample came first.
 */
static u32 define(struct stack_resolver *resolver, u32 known, const char *allocator)
{
	struct definer *definer = &resolver->maps.objects.definer;
	struct mt_event event = { .type = MT_STACK, .time = *definer->now };
	struct stack_ids *ids = &resolver->ids.at[known];
	bool names_allocator = allocator && *allocator;
	struct located_stack stack;

	if (ids->as_it_is && (ids->names_allocator || !names_allocator))
		return ids->as_it_is;
	ids->as_it_is = ++resolver->nr_defined;
	ids->names_allocator = names_allocator;
	recall(resolver, known, &stack);
	event.arg.frames.id = ids->as_it_is;
	event.arg.frames.cut = stack.cut;
	event.text[MT_TEXT_STACK_LOCATIONS] =
		(struct mt_text){ stack.locations, stack.depth * sizeof(u32) };
	event.text[MT_TEXT_STACK_ALLOCATOR] = clipped(allocator);
	sink_put(definer->sink, &event);
	return ids->as_it_is;
}

/* One frame always stays. Returns the outermost of those that go, or 0. */
static u32 drop_wrappers(const struct code_maps *maps, struct located_stack *stack)
{
	size_t count = 0;
	u32 outermost = 0;

	for (; count + 1 < stack->depth; count++) {
		if (!location_is(maps, stack->locations[count], IN_WRAPPER))
			break;
		outermost = stack->locations[count];
	}
	drop_inner_frames(stack, count);
	return outermost;
}

u32 stacks_resolve_slowly(struct stack_resolver *resolver, u32 known, enum stack_use use)
{
	struct code_maps *maps = &resolver->maps;
	const char *allocator = NULL;
	struct located_stack stack;
	u32 id;

	recall(resolver, known, &stack);
	if (use != FOR_SAMPLE) {
		u32 wrapper = drop_wrappers(maps, &stack);

		allocator = callees_find_allocator(&maps->callees, stack.locations[0], wrapper);
	}
	if (use == FOR_ARENA)
		mark_python_arena(maps, &stack);
	else if (use != FOR_MAPPING)
		drop_inner_machinery(maps, &stack);
	id = define(resolver, remember(resolver, &stack), allocator);
	resolver->ids.at[known].by_use[use] = id;
	return id;
}

bool stacks_join_kernel(struct stack_resolver *resolver, struct mt_event *event)
{
	struct located_stack stack = {};
	u32 inner[MT_MAX_KERNEL_FRAMES], known = stacks_known(resolver, event);
	int count = kernel_frames_locate(&resolver->kernel, &resolver->maps.objects, event, inner);

	if (count < 0)
		return false;
	if (known) {
		recall(resolver, known, &stack);
		drop_inner_machinery(&resolver->maps, &stack);
	}
	if (stack.depth + count > MT_MAX_FRAMES) {
		stack.depth = MT_MAX_FRAMES - count;
		stack.cut = true;
	}
	memmove(stack.locations + count, stack.locations, stack.depth * sizeof(u32));
	memcpy(stack.locations, inner, count * sizeof(u32));
	stack.depth += count;
	event->arg.stack = stack.depth ? remember(resolver, &stack) : 0;
	return true;
}

u32 stacks_define_known(struct stack_resolver *resolver, u32 known)
{
	return known ? define(resolver, known, NULL) : 0;
}

u32 stacks_of_caller(struct stack_resolver *resolver, u32 pid, u64 return_address)
{
	struct mt_frames frames;
	u32 known;

	frames.count = 1;
	/* The byte before a return address is in the call, and so has the call's line. */
	frames.pc[0] = return_address - 1;
	known = locate(resolver, pid, &frames, true);
	return known ? define(resolver, known, NULL) : 0;
}
