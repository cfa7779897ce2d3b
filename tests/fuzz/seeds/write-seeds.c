// SPDX-License-Identifier: GPL-2.0-or-later
/* usage: write-seeds TARGET FOLDER. A target that is not named here starts from nothing. */
#include "unit/fxt_vectors.h"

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

static void write_vectors(void)
{
	for (size_t i = 0; i < nr_fxt_vectors; i++) {
		word_list words = vector_preamble();

		add_words(&words, fxt_vectors[i].words, fxt_words(fxt_vectors[i].words[0]));
		write_words(&words);
	}
}

static void write_texts(void)
{
	static const char *const texts[] = {
		"18446744073709551615", "1.5GiB", "5 kB", "2.5", "100ms", "10min", "é€😀\"\\<\n",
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
	if (!strcmp(argv[1], "dump"))
		write_vectors();
	if (!strcmp(argv[1], "text"))
		write_texts();
	return 0;
}
