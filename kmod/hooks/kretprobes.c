// SPDX-License-Identifier: GPL-2.0-or-later
/* Registering kretprobes, and getting from their handlers to the tracer. */
#include "hooks/hooks.h"

int mt_kretprobe_register(struct mt_tracer *tracer, enum mt_kretprobe_id id,
			  const struct mt_kretprobe_spec *spec, int max_active)
{
	struct mt_kretprobe *kretprobe = &tracer->kretprobes[id];
	int err;

	kretprobe->probe = (struct kretprobe){
		.kp.symbol_name = spec->symbol,
		.entry_handler = spec->on_entry,
		.handler = spec->on_return,
		.data_size = sizeof(struct mt_kretprobe_call),
		.maxactive = max_active,
	};
	kretprobe->tracer = tracer;
	err = compat_register_kretprobe(&kretprobe->probe);
	if (err)
		kretprobe->tracer = NULL;
	return err;
}

/* All at once, since each call waits for a grace period. */
void mt_kretprobes_stop(struct mt_tracer *tracer)
{
	struct kretprobe *probes[MT_NR_KRETPROBES];
	unsigned int id, count = 0;

	for (id = 0; id < MT_NR_KRETPROBES; id++)
		if (tracer->kretprobes[id].tracer)
			probes[count++] = &tracer->kretprobes[id].probe;
	unregister_kretprobes(probes, count);
}

void mt_kretprobes_add_misses(const struct mt_tracer *tracer, u64 *lost)
{
	unsigned int id;

	for (id = 0; id < MT_NR_KRETPROBES; id++) {
		const struct kretprobe *probe = &tracer->kretprobes[id].probe;
		enum mt_loss loss = id < MT_NR_SYSCALLS ? MT_LOSS_MAPPING : MT_LOSS_OTHER;

		lost[loss] += READ_ONCE(probe->nmissed) + compat_kprobe_misses(&probe->kp);
	}
}

struct mt_kretprobe_call *mt_kretprobe_enter(struct kretprobe_instance *instance)
{
	struct mt_kretprobe_call *call = mt_kretprobe_call(instance);
	struct kretprobe *probe = get_kretprobe(instance);

	if (!probe)
		return NULL;
	call->tracer = container_of(probe, struct mt_kretprobe, probe)->tracer;
	return call;
}

struct mt_kretprobe_call *mt_kretprobe_enter_traced(struct kretprobe_instance *instance)
{
	struct mt_kretprobe_call *call = mt_kretprobe_enter(instance);

	return call && mt_traces(&call->tracer->targets, current) ? call : NULL;
}
