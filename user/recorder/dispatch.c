// SPDX-License-Identifier: GPL-2.0-or-later
#include "recorder/dispatch.h"
#include "proc/procfs.h"
#include "recorder/failures.h"
#include "recorder/own_share.h"

#include <linux/mman.h>
#include <memtrace/calls.h>

static struct dispatcher *dispatcher_of(struct consumer *consumer)
{
	return container_of(consumer, struct dispatcher, consumer);
}

mt_inline void put_to_output(struct dispatcher *dispatcher, const struct mt_event *event)
{
	if (likely(dispatcher->output) && unlikely(sink_put(dispatcher->output, event))) {
		dispatcher->output_failed = true;
		dispatcher->output = NULL;
	}
}

mt_inline void deliver(struct dispatcher *dispatcher, const struct mt_event *event)
{
	sink_put(&dispatcher->model->sink, event);
	put_to_output(dispatcher, event);
}

static int put(struct sink *sink, const struct mt_event *event)
{
	deliver(container_of(sink, struct dispatcher, consumer.sink), event);
	return 0;
}

/*
 * An event from outside its process's life: a sample from within the exec with
 * which it joins the recording, or a call from a thread that outlasts its exit record.
 */
mt_inline bool is_stray(struct dispatcher *dispatcher, const struct mt_event *event)
{
	if (likely(model_process(dispatcher->model, event->pid)))
		return false;
	return event->type == MT_CPU || event->type == MT_FAULT ||
	       dispatcher->capture->engine->writes_after_exit;
}

/* Give a stack to a free that the program should not have made. Returns whether it goes on. */
mt_out_of_line bool judge_unknown_free(struct dispatcher *dispatcher, struct mt_event *event,
				       u64 caller)
{
	struct stack_resolver *stacks = &dispatcher->capture->stacks;
	struct model *model = dispatcher->model;

	if (model->recording.sample_bytes || code_is_allocator(&stacks->maps, event->pid, caller))
		return false;
	if (!model_process(model, event->pid)->space->has_older_blocks ||
	    model_recently_freed(model, event))
		event->arg.stack = stacks_of_caller(stacks, event->pid, caller);
	return true;
}

/*
 * Who frees matters only if the free is wrong, so the trace keeps it only then.
 * A free with no caller is the first half of a realloc. Returns whether it goes on.
 */
static bool put_free_to_model(struct dispatcher *dispatcher, struct mt_event *event)
{
	u64 caller = event->arg.heap.caller;

	event->arg.heap.caller = 0;
	if (likely(model_put_known_free(dispatcher->model, event)))
		return true;
	if (caller && !judge_unknown_free(dispatcher, event, caller))
		return false;
	sink_put(&dispatcher->model->sink, event);
	return true;
}

/* In a whole-machine recording no process waits for its probes. */
static bool is_ahead_of_probes(const struct dispatcher *dispatcher, const struct mt_event *code)
{
	const struct code_objects *objects = &dispatcher->capture->stacks.maps.objects;
	u32 id = code->arg.code.object;

	return traces_machine(objects->engine->settings) && id &&
	       code->time < objects->by_identity.at[id]->probed_at;
}

/* Like a process that was there before the recording, it may have blocks that were not seen. */
static void attach_late(struct dispatcher *dispatcher, const struct process *process, u64 time)
{
	struct mt_event event = { MT_ATTACH, process->pid, process->pid, time };
	autofree char *name = NULL;

	if (process->has_older_blocks)
		return;
	/* The model frees the process's name as it takes the event. */
	name = must(strdup(process->name));
	event.arg.fork.parent = process->parent;
	event.text[MT_TEXT_NAME] = clipped(name);
	deliver(dispatcher, &event);
}

static void take_oom_kill(struct dispatcher *dispatcher, struct mt_event kill)
{
	kill.arg.oom.reader_bytes = own_share_of(kill.text[MT_TEXT_OOM_CGROUP]);
	kernel_memory_tell(&dispatcher->kernel);
	poller_look_at_kill(&dispatcher->poller, &kill);
	deliver(dispatcher, &kill);
}

static void take_exit(struct dispatcher *dispatcher, const struct process *process,
		      struct mt_event exit)
{
	struct mt_event kill;

	if (oom_watch_judge(&dispatcher->poller.oom_watch, process, &exit, &kill))
		take_oom_kill(dispatcher, kill);
	poller_check_exit(&dispatcher->poller, process, &exit);
	poller_forget(&dispatcher->poller, process);
	deliver(dispatcher, &exit);
}

