// SPDX-License-Identifier: GPL-2.0-or-later
#include "analysis/suppressions.h"
#include "analysis/frames.h"

#include <fnmatch.h>

/* Parts of names that no program would use. They count in any object, as after a static link. */
static const char *const reserved_names[] = {
	"_IO_file_doallocate", "_IO_wfile_doallocate", "__tz_convert",
	"__new_exitfn",	       "__cxa_atexit",	       "_dl_allocate_tls",
	"__libc_dlopen_mode",  "_dl_non_dynamic_init", "eh_alloc.cc",
};

/* These count only within a runtime's library. */
static const char *const ordinary_names[] = {
	"setlocale", "tzset", "tls_get_addr", "ios_base::Init", "sync_with_stdio", "nss_database",
};

static bool contains_any(const char *text, const char *const *parts, size_t count)
{
	size_t i;

	for (i = 0; i < count; i++)
		if (strstr(text, parts[i]))
			return true;
	return false;
}

/* Only the frames up to the program's first count: what its constructors allocate is its own. */
static bool is_kept_by_runtime(const frame_list *frames)
{
	vec_for_each(frame, frames) {
		const char *name = frame->function->name;

		if (contains_any(name, reserved_names, ARRAY_SIZE(reserved_names)))
			return true;
		if (!is_runtime_object(frame->object))
			return false;
		if (contains_any(name, ordinary_names, ARRAY_SIZE(ordinary_names)))
			return true;
		/* The loader's own blocks, and those of the runtimes' constructors that it runs. */
		if (starts_with(base_name(frame->object->path), "ld-linux"))
			return true;
	}
	return false;
}

static bool matches(const char *glob, const char *text)
{
	return fnmatch(glob, text, 0) == 0;
}

static bool matches_frame(const char *glob, const struct frame *frame)
{
	const char *file = frame->function->file;
	const char *object = frame->object->path;

	if (matches(glob, frame->function->name))
		return true;
	return (*file && matches(glob, file)) || (*object && matches(glob, object));
}

bool is_suppressed(const struct suppressions *suppressions, const frame_list *frames)
{
	vec_for_each(glob, &suppressions->globs)
		vec_for_each(frame, frames)
			if (matches_frame(*glob, frame))
				return true;
	return !suppressions->no_built_in && is_kept_by_runtime(frames);
}

void suppressions_free(struct suppressions *suppressions)
{
	vec_for_each(glob, &suppressions->globs)
		free(*glob);
	vec_free(&suppressions->globs);
}
