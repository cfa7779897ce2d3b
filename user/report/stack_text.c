// SPDX-License-Identifier: GPL-2.0-or-later
#include "report/stack_text.h"
#include "analysis/frames.h"
#include "model/code/scripts.h"

#define FORTRAN_MARK "_MOD_"
#define OPENMP_MARK "._omp_fn."

/* After the word, as in operator(), operator<< and operator new. */
static size_t operator_length(const char *rest)
{
	return *rest == '(' ? strnlen(rest, strlen("()")) : strcspn(rest, "(");
}

/* How many bytes at @rest are part of the name, though they have brackets. 0 if none are. */
static size_t bracketed_name_length(const char *rest, bool is_start)
{
	if (starts_with(rest, "(anonymous") || (is_start && *rest == '('))
		return strcspn(rest, ":");
	/* Rust's <Type as Trait>::method is kept whole. */
	if (is_start && *rest == '<')
		return strlen(rest);
	return 0;
}

/* From an opening bracket, to what follows the one that closes it. NULL if none does. */
static const char *skip_brackets(const char *text)
{
	int depth = 0;

	for (; *text; text++) {
		if (*text == '<' || *text == '(')
			depth++;
		else if (*text == '>' || *text == ')')
			depth--;
		if (!depth)
			return text + 1;
	}
	return NULL;
}

/* How many bytes at @rest to add to the @length bytes of @name. 0 if a bracket opens there. */
static size_t kept_length(const char *name, size_t length, const char *rest, bool is_start)
{
	size_t kept;

	if (text_ends_with((struct mt_text){ name, length }, "operator"))
		return operator_length(rest);
	kept = bracketed_name_length(rest, is_start);
	if (kept)
		return kept;
	return *rest == '<' || *rest == '(' ? 0 : 1;
}

static char *without_brackets(const char *function)
{
	char *name = zalloc(strlen(function) + 1);
	const char *rest = function;
	size_t length = 0;

	while (*rest) {
		size_t kept = kept_length(name, length, rest, rest == function);

		memcpy(name + length, rest, kept);
		length += kept;
		rest = kept ? rest + kept : skip_brackets(rest);
		/* Brackets that do not pair up are not C++'s, so the name stays whole. */
		if (!rest)
			return strcpy(name, function);
	}
	return name;
}

/* gfortran calls the procedure step of the module grid __grid_MOD_step. */
static char *with_module(const char *function)
{
	const char *module = function + strspn(function, "_");
	const char *mark = starts_with(function, "__") ? strstr(module, FORTRAN_MARK) : NULL;

	if (mark)
		return format("%.*s::%s", (int)(mark - module), module,
			      mark + strlen(FORTRAN_MARK));
	return without_brackets(function);
}

/* GCC makes a function such as step._omp_fn.0 of each parallel region. */
char *short_name(const char *function)
{
	autofree char *name = with_module(function);
	const char *mark = strstr(name, OPENMP_MARK);

	return mark ? format("%.*s [OpenMP]", (int)(mark - name), name) : format("%s", name);
}

char *frame_name(const struct frame *frame)
{
	const struct function *function = frame->function;

	return function->language == LANGUAGE_NATIVE ? short_name(function->name) :
						       format("%s", function->name);
}

/* Every package has an __init__.py, and Node's own modules have no path. */
static const char *short_path(const struct frame *frame)
{
	const char *file = frame->function->file;

	if (frame->function->language == LANGUAGE_NATIVE)
		return base_name(file);
	return starts_with(file, "node:") ? file : path_in_library(file) ?: base_name(file);
}

char *frame_place(const struct frame *frame)
{
	const char *object = base_name(frame->object->path);

	if (frame->line)
		return format("%s:%u", short_path(frame), frame->line);
	if (frame->function->language != LANGUAGE_NATIVE)
		return format("%s", short_path(frame));
	/* Code without a symbol is named after its object already. */
	return format("%s", starts_with(frame->function->name, object) ? "" : object);
}

char *frame_text(const struct frame *frame)
{
	autofree char *name = frame_name(frame);
	autofree char *place = frame_place(frame);

	return format("%s%s%s", name, *place ? "  " : "", place);
}

void print_short_stack(FILE *out, frame_list *frames, const char *lead, size_t depth)
{
	size_t i;

	if (depth)
		shorten_frames(frames);
	for (i = 0; i < min(frames->count, depth ?: SIZE_MAX); i++) {
		autofree char *text = frame_text(&frames->at[i]);

		if (i == 0)
			fprintf(out, "%s  %s\n", lead, text);
		else
			fprintf(out, "%*s    %s\n", (int)strlen(lead), "", text);
	}
}

char *short_stack_text(frame_list *frames)
{
	char *text = NULL;
	size_t size;
	FILE *out = must(open_memstream(&text, &size));

	print_short_stack(out, frames, "", USUAL_DEPTH);
	fclose(out);
	return text;
}
