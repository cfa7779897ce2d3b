// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/demangler.h"
#include "base/optional.h"
#include "base/text.h"

/* An old libiberty takes some of C's names for those of g++ 2. */
static bool is_mangled(const char *symbol)
{
	return starts_with(symbol, "_Z") || starts_with(symbol, "_R");
}

#if HAVE_IBERTY
/* Debian puts the header in a folder, and RHEL does not. */
#if __has_include(<libiberty/demangle.h>)
#include <libiberty/demangle.h>
#else
#include <demangle.h>
#endif

char *demangle(const char *symbol, bool with_parameters)
{
	int style = DMGL_AUTO | DMGL_ANSI;

	if (with_parameters)
		style |= DMGL_PARAMS;
	return is_mangled(symbol) ? cplus_demangle(symbol, style) : NULL;
}
#else
char *demangle(const char *symbol, bool with_parameters __attribute__((unused)))
{
	if (is_mangled(symbol))
		note_absence(LIBRARY_IBERTY);
	return NULL;
}
#endif
