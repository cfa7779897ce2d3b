// SPDX-License-Identifier: GPL-2.0-or-later
/* What a program says through memtrace/annotate.h. */
#include "uprobes/uprobes.h"

/* The hook's arguments. */
enum { ARG_NAME = 1, ARG_ADDRESS, ARG_COUNT, ARG_SIZE };

void mt_annotate(struct mt_tracer *tracer, enum mt_type type, struct pt_regs *regs)
{
	const char __user *given_name = u64_to_user_ptr(arch_call_arg(regs, ARG_NAME));
	struct mt_cursor cursor = arch_cursor(regs);
	char name[MT_MAX_NAME_BYTES];
	struct mt_event event;
	bool needs_stack;
	long length;

	length = strncpy_from_user(name, given_name, sizeof(name));
	mt_event_init(&event, type, tracer, current);
	event.text[MT_TEXT_NAME] = (struct mt_text){ name, max(length, 0L) };
	needs_stack = mt_describe_annotation(&event, arch_call_arg(regs, ARG_ADDRESS),
					     arch_call_arg(regs, ARG_COUNT),
					     arch_call_arg(regs, ARG_SIZE));
	cursor.interrupted = true;
	mt_emit_waiting(tracer, &event, needs_stack ? &cursor : NULL, MT_LOSS_HEAP);
}
