/* SPDX-License-Identifier: GPL-2.0-or-later OR MIT */
/* Which bits of its header hold each field of an FXT record, as the specification numbers them. */
#ifndef MEMTRACE_FXT_LAYOUT_H
#define MEMTRACE_FXT_LAYOUT_H

#include <memtrace/types.h>

/* Both ends are included. */
struct fxt_range {
	unsigned int low, high;
};

#define FXT_RANGE(low, high) ((struct fxt_range){ low, high })

mt_inline __u64 fxt_bits(__u64 word, struct fxt_range range)
{
	__u64 mask = ~0ULL >> (63 - (range.high - range.low));

	return (word >> range.low) & mask;
}

/* @value must fit the range. */
mt_inline __u64 fxt_in_bits(__u64 value, struct fxt_range range)
{
	return value << range.low;
}

/* Of an ordinary record, and of an argument. */
#define FXT_TYPE_BITS FXT_RANGE(0, 3)
#define FXT_WORDS_BITS FXT_RANGE(4, 15)

#define FXT_METADATA_TYPE_BITS FXT_RANGE(16, 19)
#define FXT_PROVIDER_ID_BITS FXT_RANGE(20, 51)
#define FXT_PROVIDER_NAME_SIZE_BITS FXT_RANGE(52, 59)
#define FXT_PROVIDER_EVENT_BITS FXT_RANGE(52, 55)
#define FXT_TRACE_INFO_TYPE_BITS FXT_RANGE(20, 23)

#define FXT_INITIALIZATION_WORDS 2 /* a header, and the ticks in a second */

#define FXT_STRING_INDEX_BITS FXT_RANGE(16, 30)
#define FXT_STRING_SIZE_BITS FXT_RANGE(32, 46)

#define FXT_THREAD_WORDS 3 /* a header, a pid and a tid */
#define FXT_THREAD_INDEX_BITS FXT_RANGE(16, 23)

#define FXT_EVENT_TYPE_BITS FXT_RANGE(16, 19)
#define FXT_EVENT_NR_ARGS_BITS FXT_RANGE(20, 23)
#define FXT_EVENT_THREAD_BITS FXT_RANGE(24, 31)
#define FXT_EVENT_CATEGORY_BITS FXT_RANGE(32, 47)
#define FXT_EVENT_NAME_BITS FXT_RANGE(48, 63)

/* Of an argument's header. Its type decides which of the last three applies. */
#define FXT_ARG_NAME_BITS FXT_RANGE(16, 31)
#define FXT_ARG_VALUE_BITS FXT_RANGE(32, 63) /* a 32-bit number, or the size of a blob */
#define FXT_ARG_STRING_BITS FXT_RANGE(32, 47)
#define FXT_ARG_BOOL_BITS FXT_RANGE(32, 32)

#define FXT_BLOB_NAME_BITS FXT_RANGE(16, 31)
#define FXT_BLOB_SIZE_BITS FXT_RANGE(32, 46)
#define FXT_BLOB_TYPE_BITS FXT_RANGE(48, 55)

#define FXT_USER_OBJECT_THREAD_BITS FXT_RANGE(16, 23)
#define FXT_KERNEL_OBJECT_TYPE_BITS FXT_RANGE(16, 23)
/* Of both kinds of object. */
#define FXT_OBJECT_NAME_BITS FXT_RANGE(24, 39)
#define FXT_OBJECT_NR_ARGS_BITS FXT_RANGE(40, 43)

#define FXT_SCHEDULING_TYPE_BITS FXT_RANGE(60, 63)
/* Of a context switch and of a wakeup. */
#define FXT_SCHEDULING_NR_ARGS_BITS FXT_RANGE(16, 19)
#define FXT_SCHEDULING_CPU_BITS FXT_RANGE(20, 35)
#define FXT_SWITCH_STATE_BITS FXT_RANGE(36, 39)
/* Of the older form of a context switch. */
#define FXT_LEGACY_CPU_BITS FXT_RANGE(16, 23)
#define FXT_LEGACY_STATE_BITS FXT_RANGE(24, 27)
#define FXT_LEGACY_OUTGOING_THREAD_BITS FXT_RANGE(28, 35)
#define FXT_LEGACY_INCOMING_THREAD_BITS FXT_RANGE(36, 43)
#define FXT_LEGACY_OUTGOING_PRIORITY_BITS FXT_RANGE(44, 51)
#define FXT_LEGACY_INCOMING_PRIORITY_BITS FXT_RANGE(52, 59)

#define FXT_LOG_SIZE_BITS FXT_RANGE(16, 30)
#define FXT_LOG_THREAD_BITS FXT_RANGE(32, 39)

#define FXT_PROFILER_TYPE_BITS FXT_RANGE(16, 19)
#define FXT_PROFILER_THREAD_BITS FXT_RANGE(20, 27)
#define FXT_MODULE_ID_BITS FXT_RANGE(28, 43) /* of a module, and of a mapping of one */
#define FXT_MODULE_NAME_SIZE_BITS FXT_RANGE(44, 51)
#define FXT_MODULE_BUILD_ID_SIZE_BITS FXT_RANGE(52, 59)
#define FXT_MAPPING_FLAGS_BITS FXT_RANGE(44, 46)
#define FXT_BACKTRACE_NR_FRAMES_BITS FXT_RANGE(28, 35)

#define FXT_LARGE_WORDS_BITS FXT_RANGE(4, 35)
#define FXT_LARGE_TYPE_BITS FXT_RANGE(36, 39)
#define FXT_LARGE_BLOB_FORMAT_BITS FXT_RANGE(40, 43)
/* Of a large blob's second word. */
#define FXT_LARGE_BLOB_CATEGORY_BITS FXT_RANGE(0, 15)
#define FXT_LARGE_BLOB_NAME_BITS FXT_RANGE(16, 31)
#define FXT_LARGE_BLOB_NR_ARGS_BITS FXT_RANGE(32, 35)
#define FXT_LARGE_BLOB_THREAD_BITS FXT_RANGE(36, 43)

#endif
