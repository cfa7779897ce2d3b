// SPDX-License-Identifier: GPL-2.0-or-later
#include "proc/ranks.h"
#include "base/text.h"

/* Slurm's is last: under mpirun in a batch script, every rank has the same one. */
static const char *const variables[] = { "OMPI_COMM_WORLD_RANK=", "PMIX_RANK=", "PMI_RANK=",
					 "MV2_COMM_WORLD_RANK=", "SLURM_PROCID=" };

/* Returns its index in variables[], or the count of those if @setting gives no rank. */
static size_t parse_setting(const char *setting, u64 *rank)
{
	size_t i;

	for (i = 0; i < ARRAY_SIZE(variables); i++)
		if (starts_with(setting, variables[i]) &&
		    parse_count(setting + strlen(variables[i]), rank) && *rank <= UINT32_MAX)
			break;
	return i;
}

bool rank_of_process(u32 pid, u64 *rank)
{
	autofree char *path = format("/proc/%u/environ", pid);
	autofree char *setting = NULL;
	size_t size = 0, best = ARRAY_SIZE(variables);
	FILE *file = fopen(path, "re");

	if (!file)
		return false;
	while (getdelim(&setting, &size, '\0', file) > 0) {
		u64 value = 0;
		size_t index = parse_setting(setting, &value);

		if (index < best) {
			best = index;
			*rank = value;
		}
	}
	fclose(file);
	return best < ARRAY_SIZE(variables);
}
