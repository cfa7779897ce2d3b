// SPDX-License-Identifier: GPL-2.0-or-later
/* Tables hold only what samples use, and each entry's id is its position plus one. */
#include "export/pprof.h"
#include "export/caveats.h"
#include "formats/protobuf.h"
#include "model/measures.h"

enum {
	PROFILE_SAMPLE_TYPE = 1,
	PROFILE_SAMPLE,
	PROFILE_MAPPING,
	PROFILE_LOCATION,
	PROFILE_FUNCTION,
	PROFILE_STRING,
	PROFILE_TIME = 9,
	PROFILE_DURATION,
	PROFILE_PERIOD_TYPE,
	PROFILE_PERIOD,
	PROFILE_COMMENT,
	PROFILE_DEFAULT_TYPE
};
enum { VALUE_TYPE = 1, VALUE_UNIT };
enum { SAMPLE_LOCATIONS = 1, SAMPLE_VALUES, SAMPLE_LABEL };
enum { LABEL_KEY = 1, LABEL_STRING, LABEL_NUMBER };
enum {
	MAPPING_ID = 1,
	MAPPING_START,
	MAPPING_LIMIT,
	MAPPING_OFFSET,
	MAPPING_FILE,
	MAPPING_BUILD_ID,
	MAPPING_HAS_FUNCTIONS,
	MAPPING_HAS_FILES,
	MAPPING_HAS_LINES,
	MAPPING_HAS_INLINES
};
enum { LOCATION_ID = 1, LOCATION_MAPPING, LOCATION_ADDRESS, LOCATION_LINE };
enum { LINE_FUNCTION = 1, LINE_NUMBER };
enum { FUNCTION_ID = 1, FUNCTION_NAME, FUNCTION_SYMBOL, FUNCTION_FILE, FUNCTION_LINE };

#define FLUSH_BYTES (64 << 10)

/* From the catalog's ids to the profile's. */
struct numbering {
	VEC(u32) ids;
	u32 count;
};

struct pprof {
	const struct model *model;
	const struct catalog *catalog;
	struct output *output;
	pb_buffer out;
	struct intern strings;
	struct numbering mappings, functions, locations;
};

/* Returns true if the id is new, and so has yet to be written. */
static bool number(struct numbering *numbering, size_t index, u32 *id)
{
	u32 *slot = vec_reach(&numbering->ids, index);
	bool fresh = !*slot;

	if (fresh)
		*slot = ++numbering->count;
	*id = *slot;
	return fresh;
}

static void put_string(struct pprof *pprof, unsigned int field, const char *string)
{
	pb_number(&pprof->out, field, intern(&pprof->strings, string, strlen(string), NULL) - 1);
}

static void put_value_type(struct pprof *pprof, unsigned int field, struct measure_name type)
{
	size_t message = pb_begin(&pprof->out, field);

	put_string(pprof, VALUE_TYPE, type.name);
	put_string(pprof, VALUE_UNIT, type.unit);
	pb_end(&pprof->out, message);
}

/* Strict readers want a build id on every mapping. Zeros match no file. */
static u32 put_mapping(struct pprof *pprof, u32 index)
{
	const struct object *object = &pprof->catalog->objects.at[index];
	autofree char *build_id = NULL;
	unsigned int field;
	size_t message;
	u32 id;

	if (!number(&pprof->mappings, index, &id))
		return id;
	build_id = object->build_id_size ?
			   hex_string((struct mt_text){ object->build_id, object->build_id_size }) :
			   format("%040x", id);
	message = pb_begin(&pprof->out, PROFILE_MAPPING);
	pb_number(&pprof->out, MAPPING_ID, id);
	pb_number(&pprof->out, MAPPING_START, object->start);
	pb_number(&pprof->out, MAPPING_LIMIT, object->start + (object->size ?: PAGE_BYTES));
	pb_number(&pprof->out, MAPPING_OFFSET, object->offset);
	put_string(pprof, MAPPING_FILE, index ? object->path : "[none]");
	put_string(pprof, MAPPING_BUILD_ID, build_id);
	for (field = MAPPING_HAS_FUNCTIONS; field <= MAPPING_HAS_INLINES; field++)
		pb_number(&pprof->out, field, 1);
	pb_end(&pprof->out, message);
	return id;
}

