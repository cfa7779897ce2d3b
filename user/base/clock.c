// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/clock.h"

#include <time.h>

/* Seconds may be left out. */
static bool parse_time_of_day(const char *text, struct tm *fields)
{
	text = strptime(text, "%H:%M", fields);
	if (text && *text)
		text = strptime(text, ":%S", fields);
	return text && !*text;
}

bool parse_moment(const char *text, struct moment *moment)
{
	struct tm fields = { .tm_isdst = -1 };
	const char *rest = strptime(text, "%Y-%m-%d", &fields);
	time_t seconds;

	if (!strchr(text, ':')) {
		moment->kind = *text == '-' ? BEFORE_END : AFTER_START;
		return parse_duration(text + (*text == '-'), &moment->value);
	}
	if (!parse_time_of_day(rest ? rest + (*rest == 'T') : text, &fields))
		return false;
	moment->kind = rest ? DATE_AND_TIME : TIME_OF_DAY;
	seconds = rest ? mktime(&fields) :
			 fields.tm_hour * 3600 + fields.tm_min * 60 + fields.tm_sec;
	moment->value = seconds * SECOND;
	return seconds >= 0 && seconds < (time_t)(INT64_MAX / SECOND);
}

static u64 on_day_of(u64 wall_time, int days_later, u64 time_of_day)
{
	time_t seconds = (time_t)(wall_time / SECOND);
	int total = (int)(time_of_day / SECOND);
	struct tm fields;

	localtime_r(&seconds, &fields);
	fields.tm_mday += days_later;
	fields.tm_hour = total / 3600;
	fields.tm_min = total / 60 % 60;
	fields.tm_sec = total % 60;
	fields.tm_isdst = -1;
	return mktime(&fields) * SECOND;
}

/* The last time that the clock showed it during the recording, or else the nearest. */
static u64 find_time_of_day(u64 time_of_day, const struct span *span)
{
	u64 end = span->wall_time + (span->ended - span->started);
	int day = on_day_of(end, 0, time_of_day) > end ? -1 : 0;
	u64 before = on_day_of(end, day, time_of_day), after = on_day_of(end, day + 1, time_of_day);

	return before >= span->wall_time || span->wall_time - before < after - end ? before : after;
}

u64 resolve_moment(struct moment moment, const struct span *span)
{
	u64 wall_time = moment.value;

	if (moment.kind == AFTER_START)
		return span->started + moment.value;
	if (moment.kind == BEFORE_END)
		return span->ended - min(moment.value, span->ended - span->started);
	if (moment.kind == TIME_OF_DAY)
		wall_time = find_time_of_day(moment.value, span);
	return span->started + (max(wall_time, span->wall_time) - span->wall_time);
}

struct short_text wall_text(u64 wall_time)
{
	time_t seconds = (time_t)(wall_time / SECOND);
	struct short_text result = {};
	struct tm fields;

	strftime(result.text, sizeof(result.text), "%F %T %Z", localtime_r(&seconds, &fields));
	return result;
}
