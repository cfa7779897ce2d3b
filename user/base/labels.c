// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Slurm's cgroups are /slurm/uid_7/job_42/step_0/task_0 under v1, and
 * /system.slice/slurmstepd.scope/job_42/step_0/user/task_0 under v2. With several slurmd on a
 * machine, the top is slurm_NODE or NODE_slurmstepd.scope. Under v2, Slurm 26.05 names a job's
 * directory by its SLUID, such as s5K1KKYAYG5D00, unless CgroupJobIdPaths is set.
 */
#include "base/labels.h"

#define DIGITS "0123456789"
/* A SLUID is an "s" and a number in Crockford's base 32. */
#define SLUID_DIGITS DIGITS "ABCDEFGHJKMNPQRSTVWXYZ"
#define SLUID_LENGTH 13

/* The first name in @path, or the next if @path points just past one. Empty at the end. */
static struct mt_text next_name(const char *path)
{
	path += strspn(path, "/");
	return (struct mt_text){ path, strcspn(path, "/") };
}

static struct mt_text name_after(struct mt_text name)
{
	return next_name((const char *)name.data + name.size);
}

static struct mt_text after_prefix(struct mt_text name, const char *prefix)
{
	size_t size = strlen(prefix);

	if (name.size <= size || !starts_with(name.data, prefix))
		return (struct mt_text){};
	return (struct mt_text){ (const char *)name.data + size, name.size - size };
}

static bool has_ending(struct mt_text name, const char *ending)
{
	return name.size > strlen(ending) && text_ends_with(name, ending);
}

static bool is_made_of(struct mt_text text, const char *characters)
{
	return text.size && strspn(text.data, characters) == text.size;
}

static struct mt_text job_in(struct mt_text name)
{
	struct mt_text number = after_prefix(name, "job_"), sluid = after_prefix(name, "s");

	if (is_made_of(number, DIGITS))
		return number;
	if (sluid.size == SLUID_LENGTH && is_made_of(sluid, SLUID_DIGITS))
		return name;
	return (struct mt_text){};
}

struct labels cgroup_labels(const char *path)
{
	struct labels labels = {};
	bool is_slurms = false;
	struct mt_text name;

	for (name = next_name(path); name.size; name = name_after(name)) {
		if (is_slurms && job_in(name).size)
			return (struct labels){ .job = job_in(name),
						.step = after_prefix(name_after(name), "step_") };
		if (memmem(name.data, name.size, "slurm", strlen("slurm")))
			is_slurms = true;
		if (has_ending(name, ".service") || has_ending(name, ".scope"))
			labels.service = name;
	}
	return labels;
}

char *job_and_step(struct labels labels)
{
	autofree char *job = text_dup(labels.job), *step = text_dup(labels.step);

	return format("%s%s%s", job, *step ? "." : "", step);
}

void add_with_ancestors(struct intern *paths, const char *cgroup)
{
	const char *end = cgroup + strlen(cgroup);

	while (end && end > cgroup + strlen("/")) {
		intern(paths, cgroup, end - cgroup, NULL);
		end = memrchr(cgroup, '/', end - cgroup);
	}
}
