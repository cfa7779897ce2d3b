// SPDX-License-Identifier: GPL-2.0-or-later OR MIT
/*
 * Recording the mapping calls that go through the C library's functions. With the module,
 * that sees every one, and these only pass them on, and tell stacks/python.c of pages that go.
 */
#include "agent.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/shm.h>

static inline bool is_recorded(void)
{
	if (mt_unlikely(!channel))
		start();
	return channel && !channel->has_module && join();
}

static __u64 current_break(void)
{
	return system_call(SYS_brk, 0, 0, 0, 0);
}

static void describe_segment(struct mt_map_call *map, long id, long flags)
{
	struct shmid_ds segment = {};

	system_call(SYS_shmctl, id, IPC_STAT, (long)&segment, 0);
	map->size = segment.shm_segsz;
	map->prot = PROT_READ | (flags & SHM_RDONLY ? 0 : PROT_WRITE);
	map->flags = MT_MAP_SEGMENT | MAP_SHARED | MAP_ANONYMOUS;
}

static void describe_mmap(struct mt_map_call *map, const long *arg)
{
	enum { ADDRESS, LENGTH, PROTECTION, FLAGS, FD, OFFSET };

	map->old = arg[ADDRESS];
	map->size = arg[LENGTH];
	map->prot = (__u32)arg[PROTECTION];
	map->flags = (__u32)arg[FLAGS];
	if (!(map->flags & MAP_ANONYMOUS)) {
		map->fd = (__u32)arg[FD];
		map->offset = arg[OFFSET];
	}
}

/* As far as it is known before the call. */
static void describe(struct mt_event *event, const struct mapping_call *call)
{
	struct mt_map_call *map = &event->arg.map;
	const long *arg = call->arg;

	switch (call->number) {
	case SYS_mmap:
		event->type = MT_MMAP;
		describe_mmap(map, arg);
		break;
	case SYS_shmat:
		event->type = MT_MMAP;
		describe_segment(map, (int)arg[0], arg[2]);
		break;
	case SYS_munmap:
		event->type = MT_MUNMAP;
		*map = (struct mt_map_call){ .address = arg[0], .size = arg[1] };
		break;
	case SYS_shmdt:
		event->type = MT_MUNMAP;
		*map = (struct mt_map_call){ .address = arg[0], .flags = MT_MAP_SEGMENT };
		break;
	case SYS_mremap:
		event->type = MT_MREMAP;
		*map = (struct mt_map_call){
			.old = arg[0], .old_size = arg[1], .size = arg[2], .flags = (__u32)arg[3]
		};
		break;
	default:
		event->type = MT_BRK;
		map->old = current_break();
	}
}

/* Another thread may be given the range, and record that, before this call returns. */
mt_out_of_line void announce_unmapping(const struct mapping_call *call)
{
	struct mt_event event = { MT_UNMAPPING,
				  .arg.map = { .address = call->arg[0], .size = call->arg[1] } };

	emit(&event, NULL, MT_LOSS_OTHER);
}

/* @flags is the fourth argument. */
static inline bool takes_pages(long number, long flags)
{
	return number == SYS_mmap ? flags & MAP_FIXED : number != SYS_shmat;
}

bool is_mapping_followed(long number, long flags)
{
	return is_recorded() || (interpreter && takes_pages(number, flags));
}

static long make_call(const struct mapping_call *call)
{
	long result;

	if (!takes_pages(call->number, call->arg[3]))
		return pass_on(call);
	python_before_unmapping();
	result = pass_on(call);
	python_forget_pages();
	return result;
}

/* Returns whether there is anything to record. No mapping's address ends as an int's -1 does. */
static bool describe_result(struct mt_event *event, const struct mapping_call *call, long result)
{
	struct mt_map_call *map = &event->arg.map;

	if (event->type == MT_BRK) {
		map->address = current_break();
		return map->address != map->old;
	}
	if ((int)result == -1)
		map->error = error_of(call);
	else if (event->type != MT_MUNMAP)
		map->address = result;
	return true;
}

/* A library behind us, such as tcmalloc, may make the call through another of these wrappers. */
long record_mapping(const struct mapping_call *call, const struct frame *caller)
{
	__u64 hash = mt_hash(mt_hash(call->number, call->arg[0]), call->arg[1]);
	bool is_passed_on = self.mapping_call == hash;
	struct mt_event event = {};
	long result;

	self.mapping_call = 0;
	if (is_passed_on || !is_recorded())
		return make_call(call);
	describe(&event, call);
	if (call->number == SYS_shmdt) {
		emit(&event, NULL, MT_LOSS_MAPPING);
		return make_call(call);
	}
	if (call->number == SYS_munmap || call->number == SYS_mremap)
		announce_unmapping(call);
	self.mapping_call = hash;
	result = make_call(call);
	self.mapping_call = 0;
	if (!join() || !describe_result(&event, call, result))
		return result;
	self.has_unmapped = event.type != MT_MMAP;
	emit(&event, caller, MT_LOSS_MAPPING);
	self.has_unmapped = false;
	/* An allocator has other ways to get memory. If they fail too, so does its own call. */
	if (event.arg.map.error == ENOMEM && !self.inside)
		hold_at_first_failure();
	return result;
}

bool maps_memory(long number)
{
	return number == SYS_mmap || number == SYS_munmap || number == SYS_mremap ||
	       number == SYS_brk || number == SYS_shmat || number == SYS_shmdt;
}
