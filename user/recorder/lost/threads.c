// SPDX-License-Identifier: GPL-2.0-or-later
/* The roots that threads have: registers, the live part of each stack, and thread-local data. */
#include "recorder/lost/search.h"
#include "symbols/demangler.h"

#define MOST_FRAMES 1024
/* The C library's descriptor of a thread is smaller than this, and lies at the top of its stack. */
#define DESCRIPTOR_BYTES 4096
/* Of glibc's dynamic thread vector. */
#define TLS_ENTRY_BYTES 16

struct unwound_stack {
	const struct paused_thread *thread;
	const struct stack_copy *copy;
	VEC(struct live_frame) frames; /* innermost first */
	bool is_whole;
};

/* A return address may lie past the end of the function that made the call. */
static u64 instruction_of(const struct live_frame *frame)
{
	return frame->registers[DWARF_PC] - !frame->has_all_registers;
}

static const char *symbol_of(const struct live_frame *frame)
{
	const struct symbol *symbol =
		frame->binary ? binary_symbol_at(frame->binary, frame->address) : NULL;

	return symbol ? symbol->name : "";
}

static bool is_runtimes(const struct live_frame *frame)
{
	return frame->binary && role_of_object(frame->binary->path) == ROLE_RUNTIME;
}

/* A fiber's first frame may say that it is the outermost too, but it calls the program at once. */
static bool begins_thread(const struct unwound_stack *stack)
{
	const struct live_frame *second;

	if (stack->frames.count < 2)
		return false;
	second = &stack->frames.at[stack->frames.count - 2];
	return is_runtimes(second) || !strcmp(symbol_of(second), "start_thread") ||
	       starts_with(symbol_of(second), "__libc_start_main");
}

static void unwind(const struct search *search, struct unwound_stack *stack)
{
	struct live_frame frame = { .has_all_registers = true }, caller;
	enum unwound result = UNWOUND_CALLER;

	registers_to_dwarf(&stack->thread->registers, frame.registers);
	while (result == UNWOUND_CALLER && stack->frames.count < MOST_FRAMES) {
		const struct loaded *loaded = loaded_at(search, instruction_of(&frame));

		if (loaded) {
			frame.binary = loaded->object->binary;
			frame.address = instruction_of(&frame) - loaded->bias;
		}
		result = unwind_frame(stack->copy, &frame, &caller);
		vec_push(&stack->frames, frame);
		frame = caller;
	}
	stack->is_whole = result == UNWOUND_OUTERMOST && begins_thread(stack);
}

static bool ends_process(const char *function)
{
	static const char *const names[] = { "exit", "_exit", "_Exit", "quick_exit",
					     "__run_exit_handlers" };
	size_t i;

	for (i = 0; i < ARRAY_SIZE(names); i++)
		if (!strcmp(function, names[i]))
			return true;
	return false;
}

/*
 * The frames of exit() and of the agent lie where the program's last calls were, and have their
 * leftovers in every slot that they do not write. Returns how many there are.
 */
static size_t count_exit_frames(const struct search *search, const struct unwound_stack *stack)
{
	size_t i, count = 0;

	for (i = 0; i + 1 < stack->frames.count; i++) {
		const struct live_frame *frame = &stack->frames.at[i];
		const struct loaded *loaded = loaded_at(search, instruction_of(frame));

		if ((loaded && loaded->is_tracers) || ends_process(symbol_of(frame)))
			count = i + 1;
		else if (!is_runtimes(frame))
			break;
	}
	return count;
}

static void seed_registers(struct search *search, u32 root, const struct live_frame *frame)
{
	unsigned int number;

	for (number = 0; number < NR_DWARF_REGISTERS; number++)
		if (frame_has_register(frame, number))
			add_seed(search, root, frame->registers[number]);
}

static void seed_local(void *context, const char *function, const char *name, u64 word)
{
	if (word >= ((struct search *)context)->copy->image.lowest)
		add_seed(context, frame_root(context, function, name), word);
}

static void seed_frame(struct search *search, const struct unwound_stack *stack,
		       const struct live_frame *frame)
{
	const char *symbol = symbol_of(frame);
	autofree char *function = demangle(symbol, false);
	u64 address;
	u32 root;

	if (!frame->binary || has_no_holders(frame->binary))
		return;
	visit_locals(stack->copy, frame, search->stream->objects->definer.search, seed_local,
		     search);
	if (!*symbol)
		return;
	root = frame_root(search, function ?: symbol, NULL);
	seed_registers(search, root, frame);
	for (address = frame->registers[DWARF_SP]; address < frame->end; address += sizeof(u64))
		add_seed(search, root, stack_copy_word(stack->copy, address));
}

