// SPDX-License-Identifier: GPL-2.0-or-later
#include "capture/generated/jvm.h"
#include "capture/generated/jcmd.h"
#include "capture/generated/jit.h"
#include "capture/generated/names.h"
#include "proc/procfs.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

/* Each jcmd is a JVM to start, so they get rarer as a recording goes on. */
#define AGE_DIVISOR 4
#define LONGEST_INTERVAL (60 * SECOND)
#define LAST_PATIENCE (5 * SECOND)
/* A file's time comes from a coarser clock. */
#define SLACK_SECONDS 1
/* For a JVM that has ended before the reader got to it. */
#define UNKNOWN_AGE_SECONDS 10

struct jvm *jvm_create(u32 pid, const struct binary *library)
{
	autofree char *folder = format("/proc/%u/root/tmp", pid);
	struct jvm *jvm = zalloc(sizeof(*jvm));

	jvm->pid = pid;
	jvm->folder = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
	/* It has ended already. */
	if (jvm->folder < 0)
		jvm->folder = open("/tmp", O_PATH | O_DIRECTORY | O_CLOEXEC);
	jvm->map_path = format("/proc/self/fd/%d/perf-%u.map", jvm->folder, innermost_pid(pid));
	jvm->born = time(NULL) - (process_age(pid) ?: UNKNOWN_AGE_SECONDS);
	jvm->found_at = monotonic_time();
	jvm->jcmd = -1;
	/* It came with Java 16. */
	jvm->cannot_answer = !elf_file_has_constant(&library->file, JCMD_COMMAND);
	return jvm;
}

u32 jvm_location(struct jvm *jvm, struct code_objects *objects, const struct code_object *object,
		 u64 address)
{
	autofree char *name = format(ANONYMOUS_CODE_PATH "+%#llx", address);
	u32 id = ++objects->nr_locations;
	/* The entry keeps it apart from another JVM's at that address. */
	struct source_frame frame = { .symbol = name, .is_text = true, .entry = id };

	vec_push(&jvm->nameless, (struct nameless){ address, define_function(&objects->definer,
									     object->id, &frame) });
	define_location(&objects->definer, id, object->id, address, &frame, 1);
	return id;
}

/* What is no method, such as the interpreter, gets brackets. */
static void rename_function(struct definer *definer, u32 function, const char *given)
{
	struct mt_event event = { .type = MT_RENAME, .time = *definer->now };
	autofree char *copy = must(strdup(given));
	autofree char *bracketed = format("[%s]", given);
	const char *method = parse_jit_name(copy).symbol;

	event.arg.function.id = function;
	event.text[MT_TEXT_NAME] = clipped(method == copy ? bracketed : method);
	sink_put(definer->sink, &event);
}

/* For the first @count of the nameless. Returns false, and they stay, if no map is as new as @since. */
static bool take_names(struct jvm *jvm, struct code_objects *objects, size_t count, time_t since)
{
	struct jit_map map = { .path = must(strdup(jvm->map_path)) };
	struct stat status;
	bool has_map;
	size_t i;

	if (!stat(jvm->map_path, &status) && status.st_mtime + SLACK_SECONDS >= since)
		jit_map_read(&map, jvm->pid);
	has_map = map.read_to;
	for (i = 0; has_map && i < count; i++) {
		const char *name = jit_name(&map, jvm->nameless.at[i].address);

		if (name)
			rename_function(&objects->definer, jvm->nameless.at[i].function, name);
	}
	jit_map_free(&map);
	if (has_map && count) {
		jvm->nameless.count -= count;
		memmove(jvm->nameless.at, jvm->nameless.at + count,
			jvm->nameless.count * sizeof(*jvm->nameless.at));
	}
	return has_map;
}

static void ask(struct jvm *jvm)
{
	u64 now = monotonic_time();

	jvm->ask_at = now + min((now - jvm->found_at) / AGE_DIVISOR, LONGEST_INTERVAL);
	if (!jvm->nameless.count || jvm->cannot_answer)
		return;
	jvm->made_map = access(jvm->map_path, F_OK) != 0 && !jvm_writes_map_at_exit(jvm->pid);
	jvm->asked_at = time(NULL);
	jvm->nr_asked_for = jvm->nameless.count;
	jvm->jcmd = jcmd_start(jvm->pid);
}

/* Left there, the map would give wrong names to a later process with that pid. */
static void end_question(struct jvm *jvm)
{
	close(jvm->jcmd);
	jvm->jcmd = -1;
	if (jvm->made_map)
		unlink(jvm->map_path);
}

/* Code that was first seen since the question may lie where the map has older code. */
static void take_answer(struct jvm *jvm, struct code_objects *objects, u64 patience)
{
	if (jvm->jcmd < 0 || !jcmd_has_ended(jvm->jcmd, patience))
		return;
	jvm->cannot_answer = !take_names(jvm, objects, jvm->nr_asked_for, jvm->asked_at);
	end_question(jvm);
}

void jvm_maintain(struct jvm *jvm, struct code_objects *objects)
{
	take_answer(jvm, objects, 0);
	if (jvm->jcmd < 0 && monotonic_time() >= jvm->ask_at)
		ask(jvm);
}

void jvm_ask_last(struct jvm *jvm, struct code_objects *objects)
{
	take_answer(jvm, objects, LAST_PATIENCE);
	if (jvm->jcmd >= 0)
		return;
	ask(jvm);
	take_answer(jvm, objects, LAST_PATIENCE);
}

void jvm_finish(struct jvm *jvm, struct code_objects *objects)
{
	if (jvm->nameless.count)
		take_names(jvm, objects, jvm->nameless.count, jvm->born);
}

void jvm_free(struct jvm *jvm)
{
	if (!jvm)
		return;
	if (jvm->jcmd >= 0)
		end_question(jvm);
	if (jvm->folder >= 0)
		close(jvm->folder);
	vec_free(&jvm->nameless);
	free(jvm->map_path);
	free(jvm);
}
