/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Where the reader puts the events that it makes itself, from what /proc says. */
#ifndef RECORDER_STREAM_H
#define RECORDER_STREAM_H

#include "capture/objects.h"
#include "model/model.h"

struct stream {
	struct sink *sink;
	struct model *model; /* fed by @sink */
	const struct code_objects *objects;
	const u64 *now;
};

static inline struct mt_event event_about(const struct stream *stream,
					  const struct process *process, enum mt_type type)
{
	return (struct mt_event){
		.type = type,
		.pid = process->pid,
		.tid = process->pid,
		.time = *stream->now,
	};
}

/* By its id in the trace. */
static inline const struct code_object *code_object_of(const struct stream *stream, u32 id)
{
	return id < stream->objects->by_identity.count ? stream->objects->by_identity.at[id] : NULL;
}

/* Whether the calls of an allocator in this file are recorded. */
static inline bool has_traced_allocator(const struct stream *stream, u32 id)
{
	const struct code_object *code = code_object_of(stream, id);

	return (code && code->probed_at) || is_glibc(stream->model->catalog.objects.at[id].path);
}

#endif
