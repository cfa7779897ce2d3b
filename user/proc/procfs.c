// SPDX-License-Identifier: GPL-2.0-or-later
#include "proc/procfs.h"
#include "base/text.h"

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

#define READ_BYTES 4096

char *read_text(const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	VEC(char) text = {};
	ssize_t got;

	if (fd < 0)
		return NULL;
	do {
		got = read(fd, vec_extend(&text, READ_BYTES), READ_BYTES);
		text.count -= READ_BYTES - (got > 0 ? got : 0);
	} while (got > 0);
	close(fd);
	return text.at;
}

u64 text_field(const char *text, const char *key)
{
	size_t length = strlen(key);
	const char *at;

	for (at = text; (at = strstr(at, key)); at += length)
		if ((at == text || at[-1] == '\n') && (at[length] == ':' || at[length] == ' '))
			return strtoull(at + length + 1, NULL, 10);
	return 0;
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

static char *status_with_memory(u32 tid)
{
	autofree char *path = format("/proc/%u/status", tid);
	char *status = read_text(path);

	if (status && strstr(status, "\nVmSize:"))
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
