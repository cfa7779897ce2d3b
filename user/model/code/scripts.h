/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Whose code a function of Python's, or one that a runtime has generated, is. */
#ifndef MODEL_CODE_SCRIPTS_H
#define MODEL_CODE_SCRIPTS_H

#include "model/code/roles.h"

#define PYTHON_MODULE_NAME "<module>"

enum role role_of_python(const char *name, const char *file);
enum role role_of_generated(const char *name, const char *file);
bool is_import_machinery(const char *file);

/* What follows the folder of installed packages, or NULL. */
const char *path_in_packages(const char *path);
/* The same, or else what follows the folder of Python's standard library. */
const char *path_in_library(const char *path);
/* The package or module at the top of that, to free; or NULL. */
char *library_of(const char *path);

/* Whether it is Python's interpreter, a JVM or Node. */
bool runs_scripts(const char *path);
/* Whether it is a file of Python's interpreter. */
bool is_interpreter(const char *path);
/* Where the libraries that came with that interpreter are, to free; or NULL. */
char *libraries_beside(const char *interpreter);
/* If the file is a JVM's or Node's: the flags with which its compiled frames get names. Or NULL. */
const char *flags_for_script_names(const char *path);

#endif
