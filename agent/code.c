// SPDX-License-Identifier: GPL-2.0-or-later OR MIT
/* Which code the process has where, and the reader's rows for it. */
#include "agent.h"

#include <fcntl.h>
#include <memtrace/agent/objects.h>
#include <memtrace/moved.h>

#define MAX_RANGES 8192
/* What /proc adds to the path of a deleted file, a memfd, or anonymous huge pages. */
#define DELETED_MARK " (deleted)"

/* Newer ones come later, and may lie over older ones. */
static struct range {
	__u64 start, end, offset, inode;
	struct mt_channel_object *object; /* NULL for generated code */
	bool is_mapped; /* forget_code()'s mark */
} ranges[MAX_RANGES];
static unsigned int nr_ranges;

struct mapping {
	struct mt_area area; /* its file is the inode's number */
	bool shared;
	char path[MT_CHANNEL_PATH_BYTES];
};

/* A scan's state, under the lock. It is too large for a fiber's stack. */
static struct {
	struct mapping before, current, after;
	bool has_missed_some;
} window;

static bool is_deleted(const char *path)
{
	size_t length = strlen(path);

	return length >= strlen(DELETED_MARK) &&
	       !strcmp(path + length - strlen(DELETED_MARK), DELETED_MARK);
}

static bool is_memory_file(const char *path)
{
	return !strncmp(path, "/" MT_MEMORY_FILE, strlen("/" MT_MEMORY_FILE));
}

static __u64 key_of(const struct mapping *mapping)
{
	static struct stat status;

	if (!mapping->area.file)
		return MT_CHANNEL_VDSO_KEY;
	if (system_call(SYS_newfstatat, AT_FDCWD, (long)mapping->path, (long)&status, 0))
		return mt_channel_pathless_key(mapping->area.file, mapping->path);
	return mt_channel_key(&status);
}

static struct mt_channel_object *claim_object(const struct mapping *mapping)
{
	struct mt_channel_object *object = mt_claim_object(channel, key_of(mapping), mapping->path);

	if (!object)
		count_loss(MT_LOSS_OTHER);
	return object;
}

static struct range *range_at(__u64 address)
{
	unsigned int i;

	for (i = nr_ranges; i > 0; i--)
		if (address >= ranges[i - 1].start && address < ranges[i - 1].end)
			return &ranges[i - 1];
	return NULL;
}

static bool tell_range(const struct range *range)
{
	struct mt_event event = { .type = MT_CODE };

	event.arg.code.address = range->start;
	event.arg.code.size = range->end - range->start;
	event.arg.code.offset = range->offset;
	event.arg.code.object = MT_OBJECT_NONE;
	if (range->object)
		event.arg.code.object = MT_CHANNEL_FIRST_OBJECT +
					(range->object - channel->objects);
	event.arg.code.image = MT_SAME_IMAGE;
	return emit(&event, NULL, MT_LOSS_OTHER);
}

static bool is_new_code(const struct mt_area *area)
{
	/* The vsyscall page is listed too. */
	bool is_kernels = (__s64)area->start < 0;
	const struct range *known;

	if (!area->executable || is_kernels)
		return false;
	known = range_at(area->start);
	return !known || known->end < area->end;
}

static bool is_vdso(const struct mapping *mapping)
{
	return !strcmp(mapping->path, "[vdso]");
}

static bool is_anonymous_code(const struct mapping *mapping)
{
	return mapping->area.executable && !mapping->area.file && !is_vdso(mapping);
}

/* Returns the mapping of the file that the current one's code is from, and sets its @offset. */
static const struct mapping *find_origin(__u64 *offset)
{
	const struct mapping *current = &window.current, *origin;
	const struct mt_area *found = NULL;

	if (is_anonymous_code(current) || is_deleted(current->path))
		found = mt_find_origin(&window.before.area, &current->area, &window.after.area,
				       page_bytes(), offset);
	origin = found == &window.before.area ? &window.before : &window.after;
	if (found && !is_memory_file(origin->path))
		return origin;
	*offset = current->area.offset;
	return current;
}

