/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a mapping is for, as far as the code that asked for it tells. */
#ifndef MODEL_MAPPING_KIND_H
#define MODEL_MAPPING_KIND_H

enum mapping_kind { MAPPED_DIRECTLY, MAPPED_BY_ALLOCATOR, MAPPED_AS_STACK, MAPPED_AS_SEGMENT };

enum mapping_kind mapping_kind_of_caller(const char *object_path, const char *function);

#endif
