// SPDX-License-Identifier: GPL-2.0-or-later
#include "model/recording.h"

#include <elf.h>
#include <math.h>

#define MAX_NOTICES 100

void recording_start(struct recording *recording, const struct mt_event *event)
{
	recording->started = event->time;
	recording->wall_time = event->arg.trace.wall_time;
	recording->flags = event->arg.trace.flags;
	recording->cpu_period = event->arg.trace.cpu_period;
	recording->fault_period = event->arg.trace.fault_period;
	recording->sample_bytes = event->arg.trace.sample_bytes;
	recording->idle_time = event->arg.trace.idle_time;
	recording->kernel_sample_bytes = event->arg.trace.kernel_sample_bytes;
	recording->machine = event->arg.trace.machine ?: EM_X86_64;
	recording->page_bytes = trace_page_bytes(&event->arg);
	recording->host = printable(event->text[MT_TEXT_TRACE_HOST]);
	recording->kernel = printable(event->text[MT_TEXT_TRACE_KERNEL]);
	recording->command = printable(event->text[MT_TEXT_TRACE_COMMAND]);
}

/* Repeats are dropped, and so is all beyond the limit but the first notice of incompleteness. */
static bool is_worth_keeping(const struct recording *recording, const struct notice *notice)
{
	bool is_full = recording->notices.count >= MAX_NOTICES;

	vec_for_each(earlier, &recording->notices) {
		if (notice->incomplete && !earlier->incomplete)
			continue;
		if (is_full || !strcmp(earlier->text, notice->text))
			return false;
	}
	return true;
}

void recording_add_notice(struct recording *recording, const struct mt_event *event)
{
	struct notice notice = {
		.text = printable(event->text[MT_TEXT_NOTICE]),
		.incomplete = event->arg.notice.incomplete,
	};

	if (is_worth_keeping(recording, &notice))
		vec_push(&recording->notices, notice);
	else
		free(notice.text);
}

void recording_add_losses(struct recording *recording, const struct mt_event *event)
{
	enum mt_loss loss;

	for (loss = 0; loss < MT_NR_LOSSES; loss++)
		recording->lost[loss] += event->arg.lost[loss];
}

void recording_free(struct recording *recording)
{
	vec_for_each(notice, &recording->notices)
		free(notice->text);
	vec_free(&recording->notices);
	free(recording->host);
	free(recording->kernel);
	free(recording->command);
}

const char *recording_cpu(const struct recording *recording)
{
	if (recording->machine == EM_X86_64)
		return "x86_64";
	return recording->machine == EM_AARCH64 ? "aarch64" : "unknown";
}

bool recording_is_complete(const struct recording *recording)
{
	enum mt_loss loss;

	for (loss = 0; loss < MT_NR_LOSSES; loss++)
		if (recording->lost[loss] && loss != MT_LOSS_SAMPLE)
			return false;
	vec_for_each(notice, &recording->notices)
		if (notice->incomplete)
			return false;
	return true;
}

/* The sampler takes a block with the chance 1 - exp(-size / sample_bytes). */
double sample_weight(const struct recording *recording, u64 size)
{
	if (!recording->sample_bytes || !size)
		return 1;
	return -1 / expm1(-(double)size / (double)recording->sample_bytes);
}
