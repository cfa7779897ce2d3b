// SPDX-License-Identifier: GPL-2.0-or-later
/* usage: write-seeds TARGET FOLDER. A target that is not named here starts from nothing. */
#include "export/totals.h"
#include "formats/memtrack.h"
#include "model/checkpoint.h"
#include "unit/fxt_vectors.h"
#include "unit/scribbler.h"

#include <err.h>

static const char *folder;

static void write_seed(const void *data, size_t size)
{
	static int count;
	autofree char *path = format("%s/seed-%d", folder, ++count);
	FILE *file = fopen(path, "w");

	if (!file || fwrite(data, 1, size, file) != size || fclose(file))
		err(1, "cannot write %s", path);
}

static void write_words(word_list *words)
{
	write_seed(words->at, words->count * sizeof(u64));
	vec_free(words);
}

/* No checksums, and no names that the reader would only pass over. */
static void write_bare_sample(size_t nr_events, u64 sample_bytes)
{
	word_list words = bare_preamble();
	struct mt_event start = sample_events[0];

	start.arg.trace.sample_bytes = sample_bytes;
	add_event(&words, &start);
	for (size_t i = 1; i < nr_events; i++)
		add_event(&words, &sample_events[i]);
	write_words(&words);
}

static void write_traces(void)
{
	static const unsigned int compressions[] = { 0, OUTPUT_ZSTD, OUTPUT_GZIP };

	for (size_t i = 0; i < ARRAY_SIZE(compressions); i++) {
		byte_list trace = sample_trace(compressions[i], NULL);

		write_seed(trace.at, trace.count);
		vec_free(&trace);
	}
	for (size_t count = 1; count <= nr_sample_events; count++)
		write_bare_sample(count, 0);
	write_bare_sample(nr_sample_events, 4096);
}

/* Two recordings of the same events, a nanosecond apart. */
static void write_job(void)
{
	word_list words = {};

	for (u64 delay = 0; delay < 2; delay++) {
		word_list preamble = bare_preamble();
		struct mt_event start = sample_events[0];

		start.arg.trace.wall_time += delay;
		add_words(&words, preamble.at, preamble.count);
		add_event(&words, &start);
		for (size_t i = 1; i < nr_sample_events; i++)
			add_event(&words, &sample_events[i]);
		vec_free(&preamble);
	}
	write_words(&words);
}

static void write_artifact(void)
{
	struct memtrack_writer writer;
	struct output output;
	int fd = open_memory_output(&output, 0);
	byte_list bytes;

	memtrack_writer_init(&writer, &output);
	for (size_t i = 0; i < nr_sample_events; i++)
		sink_put(&writer.sink, &sample_events[i]);
	memtrack_writer_flush(&writer);
	output_close(&output, true);
	bytes = take_file(fd);
	write_seed(bytes.at, bytes.count);
	vec_free(&bytes);
	vec_free(&writer.buffer);
}

static word_list checkpoint;

static int add_to_checkpoint(struct sink *sink __attribute__((unused)),
			     const struct mt_event *event)
{
	add_event(&checkpoint, event);
	return 0;
}

static void write_checkpoint(void)
{
	struct model *model = model_create();

	for (size_t i = 0; i < nr_sample_events; i++)
		sink_put(&model->sink, &sample_events[i]);
	checkpoint = bare_preamble();
	checkpoint_write(model, &(struct sink){ add_to_checkpoint }, WITH_BLOCKS);
	write_words(&checkpoint);
	model_free(model);
}

/* Not packed, so that a change reaches its records. A packed run lacks the trace record. */
static void write_totals(bool is_run)
{
	struct sink sink = { add_to_checkpoint };
	struct model *model = model_create();
	struct history history;
	size_t skipped;

	history_init(&history, model);
	for (size_t i = 0; i < nr_sample_events; i++) {
		sink_put(&model->sink, &sample_events[i]);
		if (has_stack(sample_events[i].type) && i % 4 == 0)
			history_add(&history, model);
	}
	if (!is_run)
		checkpoint = bare_preamble();
	totals_write(&history, &sink);
	write_live_sizes(model, &sink);
	checkpoint_end_timeline(model, &sink);
	skipped = is_run ? fxt_words(checkpoint.at[0]) : 0;
	write_seed(checkpoint.at + skipped, (checkpoint.count - skipped) * sizeof(u64));
	vec_free(&checkpoint);
	history_free(&history);
	model_free(model);
}

static void write_vectors(void)
{
	for (size_t i = 0; i < nr_fxt_vectors; i++) {
		word_list words = vector_preamble();

		add_words(&words, fxt_vectors[i].words, fxt_words(fxt_vectors[i].words[0]));
		write_words(&words);
	}
}

/* What the agent writes, and after that each type of record, whether it belongs there or not. */
static void write_scripts(void)
{
	for (enum mt_type type = MT_MALLOC; type < MT_NR_TYPES; type++) {
		struct mt_event event = { type, SCRIBBLER_PID, SCRIBBLER_PID };
		word_list script = sample_script();

		for (size_t i = 0; i < mt_layouts[type].nr_args; i++)
			event.arg.word[i] = i;
		script_event(&script, &event);
		write_words(&script);
	}
}

static void write_texts(void)
{
	static const char *const texts[] = {
		"18446744073709551615",
		"1.5GiB",
		"03:00",
		"2026-01-31 03:00:10",
		"-10m",
		"n: get(_, size, out) = 8; put(ptr)",
		"7f00-7f10 r-xp 0001 08:01 12 /lib/a",
		"7f00 10 JS:name\n",
		"# c\r\nleak:^shop*fill(*$\n",
		"\xff\xfel",
		"a::b<c<d>>::operator()(int) const",
		"{\"totals\":{\"peak_space\":1},\"sites\":[{\"live_space\":2,\"stack\":[{\"function\":\"f\",\"line\":3}]}]}",
		"5 kB",
		"2.5",
		"100ms",
		"10min",
		"é€😀\"\\<\n",
	};

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		write_seed(texts[i], strlen(texts[i]));
}

int main(int argc, char **argv)
{
	if (argc != 3)
		errx(2, "usage: write-seeds TARGET FOLDER");
	folder = argv[2];
	if (!strcmp(argv[1], "trace") || !strcmp(argv[1], "dump"))
		write_traces();
	if (!strcmp(argv[1], "trace")) {
		write_job();
		write_artifact();
		write_checkpoint();
		write_totals(false);
	}
	if (!strcmp(argv[1], "packed"))
		write_totals(true);
	if (!strcmp(argv[1], "dump"))
		write_vectors();
	if (!strcmp(argv[1], "rings"))
		write_scripts();
	if (!strcmp(argv[1], "text"))
		write_texts();
	return 0;
}
