// SPDX-License-Identifier: GPL-2.0-or-later
/* The memory of one recording. */
#include "hooks/hooks.h"

#include <linux/percpu.h>
#include <linux/vmalloc.h>

struct mt_tracer *mt_tracer_create(void)
{
	struct mt_tracer *tracer = kvzalloc(sizeof(*tracer), GFP_KERNEL);

	if (!tracer)
		return NULL;
	kref_init(&tracer->ref);
	tracer->loading_until = jiffies;
	tracer->scanning_until = jiffies;
	mt_rings_init(&tracer->rings);
	mt_threads_init(&tracer->threads);
	mt_targets_init(&tracer->targets);
	INIT_LIST_HEAD(&tracer->batches);
	spin_lock_init(&tracer->holds_lock);
	INIT_LIST_HEAD(&tracer->spare_holds);
	return tracer;
}

void mt_tracer_configure(struct mt_tracer *tracer, const struct mt_setup *setup)
{
	tracer->setup = *setup;
	tracer->targets.whole_machine = setup->flags & MT_SETUP_MACHINE;
}

/* What a failure leaves behind, free_tracer() takes. */
int mt_tracer_allocate(struct mt_tracer *tracer)
{
	const struct mt_targets *targets = &tracer->targets;
	int err;

	tracer->cpus = alloc_percpu(struct mt_cpu);
	if (!tracer->cpus)
		return -ENOMEM;
	if (tracer->setup.sample_bytes) {
		tracer->sampled = mt_sampled_create();
		if (!tracer->sampled)
			return -ENOMEM;
	}
	/* A whole machine must never wait for one reader. */
	err = mt_rings_allocate(&tracer->rings, &tracer->setup,
				targets->whole_machine ? targets->reader : NULL);
	if (err)
		return err;
	err = mt_objects_init(&tracer->objects, &tracer->rings);
	if (err)
		return err;
	return mt_walker_init(&tracer->walker, &tracer->objects, tracer->rings.count);
}

static void free_tracer(struct kref *ref)
{
	struct mt_tracer *tracer = container_of(ref, struct mt_tracer, ref);

	mt_threads_free(&tracer->threads);
	mt_walker_free(&tracer->walker);
	mt_objects_free(&tracer->objects);
	mt_rings_free(&tracer->rings);
	mt_sampled_free(tracer->sampled);
	free_percpu(tracer->cpus);
	mt_targets_free(&tracer->targets);
	kvfree(tracer);
}

void mt_tracer_put(struct mt_tracer *tracer)
{
	kref_put(&tracer->ref, free_tracer);
}

int mt_hook_failed(struct mt_tracer *tracer, const char *hook, int err)
{
	strscpy(tracer->failure.hook, hook, sizeof(tracer->failure.hook));
	return err;
}
