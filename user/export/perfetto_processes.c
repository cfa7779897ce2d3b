// SPDX-License-Identifier: GPL-2.0-or-later
#include "export/perfetto_processes.h"
#include "export/perfetto_heaps.h"

/* Field numbers in Perfetto's messages. Each enum is one message. */
enum { PROCESSES_PROCESS = 1 };
enum { PROCESS_PID = 1, PROCESS_PARENT = 2, PROCESS_NAME = 3 };

/* A stand-in's pid is this plus its id. Linux gives out no pid above 4,194,304. */
#define STAND_IN_BASE 10000000

struct stand_in {
	u32 heap, pid;
};

u32 perfetto_pid(struct perfetto_processes *processes, u32 heap, u32 pid)
{
	struct stand_in stand_in = { .heap = heap, .pid = pid };

	if (heap == MALLOC_HEAP)
		return pid;
	return STAND_IN_BASE + intern(&processes->stand_ins, &stand_in, sizeof(stand_in), NULL);
}

/* @parent is 0 to leave it unsaid. */
static void put_process(pb_buffer *out, u32 pid, u32 parent, const char *name)
{
	size_t message = pb_begin(out, PROCESSES_PROCESS);

	pb_number(out, PROCESS_PID, pid);
	if (parent)
		pb_number(out, PROCESS_PARENT, parent);
	pb_bytes(out, PROCESS_NAME, text_of(name));
	/* The field is a command line. If it has just one word, Perfetto cuts that at a space. */
	if (strchr(name, ' '))
		pb_bytes(out, PROCESS_NAME, text_of(""));
	pb_end(out, message);
}

/* Its name has the heap's, which the UI does not show up to v53. */
static void put_stand_in(const struct perfetto_processes *processes, u32 id,
			 const struct catalog *catalog, const struct map *names, pb_buffer *out)
{
	const struct stand_in *stand_in = interned(&processes->stand_ins, id).data;
	const char *owner = map_get_pointer(names, stand_in->pid) ?: "process";
	autofree char *heap = perfetto_heap_name(catalog, stand_in->heap);
	autofree char *name = format("%s %u: %s", owner, stand_in->pid, heap);

	put_process(out, STAND_IN_BASE + id, stand_in->pid, name);
}

void perfetto_put_processes(const struct perfetto_processes *processes, const struct model *model,
			    pb_buffer *out)
{
	struct map names = {}; /* the last of each pid */
	u32 id;

	vec_for_each(entry, &model->processes) {
		const struct process *process = *entry;

		if (!*process->name)
			continue;
		put_process(out, process->pid, 0, process->name);
		map_set_pointer(&names, process->pid, process->name);
	}
	for (id = 1; id <= processes->stand_ins.entries.count; id++)
		put_stand_in(processes, id, &model->catalog, &names, out);
	map_free(&names);
}

void perfetto_processes_free(struct perfetto_processes *processes)
{
	intern_free(&processes->stand_ins);
}
