// SPDX-License-Identifier: GPL-2.0-or-later
#include "engines/implementations.h"
#include "engines/module/device.h"
#include "proc/procfs.h"

#include <stdarg.h>

/* The first is the default. */
static const struct engine_ops *const engines[] = { &module_engine, &inline_engine,
						    &preload_engine };

const struct engine_ops *engine_named(const char *name)
{
	size_t i;

	for (i = 0; i < ARRAY_SIZE(engines); i++)
		if (!name || !strcmp(name, engines[i]->name))
			return engines[i];
	return NULL;
}

bool module_is_usable(void)
{
	return device_is_usable(MT_DEVICE);
}

u64 engine_time(struct engine *engine)
{
	struct mt_beat beat = { .flags = MT_BEAT_ALIVE };

	engine->ops->beat(engine, &beat);
	return beat.now;
}

void engine_notice(struct engine *engine, bool is_gap, const char *pattern, ...)
{
	autofree char *text = NULL;
	va_list args;

	va_start(args, pattern);
	text = format_list(pattern, args);
	va_end(args);
	put_notice(engine->notices, *engine->now, is_gap && !traces_machine(engine->settings),
		   text);
}

struct binary *binary_of_descriptor(int fd)
{
	autofree char *path = NULL;
	struct elf_file file = {};

	if (fd < 0)
		return NULL;
	path = path_of_descriptor(fd);
	elf_file_from_fd(&file, fd);
	return binary_create(path, file);
}

void tell_of_unread_python(struct engine *engine, const struct binary *binary, const char *reason)
{
	engine_notice(engine, false,
		      "the Python frames of %s cannot be read, since %s; its stacks are native",
		      binary->path, reason);
}

void tell_of_hidden_heap(struct engine *engine, const struct binary *binary, bool has_malloc)
{
	if (binary->is_go)
		engine_notice(engine, false,
			      "%s is a Go program: Go's own heap shows only as mappings",
			      binary->path);
	else if (binary->is_static_program && binary->is_native && !has_malloc)
		engine_notice(
			engine, true,
			"%s is static and has no symbols for malloc, so its heap is not traced; record with --symbols DIR",
			binary->path);
}

void tell_of_missing_pools(struct engine *engine)
{
	vec_for_each(function, &engine->settings->pools.functions) {
		autofree char *text = format(
			"no traced program has a function %s; it must have a symbol and not be inlined",
			function->name);

		if (!function->found)
			put_notice(engine->notices, *engine->now, true, text);
	}
}