static void add_current_range(void)
{
	const struct mt_area *area = &window.current.area;
	struct range range = { .start = area->start, .end = area->end, .inode = area->file };
	const struct mapping *origin;

	if (!is_new_code(area))
		return;
	origin = find_origin(&range.offset);
	/* Shared code is a JIT's, even in a file. */
	if (is_vdso(origin) || (origin->area.file && !origin->shared))
		range.object = claim_object(origin);
	/* A full table starts afresh. What is still mapped is found again when a walk meets it. */
	if (nr_ranges == MAX_RANGES) {
		nr_ranges = 0;
		window.has_missed_some = true;
	}
	ranges[nr_ranges] = range;
	if (tell_range(&range))
		store(nr_ranges, nr_ranges + 1);
	else
		window.has_missed_some = true;
}

/* A mapping is dealt with once the next is known. Adjoining anonymous code counts as one. */
static bool slide_window(const struct mt_maps_line *line, void *unused __attribute__((unused)))
{
	struct mapping *current = &window.current, *after = &window.after;

	after->area = (struct mt_area){ line->start, line->end, line->offset, line->inode,
					line->executable };
	after->shared = line->shared;
	mt_unescape_path(after->path, line->path);
	if (is_anonymous_code(current) && is_anonymous_code(after) &&
	    current->area.end == line->start) {
		current->area.end = line->end;
		return false;
	}
	add_current_range();
	window.before = *current;
	*current = *after;
	return false;
}

/* The parent may have gone before the reader hears of the child. */
void tell_inherited_code(void)
{
	unsigned int i;

	for (i = 0; i < nr_ranges; i++)
		tell_range(&ranges[i]);
}

static bool scan(void)
{
	static const struct mt_maps_line end = { .path = "" };
	static bool told;

	memset(&window, 0, sizeof(window));
	if (each_mapping(slide_window, NULL)) {
		slide_window(&end, NULL);
		return true;
	}
	if (!told)
		tell_gap(
			"could not read its own /proc/PID/maps, so stacks are missing; use --engine uprobe");
	told = true;
	return false;
}

/*
 * Fails in a signal handler that has interrupted the holder. A thread that was cancelled or
 * jumped away while it had the lock never gives it back.
 */
static bool lock(void)
{
	__u64 since = now();
	__u32 holder;

	do {
		holder = __sync_val_compare_and_swap(&process->code_lock, 0, self.tid);
		if (!holder)
			return true;
		if (holder == self.tid || holder == process->stuck_holder)
			return false;
		system_call(SYS_sched_yield, 0, 0, 0, 0);
	} while (now() < since + MT_LONGEST_WAIT);
	process->stuck_holder = holder;
	return false;
}

static void unlock(void)
{
	store(process->code_lock, 0);
}

bool visit_mappings(bool (*visit)(const struct mt_maps_line *line, void *context), void *context)
{
	bool has_read;

	if (!lock())
		return false;
	has_read = each_mapping(visit, context);
	unlock();
	return has_read;
}

static bool is_ready(const struct range *range)
{
	return !range->object || load(range->object->ready);
}

/* Either this sees that it is ready, or the reader sees that a process has run on without it. */
static bool is_ready_or_missed(struct mt_channel_object *object)
{
	if (load(object->ready))
		return true;
	__atomic_store_n(&object->was_missed, true, __ATOMIC_SEQ_CST);
	return __atomic_load_n(&object->ready, __ATOMIC_SEQ_CST);
}

/* Returns false if some code may be missing. */
static bool list_code(bool *all_ready)
{
	bool is_whole;
	unsigned int i;

	/* A dlopen() that fails unmaps what it had mapped. */
	forget_code();
	if (!lock())
		return false;
	is_whole = scan() && !window.has_missed_some;
	for (i = 0; i < nr_ranges; i++)
		*all_ready &= is_ready(&ranges[i]);
	unlock();
	return is_whole;
}

