// SPDX-License-Identifier: GPL-2.0-or-later
/* Every mapping of ours has a name, so that a later reader finds it however the last one ended. */
#include "engines/inline/implant.h"
#include "engines/inline/stacks.h"
#include "proc/procfs.h"

#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Of which the agent usually takes a fifth. */
#define LEAST_SPARE_BYTES (64 << 20)
/* From Linux 4.14. */
#define WIPE_ON_FORK 18

u64 find_image(const struct image *image, const struct maps *maps)
{
	vec_for_each(line, &maps->lines)
		if (!line->offset && !strcmp(line->path, image->path))
			return line->start;
	return 0;
}

static u64 inode_of(int fd)
{
	struct stat status = {};

	fstat(fd, &status);
	return status.st_ino;
}

bool has_channel(const struct maps *maps, int fd)
{
	u64 inode = inode_of(fd);

	vec_for_each(line, &maps->lines)
		if (line->inode == inode && is_channel_path(line->path))
			return true;
	return false;
}

int check_unrecorded(struct tracee *tracee, int fd)
{
	u32 reader;

	vec_for_each(line, &tracee->maps.lines)
		if (!line->offset && is_channel_path(line->path) && line->inode != inode_of(fd) &&
		    peek(tracee, line->start + offsetof(struct mt_channel, reader), &reader,
			 sizeof(reader)) &&
		    reader & FUTEX_TID_MASK)
			return refuse(tracee, "process %u is recording it already; stop that first",
				      reader & FUTEX_TID_MASK);
	return 0;
}

static int check_limit(struct tracee *tracee, u64 limit, u64 used, const char *option)
{
	if (!limit || used + LEAST_SPARE_BYTES <= limit)
		return 0;
	return refuse(
		tracee,
		"it has only %s left under its limit, and the agent would take too much of that; raise it with prlimit --pid %u %s",
		size_text((s64)less(limit, used)).text, tracee->pid, option);
}

int check_limits(struct tracee *tracee)
{
	u32 tid = tracee->threads.at->tid;
	autofree char *limits = read_proc(tid, "limits") ?: zalloc(1);
	autofree char *status = read_proc(tid, "status") ?: zalloc(1);

	if (check_limit(tracee, text_field(limits, "Max address space"),
			kilobyte_field(status, "VmSize"), "--as"))
		return -1;
	return check_limit(tracee, text_field(limits, "Max data size"),
			   kilobyte_field(status, "VmData"), "--data");
}

static bool is_busy(const struct tracee *tracee)
{
	struct stack_survey survey = survey_stacks(tracee);

	vec_free(&survey.interruptions);
	return survey.is_busy;
}

/* A private mapping's pages are its file's again after this, and those are zeros. */
int implant_retire(const struct image *image, struct loan *loan, u64 base)
{
	u64 variables = base + image->variables, size = image->size - image->variables;
	struct tracee *tracee = loan->tracee;
	s64 result;

	if (is_busy(tracee))
		return postpone(tracee, "one of its threads is still at work in an earlier agent");
	LOAN_CALL(loan, SYS_munlock, variables, size);
	result = LOAN_CALL(loan, SYS_madvise, variables, size, MADV_DONTNEED);
	if (result)
		return refuse(tracee, "it cannot clear the agent's memory");
	vec_for_each(line, &tracee->maps.lines)
		if (!strcmp(line->path, image->channel_path))
			LOAN_CALL(loan, SYS_munmap, line->start, line->end - line->start);
	return tracee->obstacle ? -1 : 0;
}

static u64 map_part(struct loan *loan, u64 address, u64 size, int protection, u64 offset)
{
	u64 in_page = address % PAGE_BYTES;

	return loan_map(loan, &(struct loan_mapping){ address - in_page, size + in_page, protection,
						      MAP_PRIVATE | MAP_FIXED, LENT_IMAGE,
						      offset - in_page });
}

