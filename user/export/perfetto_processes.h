/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The processes that Perfetto is told of. Its UI adds all the heaps of a process together up to
 * v53, and in v58 mixes those that were dumped at one time. So a process keeps only malloc's heap,
 * and each of its others goes to a stand-in: a child process that never existed.
 */
#ifndef EXPORT_PERFETTO_PROCESSES_H
#define EXPORT_PERFETTO_PROCESSES_H

#include "formats/protobuf.h"
#include "model/model.h"

/* Zeroed is empty. */
struct perfetto_processes {
	struct intern stand_ins;
};

/* The pid to dump @heap of process @pid under. */
u32 perfetto_pid(struct perfetto_processes *processes, u32 heap, u32 pid);
/* The body of a ProcessTree message, with the model's processes and the stand-ins so far. */
void perfetto_put_processes(const struct perfetto_processes *processes, const struct model *model,
			    pb_buffer *out);
void perfetto_processes_free(struct perfetto_processes *processes);

#endif
