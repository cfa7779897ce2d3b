// SPDX-License-Identifier: GPL-2.0-or-later
/* The definitions that a trace gets for the stacks of the rings. */
#include "capture/stacks.h"
#include "base/text.h"
#include "unit.h"

#include <dlfcn.h>

enum { WRAPPER = 1, CALLER };

/* A resolver that knows of a call to reallocarray(), and the sink for its definitions. */
struct rig {
	struct sink sink;
	struct stack_resolver resolver;
	struct code_object libc;
	u64 now;
	u32 with_allocator; /* the id of the stack that named it */
};

static int take_definition(struct sink *sink, const struct mt_event *event)
{
	struct rig *rig = container_of(sink, struct rig, sink);

	if (texts_equal(event->text[MT_TEXT_STACK_ALLOCATOR], clipped("reallocarray")))
		rig->with_allocator = event->arg.frames.id;
	return 0;
}

static void set_up(struct rig *rig)
{
	struct code_maps *maps = &rig->resolver.maps;
	void *libc = dlopen("libc.so.6", RTLD_LAZY);
	struct elf_file file;
	Dl_info found;

	expect_that(dladdr(dlsym(libc, "reallocarray"), &found), "libc has no reallocarray()");
	expect_that(elf_file_open(&file, found.dli_fname), "cannot open %s", found.dli_fname);
	rig->libc.binary = binary_create(found.dli_fname, file);
	callees_add_location(&maps->callees, WRAPPER, &rig->libc,
			     (char *)found.dli_saddr - (char *)found.dli_fbase);
	*vec_reach(&maps->traits, WRAPPER) = IN_WRAPPER;
	maps->objects.definer = (struct definer){ .sink = &rig->sink, .now = &rig->now };
	dlclose(libc);
}

static u32 resolve(struct rig *rig, struct located_stack stack, enum stack_use use)
{
	size_t size = offsetof(struct located_stack, locations) + stack.depth * sizeof(u32);
	u32 known = intern(&rig->resolver.known, &stack, size, NULL);

	vec_reach(&rig->resolver.ids, known);
	return stacks_resolve_slowly(&rig->resolver, known, use);
}

TEST_EACH(a_call_names_its_allocator_whether_or_not_a_sample_came_first, 2)
{
	const struct located_stack sampled = { .depth = 1, .locations = { CALLER } };
	const struct located_stack called = { .depth = 2, .locations = { WRAPPER, CALLER } };
	struct rig rig = { .sink.put = take_definition };
	u32 id;

	set_up(&rig);
	if (run)
		resolve(&rig, sampled, FOR_SAMPLE);
	id = resolve(&rig, called, FOR_CALL);
	expect_equal(id, rig.with_allocator);
	stacks_free(&rig.resolver);
	binary_free(rig.libc.binary);
}
