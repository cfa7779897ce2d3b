// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The tables of a profile hold only what its samples use. An entry is written when it is first
 * needed, and its id is its position plus one.
 */
#include "export/pprof.h"
#include "analysis/frames.h"
#include "analysis/programs.h"
#include "base/labels.h"
#include "export/caveats.h"
#include "export/export.h"
#include "formats/protobuf.h"

/* Field numbers in pprof's profile.proto. Each enum is one message. */
enum {
	PROFILE_SAMPLE_TYPE = 1,
	PROFILE_SAMPLE = 2,
	PROFILE_MAPPING = 3,
	PROFILE_LOCATION = 4,
	PROFILE_FUNCTION = 5,
	PROFILE_STRING = 6,
	PROFILE_TIME = 9,
	PROFILE_DURATION = 10,
	PROFILE_PERIOD_TYPE = 11,
	PROFILE_PERIOD = 12,
	PROFILE_COMMENT = 13,
	PROFILE_DEFAULT_TYPE = 14,
};
enum { VALUE_TYPE = 1, VALUE_UNIT = 2 };
enum { SAMPLE_LOCATIONS = 1, SAMPLE_VALUES = 2, SAMPLE_LABEL = 3 };
enum { LABEL_KEY = 1, LABEL_STRING = 2, LABEL_NUMBER = 3 };
enum {
	MAPPING_ID = 1,
	MAPPING_START = 2,
	MAPPING_LIMIT = 3,
	MAPPING_OFFSET = 4,
	MAPPING_FILE = 5,
	MAPPING_BUILD_ID = 6,
	MAPPING_HAS_FUNCTIONS = 7,
	MAPPING_HAS_FILES = 8,
	MAPPING_HAS_LINES = 9,
	MAPPING_HAS_INLINES = 10,
};
enum { LOCATION_ID = 1, LOCATION_MAPPING = 2, LOCATION_ADDRESS = 3, LOCATION_LINE = 4 };
enum { LINE_FUNCTION = 1, LINE_NUMBER = 2 };
enum {
	FUNCTION_ID = 1,
	FUNCTION_NAME = 2,
	FUNCTION_SYMBOL = 3,
	FUNCTION_FILE = 4,
	FUNCTION_LINE = 5,
};

#define FLUSH_BYTES (64 << 10)

/* The markers' functions and locations are numbered as if they followed the catalog's. */
enum marker { NO_STACK_MARKER, CUT_STACK_MARKER };

/* From the catalog's ids to the profile's. */
struct numbering {
	VEC(u32) ids; /* 0 for what has not been written */
	u32 count;
};

/* What the trace knows of the locations in one object. */
struct symbol_coverage {
	bool has_lines; /* of any */
	bool lacks_names; /* of any */
};

struct pprof {
	const struct model *model;
	const struct catalog *catalog;
	struct output *output;
	pb_buffer out;
	struct intern strings;
	struct numbering mappings, functions, locations;
	struct symbol_coverage *coverage; /* by object */
};

static u32 known_id(const struct numbering *numbering, size_t index)
{
	return index < numbering->ids.count ? numbering->ids.at[index] : 0;
}

static u32 assign_id(struct numbering *numbering, size_t index)
{
	numbering->count++;
	*vec_reach(&numbering->ids, index) = numbering->count;
	return numbering->count;
}

/* A field holds a string's position in the table, which is written last. */
static void put_string(struct pprof *pprof, unsigned int field, const char *string)
{
	u32 id = intern(&pprof->strings, string, strlen(string), NULL);

	pb_number(&pprof->out, field, id - 1);
}

static void put_value_type(struct pprof *pprof, unsigned int field, struct measure_name type)
{
	size_t message = pb_begin(&pprof->out, field);

	put_string(pprof, VALUE_TYPE, type.name);
	put_string(pprof, VALUE_UNIT, type.unit);
	pb_end(&pprof->out, message);
}

/* Returns an array to free. */
static struct symbol_coverage *find_coverage(const struct catalog *catalog)
{
	struct symbol_coverage *coverage = zalloc(catalog->objects.count * sizeof(*coverage));
	size_t id;

