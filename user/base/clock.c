// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/clock.h"

#include <time.h>

#define SECONDS_PER_MINUTE 60
#define SECONDS_PER_HOUR 3600
/* As tm_isdst, this has mktime() find out whether summer time applies. */
#define DST_UNKNOWN (-1)

/* Seconds may be left out. */
static bool parse_time_of_day(const char *text, struct tm *fields)
{
	text = strptime(text, "%H:%M", fields);
	if (text && *text)
		text = strptime(text, ":%S", fields);
	return text && !*text;
}

static bool parse_offset(const char *text, struct moment *moment)
{
	moment->kind = AFTER_START;
	if (*text == '-') {
		moment->kind = BEFORE_END;
		text++;
	}
	return parse_duration(text, &moment->value);
}

static bool parse_wall_time(const char *text, struct moment *moment)
{
	struct tm fields = { .tm_isdst = DST_UNKNOWN };
	const char *after_date = strptime(text, "%Y-%m-%d", &fields);
	time_t seconds;

	if (after_date)
		text = *after_date == 'T' ? after_date + 1 : after_date;
	if (!parse_time_of_day(text, &fields))
		return false;
	if (after_date) {
		moment->kind = DATE_AND_TIME;
		seconds = mktime(&fields);
	} else {
		moment->kind = TIME_OF_DAY;
		seconds = fields.tm_hour * SECONDS_PER_HOUR + fields.tm_min * SECONDS_PER_MINUTE +
			  fields.tm_sec;
	}
	moment->value = seconds * SECOND;
	return seconds >= 0 && seconds < (time_t)(INT64_MAX / SECOND);
}

bool parse_moment(const char *text, struct moment *moment)
{
	if (strchr(text, ':'))
		return parse_wall_time(text, moment);
	return parse_offset(text, moment);
}

/* When the local clock shows @time_of_day, @days_later than the day of @wall_time. */
static u64 on_day_of(u64 wall_time, int days_later, u64 time_of_day)
{
	time_t seconds = (time_t)(wall_time / SECOND);
	int since_midnight = (int)(time_of_day / SECOND);
	struct tm fields;

	localtime_r(&seconds, &fields);
	fields.tm_mday += days_later;
	fields.tm_hour = since_midnight / SECONDS_PER_HOUR;
	fields.tm_min = since_midnight % SECONDS_PER_HOUR / SECONDS_PER_MINUTE;
	fields.tm_sec = since_midnight % SECONDS_PER_MINUTE;
	fields.tm_isdst = DST_UNKNOWN;
	return mktime(&fields) * SECOND;
}

/* The last time that the clock showed it during the recording, or else the nearest. */
static u64 find_time_of_day(u64 time_of_day, const struct span *span)
{
	u64 start = span->wall_time;
	u64 end = start + (span->ended - span->started);
	int day = on_day_of(end, 0, time_of_day) > end ? -1 : 0;
	u64 before_end = on_day_of(end, day, time_of_day);
	u64 after_end = on_day_of(end, day + 1, time_of_day);

	if (before_end >= start)
		return before_end;
	return start - before_end < after_end - end ? before_end : after_end;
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

	localtime_r(&seconds, &fields);
	strftime(result.text, sizeof(result.text), "%F %T %Z", &fields);
	return result;
}
