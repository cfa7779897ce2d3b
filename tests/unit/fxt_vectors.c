// SPDX-License-Identifier: GPL-2.0-or-later
#include "fxt_vectors.h"

/* clang-format off */
#define AT(bit, value) ((u64)(value) << (bit))
#define HEAD(type, words) ((type) | AT(4, words))
#define INLINE(size) (0x8000 | (size))
#define ABC 0x636261

#define EVENT(type, words, args) \
	HEAD(4, words) | AT(16, type) | AT(20, args) | AT(24, 1) | AT(32, 1) | AT(48, 2), 500
#define EVENT_JSON(type, rest) "'event', 'type': 4, 'event': '" type "', 'time': 500, " \
	"'pid': 10, 'tid': 11, 'category': 'c', 'name': 'n', 'args': " rest

#define ARG(type, words) (HEAD(type, words) | AT(16, 2))
#define SMALL(type, bits, json) \
	{ { EVENT(0, 3, 1), ARG(type, 1) | AT(32, bits) }, \
	  EVENT_JSON("instant", "{'n': " json "}") }
#define WIDE(type, bits, word, json) \
	{ { EVENT(0, 4, 1), ARG(type, 2) | AT(32, bits), word }, \
	  EVENT_JSON("instant", "{'n': " json "}") }

