// SPDX-License-Identifier: GPL-2.0-or-later
#include "proc/epoll.h"
#include "proc/procfs.h"

#define DATA_KEY " data:"
#define HEXADECIMAL 16

pid_list list_epoll_sets(u32 tid)
{
	autofree char *directory = format("/proc/%u/fd", tid);
	pid_list fds = list_pids(directory), sets = {};

	vec_for_each(fd, &fds) {
		autofree char *link = format("%s/%u", directory, *fd);
		autofree char *path = path_of_link(link);

		if (!strcmp(path, "anon_inode:[eventpoll]"))
			vec_push(&sets, *fd);
	}
	vec_free(&fds);
	return sets;
}

void read_epoll_data(u32 tid, u32 fd, word_vector *words)
{
	autofree char *name = format("fdinfo/%u", fd);
	autofree char *text = read_proc(tid, name) ?: zalloc(1);
	const char *at;

	for (at = strstr(text, DATA_KEY); at; at = strstr(at + 1, DATA_KEY))
		vec_push(words, strtoull(at + strlen(DATA_KEY), NULL, HEXADECIMAL));
}
