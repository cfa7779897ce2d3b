/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The layer that hears of allocator calls and annotations. Its files are listed
 * from the lowest, and hooks/hooks.h states the contexts that they run in.
 */
#ifndef MT_UPROBES_H
#define MT_UPROBES_H

#include "hooks/hooks.h"

/* annotations.c */
void mt_annotate(struct mt_tracer *tracer, enum mt_type type, struct pt_regs *regs);

/* returns.c: where a call of current's began, and where it is to return to. */
struct mt_return {
	u64 sp, address;
	bool is_probed; /* a trampoline may stand in for the address */
	bool is_signed; /* unless it has jumped to a function that does otherwise */
};

static inline bool mt_read_slot(u64 slot, u64 *word)
{
	return !get_user(*word, (const u64 __user *)slot);
}

static inline bool mt_looks_like_trampoline(u64 word)
{
	return word && mt_may_be_trampoline(word);
}

/* @regs are those at a probe on an entry or a return. */
bool mt_can_still_return(struct mt_tracer *tracer, const struct mt_return *call,
			 const struct pt_regs *regs);
/* Put its address back in the trampoline's place. Returns whether it had that. */
bool mt_restore_return_address(const struct mt_return *call, u64 sp_now);

/* calls.c */
enum mt_call_mode {
	MT_CALL_RECORD,
	MT_CALL_SKIPPABLE, /* the caller can do without the return probe */
	MT_CALL_MUTED, /* only keep track of it */
};

/* Returns false if the return probe is to be skipped. */
bool mt_on_acquire(struct mt_tracer *tracer, struct mt_thread *thread, const struct mt_probe *probe,
		   struct pt_regs *regs, enum mt_call_mode mode);
void mt_on_return_probe(struct mt_tracer *tracer, struct mt_thread *thread, struct pt_regs *regs);
/* Returns whether it has ended a call. */
bool mt_on_return_instruction(struct mt_tracer *tracer, struct mt_thread *thread,
			      const struct mt_probe *probe, struct pt_regs *regs);
void mt_on_release(struct mt_tracer *tracer, struct mt_thread *thread, const struct mt_probe *probe,
		   struct pt_regs *regs);
void mt_on_heap_change(struct mt_tracer *tracer, const struct mt_probe *probe,
		       struct pt_regs *regs);

/* probes.c */
struct mt_uprobe {
	struct compat_uprobe uprobe;
	struct mt_batch *batch;
	struct mt_probe spec;
	struct compat_uprobe spreader; /* see mt_uprobe_spread() */
};

/* The probes of one file. */
struct mt_batch {
	struct list_head node;
	struct mt_tracer *tracer;
	struct mt_object *object; /* keeps the inode and its mount alive */
	unsigned int count, nr_registered;
	bool live; /* with only some probes in place, a block's release could go unseen */
	bool is_anchored;
	struct compat_uprobe anchor; /* see unregister_running() */
	struct mt_uprobe probes[];
};

int mt_uprobe_register(struct mt_uprobe *probe);
/* One that sets no breakpoint, and has the kernel remove any that nobody else wants. */
int mt_uprobe_register_idle(struct compat_uprobe *idle, struct inode *inode, u64 offset);
/* uprobe_unregister_sync() must follow these two. */
void mt_uprobe_unregister(struct mt_uprobe *probe);
int mt_uprobe_spread(struct mt_uprobe *probe);
void mt_probes_costs(struct mt_tracer *tracer, struct mt_costs *costs);

/* guards.c. Before the batches go, protect the targets that have a debugger. */
void mt_guard_debugged(struct mt_tracer *tracer);
/* For the module's exit. */
void mt_guards_exit(void);

/* batches.c */
int mt_batch_add(struct mt_tracer *tracer, const struct mt_probes *request);
/* Extend the probes to a process that has just been attached to. */
int mt_batches_spread(struct mt_tracer *tracer);
void mt_batches_forget(struct mt_tracer *tracer, const struct mt_object *object);
void mt_batches_stop(struct mt_tracer *tracer);

#endif
