// SPDX-License-Identifier: GPL-2.0-or-later
#include "analysis/suppressions.h"
#include "analysis/frames.h"
#include "analysis/sanitizer_frames.h"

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
		if (is_glibc_loader(frame->object->path))
			return true;
	}
	return false;
}

/*
 * As LeakSanitizer's TemplateMatch(), which is no glob. Each piece between stars is taken where it
 * first occurs and never sought again, so "a$" does not match "aba". A "$" ends the pattern.
 */
static bool matches(const char *pattern, const char *text)
{
	bool is_anchored = *pattern == '^';
	bool follows_star = false;

	if (is_anchored)
		pattern++;
	while (*pattern && *pattern != '$') {
		size_t length = strcspn(pattern, "*$");
		const char *found = memmem(text, strlen(text), pattern, length);

		if (!found || (is_anchored && found != text))
			return false;
		is_anchored = false;
		text = found + length;
		pattern += length;
		follows_star = *pattern == '*';
		if (follows_star)
			pattern++;
	}
	return !*pattern || !*text || follows_star;
}

static bool matches_any(const pattern_list *patterns, const text_list *texts)
{
	vec_for_each(pattern, patterns)
		vec_for_each(text, texts)
			if (matches(*pattern, *text))
				return true;
	return false;
}

bool is_suppressed(const struct suppressions *suppressions, const frame_list *frames,
		   const char *allocator)
{
	text_list texts;
	bool is_named;

	if (!suppressions->no_built_in && is_kept_by_runtime(frames))
		return true;
	if (!suppressions->patterns.count)
		return false;
	texts = sanitizer_texts(frames, allocator);
	is_named = matches_any(&suppressions->patterns, &texts);
	free_texts(&texts);
	return is_named;
}

void suppressions_free(struct suppressions *suppressions)
{
	vec_for_each(pattern, &suppressions->patterns)
		free(*pattern);
	vec_free(&suppressions->patterns);
}
