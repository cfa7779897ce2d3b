// SPDX-License-Identifier: GPL-2.0-or-later
/* Finding a process's code before it is stopped, so that no file is read while it waits. */
#include "engines/inline/inline.h"
#include "proc/procfs.h"

#include <sys/stat.h>
#include <unistd.h>

u64 code_key(const struct mt_maps_line *line)
{
	return mt_hash(hash_bytes(line->path, strlen(line->path)), line->inode);
}

bool is_hookable_code(const struct mt_maps_line *line)
{
	return line->executable && line->inode && !line->shared;
}

/* The reader has the file open and its hooks planned when this returns. */
static void tell_of_code(struct engine *engine, u32 pid, const struct mt_maps_line *line,
			 u32 object)
{
	struct mt_event event = { MT_CODE, pid, pid };

	event.arg.code = (struct mt_code){ line->start, line->end - line->start, line->offset,
					   object, MT_SAME_IMAGE };
	sink_put(engine->records, &event);
}

void load_agents_code(struct inliner *inliner)
{
	struct channel *channel = &inliner->agent.channel;
	struct stat file = {};
	struct mt_maps_line image = { .path = inliner->image.path };

	fstat(inliner->image.fd, &file);
	image.inode = file.st_ino;
	tell_of_code(&inliner->agent.engine, 0, &image,
		     channel_claim_object(channel, getpid(), &image));
	tell_of_code(&inliner->agent.engine, 0, &image, channel_claim_vdso(channel));
}

struct map list_code(struct inliner *inliner, u32 pid, bool tells_capture)
{
	struct map objects = {};
	struct maps maps = {};
	u32 tid;

	free(live_status(pid, &tid));
	maps_read(&maps, tid);
	vec_for_each(line, &maps.lines) {
		u32 object;

		if (!is_hookable_code(line) || is_image_path(line->path))
			continue;
		object = channel_claim_object(&inliner->agent.channel, tid, line);
		if (!object)
			continue;
		map_set(&objects, code_key(line), object);
		if (tells_capture)
			tell_of_code(&inliner->agent.engine, pid, line, object);
	}
	maps_free(&maps);
	return objects;
}
