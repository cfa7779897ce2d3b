// SPDX-License-Identifier: GPL-2.0-or-later
#include "proc/users.h"
#include "base/text.h"

struct passwd *find_user(const char *name)
{
	struct passwd *user = getpwnam(name);
	u64 id;

	if (!user && parse_count(name, &id) && id < UINT32_MAX)
		user = getpwuid(id);
	if (!user)
		say("cannot run as %s: there is no such user; give a name or number from /etc/passwd",
		    name);
	return user;
}

const char *user_name(struct map *cache, u32 uid)
{
	char *name = map_get_pointer(cache, uid);
	const struct passwd *user;

	if (name)
		return name;
	user = getpwuid(uid);
	name = user ? printable(text_of(user->pw_name)) : format("%u", uid);
	map_set_pointer(cache, uid, name);
	return name;
}
