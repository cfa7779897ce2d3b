// SPDX-License-Identifier: GPL-2.0-or-later
/* CPU clock and page fault samples, from a perf counter of each kind on each CPU. */
#include "hooks/hooks.h"

#include <linux/perf_event.h>

/* A CPU that goes offline loses its counters for good. */
#define HOTPLUG_CHECK (HZ / 4)

static bool follows_breakpoint(u64 ip)
{
	bool follows;

	pagefault_disable();
	follows = arch_is_past_breakpoint(ip);
	pagefault_enable();
	return follows;
}

/* While the kernel handles a uprobe, the task's ip is not where its stack says. */
static void correct_for_uprobe(struct mt_cursor *at)
{
	const struct uprobe_task *utask = current->utask;
	u64 caller;

	if (!utask)
		return;
	caller = mt_real_return_address(at->sp - MT_CALL_BYTES, 0);
	if (utask->active_uprobe) {
		/* It is stepping through the copy of the probed instruction. */
		at->ip += utask->vaddr - utask->xol_vaddr;
	} else if (caller && offset_in_page(at->ip) <= ARCH_TRAP_ADVANCE) {
		/* It has just returned into the trampoline. */
		at->ip = caller;
		at->interrupted = false;
	} else if (follows_breakpoint(at->ip)) {
		/* It has just hit the breakpoint. */
		at->ip -= ARCH_TRAP_ADVANCE;
	}
}

static void sample(struct mt_tracer *tracer, enum mt_type type, u64 address, bool in_kernel)
{
	struct pt_regs *regs = task_pt_regs(current);
	struct mt_cursor cursor;
	struct mt_event event;

	if (!current->mm || current->flags & PF_EXITING || !mt_traces(&tracer->targets, current))
		return;
	mt_event_init(&event, type, tracer, current);
	event.arg.sample.address = address;
	/* During an exec, the registers are the old program's and the memory the new one's. */
	if (current->in_execve || !arch_can_walk(regs)) {
		mt_emit(tracer, &event, NULL, MT_LOSS_SAMPLE);
		return;
	}
	cursor = arch_cursor(regs);
	cursor.interrupted = !in_kernel || !arch_in_syscall(regs);
	if (cursor.interrupted && type == MT_CPU)
		correct_for_uprobe(&cursor);
	mt_emit(tracer, &event, &cursor, MT_LOSS_SAMPLE);
}

static void on_clock(struct perf_event *counter, struct perf_sample_data *data,
		     struct pt_regs *regs)
{
	sample(counter->overflow_handler_context, MT_CPU, 0, !user_mode(regs));
}

static void on_fault(struct perf_event *counter, struct perf_sample_data *data,
		     struct pt_regs *regs)
{
	/* The kernel faults too, and its addresses must not reach a trace. */
	if (data->addr < TASK_SIZE)
		sample(counter->overflow_handler_context, MT_FAULT, data->addr, !user_mode(regs));
}

static struct perf_event **counter_of(struct mt_tracer *tracer, unsigned int cpu,
				      enum mt_counter kind)
{
	return &per_cpu_ptr(tracer->cpus, cpu)->counters[kind];
}

static int create_counter(struct mt_tracer *tracer, unsigned int cpu, enum mt_counter kind)
{
	bool clock = kind == MT_CLOCK_COUNTER;
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(attr),
		.config = clock ? PERF_COUNT_SW_CPU_CLOCK : PERF_COUNT_SW_PAGE_FAULTS,
		.sample_period = clock ? tracer->setup.cpu_period : tracer->setup.fault_period,
		.exclude_idle = clock,
	};
	struct perf_event *counter;

	if (!attr.sample_period)
		return 0;
	counter = perf_event_create_kernel_counter(&attr, cpu, NULL, clock ? on_clock : on_fault,
						   tracer);
	if (IS_ERR(counter))
		return PTR_ERR(counter);
	*counter_of(tracer, cpu, kind) = counter;
	return 0;
}

static void release_counter(struct perf_event **counter)
{
	if (*counter)
		perf_event_release_kernel(*counter);
	*counter = NULL;
}

static int renew_counters(struct mt_tracer *tracer)
{
	unsigned int cpu, kind;
	int err;

	for_each_online_cpu(cpu) {
		for (kind = 0; kind < MT_NR_COUNTERS; kind++) {
			struct perf_event **counter = counter_of(tracer, cpu, kind);

			if (*counter && READ_ONCE((*counter)->attach_state) & PERF_ATTACH_CONTEXT)
				continue;
			release_counter(counter);
			err = create_counter(tracer, cpu, kind);
			/* The CPU may have gone since the loop saw it. */
			if (err && err != -ENODEV)
				return err;
		}
	}
	return 0;
}

static void check_counters(struct work_struct *work)
{
	struct mt_tracer *tracer = container_of(work, struct mt_tracer, counter_work.work);

	if (renew_counters(tracer))
		mt_count_loss(&tracer->rings, MT_LOSS_SAMPLE);
	schedule_delayed_work(&tracer->counter_work, HOTPLUG_CHECK);
}

static void release_counters(struct mt_tracer *tracer)
{
	unsigned int cpu, kind;

	for_each_possible_cpu(cpu)
		for (kind = 0; kind < MT_NR_COUNTERS; kind++)
			release_counter(counter_of(tracer, cpu, kind));
}

/* The counters belong to the work item from here until mt_sampling_stop(). */
int mt_sampling_start(struct mt_tracer *tracer)
{
	int err = renew_counters(tracer);

	if (err) {
		release_counters(tracer);
		return mt_hook_failed(tracer, "perf counter", err);
	}
	INIT_DELAYED_WORK(&tracer->counter_work, check_counters);
	schedule_delayed_work(&tracer->counter_work, HOTPLUG_CHECK);
	return 0;
}

void mt_sampling_stop(struct mt_tracer *tracer)
{
	cancel_delayed_work_sync(&tracer->counter_work);
	release_counters(tracer);
}
