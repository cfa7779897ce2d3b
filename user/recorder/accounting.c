// SPDX-License-Identifier: GPL-2.0-or-later
#include "recorder/accounting.h"
#include "proc/cgroups.h"
#include "proc/procfs.h"

#include <pwd.h>

static const char *user_name(struct map *users, u32 uid)
{
	const struct passwd *user;

	if (!map_get(users, uid)) {
		user = getpwuid(uid);
		map_set_pointer(users, uid,
				user ? printable(text_of(user->pw_name)) : format("%u", uid));
	}
	return map_get_pointer(users, uid);
}

void put_identity(struct map *users, struct mt_event event, const struct process *process,
		  const char *status, struct sink *sink)
{
	autofree char *path = format("/proc/%u/cgroup", process->pid), *text = read_text(path);
	const char *line = text ? strstr(text, "0::/") : NULL;
	autofree char *cgroup = printable(
		(struct mt_text){ line ? line + 3 : "", line ? strcspn(line + 3, "\n") : 0 });
	u32 uid = text_field(status, "Uid");

	if (*process->user && process->uid == uid && (!text || !strcmp(process->cgroup, cgroup)))
		return;
	event.arg.identity.uid = uid;
	event.text[0] = clipped(user_name(users, uid));
	event.text[1] = clipped(cgroup);
	sink_put(sink, &event);
}

static struct mt_group read_machine(void)
{
	autofree char *text = read_text("/proc/meminfo");
	const char *info = text ?: "";

	return (struct mt_group){
		.used = (text_field(info, "MemTotal") - text_field(info, "MemAvailable")) << 10,
		.limit = text_field(info, "MemTotal") << 10,
		.anonymous = text_field(info, "AnonPages") << 10,
		.file = (text_field(info, "Cached") + text_field(info, "Buffers")) << 10,
		.shared = text_field(info, "Shmem") << 10,
		.slab = text_field(info, "Slab") << 10,
		.swap = (text_field(info, "SwapTotal") - text_field(info, "SwapFree")) << 10,
	};
}

/* "max" reads as 0. */
static u64 read_number(const char *path, const char *file)
{
	autofree char *text = cgroup_read(path, file);

	return text ? strtoull(text, NULL, 10) : 0;
}

static struct mt_group read_cgroup(const char *path)
{
	autofree char *text = cgroup_read(path, "memory.stat");

	if (!text)
		return (struct mt_group){};
	return (struct mt_group){
		.used = read_number(path, "memory.current"),
		.limit = read_number(path, "memory.max"),
		.anonymous = text_field(text, "anon"),
		.file = text_field(text, "file"),
		.shared = text_field(text, "shmem"),
		.slab = text_field(text, "slab"),
		.swap = read_number(path, "memory.swap.current"),
	};
}

static void put_group(const struct model *model, struct sink *sink, u64 now, const char *path)
{
	struct mt_event event = { .type = MT_GROUP, .time = now, .text = { clipped(path) } };

	event.arg.group = *path ? read_cgroup(path) : read_machine();
	vec_for_each(group, &model->groups)
		if (!strcmp(group->path, path) &&
		    !memcmp(&group->last, &event.arg.group, sizeof(group->last)))
			return;
	if (event.arg.group.used)
		sink_put(sink, &event);
}

/* The limit that a process meets may be that of any cgroup above its own. */
void put_groups(const struct model *model, struct sink *sink, u64 now)
{
	struct intern paths = {};
	u32 id;

	intern(&paths, "", 0, NULL);
	map_for_each(entry, &model->running) {
		const char *cgroup = ((const struct process *)entry->pointer)->cgroup, *end;

		for (end = cgroup + strlen(cgroup); end && end > cgroup + 1;
		     end = memrchr(cgroup, '/', end - cgroup))
			intern(&paths, cgroup, end - cgroup, NULL);
	}
	for (id = 1; id <= paths.entries.count; id++)
		put_group(model, sink, now, interned(&paths, id).data);
	intern_free(&paths);
}