static u32 put_function(struct pprof *pprof, size_t index, const struct function *function)
{
	size_t message;
	u32 id;

	if (!number(&pprof->functions, index, &id))
		return id;
	message = pb_begin(&pprof->out, PROFILE_FUNCTION);
	pb_number(&pprof->out, FUNCTION_ID, id);
	put_string(pprof, FUNCTION_NAME, function->name);
	put_string(pprof, FUNCTION_SYMBOL, function->symbol);
	put_string(pprof, FUNCTION_FILE, function->file);
	pb_number(&pprof->out, FUNCTION_LINE, function->line);
	pb_end(&pprof->out, message);
	return id;
}

/* @lines name the profile's functions. */
static void write_location(struct pprof *pprof, u32 id, const struct location *location,
			   const struct source_line *lines)
{
	u32 i, mapping = put_mapping(pprof, location->object);
	size_t line, message = pb_begin(&pprof->out, PROFILE_LOCATION);

	pb_number(&pprof->out, LOCATION_ID, id);
	pb_number(&pprof->out, LOCATION_MAPPING, mapping);
	pb_number(&pprof->out, LOCATION_ADDRESS, location->address);
	for (i = 0; i < location->nr_lines; i++) {
		line = pb_begin(&pprof->out, LOCATION_LINE);
		pb_number(&pprof->out, LINE_FUNCTION, lines[i].function);
		pb_number(&pprof->out, LINE_NUMBER, lines[i].line);
		pb_end(&pprof->out, line);
	}
	pb_end(&pprof->out, message);
}

static u32 put_location(struct pprof *pprof, u32 index)
{
	const struct catalog *catalog = pprof->catalog;
	const struct location *location = &catalog->locations.at[index];
	struct source_line lines[MAX_INLINE_DEPTH];
	u32 i, id;

	if (!number(&pprof->locations, index, &id))
		return id;
	for (i = 0; i < location->nr_lines; i++) {
		lines[i] = location_lines(catalog, location)[i];
		lines[i].function = put_function(pprof, lines[i].function,
						 &catalog->functions.at[lines[i].function]);
	}
	write_location(pprof, id, location, lines);
	return id;
}

/* The frame that stands for a missing stack or for its missing end. */
static u32 put_marker(struct pprof *pprof, bool cut)
{
	struct function function = { cut ? CUT_STACK_NAME : NO_STACK_NAME, "", "", 0 };
	struct location location = { .nr_lines = 1, .address = 1 + cut };
	struct source_line line = {};
	u32 id;

	if (!number(&pprof->locations, pprof->catalog->locations.count + cut, &id))
		return id;
	line.function = put_function(pprof, pprof->catalog->functions.count + cut, &function);
	write_location(pprof, id, &location, &line);
	return id;
}

static void put_label(struct pprof *pprof, const char *key, const char *string, u32 number)
{
	size_t message = pb_begin(&pprof->out, SAMPLE_LABEL);

	put_string(pprof, LABEL_KEY, key);
	if (string)
		put_string(pprof, LABEL_STRING, string);
	else
		pb_number(&pprof->out, LABEL_NUMBER, number);
	pb_end(&pprof->out, message);
}

static void put_labels(struct pprof *pprof, const struct site *site)
{
	const struct process *process = site_process(pprof->model, site);

	put_label(pprof, "pid", NULL, process->pid);
	put_label(pprof, "tid", NULL, site->key.tid);
	put_label(pprof, "process", process->name, 0);
	put_label(pprof, "thread", thread_name(process, site->key.tid), 0);
	if (*process->user)
		put_label(pprof, "user", process->user, 0);
	if (*process->cgroup)
		put_label(pprof, "cgroup", process->cgroup, 0);
	if (site->key.pool)
		put_label(pprof, "type", pprof->catalog->pools.at[site->key.pool], 0);
}

