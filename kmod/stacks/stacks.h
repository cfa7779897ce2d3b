/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The layer that walks user stacks, and what a walk needs: the files that hold
 * the code, and the return addresses that return probes have replaced.
 *
 * Here and in the hooks, a table's lock guards changes to it and is never taken
 * in an interrupt or within another. Lookups use RCU.
 */
#ifndef MT_STACKS_H
#define MT_STACKS_H

#include <linux/hashtable.h>
#include <linux/path.h>
#include <memtrace/calls.h>
#include <memtrace/memo.h>

#include "compat.h"
#include "ring/ring.h"

#define MT_TABLE_BITS 10

/* objects.c: one version of a file that a traced process has mapped as code. */
struct mt_object {
	struct hlist_node node;
	struct path path;
	struct inode *inode; /* NULL for the vDSO */
	struct timespec64 mtime;
	loff_t size;
	u64 last_mapped; /* under the table's lock */
	u32 id;
	u32 nr_rows;
	struct mt_row *rows;
	u8 python_layout; /* its number, or 0 */
	bool has_probes; /* set before the first is placed */
	bool was_missed; /* a process has run on before it was ready */
	bool ready; /* the reader has dealt with it; publishes the rows and the layout */
};

struct mt_objects {
	struct mt_rings *rings; /* for counting losses */
	/* These three are changed by one ioctl at a time. */
	size_t rows_bytes;
	unsigned int nr_layouts;
	struct mt_python_layout layouts[1 + MT_MAX_PYTHON_LAYOUTS]; /* by number */
	spinlock_t lock;
	DECLARE_HASHTABLE(by_inode, MT_TABLE_BITS);
	struct mt_object *by_id[MT_MAX_OBJECTS];
};

int mt_objects_init(struct mt_objects *objects, struct mt_rings *rings);
void mt_objects_free(struct mt_objects *objects);
struct mt_object *mt_object_by_id(struct mt_objects *objects, u32 id);
/* The newest version. */
struct mt_object *mt_object_by_inode(struct mt_objects *objects, const struct inode *inode);
bool mt_object_is_current(const struct mt_object *object);
/* These two need the mmap lock. The first needs interrupts off; the second may not be in one. */
u32 mt_object_find(struct mt_objects *objects, struct vm_area_struct *vma);
u32 mt_object_find_or_add(struct mt_objects *objects, struct vm_area_struct *vma);
/* Whether return probes send current to @address. May sleep. */
bool mt_is_trampoline(u64 address);

/* Whether a process has run an object that the reader has yet to deal with. */
bool mt_objects_are_overdue(const struct mt_objects *objects);
int mt_object_open(struct mt_objects *objects, u32 id);
int mt_object_set_rows(struct mt_objects *objects, const struct mt_rows *request);
/* Forgetting takes two steps, so that the caller can remove the object's probes between them. */
struct mt_object *mt_object_unlink(struct mt_objects *objects, const struct mt_forget *request);
void mt_object_destroy(struct mt_objects *objects, struct mt_object *object);

/* origins.c: where the code at the start of a mapping comes from. */
struct mt_origin {
	struct vm_area_struct *vma; /* that mapping, or one of the file that it is a copy of */
	u64 offset; /* in the file */
};

/* Needs the mmap lock. */
struct mt_origin mt_origin_of(struct vm_area_struct *vma);

/* threads.c: an allocator call that has yet to return. */
struct mt_pending_call {
	struct mt_call call;
	struct mt_probe probe;
	u64 sp, return_address;
	u64 began; /* 0 unless this call is being timed */
};

/* A thread's last call of a release function, which may still be running. */
struct mt_last_release {
	u64 address, sp, return_address, file_offset;
	u16 pool;
	bool will_repeat; /* it has left for a function that jumps back to its entry */
};

#define MT_MAX_PENDING_CALLS 12

/* Changed only by the thread itself, and removed by its exit or exec. Its interrupts read @calls. */
struct mt_thread {
	struct hlist_node node;
	struct rcu_head rcu;
	const struct task_struct *task;
	struct mt_sampler sampler;
	struct mt_space *space; /* NULL unless the heap is sampled */
	struct mt_last_release last_release;
	unsigned int nr_calls, nr_recorded;
	bool has_failed; /* to allocate */
	/* The one after the last is where the next is put together. */
	struct mt_pending_call calls[MT_MAX_PENDING_CALLS + 1];
	/* Of the call that is ending. On the stack, hardened kernels would clear all of it each time. */
	struct mt_event event;
};

struct mt_threads {
	struct list_head node; /* among those of all recordings */
	bool published;
	spinlock_t lock;
	unsigned int count;
	DECLARE_HASHTABLE(by_task, MT_TABLE_BITS);
};

void mt_threads_init(struct mt_threads *threads);
/* Every recording's walks consult a published table, until a grace period after its withdrawal. */
void mt_threads_publish(struct mt_threads *threads);
void mt_threads_withdraw(struct mt_threads *threads);
void mt_threads_free(struct mt_threads *threads);
/* These three are about current. */
struct mt_thread *mt_thread_find(struct mt_threads *threads);
struct mt_thread *mt_thread_create(struct mt_threads *threads, u64 sample_bytes);
void mt_thread_remove(struct mt_threads *threads);
/* The return address of current's call that began at @sp, if it is pending; or else @word. */
u64 mt_real_return_address(u64 sp, u64 word);

/* python.c */
int mt_object_set_python(struct mt_objects *objects, const struct mt_python *request);

/* walk.c */
#define MT_GENERATION_BITS 10
#define MT_RECENT_INTERPRETERS 1024

struct mt_walker {
	struct mt_objects *objects;
	struct mt_stack_cache **caches; /* by ring, and under its lock */
	unsigned int nr_caches;
	atomic_t last_generation;
	u32 generations[1 << MT_GENERATION_BITS];
	/* By tgid. @check is the process and the interpreter together, so a torn entry misses. */
	struct mt_recent_interpreter {
		u64 check, interpreter;
	} interpreters[MT_RECENT_INTERPRETERS];
};

/* What a failure leaves behind, mt_walker_free() takes. */
int mt_walker_init(struct mt_walker *walker, struct mt_objects *objects, unsigned int nr_rings);
void mt_walker_free(struct mt_walker *walker);
/* For when @mm's code has changed. */
void mt_walker_invalidate(struct mt_walker *walker, const struct mm_struct *mm);
/* Returns the id of current's stack for @owner, which must be the next record of the locked @ring. */
u64 mt_stack_write(struct mt_walker *walker, struct mt_ring *ring, struct mt_cursor *cursor,
		   const struct mt_event *owner);
/* Whether a walk from @at shows that no call of current's began at @sp. It may sleep. */
bool mt_stack_passes_over(struct mt_objects *objects, struct mt_cursor at, u64 sp,
			  u64 return_address);

#endif
