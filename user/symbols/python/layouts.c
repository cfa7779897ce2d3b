// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/python/layouts.h"

/* From 3.13, _PyRuntime begins with _Py_DebugOffsets: this, the version, a flag, and offsets. */
#define DEBUG_COOKIE "xdebugpy"
#define FREE_THREADED_WORD 2
/* A frame's owner: the C stack, which 3.14 calls the interpreter. */
#define OWNED_BY_EVALUATOR 3

/* clang-format off */
#define OBJECTS \
	.object_type = 8, .object_length = 16, .string_state = 32, .bytes_data = 32
#define WITH_FRAME_OBJECTS \
	OBJECTS, .ascii_data = 48, .wide_data = 72, \
	.runtime_finalizer = 16, .runtime_interpreters = 32, \
	.interpreter_next = 0, .interpreter_threads = 8, \
	.thread_next = 8, .thread_id = 176, .thread_frame = 24, \
	.frame_previous = 24, .frame_code = 32, \
	.code_name = 112, .code_file = 104, .code_lines = 120, .code_first_line = 40
/* The rest come from the interpreter's own table. */
#define WITH_DEBUG_OFFSETS \
	OBJECTS, .ascii_data = 40, .wide_data = 56, .code_serial = 92, \
	.flags = MT_PYTHON_POINTS_TO_INSTRUCTION | MT_PYTHON_MARKS_SHIMS, \
	.least_mark = OWNED_BY_EVALUATOR

static const struct known_version {
	struct mt_python_layout fixed;
	/* For each of the other offsets, which word of _Py_DebugOffsets has it. */
	struct mt_python_layout words;
} versions[] = {
	{ { .version = PYTHON_VERSION(3, 8), WITH_FRAME_OBJECTS, .frame_instruction = 104 } },
	{ { .version = PYTHON_VERSION(3, 9), WITH_FRAME_OBJECTS, .frame_instruction = 104 } },
	{ { .version = PYTHON_VERSION(3, 10), WITH_FRAME_OBJECTS, .frame_instruction = 96 } },
	{ { .version = PYTHON_VERSION(3, 11), OBJECTS, .ascii_data = 48, .wide_data = 72,
	    .flags = MT_PYTHON_C_FRAMES | MT_PYTHON_POINTS_TO_INSTRUCTION,
	    .runtime_finalizer = 24, .runtime_interpreters = 40,
	    .interpreter_next = 0, .interpreter_threads = 16,
	    .thread_next = 8, .thread_id = 152, .thread_frame = 56, .c_frame = 8,
	    .frame_previous = 48, .frame_code = 32, .frame_instruction = 56,
	    .frame_mark = 68, .least_mark = true,
	    .code_name = 120, .code_file = 112, .code_lines = 136, .code_first_line = 72,
	    .code_instructions = 184 } },
	{ { .version = PYTHON_VERSION(3, 12), OBJECTS, .ascii_data = 40, .wide_data = 56,
	    .flags = MT_PYTHON_C_FRAMES | MT_PYTHON_POINTS_TO_INSTRUCTION | MT_PYTHON_MARKS_SHIMS,
	    .runtime_finalizer = 24, .runtime_interpreters = 40,
	    .interpreter_next = 0, .interpreter_threads = 72,
	    .thread_next = 8, .thread_id = 136, .thread_frame = 56, .c_frame = 0,
	    .frame_previous = 8, .frame_code = 0, .frame_instruction = 56,
	    .frame_mark = 70, .least_mark = OWNED_BY_EVALUATOR,
	    .code_name = 120, .code_file = 112, .code_lines = 136, .code_first_line = 68,
	    .code_instructions = 192, .code_serial = 92 } },
	{ { .version = PYTHON_VERSION(3, 13), WITH_DEBUG_OFFSETS },
	  { .runtime_finalizer = 4, .runtime_interpreters = 5,
	    .interpreter_next = 8, .interpreter_threads = 9,
	    .thread_next = 21, .thread_frame = 23, .thread_id = 24,
	    .frame_previous = 29, .frame_code = 30, .frame_instruction = 31, .frame_mark = 33,
	    .code_file = 35, .code_name = 36, .code_lines = 38, .code_first_line = 39,
	    .code_instructions = 43 } },
	{ { .version = PYTHON_VERSION(3, 14), WITH_DEBUG_OFFSETS },
	  { .runtime_finalizer = 4, .runtime_interpreters = 5,
	    .interpreter_next = 8, .interpreter_threads = 9,
	    .thread_next = 24, .thread_frame = 26, .thread_id = 27,
	    .frame_previous = 32, .frame_code = 33, .frame_instruction = 34, .frame_mark = 36,
	    .code_file = 40, .code_name = 41, .code_lines = 43, .code_first_line = 44,
	    .code_instructions = 48 } },
};
/* clang-format on */

/* All ones if the table is too short. */
static u64 debug_word(struct mt_text table, size_t index)
{
	u64 word = UINT64_MAX;

	if (index < table.size / sizeof(word))
		memcpy(&word, (const u8 *)table.data + index * sizeof(word), sizeof(word));
	return word;
}

/* The offsets lie in one run of 16-bit fields. Returns false if one does not fit. */
static bool take_debug_offsets(struct mt_python_layout *layout,
			       const struct mt_python_layout *words, struct mt_text table)
{
	size_t at = offsetof(struct mt_python_layout, runtime_finalizer);

	for (; at < sizeof(*layout); at += sizeof(u16)) {
		u16 index = *(const u16 *)((const u8 *)words + at);

		if (!index)
			continue;
		if (debug_word(table, index) > UINT16_MAX)
			return false;
		*(u16 *)((u8 *)layout + at) = debug_word(table, index);
	}
	return true;
}

const char *python_offsets(struct mt_python_layout *layout, u32 version, struct mt_text runtime)
{
	const struct known_version *known = versions;
	struct mt_text cookie = { runtime.data, min(runtime.size, strlen(DEBUG_COOKIE)) };

	while (known < versions + ARRAY_SIZE(versions) && known->fixed.version != version)
		known++;
	if (known == versions + ARRAY_SIZE(versions))
		return "only CPython 3.8 to 3.14 are known";
	*layout = known->fixed;
	if (!known->words.thread_frame)
		return NULL;
	if (!texts_equal(cookie, text_of(DEBUG_COOKIE)) ||
	    !take_debug_offsets(layout, &known->words, runtime))
		return "it does not publish its offsets";
	return debug_word(runtime, FREE_THREADED_WORD) ? "it is a free-threaded build" : NULL;
}
