/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Every difference between kernels. Kbuild sets the HAVE_* macros from the headers. */
#ifndef MEMTRACE_COMPAT_H
#define MEMTRACE_COMPAT_H

#include <linux/cgroup.h>
#include <linux/fs.h>
#include <linux/kprobes.h>
#include <linux/memcontrol.h>
#include <linux/mm.h>
#include <linux/pipe_fs_i.h>
#include <linux/sched.h>
#include <linux/security.h>
#include <linux/stacktrace.h>
#include <linux/tracepoint.h>
#include <linux/uaccess.h>
#include <linux/uprobes.h>

#include "arch/arch.h"

#ifndef HAVE_PIDTYPE_TGID
#error "This kernel is too old for memtrace, which needs Linux 4.19, RHEL 8.1 or later."
#endif
/* The second is its name before 5.3. */
#if defined(CONFIG_PREEMPT_RT) || defined(CONFIG_PREEMPT_RT_BASE)
#error "memtrace does not support real-time kernels (CONFIG_PREEMPT_RT)."
#endif
#ifndef CONFIG_KRETPROBES
#error "memtrace needs a kernel built with CONFIG_KPROBES and CONFIG_KRETPROBES."
#endif
#ifndef CONFIG_UPROBES
#error "memtrace needs a kernel built with CONFIG_UPROBES, which CONFIG_UPROBE_EVENTS selects."
#endif
#ifndef CONFIG_PERF_EVENTS
#error "memtrace needs a kernel built with CONFIG_PERF_EVENTS."
#endif
#ifndef CONFIG_TRACEPOINTS
#error "memtrace needs a kernel built with CONFIG_TRACEPOINTS, which CONFIG_UPROBE_EVENTS selects."
#endif

/* These three came in 4.20, 5.1 and 4.20. */
#ifndef BITS_PER_TYPE
#define BITS_PER_TYPE(type) (sizeof(type) * BITS_PER_BYTE)
#endif
#ifndef static_assert
#define static_assert(condition) _Static_assert(condition, #condition)
#endif
#ifndef HAVE_KERNEL_ARGUMENT
#define regs_get_kernel_argument(regs, index) arch_call_arg(regs, (index) + 1)
#endif

/* 5.0: the variable went behind a function of the same name. */
#ifndef HAVE_TOTALRAM_FUNCTION
#define totalram_pages() totalram_pages
#endif

/* How often @task has exec'd. RHEL 8.3 widened the counter, and moved it to keep its ABI. */
static inline u64 compat_exec_count(const struct task_struct *task)
{
#ifdef HAVE_EXEC_ID_MOVED
	return task->task_struct_rh->self_exec_id;
#else
	return task->self_exec_id;
#endif
}

/* Before 5.12, this allocates if others use the tracepoint too, and on failure leaves @handler. */
static inline void compat_tracepoint_unregister(struct tracepoint *tracepoint, void *handler,
						void *data)
{
	while (tracepoint_probe_unregister(tracepoint, handler, data) == -ENOMEM)
		schedule_timeout_uninterruptible(1);
}

/* 5.4: lockdown gained a level that forbids kprobes. Vendors' earlier patches have no levels. */
static inline bool compat_lockdown_forbids_kprobes(void)
{
#ifdef HAVE_LOCKDOWN_LEVELS
	return security_locked_down(LOCKDOWN_KPROBES);
#else
	return false;
#endif
}

/* 5.8: mmap_sem went behind these. */
#ifdef HAVE_MMAP_LOCK
#include <linux/mmap_lock.h>
#else
#define mmap_read_lock(mm) down_read(&(mm)->mmap_sem)
#define mmap_read_lock_killable(mm) down_read_killable(&(mm)->mmap_sem)
#define mmap_read_trylock(mm) down_read_trylock(&(mm)->mmap_sem)
#define mmap_read_unlock(mm) up_read(&(mm)->mmap_sem)
#endif

/*
 * Begin unsafe_get_user() calls, also in an interrupt. Before 5.10, that may have come within
 * set_fs(KERNEL_DS), where access_ok() passes any address; and before 5.0, access_ok() warns there.
 */
static __always_inline bool compat_user_read_begin(const void __user *start, size_t size)
{
#if defined(HAVE_SET_FS) && defined(CONFIG_ARM64)
	return mt_untagged((unsigned long)start) < TASK_SIZE_64 - size;
#elif defined(HAVE_SET_FS)
	if (__range_not_ok(start, size, TASK_SIZE_MAX))
		return false;
	__uaccess_begin_nospec();
	return true;
#else
	return user_access_begin(start, size);
#endif
}

/*
 * find_vma() for interrupts. Before 6.1, that uses a cache in current, which vmacache_valid()
 * marks as valid before emptying it. An interrupt in between would be given a freed mapping.
 */