static void put_sample(struct pprof *pprof, const struct site *site, const u64 *values)
{
	const struct stack *stack = &pprof->catalog->stacks.at[site->key.stack];
	u32 i, count, ids[MT_MAX_FRAMES + 1];
	size_t message, list;

	for (count = 0; count < stack->nr_frames; count++)
		ids[count] = put_location(pprof, stack_frames(pprof->catalog, stack)[count]);
	if (!count || stack->cut)
		ids[count++] = put_marker(pprof, stack->nr_frames);

	message = pb_begin(&pprof->out, PROFILE_SAMPLE);
	list = pb_begin(&pprof->out, SAMPLE_LOCATIONS);
	for (i = 0; i < count; i++)
		pb_varint(&pprof->out, ids[i]);
	pb_end(&pprof->out, list);
	list = pb_begin(&pprof->out, SAMPLE_VALUES);
	for (i = 0; i < NR_MEASURES; i++)
		if (is_measured(pprof->model, i))
			pb_varint(&pprof->out, values[i]);
	pb_end(&pprof->out, list);
	put_labels(pprof, site);
	pb_end(&pprof->out, message);
}

static void put_header(struct pprof *pprof)
{
	const struct recording *recording = &pprof->model->recording;
	caveat_list caveats = list_caveats(pprof->model);
	enum measure measure;

	intern(&pprof->strings, "", 0, NULL);
	for (measure = 0; measure < NR_MEASURES; measure++)
		if (is_measured(pprof->model, measure))
			put_value_type(pprof, PROFILE_SAMPLE_TYPE, measure_names[measure]);
	put_string(pprof, PROFILE_DEFAULT_TYPE, measure_names[default_measure(pprof->model)].name);
	put_value_type(pprof, PROFILE_PERIOD_TYPE, (struct measure_name){ "space", "bytes" });
	pb_number(&pprof->out, PROFILE_PERIOD, recording->sample_bytes ?: 1);
	pb_number(&pprof->out, PROFILE_TIME, recording->wall_time);
	pb_number(&pprof->out, PROFILE_DURATION, recording->ended - recording->started);
	vec_for_each(caveat, &caveats)
		put_string(pprof, PROFILE_COMMENT, *caveat);
	free_caveats(&caveats);
	/* pprof takes the first mapping for the program, and a program maps itself first. */
	if (pprof->catalog->objects.count > 1)
		put_mapping(pprof, 1);
}

static void flush_from(struct pprof *pprof, size_t size)
{
	if (pprof->out.count < size)
		return;
	output_write(pprof->output, pprof->out.at, pprof->out.count);
	pprof->out.count = 0;
}

int pprof_write(const struct model *model, struct output *output)
{
	struct pprof pprof = { .model = model, .catalog = &model->catalog, .output = output };
	u64 values[NR_MEASURES];
	u32 id;

	put_header(&pprof);
	vec_for_each(site, &model->sites) {
		if (measure_site(model, site, values))
			put_sample(&pprof, site, values);
		flush_from(&pprof, FLUSH_BYTES);
	}
	for (id = 1; id <= pprof.strings.entries.count; id++) {
		pb_bytes(&pprof.out, PROFILE_STRING, interned(&pprof.strings, id));
		flush_from(&pprof, FLUSH_BYTES);
	}
	flush_from(&pprof, 0);

	vec_free(&pprof.out);
	intern_free(&pprof.strings);
	vec_free(&pprof.mappings.ids);
	vec_free(&pprof.functions.ids);
	vec_free(&pprof.locations.ids);
	return -output->failed;
}