const struct fxt_vector fxt_vectors[] = {
	{ { 0x0016547846040010 },
	  "'metadata', 'type': 0, 'metadata': 'trace_info', 'what': 'magic'" },
	{ { HEAD(0, 2) | AT(16, 1) | AT(20, 0xffffffff) | AT(52, 3), ABC },
	  "'metadata', 'type': 0, 'metadata': 'provider_info', 'provider': 4294967295, "
	  "'name': 'abc'" },
	{ { HEAD(0, 1) | AT(16, 2) | AT(20, 7) },
	  "'metadata', 'type': 0, 'metadata': 'provider_section', 'provider': 7" },
	{ { HEAD(0, 1) | AT(16, 3) | AT(20, 7) },
	  "'metadata', 'type': 0, 'metadata': 'provider_event', 'provider': 7, "
	  "'what': 'buffer_full'" },
	{ { HEAD(0, 1) | AT(16, 9) },
	  "'metadata', 'type': 0, 'metadata': 'unknown', 'subtype': 9, 'size': 8" },
	{ { HEAD(1, 2), 1000 }, "'initialization', 'type': 1, 'ticks_per_second': 1000" },
	{ { HEAD(2, 2) | AT(16, 32767) | AT(32, 3), 0xff0a22 },
	  "'string', 'type': 2, 'index': 32767, 'text': '\\'\\u000a\\\\xff'" },
	{ { HEAD(3, 3) | AT(16, 255), 1ULL << 40, 2 },
	  "'thread', 'type': 3, 'index': 255, 'pid': 1099511627776, 'tid': 2" },

	{ { EVENT(0, 2, 0) }, EVENT_JSON("instant", "{}") },
	{ { EVENT(1, 4, 1), ARG(2, 1) | AT(32, 6), 9 },
	  EVENT_JSON("counter", "{'n': 6}, 'counter_id': 9") },
	{ { EVENT(2, 2, 0) }, EVENT_JSON("duration_begin", "{}") },
	{ { EVENT(3, 2, 0) }, EVENT_JSON("duration_end", "{}") },
	{ { EVENT(4, 3, 0), 600 }, EVENT_JSON("duration_complete", "{}, 'end_time': 600") },
	{ { EVENT(5, 3, 0), 9 }, EVENT_JSON("async_begin", "{}, 'correlation_id': 9") },
	{ { EVENT(6, 3, 0), 9 }, EVENT_JSON("async_instant", "{}, 'correlation_id': 9") },
	{ { EVENT(7, 3, 0), 9 }, EVENT_JSON("async_end", "{}, 'correlation_id': 9") },
	{ { EVENT(8, 3, 0), 9 }, EVENT_JSON("flow_begin", "{}, 'flow_id': 9") },
	{ { EVENT(9, 3, 0), 9 }, EVENT_JSON("flow_step", "{}, 'flow_id': 9") },
	{ { EVENT(10, 3, 0), 9 }, EVENT_JSON("flow_end", "{}, 'flow_id': 9") },
	{ { EVENT(11, 2, 0) },
	  "'event', 'type': 4, 'event': 'unknown', 'subtype': 11, 'size': 16, 'time': 500, "
	  "'pid': 10, 'tid': 11, 'category': 'c', 'name': 'n', 'args': {}" },
	{ { HEAD(4, 9) | AT(20, 1) | AT(32, INLINE(1)) | AT(48, INLINE(3)), 500, 20, 21, 'x', ABC,
	    HEAD(6, 3) | AT(16, INLINE(1)) | AT(32, INLINE(2)), 'k', ABC },
	  "'event', 'type': 4, 'event': 'instant', 'time': 500, 'pid': 20, 'tid': 21, "
	  "'category': 'x', 'name': 'abc', 'args': {'k': 'ab'}" },
	{ { HEAD(4, 2) | AT(24, 5) | AT(48, 6), 500 },
	  "'event', 'type': 4, 'event': 'instant', 'time': 500, 'undefined_thread': 5, "
	  "'category': '', 'name': '[undefined string 6]', 'args': {}" },

	SMALL(0, 0, "null"),
	SMALL(1, 0xfffffffe, "-2"),
	SMALL(2, 0xfffffffe, "4294967294"),
	WIDE(3, 0, -2, "-2"),
	WIDE(4, 0, -2, "18446744073709551614"),
	WIDE(5, 0, 0x3fb999999999999a, "0.1"),
	WIDE(5, 0, 0x3ff0000000000001, "1.0000000000000002"),
	WIDE(5, 0, 0xfff0000000000000, "'-inf'"),
	WIDE(5, 0, 0x7ff8000000000000, "'nan'"),
	SMALL(6, 1, "'c'"),
	WIDE(7, 0, 0xffff0000abcd, "'0xffff0000abcd'"),
	WIDE(8, 0, 77, "77"),
	SMALL(9, 1, "true"),
	SMALL(9, 0, "false"),
	WIDE(10, 3, ABC, "'616263'"),
	WIDE(15, 0, 0, "{'type': 15, 'size': 16}"),
	/* The first argument is longer than its type needs. */
	{ { EVENT(0, 6, 2), ARG(4, 3), 1, 2, HEAD(0, 1) | AT(16, 1) },
	  EVENT_JSON("instant", "{'n': 1, 'c': null}") },

	{ { HEAD(5, 3) | AT(16, INLINE(1)) | AT(32, 3) | AT(48, 3), 'x', ABC },
	  "'blob', 'type': 5, 'blob': 'perfetto', 'name': 'x', 'payload_size': 3, "
	  "'payload': '616263'" },
	{ { HEAD(6, 4) | AT(24, 2) | AT(40, 1), 0xabc, 20, ARG(0, 1) },
	  "'userspace_object', 'type': 6, 'pointer': '0xabc', 'pid': 20, 'name': 'n', "
	  "'args': {'n': null}" },
	{ { HEAD(6, 2) | AT(16, 1) | AT(24, 2), 0xabc },
	  "'userspace_object', 'type': 6, 'pointer': '0xabc', 'pid': 10, 'name': 'n', 'args': {}" },
	{ { HEAD(7, 5) | AT(16, 2) | AT(24, INLINE(3)) | AT(40, 1), 11, ABC, ARG(8, 2), 10 },
	  "'kernel_object', 'type': 7, 'object': 'thread', 'koid': 11, 'name': 'abc', "
	  "'args': {'n': 10}" },

	{ { HEAD(8, 4) | AT(16, 3) | AT(24, 2) | AT(28, 1) | AT(44, 5) | AT(52, 6), 500, 20, 21 },
	  "'scheduling', 'type': 8, 'scheduling': 'legacy_switch', 'time': 500, 'cpu': 3, "
	  "'outgoing_state': 'suspended', 'outgoing_pid': 10, 'outgoing_tid': 11, "
	  "'incoming_pid': 20, 'incoming_tid': 21, 'outgoing_priority': 5, "
	  "'incoming_priority': 6" },
	{ { HEAD(8, 5) | AT(16, 1) | AT(20, 300) | AT(36, 3) | AT(60, 1), 500, 11, 21, ARG(1, 1) },
	  "'scheduling', 'type': 8, 'scheduling': 'context_switch', 'time': 500, 'cpu': 300, "
	  "'outgoing_state': 'blocked', 'outgoing_tid': 11, 'incoming_tid': 21, 'args': {'n': 0}" },
	{ { HEAD(8, 3) | AT(20, 300) | AT(60, 2), 500, 21 },
	  "'scheduling', 'type': 8, 'scheduling': 'wakeup', 'time': 500, 'cpu': 300, 'tid': 21, "
	  "'args': {}" },
	{ { HEAD(8, 1) | AT(60, 3) },
	  "'scheduling', 'type': 8, 'scheduling': 'unknown', 'subtype': 3, 'size': 8" },
	{ { HEAD(9, 3) | AT(16, 3) | AT(32, 1), 500, ABC },
	  "'log', 'type': 9, 'time': 500, 'pid': 10, 'tid': 11, 'text': 'abc'" },

	{ { HEAD(10, 6) | AT(28, 4) | AT(44, 3) | AT(52, 2), 500, 20, 0, ABC, 0xff01 },
	  "'profiler', 'type': 10, 'profiler': 'module', 'time': 500, 'pid': 20, 'tid': 0, "
	  "'module': 4, 'name': 'abc', 'build_id': '01ff'" },
	{ { HEAD(10, 5) | AT(16, 1) | AT(20, 1) | AT(28, 4) | AT(44, 5),
	  500, 0x5000, 4096, 0x1000 },
	  "'profiler', 'type': 10, 'profiler': 'mmap', 'time': 500, 'pid': 10, 'tid': 11, "
	  "'module': 4, 'flags': 5, 'start': '0x5000', 'length': 4096, 'vaddr': '0x1000'" },
	{ { HEAD(10, 4) | AT(16, 2) | AT(20, 1) | AT(28, 2), 500, 0x5010, 0x5020 },
	  "'profiler', 'type': 10, 'profiler': 'backtrace', 'time': 500, 'pid': 10, 'tid': 11, "
	  "'frames': ['0x5010', '0x5020']" },
	{ { HEAD(10, 1) | AT(16, 3) },
	  "'profiler', 'type': 10, 'profiler': 'unknown', 'subtype': 3, 'size': 8" },
	{ { HEAD(11, 1) }, "'unknown', 'type': 11, 'size': 8" },

	{ { HEAD(15, 9), 1 | AT(16, INLINE(1)) | AT(32, 1), 'x', 500, 20, 21, ARG(0, 1), 3, ABC },
	  "'large', 'type': 15, 'large': 'blob', 'category': 'c', 'name': 'x', 'time': 500, "
	  "'pid': 20, 'tid': 21, 'args': {'n': null}, 'payload_size': 3, 'payload': '616263'" },
	{ { HEAD(15, 4) | AT(40, 1), 1 | AT(16, 2), 3, ABC },
	  "'large', 'type': 15, 'large': 'blob', 'category': 'c', 'name': 'n', 'payload_size': 3, "
	  "'payload': '616263'" },
	{ { HEAD(15, 1) | AT(36, 1) },
	  "'large', 'type': 15, 'large': 'unknown', 'subtype': 1, 'size': 8" },
};
/* clang-format on */

const size_t nr_fxt_vectors = ARRAY_SIZE(fxt_vectors);

word_list vector_preamble(void)
{
	word_list list = {};

	ADD_WORDS(&list, 0x0016547846040010);
	ADD_WORDS(&list, HEAD(2, 2) | AT(16, 1) | AT(32, 1), 'c');
	ADD_WORDS(&list, HEAD(2, 2) | AT(16, 2) | AT(32, 1), 'n');
	ADD_WORDS(&list, HEAD(3, 3) | AT(16, 1), 10, 11);
	return list;
}
