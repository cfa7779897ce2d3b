// SPDX-License-Identifier: GPL-2.0-or-later
/* What Python took to import modules. Like processes get one finding for all of it. */
#include "analysis/findings/internal.h"

/* A module is named if it has this share. */
#define NAMED_SHARE_DIVISOR 20

typedef VEC(struct import) import_list;

static int compare_imports(const void *left, const void *right)
{
	const struct import *a = left, *b = right;

	return compare(b->bytes, a->bytes) ?: compare(a->stack, b->stack);
}

/* A module's blocks and its arenas are separate holdings of one line. */
static struct finding judge_imports(const struct inquiry *inquiry, const struct process *process,
				    enum mt_part part __attribute__((unused)))
{
	struct finding finding = { .kind = FOUND_IMPORTS, .process = process };
	struct intern lines = {};
	import_list imports = {};
	size_t i;

	vec_for_each(entry, &inquiry->by_process[process->index]) {
		const struct holding *holding = *entry;
		u64 bytes = holding_bytes(holding, AT_PEAK);
		struct import *import;

		if (!holding->is_import || !bytes)
			continue;
		import = vec_reach(&imports, intern(&lines, &holding->line, sizeof(u32), NULL) - 1);
		if (bytes > import->bytes)
			import->stack = holding->stack;
		import->bytes += bytes;
		finding.bytes += bytes;
		if (holding->mapping_kind == MAPPED_AS_ARENA)
			finding.mapping_kind = MAPPED_AS_ARENA;
	}
	vec_sort(&imports, compare_imports);
	for (i = 0; i < min(imports.count, NAMED_IMPORTS); i++)
		if (imports.at[i].bytes >= finding.bytes / NAMED_SHARE_DIVISOR)
			finding.imports[i] = imports.at[i];
	finding.stack = finding.imports[0].stack;
	if (finding.bytes < NOTABLE_BYTES)
		finding.bytes = 0;
	vec_free(&imports);
	intern_free(&lines);
	return finding;
}

void find_imports(struct inquiry *inquiry)
{
	vec_for_each(workers, &inquiry->groups)
		judge_workers(inquiry, workers, judge_imports, MT_PART_HEAP);
}
