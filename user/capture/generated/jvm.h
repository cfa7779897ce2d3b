/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Names for a JVM's code. It writes its map only when asked or as it exits, so a function is
 * defined without a name, and renamed later.
 */
#ifndef CAPTURE_GENERATED_JVM_H
#define CAPTURE_GENERATED_JVM_H

#include "capture/objects.h"

#include <time.h>

struct jvm {
	u32 pid;
	int folder; /* its /tmp, which this keeps within reach after its exit; or -1 */
	char *map_path;
	time_t born; /* an older map is that of another process with its pid */
	VEC(struct nameless {
		u64 address;
		u32 function;
	}) nameless; /* in order of first sight */
	u64 found_at, ask_at;
	int jcmd; /* or -1 */
	size_t nr_asked_for; /* of @nameless, when that was started */
	time_t asked_at;
	bool made_map; /* there was none before, and none is due at the exit */
	bool cannot_answer;
};

/* @library is its libjvm. */
struct jvm *jvm_create(u32 pid, const struct binary *library);
/* Returns a new location in @object. */
u32 jvm_location(struct jvm *jvm, struct code_objects *objects, const struct code_object *object,
		 u64 address);
/* These two may start a jcmd. The first is for about once a second, and never waits. */
void jvm_maintain(struct jvm *jvm, struct code_objects *objects);
void jvm_ask_last(struct jvm *jvm, struct code_objects *objects);
/* Take the remaining names from whatever map there is. */
void jvm_finish(struct jvm *jvm, struct code_objects *objects);
void jvm_free(struct jvm *jvm);

#endif
