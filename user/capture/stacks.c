// SPDX-License-Identifier: GPL-2.0-or-later
#include "capture/stacks.h"

struct copy {
	struct code_maps *maps;
	const struct code_map *map;
	u64 start;
	struct mt_text bytes;
};

static struct mt_rule find_rule(void *context, u64 pc)
{
	const struct copy *copy = context;

	return code_rule(copy->maps, copy->map, pc);
}

static bool read_word(void *context, u64 address, u64 *word)
{
	const struct copy *copy = context;

	if (copy->bytes.size < sizeof(*word) ||
	    address - copy->start > copy->bytes.size - sizeof(*word))
		return false;
	memcpy(word, (const u8 *)copy->bytes.data + (address - copy->start), sizeof(*word));
	return true;
}

/* The module has put the real return addresses into the copy. */
static u64 keep_word(void *context __attribute__((unused)), u64 slot __attribute__((unused)),
		     u64 word)
{
	return word;
}

/* Returns whether the stack is cut. */
static bool walk_copy(struct code_maps *maps, const struct mt_event *event,
		      struct mt_frames *frames)
{
	static const struct mt_walk_ops ops = { find_rule, read_word, keep_word };
	struct copy copy = { maps, code_map_of(maps, event->pid), event->arg.copy.sp,
			     event->text[1] };
	struct mt_cursor cursor = {
		.ip = event->arg.copy.ip,
		.sp = event->arg.copy.sp,
		.bp.word = event->arg.copy.bp,
		.bx.word = event->arg.copy.bx,
		.interrupted = event->arg.copy.interrupted,
	};

	return mt_walk(&ops, &copy, &cursor, frames) != MT_WALK_WHOLE;
}

static u32 remember(struct stack_resolver *resolver, const u32 *key, size_t count)
{
	u32 known = intern(&resolver->known, key, count * sizeof(*key), NULL);

	vec_reach(&resolver->ids, known);
	return known;
}

static u32 locate(struct stack_resolver *resolver, u32 pid, const struct mt_frames *frames,
		  bool cut)
{
	struct code_map *map = code_map_of(&resolver->maps, pid);
	u32 i, key[1 + MT_MAX_FRAMES];

	for (i = 0; i < frames->count; i++) {
		key[1 + i] = code_location(&resolver->maps, map, frames->pc[i]);
		if (!key[1 + i])
			break;
	}
	key[0] = cut || i < frames->count;
	return i ? remember(resolver, key, 1 + i) : 0;
}

void stacks_define(struct stack_resolver *resolver, const struct mt_event *event)
{
	bool copied = event->type == MT_STACK_COPY;
	struct mt_frames frames;
	bool cut;

	frames.count = min(event->text[0].size / sizeof(u64), MT_MAX_FRAMES);
	memcpy(frames.pc, event->text[0].data, frames.count * sizeof(u64));
	cut = copied ? walk_copy(&resolver->maps, event, &frames) : event->arg.frames.cut;
	*vec_reach(&resolver->slots, copied ? event->arg.copy.id : event->arg.frames.id) =
		locate(resolver, event->pid, &frames, cut);
}

static u32 define_whole(struct stack_resolver *resolver, u32 known)
{
	struct definer *definer = &resolver->maps.objects.definer;
	struct mt_event event = { .type = MT_STACK, .time = *definer->now };
	struct mt_text text = interned(&resolver->known, known);
	const u32 *key = text.data;

	if (resolver->ids.at[known].whole)
		return resolver->ids.at[known].whole;
	event.arg.frames.id = ++resolver->nr_defined;
	event.arg.frames.cut = key[0];
	event.text[0] = (struct mt_text){ key + 1, text.size - sizeof(*key) };
	sink_put(definer->sink, &event);
	return resolver->ids.at[known].whole = event.arg.frames.id;
}

static u32 without_wrappers(struct stack_resolver *resolver, u32 known)
{
	struct mt_text text = interned(&resolver->known, known);
	size_t skipped = 0, count = text.size / sizeof(u32);
	u32 key[1 + MT_MAX_FRAMES];

	memcpy(key, text.data, text.size);
	while (skipped + 2 < count && *vec_reach(&resolver->maps.is_wrapper, key[1 + skipped]))
		skipped++;
	key[skipped] = key[0];
	return skipped ? remember(resolver, key + skipped, count - skipped) : known;
}

u32 stacks_resolve_slowly(struct stack_resolver *resolver, u32 known, bool trim)
{
	u32 id = define_whole(resolver, trim ? without_wrappers(resolver, known) : known);

	if (trim)
		resolver->ids.at[known].trimmed = id;
	return id;
}

u32 stacks_of_caller(struct stack_resolver *resolver, u32 pid, u64 return_address)
{
	struct mt_frames frames;
	u32 known;

	frames.count = 1;
	frames.pc[0] = return_address - 1;
	known = locate(resolver, pid, &frames, true);
	return known ? define_whole(resolver, known) : 0;
}
