// SPDX-License-Identifier: GPL-2.0-or-later
/* /dev/memtrace. Nothing is hooked until a reader asks. */
#include "memtrace.h"

#include <linux/capability.h>
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/poll.h>
#include <linux/security.h>
#include <linux/timekeeping.h>
#include <linux/vmalloc.h>

union argument {
	struct mt_version version;
	struct mt_setup setup;
	struct mt_attach attach;
	struct mt_failure failure;
	struct mt_beat beat;
	struct mt_probes probes;
	struct mt_rows rows;
	struct mt_forget forget;
	struct mt_cgroup cgroup;
	struct mt_costs costs;
	u32 object;
	u64 time;
};

static int device_open(struct inode *inode, struct file *file)
{
	if (!capable(CAP_SYS_ADMIN) || security_locked_down(LOCKDOWN_KPROBES))
		return -EPERM;
	file->private_data = mt_session_create();
	return file->private_data ? nonseekable_open(inode, file) : -ENOMEM;
}

static int device_release(struct inode *inode, struct file *file)
{
	mt_session_close(file->private_data);
	return 0;
}

static bool is_ready(struct mt_session *session)
{
	return smp_load_acquire(&session->ready);
}

static int beat(struct mt_session *session, struct mt_beat *beat)
{
	if (beat->flags & ~(u64)MT_BEAT_ALIVE)
		return -EINVAL;
	if (beat->flags & MT_BEAT_ALIVE)
		WRITE_ONCE(session->last_beat, jiffies);
	/* A hold that sets this later was stamped later too, or wakes the reader again. */
	smp_store_mb(session->urgent, false);
	beat->now = ktime_get_mono_fast_ns();
	mt_sum_losses(session, beat->lost);
	return 0;
}

static long run_locked(struct mt_session *session, unsigned int command, union argument *request)
{
	switch (command) {
	case MT_IOC_FAILURE:
		request->failure = session->failure;
		return 0;
	case MT_IOC_STOP:
		mt_session_stop(session);
		return 0;
	case MT_IOC_OPEN:
		return mt_object_open(session, request->object);
	}
	if (session->stopped)
		return -ESHUTDOWN;
	if (session->ready == (command == MT_IOC_SETUP))
		return -EBADFD;

	switch (command) {
	case MT_IOC_SETUP:
		return mt_session_setup(session, &request->setup);
	case MT_IOC_ATTACH:
		return mt_session_attach(session, &request->attach);
	case MT_IOC_START:
		return mt_session_start(session);
	case MT_IOC_PROBE:
		return mt_probes_add(session, &request->probes);
	case MT_IOC_ROWS:
		return mt_object_set_rows(session, &request->rows);
	case MT_IOC_FORGET:
		return mt_object_forget(session, &request->forget);
	case MT_IOC_CGROUP:
		return mt_targets_set_cgroup(session, &request->cgroup);
	case MT_IOC_COSTS:
		mt_probes_costs(session, &request->costs);
		return 0;
	case MT_IOC_UNPROBE:
		mt_probes_stop(session);
		return 0;
	}
	return -ENOTTY;
}

static long run(struct mt_session *session, unsigned int command, union argument *request)
{
	long result;

	switch (command) {
	case MT_IOC_VERSION:
		request->version = (struct mt_version){ MT_INTERFACE_VERSION, 1 };
		return 0;
	case MT_IOC_BEAT:
		return is_ready(session) ? beat(session, &request->beat) : -EBADFD;
	case MT_IOC_RESUME:
		if (!is_ready(session))
			return -EBADFD;
		mt_holds_resume(session, request->time);
		return 0;
	}
	if (mutex_lock_killable(&session->lock))
		return -EINTR;
	result = run_locked(session, command, request);
	mutex_unlock(&session->lock);
	return result;
}

/* A descriptor can be inherited or passed on, so privilege is checked at each use. */
static long device_ioctl(struct file *file, unsigned int command, unsigned long argument)
{
	void __user *user = (void __user *)argument;
	size_t size = _IOC_SIZE(command);
	union argument request;
	long result;

	if (!capable(CAP_SYS_ADMIN))
		return -EPERM;
	if (_IOC_TYPE(command) != MT_IOC_TYPE || size > sizeof(request))
		return -ENOTTY;
	memset(&request, 0, sizeof(request));
	if (_IOC_DIR(command) & _IOC_WRITE && copy_from_user(&request, user, size))
		return -EFAULT;
	result = run(file->private_data, command, &request);
	if (!result && _IOC_DIR(command) & _IOC_READ && copy_to_user(user, &request, size))
		return -EFAULT;
	return result;
}

static int map_ring(struct mt_session *session, struct vm_area_struct *vma)
{
	const struct mt_setup *setup = &session->setup;
	unsigned long page = vma->vm_pgoff - (setup->ring_offset >> PAGE_SHIFT);
	unsigned long stride = setup->ring_stride >> PAGE_SHIFT;

	if (page % stride || page / stride >= setup->nr_rings || vma_pages(vma) != stride)
		return -EINVAL;
	if (vma->vm_flags & VM_WRITE)
		return -EACCES;
	vm_flags_clear(vma, VM_MAYWRITE);
	return remap_vmalloc_range(vma, session->cpus[page / stride]->ring.shared, 0);
}

static int device_mmap(struct file *file, struct vm_area_struct *vma)
{
	struct mt_session *session = file->private_data;

	if (!capable(CAP_SYS_ADMIN))
		return -EPERM;
	if (!is_ready(session))
		return -EBADFD;
	if (!(vma->vm_flags & VM_MAYSHARE) || vma->vm_flags & VM_EXEC)
		return -EINVAL;
	vm_flags_clear(vma, VM_MAYEXEC);
	vm_flags_set(vma, VM_DONTCOPY);

	if (vma->vm_pgoff >= session->setup.ring_offset >> PAGE_SHIFT)
		return map_ring(session, vma);
	if (vma->vm_pgoff || vma->vm_end - vma->vm_start != session->setup.ring_offset)
		return -EINVAL;
	return remap_vmalloc_range(vma, session->tails, 0);
}

static __poll_t device_poll(struct file *file, poll_table *table)
{
	struct mt_session *session = file->private_data;
	unsigned int cpu;

	if (!is_ready(session))
		return EPOLLERR;
	poll_wait(file, &session->reader_wait, table);
	/* A reader that polls has just made room. */
	if (wq_has_sleeper(&session->task_wait))
		wake_up_all(&session->task_wait);
	if (READ_ONCE(session->urgent))
		return EPOLLIN;
	for (cpu = 0; cpu < session->setup.nr_rings; cpu++)
		if (mt_ring_needs_draining(&session->cpus[cpu]->ring))
			return EPOLLIN;
	return 0;
}

static const struct file_operations device_fops = {
	.owner = THIS_MODULE,
	.open = device_open,
	.release = device_release,
	.unlocked_ioctl = device_ioctl,
	.mmap = device_mmap,
	.poll = device_poll,
};

static struct miscdevice device = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = "memtrace",
	.fops = &device_fops,
	.mode = 0600,
};
module_misc_device(device);

MODULE_DESCRIPTION("Traces mappings, allocations and samples into FXT rings");
MODULE_LICENSE("GPL");
MODULE_VERSION(MT_RELEASE);
