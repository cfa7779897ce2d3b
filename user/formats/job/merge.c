// SPDX-License-Identifier: GPL-2.0-or-later
/* Taking the events of several traces in order of time. */
#include "formats/job/internal.h"

/* A binary heap, with the member whose next event is earliest on top. */
typedef VEC(struct member *) member_heap;

/* A reader may give several notices in one step, so these do not wait as other events do. */
static void hold_notice(struct member *member, const struct mt_event *event)
{
	autofree char *text = text_dup(event->text[MT_TEXT_NOTICE]);
	struct held_notice notice = { .incomplete = event->arg.notice.incomplete };

	notice.text = notice.incomplete ? format("%s: %s", member->input->name, text) :
					  format("%s", text);
	vec_push(&member->job->notices, notice);
}

static int take(struct sink *sink, const struct mt_event *event)
{
	struct member *member = container_of(sink, struct member, sink);

	if (event->type == MT_NOTICE) {
		hold_notice(member, event);
		return 0;
	}
	member->next = *event;
	member->has_next = true;
	return 0;
}

/* Until it has a next event, or has ended. */
static int advance(struct member *member)
{
	member->has_next = false;
	while (member->reader && !member->has_next) {
		enum trace_step step = trace_reader_step(member->reader);

		if (step == TRACE_FAILED)
			return -1;
		if (step == TRACE_ENDED) {
			free(member->reader);
			member->reader = NULL;
		}
	}
	return 0;
}

static int send_notices(struct job *job)
{
	int result = 0;

	vec_for_each(notice, &job->notices) {
		result = result ?:
				  put_notice(job->sink, job->now, notice->incomplete, notice->text);
		free(notice->text);
	}
	job->notices.count = 0;
	return result;
}

static bool is_earlier(const struct member *a, const struct member *b)
{
	u64 a_time = job_time(a, a->next.time), b_time = job_time(b, b->next.time);

	return a_time == b_time ? a < b : a_time < b_time;
}

static void sift_down(member_heap *heap, size_t parent)
{
	struct member *member = heap->at[parent];
	size_t child;

	for (child = 2 * parent + 1; child < heap->count; child = 2 * parent + 1) {
		if (child + 1 < heap->count && is_earlier(heap->at[child + 1], heap->at[child]))
			child++;
		if (!is_earlier(heap->at[child], member))
			break;
		heap->at[parent] = heap->at[child];
		parent = child;
	}
	heap->at[parent] = member;
}

static int drain(struct job *job, member_heap *heap)
{
	size_t i;

	for (i = heap->count / 2; i > 0; i--)
		sift_down(heap, i - 1);
	while (heap->count) {
		struct member *first = heap->at[0];

		if (job_forward(first) || advance(first) || send_notices(job))
			return -1;
		if (!first->has_next) {
			if (job_take_leave(first))
				return -1;
			heap->count--;
			heap->at[0] = heap->at[heap->count];
		}
		sift_down(heap, 0);
	}
	if (send_notices(job))
		return -1;
	return sink_put(job->sink, &(struct mt_event){ .type = MT_END, .time = job->now });
}

static int merge(struct job *job, struct member *members, size_t count)
{
	member_heap heap = {};
	int result = 0;
	size_t i;

	for (i = 0; i < count; i++) {
		members[i].reader = trace_reader_create(members[i].input, &members[i].sink);
		if (!members[i].reader || advance(&members[i]))
			return -1;
	}
	if (job_start(job, members, count))
		return -1;
	for (i = 0; i < count && !result; i++) {
		result = advance(&members[i]);
		if (members[i].has_next)
			vec_push(&heap, &members[i]);
	}
	result = result ?: drain(job, &heap);
	vec_free(&heap);
	return result;
}

static void member_free(struct member *member)
{
	enum mt_type type;

	for (type = 0; type < MT_NR_TYPES; type++)
		vec_free(&member->ids[type]);
	map_free(&member->pids);
	free(member->reader);
	free(member->host);
}

static void job_free(struct job *job)
{
	enum mt_type type;

	for (type = 0; type < MT_NR_TYPES; type++)
		intern_free(&job->definitions[type]);
	vec_for_each(notice, &job->notices)
		free(notice->text);
	vec_free(&job->notices);
	map_free(&job->taken_pids);
	free(job);
}

int job_read(struct input *inputs, size_t count, struct sink *sink, struct map *own_pids)
{
	autofree struct member *members = zalloc(count * sizeof(*members));
	struct job *job = zalloc(sizeof(*job));
	int result;
	size_t i;

	job->sink = sink;
	job->own_pids = own_pids;
	for (i = 0; i < count; i++)
		members[i] = (struct member){ .sink.put = take, .job = job, .input = &inputs[i] };
	result = merge(job, members, count);
	for (i = 0; i < count; i++)
		member_free(&members[i]);
	job_free(job);
	return result;
}
