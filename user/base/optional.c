// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/optional.h"
#include "base/util.h"

#define WITHOUT(library) "this fxtread was built without " library ", so "

static struct {
	bool is_present;
	const char *absence;
	bool is_noted;
} libraries[NR_OPTIONAL_LIBRARIES] = {
	[LIBRARY_IBERTY] = { HAVE_IBERTY, WITHOUT("libiberty") "C++ and Rust names stay mangled" },
	[LIBRARY_LZMA] = { HAVE_LZMA, WITHOUT("liblzma") "it takes no names from MiniDebugInfo" },
	[LIBRARY_MSGPACK] = { HAVE_MSGPACK, WITHOUT("msgpack-c") "it has no memtrack format" },
	[LIBRARY_NCURSES] = { HAVE_NCURSES,
			      WITHOUT("ncursesw") "top prints tables, with no screen" },
};

const char *absence_of(enum optional_library library)
{
	return libraries[library].is_present ? NULL : libraries[library].absence;
}

void note_absence(enum optional_library library)
{
	if (!libraries[library].is_noted)
		say("note: %s", libraries[library].absence);
	libraries[library].is_noted = true;
}
