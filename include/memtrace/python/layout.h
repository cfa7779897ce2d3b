/* SPDX-License-Identifier: GPL-2.0-or-later OR MIT */
/* Where an interpreter keeps what a walk needs. The reader finds this out, for each file. */
#ifndef MEMTRACE_PYTHON_LAYOUT_H
#define MEMTRACE_PYTHON_LAYOUT_H

#include <memtrace/types.h>

#define MT_MAX_PYTHON_LAYOUTS 255

/* The variable may have been copied into the program, so its place is that of a pointer to it. */
#define MT_PYTHON_RUNTIME_INDIRECT (1U << 0)
#define MT_PYTHON_TYPE_INDIRECT (1U << 1)
/* A thread state points to a structure on the native stack, which has the frame at @c_frame. */
#define MT_PYTHON_C_FRAMES (1U << 2)
/* A frame points to its instruction. Otherwise it has a 32-bit index. */
#define MT_PYTHON_POINTS_TO_INSTRUCTION (1U << 3)
/* A marked frame is a stand-in below the entry. Otherwise it is the entry. */
#define MT_PYTHON_MARKS_SHIMS (1U << 4)
#define MT_PYTHON_FLAGS ((MT_PYTHON_MARKS_SHIMS << 1) - 1)

/* An *entry* is the outermost of the frames that one native call of the evaluator runs. */
struct mt_python_layout {
	/* From where the start of the interpreter's file would lie, going by the evaluator's mapping. */
	__s64 runtime, code_type;
	__s64 this_thread; /* the function that gives the calling thread's state */
	__u64 evaluator; /* its offset in the file */
	__u32 flags;
	__u32 version; /* for the reader, which gets it back with each code object */
	/* Offsets, by the structure that they are in. */
	__u16 runtime_finalizer, runtime_interpreters;
	__u16 interpreter_next, interpreter_threads;
	__u16 thread_next, thread_id, thread_frame, c_frame;
	__u16 frame_previous, frame_code, frame_instruction;
	__u16 frame_mark; /* of a byte; 0 if every frame is an entry */
	__u16 least_mark; /* the value from which that byte marks its frame */
	__u16 object_type, object_length;
	__u16 code_name, code_file, code_lines, code_first_line, code_instructions;
	__u16 code_serial; /* of a 32-bit number that counts an interpreter's code objects; or 0 */
	__u16 string_state, ascii_data, wide_data, bytes_data;
	__u16 reserved[3];
};

/* A process's interpreter is one word, or 0: where its file starts, and its layout's number. */
#define MT_PYTHON_LAYOUT_MASK 0xffULL

/*
 * For the code from @start to @end, which begins at @offset in a file whose layout is @number in
 * @layouts. Only the evaluator's mapping counts: BOLT leaves code in two, at different distances.
 */
static inline __u64 mt_python_interpreter(const struct mt_python_layout *layouts,
					  unsigned int number, __u64 start, __u64 end, __u64 offset)
{
	if (!number || layouts[number].evaluator - offset >= end - start)
		return 0;
	return ((start - offset) & ~MT_PYTHON_LAYOUT_MASK) | number;
}

#endif
