// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The files that traced processes run code from, with their unwind rows.
 *
 * An object lives as long as its session. It keeps a path, through which the
 * reader can open a file that is deleted or in a container, and not the open
 * file, which would keep that file's locks and write access alive.
 */
#include "memtrace.h"

#include <linux/cred.h>
#include <linux/file.h>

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

	if (session->nr_objects == MT_MAX_OBJECTS)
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
	object->id = session->nr_objects++;
	smp_store_release(&session->objects_by_id[object->id], object);
	hash_add_rcu(session->objects, &object->node, (unsigned long)object->inode);
	return object;
}

static struct mt_object *find_or_add(struct mt_session *session, struct file *file)
{
	struct mt_object *object;

	spin_lock(&session->tables_lock);
	object = mt_object_by_inode(session, file_inode(file));
	if (!object || !mt_object_is_current(object))
		object = add_object(session, file);
	spin_unlock(&session->tables_lock);
	if (!object)
		mt_count_loss(session, MT_LOSS_OTHER);
	return object;
}

static u32 special_id(struct vm_area_struct *vma)
{
	const char *name = vma->vm_ops && vma->vm_ops->name ? vma->vm_ops->name(vma) : NULL;

	if (name && !strcmp(name, "[vdso]"))
		return IS_ENABLED(CONFIG_COMPAT) && vma->vm_end <= U32_MAX ? MT_OBJECT_NONE :
									     MT_OBJECT_VDSO;
	return name && !strcmp(name, "[uprobes]") ? MT_OBJECT_UPROBES : MT_OBJECT_NONE;
}

/* The caller holds the mmap lock, and must not ask to @create from an interrupt. */
u32 mt_object_id(struct mt_session *session, struct vm_area_struct *vma, bool create)
{
	struct file *file = vma->vm_file;
	struct mt_object *object;

	if (!file)
		return special_id(vma);
	/* Shared, writable code is a JIT's. */
	if (vma->vm_flags & VM_SHARED || !S_ISREG(file_inode(file)->i_mode))
		return MT_OBJECT_NONE;
	object = create ? find_or_add(session, file) :
			  mt_object_by_inode(session, file_inode(file));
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

int mt_objects_init(struct mt_session *session)
{
	session->nr_objects = MT_FIRST_OBJECT;
	session->objects_by_id[MT_OBJECT_VDSO] = kzalloc(sizeof(struct mt_object), GFP_KERNEL);
	return session->objects_by_id[MT_OBJECT_VDSO] ? 0 : -ENOMEM;
}

void mt_objects_free(struct mt_session *session)
{
	unsigned int id;

	for (id = 0; id < session->nr_objects; id++) {
		struct mt_object *object = session->objects_by_id[id];

		if (!object)
			continue;
		if (object->inode) {
			iput(object->inode);
			path_put(&object->path);
		}
		kvfree(object->rows);
		kfree(object);
	}
}