/* The poller's last readings must come before an event that ends what they are about. */
mt_out_of_line void take_rare(struct dispatcher *dispatcher, const struct mt_event *event)
{
	const struct process *process = model_process(dispatcher->model, event->pid);

	if (changes_heap(event->type)) {
		if (process)
			heaps_change(&dispatcher->heaps, event, &dispatcher->poller.stream);
		return;
	}
	if (is_kernel_record(event->type)) {
		dispatcher->nr_events++;
		kernel_memory_take(&dispatcher->kernel, event);
		return;
	}
	if (event->type == MT_EXIT || event->type == MT_EXEC) {
		heaps_forget_process(&dispatcher->heaps, event->pid);
		kernel_memory_end_process(&dispatcher->kernel, event->pid);
	}
	if (event->type == MT_OOM) {
		take_oom_kill(dispatcher, *event);
		return;
	}
	if (process && event->type == MT_EXIT) {
		take_exit(dispatcher, process, *event);
		return;
	}
	if (process && event->type == MT_EXEC)
		poller_forget(&dispatcher->poller, process);
	if (process && event->type == MT_CODE && is_ahead_of_probes(dispatcher, event))
		attach_late(dispatcher, process, event->time);
	deliver(dispatcher, event);
}

mt_inline void count_event(struct dispatcher *dispatcher, const struct mt_event *event)
{
	dispatcher->nr_events++;
	poller_follow(&dispatcher->poller, model_process(dispatcher->model, event->pid));
}

mt_inline void take_heap_call(struct dispatcher *dispatcher, struct mt_event *event)
{
	if (is_stray(dispatcher, event))
		return;
	if (unlikely(mt_call_failed(&event->arg.heap))) {
		put_failed_allocation(&dispatcher->poller.stream, &dispatcher->capture->stacks,
				      event);
		return;
	}
	if (!heaps_follow(&dispatcher->heaps, event))
		return;
	if (event->type != MT_FREE)
		sink_put(&dispatcher->model->sink, event);
	else if (!put_free_to_model(dispatcher, event))
		return;
	put_to_output(dispatcher, event);
	count_event(dispatcher, event);
}

/* The default size is set at boot, and whoever reads the trace cannot know it. */
static void name_huge_page_size(struct mt_map_call *call)
{
	u64 bytes;

	if (!(call->flags & MAP_HUGETLB) || call->flags >> MAP_HUGE_SHIFT & MAP_HUGE_MASK)
		return;
	bytes = default_huge_page_bytes();
	if (bytes)
		call->flags |= (u64)__builtin_ctzll(bytes) << MAP_HUGE_SHIFT;
}

/* A mapping call, a sample or an annotation. */
mt_out_of_line void take_other_with_stack(struct dispatcher *dispatcher, struct mt_event *event)
{
	if (is_stray(dispatcher, event))
		return;
	if (event->type == MT_MMAP)
		name_huge_page_size(&event->arg.map);
	deliver(dispatcher, event);
	if (is_mapping_call(event->type) && event->arg.map.error)
		put_failed_mapping(&dispatcher->poller.stream, event);
	if (event->type == MT_CPU)
		dispatcher->nr_cpu_samples++;
	count_event(dispatcher, event);
}

static void take(struct consumer *consumer, struct mt_event *event)
{
	struct dispatcher *dispatcher = dispatcher_of(consumer);

	if (likely(is_heap_call(event->type)))
		take_heap_call(dispatcher, event);
	else if (has_stack(event->type))
		take_other_with_stack(dispatcher, event);
	else
		take_rare(dispatcher, event);
}

static void expect(struct consumer *consumer, const struct mt_event *events, size_t count)
{
	model_prefetch(dispatcher_of(consumer)->model, events, count);
}

/* A pause takes the place of the hold, and lasts through the look at the pages. */
static void exiting(struct consumer *consumer, const struct mt_event *hold, u64 held_until)
{
	struct dispatcher *dispatcher = dispatcher_of(consumer);
	const struct process *process = model_process(dispatcher->model, hold->pid);
	struct residency *residency = &dispatcher->poller.residency;

	if (!process)
		return;
	residency->pause = finder_copy_exiting(&dispatcher->finder, hold);
	if (residency->pause && pause_holds(residency->pause)) {
		held_until = monotonic_time() + MT_LONGEST_WAIT;
		pause_extend(residency->pause, held_until);
	}
	poller_look_at_held(&dispatcher->poller, process, held_until);
	pause_end(&residency->pause);
}

static void take_alarm(struct consumer *consumer)
{
	finder_search(&dispatcher_of(consumer)->finder);
}

void dispatcher_init(struct dispatcher *dispatcher, struct capture *capture, struct model *model)
{
	*dispatcher = (struct dispatcher){
		.consumer = { .sink.put = put,
			      .take = take,
			      .expect = expect,
			      .exiting = exiting,
			      .alarm = take_alarm },
		.capture = capture,
		.model = model,
	};
	dispatcher->poller.stream = (struct stream){
		.model = model,
		.sink = &dispatcher->consumer.sink,
		.objects = &capture->stacks.maps.objects,
		.now = &capture->now,
	};
	dispatcher->kernel.stream = &dispatcher->poller.stream;
	dispatcher->finder.stream = &dispatcher->poller.stream;
	dispatcher->finder.capture = capture;
	dispatcher->kernel.stacks = &capture->stacks;
}

void dispatcher_free(struct dispatcher *dispatcher)
{
	poller_free(&dispatcher->poller);
	kernel_memory_free(&dispatcher->kernel);
	heaps_free(&dispatcher->heaps);
	finder_free(&dispatcher->finder);
}
