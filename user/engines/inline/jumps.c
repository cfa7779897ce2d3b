// SPDX-License-Identifier: GPL-2.0-or-later
#include "engines/inline/jumps.h"
#include "engines/implementations.h"
#include "engines/inline/spare_code.h"
#include "engines/inline/stacks.h"
#include "proc/procfs.h"

#include <fcntl.h>
#include <unistd.h>

/* Where a jump of ours at @site leads, or 0. It may be another release's. */
static u64 target_at(const struct tracee *tracee, u64 site)
{
	const struct mt_maps_line *line;
	u8 bytes[MT_JUMP_BYTES];
	u64 target;

	target = peek(tracee, site, bytes, sizeof(bytes)) ? mt_jump_target(bytes, site) : 0;
	line = maps_find(&tracee->maps, target);
	return line && is_image_path(line->path) ? target : 0;
}

static bool is_as_in_file(const struct tracee *tracee, const struct jump *jump)
{
	const struct mt_displaced *displaced = &jump->planned->displaced;
	size_t first = target_at(tracee, jump->hook.site) ? mt_jump_bytes(displaced->original) : 0;
	u8 bytes[MT_MAX_DISPLACED_BYTES];

	return peek(tracee, jump->hook.site, bytes, displaced->original_bytes) &&
	       !memcmp(bytes + first, displaced->original + first,
		       displaced->original_bytes - first);
}

static struct jump jump_for(const struct planned_hook *planned, const struct mt_maps_line *code)
{
	struct jump jump = { planned };
	struct mt_hook *hook = &jump.hook;

	hook->probe = planned->probe;
	hook->site = planned->probe.file_offset - code->offset + code->start;
	hook->after_site = hook->site + MT_NOP_BYTES;
	hook->code_start = code->start;
	hook->code_end = code->end;
	hook->errno_location =
		planned->to_errno_location ? hook->site + planned->to_errno_location : 0;
	hook->number = planned->number;
	hook->kind = planned->kind;
	memcpy(hook->original, planned->displaced.original, sizeof(hook->original));
	return jump;
}

int jumps_want(struct jumps *jumps, const struct hook_plan *plan, const struct mt_maps_line *code,
	       bool serves_unwinders)
{
	size_t nr_before = jumps->wanted.count;

	vec_for_each(planned, &plan->hooks) {
		struct jump jump = jump_for(planned, code);

		if (jump.hook.site - code->start >= code->end - code->start ||
		    (is_for_unwinders(planned->kind) && !serves_unwinders))
			continue;
		if (!is_as_in_file(jumps->tracee, &jump)) {
			jumps->wanted.count = nr_before;
			return refuse(
				jumps->tracee,
				"%s in %s has been changed, as by a breakpoint, a uprobe or another tracer; end that first",
				planned->name, plan->path);
		}
		vec_push(&jumps->wanted, jump);
	}
	return 0;
}

static void add_area(struct jumps *jumps, u64 start, u64 end)
{
	struct mt_trampoline area[AREA_BYTES / sizeof(struct mt_trampoline)];
	size_t i;

	for (; start < end && peek(jumps->tracee, start, area, sizeof(area)); start += sizeof(area))
		for (i = 0; i < ARRAY_SIZE(area); i++)
			vec_push(&jumps->trampolines,
				 (struct placed_trampoline){ start + i * sizeof(*area), area[i] });
}

static void read_areas(struct jumps *jumps)
{
	if (jumps->trampolines.count)
		return;
	vec_for_each(line, &jumps->tracee->maps.lines)
		if (line->executable && line->offset == jumps->image->area_offset &&
		    !strcmp(line->path, jumps->image->path))
			add_area(jumps, line->start, line->end);
}