/* No call keeps anything in vector registers, so they are dead while the C library waits. */
static void seed_innermost(struct search *search, const struct unwound_stack *stack,
			   const struct live_frame *frame)
{
	const struct paused_thread *thread = stack->thread;
	u32 root = nameless_root(search, MT_HOLDER_THREADS);

	seed_registers(search, root, frame);
	if (!frame->has_all_registers ||
	    (is_in_system_call(&thread->registers) && is_runtimes(frame)))
		return;
	vec_for_each(word, &thread->vectors)
		add_seed(search, root, *word);
}

/*
 * Whether all of @area below this descriptor is its thread's stack. A stack that the program has
 * given, or that has no guard, may share its area. glibc's own begin with a guard, and say so.
 */
static bool is_its_own_stack(const struct image *image, const struct area *area, u64 descriptor)
{
	const struct area *guard = area_at(&image->areas, area->line.start - 1);
	u64 address, end = min(descriptor + DESCRIPTOR_BYTES, area->line.end);

	if (descriptor < area->line.start || !area_has_guard(&image->areas, area))
		return false;
	for (address = descriptor; address < end; address += WORD)
		if (image_word(image, address) - guard->line.start < area_size(guard))
			return true;
	return false;
}

/* A fiber may run within another's stack, whose lower frames then still live. */
static void set_stack(struct search *search, const struct unwound_stack *stack, u64 lowest_live)
{
	const struct image *image = &search->copy->image;
	const struct area *area =
		area_at(&image->areas, mt_untagged(registers_sp(&stack->thread->registers)));
	u64 top = registers_thread_pointer(&stack->thread->registers);

	if (area && is_main_stack(&area->line))
		top = area->line.end;
	else if (!area || top < lowest_live ||
		 !is_its_own_stack(image, area, top - DESCRIPTOR_BELOW))
		return;
	set_region(search, (struct region){ area->line.start, top, REGION_WHOLE,
					    nameless_root(search, MT_HOLDER_THREADS) });
	if (stack->is_whole)
		set_region(search,
			   (struct region){ area->line.start, lowest_live, REGION_SKIPPED });
}

static bool find_tls_segment(const struct binary *binary, GElf_Phdr *segment)
{
	int i;

	for (i = 0; gelf_getphdr(binary->file.elf, i, segment); i++)
		if (segment->p_type == PT_TLS)
			return true;
	return false;
}

/* A static program's first thread has all this in the heap. */
static void set_thread_locals(struct search *search, u64 pointer)
{
	struct region region = { pointer - DESCRIPTOR_BELOW,
				 pointer - DESCRIPTOR_BELOW + DESCRIPTOR_BYTES, REGION_WHOLE,
				 nameless_root(search, MT_HOLDER_THREADS) };
	const struct area *area = area_at(&search->copy->image.areas, pointer);
	GElf_Phdr segment;

	if (!area)
		return;
	region.start = max(region.start, area->line.start);
	region.end = min(region.end, area->line.end);
	set_region(search, region);
	region.kind = REGION_THREAD_LOCAL;
	vec_for_each(loaded, &search->loaded) {
		const struct binary *binary = loaded->object->binary;

		if (!binary->is_program || !find_tls_segment(binary, &segment))
			continue;
		region.loaded = loaded;
		region.base = program_tls_address(pointer, &segment);
		region.start = region.base;
		region.end = region.base + segment.p_memsz;
		set_region(search, region);
	}
}

/* Outer frames come first: an inner one's pointer is mostly a cursor into what those own. */
static void add_thread(struct search *search, const struct paused_thread *thread,
		       const struct stack_copy *copy)
{
	struct unwound_stack stack = { thread, copy };
	const struct live_frame *innermost;
	size_t i, first = 0;

	unwind(search, &stack);
	if (thread->tid == search->copy->exiting_tid)
		first = count_exit_frames(search, &stack);
	innermost = &stack.frames.at[first];
	for (i = stack.frames.count; i > first; i--)
		seed_frame(search, &stack, &stack.frames.at[i - 1]);
	seed_innermost(search, &stack, innermost);
	set_stack(search, &stack,
		  less(innermost->registers[DWARF_SP], first ? 0 : MT_RED_ZONE_BYTES));
	set_thread_locals(search, registers_thread_pointer(&thread->registers));
	vec_free(&stack.frames);
}

