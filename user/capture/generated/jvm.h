/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Names for a JVM's code. It writes its map only when asked or as it exits, so a function is
 * defined without a name, and renamed later.
 */
#ifndef CAPTURE_GENERATED_JVM_H
#define CAPTURE_GENERATED_JVM_H

#include "capture/objects.h"

#include <sys/types.h>

struct jvm {
	u32 pid;
	char *map_path;
	VEC(struct nameless {
		u64 address;
		u32 function;
	}) nameless; /* in order of first sight */
	u64 found_at, ask_at;
	pid_t jcmd; /* or 0 */
	size_t nr_asked_for; /* of @nameless, when that was started */
	bool had_map; /* before that */
	bool cannot_answer;
};

struct jvm *jvm_create(u32 pid);
/* Returns a new location in @object. */
u32 jvm_location(struct jvm *jvm, struct code_objects *objects, const struct code_object *object,
		 u64 address);
/* For about once a second. It never waits. With @may_ask, it may start a jcmd. */
void jvm_maintain(struct jvm *jvm, struct code_objects *objects, bool may_ask);
/* The last chance for names. It waits for one more jcmd, if @may_ask. */
void jvm_finish(struct jvm *jvm, struct code_objects *objects, bool may_ask);
void jvm_free(struct jvm *jvm);

#endif