	for (id = 1; id < catalog->locations.count; id++) {
		const struct location *location = &catalog->locations.at[id];
		const struct source_line *line = location_lines(catalog, location);

		if (line->line)
			coverage[location->object].has_lines = true;
		if (!is_real_name(catalog->functions.at[line->function].name))
			coverage[location->object].lacks_names = true;
	}
	return coverage;
}

/*
 * pprof looks a mapping's addresses up only if it has none of these flags, and then replaces all
 * of our names. With debug information we have done as well as it can, even if a stub lacks a name.
 */
static void put_coverage(pb_buffer *out, const struct symbol_coverage *coverage)
{
	pb_number(out, MAPPING_HAS_FUNCTIONS, coverage->has_lines || !coverage->lacks_names);
	pb_number(out, MAPPING_HAS_FILES, coverage->has_lines);
	pb_number(out, MAPPING_HAS_LINES, coverage->has_lines);
	pb_number(out, MAPPING_HAS_INLINES, coverage->has_lines);
}

static u32 put_mapping(struct pprof *pprof, u32 index)
{
	const struct object *object = &pprof->catalog->objects.at[index];
	u32 id = known_id(&pprof->mappings, index);
	autofree char *build_id = NULL;
	pb_buffer *out = &pprof->out;
	size_t message;

	if (id)
		return id;
	id = assign_id(&pprof->mappings, index);
	build_id = hex_string(object_build_id(object));
	message = pb_begin(out, PROFILE_MAPPING);
	pb_number(out, MAPPING_ID, id);
	pb_number(out, MAPPING_START, object->start);
	pb_number(out, MAPPING_LIMIT, object->start + (object->size ?: MT_SMALLEST_PAGE));
	pb_number(out, MAPPING_OFFSET, object->offset);
	put_string(pprof, MAPPING_FILE, index ? object->path : "[none]");
	put_string(pprof, MAPPING_BUILD_ID, build_id);
	put_coverage(out, &pprof->coverage[index]);
	pb_end(out, message);
	return id;
}

static u32 put_function(struct pprof *pprof, size_t index, const struct function *function)
{
	u32 id = known_id(&pprof->functions, index);
	size_t message;

	if (id)
		return id;
	id = assign_id(&pprof->functions, index);
	message = pb_begin(&pprof->out, PROFILE_FUNCTION);
	pb_number(&pprof->out, FUNCTION_ID, id);
	put_string(pprof, FUNCTION_NAME, function->name);
	put_string(pprof, FUNCTION_SYMBOL, function->symbol);
	put_string(pprof, FUNCTION_FILE, function->file);
	pb_number(&pprof->out, FUNCTION_LINE, function->line);
	pb_end(&pprof->out, message);
	return id;
}

static void put_line(pb_buffer *out, const struct source_line *line)
{
	size_t message = pb_begin(out, LOCATION_LINE);

	pb_number(out, LINE_FUNCTION, line->function);
	pb_number(out, LINE_NUMBER, line->line);
	pb_end(out, message);
}

/* @lines name the profile's functions, not the catalog's. */
static u32 put_new_location(struct pprof *pprof, size_t index, const struct location *location,
			    const struct source_line *lines)
{
	u32 id = assign_id(&pprof->locations, index);
	u32 mapping = put_mapping(pprof, location->object);
	size_t message = pb_begin(&pprof->out, PROFILE_LOCATION);
	u32 i;

	pb_number(&pprof->out, LOCATION_ID, id);
	pb_number(&pprof->out, LOCATION_MAPPING, mapping);
	pb_number(&pprof->out, LOCATION_ADDRESS, location->address);
	for (i = 0; i < location->nr_lines; i++)
		put_line(&pprof->out, &lines[i]);
	pb_end(&pprof->out, message);
	return id;
}

static u32 put_location(struct pprof *pprof, u32 index)
{
	const struct catalog *catalog = pprof->catalog;
	const struct location *location = &catalog->locations.at[index];
	struct source_line lines[MAX_INLINE_DEPTH];
	u32 id = known_id(&pprof->locations, index);
	u32 i;

	if (id)
		return id;
	for (i = 0; i < location->nr_lines; i++) {
		const struct source_line *line = &location_lines(catalog, location)[i];

		lines[i].function =
			put_function(pprof, line->function, &catalog->functions.at[line->function]);
		lines[i].line = line->line;
	}
	return put_new_location(pprof, index, location, lines);
}

