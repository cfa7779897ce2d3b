/* SPDX-License-Identifier: GPL-2.0-or-later OR MIT */
/*
 * The agent as memtrace/agent/image.h describes it. It is compiled to use no vector register. A
 * compiler that has seen which registers a function leaves alone may let its callers rely on that.
 */
#ifndef AGENT_INLINE_INLINE_H
#define AGENT_INLINE_INLINE_H

#ifndef MT_INLINE_AGENT
#define MT_INLINE_AGENT
#endif

#include "../agent.h"

#include <link.h>

#define called_from_assembly __attribute__((used))

#pragma GCC visibility push(hidden)

extern const Elf64_Ehdr __ehdr_start;
extern const char _end[];

/* start.c */
extern struct mt_settings settings;
extern struct process process_page;
/* Whether there is a reader. If not, calls no longer get this far. */
bool is_awaited(void);
void take_identity(void);
void run_first(void);

/* threads.c */
void look_for_thread_pointer(void);
/* Makes the slot the calling thread's. Returns false if the thread can have none. */
bool take_over_slot(struct slot *slot);

/* hooks.c. Each returns whether it has made the call. */
bool handle_hook(struct hook_frame *frame);
/* system.c */
bool handle_system_hook(const struct mt_hook *hook, struct hook_frame *frame);
/* pools.c */
bool handle_pool_hook(const struct mt_hook *hook, struct hook_frame *frame);

/* requests.c */
/* For a process that has been attached to, and so has its hooks. */
void list_own_code(void);
/* Has the reader hook the allocators that have been mapped, before any of their code runs. */
void follow_code(void);
/* Makes the exec, with the reader in wait for the new program. */
void follow_exec(const struct mt_hook *hook, struct hook_frame *frame, int directory,
		 const char *path);

/* unwinders.c. The last argument of each is the function that it stands in front of. */
struct found_object;
typedef int (*object_visitor)(struct dl_phdr_info *info, size_t size, void *context);
int find_object(__u64 address, struct found_object *found,
		int (*original)(__u64, struct found_object *));
int each_object(object_visitor visit, void *context, int (*original)(object_visitor, void *));
int pass_exception(int version, int actions);

#pragma GCC visibility pop

#endif
