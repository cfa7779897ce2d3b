// SPDX-License-Identifier: GPL-2.0-or-later
#include "proc/procfs.h"
#include "base/text.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

#define KILOBYTE 1024

char *read_text(const char *path)
{
	/* stdio's own buffer would follow /proc's block size, which is only 1 KiB. */
	char buffer[BUFSIZ];
	FILE *file = fopen(path, "re");
	char *text = NULL;
	size_t capacity;

	if (!file)
		return NULL;
	setvbuf(file, buffer, _IOFBF, sizeof(buffer));
	if (getdelim(&text, &capacity, '\0', file) < 0) {
		free(text);
		text = must(strdup(""));
	}
	fclose(file);
	return text;
}

int open_proc(u32 pid, const char *name, int flags)
{
	autofree char *path = format("/proc/%u/%s", pid, name);

	return open(path, flags | O_CLOEXEC);
}

char *read_proc(u32 pid, const char *name)
{
	autofree char *path = format("/proc/%u/%s", pid, name);

	return read_text(path);
}

/* The name may itself hold a newline, so only the kernel's last one goes. */
char *process_name(u32 pid)
{
	char *name = read_proc(pid, "comm") ?: zalloc(1);

	name[less(strlen(name), 1)] = '\0';
	return name;
}

const char *find_field(const char *text, const char *key)
{
	size_t length = strlen(key);
	const char *at;

	for (at = strstr(text, key); at; at = strstr(at + length, key)) {
		bool starts_line = at == text || at[-1] == '\n';

		if (starts_line && (at[length] == ':' || at[length] == ' '))
			return at + length + 1;
	}
	return NULL;
}

u64 text_field(const char *text, const char *key)
{
	const char *value = find_field(text, key);

	return value ? strtoull(value, NULL, 10) : 0;
}

u64 kilobyte_field(const char *text, const char *key)
{
	return text_field(text, key) * KILOBYTE;
}

pid_list list_pids(const char *directory)
{
	DIR *stream = opendir(directory);
	struct dirent *entry;
	pid_list pids = {};
	u64 pid;

	if (!stream)
		return pids;
	while ((entry = readdir(stream)))
		if (parse_count(entry->d_name, &pid))
			vec_push(&pids, pid);
	closedir(stream);
	return pids;
}

u64 status_field(u32 pid, const char *key)
{
	autofree char *status = read_proc(pid, "status");

	return status ? text_field(status, key) : 0;
}

static char *status_with_memory(u32 tid)
{
	char *status = read_proc(tid, "status");

	if (status && find_field(status, "VmSize"))
		return status;
	free(status);
	return NULL;
}

char *live_status(u32 pid, u32 *tid)
{
	char *status = status_with_memory(pid);
	autofree char *tasks = NULL;
	pid_list threads;

	*tid = pid;
	if (status)
		return status;
	tasks = format("/proc/%u/task", pid);
	threads = list_pids(tasks);
	vec_for_each(thread, &threads) {
		*tid = *thread;
		status = status_with_memory(*thread);
		if (status)
			break;
	}
	vec_free(&threads);
	return status;
}

bool process_is_alive(u32 pid)
{
	u32 tid;
	autofree char *status = live_status(pid, &tid);

	return status != NULL;
}

/* The fields of stat are counted from its name's end, since the name may have spaces. */
time_t process_age(u32 pid)
{
	enum { FIELDS_BEFORE_START = 20 };
	autofree char *stat = read_proc(pid, "stat");
	const char *field = stat ? strrchr(stat, ')') : NULL;
	struct timespec uptime;
	int i;

	for (i = 0; field && i < FIELDS_BEFORE_START; i++)
		field = strchr(field + 1, ' ');
	if (!field || clock_gettime(CLOCK_BOOTTIME, &uptime))
		return 0;
	return uptime.tv_sec - strtol(field, NULL, 10) / sysconf(_SC_CLK_TCK);
}

/* NSpid has one pid for each namespace, outermost first, each after a tab. */
u32 innermost_pid(u32 pid)
{
	u32 tid;
	autofree char *status = live_status(pid, &tid);
	const char *pids = status ? find_field(status, "NSpid") : NULL;
	const char *last = pids ? memrchr(pids, '\t', strcspn(pids, "\n")) : NULL;

	return last ? strtoul(last, NULL, 10) : pid;
}

char *path_of_link(const char *link)
{
	ssize_t size, mark_size = strlen(DELETED_MARK);
	char path[PATH_MAX];

	size = readlink(link, path, sizeof(path));
	if (size < 0)
		return must(strdup("[unknown]"));
	if (size > mark_size && !memcmp(path + size - mark_size, DELETED_MARK, mark_size))
		size -= mark_size;
	return must(strndup(path, size));
}

char *path_of_descriptor(int fd)
{
	autofree char *link = format("/proc/self/fd/%d", fd);

	return path_of_link(link);
}

u64 default_huge_page_bytes(void)
{
	autofree char *info = read_text("/proc/meminfo");

	return info ? kilobyte_field(info, "Hugepagesize") : 0;
}

struct mt_group machine_usage(void)
{
	autofree char *info = read_text("/proc/meminfo");

	if (!info)
		return (struct mt_group){};
	return (struct mt_group){
		.used = kilobyte_field(info, "MemTotal") - kilobyte_field(info, "MemAvailable"),
		.limit = kilobyte_field(info, "MemTotal"),
		.anonymous = kilobyte_field(info, "AnonPages"),
		.file = kilobyte_field(info, "Cached") + kilobyte_field(info, "Buffers"),
		.shared = kilobyte_field(info, "Shmem"),
		.slab = kilobyte_field(info, "Slab"),
		.swap = kilobyte_field(info, "SwapTotal") - kilobyte_field(info, "SwapFree"),
	};
}

int copy_descriptor(u32 pid, int fd)
{
	/* Older headers lack these, which have one number on every CPU. */
	enum { PIDFD_OPEN = 434, PIDFD_GETFD = 438 };
	int own, process = (int)syscall(PIDFD_OPEN, pid, 0);

	if (process < 0)
		return -1;
	own = (int)syscall(PIDFD_GETFD, process, fd, 0);
	close(process);
	return own;
}
