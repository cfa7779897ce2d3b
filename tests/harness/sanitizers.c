// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The settings of build/sanitized/fxtread. They are built in so that they hold
 * under "env -i" too. run-scripts adds only where the reports go.
 */
#include <sanitizer/asan_interface.h>

/* No test expects this status, of the reader or of a program that it runs. */
#define EXIT_CODE "exitcode=86"

const char *__ubsan_default_options(void);

/* ASan would turn core dumps off with a resource limit, which traced programs inherit. */
const char *__asan_default_options(void)
{
	return EXIT_CODE ":disable_coredump=0:handle_abort=1:handle_sigill=1";
}

const char *__ubsan_default_options(void)
{
	return EXIT_CODE ":print_stacktrace=1";
}