static inline struct vm_area_struct *compat_find_vma(struct mm_struct *mm, unsigned long address)
{
#ifdef HAVE_VMACACHE
	struct rb_node *node = mm->mm_rb.rb_node;
	struct vm_area_struct *lowest = NULL;

	while (node) {
		struct vm_area_struct *vma = rb_entry(node, struct vm_area_struct, vm_rb);

		if (address < vma->vm_end) {
			lowest = vma;
			node = node->rb_left;
		} else {
			node = node->rb_right;
		}
	}
	return lowest;
#else
	return find_vma(mm, address);
#endif
}

/* 5.11: an instance reaches its probe through get_kretprobe(). */
#ifndef HAVE_GET_KRETPROBE
static inline struct kretprobe *get_kretprobe(struct kretprobe_instance *instance)
{
	return instance->rp;
}
#endif

/*
 * From 5.8 and RHEL 8.4, a breakpoint in the kernel counts as an NMI; and up to 5.9 and RHEL 8.10,
 * a kretprobe skips NMIs. So it misses every call of a function that ftrace leaves out, such as
 * perf_event_mmap(), unless the breakpoint has been optimized into a jump. None of our probed
 * functions runs in a real NMI, so the kernel's handler is told that it is in none.
 */
#ifdef HAVE_GET_KRETPROBE
#define compat_register_kretprobe register_kretprobe
#else
static kprobe_pre_handler_t compat_kernels_handler __maybe_unused;

static inline int compat_handle_outside_nmi(struct kprobe *probe, struct pt_regs *regs)
{
	int depth = preempt_count() & NMI_MASK;
	int result;

	__preempt_count_sub(depth);
	result = compat_kernels_handler(probe, regs);
	__preempt_count_add(depth);
	return result;
}

static inline int compat_register_kretprobe(struct kretprobe *probe)
{
	int err;

	probe->kp.flags = KPROBE_FLAG_DISABLED;
	err = register_kretprobe(probe);
	if (err)
		return err;
	/* Every kretprobe has the same one. */
	WRITE_ONCE(compat_kernels_handler, probe->kp.pre_handler);
	probe->kp.pre_handler = compat_handle_outside_nmi;
	err = enable_kretprobe(probe);
	if (err)
		unregister_kretprobe(probe);
	return err;
}
#endif

/* get_user_pages_remote() lost its task in 5.9, and its mappings in 6.5. Returns 1 on success. */
static inline long compat_get_user_page_remote(struct mm_struct *mm, unsigned long address,
					       unsigned int flags, struct page **page)
{
#if defined(HAVE_GUP_WITHOUT_VMAS)
	return get_user_pages_remote(mm, address & PAGE_MASK, 1, flags, page, NULL);
#elif defined(HAVE_GUP_WITH_TASK)
	return get_user_pages_remote(NULL, mm, address & PAGE_MASK, 1, flags, page, NULL, NULL);
#else
	return get_user_pages_remote(mm, address & PAGE_MASK, 1, flags, page, NULL, NULL);
#endif
}

/*
 * 6.7: each possible CPU has a slot for every instance of a kretprobe. So where most of the CPUs
 * are absent, there are fewer instances, down to a number whose slots fit into a page.
 */
static inline int compat_kretprobe_instances(int wanted)
{
#ifdef HAVE_KRETPROBE_OBJPOOL
	const unsigned int fewest = 256, absent_cpus_allowed = 16;
	unsigned int affordable = wanted * (num_online_cpus() + absent_cpus_allowed) /
				  num_possible_cpus();

	return min_t(int, wanted, rounddown_pow_of_two(max(affordable, fewest)));
#else
	return wanted;
#endif
}

/* Before 5.14, a page fault within a handler, as at the end of a stack, counts as a miss. */
static inline unsigned long compat_kprobe_misses(const struct kprobe *probe)
{
#ifdef HAVE_KPROBE_FAULT_HANDLER
	return 0;
#else
	return READ_ONCE(probe->nmissed);
#endif
}

/* Whether fork is still setting up @mm's process. Only kernels with memory cgroups can tell. */
static inline bool compat_mm_is_unborn(const struct mm_struct *mm)
{
	bool unborn = false;
#ifdef CONFIG_MEMCG
	struct task_struct *owner;

	rcu_read_lock();
	owner = rcu_dereference(mm->owner);
	unborn = owner && !READ_ONCE(owner->se.sum_exec_runtime);
	rcu_read_unlock();
#endif
	return unborn;
}

/* In the unified hierarchy. Leaves @path alone in a kernel without cgroups. */
static inline void compat_current_cgroup_path(char *path, size_t size)
{
#ifdef CONFIG_CGROUPS
	rcu_read_lock();
	cgroup_path(task_dfl_cgroup(current), path, size);
	rcu_read_unlock();
#endif
}

