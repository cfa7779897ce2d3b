// SPDX-License-Identifier: GPL-2.0-or-later
/* The stack walker. */
#include "unit.h"

#include <memtrace/unwind.h>
#include <signal.h>
#include <ucontext.h>

#define STACK_WORDS 512
#define SLOT(index) (0x7ffc0000ULL + 8 * (index))
#define TRAMPOLINE 0x7fffffffe000ULL

/* Each function is 0x100 bytes, with one rule throughout. */
enum function { LEAF, MIDDLE, OUTER, START, NR_FUNCTIONS };
#define CODE 0x401000ULL
#define IN(function) (CODE + 0x100 * (function) + 0x20)
#define RETURN_TO(function) (IN(function) + 1)

struct machine {
	struct mt_rule rules[NR_FUNCTIONS];
	u64 stack[STACK_WORDS];
	struct mt_cursor cursor;
	u64 probed_slot, probed_return;
	struct mt_frames frames;
	struct mt_register others[MT_NR_REGISTERS];
};

static struct mt_rule find(void *context, u64 pc)
{
	const struct machine *machine = context;
	u64 function = (pc - CODE) / 0x100;

	return function < NR_FUNCTIONS ? machine->rules[function] :
					 (struct mt_rule){ .kind = MT_RULE_NOT_CODE };
}

static bool read_word(void *context, u64 address, u64 *word)
{
	const struct machine *machine = context;
	u64 index = (address - SLOT(0)) / 8;

	if (index >= STACK_WORDS)
		return false;
	*word = machine->stack[index];
	return true;
}

static u64 unprobe(void *context, u64 slot, u64 word)
{
	const struct machine *machine = context;

	return word == TRAMPOLINE && slot == machine->probed_slot ? machine->probed_return : word;
}

static enum mt_walk_end walk(struct machine *machine)
{
	static const struct mt_walk_ops ops = { find, read_word, unprobe };

	machine->cursor.others = machine->others;
	return mt_walk(&ops, machine, &machine->cursor, &machine->frames);
}

/* clang-format off */
#define AT(address, ...) \
	.cursor = { .ip = (address), .sp = SLOT(0), .interrupted = true, __VA_ARGS__ }
#define RULE(name, bytes, ...) { .kind = MT_RULE_##name, .offset = (bytes), __VA_ARGS__ }
#define SP(...) RULE(SP, __VA_ARGS__)
#define OUTERMOST RULE(OUTERMOST, 0)
/* clang-format on */

struct scene {
	const char *name;
	struct machine machine;
	enum mt_walk_end end;
	u64 frames[NR_FUNCTIONS + 1];
};

#ifdef __x86_64__
#include "x86/scenes.h"
#else
#include "arm64/scenes.h"
#endif

static void expect_scene(const struct scene *scene, struct machine *machine)
{
	expect_that(walk(machine) == scene->end, "%s: wrong end", scene->name);
	expect_that(!memcmp(machine->frames.pc, scene->frames, sizeof(scene->frames)) &&
			    !scene->frames[machine->frames.count],
		    "%s: wrong frames", scene->name);
}

TEST(each_rule_finds_the_caller)
{
	for (size_t i = 0; i < ARRAY_SIZE(scenes); i++) {
		struct machine machine = scenes[i].machine;

		expect_scene(&scenes[i], &machine);
	}
}

TEST(a_suspended_walk_goes_on_to_the_same_end)
{
	for (size_t i = 0; i < ARRAY_SIZE(scenes); i++) {
		struct machine machine = scenes[i].machine;

		if (scenes[i].frames[1] != IN(MIDDLE))
			continue;
		machine.rules[MIDDLE].kind = MT_RULE_UNAVAILABLE;
		expect_equal(walk(&machine), MT_WALK_SUSPENDED);
		expect_equal(machine.frames.count, 1);
		machine.rules[MIDDLE] = scenes[i].machine.rules[MIDDLE];
		expect_scene(&scenes[i], &machine);
	}
}

TEST(only_a_stack_beyond_the_limit_is_cut)
{
	for (int depth = MT_MAX_FRAMES - 1; depth <= MT_MAX_FRAMES + 1; depth++) {
		struct machine machine = { { ONE_WORD, [START] = OUTERMOST }, AT(IN(LEAF)) };

		for (int i = 0; i < depth - 2; i++)
			machine.stack[i] = RETURN_TO(LEAF);
		machine.stack[depth - 2] = RETURN_TO(START);
		expect_equal(walk(&machine), depth > MT_MAX_FRAMES ? MT_WALK_CUT : MT_WALK_WHOLE);
		expect_equal(machine.frames.count, min(depth, MT_MAX_FRAMES));
	}
}

TEST(a_signal_frame_that_returns_to_itself_is_cut)
{
	struct machine machine = { { RULE(SIGNAL, 0) }, AT(IN(LEAF)) };

	machine.stack[SAVED_PC] = IN(LEAF);
	machine.stack[SAVED_SP] = SLOT(0);
	expect_equal(walk(&machine), MT_WALK_CUT);
}

static u64 plausible_word(void)
{
	if (!random_below(8))
		return random_word();
	return random_below(2) ? SLOT(random_below(STACK_WORDS)) : IN(random_below(NR_FUNCTIONS));
}

static struct mt_rule random_rule(void)
{
	u64 bits = random_word();
	struct mt_rule rule;

	memcpy(&rule, &bits, sizeof(rule));
	rule.kind = random_below(MT_RULE_NOT_CODE);
	if (random_below(8))
		rule.offset = 8 * random_below(8);
	return rule;
}

TEST(garbage_gives_only_frames_in_code)
{
	struct machine machine = {};

	for (int i = 0; i < STACK_WORDS; i++)
		machine.stack[i] = plausible_word();
	for (int round = 0; round < 50000; round++) {
		for (int i = 0; i < NR_FUNCTIONS; i++)
			machine.rules[i] = random_rule();
		machine.stack[random_below(STACK_WORDS)] = plausible_word();
		machine.cursor = (struct mt_cursor){
			IN(LEAF), plausible_word(), { plausible_word() }, { plausible_word() }
		};
		machine.frames.count = 0;
		expect(walk(&machine) != MT_WALK_ON && machine.frames.count <= MT_MAX_FRAMES);
		for (unsigned int i = 0; i < machine.frames.count; i++)
			expect(machine.frames.pc[i] - CODE < 0x100 * NR_FUNCTIONS);
	}
}

TEST(a_row_holds_up_to_the_next)
{
	static const struct mt_row rows[] = { { 10, SP(1) }, { 20, SP(2) }, { 30, SP(3) } };

	for (size_t count = 0; count <= ARRAY_SIZE(rows); count++)
		for (u64 offset = 0; offset < 50; offset++)
			expect_equal(mt_find_rule(rows, count, offset).offset,
				     min(offset / 10, count));
	expect_equal(mt_find_rule(rows, ARRAY_SIZE(rows), 9).kind, MT_RULE_GUESS);
	expect_equal(mt_find_rule(rows, ARRAY_SIZE(rows), 1ULL << 32).offset, 3);
}
