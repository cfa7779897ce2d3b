// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/suggestion.h"
#include "base/text.h"

#define MAX_DISTANCE 2
/* An abbreviation is as close as one slip of the finger, however much it leaves out. */
#define ABBREVIATION_DISTANCE 1

/* Levenshtein's. After round i, row[j] is the distance between i bytes of @from and j of @to. */
static size_t edit_distance(const char *from, const char *to)
{
	size_t i, j, length = strlen(to);
	autofree size_t *row = zalloc((length + 1) * sizeof(*row));

	for (j = 0; j <= length; j++)
		row[j] = j;
	for (i = 0; from[i]; i++) {
		size_t diagonal = row[0];

		row[0] = i + 1;
		for (j = 0; j < length; j++) {
			size_t above = row[j + 1];
			size_t by_replacing = from[i] == to[j] ? diagonal : diagonal + 1;
			size_t by_adding_or_removing = min(above, row[j]) + 1;

			row[j + 1] = min(by_replacing, by_adding_or_removing);
			diagonal = above;
		}
	}
	return row[length];
}

void suggest(struct suggestion *suggestion, const char *candidate)
{
	const char *word = suggestion->word;
	bool is_abbreviation = strlen(word) > 1 && starts_with(candidate, word);
	size_t distance = is_abbreviation ? ABBREVIATION_DISTANCE : edit_distance(word, candidate);

	if (distance > MAX_DISTANCE)
		return;
	if (!suggestion->best || distance < suggestion->distance) {
		suggestion->best = candidate;
		suggestion->distance = distance;
	}
}
