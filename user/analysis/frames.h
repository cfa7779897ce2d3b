/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which frames of a stack are the program's own. */
#ifndef ANALYSIS_FRAMES_H
#define ANALYSIS_FRAMES_H

#include "model/catalog.h"

/* The frame to name a site by. */
struct naming {
	size_t index;
	bool is_entry_point; /* of a library, since no frame is the program's own */
};

/* The C or C++ library, or the loader. */
bool is_runtime_object(const struct object *object);
enum role frame_role(const struct frame *frame);
/* Of the kernel or of a module. */
bool is_kernel_frame(const struct frame *frame);
/* Of a module that is out of tree. */
bool is_drivers_frame(const struct frame *frame);
/* NULL unless it is a module of the kernel. */
const char *kernel_module_of(const struct object *object);
bool is_own_line(const struct frame *frame);
/* It stands for the outer frames of a stack that is cut. */
bool is_cut_marker(const struct frame *frame);
/* Python's, or generated code that has a name. */
bool is_script(const struct frame *frame);
bool is_own_script(const struct frame *frame);
/* If no frame is a script of the user's: the innermost that stands for nameless ones, or NULL. */
const struct frame *find_hidden_script(const frame_list *frames);
/* The entry point of the library that made the call, unless that is a runtime; or NULL. */
const struct frame *library_behind_script(const frame_list *frames);

struct naming name_site(const frame_list *frames);

static inline size_t naming_frame(const frame_list *frames)
{
	return name_site(frames).index;
}

/*
 * If Python is importing someone else's module, or is starting: the outermost such module, or an
 * empty name if that is not known. Otherwise NULL. It is to be freed.
 */
char *imported_module(const frame_list *frames);

#define IMPORT_KEY "import "
/* Equal for all stacks that one line names, or one import. It is to be freed. */
char *naming_key(const frame_list *frames);

/* Drop the libraries' inner workings from the top, and what lies below main(). */
void shorten_frames(frame_list *frames);

#endif
