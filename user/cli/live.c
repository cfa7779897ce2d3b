// SPDX-License-Identifier: GPL-2.0-or-later
#include "cli/live.h"
#include "cli/source.h"
#include "proc/cgroup_targets.h"

#include <memtrace/sample.h>
#include <unistd.h>

#define DEFAULT_FREQUENCY 99
#define DEFAULT_FAULT_PERIOD 64

static int count_targets(const struct options *options)
{
	const bool given[] = { options->command, options->pids.count, options->cgroup,
			       options->unit };
	int count = 0;
	size_t i;

	for (i = 0; i < ARRAY_SIZE(given); i++)
		if (given[i])
			count++;
	return count;
}

/* The name of an option that was given and is about the heap, or NULL. */
static const char *heap_option(const struct options *options)
{
	if (options->sample_bytes != UNSET && !options->kernel)
		return "--sample-bytes";
	if (options->find_lost)
		return "--find-lost";
	if (options->idle != UNSET)
		return "--idle";
	if (options->max_overhead != UNSET)
		return "--max-overhead";
	return options->allocators.count ? "--allocator" : NULL;
}

static int check_combination(const struct options *options, bool heap)
{
	if (options->heap && options->no_heap)
		return fail("--heap and --no-heap contradict each other; give one");
	if (count_targets(options) > 1)
		return fail("give only one of -p, --cgroup, --unit and a command");
	if (!options->max_overhead)
		return fail(
			"--max-overhead must be above zero; for no probes at all, give --no-heap");
	if (options->user && !options->command)
		return fail("--user is for a command that fxtread runs; give one after \"--\"");
	if (options->find_lost && !count_targets(options))
		return fail(
			"--find-lost pauses processes, which a whole machine's recording never does; give -p, --cgroup, --unit or a command");
	if (options->find_lost && options->idle != UNSET)
		return fail(
			"--find-lost reads every page, which --idle would take for use; give only one");
	if (heap_option(options) && !heap)
		return fail(
			"%s is about the heap, which is not being recorded; give a target or --heap",
			heap_option(options));
	return 0;
}

static const char *why_not_the_module(void)
{
	if (access(MT_DEVICE, F_OK))
		return "the module is not loaded";
	return geteuid() ? "the module needs root" : "the module cannot be used (doctor says why)";
}

/* NULL for the default. Whoever names the device or steers its probes wants the module. */
static const char *engine_name(const struct options *options, bool steers_probes)
{
	if (options->engine || options->device || !options->command || steers_probes ||
	    module_is_usable())
		return options->engine;
	say("%s, so recording with --engine preload, which sees no page faults",
	    why_not_the_module());
	return "preload";
}

static int choose_engine(struct recorder_settings *settings, const struct options *options)
{
	bool steers_probes = options->no_heap || options->allocators.count || options->kernel ||
			     options->max_overhead != UNSET;
	const struct engine_ops *engine = engine_named(engine_name(options, steers_probes));

	if (!engine)
		return fail("--engine takes uprobe, inline or preload, not '%s'", options->engine);
	if (engine->needs_command && !options->command)
		return fail("the %s engine starts the program itself; give a command after \"--\"",
			    engine->name);
	if (engine->needs_target && !count_targets(options))
		return fail("the %s engine needs -p, --cgroup, --unit or a command", engine->name);
	if ((options->no_heap || options->max_overhead != UNSET) && !engine->uses_probes)
		return fail("--no-heap and --max-overhead need the uprobe engine");
	if (options->allocators.count && !engine->takes_pools)
		return fail("--allocator needs the uprobe or the inline engine");
	if (options->kernel && !engine->records_kernel)
		return fail(
			"--kernel needs the uprobe engine, which with --no-heap places no probes");
	settings->engine_ops = engine;
	return 0;
}

