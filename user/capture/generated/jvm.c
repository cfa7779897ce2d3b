// SPDX-License-Identifier: GPL-2.0-or-later
#include "capture/generated/jvm.h"
#include "capture/generated/jcmd.h"
#include "capture/generated/jit.h"
#include "capture/generated/names.h"

#include <unistd.h>

/* Each jcmd is a JVM to start, so they get rarer as a recording goes on. */
#define AGE_DIVISOR 4
#define LONGEST_INTERVAL (60 * SECOND)
#define LAST_PATIENCE (5 * SECOND)

struct jvm *jvm_create(u32 pid)
{
	struct jvm *jvm = zalloc(sizeof(*jvm));

	jvm->pid = pid;
	jvm->map_path = jit_map_path(pid);
	jvm->found_at = monotonic_time();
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

/* For the first @count of the nameless. Returns false if there is no map, and then they all stay. */
static bool take_names(struct jvm *jvm, struct code_objects *objects, size_t count)
{
	struct jit_map map = { .path = must(strdup(jvm->map_path)) };
	bool has_map;
	size_t i;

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
	jvm->had_map = !access(jvm->map_path, F_OK);
	jvm->nr_asked_for = jvm->nameless.count;
	jvm->jcmd = jcmd_start(jvm->pid);
}

/* Code that was first seen since the question may lie where the map has older code. */
static void take_answer(struct jvm *jvm, struct code_objects *objects, u64 patience)
{
	if (!jvm->jcmd || !jcmd_has_ended(jvm->jcmd, patience))
		return;
	jvm->jcmd = 0;
	jvm->cannot_answer = !take_names(jvm, objects, jvm->nr_asked_for);
	/* Left there, it would give wrong names to a later process with that pid. */
	if (!jvm->had_map)
		unlink(jvm->map_path);
}

void jvm_maintain(struct jvm *jvm, struct code_objects *objects, bool may_ask)
{
	take_answer(jvm, objects, 0);
	if (may_ask && !jvm->jcmd && monotonic_time() >= jvm->ask_at)
		ask(jvm);
}

void jvm_finish(struct jvm *jvm, struct code_objects *objects, bool may_ask)
{
	take_answer(jvm, objects, may_ask ? LAST_PATIENCE : 0);
	if (may_ask && !jvm->jcmd) {
		ask(jvm);
		take_answer(jvm, objects, LAST_PATIENCE);
	}
	if (jvm->nameless.count)
		take_names(jvm, objects, jvm->nameless.count);
}

void jvm_free(struct jvm *jvm)
{
	if (!jvm)
		return;
	vec_free(&jvm->nameless);
	free(jvm->map_path);
	free(jvm);
}
