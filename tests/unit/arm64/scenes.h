/* SPDX-License-Identifier: GPL-2.0-or-later */
/* For unwind.c: stacks that are laid out as the AAPCS64 says. */

/* clang-format off */
/* A frame record at the bottom of a frame of so many words, as gcc has it. */
#define RECORD(kind, words) RULE(kind, 8 * (words), .link = (words) - 1, .bp = -1)
#define NO_FRAME SP(0)
#define ONE_WORD SP(8, .link = 1)
/* A signal's frame has its siginfo first. */
#define SAVED(member) ((sizeof(siginfo_t) + offsetof(ucontext_t, uc_mcontext.member)) / 8)
#define SAVED_PC SAVED(pc)
#define SAVED_SP SAVED(sp)

static const struct scene scenes[] = {
	{ "a leaf, whose return address is in x30",
	  { { NO_FRAME, RECORD(SP, 4), [START] = OUTERMOST },
	    { [1] = RETURN_TO(START) }, AT(IN(LEAF), .link = { RETURN_TO(MIDDLE) }) },
	  MT_WALK_WHOLE, { IN(LEAF), IN(MIDDLE), IN(START) } },
	{ "x30, which no caller still has",
	  { { NO_FRAME, NO_FRAME }, {}, AT(IN(LEAF), .link = { RETURN_TO(MIDDLE) }) },
	  MT_WALK_CUT, { IN(LEAF), IN(MIDDLE) } },
	{ "a frame record at the frame's top, as clang has it",
	  { { SP(48, .link = 1, .bp = -1), RECORD(BP, 2), [START] = OUTERMOST },
	    { [4] = SLOT(20), RETURN_TO(MIDDLE), [21] = RETURN_TO(START) }, AT(IN(LEAF)) },
	  MT_WALK_WHOLE, { IN(LEAF), IN(MIDDLE), IN(START) } },
	{ "x29, kept in its register by the leaf",
	  { { ONE_WORD, RECORD(BP, 4), [START] = OUTERMOST },
	    { RETURN_TO(MIDDLE), [11] = RETURN_TO(START) }, AT(IN(LEAF), .bp = { SLOT(10) }) },
	  MT_WALK_WHOLE, { IN(LEAF), IN(MIDDLE), IN(START) } },
	{ "x29, which the leaf saved in no known place",
	  { { SP(8, .link = 1, .bp = MT_SLOT_UNKNOWN), RECORD(BP, 4), [START] = OUTERMOST },
	    { RETURN_TO(MIDDLE), [11] = RETURN_TO(START) }, AT(IN(LEAF), .bp = { SLOT(10) }) },
	  MT_WALK_CUT, { IN(LEAF), IN(MIDDLE) } },
	{ "no rules, and then a frame that is found from its record",
	  { { {}, RECORD(SP, 6), ONE_WORD, OUTERMOST },
	    { [2] = SLOT(30), RETURN_TO(MIDDLE), [31] = RETURN_TO(OUTER), [36] = RETURN_TO(START) },
	    AT(IN(LEAF), .bp = { SLOT(2) }) },
	  MT_WALK_WHOLE, { IN(LEAF), IN(MIDDLE), IN(OUTER), IN(START) } },
	{ "no rules, and then a frame that has no record",
	  { { {}, ONE_WORD, [START] = OUTERMOST },
	    { [2] = SLOT(30), RETURN_TO(MIDDLE), RETURN_TO(START) }, AT(IN(LEAF), .bp = { SLOT(2) }) },
	  MT_WALK_CUT, { IN(LEAF), IN(MIDDLE) } },
	{ "a chain of records that ends in zero",
	  { {}, { [2] = SLOT(6), RETURN_TO(MIDDLE), [7] = RETURN_TO(START) },
	    AT(IN(LEAF), .bp = { SLOT(2) }) },
	  MT_WALK_WHOLE, { IN(LEAF), IN(MIDDLE), IN(START) } },
	{ "a record that points to itself",
	  { {}, { SLOT(0), RETURN_TO(MIDDLE) }, AT(IN(LEAF), .bp = { SLOT(0) }) },
	  MT_WALK_CUT, { IN(LEAF), IN(MIDDLE) } },
	{ "a signal that came to a leaf",
	  { { RECORD(SP, 2), RULE(SIGNAL, 0), NO_FRAME, OUTERMOST },
	    { [1] = RETURN_TO(MIDDLE), [2 + SAVED_PC] = IN(OUTER), [2 + SAVED_SP] = SLOT(200),
	      [2 + SAVED(regs[30])] = RETURN_TO(START) }, AT(IN(LEAF)) },
	  MT_WALK_WHOLE, { IN(LEAF), IN(MIDDLE), IN(OUTER), IN(START) } },
	{ "a signal, whose frame has x29",
	  { { RECORD(SP, 2), RULE(SIGNAL, 0), RECORD(BP, 2), OUTERMOST },
	    { [1] = RETURN_TO(MIDDLE), [2 + SAVED_PC] = IN(OUTER), [2 + SAVED_SP] = SLOT(200),
	      [2 + SAVED(regs[29])] = SLOT(204), [205] = RETURN_TO(START) }, AT(IN(LEAF)) },
	  MT_WALK_WHOLE, { IN(LEAF), IN(MIDDLE), IN(OUTER), IN(START) } },
	{ "a return probe, which is known by the call's sp",
	  { { RECORD(SP, 4), [START] = OUTERMOST }, { 0, TRAMPOLINE }, AT(IN(LEAF)),
	    SLOT(4), RETURN_TO(START) },
	  MT_WALK_WHOLE, { IN(LEAF), IN(START) } },
	{ "a return address of zero", { { ONE_WORD }, {}, AT(IN(LEAF)) },
	  MT_WALK_WHOLE, { IN(LEAF) } },
	{ "a return address below sp",
	  { { SP(8, .link = 2) }, {}, AT(IN(LEAF)) }, MT_WALK_CUT, { IN(LEAF) } },
	{ "an unsupported rule",
	  { { ONE_WORD, RULE(UNSUPPORTED, 0) }, { RETURN_TO(MIDDLE) }, AT(IN(LEAF)) },
	  MT_WALK_CUT, { IN(LEAF), IN(MIDDLE) } },
};
/* clang-format on */
