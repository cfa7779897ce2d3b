// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The files that traced processes run code from, with their unwind rows.
 *
 * An object lives until the reader forgets it, and then for an RCU grace period.
 * It keeps a path, through which the reader can open a file that is deleted or
 * in a container, and not the open file, which would keep that file's locks and
 * write access alive.
 */
#include "stacks/stacks.h"

#include <linux/cred.h>
#include <linux/file.h>
#include <linux/timekeeping.h>

struct mt_object *mt_object_by_id(struct mt_objects *objects, u32 id)
{
	if (id >= MT_MAX_OBJECTS)
		return NULL;
	return smp_load_acquire(&objects->by_id[id]);
}

struct mt_object *mt_object_by_inode(struct mt_objects *objects, const struct inode *inode)
{
	struct mt_object *object;

	rcu_read_lock();
	hash_for_each_possible_rcu(objects->by_inode, object, node, (unsigned long)inode)
		if (object->inode == inode)
			break;
	rcu_read_unlock();
	return object;
}

/* A file that was rewritten in place keeps its inode, but not its offsets. */
bool mt_object_is_current(const struct mt_object *object)
{
	struct timespec64 mtime = inode_get_mtime(object->inode);

	return timespec64_equal(&object->mtime, &mtime) &&
	       object->size == i_size_read(object->inode);
}

static struct mt_object *add_object(struct mt_objects *objects, struct file *file)
{
	struct mt_object *object;
	u32 id = MT_FIRST_OBJECT;

	while (id < MT_MAX_OBJECTS && objects->by_id[id])
		id++;
	if (id == MT_MAX_OBJECTS)
		return NULL;
	object = kzalloc(sizeof(*object), GFP_ATOMIC | __GFP_NOWARN);
	if (!object)
		return NULL;
	object->path = *file_user_path(file);
	path_get(&object->path);
	object->inode = file_inode(file);
	ihold(object->inode);
	object->mtime = inode_get_mtime(object->inode);
	object->size = i_size_read(object->inode);
	object->id = id;
	smp_store_release(&objects->by_id[object->id], object);
	hash_add_rcu(objects->by_inode, &object->node, (unsigned long)object->inode);
	return object;
}

static u32 find_or_add(struct mt_objects *objects, struct file *file)
{
	struct mt_object *object;
	u32 id = MT_OBJECT_NONE;

	spin_lock(&objects->lock);
	object = mt_object_by_inode(objects, file_inode(file));
	if (!object || !mt_object_is_current(object))
		object = add_object(objects, file);
	if (object) {
		object->last_mapped = ktime_get_mono_fast_ns();
		id = object->id;
	}
	spin_unlock(&objects->lock);
	if (!object)
		mt_count_loss(objects->rings, MT_LOSS_OTHER);
	return id;
}

static bool has_name(struct vm_area_struct *vma, const char *wanted)
{
	const char *name;

	if (!vma->vm_ops || !vma->vm_ops->name)
		return false;
	name = vma->vm_ops->name(vma);
	return name && !strcmp(name, wanted);
}

/* A 32-bit process has a vDSO of its own, for which the reader has no rows. */
static bool is_native_vdso(struct vm_area_struct *vma)
{
	if (IS_ENABLED(CONFIG_COMPAT) && vma->vm_end <= U32_MAX)
		return false;
	return has_name(vma, "[vdso]");
}

/* For a mapping that has_object() refuses. */
static u32 special_id(struct vm_area_struct *vma)
{
	if (vma->vm_file)
		return MT_OBJECT_NONE;
	if (is_native_vdso(vma))
		return MT_OBJECT_VDSO;
	return has_name(vma, "[uprobes]") ? MT_OBJECT_UPROBES : MT_OBJECT_NONE;
}

bool mt_is_trampoline(u64 address)
{
	struct vm_area_struct *vma;
	bool found;

	if (mmap_read_lock_killable(current->mm))
		return false;
	vma = find_vma(current->mm, address);
	found = vma && vma->vm_start == address && special_id(vma) == MT_OBJECT_UPROBES;
	mmap_read_unlock(current->mm);
	return found;
}

/* Shared code is a JIT's, even in a file. */
static bool has_object(const struct vm_area_struct *vma)
{
	return vma->vm_file && !(vma->vm_flags & VM_SHARED) &&
	       S_ISREG(file_inode(vma->vm_file)->i_mode);
}

u32 mt_object_find(struct mt_objects *objects, struct vm_area_struct *vma)
{
	struct mt_object *object;

	if (!has_object(vma))
		return special_id(vma);
	object = mt_object_by_inode(objects, file_inode(vma->vm_file));
	return object ? object->id : MT_OBJECT_NONE;
}

