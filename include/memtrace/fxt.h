/* SPDX-License-Identifier: GPL-2.0-or-later OR MIT */
/* The Fuchsia trace format: its constants, and encoders for the words that we write. */
#ifndef MEMTRACE_FXT_H
#define MEMTRACE_FXT_H

#include <memtrace/types.h>

#define FXT_MAGIC 0x0016547846040010ULL
#define FXT_MAX_WORDS 4095
#define FXT_MAX_BYTES (FXT_MAX_WORDS * sizeof(__u64))
#define FXT_INLINE_STRING 0x8000
#define FXT_INLINE_THREAD 0
/* An argument's header and its 64-bit value. */
#define FXT_NUMBER_WORDS 2

/* The lowest bit of each field of the header words that we write. A type comes first, at bit 0. */
enum fxt_shift {
	FXT_SHIFT_WORDS = 4,
	FXT_SHIFT_EVENT_TYPE = 16,
	FXT_SHIFT_EVENT_NR_ARGS = 20,
	FXT_SHIFT_EVENT_THREAD = 24,
	FXT_SHIFT_EVENT_CATEGORY = 32,
	FXT_SHIFT_EVENT_NAME = 48,
	FXT_SHIFT_BLOB_NAME = 16,
	FXT_SHIFT_BLOB_BYTES = 32,
	FXT_SHIFT_BLOB_TYPE = 48,
	FXT_SHIFT_ARG_NAME = 16,
	FXT_SHIFT_ARG_STRING = 32,
};

enum fxt_record_type {
	FXT_METADATA,
	FXT_INITIALIZATION,
	FXT_STRING,
	FXT_THREAD,
	FXT_EVENT,
	FXT_BLOB,
	FXT_USER_OBJECT,
	FXT_KERNEL_OBJECT,
	FXT_SCHEDULING,
	FXT_LOG,
	FXT_PROFILER,
	FXT_LARGE = 15,
};

enum fxt_metadata_type {
	FXT_PROVIDER_INFO = 1,
	FXT_PROVIDER_SECTION,
	FXT_PROVIDER_EVENT,
	FXT_TRACE_INFO,
};

enum fxt_event_type {
	FXT_INSTANT,
	FXT_COUNTER,
	FXT_DURATION_BEGIN,
	FXT_DURATION_END,
	FXT_DURATION_COMPLETE,
	FXT_ASYNC_BEGIN,
	FXT_ASYNC_INSTANT,
	FXT_ASYNC_END,
	FXT_FLOW_BEGIN,
	FXT_FLOW_STEP,
	FXT_FLOW_END,
};

enum fxt_arg_type {
	FXT_ARG_NULL,
	FXT_ARG_INT32,
	FXT_ARG_UINT32,
	FXT_ARG_INT64,
	FXT_ARG_UINT64,
	FXT_ARG_DOUBLE,
	FXT_ARG_STRING,
	FXT_ARG_POINTER,
	FXT_ARG_KOID,
	FXT_ARG_BOOL,
	FXT_ARG_BLOB,
};

enum fxt_blob_type { FXT_BLOB_RAW = 1, FXT_BLOB_LAST_BRANCH, FXT_BLOB_PERFETTO };
enum fxt_object_type { FXT_OBJECT_PROCESS = 1, FXT_OBJECT_THREAD };

/* Bits @low to @high, both included, as the specification numbers them. */
mt_inline __u64 fxt_bits(__u64 word, unsigned int low, unsigned int high)
{
	return (word >> low) & (~0ULL >> (63 - (high - low)));
}

/* The type and the size of an ordinary record, or of an argument. */
mt_inline unsigned int fxt_type(__u64 header)
{
	return header % (1U << FXT_SHIFT_WORDS);
}

mt_inline size_t fxt_words(__u64 header)
{
	return (header >> FXT_SHIFT_WORDS) & FXT_MAX_WORDS;
}

/* Whether the record or argument at @at, which is before @end, has a size and ends by there. */
mt_inline bool fxt_fits(const __u64 *at, const __u64 *end)
{
	size_t words = fxt_words(*at);

	return words && words <= (size_t)(end - at);
}

mt_inline size_t fxt_padded_words(size_t bytes)
{
	return (bytes + sizeof(__u64) - 1) / sizeof(__u64);
}

mt_inline __u64 fxt_header(enum fxt_record_type type, __u64 words)
{
	return type | words << FXT_SHIFT_WORDS;
}

mt_inline __u64 fxt_event_header(enum fxt_event_type type, __u64 words, __u64 nr_args, __u64 thread,
				 __u64 category, __u64 name)
{
	return fxt_header(FXT_EVENT, words) | (__u64)type << FXT_SHIFT_EVENT_TYPE |
	       nr_args << FXT_SHIFT_EVENT_NR_ARGS | thread << FXT_SHIFT_EVENT_THREAD |
	       category << FXT_SHIFT_EVENT_CATEGORY | name << FXT_SHIFT_EVENT_NAME;
}

mt_inline __u64 fxt_blob_header(enum fxt_blob_type type, __u64 name, __u64 bytes)
{
	return fxt_header(FXT_BLOB, 1 + fxt_padded_words(bytes)) | name << FXT_SHIFT_BLOB_NAME |
	       bytes << FXT_SHIFT_BLOB_BYTES | (__u64)type << FXT_SHIFT_BLOB_TYPE;
}

mt_inline __u64 fxt_arg_header(enum fxt_arg_type type, __u64 words, __u64 name)
{
	return type | words << FXT_SHIFT_WORDS | name << FXT_SHIFT_ARG_NAME;
}

/* Each fxt_put_*() writes at @out and returns the first word after what it wrote. */

mt_inline __u64 *fxt_put_bytes(__u64 *out, const void *bytes, size_t size)
{
	size_t words = fxt_padded_words(size);

	if (size) {
		out[words - 1] = 0;
		memcpy(out, bytes, size);
	}
	return out + words;
}

mt_inline __u64 *fxt_put_number(__u64 *out, enum fxt_arg_type type, __u64 name, __u64 value)
{
	out[0] = fxt_arg_header(type, FXT_NUMBER_WORDS, name);
	out[1] = value;
	return out + FXT_NUMBER_WORDS;
}

mt_inline __u64 *fxt_put_string(__u64 *out, __u64 name, const void *text, size_t size)
{
	__u64 ref = size ? FXT_INLINE_STRING | size : 0;

	out[0] = fxt_arg_header(FXT_ARG_STRING, 1 + fxt_padded_words(size), name) |
		 ref << FXT_SHIFT_ARG_STRING;
	return fxt_put_bytes(out + 1, text, size);
}

#endif
