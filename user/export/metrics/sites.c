// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * What each line of each program holds, over all its stacks, threads and running processes. No pid
 * is a label, so a series lasts for as long as the program runs.
 */
#include "analysis/frames.h"
#include "analysis/wrappers.h"
#include "export/metrics/internal.h"

#define SITE_PLACES 100
#define SMALLEST_SERIES (1 << 20)
/* The C library alone maps a few MiB. */
#define SMALL_MAPPINGS (16 << 20)
#define NO_LINE 0
#define NO_PROGRAM 0

enum kind { KIND_HEAP, KIND_POOL, KIND_MAPPED, KIND_KERNEL, KIND_RESIDENT, NR_KINDS };

struct holding_key {
	u32 program, line, kind;
};

struct tally {
	const struct metrics_settings *settings;
	const struct model *model;
	struct intern programs; /* their names */
	struct intern lines; /* their labels */
	struct map line_of_stack;
	struct map kernel_lines; /* a set */
	frame_list frames;
	struct intern keys; /* an id is an index in @bytes, plus one */
	VEC(u64) bytes;
};

/* As in a finding, a library's entry point has no line, and its object stands for the file. */
static char *labels_of_frame(const struct metrics_settings *settings, struct frame frame,
			     bool is_entry_point)
{
	autofree char *function = settings->frame_name(&frame), *place = NULL;
	char *colon;

	if (is_entry_point)
		frame.line = 0;
	place = settings->frame_place(&frame);
	colon = frame.line ? strrchr(place, ':') : NULL;
	if (colon)
		*colon = '\0';
	return LABELS("function", function, "file", place, "line", colon ? colon + 1 : "");
}

static u32 line_of(struct tally *tally, u32 stack)
{
	u32 line = map_get(&tally->line_of_stack, stack);
	autofree char *labels = NULL;
	struct naming naming;

	if (line || !stack)
		return line;
	list_frames(&tally->model->catalog, stack, &tally->frames);
	naming = name_site(&tally->frames);
	labels = labels_of_frame(tally->settings, tally->frames.at[naming.index],
				 naming.is_entry_point);
	line = intern(&tally->lines, labels, strlen(labels), NULL);
	map_set(&tally->line_of_stack, stack, line);
	if (is_kernel_frame(&tally->frames.at[naming.index]))
		map_set(&tally->kernel_lines, line, true);
	return line;
}

static void add(struct tally *tally, struct holding_key key, u64 bytes)
{
	*vec_reach(&tally->bytes, intern(&tally->keys, &key, sizeof(key), NULL) - 1) += bytes;
}

/* An allocator's mappings grow because the heap does, and the heap's sites name the better line. */
static bool is_shown_by_heap(const struct model *model, const struct site *site)
{
	return recording_has_heap(&model->recording) &&
	       model->catalog.stacks.at[site->key.stack].mapping_kind == MAPPED_BY_ALLOCATOR;
}

static void add_site(struct tally *tally, u32 program, const struct site *site, bool is_running)
{
	u64 amounts[NR_KINDS] = { [KIND_KERNEL] = site->kernel };
	enum kind kind;

	if (is_running) {
		amounts[site->key.pool ? KIND_POOL : KIND_HEAP] = site->live;
		amounts[KIND_MAPPED] = is_shown_by_heap(tally->model, site) ? 0 : site->mapped;
	}
	for (kind = 0; kind < NR_KINDS; kind++) {
		struct holding_key key = { .program = program, .kind = kind };

		if (!amounts[kind])
			continue;
		key.line = line_of(tally, site->key.stack);
		/* What a driver holds is its own, whichever programs it served. */
		if (map_get(&tally->kernel_lines, key.line))
			key.program = NO_PROGRAM;
		add(tally, key, amounts[kind]);
	}
}

static u32 most_faulting_line(struct tally *tally, const struct process *process)
{
	const struct model *model = tally->model;
	struct map faults = {}; /* by line */
	u32 most_faulting = NO_LINE;
	u64 most = 0;

	vec_for_each(index, &process->sites) {
		const struct site *site = &model->sites.at[*index];
		u32 line;
		u64 sum;

		if (!site->faults)
			continue;
		line = line_of(tally, site->key.stack);
		sum = map_get(&faults, line) + site->faults;
		map_set(&faults, line, sum);
		if (sum > most) {
			most = sum;
			most_faulting = line;
		}
	}
	map_free(&faults);
	if (most * bytes_a_fault_sample(&model->recording) < SMALLEST_SERIES)
		return NO_LINE;
	return most_faulting;
}

static u64 anonymous_bytes(const struct process *process)
{
	return process->rss.anonymous + process->rss.swap;
}

/*
 * Filling a region that was reserved earlier shows only in page faults. Their count also rises with
 * mere churn, so as in a finding they only name the line, and RSS gives the bytes.
 */
static void add_resident(struct tally *tally, u32 program, const struct process *process)
{
	struct holding_key key = { program, most_faulting_line(tally, process), KIND_RESIDENT };

	add(tally, key, anonymous_bytes(process));
}

/* Most processes of a machine are, and reading their sites would be most of the work. */
static bool is_small(const struct process *process)
{
	return max(anonymous_bytes(process), process->heap) < SMALLEST_SERIES &&
	       process->mapped < SMALL_MAPPINGS;
}

static void add_process(struct tally *tally, const struct process *process)
{
	bool is_running = has_live_space(process) && !is_small(process);
	u32 program;

	/* The kernel may hold much for a process that is small, or has ended. */
	if (!is_running && !tally->model->recording.kernel_sample_bytes)
		return;
	program = intern(&tally->programs, process->name, strlen(process->name), NULL);
	vec_for_each(index, &process->sites)
		add_site(tally, program, &tally->model->sites.at[*index], is_running);
	if (is_running)
		add_resident(tally, program, process);
}

static void offer(const struct tally *tally, const struct holding_key *key, u64 bytes,
		  struct ranking *ranking)
{
	static const char *const kind_names[NR_KINDS] = {
		[KIND_HEAP] = "heap",	  [KIND_POOL] = "pool",		[KIND_MAPPED] = "mapped",
		[KIND_KERNEL] = "kernel", [KIND_RESIDENT] = "resident",
	};
	const char *program = interned_or_empty(&tally->programs, key->program);
	const char *line = interned_or_empty(&tally->lines, key->line);
	autofree char *start = LABELS("kind", kind_names[key->kind], "program", program);
	autofree char *labels = format("%s%s", start, line);

	ranking_add(ranking, labels, bytes);
}

static void tally_free(struct tally *tally)
{
	intern_free(&tally->programs);
	intern_free(&tally->lines);
	map_free(&tally->line_of_stack);
	map_free(&tally->kernel_lines);
	vec_free(&tally->frames);
	intern_free(&tally->keys);
	vec_free(&tally->bytes);
}

void put_site_bytes(struct exposition *exposition, const struct metrics_settings *settings,
		    struct ranking *ranking)
{
	struct tally tally = { .settings = settings, .model = settings->model };
	size_t i;

	if (recording_has_heap(&settings->model->recording))
		mark_wrappers(settings->model);
	vec_for_each(process, &settings->model->processes)
		add_process(&tally, *process);
	for (i = 0; i < tally.bytes.count; i++)
		if (tally.bytes.at[i] >= SMALLEST_SERIES)
			offer(&tally, interned(&tally.keys, i + 1).data, tally.bytes.at[i],
			      ranking);
	tally_free(&tally);
	put_ranking(exposition, "site_bytes", "What one line holds in the processes of a program.",
		    ranking, SITE_PLACES);
}