u32 mt_object_find_or_add(struct mt_objects *objects, struct vm_area_struct *vma)
{
	return has_object(vma) ? find_or_add(objects, vma->vm_file) : special_id(vma);
}

int mt_object_open(struct mt_objects *objects, u32 id)
{
	struct mt_object *object = mt_object_by_id(objects, id);
	struct file *file;
	int fd;

	if (!object || !object->inode)
		return -ENOENT;
	/* An overlay's path leads to another inode once the file has been copied up. */
	if (d_real_inode(object->path.dentry) != object->inode || !mt_object_is_current(object))
		return -ESTALE;
	file = dentry_open(&object->path, O_RDONLY | O_LARGEFILE, current_cred());
	if (IS_ERR(file))
		return PTR_ERR(file);
	fd = get_unused_fd_flags(O_CLOEXEC);
	if (fd < 0)
		fput(file);
	else
		fd_install(fd, file);
	return fd;
}

static bool rows_are_valid(const struct mt_row *rows, u32 count)
{
	u32 i;

	for (i = 0; i < count; i++) {
		if (rows[i].rule.kind >= MT_RULE_NOT_CODE)
			return false;
		if (i && rows[i].file_offset <= rows[i - 1].file_offset)
			return false;
	}
	return true;
}

static struct mt_row *copy_rows(const struct mt_rows *request, size_t bytes)
{
	struct mt_row *rows = kvmalloc(bytes, GFP_KERNEL | __GFP_NOWARN);
	int err;

	if (!rows)
		return ERR_PTR(-ENOMEM);
	if (copy_from_user(rows, u64_to_user_ptr(request->rows), bytes))
		err = -EFAULT;
	else if (!rows_are_valid(rows, request->count))
		err = -EINVAL;
	else
		return rows;
	kvfree(rows);
	return ERR_PTR(err);
}

int mt_object_set_rows(struct mt_objects *objects, const struct mt_rows *request)
{
	struct mt_object *object = mt_object_by_id(objects, request->object);
	size_t bytes = request->count * sizeof(struct mt_row);
	struct mt_row *rows;

	if (!object)
		return -ENOENT;
	if (object->ready)
		return -EEXIST;
	if (bytes > MT_MAX_ROWS_BYTES - objects->rows_bytes)
		return -ENOSPC;
	rows = copy_rows(request, bytes);
	if (IS_ERR(rows))
		return PTR_ERR(rows);
	objects->rows_bytes += bytes;
	object->rows = rows;
	object->nr_rows = request->count;
	smp_store_release(&object->ready, true);
	return 0;
}

bool mt_objects_are_overdue(const struct mt_objects *objects)
{
	unsigned int id;

	/* Only an ioctl frees an object, and the caller is one. */
	for (id = 0; id < MT_MAX_OBJECTS; id++) {
		const struct mt_object *object = smp_load_acquire(&objects->by_id[id]);

		if (object && READ_ONCE(object->was_missed) && !object->ready)
			return true;
	}
	return false;
}

static void free_object(struct mt_object *object)
{
	if (object->inode) {
		iput(object->inode);
		path_put(&object->path);
	}
	kvfree(object->rows);
	kfree(object);
}

struct mt_object *mt_object_unlink(struct mt_objects *objects, const struct mt_forget *request)
{
	struct mt_object *object = mt_object_by_id(objects, request->object);
	bool unused;

	if (request->reserved)
		return ERR_PTR(-EINVAL);
	if (!object || !object->inode)
		return ERR_PTR(-ENOENT);
	spin_lock(&objects->lock);
	unused = object->last_mapped < request->time;
	if (unused) {
		hash_del_rcu(&object->node);
		WRITE_ONCE(objects->by_id[object->id], NULL);
	}
	spin_unlock(&objects->lock);
	return unused ? object : ERR_PTR(-EBUSY);
}

void mt_object_destroy(struct mt_objects *objects, struct mt_object *object)
{
	objects->rows_bytes -= object->nr_rows * sizeof(struct mt_row);
	synchronize_rcu_expedited();
	free_object(object);
}

int mt_objects_init(struct mt_objects *objects, struct mt_rings *rings)
{
	objects->rings = rings;
	spin_lock_init(&objects->lock);
	objects->by_id[MT_OBJECT_VDSO] = kzalloc(sizeof(struct mt_object), GFP_KERNEL);
	return objects->by_id[MT_OBJECT_VDSO] ? 0 : -ENOMEM;
}

void mt_objects_free(struct mt_objects *objects)
{
	unsigned int id;

	for (id = 0; id < MT_MAX_OBJECTS; id++)
		if (objects->by_id[id])
			free_object(objects->by_id[id]);
}
