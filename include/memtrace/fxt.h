/* SPDX-License-Identifier: GPL-2.0-or-later OR MIT */
/* The Fuchsia trace format: its constants, and encoders for the words that we write. */
#ifndef MEMTRACE_FXT_H
#define MEMTRACE_FXT_H

#include <memtrace/fxt_layout.h>

#define FXT_MAGIC 0x0016547846040010ULL
#define FXT_MAX_WORDS 4095
#define FXT_MAX_BYTES (FXT_MAX_WORDS * sizeof(__u64))
#define FXT_INLINE_STRING 0x8000
#define FXT_INLINE_THREAD 0
/* An argument's header and its 64-bit value. */
#define FXT_NUMBER_WORDS 2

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

/* The type and the size of an ordinary record, or of an argument. */
mt_inline unsigned int fxt_type(__u64 header)
{
	return fxt_bits(header, FXT_TYPE_BITS);
}

mt_inline size_t fxt_words(__u64 header)
{
	return fxt_bits(header, FXT_WORDS_BITS);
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
	return type | fxt_in_bits(words, FXT_WORDS_BITS);
}

mt_inline __u64 fxt_event_header(enum fxt_event_type type, __u64 words, __u64 nr_args, __u64 thread,
				 __u64 category, __u64 name)
{
	return fxt_header(FXT_EVENT, words) | fxt_in_bits(type, FXT_EVENT_TYPE_BITS) |
	       fxt_in_bits(nr_args, FXT_EVENT_NR_ARGS_BITS) |
	       fxt_in_bits(thread, FXT_EVENT_THREAD_BITS) |
	       fxt_in_bits(category, FXT_EVENT_CATEGORY_BITS) |
	       fxt_in_bits(name, FXT_EVENT_NAME_BITS);
}

mt_inline __u64 fxt_blob_header(enum fxt_blob_type type, __u64 name, __u64 bytes)
{
	return fxt_header(FXT_BLOB, 1 + fxt_padded_words(bytes)) |
	       fxt_in_bits(name, FXT_BLOB_NAME_BITS) | fxt_in_bits(bytes, FXT_BLOB_SIZE_BITS) |
	       fxt_in_bits(type, FXT_BLOB_TYPE_BITS);
}

mt_inline __u64 fxt_arg_header(enum fxt_arg_type type, __u64 words, __u64 name)
{
	return type | fxt_in_bits(words, FXT_WORDS_BITS) | fxt_in_bits(name, FXT_ARG_NAME_BITS);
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
		 fxt_in_bits(ref, FXT_ARG_STRING_BITS);
	return fxt_put_bytes(out + 1, text, size);
}

#endif