/* The lock is not held while the reader is awaited, since other threads' walks need it. */
bool each_code(code_visitor visit)
{
	bool all_ready = true;
	bool saw_all = list_code(&all_ready);
	struct range *range;

	if (!all_ready)
		hold_for_code();
	if (!lock()) {
		count_loss(MT_LOSS_HOLD);
		return false;
	}
	for (range = ranges; range < &ranges[nr_ranges]; range++) {
		if (!range->object)
			continue;
		if (!is_ready_or_missed(range->object)) {
			saw_all = false;
			continue;
		}
		/* Now, since the program may have a seccomp filter by the time that a walk needs them. */
		if (range->object->nr_rows)
			rows_of(range->object);
		visit(range->object, (struct span){ range->start, range->end }, range->offset);
	}
	unlock();
	return saw_all;
}

static bool mark_mapped(const struct mt_maps_line *line, void *unused __attribute__((unused)))
{
	struct range *range = line->executable ? range_at(line->start) : NULL;
	bool may_be_copy = !line->inode || is_deleted(line->path);

	if (range && (range->inode == line->inode || may_be_copy))
		range->is_mapped = true;
	return false;
}

/* As memtrace/python/layout.h has it. */
static __u64 interpreter_in(const struct range *range)
{
	if (!range->object || !load(range->object->ready))
		return 0;
	return mt_python_interpreter(channel->python_layouts,
				     range->object->python_layout & MT_PYTHON_LAYOUT_MASK,
				     range->start, range->end, range->offset);
}

/* The rest stay, because a file that has been deleted since could not be opened again. */
static void drop_unmapped_ranges(void)
{
	unsigned int i, kept = 0;

	if (!nr_ranges)
		return;
	each_mapping(mark_mapped, NULL);
	for (i = 0; i < nr_ranges; i++) {
		if (!ranges[i].is_mapped)
			continue;
		ranges[kept] = ranges[i];
		ranges[kept].is_mapped = false;
		kept++;
	}
	store(nr_ranges, kept);
}

static bool has_range_of(__u64 found)
{
	unsigned int i;

	for (i = 0; i < nr_ranges; i++)
		if (interpreter_in(&ranges[i]) == found)
			return true;
	return false;
}

void forget_code(void)
{
	bool locked = lock();

	if (locked)
		drop_unmapped_ranges();
	else
		nr_ranges = 0;
	if (!has_range_of(load(interpreter)))
		store(interpreter, 0);
	python_forget_pages();
	store(process->salt, mt_hash(process->salt, process->pid));
	if (locked)
		unlock();
}

/* Returns false if it cannot be known now. @range stays as it is if @pc is in no code. */
static bool copy_range(__u64 pc, struct range *range)
{
	const struct range *found;
	bool is_known = true;

	if (!lock())
		return false;
	if (!range_at(pc))
		is_known = scan();
	found = range_at(pc);
	if (found)
		*range = *found;
	unlock();
	return is_known;
}

static struct mt_rule find_rule_in(const struct mt_channel_object *object, __u64 offset)
{
	const struct mt_row *rows = object->nr_rows ? rows_of(object) : NULL;
	static bool has_told;

	if (rows || !object->nr_rows)
		return mt_find_rule(rows, object->nr_rows, offset);
	if (!__atomic_exchange_n(&has_told, true, __ATOMIC_RELAXED))
		tell_gap(
			"could not attach the unwind rows of some code, so stacks end there; use --engine uprobe");
	return (struct mt_rule){ .kind = MT_RULE_UNAVAILABLE };
}

struct mt_rule look_up_rule(__u64 pc)
{
	struct range range = {};
	__u64 found;

	if (!copy_range(pc, &range))
		return (struct mt_rule){ .kind = MT_RULE_UNAVAILABLE };
	if (!range.object)
		return (struct mt_rule){ .kind = range.end ? MT_RULE_GUESS : MT_RULE_NOT_CODE };
	if (!load(range.object->ready))
		hold_for_code();
	found = interpreter_in(&range);
	if (found)
		python_adopt(found, (struct span){ range.start, range.end });
	if (load(range.object->ready))
		return find_rule_in(range.object, pc - range.start + range.offset);
	if (!__atomic_exchange_n(&process->lacked_rows, true, __ATOMIC_RELAXED))
		count_loss(MT_LOSS_HOLD);
	return (struct mt_rule){ .kind = MT_RULE_UNAVAILABLE };
}
