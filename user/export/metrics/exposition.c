// SPDX-License-Identifier: GPL-2.0-or-later
/* Prometheus's text format. One bad line makes node_exporter reject the whole file. */
#include "export/metrics/internal.h"

#define PREFIX "memtrace_"
#define COUNTER_SUFFIX "_total"
#define MAX_LABEL_BYTES 256

/* Valid UTF-8 on one line. A long value is cut, and a hash keeps it apart from others. */
static char *label_value(const char *value)
{
	char *whole = printable(text_of(value)), *shortened;
	struct mt_text text = text_of(whole), start = text_cut(text, MAX_LABEL_BYTES);

	if (text.size <= MAX_LABEL_BYTES)
		return whole;
	shortened = format("%.*s~%016llx", (int)start.size, whole, hash_bytes(whole, text.size));
	free(whole);
	return shortened;
}

typedef VEC(char) character_list;

static void append(character_list *text, const char *string)
{
	vec_append(text, string, strlen(string));
}

static void append_label(character_list *text, const char *name, const char *raw_value)
{
	autofree char *value = label_value(raw_value);
	const char *at;

	append(text, ",");
	append(text, name);
	append(text, "=\"");
	for (at = value; *at; at++) {
		if (*at == '"' || *at == '\\')
			vec_push(text, '\\');
		vec_push(text, *at);
	}
	append(text, "\"");
}

char *label_text(const char *const *words)
{
	character_list text = {};

	/* To Prometheus, an empty label is the same as none. */
	for (; *words; words += 2)
		if (*words[1])
			append_label(&text, words[0], words[1]);
	vec_push(&text, '\0');
	return text.at;
}

void put_help(struct exposition *exposition, const char *name, const char *help)
{
	bool is_counter = ends_with(name, COUNTER_SUFFIX);

	fprintf(exposition->out, "# HELP " PREFIX "%s %s\n", name, help);
	fprintf(exposition->out, "# TYPE " PREFIX "%s %s\n", name,
		is_counter ? "counter" : "gauge");
}

static void put_series(struct exposition *exposition, const char *name, const char *labels)
{
	fprintf(exposition->out, PREFIX "%s{%s%s} ", name, exposition->common_labels + strlen(","),
		labels);
}

void put_integer(struct exposition *exposition, const char *name, const char *labels, u64 value)
{
	put_series(exposition, name, labels);
	fprintf(exposition->out, "%llu\n", value);
}

/* Not with %f, whose decimal point depends on the locale. */
void put_seconds(struct exposition *exposition, const char *name, const char *labels,
		 u64 nanoseconds)
{
	put_series(exposition, name, labels);
	fprintf(exposition->out, "%llu.%03llu\n", nanoseconds / SECOND,
		nanoseconds % SECOND / MILLISECOND);
}