/* They are mapped anew each time, so that the last reader's file can go. */
static int map_segments(const struct image *image, struct loan *loan, u64 base)
{
	if (!map_part(loan, base + image->variables, image->size - image->variables,
		      PROT_READ | PROT_WRITE, image->variables_offset))
		return -1;
	vec_for_each(segment, &image->constant_segments)
		if (!map_part(loan, base + segment->p_vaddr, segment->p_memsz,
			      PROT_READ | (segment->p_flags & PF_X ? PROT_EXEC : 0),
			      segment->p_offset))
			return -1;
	return 0;
}

int implant_load(const struct image *image, struct loan *loan, struct placed_image *placed)
{
	struct loan_mapping whole = { 0, image->size, PROT_NONE, MAP_PRIVATE, LENT_IMAGE };
	struct loan_mapping page = { 0, MT_LARGEST_PAGE, PROT_READ | PROT_WRITE,
				     MAP_PRIVATE | MAP_FIXED | MAP_ANONYMOUS };
	u64 base = placed->base ?: loan_map(loan, &whole);

	if (!base || map_segments(image, loan, base))
		return -1;
	*placed = image_place(base);
	page.address = placed->index.process;
	if (!loan_map(loan, &page) ||
	    LOAN_CALL(loan, SYS_madvise, page.address, page.size, WIPE_ON_FORK))
		return refuse(loan->tracee, "this kernel is older than Linux 4.14");
	return poke(loan->tracee, placed->address, placed->bytes, placed->size);
}

static void read_auxiliary_vector(u32 tid, struct mt_settings *settings)
{
	autofree char *path = format("/proc/%u/auxv", tid);
	FILE *file = fopen(path, "re");
	Elf64_auxv_t entry;

	if (!file)
		return;
	while (fread(&entry, sizeof(entry), 1, file) == 1) {
		if (entry.a_type == AT_RANDOM)
			settings->stack_top = entry.a_un.a_val;
		if (entry.a_type == AT_EXECFN)
			settings->program_path = entry.a_un.a_val;
	}
	fclose(file);
}

/* Of the time namespace of its children. The first line has the clock, seconds and nanoseconds. */
static u64 clock_offset_of(u32 pid)
{
	autofree char *text = read_proc(pid, "timens_offsets");
	char *rest = text ? strchr(text, ' ') : NULL;
	u64 seconds;

	if (!rest)
		return 0;
	seconds = strtoll(rest, &rest, 10);
	return seconds * SECOND + strtoull(rest, NULL, 10);
}

bool find_identity(struct namespaces *namespaces, u32 pid, struct mt_identity *identity)
{
	u64 time_namespace = namespace_of(pid, "time");

	*identity = (struct mt_identity){ .time_namespace = time_namespace,
					  .pid = tagged_pid(namespaces, pid) };
	if (time_namespace != namespace_of(getpid(), "time"))
		identity->clock_offset = clock_offset_of(pid) - clock_offset_of(getpid());
	return identity->pid;
}

int implant_connect(const struct image *image, struct loan *loan, size_t channel_bytes,
		    struct mt_settings *settings)
{
	struct loan_mapping channel = { 0, channel_bytes, PROT_READ | PROT_WRITE, MAP_SHARED,
					LENT_CHANNEL };
	const struct tracee *tracee = loan->tracee;
	u32 tid = tracee->threads.at->tid;

	settings->channel = loan_map(loan, &channel);
	if (!settings->channel)
		return -1;
	LOAN_CALL(loan, SYS_madvise, settings->channel, channel_bytes, MADV_DONTDUMP);
	/* After mlockall(), it would count against the program's limit. */
	LOAN_CALL(loan, SYS_munlock, settings->channel, channel_bytes);
	read_auxiliary_vector(tid, settings);
	settings->has_sve = calls_clear_vectors();
	vec_for_each(line, &tracee->maps.lines)
		if (image->clock_offset && !strcmp(line->path, "[vdso]"))
			settings->read_clock = line->start + image->clock_offset;
	return tracee->obstacle ? -1 : 0;
}

int implant_activate(struct tracee *tracee, const struct placed_image *placed,
		     const struct mt_settings *settings)
{
	return poke(tracee, placed->index.process, &settings->identity.pid, sizeof(settings->identity.pid)) ?:
		       poke(tracee, placed->index.settings, settings, sizeof(*settings));
}
