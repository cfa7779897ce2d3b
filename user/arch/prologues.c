// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * One linear sweep follows the distance from the stack pointer to the CFA through
 * each instruction that moves it. A forward jump hands its rule on to its target.
 */
#include "arch/prologues.h"
#include "arch/sweep.h"
#include "base/map.h"

/* At a function's entry and at its returns, the frame holds only what the call has pushed. */
#define EMPTY_FRAME_BYTES MT_CALL_BYTES

/* The rule that holds before the instruction at an address. */
struct step {
	u64 address;
	struct mt_rule rule;
};

struct sweep {
	u64 end;
	struct mt_rule rule; /* its kind is MT_RULE_GUESS where no path is known to lead */
	struct mt_rule table_rule; /* at the last jump through a table, whose targets are unknown */
	VEC(struct step) steps;
	struct map jumps; /* by target: the index of the step that jumps there, plus one */
};

static bool is_known(struct mt_rule rule)
{
	return rule.kind == MT_RULE_SP;
}

static bool follow_jump(struct sweep *sweep, const struct flow *flow)
{
	const struct step *earlier;

	if (!flow->target) {
		sweep->table_rule = sweep->rule;
		return true;
	}
	if (flow->target >= sweep->end)
		return true;
	if (flow->target >= flow->next) {
		map_set(&sweep->jumps, flow->target, sweep->steps.count);
		return true;
	}
	earlier = vec_floor(&sweep->steps, address, flow->target);
	return !earlier || !is_known(earlier->rule) || earlier->rule.offset == sweep->rule.offset;
}

/* Join the path from the instruction before with that of a forward jump to this one. */
static bool follow_paths_in(struct sweep *sweep, const struct flow *flow)
{
	u64 number = map_get(&sweep->jumps, flow->address);
	const struct step *jump = number ? &sweep->steps.at[number - 1] : NULL;

	if (is_known(sweep->rule))
		return !jump || jump->rule.offset == sweep->rule.offset;
	/* A nop after a jump or a return is padding, which never runs. */
	if (!flow->is_padding)
		sweep->rule = jump ? jump->rule : sweep->table_rule;
	return true;
}

bool sweep_instruction(struct sweep *sweep, const struct flow *flow, const void *instruction)
{
	struct mt_rule *rule = &sweep->rule;
	bool agrees;

	if (!follow_paths_in(sweep, flow))
		return false;
	vec_push(&sweep->steps, (struct step){ flow->address, *rule });
	if (!is_known(*rule))
		return true;

	if (flow->returns)
		agrees = rule->offset == EMPTY_FRAME_BYTES;
	else if (flow->jumps)
		agrees = follow_jump(sweep, flow);
	else
		agrees = follow_frame(rule, instruction) && rule->offset >= EMPTY_FRAME_BYTES &&
			 rule->offset < MAX_FRAME_BYTES;
	if (flow->ends_path)
		*rule = (struct mt_rule){ .kind = MT_RULE_GUESS };
	return agrees;
}

void derive_rules(struct machine_code code, u64 end, rule_fn emit, void *context)
{
	struct sweep sweep = {
		.end = end,
		.rule = { .kind = MT_RULE_SP, .offset = EMPTY_FRAME_BYTES },
	};

	if (code.size < end - code.address)
		return;
	code.size = end - code.address;
	if (sweep_code(&sweep, code))
		vec_for_each(step, &sweep.steps)
			emit(context, step->address, step->rule);
	vec_free(&sweep.steps);
	map_free(&sweep.jumps);
}
