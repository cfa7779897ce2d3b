// SPDX-License-Identifier: GPL-2.0-or-later
#include "report/naming.h"
#include "analysis/unnamed.h"
#include "model/code/scripts.h"

/* The notes come before the figures, and must not push them off the first screen. */
#define MAX_NOTES 3

static const char *column_text(unsigned int column)
{
	switch (column) {
	case LIVE_SPACE:
		return "live bytes";
	case PEAK_SPACE:
		return "peak heap";
	case PAGE_FAULTS:
		return "page faults";
	default:
		return "allocated bytes";
	}
}

static char *cure_for(const struct unnamed_file *file)
{
	const struct object *object = file->object;
	const char *rebuild = file->lack == LACKS_NAMES ? "record a build that is not stripped" :
							  "record a build with -g";
	autofree char *id = NULL;

	if (!strcmp(object->path, ANONYMOUS_CODE_PATH))
		return format(
			"it is generated code, so have its runtime write /tmp/perf-PID.map, and record again");
	if (!strcmp(object->path, UNREADABLE_CODE_PATH))
		return format("its file could not be read, so record again as root");
	if (!object->build_id_size)
		return format("it has no build id to find a debug file by, so %s", rebuild);
	id = hex_string(object_build_id(object));
	return format(
		"add --debuginfod, or --symbols DIR with the debug file of build id %s, or %s", id,
		rebuild);
}

static char *note_for(const struct unnamed_file *file)
{
	autofree char *cure = cure_for(file);

	return format("%s lacks %s for %.0f%% of the %s; %s", file->object->path,
		      file->lack == LACKS_NAMES ? "function names" : "line numbers",
		      100 * file->share, column_text(file->column), cure);
}

static char *note_for_scripts(const struct unnamed_file *file)
{
	const char *flags = flags_for_script_names(file->object->path);
	const char *language = strstr(base_name(file->object->path), "jvm") ? "Java" : "JavaScript";

	if (!flags)
		return format(
			"Python's frames are missing for %.0f%% of the %s: they could not be read in %s",
			100 * file->share, column_text(file->column), file->object->path);
	return format("%s frames have no names for %.0f%% of the %s; start the program with %s",
		      language, 100 * file->share, column_text(file->column), flags);
}

void add_naming_notes(caveat_list *caveats, const struct summary *summary)
{
	unnamed_list files = find_unnamed_files(summary);

	files.count = min(files.count, MAX_NOTES);
	vec_for_each(file, &files)
		vec_push(caveats,
			 file->lack == LACKS_SCRIPTS ? note_for_scripts(file) : note_for(file));
	vec_free(&files);
}