/* An address near the start of the first in this range, or 0. */
static u64 find_descriptor(const struct image *image, u64 start, u64 end)
{
	struct image_cursor cursor = image_cursor_at(image, start);
	u64 words[THREAD_HEADER_WORDS];
	size_t i;

	while (image_next(image, &cursor) && cursor.address < end) {
		if (cursor.value != cursor.address || cursor.address < start)
			continue;
		for (i = 0; i < ARRAY_SIZE(words); i++)
			words[i] = image_word(image, cursor.address - WORD + i * WORD);
		if (is_thread_header(words, cursor.address))
			return cursor.address;
	}
	return 0;
}

static bool has_live_thread(const struct process_copy *copy, u64 descriptor)
{
	vec_for_each(thread, &copy->threads)
		if (registers_thread_pointer(&thread->registers) - descriptor <= DESCRIPTOR_BELOW)
			return true;
	return false;
}

/* An object whose code is in several mappings is listed once for each, in a row. */
static size_t count_tls_objects(const struct search *search)
{
	const struct binary *last = NULL;
	GElf_Phdr segment;
	size_t count = 0;

	vec_for_each(loaded, &search->loaded) {
		const struct binary *binary = loaded->object->binary;

		count += binary != last && find_tls_segment(binary, &segment);
		last = binary;
	}
	return count;
}

/*
 * The word at a thread pointer leads to a table of each object's thread-local block. Those in the
 * stack's mapping lie at the same distance in every thread, and those from the heap do not.
 */
static u64 last_static_block(const struct search *search, u64 pointer, u64 live_pointer)
{
	const struct image *image = &search->copy->image;
	u64 table = image_word(image, pointer), live_table = image_word(image, live_pointer);
	u64 i, last = pointer;

	for (i = count_tls_objects(search); i > 0; i--) {
		u64 block = image_word(image, table + i * TLS_ENTRY_BYTES);
		u64 live_block = image_word(image, live_table + i * TLS_ENTRY_BYTES);

		if (block - pointer == live_block - live_pointer &&
		    area_at(&image->areas, block) == area_at(&image->areas, pointer))
			last = max(last, block);
	}
	return last;
}

/*
 * Where thread-local data follows the descriptor, a live thread shows at what distance. The stack's
 * mapping may have merged with the next one, so it is known to be its own only to the end of the
 * page in which the last block begins.
 */
static void skip_locals_above(struct search *search, u64 descriptor)
{
	vec_for_each(thread, &search->copy->threads) {
		u64 pointer = registers_thread_pointer(&thread->registers);
		u64 own =
			find_descriptor(&search->copy->image, pointer - DESCRIPTOR_BELOW, pointer);
		u64 ended = descriptor + (pointer - own), end;

		if (!own)
			continue;
		end = round_up(last_static_block(search, ended, pointer) + 1, PAGE_BYTES);
		set_region(search,
			   (struct region){ ended + CONTROL_BLOCK_BYTES, end, REGION_SKIPPED });
		return;
	}
}

/* glibc keeps the stacks of ended threads for new ones. The descriptor still has their results. */
static void skip_if_ended(struct search *search, const struct area *area)
{
	const struct image *image = &search->copy->image;
	u64 descriptor;

	if (area_has_file(area) || !area_has_guard(&image->areas, area))
		return;
	descriptor = find_descriptor(image, area->line.start, area->line.end);
	if (!descriptor || has_live_thread(search->copy, descriptor) ||
	    !is_its_own_stack(image, area, descriptor))
		return;
	set_region(search, (struct region){ area->line.start, descriptor, REGION_SKIPPED });
	skip_locals_above(search, descriptor);
}

void add_threads(struct search *search)
{
	const struct process_copy *copy = search->copy;
	size_t i;

	vec_for_each(area, &copy->image.areas.list)
		skip_if_ended(search, area);
	for (i = 0; i < copy->threads.count; i++)
		add_thread(search, &copy->threads.at[i], &copy->stacks.at[i]);
}