/* Returns where its jump is to lead, or 0 if it cannot lie at @address. */
static u64 build(struct mt_trampoline *trampoline, u64 address, const struct jump *jump,
		 const struct placed_image *placed)
{
	const struct mt_head *head = &placed->index.heads[jump->hook.kind];
	u64 text = address + offsetof(struct mt_trampoline, text);
	size_t head_size = head->end - head->start;

	*trampoline = (struct mt_trampoline){ jump->hook };
	trampoline->hook.copy = text + head_size;
	memcpy(trampoline->text, &placed->bytes[head->start - placed->address], head_size);
	if (!is_within_reach(address, jump->hook.site) ||
	    !mt_place_copy(trampoline->text + head_size, &jump->planned->displaced, jump->hook.site,
			   trampoline->hook.copy))
		return 0;
	return text + head->entry - head->start;
}

/* It takes one that is just as it would be made, or else the first that is free. */
static int find_trampoline(struct jumps *jumps, struct jump *jump,
			   const struct placed_image *placed, bool takes_free)
{
	vec_for_each(each, &jumps->trampolines) {
		struct mt_trampoline content;
		u64 target;

		if (each->content.hook.site != (takes_free ? 0 : jump->hook.site))
			continue;
		target = build(&content, each->address, jump, placed);
		if (!target ||
		    (!takes_free && memcmp(&content, &each->content, sizeof(content)) != 0))
			continue;
		each->content = content;
		jump->hook = content.hook;
		jump->target = target;
		return takes_free ? poke(jumps->tracee, each->address, &content, sizeof(content)) :
				    0;
	}
	return 0;
}

static int map_area(struct jumps *jumps, struct loan *loan, u64 site)
{
	struct tracee *tracee = jumps->tracee;
	u64 address;

	maps_read(&tracee->maps, tracee->threads.at->tid);
	address = loan_map(loan,
			   &(struct loan_mapping){ find_hole(&tracee->maps, site, AREA_BYTES),
						   AREA_BYTES, PROT_READ | PROT_EXEC, MAP_PRIVATE,
						   LENT_IMAGE, jumps->image->area_offset });
	add_area(jumps, address, address ? address + AREA_BYTES : 0);
	return address ? 0 : -1;
}

static int prepare(struct jumps *jumps, struct jump *jump, struct loan *loan,
		   const struct placed_image *placed)
{
	find_trampoline(jumps, jump, placed, false);
	if (!jump->target && find_trampoline(jumps, jump, placed, true))
		return -1;
	if (jump->target)
		return 0;
	if (find_hole(&jumps->tracee->maps, jump->hook.site, AREA_BYTES) &&
	    (map_area(jumps, loan, jump->hook.site) || find_trampoline(jumps, jump, placed, true)))
		return -1;
	if (jump->target)
		return 0;
	return refuse(jumps->tracee,
		      "it has no free addresses within a jump of %s; use --engine uprobe",
		      jump->planned->name);
}

int jumps_prepare(struct jumps *jumps, struct loan *loan, const struct placed_image *placed)
{
	read_areas(jumps);
	vec_for_each(jump, &jumps->wanted)
		if (prepare(jumps, jump, loan, placed))
			return -1;
	return 0;
}

static bool is_in_place(const struct tracee *tracee, const struct placed_trampoline *trampoline)
{
	u64 site = trampoline->content.hook.site;

	return site && target_at(tracee, site) - trampoline->address < sizeof(trampoline->content);
}

/* A thread that has run only the landing pad of a jump has run nothing that the jump covers. */
static u64 site_of_begun_jump(const struct jumps *jumps, u64 pc)
{
	vec_for_each(each, &jumps->trampolines) {
		const struct mt_hook *hook = &each->content.hook;

		if (pc > hook->site && pc < hook->site + mt_jump_bytes(hook->original) &&
		    is_in_place(jumps->tracee, each))
			return hook->site;
	}
	return 0;
}

/* Where to go on if the bytes at @pc may be about to change: as a rule, in a copy. Otherwise 0. */
static u64 moved_pc(const struct jumps *jumps, u64 pc)
{
	u64 site = site_of_begun_jump(jumps, pc);

	if (site)
		return site;
	vec_for_each(jump, &jumps->wanted) {
		u64 offset = pc - jump->hook.site;

		if (offset < MT_JUMP_BYTES && jump->planned->displaced.moved_to[offset])
			return jump->hook.copy + jump->planned->displaced.moved_to[offset];
	}
	return 0;
}

