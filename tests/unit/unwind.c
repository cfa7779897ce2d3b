// SPDX-License-Identifier: GPL-2.0-or-later
/* The stack walker, on stacks that are laid out as the x86-64 ABI says. */
#include "unit.h"

#include <memtrace/unwind.h>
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
#define FORMULA(name, ...) { .kind = MT_RULE_##name, .formula = { __VA_ARGS__ } }
#define SP(...) RULE(SP, __VA_ARGS__)
#define FRAME_POINTER RULE(BP, 16, .bp = -2)
#define OUTERMOST RULE(OUTERMOST, 0)
#define SAVED(reg) ((offsetof(ucontext_t, uc_mcontext.gregs) / 8) + (reg))

static const struct scene {
	const char *name;
	struct machine machine;
	enum mt_walk_end end;
	u64 frames[NR_FUNCTIONS + 1];
} scenes[] = {
	{ "stack pointer",
	  { { SP(8), SP(24), [START] = OUTERMOST },
	    { RETURN_TO(MIDDLE), [3] = RETURN_TO(START) }, AT(IN(LEAF)) },
	  MT_WALK_WHOLE, { IN(LEAF), IN(MIDDLE), IN(START) } },
	{ "frame pointer, kept in its register by the leaf",
	  { { SP(8), FRAME_POINTER, FRAME_POINTER, OUTERMOST },
	    { RETURN_TO(MIDDLE), [5] = SLOT(9), RETURN_TO(OUTER), [10] = RETURN_TO(START) },
	    AT(IN(LEAF), .bp = { SLOT(5) }) },
	  MT_WALK_WHOLE, { IN(LEAF), IN(MIDDLE), IN(OUTER), IN(START) } },
	{ "bx, saved by the leaf",
	  { { SP(16, .bx = -2), RULE(BX, 32), [START] = OUTERMOST },
	    { SLOT(6), RETURN_TO(MIDDLE), [9] = RETURN_TO(START) }, AT(IN(LEAF), .bx = { 1 }) },
	  MT_WALK_WHOLE, { IN(LEAF), IN(MIDDLE), IN(START) } },
	{ "realigned",
	  { { RULE(REALIGNED, -8), FRAME_POINTER, [START] = OUTERMOST },
	    { [3] = SLOT(9), SLOT(12), [8] = RETURN_TO(MIDDLE), [13] = RETURN_TO(START) },
	    AT(IN(LEAF), .bp = { SLOT(4) }) },
	  MT_WALK_WHOLE, { IN(LEAF), IN(MIDDLE), IN(START) } },
	{ "a scratch register, which the helper that it calls leaves alone",
	  { { SP(8), FORMULA(REGISTER, 8, MT_R11, MT_SP), [START] = OUTERMOST },
	    { RETURN_TO(MIDDLE), [9] = RETURN_TO(START) }, AT(IN(LEAF)),
	    .others[MT_R11] = { SLOT(9) } },
	  MT_WALK_WHOLE, { IN(LEAF), IN(MIDDLE), IN(START) } },
	{ "r13, which the leaf pushed after bp and r15",
	  { { SP(32, .pushes = { .mask = 0xa, .skipped = 1, .r15_first = true }),
	      FORMULA(REGISTER, 8, MT_R13, MT_SP), [START] = OUTERMOST },
	    { SLOT(9), [3] = RETURN_TO(MIDDLE), [9] = RETURN_TO(START) }, AT(IN(LEAF)) },
	  MT_WALK_WHOLE, { IN(LEAF), IN(MIDDLE), IN(START) } },
	{ "r13, which the leaf pushed after r12",
	  { { SP(24, .pushes = { .mask = 0x3 }), FORMULA(REGISTER, 8, MT_R13, MT_SP),
	      [START] = OUTERMOST },
	    { SLOT(9), [2] = RETURN_TO(MIDDLE), [9] = RETURN_TO(START) }, AT(IN(LEAF)) },
	  MT_WALK_WHOLE, { IN(LEAF), IN(MIDDLE), IN(START) } },
	{ "r13, which the leaf saved in no known place",
	  { { SP(8, .pushes = { .r15_first = true }), FORMULA(REGISTER, 8, MT_R13, MT_SP),
	      [START] = OUTERMOST },
	    { RETURN_TO(MIDDLE), [9] = RETURN_TO(START) }, AT(IN(LEAF)),
	    .others[MT_R13] = { SLOT(9) } },
	  MT_WALK_CUT, { IN(LEAF), IN(MIDDLE) } },
	{ "*(sp + 8 * r9 + 8) + 8",
	  { { FORMULA(INDIRECT, 8, MT_SP, MT_R9, 1), [START] = OUTERMOST },
	    { [4] = SLOT(9), [9] = RETURN_TO(START) }, AT(IN(LEAF)), .others[MT_R9] = { 3 } },
	  MT_WALK_WHOLE, { IN(LEAF), IN(START) } },
	{ "a scratch register, in a signal's context",
	  { { SP(8), RULE(SIGNAL, 0), FORMULA(REGISTER, 8, MT_AX, MT_R10), OUTERMOST },
	    { RETURN_TO(MIDDLE), [1 + SAVED(REG_RIP)] = IN(OUTER), [1 + SAVED(REG_RSP)] = SLOT(200),
	      [1 + SAVED(REG_RAX)] = SLOT(203), [1 + SAVED(REG_R10)] = 2, [205] = RETURN_TO(START) },
	    AT(IN(LEAF)) },
	  MT_WALK_WHOLE, { IN(LEAF), IN(MIDDLE), IN(OUTER), IN(START) } },
	{ "PLT, before its push",
	  { { RULE(PLT, 11), [START] = OUTERMOST }, { RETURN_TO(START) }, AT(IN(LEAF) + 6) },
	  MT_WALK_WHOLE, { IN(LEAF) + 6, IN(START) } },
	{ "PLT, after its push",
	  { { RULE(PLT, 11), [START] = OUTERMOST }, { 3, RETURN_TO(START) },
	    AT(IN(LEAF) + 11) },
	  MT_WALK_WHOLE, { IN(LEAF) + 11, IN(START) } },
	{ "signal, whose context has an exact address and the registers",
	  { { SP(8), RULE(SIGNAL, 0), FRAME_POINTER, OUTERMOST },
	    { RETURN_TO(MIDDLE), [1 + SAVED(REG_RIP)] = IN(OUTER), [1 + SAVED(REG_RSP)] = SLOT(200),
	      [1 + SAVED(REG_RBP)] = SLOT(204), [205] = RETURN_TO(START) }, AT(IN(LEAF)) },
	  MT_WALK_WHOLE, { IN(LEAF), IN(MIDDLE), IN(OUTER), IN(START) } },
	{ "signal, on an alternate stack above the thread's",
	  { { SP(800), RULE(SIGNAL, 0), RULE(BX, 8), OUTERMOST },
	    { [4] = RETURN_TO(START), [99] = RETURN_TO(MIDDLE), [100 + SAVED(REG_RIP)] = IN(OUTER),
	      [100 + SAVED(REG_RSP)] = SLOT(2), [100 + SAVED(REG_RBX)] = SLOT(4) }, AT(IN(LEAF)) },
	  MT_WALK_WHOLE, { IN(LEAF), IN(MIDDLE), IN(OUTER), IN(START) } },
	{ "no rules, and a chain of frame pointers that ends in zero",
	  { {}, { [2] = SLOT(6), RETURN_TO(MIDDLE), [7] = RETURN_TO(START) },
	    AT(IN(LEAF), .bp = { SLOT(2) }) },
	  MT_WALK_WHOLE, { IN(LEAF), IN(MIDDLE), IN(START) } },
	{ "a return address of zero", { { SP(8) }, {}, AT(IN(LEAF)) },
	  MT_WALK_WHOLE, { IN(LEAF) } },
	{ "a call that ends its function",
	  { { SP(8), OUTERMOST }, { CODE + 0x100 * OUTER }, AT(IN(LEAF)) },
	  MT_WALK_WHOLE, { IN(LEAF), CODE + 0x100 * OUTER - 1 } },
	{ "a return probe",
	  { { SP(16), [START] = OUTERMOST }, { 0, TRAMPOLINE }, AT(IN(LEAF)),
	    SLOT(1), RETURN_TO(START) },
	  MT_WALK_WHOLE, { IN(LEAF), IN(START) } },
	{ "an unsupported rule",
	  { { SP(8), RULE(UNSUPPORTED, 0) }, { RETURN_TO(MIDDLE) }, AT(IN(LEAF)) },
	  MT_WALK_CUT, { IN(LEAF), IN(MIDDLE) } },
	{ "a return to data", { { SP(8) }, { 42 }, AT(IN(LEAF)) }, MT_WALK_CUT, { IN(LEAF) } },
	{ "a frame beyond the stack",
	  { { SP(8 * STACK_WORDS + 8) }, {}, AT(IN(LEAF)) }, MT_WALK_CUT, { IN(LEAF) } },
	{ "a frame pointer that points to itself",
	  { {}, { SLOT(0), RETURN_TO(MIDDLE) }, AT(IN(LEAF), .bp = { SLOT(0) }) },
	  MT_WALK_CUT, { IN(LEAF), IN(MIDDLE) } },
};
/* clang-format on */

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
		struct machine machine = { { SP(8), [START] = OUTERMOST }, AT(IN(LEAF)) };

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

	machine.stack[SAVED(REG_RIP)] = IN(LEAF);
	machine.stack[SAVED(REG_RSP)] = SLOT(0);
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
	s32 offset = random_below(8) ? 8 * random_below(8) : random_word();

	return (struct mt_rule){
		.offset = offset,
		.kind = random_below(MT_RULE_NOT_CODE),
		.bp = random_word(),
		.bx = random_word(),
		.pushes = { random_word(), random_word(), random_word() },
	};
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
