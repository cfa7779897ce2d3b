// SPDX-License-Identifier: GPL-2.0-or-later OR MIT
/* The reader's index of the image. */
#include "inline.h"

#define DECLARE_HEAD(name) extern const char name##_start[], name##_entry[], name##_end[]
#define HEAD(name)                                                           \
	{                                                                    \
		(__u64) name##_start, (__u64)name##_entry, (__u64)name##_end \
	}

#pragma GCC visibility push(hidden)
DECLARE_HEAD(plain);
DECLARE_HEAD(quick_malloc);
DECLARE_HEAD(quick_calloc);
DECLARE_HEAD(quick_free);
DECLARE_HEAD(annotation);
DECLARE_HEAD(finding);
DECLARE_HEAD(listing);
extern const char start_program[];
#pragma GCC visibility pop

/* clang-format off */
__attribute__((used, visibility("default"))) const struct mt_image image = {
	.settings = (__u64)&settings,
	.process = (__u64)&process_page,
	.start_program = (__u64)start_program,
	.heads = {
		[MT_HOOK_HEAP] = HEAD(plain),
		[MT_HOOK_MALLOC] = HEAD(quick_malloc),
		[MT_HOOK_CALLOC] = HEAD(quick_calloc),
		[MT_HOOK_FREE] = HEAD(quick_free),
		[MT_HOOK_POOL] = HEAD(plain),
		[MT_HOOK_ANNOTATION] = HEAD(annotation),
		[MT_HOOK_SYSTEM_CALL] = HEAD(plain),
		[MT_HOOK_SYSCALL] = HEAD(plain),
		[MT_HOOK_FEXECVE] = HEAD(plain),
		[MT_HOOK_FORK] = HEAD(plain),
		[MT_HOOK_DLCLOSE] = HEAD(plain),
		[MT_HOOK_LOADER] = HEAD(plain),
		[MT_HOOK_FIND_OBJECT] = HEAD(finding),
		[MT_HOOK_EACH_OBJECT] = HEAD(listing),
	},
};
/* clang-format on */

#define CHECK_LAYOUT(name, value) \
	_Static_assert((name) == (value), "layout.h is wrong about " #name)

CHECK_LAYOUT(SETTINGS_IS_ACTIVE, offsetof(struct mt_settings, is_active));
CHECK_LAYOUT(SETTINGS_RECORDS_ALL, offsetof(struct mt_settings, records_all));
CHECK_LAYOUT(SETTINGS_HAS_SVE, offsetof(struct mt_settings, has_sve));
CHECK_LAYOUT(FRAME_CALLER, offsetof(struct hook_frame, caller));
CHECK_LAYOUT(FRAME_STACK_ARGS, offsetof(struct hook_frame, stack_args));
CHECK_LAYOUT(SLOT_UNTIL, offsetof(struct slot, thread.sampler.until));
CHECK_LAYOUT(SLOT_BYTES, sizeof(struct slot));
CHECK_LAYOUT(SLOT_MULTIPLIER, MT_GOLDEN_RATIO);
CHECK_LAYOUT(FILTER_INDEX_BITS, FILTER_BITS);
CHECK_LAYOUT(FILTER_SHIFT, FILTER_GRAIN_BITS);