/* A copy works whether or not its jump is ever written. */
static int move_threads(struct jumps *jumps, const struct stack_survey *survey)
{
	struct tracee *tracee = jumps->tracee;

	vec_for_each(thread, &tracee->threads) {
		u64 pc = moved_pc(jumps, registers_pc(&thread->registers));

		if (!pc)
			continue;
		registers_set_pc(&thread->registers, pc);
		if (set_registers(tracee, thread->tid, &thread->registers))
			return -1;
	}
	vec_for_each(interruption, &survey->interruptions) {
		u64 pc = moved_pc(jumps, interruption->pc);

		if (pc && poke(tracee, interruption->pc_place, &pc, sizeof(pc)))
			return -1;
	}
	return 0;
}

static bool is_wanted(const struct jumps *jumps, u64 site)
{
	vec_for_each(jump, &jumps->wanted)
		if (jump->hook.site == site)
			return true;
	return false;
}

/* Those for unwinders stay while an exception could meet a frame of ours. */
static int remove_unwanted(struct jumps *jumps, const struct stack_survey *survey)
{
	vec_for_each(each, &jumps->trampolines) {
		const struct mt_hook *hook = &each->content.hook;

		if (is_wanted(jumps, hook->site) || !is_in_place(jumps->tracee, each))
			continue;
		if (is_for_unwinders(hook->kind) && (survey->is_busy || survey->is_calling))
			jumps->has_kept_some = true;
		else if (poke(jumps->tracee, hook->site, hook->original,
			      mt_jump_bytes(hook->original)))
			return -1;
	}
	return 0;
}

static int write_wanted(struct jumps *jumps)
{
	u8 bytes[MT_JUMP_BYTES];

	vec_for_each(jump, &jumps->wanted) {
		if (target_at(jumps->tracee, jump->hook.site) == jump->target)
			continue;
		memcpy(bytes, jump->hook.original, sizeof(bytes));
		mt_make_jump(bytes, jump->hook.site, jump->target);
		if (poke(jumps->tracee, jump->hook.site, bytes, mt_jump_bytes(bytes)))
			return -1;
		jumps->nr_written++;
	}
	return 0;
}

int jumps_apply(struct jumps *jumps, bool removes_others)
{
	struct stack_survey survey = survey_stacks(jumps->tracee);
	int result;

	read_areas(jumps);
	result = move_threads(jumps, &survey) ?: write_wanted(jumps);
	if (!result && removes_others)
		result = remove_unwanted(jumps, &survey);
	vec_free(&survey.interruptions);
	return result;
}

/* Through a thread that lives, since the first may have ended. */
bool has_inline_jumps(u32 pid)
{
	struct tracee tracee = { pid };
	struct jumps jumps = { &tracee };
	autofree char *path = NULL;
	bool has_some = false;
	u32 tid;

	free(live_status(pid, &tid));
	path = format("/proc/%u/mem", tid);
	tracee.memory = open(path, O_RDONLY | O_CLOEXEC);
	maps_read(&tracee.maps, tid);
	vec_for_each(line, &tracee.maps.lines) {
		if (!line->executable || !is_image_path(line->path))
			continue;
		has_some |= tracee.memory < 0;
		add_area(&jumps, line->start, line->end);
	}
	vec_for_each(each, &jumps.trampolines)
		has_some |= !is_for_unwinders(each->content.hook.kind) &&
			    is_in_place(&tracee, each);
	jumps_free(&jumps);
	maps_free(&tracee.maps);
	if (tracee.memory >= 0)
		close(tracee.memory);
	return has_some;
}

void jumps_free(struct jumps *jumps)
{
	vec_free(&jumps->wanted);
	vec_free(&jumps->trampolines);
}
