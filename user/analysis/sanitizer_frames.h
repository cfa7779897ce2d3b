/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The texts that LeakSanitizer would have for a stack, had the program been built with ASan. */
#ifndef ANALYSIS_SANITIZER_FRAMES_H
#define ANALYSIS_SANITIZER_FRAMES_H

#include "model/catalog.h"

typedef VEC(char *) text_list;

/*
 * The function, the source file and the module of each frame, and none that is empty. @allocator is
 * the symbol of the function that the stack called, or NULL if it made no heap block.
 */
text_list sanitizer_texts(const frame_list *frames, const char *allocator);
void free_texts(text_list *texts);

#endif
