/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a mapping is for, as far as the code that asked for it tells. */
#ifndef MODEL_CODE_MAPPING_KIND_H
#define MODEL_CODE_MAPPING_KIND_H

#include <stdbool.h>

enum mapping_kind {
	MAPPED_DIRECTLY,
	MAPPED_BY_ALLOCATOR,
	MAPPED_AS_STACK,
	MAPPED_AS_SEGMENT,
	MAPPED_AS_ARENA, /* by Python, for small objects */
	MAPPED_BY_COLLECTOR,
};

/* Whether what lies in such a mapping is no block of the traced heap, nor a stack. */
static inline bool is_outside_heap(enum mapping_kind kind)
{
	return kind == MAPPED_DIRECTLY || kind == MAPPED_AS_ARENA || kind == MAPPED_BY_COLLECTOR;
}

bool is_allocator_library(const char *path);
/* For any frame of the mapping's stack. */
enum mapping_kind mapping_kind_of_caller(const char *object_path, const char *function);
/* For its innermost frame: the runtime with a garbage collector that this is part of, or NULL. */
const char *collector_in(const char *object_path, const char *function);

#endif
