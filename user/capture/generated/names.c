// SPDX-License-Identifier: GPL-2.0-or-later
#include "capture/generated/names.h"

#include <ctype.h>
#include <fnmatch.h>

/* Each says which of V8's compilers made the code. */
#define TIER_MARKS "~^+*'"

/* Cuts ":NUMBER" off the end of @text and returns the number, or 0. */
static u32 cut_number(char *text)
{
	char *end, *colon = strrchr(text, ':');
	unsigned long number = colon && isdigit((u8)colon[1]) ? strtoul(colon + 1, &end, 10) : 0;

	if (!number || *end)
		return 0;
	*colon = '\0';
	return number;
}

/* A name may have spaces, as "get size" does, and so may a path. */
static char *space_before_file(char *text)
{
	return strstr(text, " /") ?: strstr(text, " file:") ?: strrchr(text, ' ');
}

/* "onUpload /srv/app.js:2:18". V8 gives only the line on which the function begins. */
static struct source_frame parse_javascript(char *text)
{
	struct source_frame frame = { .symbol = text + strspn(text, TIER_MARKS), .is_text = true };
	char *space = space_before_file(text);
	u32 last = space ? cut_number(space) : 0;

	if (!last)
		return frame;
	*space = '\0';
	frame.line = cut_number(space + 1) ?: last;
	frame.first_line = frame.line;
	frame.file = space + 1 + (starts_with(space + 1, "file://") ? strlen("file://") : 0);
	if (!*frame.symbol)
		frame.symbol = "<anonymous>";
	return frame;
}

struct source_frame parse_jit_name(char *name)
{
	static const char *const javascript[] = {
		"JS:", "LazyCompile:", "Function:", "Script:", "Eval:", "InterpretedFunction:", NULL
	};

	if (starts_with_any(name, javascript))
		return parse_javascript(strchr(name, ':') + 1);
	/* Java's is "void Leak.unpack(byte[])". */
	if (!fnmatch("* *.*(*)", name, 0) && strchr(name, ' ') < strchr(name, '(')) {
		*strchr(name, '(') = '\0';
		name = strrchr(name, ' ') + 1;
	}
	return (struct source_frame){ .symbol = name, .is_text = true };
}
