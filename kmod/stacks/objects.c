// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The files that traced processes run code from, with their unwind rows.
 *
 * An object lives until the reader forgets it, and then for an RCU grace period.
 * It keeps a path, through which the reader can open a file that is deleted or
 * in a container, and not the open file, which would keep that file's locks and
 * write access alive.
 */
#include "memtrace.h"

#include <linux/cred.h>
#include <linux/file.h>
#include <linux/timekeeping.h>

struct mt_object *mt_object_by_id(struct mt_session *session, u32 id)
{
	if (id >= MT_MAX_OBJECTS)
		return NULL;
	return smp_load_acquire(&session->objects_by_id[id]);
}

/* The newest version. */
struct mt_object *mt_object_by_inode(struct mt_session *session, const struct inode *inode)
{
	struct mt_object *object;

	rcu_read_lock();
	hash_for_each_possible_rcu(session->objects, object, node, (unsigned long)inode)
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

static struct mt_object *add_object(struct mt_session *session, struct file *file)
{
	struct mt_object *object;
	u32 id = MT_FIRST_OBJECT;

	while (id < MT_MAX_OBJECTS && session->objects_by_id[id])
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
	smp_store_release(&session->objects_by_id[object->id], object);
	hash_add_rcu(session->objects, &object->node, (unsigned long)object->inode);
	return object;
}

static u32 find_or_add(struct mt_session *session, struct file *file)
{
	struct mt_object *object;
	u32 id = MT_OBJECT_NONE;

	spin_lock(&session->tables_lock);
	object = mt_object_by_inode(session, file_inode(file));
	if (!object || !mt_object_is_current(object))
		object = add_object(session, file);
	if (object) {
		object->last_mapped = ktime_get_mono_fast_ns();
		id = object->id;
	}
	spin_unlock(&session->tables_lock);
	if (!object)
		mt_count_loss(session, MT_LOSS_OTHER);
	return id;
}

static u32 special_id(struct vm_area_struct *vma)
{
	const char *name = vma->vm_ops && vma->vm_ops->name ? vma->vm_ops->name(vma) : NULL;

	if (name && !strcmp(name, "[vdso]"))
		return IS_ENABLED(CONFIG_COMPAT) && vma->vm_end <= U32_MAX ? MT_OBJECT_NONE :
									     MT_OBJECT_VDSO;
	return name && !strcmp(name, "[uprobes]") ? MT_OBJECT_UPROBES : MT_OBJECT_NONE;
}

/* Whether return probes send current to @address. May sleep. */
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

/* Under the mmap lock. To @create, not in an interrupt; otherwise, with interrupts off. */
u32 mt_object_id(struct mt_session *session, struct vm_area_struct *vma, bool create)
{
	struct file *file = vma->vm_file;
	struct mt_object *object;

	if (!file)
		return special_id(vma);
	/* Shared, writable code is a JIT's. */
	if (vma->vm_flags & VM_SHARED || !S_ISREG(file_inode(file)->i_mode))
		return MT_OBJECT_NONE;
	if (create)
		return find_or_add(session, file);
	object = mt_object_by_inode(session, file_inode(file));
	return object ? object->id : MT_OBJECT_NONE;
}

int mt_object_open(struct mt_session *session, u32 id)
{
	struct mt_object *object = mt_object_by_id(session, id);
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

	for (i = 0; i < count; i++)
		if (rows[i].rule.kind > MT_RULE_UNSUPPORTED || rows[i].rule.reserved ||
		    (i && rows[i].file_offset <= rows[i - 1].file_offset))
			return false;
	return true;
}

static struct mt_row *copy_rows(const struct mt_rows *request, size_t bytes)
{
	struct mt_row *rows = kvmalloc(bytes, GFP_KERNEL | __GFP_NOWARN);
	int err = -EFAULT;

	if (!rows)
		return ERR_PTR(-ENOMEM);
	if (!copy_from_user(rows, u64_to_user_ptr(request->rows), bytes)) {
		if (rows_are_valid(rows, request->count))
			return rows;
		err = -EINVAL;
	}
	kvfree(rows);
	return ERR_PTR(err);
}

int mt_object_set_rows(struct mt_session *session, const struct mt_rows *request)
{
	struct mt_object *object = mt_object_by_id(session, request->object);
	size_t bytes = request->count * sizeof(struct mt_row);
	struct mt_row *rows;

	if (!object)
		return -ENOENT;
	if (object->ready)
		return -EEXIST;
	if (bytes > MT_MAX_ROWS_BYTES - session->rows_bytes)
		return -ENOSPC;
	rows = copy_rows(request, bytes);
	if (IS_ERR(rows))
		return PTR_ERR(rows);
	session->rows_bytes += bytes;
	object->rows = rows;
	object->nr_rows = request->count;
	smp_store_release(&object->ready, true);
	return 0;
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

int mt_object_forget(struct mt_session *session, const struct mt_forget *request)
{
	struct mt_object *object = mt_object_by_id(session, request->object);
	bool unused;

	if (request->reserved)
		return -EINVAL;
	if (!object || !object->inode)
		return -ENOENT;
	spin_lock(&session->tables_lock);
	unused = object->last_mapped < request->time;
	if (unused) {
		hash_del_rcu(&object->node);
		WRITE_ONCE(session->objects_by_id[object->id], NULL);
	}
	spin_unlock(&session->tables_lock);
	if (!unused)
		return -EBUSY;

	mt_probes_forget(session, object);
	session->rows_bytes -= object->nr_rows * sizeof(struct mt_row);
	synchronize_rcu_expedited();
	free_object(object);
	return 0;
}

int mt_objects_init(struct mt_session *session)
{
	session->objects_by_id[MT_OBJECT_VDSO] = kzalloc(sizeof(struct mt_object), GFP_KERNEL);
	return session->objects_by_id[MT_OBJECT_VDSO] ? 0 : -ENOMEM;
}

void mt_objects_free(struct mt_session *session)
{
	unsigned int id;

	for (id = 0; id < MT_MAX_OBJECTS; id++)
		if (session->objects_by_id[id])
			free_object(session->objects_by_id[id]);
}