static u32 put_marker(struct pprof *pprof, enum marker marker)
{
	struct function function = {
		.name = marker == CUT_STACK_MARKER ? CUT_STACK_NAME : NO_STACK_NAME,
		.symbol = "",
		.file = "",
	};
	struct location location = { .nr_lines = 1, .address = 1 + marker };
	size_t index = pprof->catalog->locations.count + marker;
	u32 id = known_id(&pprof->locations, index);
	struct source_line line = {};

	if (id)
		return id;
	line.function = put_function(pprof, pprof->catalog->functions.count + marker, &function);
	return put_new_location(pprof, index, &location, &line);
}

/* Fills in the ids of the stack's locations, and returns how many there are. */
static u32 put_stack(struct pprof *pprof, const struct stack *stack, u32 ids[MT_MAX_FRAMES + 1])
{
	u32 count = stack->nr_frames;
	u32 i;

	for (i = 0; i < count; i++)
		ids[i] = put_location(pprof, stack_frames(pprof->catalog, stack)[i]);
	if (count && !stack->cut)
		return count;
	ids[count] = put_marker(pprof, count ? CUT_STACK_MARKER : NO_STACK_MARKER);
	return count + 1;
}

static void put_string_label(struct pprof *pprof, const char *key, const char *string)
{
	size_t message = pb_begin(&pprof->out, SAMPLE_LABEL);

	put_string(pprof, LABEL_KEY, key);
	put_string(pprof, LABEL_STRING, string);
	pb_end(&pprof->out, message);
}

static void put_number_label(struct pprof *pprof, const char *key, u32 number)
{
	size_t message = pb_begin(&pprof->out, SAMPLE_LABEL);

	put_string(pprof, LABEL_KEY, key);
	pb_number(&pprof->out, LABEL_NUMBER, number);
	pb_end(&pprof->out, message);
}

/* The rank is text, because pprof drops a label whose number is 0. */
static void put_origin_labels(struct pprof *pprof, const struct origin *origin)
{
	if (origin->has_rank) {
		autofree char *rank = format("%u", origin->rank);

		put_string_label(pprof, "rank", rank);
	}
	if (*origin->host)
		put_string_label(pprof, "host", origin->host);
}

static void put_label_if_any(struct pprof *pprof, const char *key, struct mt_text label)
{
	autofree char *text = label.size ? text_dup(label) : NULL;

	if (text)
		put_string_label(pprof, key, text);
}

static void put_cgroup_labels(struct pprof *pprof, const char *cgroup)
{
	struct labels labels = cgroup_labels(cgroup);

	put_label_if_any(pprof, "cgroup", text_of(cgroup));
	put_label_if_any(pprof, "job", labels.job);
	put_label_if_any(pprof, "step", labels.step);
	put_label_if_any(pprof, "service", labels.service);
}

static void put_labels(struct pprof *pprof, const struct site *site)
{
	const struct process *process = site_process(pprof->model, site);
	bool is_main_thread = site->key.tid == process->pid;

	put_number_label(pprof, "pid", shown_pid(process));
	if (site->key.tid < FIRST_FOLDED_TID)
		put_number_label(pprof, "tid", is_main_thread ? shown_pid(process) : site->key.tid);
	put_origin_labels(pprof, &process->origin);
	put_string_label(pprof, "process", process->name);
	put_string_label(pprof, "thread", thread_name(process, site->key.tid));
	if (*process->user)
		put_string_label(pprof, "user", process->user);
	put_cgroup_labels(pprof, process->cgroup);
	if (site->key.pool)
		put_string_label(pprof, "type", pprof->catalog->pools.at[site->key.pool]);
}

static void put_location_ids(struct pprof *pprof, const u32 *ids, u32 count)
{
	size_t list = pb_begin(&pprof->out, SAMPLE_LOCATIONS);
	u32 i;

	for (i = 0; i < count; i++)
		pb_varint(&pprof->out, ids[i]);
	pb_end(&pprof->out, list);
}

