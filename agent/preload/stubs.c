// SPDX-License-Identifier: GPL-2.0-or-later OR MIT
/* Functions that can stand in for any entry point of an allocator, whatever its arguments. */
#include "stubs.h"
#include "preload.h"

#include <unwind.h>

#define called_from_assembly __attribute__((used, visibility("hidden")))

static struct entry entries[NR_STUBS];
static unsigned int nr_entries;

extern const char allocator_stubs[NR_STUBS][STUB_BYTES] __attribute__((visibility("hidden")));
void *enter_stub(unsigned int number, const __u64 *args, const struct frame *caller);
_Unwind_Reason_Code leave_stub(int version, _Unwind_Action actions);

called_from_assembly void *enter_stub(unsigned int number, const __u64 *args,
				      const struct frame *caller)
{
	const struct entry *entry = &entries[number];

	if (entry->probe.type == MT_CALLOC)
		note_calloc(mt_argument(args, entry->probe.size_arg, 0), caller);
	return forward(entry, args, caller);
}

/* An exception that nothing catches is only searched for, and never unwound. */
called_from_assembly _Unwind_Reason_Code leave_stub(int version __attribute__((unused)),
						    _Unwind_Action actions)
{
	if (actions & _UA_SEARCH_PHASE)
		heap_throws();
	return _URC_CONTINUE_UNWIND;
}

void *stub_create(const struct entry *entry)
{
	unsigned int number = __atomic_fetch_add(&nr_entries, 1, __ATOMIC_RELAXED);

	if (number >= NR_STUBS)
		return NULL;
	entries[number] = *entry;
	return (void *)allocator_stubs[number];
}

void *stub_for(const void *function)
{
	unsigned int i;

	for (i = 0; i < load(nr_entries) && i < NR_STUBS; i++)
		if (entries[i].function == function)
			return (void *)allocator_stubs[i];
	return NULL;
}
