/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Perfetto's interned strings, mappings, frames and call stacks, and its symbols. */
#ifndef EXPORT_PERFETTO_TABLES_H
#define EXPORT_PERFETTO_TABLES_H

#include "formats/protobuf.h"
#include "model/catalog.h"

/* By interning id, or iid: the number by which later packets refer to an entry. */
typedef VEC(bool) sent_flags;

/* What one packet sequence has been sent. Zeroed is nothing. */
struct perfetto_tables {
	sent_flags stacks, locations, functions, objects;
};

/* Add to an InternedData message whatever the stack needs that is new. Returns its iid. */
u64 perfetto_intern_stack(struct perfetto_tables *sent, const struct catalog *catalog, u32 stack,
			  pb_buffer *out);
bool perfetto_has_location(const struct perfetto_tables *sent, u32 location);
void perfetto_tables_free(struct perfetto_tables *sent);

/* The body of a ModuleSymbols message is its module and any number of its locations. */
void perfetto_put_module(const struct catalog *catalog, u32 object, pb_buffer *out);
void perfetto_put_lines(const struct catalog *catalog, const struct location *location,
			pb_buffer *out);

#endif
