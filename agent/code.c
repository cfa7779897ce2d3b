// SPDX-License-Identifier: GPL-2.0-or-later OR MIT
/* Which code the process has where, from /proc/self/maps, and the reader's rows for it. */
#include "agent.h"

#include <fcntl.h>
#include <memtrace/maps.h>
#include <sys/mman.h>
#include <sys/stat.h>

#define MAX_RANGES 8192
#define LINE_BYTES 1200
/* A thread that was cancelled or jumped away while it had the lock never gives it back. */
#define LOCK_TRIES 200000

/* Newer ones come later, and may lie over older ones. */
static struct range {
	__u64 start, end, offset;
	struct mt_channel_object *object; /* NULL for generated code */
} ranges[MAX_RANGES];
static unsigned int nr_ranges;

/* Stops when @visit returns true. Lines that are too long are cut. */
static bool each_mapping(bool (*visit)(const struct mt_maps_line *line, void *context),
			 void *context)
{
	long i, got,
		fd = system_call(SYS_openat, AT_FDCWD, (long)"/proc/thread-self/maps",
				 O_RDONLY | O_CLOEXEC, 0);
	char bytes[1024] = "", text[LINE_BYTES];
	struct mt_maps_line line;
	size_t length = 0;
	bool done = false;

	while (!done && (got = system_call(SYS_read, fd, (long)bytes, sizeof(bytes), 0)) > 0) {
		for (i = 0; i < got && !done; i++) {
			text[length] = bytes[i] == '\n' ? '\0' : bytes[i];
			length = bytes[i] == '\n' ? 0 : length + (length < sizeof(text) - 1);
			done = !length && mt_parse_maps_line(text, &line) && visit(&line, context);
		}
	}
	return !system_call(SYS_close, fd, 0, 0, 0);
}

static bool take_protection(const struct mt_maps_line *line, void *context)
{
	__u64 *word = context;

	if (*word >= line->end)
		return false;
	*word = PROT_READ | (line->writable ? PROT_WRITE : 0) | (line->executable ? PROT_EXEC : 0);
	return true;
}

int protection_at(__u64 address)
{
	__u64 word = address;

	each_mapping(take_protection, &word);
	return word == address ? 0 : (int)word;
}

/* The kernel writes a newline as \012. */
static void copy_path(char *to, const char *from, size_t size)
{
	for (; *from && size > 1; size--) {
		bool newline = !strncmp(from, "\\012", 4);

		*to++ = newline ? '\n' : *from;
		from += newline ? 4 : 1;
	}
	*to = '\0';
}

/* Those who race for one entry write the same path. */
static struct mt_channel_object *claim_object(const struct mt_maps_line *line)
{
	char path[sizeof(channel->objects->path)];
	struct stat status = { .st_ino = line->inode };
	__u64 i, key = MT_CHANNEL_VDSO_KEY, found;

	copy_path(path, line->path, sizeof(path));
	if (line->inode) {
		system_call(SYS_newfstatat, AT_FDCWD, (long)path, (long)&status, 0);
		key = mt_channel_key(status.st_ino, status.st_size,
				     status.st_mtim.tv_sec * SECOND + status.st_mtim.tv_nsec);
	}
	/* The first free entry, so that the used ones share few pages. */
	for (i = 0; i < MT_CHANNEL_OBJECTS; i++) {
		struct mt_channel_object *object = &channel->objects[i];

		found = load(object->key) ?: __sync_val_compare_and_swap(&object->key, 0, key);
		if (found && found != key)
			continue;
		if (!load(object->ready))
			memcpy(object->path, path, strlen(path) + 1);
		return object;
	}
	count_loss(MT_LOSS_OTHER);
	return NULL;
}

static const struct range *range_at(__u64 address)
{
	unsigned int i = nr_ranges;

	while (i--)
		if (address >= ranges[i].start && address < ranges[i].end)
			return &ranges[i];
	return NULL;
}

static bool tell_range(const struct range *range)
{
	struct mt_event event = { .type = MT_CODE };

	event.arg.code.address = range->start;
	event.arg.code.size = range->end - range->start;
	event.arg.code.offset = range->offset;
	event.arg.code.object = range->object ? MT_CHANNEL_FIRST_OBJECT +
							(range->object - channel->objects) :
						MT_OBJECT_NONE;
	event.arg.code.image = MT_SAME_IMAGE;
	return emit(&event, NULL, MT_LOSS_OTHER);
}

static bool add_range(const struct mt_maps_line *line, void *unused __attribute__((unused)))
{
	const struct range *known = line->executable ? range_at(line->start) : NULL;
	struct range range = { line->start, line->end, line->offset, NULL };

	if (!line->executable || (known && known->end >= line->end) || (__s64)line->start < 0)
		return false;
	if (!strcmp(line->path, "[vdso]") || (line->inode && !line->shared))
		range.object = claim_object(line);
	nr_ranges %= MAX_RANGES;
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
	bool done = each_mapping(add_range, NULL);

	if (!done && !told)
		tell_gap(
			"a process could not read its own /proc/PID/maps, so stacks are missing; use --engine uprobe");
	told |= !done;
	return done;
}

/* Fails in a signal handler that has interrupted the holder. */
static bool lock(void)
{
	unsigned int tries;
	__u32 holder;

	for (tries = 0; tries < LOCK_TRIES; tries++) {
		holder = __sync_val_compare_and_swap(&process->code_lock, 0, self.tid);
		if (!holder || holder == self.tid || holder == process->stuck_holder)
			return !holder;
		system_call(SYS_sched_yield, 0, 0, 0, 0);
	}
	process->stuck_holder = holder;
	return false;
}

static void unlock(void)
{
	store(process->code_lock, 0);
}

/* Early, while the program still allows itself to open files. */
void find_code(void)
{
	if (!lock())
		return;
	scan();
	unlock();
}

void forget_code(void)
{
	bool locked = lock();

	nr_ranges = 0;
	store(process->salt, mt_hash(process->salt, process->pid));
	if (locked)
		unlock();
}

struct mt_rule look_up_rule(__u64 pc)
{
	struct range range = {};
	bool scanned;

	if (!lock())
		return (struct mt_rule){ .kind = MT_RULE_UNAVAILABLE };
	scanned = range_at(pc) || scan();
	if (range_at(pc))
		range = *range_at(pc);
	unlock();

	if (!scanned)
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