static void put_values(struct pprof *pprof, const u64 *values)
{
	size_t list = pb_begin(&pprof->out, SAMPLE_VALUES);
	enum measure measure;

	for (measure = 0; measure < NR_MEASURES; measure++)
		if (is_measured(pprof->model, measure))
			pb_varint(&pprof->out, values[measure]);
	pb_end(&pprof->out, list);
}

static void put_sample(struct pprof *pprof, const struct site *site, const u64 *values)
{
	u32 ids[MT_MAX_FRAMES + 1];
	u32 count = put_stack(pprof, &pprof->catalog->stacks.at[site->key.stack], ids);
	size_t message = pb_begin(&pprof->out, PROFILE_SAMPLE);

	put_location_ids(pprof, ids, count);
	put_values(pprof, values);
	put_labels(pprof, site);
	pb_end(&pprof->out, message);
}

static void put_comments(struct pprof *pprof)
{
	caveat_list caveats = list_caveats(pprof->model);

	vec_for_each(caveat, &caveats)
		put_string(pprof, PROFILE_COMMENT, *caveat);
	free_caveats(&caveats);
}

static void put_header(struct pprof *pprof)
{
	const struct recording *recording = &pprof->model->recording;
	u32 program = main_program(pprof->model);
	enum measure measure;

	/* The table of strings must begin with the empty one. */
	intern(&pprof->strings, "", 0, NULL);
	for (measure = 0; measure < NR_MEASURES; measure++)
		if (is_measured(pprof->model, measure))
			put_value_type(pprof, PROFILE_SAMPLE_TYPE, measure_names[measure]);
	put_string(pprof, PROFILE_DEFAULT_TYPE, measure_names[default_measure(pprof->model)].name);
	put_value_type(pprof, PROFILE_PERIOD_TYPE, (struct measure_name){ "space", "bytes" });
	pb_number(&pprof->out, PROFILE_PERIOD, max(recording->sample_bytes, 1));
	pb_number(&pprof->out, PROFILE_TIME, recording->wall_time);
	pb_number(&pprof->out, PROFILE_DURATION, recording->ended - recording->started);
	put_comments(pprof);
	/* pprof takes the first mapping for the program, and applies a binary that it is given to that. */
	if (program)
		put_mapping(pprof, program);
}

/* A failure stays in output->failed. */
static void flush(struct pprof *pprof)
{
	output_write(pprof->output, pprof->out.at, pprof->out.count);
	pprof->out.count = 0;
}

static void flush_if_full(struct pprof *pprof)
{
	if (pprof->out.count >= FLUSH_BYTES)
		flush(pprof);
}

static void put_samples(struct pprof *pprof)
{
	struct rounding rounding;

	rounding_init(&rounding, pprof->model);
	vec_for_each(site, &pprof->model->sites) {
		u64 values[NR_MEASURES];

		if (measure_in_turn(&rounding, site, values))
			put_sample(pprof, site, values);
		flush_if_full(pprof);
	}
	rounding_free(&rounding);
}

static void put_string_table(struct pprof *pprof)
{
	u32 id;

	for (id = 1; id <= pprof->strings.entries.count; id++) {
		pb_bytes(&pprof->out, PROFILE_STRING, interned(&pprof->strings, id));
		flush_if_full(pprof);
	}
}

int pprof_write(const struct model *model, struct output *output)
{
	struct pprof pprof = { .model = model, .catalog = &model->catalog, .output = output };

	pprof.coverage = find_coverage(pprof.catalog);
	put_header(&pprof);
	put_samples(&pprof);
	put_string_table(&pprof);
	flush(&pprof);

	free(pprof.coverage);
	vec_free(&pprof.out);
	intern_free(&pprof.strings);
	vec_free(&pprof.mappings.ids);
	vec_free(&pprof.functions.ids);
	vec_free(&pprof.locations.ids);
	return output->failed ? -1 : 0;
}

static int end_pprof(struct export *export)
{
	return pprof_write(export->model, &export->output);
}

const struct export_format pprof_format = {
	.name = "pprof",
	.output_flags = OUTPUT_BINARY | OUTPUT_GZIP,
	.end = end_pprof,
};