/* As /proc/PID/cgroup numbers it. */
static inline u32 compat_hierarchy_id(const struct cgroup *cgroup)
{
#ifdef CONFIG_CGROUPS
	return cgroup->root->hierarchy_id;
#else
	return 0;
#endif
}

/* Returns the cgroup's limit in bytes. */
static inline u64 compat_describe_memcg(struct mem_cgroup *memcg, char *path, size_t size)
{
#ifdef CONFIG_MEMCG
	cgroup_path(memcg->css.cgroup, path, size);
	return (u64)READ_ONCE(memcg->memory.max) << PAGE_SHIFT;
#else
	return 0;
#endif
}

/* 5.5: a count became a head and a tail. Without the pipe's lock, the two may not belong together. */
static inline unsigned int compat_pipe_buffers(const struct pipe_inode_info *pipe)
{
#ifdef HAVE_PIPE_OCCUPANCY
	unsigned int count = pipe_occupancy(READ_ONCE(pipe->head), READ_ONCE(pipe->tail));

	return count <= READ_ONCE(pipe->ring_size) ? count : 0;
#else
	return READ_ONCE(pipe->nrbufs);
#endif
}

/* 6.3: vm_flags became read-only, behind these helpers. */
#ifndef HAVE_VM_FLAGS_CLEAR
static inline void vm_flags_set(struct vm_area_struct *vma, unsigned long flags)
{
	vma->vm_flags |= flags;
}

static inline void vm_flags_clear(struct vm_area_struct *vma, unsigned long flags)
{
	vma->vm_flags &= ~flags;
}
#endif

/* 6.7: f_path of a mapped overlayfs file became that of the file beneath. */
#ifndef HAVE_FILE_USER_PATH
static inline const struct path *file_user_path(struct file *file)
{
	return &file->f_path;
}
#endif

/* 6.7: i_mtime went behind an accessor. */
#ifndef HAVE_INODE_GET_MTIME
static inline struct timespec64 inode_get_mtime(const struct inode *inode)
{
	return inode->i_mtime;
}
#endif

/* 6.12: registering returns a handle, and unregistering leaves the waiting to one later call. */
struct compat_uprobe {
	struct uprobe_consumer consumer;
	struct uprobe *handle;
};

#ifdef HAVE_UPROBE_NOSYNC
static inline int compat_uprobe_register(struct compat_uprobe *probe, struct inode *inode,
					 loff_t offset)
{
	probe->handle = uprobe_register(inode, offset, 0, &probe->consumer);
	return PTR_ERR_OR_ZERO(probe->handle);
}

static inline void compat_uprobe_unregister(struct compat_uprobe *probe, struct inode *inode,
					    loff_t offset)
{
	uprobe_unregister_nosync(probe->handle, &probe->consumer);
}
#else
static inline int compat_uprobe_register(struct compat_uprobe *probe, struct inode *inode,
					 loff_t offset)
{
	return uprobe_register(inode, offset, &probe->consumer);
}

static inline void compat_uprobe_unregister(struct compat_uprobe *probe, struct inode *inode,
					    loff_t offset)
{
	uprobe_unregister(inode, offset, &probe->consumer);
}

static inline void uprobe_unregister_sync(void)
{
}
#endif

/*
 * Wait until each breakpoint that has been hit is known to the uprobes code. The trap runs with
 * interrupts off until then, except on arm64 from 6.17 and in late 6.12, where it can even be
 * preempted.
 */
static inline void compat_await_breakpoint_traps(void)
{
	kick_all_cpus_sync();
#ifdef HAVE_PREEMPTIBLE_BREAKPOINT
	synchronize_rcu_tasks();
#endif
}

/* 6.12: the filter lost its middle parameter. */
#ifdef HAVE_UPROBE_FILTER_CTX
#define COMPAT_FILTER_PARAMS(consumer, mm) \
	struct uprobe_consumer *consumer, enum uprobe_filter_ctx ctx, struct mm_struct *mm
#else
#define COMPAT_FILTER_PARAMS(consumer, mm) struct uprobe_consumer *consumer, struct mm_struct *mm
#endif

/*
 * 6.13: handlers gained a last parameter, and a way to decline the return
 * probe. In 6.12, REMOVE declines it too, and leaves the breakpoint if the filter
 * still wants that. Earlier kernels have no way.
 */
