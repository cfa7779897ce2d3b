// SPDX-License-Identifier: GPL-2.0-or-later
#include "proc/epoll.h"
#include "proc/procfs.h"

#define DATA_KEY " data:"
#define HEXADECIMAL 16

static void read_set(u32 tid, u32 fd, word_vector *words)
{
	autofree char *name = format("fdinfo/%u", fd);
	autofree char *text = read_proc(tid, name) ?: zalloc(1);
	char *rest = text;

	while (rest) {
		const char *data = strstr(strsep(&rest, "\n"), DATA_KEY);

		if (data)
			vec_push(words, strtoull(data + strlen(DATA_KEY), NULL, HEXADECIMAL));
	}
}

word_vector read_epoll_data(u32 tid)
{
	autofree char *directory = format("/proc/%u/fd", tid);
	pid_list fds = list_pids(directory);
	word_vector words = {};

	vec_for_each(fd, &fds) {
		autofree char *link = format("%s/%u", directory, *fd);
		autofree char *path = path_of_link(link);

		if (!strcmp(path, "anon_inode:[eventpoll]"))
			read_set(tid, *fd, &words);
	}
	vec_free(&fds);
	return words;
}
