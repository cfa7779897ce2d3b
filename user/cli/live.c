// SPDX-License-Identifier: GPL-2.0-or-later
#include "cli/live.h"
#include "cli/load.h"
#include "proc/cgroups.h"

#include <memtrace/sample.h>

#define DEFAULT_FREQUENCY 99
#define DEFAULT_FAULT_PERIOD 64

static int count_targets(const struct options *options)
{
	return !!options->command + !!options->pids.count + !!options->cgroup + !!options->unit;
}

static int check_combination(const struct options *options, bool heap)
{
	const char *needs_heap = options->sample_bytes != UNSET ? "--sample-bytes" :
				 options->idle != UNSET		? "--idle" :
				 options->max_overhead != UNSET ? "--max-overhead" :
				 options->allocators.count	? "--allocator" :
								  NULL;

	if (options->heap && options->no_heap)
		return fail("--heap and --no-heap contradict each other; give one");
	if (count_targets(options) > 1)
		return fail("give only one of -p, --cgroup, --unit and a command");
	if (!options->max_overhead)
		return fail(
			"--max-overhead must be above zero; for no probes at all, give --no-heap");
	if (options->user && !options->command)
		return fail("--user is for a command that fxtread runs; give one after \"--\"");
	if (needs_heap && !heap)
		return fail(
			"%s is about the heap, which is not being recorded; give a target or --heap",
			needs_heap);
	return 0;
}

static int choose_engine(struct capture_options *capture, const struct options *options)
{
	capture->preload = options->engine && !strcmp(options->engine, "preload");
	if (options->engine && !capture->preload && strcmp(options->engine, "uprobe") != 0)
		return fail("--engine takes uprobe or preload, not '%s'", options->engine);
	if (capture->preload && !options->command)
		return fail(
			"the preload engine starts the program itself; give a command after \"--\"");
	if (capture->preload &&
	    (options->no_heap || options->allocators.count || options->max_overhead != UNSET))
		return fail("--no-heap, --allocator and --max-overhead need the uprobe engine");
	return 0;
}

static int set_rates(struct capture_options *capture, const struct options *options)
{
	u64 frequency = given_or(options->frequency, DEFAULT_FREQUENCY);
	u64 ring = given_or(options->ring_size, 0);

	if (frequency > SECOND / MT_MIN_CPU_PERIOD)
		return fail("--frequency may be %llu at most", SECOND / MT_MIN_CPU_PERIOD);
	if (options->ring_size != UNSET && (ring < MT_MIN_RING_BYTES || ring > MT_MAX_RINGS_BYTES))
		return fail("--ring-size must be from 64K to 1G");
	capture->sample_bytes = given_or(options->sample_bytes, 0);
	if (capture->sample_bytes > MT_MAX_SAMPLE_BYTES)
		return fail("--sample-bytes may be 4G at most");
	if (capture->sample_bytes == 1)
		capture->sample_bytes = 0;
	capture->ring_bytes = ring ? 2ULL << (63 - __builtin_clzll(ring - 1)) : 0;
	capture->cpu_period = frequency ? SECOND / frequency : 0;
	capture->fault_period = given_or(options->fault_period, DEFAULT_FAULT_PERIOD);
	capture->duration = given_or(options->duration, 0);
	capture->max_overhead = (double)given_or(options->max_overhead, 0) / WHOLE;
	capture->idle_time = given_or(options->idle, 0);
	return 0;
}

int capture_from_options(struct capture_options *capture, const struct options *options)
{
	static struct debug_search search;

	capture->device = options->device ?: MT_DEVICE;
	capture->command = options->command;
	capture->command_line = options->command_line;
	capture->user = options->user;
	capture->heap = options->heap || (!options->no_heap && count_targets(options));
	capture->pids = options->pids;
	capture->search = &search;
	if (check_combination(options, capture->heap) || choose_engine(capture, options) ||
	    set_rates(capture, options))
		return EXIT_USAGE;
	vec_for_each(text, &options->allocators)
		if (pools_parse(&capture->pools, *text))
			return EXIT_USAGE;
	if (options->cgroup || options->unit) {
		capture->cgroup = options->unit ? cgroup_of_unit(options->unit) :
						  cgroup_of_path(options->cgroup);
		if (!capture->cgroup)
			return EXIT_FAILED;
	}
	return search_from_options(&search, options) ? EXIT_FAILED : EXIT_DONE;
}
