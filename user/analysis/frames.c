// SPDX-License-Identifier: GPL-2.0-or-later
#include "analysis/frames.h"
#include "model/code/scripts.h"

#define NEAR_FRAMES 3

bool is_runtime_object(const struct object *object)
{
	static const char *const prefixes[] = { "ld-musl",    "libstdc++", "libc++", "libgcc_s",
						"libpthread", "libdl",	   NULL };

	return is_glibc(object->path) || is_glibc_loader(object->path) ||
	       starts_with_any(base_name(object->path), prefixes);
}

enum role frame_role(const struct frame *frame)
{
	return max(frame->function->role, frame->object->role);
}

bool is_kernel_frame(const struct frame *frame)
{
	return starts_with(frame->object->path, KERNEL_NAME);
}

const char *kernel_module_of(const struct object *object)
{
	return starts_with(object->path, MODULE_PATH_PREFIX) ?
		       object->path + strlen(MODULE_PATH_PREFIX) :
		       NULL;
}

bool is_own_line(const struct frame *frame)
{
	return frame_role(frame) == ROLE_OWN && frame->line;
}

bool is_cut_marker(const struct frame *frame)
{
	return !strcmp(frame->function->name, CUT_STACK_NAME);
}

static bool is_own_function(const struct frame *frame)
{
	return frame_role(frame) == ROLE_OWN && is_real_name(frame->function->name);
}

static bool is_python(const struct frame *frame)
{
	return frame->function->language == LANGUAGE_PYTHON && is_real_name(frame->function->name);
}

bool is_script(const struct frame *frame)
{
	return frame->function->language != LANGUAGE_NATIVE && is_real_name(frame->function->name);
}

bool is_own_script(const struct frame *frame)
{
	return is_script(frame) && frame_role(frame) == ROLE_OWN;
}

static bool is_packaged_script(const struct frame *frame)
{
	return is_script(frame) && path_in_packages(frame->function->file);
}

static bool is_installed_python(const struct frame *frame)
{
	return is_python(frame) && frame_role(frame) == ROLE_INSTALLED;
}

static bool is_installed_line(const struct frame *frame)
{
	return frame_role(frame) == ROLE_INSTALLED && frame->line;
}

static bool does_more_than_allocate(const struct frame *frame)
{
	return frame_role(frame) < ROLE_WRAPPER;
}

/* The index of the innermost frame that passes @test, or else the count of frames. */
static size_t find_frame(const frame_list *frames, bool (*test)(const struct frame *))
{
	size_t i = 0;

	while (i < frames->count && !test(&frames->at[i]))
		i++;
	return i;
}

/* Whether it stands where a script's frames would, if they had names. */
static bool hides_script(const struct frame *frame)
{
	static const char *const evaluators[] = { "_PyEval_EvalFrame", "Builtins_Interpreter",
						  "Builtin:Interpreter", "[Interpreter]", NULL };

	return starts_with_any(frame->function->name, evaluators) ||
	       (frame->function->language == LANGUAGE_GENERATED && !frame_has_name(frame));
}

const struct frame *find_hidden_script(const frame_list *frames)
{
	size_t index = find_frame(frames, hides_script);
	const struct frame *last = &frames->at[frames->count - 1];

	/* Generated code that keeps no frame pointer ends the walk. */
	if (index == frames->count && last > frames->at && is_cut_marker(last) &&
	    last[-1].function->language == LANGUAGE_GENERATED)
		index = frames->count - 2;
	if (index == frames->count || find_frame(frames, is_own_script) < frames->count)
		return NULL;
	return &frames->at[index];
}

static bool is_library(const struct object *object)
{
	return strstr(base_name(object->path), ".so") != NULL;
}

/* A thread or a program begins in these, whatever it goes on to do. */
static bool is_start_up(const char *name)
{
	return starts_with(name, "start_thread") || starts_with(name, "__libc_start") ||
	       starts_with(name, "_start");
}

/* The outermost function with a name, of those from @first on that lie in its library. */
static size_t entry_point(const frame_list *frames, size_t first)
{
	size_t i, entry = first;

	for (i = first; i < frames->count && frames->at[i].object == frames->at[first].object;
	     i++) {
		const char *name = frames->at[i].function->name;

		if (is_start_up(name))
			break;
		if (is_real_name(name))
			entry = i;
	}
	return entry;
}

/* A stripped program has names for the functions that it exports, and a near one beats an offset. */
static size_t nearest_name(const frame_list *frames, size_t first)
{
	size_t i;

	for (i = first; i < min(first + NEAR_FRAMES, frames->count); i++)
		if (does_more_than_allocate(&frames->at[i]) &&
		    is_real_name(frames->at[i].function->name))
			return i;
	return first;
}

static struct naming name_in_program(const frame_list *frames)
{
	static bool (*const tests[])(const struct frame *) = {
		is_own_line,	    is_own_script,	 is_own_function,
		is_packaged_script, is_installed_python,
	};
	size_t i, index;