static int set_ring_size(struct engine_settings *engine, const struct options *options)
{
	if (options->ring_size == UNSET)
		return 0;
	if (options->ring_size < MT_MIN_RING_BYTES || options->ring_size > MT_MAX_RINGS_BYTES)
		return fail("--ring-size must be from 64K to 1G");
	/* It is rounded up to a power of two. */
	engine->ring_bytes = MT_MIN_RING_BYTES;
	while (engine->ring_bytes < options->ring_size)
		engine->ring_bytes *= 2;
	return 0;
}

static int set_rates(struct engine_settings *engine, const struct options *options)
{
	u64 frequency = given_or(options->frequency, DEFAULT_FREQUENCY);
	u64 sample_bytes = given_or(options->sample_bytes, 0);

	if (frequency > SECOND / MT_MIN_CPU_PERIOD)
		return fail("--frequency may be %llu at most", SECOND / MT_MIN_CPU_PERIOD);
	if (set_ring_size(engine, options))
		return -1;
	if (sample_bytes > MT_MAX_SAMPLE_BYTES)
		return fail("--sample-bytes may be 4G at most");
	/* Sampling every byte is not sampling. */
	engine->sample_bytes = sample_bytes == 1 || !engine->heap ? 0 : sample_bytes;
	engine->kernel_sample_bytes = sample_bytes ? max(sample_bytes, MT_MIN_KERNEL_SAMPLE_BYTES) :
						     0;
	engine->cpu_period = frequency ? SECOND / frequency : 0;
	engine->fault_period = given_or(options->fault_period, DEFAULT_FAULT_PERIOD);
	engine->max_overhead = (double)given_or(options->max_overhead, 0) / WHOLE;
	return 0;
}

static int find_cgroup(struct engine_settings *engine, const struct options *options)
{
	if (options->unit)
		engine->cgroup = cgroup_of_unit(options->unit);
	else if (options->cgroup)
		engine->cgroup = cgroup_of_path(options->cgroup);
	else
		return 0;
	return engine->cgroup ? 0 : -1;
}

int settings_from_options(struct recorder_settings *settings, const struct options *options)
{
	static struct debug_search search;
	struct engine_settings *engine = &settings->engine;

	settings->command_line = options->command_line;
	settings->duration = given_or(options->duration, 0);
	settings->idle_time = given_or(options->idle, 0);
	settings->finds_lost = options->find_lost;
	settings->search = &search;
	engine->device = options->device ?: MT_DEVICE;
	engine->command = options->command;
	engine->pids = options->pids;
	engine->user = options->user;
	engine->kernel = options->kernel;
	engine->heap = options->heap || (!options->no_heap && count_targets(options));
	if (check_combination(options, engine->heap) || choose_engine(settings, options) ||
	    set_rates(engine, options))
		return EXIT_USAGE;
	vec_for_each(text, &options->allocators)
		if (pools_parse(&engine->pools, *text))
			return EXIT_USAGE;
	if (find_cgroup(engine, options) || search_from_options(&search, options))
		return EXIT_FAILED;
	return EXIT_DONE;
}

/* A command falls back to the preload engine by itself. */
static bool inline_could_serve(const struct options *options)
{
	return !options->engine && !options->device && !options->command &&
	       count_targets(options) && !options->no_heap && !options->kernel &&
	       options->max_overhead == UNSET;
}

/* The first two words are the program and its command. */
static void suggest_inline(const struct options *options)
{
	bool needs_sudo = geteuid() ? yamas_obstacle(false) : getenv("SUDO_UID");
	autofree char *line = NULL;
	size_t size, i;
	FILE *out = must(open_memstream(&line, &size));

	for (i = 0; options->words[i]; i++) {
		autofree char *word = shell_word(options->words[i], "ARGUMENT");

		fprintf(out, " %s%s", word, i == 1 ? " --engine inline" : "");
	}
	fclose(out);
	say("without the module, run:%s%s", needs_sudo ? " sudo" : "", line);
}

int prepare_or_advise(struct recorder *recorder, const struct recorder_settings *settings,
		      const struct options *options, struct model *model)
{
	if (!recorder_prepare(recorder, settings, model))
		return 0;
	if (inline_could_serve(options) && !module_is_usable())
		suggest_inline(options);
	return -1;
}
