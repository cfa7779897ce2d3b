// SPDX-License-Identifier: GPL-2.0-or-later
#include "report/naming.h"
#include "analysis/unnamed.h"
#include "symbols/binary.h"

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
	const char *rebuild = file->lacks_names ? "record a build that is not stripped" :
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

void add_naming_notes(caveat_list *caveats, const struct summary *summary)
{
	unnamed_list files = find_unnamed_files(summary);

	files.count = min(files.count, MAX_NOTES);
	vec_for_each(file, &files) {
		autofree char *cure = cure_for(file);

		vec_push(caveats, format("%s lacks %s for %.0f%% of the %s; %s", file->object->path,
					 file->lacks_names ? "function names" : "line numbers",
					 100 * file->share, column_text(file->column), cure));
	}
	vec_free(&files);
}
