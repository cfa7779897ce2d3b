// SPDX-License-Identifier: GPL-2.0-or-later OR MIT
/* Which code the process has where, and the reader's rows for it. */
#include "agent.h"

#include <fcntl.h>

#define MAX_RANGES 8192
/* How /proc writes a newline in a path. */
#define ESCAPED_NEWLINE "\\012"
/* A thread that was cancelled or jumped away while it had the lock never gives it back. */
#define LOCK_TRIES 200000

/* Newer ones come later, and may lie over older ones. */
static struct range {
	__u64 start, end, offset;
	struct mt_channel_object *object; /* NULL for generated code */
	bool is_visited; /* by each_new_code() */
} ranges[MAX_RANGES];
static unsigned int nr_ranges;

static void unescape_path(char path[MT_CHANNEL_PATH_BYTES], const char *escaped)
{
	size_t length;

	for (length = 0; *escaped && length < MT_CHANNEL_PATH_BYTES - 1; length++) {
		if (!strncmp(escaped, ESCAPED_NEWLINE, strlen(ESCAPED_NEWLINE))) {
			path[length] = '\n';
			escaped += strlen(ESCAPED_NEWLINE);
		} else {
			path[length] = *escaped++;
		}
	}
	path[length] = '\0';
}

static __u64 key_of(const char *path, __u64 inode)
{
	/* If the file has been deleted, its inode alone tells it from others. */
	struct stat status = { .st_ino = inode };

	if (!inode)
		return MT_CHANNEL_VDSO_KEY;
	system_call(SYS_newfstatat, AT_FDCWD, (long)path, (long)&status, 0);
	return mt_channel_key(&status);
}

/* Returns whether the entry has @key, perhaps only from now on. */
static bool claim(struct mt_channel_object *object, __u64 key)
{
	__u64 found = load(object->key);

	if (!found)
		found = __sync_val_compare_and_swap(&object->key, 0, key);
	return !found || found == key;
}

/* It takes the first free entry, so that the used ones share few pages. */
static struct mt_channel_object *claim_object(const struct mt_maps_line *line)
{
	struct mt_channel_object *object;
	char path[MT_CHANNEL_PATH_BYTES];
	__u64 key;

	unescape_path(path, line->path);
	key = key_of(path, line->inode);
	for (object = channel->objects; object < &channel->objects[MT_CHANNEL_OBJECTS]; object++) {
		if (!claim(object, key))
			continue;
		/* Processes that race for one entry write the same path. */
		if (!load(object->ready))
			memcpy(object->path, path, strlen(path) + 1);
		return object;
	}
	count_loss(MT_LOSS_OTHER);
	return NULL;
}

static const struct range *range_at(__u64 address)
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

static bool is_new_code(const struct mt_maps_line *line)
{
	/* The vsyscall page is listed too. */
	bool is_kernels = (__s64)line->start < 0;
	const struct range *known;

	if (!line->executable || is_kernels)
		return false;
	known = range_at(line->start);
	return !known || known->end < line->end;
}

static bool add_range(const struct mt_maps_line *line, void *unused __attribute__((unused)))
{
	struct range range = { .start = line->start, .end = line->end, .offset = line->offset };

	if (!is_new_code(line))
		return false;
	/* Shared code is a JIT's, even in a file. */
	if (!strcmp(line->path, "[vdso]") || (line->inode && !line->shared))
		range.object = claim_object(line);
	/* A full table starts afresh. What is still mapped is found again when a walk meets it. */
	if (nr_ranges == MAX_RANGES)
		nr_ranges = 0;
	ranges[nr_ranges] = range;
	if (tell_range(&range))
		store(nr_ranges, nr_ranges + 1);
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
	static bool told;

	if (each_mapping(add_range, NULL))
		return true;
	if (!told)
		tell_gap(
			"a process could not read its own /proc/PID/maps, so stacks are missing; use --engine uprobe");
	told = true;
	return false;
}

/* Fails in a signal handler that has interrupted the holder. */
static bool lock(void)
{
	unsigned int tries;
	__u32 holder;

	for (tries = 0; tries < LOCK_TRIES; tries++) {
		holder = __sync_val_compare_and_swap(&process->code_lock, 0, self.tid);
		if (!holder)
			return true;
		if (holder == self.tid || holder == process->stuck_holder)
			return false;
		system_call(SYS_sched_yield, 0, 0, 0, 0);
	}
	process->stuck_holder = holder;
	return false;
}

static void unlock(void)
{
	store(process->code_lock, 0);
}

static bool is_ready(const struct range *range)
{
	return !range->object || load(range->object->ready);
}

static bool scan_finds_all_ready(void)
{
	bool all_ready;
	unsigned int i;

	if (!lock())
		return false;
	all_ready = scan();
	for (i = 0; i < nr_ranges; i++)
		all_ready &= is_ready(&ranges[i]);
	unlock();
	return all_ready;
}

/* The lock is not held while the reader is awaited, since other threads' walks need it. */
bool each_new_code(code_visitor visit)
{
	struct range *range;
	bool saw_all = true;

	if (!scan_finds_all_ready())
		hold(MT_HOLD_CODE);
	if (!lock()) {
		count_loss(MT_LOSS_HOLD);
		return false;
	}
	for (range = ranges; range < &ranges[nr_ranges]; range++) {
		saw_all &= is_ready(range) || range->is_visited;
		if (range->object && is_ready(range) && !range->is_visited)
			visit(range->object, (struct span){ range->start, range->end }, range->offset);
		range->is_visited = true;
	}
	unlock();
	return saw_all;
}

void forget_code(void)
{
	bool locked = lock();

	nr_ranges = 0;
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

struct mt_rule look_up_rule(__u64 pc)
{
	struct range range = {};

	if (!copy_range(pc, &range))
		return (struct mt_rule){ .kind = MT_RULE_UNAVAILABLE };
	if (!range.object)
		return (struct mt_rule){ .kind = range.end ? MT_RULE_GUESS : MT_RULE_NOT_CODE };
	if (!load(range.object->ready))
		hold(MT_HOLD_CODE);
	if (!load(range.object->ready))
		return (struct mt_rule){ .kind = MT_RULE_UNAVAILABLE };
	return mt_find_rule(&channel->rows[range.object->first_row], range.object->nr_rows,
			    pc - range.start + range.offset);
}