	for (i = 0; i < ARRAY_SIZE(tests); i++) {
		index = find_frame(frames, tests[i]);
		if (index < frames->count)
			return (struct naming){ index };
	}
	/* Beyond a script's frames lies only what runs every script. */
	index = find_frame(frames, is_installed_line);
	if (index < find_frame(frames, hides_script))
		return (struct naming){ index };
	index = find_frame(frames, does_more_than_allocate);
	if (index == frames->count)
		index = 0;
	if (frames->count && is_library(frames->at[index].object))
		return (struct naming){ entry_point(frames, index), .is_entry_point = true };
	return (struct naming){ nearest_name(frames, index) };
}

bool is_drivers_frame(const struct frame *frame)
{
	return kernel_module_of(frame->object) && strstr(frame->object->path, OUT_OF_TREE_MARK);
}

static bool is_programs_frame(const struct frame *frame)
{
	return !is_kernel_frame(frame) && !is_cut_marker(frame);
}

/* Someone's own module is to blame before the program that it served, and that before the kernel. */
static struct naming name_from_kernel(const frame_list *frames)
{
	size_t index = find_frame(frames, is_drivers_frame);
	size_t first = find_frame(frames, is_programs_frame);
	frame_list program = { frames->at + first, frames->count - first };
	struct naming naming;

	if (index < frames->count)
		return (struct naming){ index };
	if (!program.count)
		return (struct naming){};
	naming = name_in_program(&program);
	naming.index += first;
	return naming;
}

struct naming name_site(const frame_list *frames)
{
	if (frames->count && is_kernel_frame(frames->at))
		return name_from_kernel(frames);
	return name_in_program(frames);
}

static bool is_importing(const struct frame *frame)
{
	return is_python(frame) ? is_import_machinery(frame->function->file) :
				  starts_with(frame->function->name, "Py_Initialize");
}

/* A module's top level is a frame, unless it is an extension, whose own file then says what it is. */
static char *module_of(const struct frame *frame)
{
	if (!is_python(frame))
		return library_of(frame->object->path);
	if (strcmp(frame->function->name, PYTHON_MODULE_NAME) != 0)
		return NULL;
	return library_of(frame->function->file);
}

char *imported_module(const frame_list *frames)
{
	size_t i = find_frame(frames, is_own_script);
	char *module = NULL;

	while (i > 0 && !is_importing(&frames->at[i - 1]))
		i--;
	if (!i)
		return NULL;
	for (; i > 0 && !module; i--)
		module = module_of(&frames->at[i - 1]);
	return module ?: must(strdup(""));
}

const struct frame *library_behind_script(const frame_list *frames)
{
	const struct frame *first = frames->at;

	if (first->function->language != LANGUAGE_NATIVE || frame_role(first) != ROLE_INSTALLED ||
	    !is_library(first->object) || runs_scripts(first->object->path))
		return NULL;
	return &frames->at[entry_point(frames, 0)];
}

static bool is_scaffolding(const struct frame *frame)
{
	return !is_cut_marker(frame) && frame_role(frame) == ROLE_RUNTIME;
}

/* The index after main(), or after a thread's first function, or else after the last frame. */
static size_t end_of_own_frames(const frame_list *frames, size_t first)
{
	size_t end;

	for (end = first + 1; end < frames->count; end++) {
		const char *callee = frames->at[end - 1].function->name;
		const char *caller = frames->at[end].function->name;

		if (!strcmp(callee, "main") || starts_with(caller, "start_thread") ||
		    strstr(caller, "__rust_begin_short_backtrace"))
			break;
	}
	/* OpenMP and std::thread have frames of their own before the program's first. */
	while (end > first + 1 && is_scaffolding(&frames->at[end - 1]))
		end--;
	return end;
}

void shorten_frames(frame_list *frames)
{
	size_t first = naming_frame(frames);
	size_t end = end_of_own_frames(frames, first);

	/* The kernel's function that allocates says what the memory is, however far in it lies. */
	if (first > 0 && is_kernel_frame(frames->at))
		frames->at[first - 1] = frames->at[0];
	/* A library's function or a wrapper that the program called stays: it says what the memory is. */
	if (first > 0 && (frame_role(&frames->at[first - 1]) != ROLE_RUNTIME ||
			  !strcmp(frames->at[first - 1].function->name, PYTHON_ARENA_NAME)))
		first--;
	frames->count = end - first;
	memmove(frames->at, frames->at + first, frames->count * sizeof(*frames->at));
}

/* A line that is inlined, or in a template, is in several functions. */
char *naming_key(const frame_list *frames)
{
	struct naming naming = name_site(frames);
	const struct frame *frame = &frames->at[naming.index];
	autofree char *module = imported_module(frames);

	if (module)
		return format(IMPORT_KEY "%s", module);
	if (frame->line && !naming.is_entry_point)
		return format("at %s:%u", frame->function->file, frame->line);
	return format("in %s of %s", frame->function->name, frame->object->path);
}
