// SPDX-License-Identifier: GPL-2.0-or-later
/* What a program says through memtrace/annotate.h. */
#include "memtrace.h"

/* May sleep. */
void mt_annotate(struct mt_session *session, enum mt_type type, struct pt_regs *regs)
{
	struct mt_cursor cursor = arch_cursor(regs);
	char name[MT_MAX_NAME_BYTES];
	struct mt_event event;
	long length =
		strncpy_from_user(name, u64_to_user_ptr(arch_call_arg(regs, 1)), sizeof(name));

	mt_event_init(&event, type, session, current);
	event.text[0] = (struct mt_text){ name, max(length, 0L) };
	event.arg.item.address = type == MT_COUNTED ? 0 : arch_call_arg(regs, 2);
	event.arg.item.count = arch_call_arg(regs, 3);
	event.arg.item.size = arch_call_arg(regs, 4);
	cursor.interrupted = true;
	mt_emit_waiting(session, &event, type >= MT_ARENA_RESET ? NULL : &cursor, MT_LOSS_HEAP);
}
