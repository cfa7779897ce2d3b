// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/util.h"
#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define MIN_SPARE_ITEMS 4

void out_of_memory(void)
{
	fputs("fxtread: out of memory; if ulimit -v is set, raise it, or set it within the command\n",
	      stderr);
	exit(EXIT_FAILURE);
}

static bool has_run_out;

void note_memory_ran_out(void)
{
	has_run_out = true;
}

bool memory_ran_out(void)
{
	return has_run_out;
}

void *must(void *allocated)
{
	if (!allocated)
		out_of_memory();
	return allocated;
}

void *zalloc(size_t size)
{
	return must(calloc(1, size));
}

char *format_list(const char *format, va_list args)
{
	char *text;

	if (vasprintf(&text, format, args) < 0)
		out_of_memory();
	return text;
}

char *format(const char *format, ...)
{
	va_list args;
	char *text;

	va_start(args, format);
	text = format_list(format, args);
	va_end(args);
	return text;
}

void say(const char *format, ...)
{
	autofree char *message = NULL, *safe = NULL;
	va_list args;

	va_start(args, format);
	message = format_list(format, args);
	va_end(args);
	safe = printable(text_of(message));
	/* On a terminal, there may be a status line to erase. */
	fprintf(stderr, "%sfxtread: %s\n", is_styled_terminal(STDERR_FILENO) ? ERASE_LINE : "",
		safe);
}

u64 read_clock(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * SECOND + now.tv_nsec;
}

u64 monotonic_time(void)
{
	return read_clock(CLOCK_MONOTONIC);
}

bool is_directory(const char *path)
{
	struct stat status;

	return !stat(path, &status) && S_ISDIR(status.st_mode);
}

void *vec_grow(void *items, size_t *capacity, size_t count, size_t item_size)
{
	*capacity = count + count / 2 + MIN_SPARE_ITEMS;
	return must(reallocarray(items, *capacity, item_size));
}

void raise_file_limit(void)
{
	struct rlimit limit;

	if (!getrlimit(RLIMIT_NOFILE, &limit)) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(RLIMIT_NOFILE, &limit);
	}
}

unsigned int page_shift;

static __attribute__((constructor)) void find_page_size(void)
{
	page_shift = __builtin_ctz(getpagesize());
}
