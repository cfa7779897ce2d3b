/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The libraries that the reader can be built without. The Makefile defines HAVE_* as 0 or 1. */
#ifndef BASE_OPTIONAL_H
#define BASE_OPTIONAL_H

enum optional_library {
	LIBRARY_IBERTY,
	LIBRARY_LZMA,
	LIBRARY_MSGPACK,
	LIBRARY_NCURSES,
	NR_OPTIONAL_LIBRARIES,
};

/* What this build cannot do for lack of @library, or NULL if it has that. */
const char *absence_of(enum optional_library library);
/* Say that, the first time. */
void note_absence(enum optional_library library);

#endif
