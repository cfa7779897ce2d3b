// SPDX-License-Identifier: GPL-2.0-or-later
/* Whether traces can be one job, and the trace record that it gets. */
#include "formats/job/internal.h"

/* One that was cut short before its trace record has none, and no events either. */
static bool has_header(const struct member *member)
{
	return member->header.trace.wall_time != 0;
}

/* What gives the same figures another meaning in the two, or NULL. */
static const char *differing_option(const union mt_args *a, const union mt_args *b)
{
	if ((a->trace.flags ^ b->trace.flags) & MT_TRACE_HEAP)
		return "--no-heap";
	if (a->trace.sample_bytes != b->trace.sample_bytes)
		return "--sample-bytes";
	if (!a->trace.kernel_sample_bytes != !b->trace.kernel_sample_bytes)
		return "--kernel";
	if (a->trace.cpu_period != b->trace.cpu_period)
		return "--frequency";
	if (trace_page_bytes(a) != trace_page_bytes(b))
		return "the size of their machines' pages";
	return a->trace.fault_period != b->trace.fault_period ? "--fault-period" : NULL;
}

int refuse_artifact(const struct input *input)
{
	return fail(
		"%s is from a CodSpeed artifact, which has no time of day to line it up with others by; read it alone",
		input->name);
}

static int check_member(const struct member *member, const struct member *first, struct map *seen)
{
	const char *option = differing_option(&member->header, &first->header);
	u64 identity = mt_hash(mt_hash(0, member->header.trace.wall_time), member->started);
	const struct member *twin = map_get_pointer(seen, identity);

	if (option)
		return fail(
			"%s and %s differ in %s, so their figures cannot be added; read them apart",
			first->input->name, member->input->name, option);
	if (twin && !strcmp(twin->host, member->host))
		return fail("%s and %s are the same recording, which would count twice; give one",
			    twin->input->name, member->input->name);
	map_set_pointer(seen, identity, member);
	return 0;
}

static const struct member *find_earliest(const struct member *members, size_t count)
{
	const struct member *first = members;
	size_t i;

	for (i = 0; i < count; i++)
		if (has_header(&members[i]) &&
		    (!has_header(first) ||
		     members[i].header.trace.wall_time < first->header.trace.wall_time))
			first = &members[i];
	return first;
}

static int put_header(struct job *job, const struct member *first, u64 flags, size_t nr_hosts,
		      size_t count)
{
	autofree char *hosts = format("%s and %zu more", first->host, nr_hosts - 1);
	autofree char *text = format(
		"%zu traces are read as one job%s", count,
		nr_hosts > 1 ?
			", lined up by their hosts' clocks, and without the memory of cgroups" :
			"");
	struct mt_event event = first->next;

	event.arg.trace.flags = flags;
	if (flags & MT_TRACE_NO_EVENTS)
		event.arg.trace.flags |= MT_TRACE_MERGED;
	if (nr_hosts > 1)
		event.text[MT_TEXT_TRACE_HOST] = clipped(hosts);
	return sink_put(job->sink, &event) ?: put_notice(job->sink, job->now, false, text);
}

int job_start(struct job *job, struct member *members, size_t count)
{
	const struct member *first;
	struct intern hosts = {};
	struct map seen = {};
	int result = 0;
	u64 flags = 0;
	size_t i;

	for (i = 0; i < count; i++) {
		members[i].header = members[i].next.arg;
		members[i].host = text_dup(members[i].next.text[MT_TEXT_TRACE_HOST]);
		members[i].started = members[i].next.time;
	}
	first = find_earliest(members, count);
	job->started = first->started;
	job->now = job->started;
	for (i = 0; i < count && !result; i++) {
		struct member *member = &members[i];

		if (member->header.trace.flags & MT_TRACE_ARTIFACT)
			result = refuse_artifact(member->input);
		if (result || !has_header(member))
			continue;
		member->delay = min(member->header.trace.wall_time - first->header.trace.wall_time,
				    MAX_TIME);
		flags |= member->header.trace.flags;
		intern(&hosts, member->host, strlen(member->host), NULL);
		result = check_member(member, first, &seen);
	}
	job->has_several_hosts = hosts.entries.count > 1;
	result = result ?: put_header(job, first, flags, hosts.entries.count, count);
	intern_free(&hosts);
	map_free(&seen);
	return result;
}
