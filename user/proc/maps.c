// SPDX-License-Identifier: GPL-2.0-or-later
#include "proc/maps.h"
#include "proc/procfs.h"

void maps_read(struct maps *maps, u32 tid)
{
	struct mt_maps_line line;
	char *rest;

	maps_free(maps);
	maps->text = read_proc(tid, "maps");
	for (rest = maps->text; rest;)
		if (mt_parse_maps_line(strsep(&rest, "\n"), &line))
			vec_push(&maps->lines, line);
}

void maps_free(struct maps *maps)
{
	vec_free(&maps->lines);
	free(maps->text);
	maps->text = NULL;
}

const struct mt_maps_line *maps_find(const struct maps *maps, u64 address)
{
	const struct mt_maps_line *line = vec_floor(&maps->lines, start, address);

	return line && address < line->end ? line : NULL;
}