#ifdef UPROBE_HANDLER_IGNORE
#define COMPAT_HANDLER_PARAMS(...) __VA_ARGS__, __u64 *cookie
#define COMPAT_SKIP_RETURN UPROBE_HANDLER_IGNORE
#else
#define COMPAT_HANDLER_PARAMS(...) __VA_ARGS__
#ifdef HAVE_UPROBE_NOSYNC
#define COMPAT_SKIP_RETURN UPROBE_HANDLER_REMOVE
#else
#define COMPAT_SKIP_RETURN 0
#endif
#endif

/* 5.2: a function took the place of struct stack_trace, whose list could end with ULONG_MAX. */
static __always_inline unsigned int compat_stack_trace_save(unsigned long *addresses,
							    unsigned int room)
{
#if !defined(CONFIG_STACKTRACE)
	return 0;
#elif defined(HAVE_STACK_TRACE_SAVE)
	return stack_trace_save(addresses, room, 0);
#else
	struct stack_trace trace = { .max_entries = room, .entries = addresses };

	save_stack_trace(&trace);
	return trace.nr_entries;
#endif
}

/*
 * The kmem tracepoints. 6.0 gave those of allocations the cache. 6.1 merged each with its twin for
 * a node, and took the cache from kmalloc and the sizes from kmem_cache_alloc. kmem_cache_free
 * gained the cache's name in 5.12, and has had the cache itself since 6.1.
 */
#ifndef HAVE_KMALLOC_NODE_POINT
#define COMPAT_KMALLOC_PARAMS(address, size) \
	unsigned long caller, const void *address, size_t size, size_t taken, gfp_t gfp, int node
#define COMPAT_CACHE_ALLOC_PARAMS(address) \
	unsigned long caller, const void *address, struct kmem_cache *cache, gfp_t gfp, int node
#define COMPAT_CACHE_ALLOC_SIZE kmem_cache_size(cache)
#define COMPAT_NODE_POINT(name) NULL
#else
#ifdef HAVE_KMALLOC_ACCOUNTED
#define COMPAT_KMALLOC_PARAMS(address, size)                                              \
	unsigned long caller, const void *address, struct kmem_cache *cache, size_t size, \
		size_t taken, gfp_t gfp
#else
#define COMPAT_KMALLOC_PARAMS(address, size) \
	unsigned long caller, const void *address, size_t size, size_t taken, gfp_t gfp
#endif
#define COMPAT_CACHE_ALLOC_PARAMS(address) COMPAT_KMALLOC_PARAMS(address, object_size)
#define COMPAT_CACHE_ALLOC_SIZE object_size
#define COMPAT_NODE_POINT(name) name
#endif

#if defined(HAVE_CACHE_FREE_NAME)
#define COMPAT_CACHE_FREE_PARAMS(address) \
	unsigned long caller, const void *address, const char *name
#elif defined(HAVE_KMALLOC_NODE_POINT)
#define COMPAT_CACHE_FREE_PARAMS(address) unsigned long caller, const void *address
#else
#define COMPAT_CACHE_FREE_PARAMS(address) \
	unsigned long caller, const void *address, const struct kmem_cache *cache
#endif

/*
 * Whether a new page is a process's or the page cache's. Those are movable, unless they are to be
 * pinned for long: 5.1 began to mark the task that does that, and 5.13 renamed the mark.
 */
static inline bool compat_is_users_page(gfp_t gfp)
{
#if defined(PF_MEMALLOC_PIN)
	bool is_pinning = current->flags & PF_MEMALLOC_PIN;
#elif defined(PF_MEMALLOC_NOCMA)
	bool is_pinning = current->flags & PF_MEMALLOC_NOCMA;
#else
	bool is_pinning = false;
#endif

	return gfp & __GFP_MOVABLE || (is_pinning && gfp & __GFP_HIGHMEM);
}

/*
 * From 5.13 or the release after, vmalloc takes its pages in bulk, which has no tracepoint, and so
 * needs a probe. In 6.10 the allocators went behind macros of their old names.
 */
#if defined(HAVE_VMALLOC_NOPROF)
#define COMPAT_VMALLOC_FUNCTION "__vmalloc_node_range_noprof"
#elif defined(HAVE_HUGE_VMALLOC)
#define COMPAT_VMALLOC_FUNCTION "__vmalloc_node_range"
#else
#define COMPAT_VMALLOC_FUNCTION NULL
#endif

/* Whether a kprobe at a function's entry may be optimized. */
#define COMPAT_PROBES_MAY_JUMP \
	(IS_ENABLED(CONFIG_OPTPROBES) && !IS_ENABLED(CONFIG_KPROBES_ON_FTRACE))

/* 6.16: sched_process_exit gained a last parameter. */
#ifdef HAVE_EXIT_GROUP_DEAD
#define COMPAT_EXIT_PARAMS(...) __VA_ARGS__, bool group_dead
#else
#define COMPAT_EXIT_PARAMS(...) __VA_ARGS__
#endif

#endif
