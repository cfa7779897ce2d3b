/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Writing protocol buffers, for pprof and Perfetto. */
#ifndef FORMATS_PROTOBUF_H
#define FORMATS_PROTOBUF_H

#include "base/text.h"

/* Zeroed is empty. Set count to 0 to use it again. */
typedef VEC(u8) pb_buffer;

void pb_varint(pb_buffer *buffer, u64 value);
void pb_number(pb_buffer *buffer, unsigned int field, u64 value);
void pb_bytes(pb_buffer *buffer, unsigned int field, struct mt_text bytes);

/* A message or a packed list is what is written between these two. */
size_t pb_begin(pb_buffer *buffer, unsigned int field);
void pb_end(pb_buffer *buffer, size_t begun);

#endif
