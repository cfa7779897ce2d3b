// SPDX-License-Identifier: GPL-2.0-or-later
/* What to run next, where a finding cannot name a line or be sure of it. */
#include "analysis/frames.h"
#include "analysis/oom.h"
#include "report/finding_text.h"

#include <libgen.h>
#include <signal.h>
#include <sys/wait.h>

#define RECORD "sudo fxtread record -o out.fxt"

/* A running process can be attached to. Any other has to be started again. */
static char *record_again(const struct model *model, const struct process *process,
			  const char *duration)
{
	if (lives_on(model, process))
		return format(RECORD " -p %u -d %s", shown_pid(process), duration);
	return format("fxtread record -o out.fxt -- COMMAND");
}

static char *advice_for_part(const struct model *model, const struct finding *finding)
{
	autofree char *program = shell_word(finding->process->path, "PROGRAM");

	switch (finding->part) {
	case MT_PART_RETAINED:
		return NULL; /* the closing finding has it */
	case MT_PART_STATIC:
		return format("nm -CS --size-sort %s | tail", program);
	case MT_PART_OLDER:
		return format("record it from its start: " RECORD " -- COMMAND, or --unit NAME");
	case MT_PART_SHARED:
	case MT_PART_HUGETLB:
		return format("ipcs -m; ls -l /dev/shm");
	case MT_PART_STACKS:
	case MT_PART_OTHER:
		if (finding->stack || model->sites.count == 0)
			return NULL;
		return format("with the module loaded, " RECORD " --fault-period 1 -- COMMAND");
	default:
		return NULL;
	}
}

static char *advice_for_files(const struct owner *owner)
{
	autofree char *directory = must(strdup(owner->name));
	autofree char *word =
		shell_word(owner->count ? dirname(directory) : directory, "DIRECTORY");

	return format("sudo du -axh %s | sort -h | tail", word);
}

static char *advice_for_shared(const struct owner *owner, bool has_ended)
{
	if (!owner)
		return format("df -h -t tmpfs; ipcs -m");
	if (owner->kind == MT_OWNER_FILES)
		return advice_for_files(owner);
	if (owner->kind == MT_OWNER_DELETED && has_ended)
		return NULL;
	if (owner->kind == MT_OWNER_DELETED)
		return format("sudo ls -l /proc/%u/fd /proc/%u/map_files | grep deleted",
			      owner->pid, owner->pid);
	return format("sudo ipcs -m; sudo ipcs -m -p");
}

static char *advice_for_culprit(const struct model *model, const struct finding *finding)
{
	const struct process *process = finding->process;

	switch (finding->culprit.use) {
	case MT_USE_PROCESSES:
	case MT_USE_SWAP:
		return NULL; /* the closing finding has it */
	case MT_USE_SHARED:
		return advice_for_shared(finding->culprit.owner,
					 process && !lives_on(model, process));
	case MT_USE_LOCKED:
		return format(
			"grep ramfs /proc/mounts; grep VmLck /proc/*/status | sort -nk2 | tail");
	case MT_USE_HUGETLB:
		return format("grep Huge /proc/meminfo");
	case MT_USE_ZSWAP:
		return NULL;
	default:
		break;
	}
	if (model->recording.kernel_sample_bytes)
		return NULL;
	if (lives_on(model, process))
		return format("for the line, while it grows: " RECORD
			      " --kernel --no-heap -p %u -d 60",
			      shown_pid(process));
	return format("for the line, while it grows: " RECORD " --kernel -d 60");
}

/* A module's lines come from its file, which only a recording can look for. */
static char *advice_for_kernel(const struct model *model, const struct finding *finding)
{
	frame_list frames = {};
	const struct frame *named;
	bool lacks_line;

	list_frames(&model->catalog, finding->stack, &frames);
	named = &frames.at[naming_frame(&frames)];
	lacks_line = kernel_module_of(named->object) && !named->line;
	vec_free(&frames);
	if (!lacks_line)
		return NULL;
	return format(
		"for the line, add --symbols DIR to the recording, where DIR has the module as built with -g");
}

/* A scan judges only malloc's blocks, and one that was refused has a caveat with the reason. */
static char *advice_for_leak(const struct model *model, const struct finding *finding)
{
	if (finding->series != SERIES_LIVE || finding->pool ||
	    recording_finds_lost(&model->recording))
		return NULL;
	return format(
		"to tell lost blocks from held ones: fxtread record --find-lost -o out.fxt -- COMMAND");
}

static char *advice_for_obstacle(const struct model *model, const struct finding *finding)
{
	switch (finding->obstacle) {
	case IN_PART:
		return advice_for_part(model, finding);
	case RSS_GREW:
	case PEAK_UNREAD:
		if (finding->stack || !recording_has_heap(&model->recording))
			return NULL;
		return format("with the module loaded, " RECORD " --fault-period 1 -- COMMAND");
	case IN_USE:
		return advice_for_culprit(model, finding);
	case IN_TMPFS:
		return format("df -h -t tmpfs; ipcs -m");
	case IN_SLAB:
		return format("sudo slabtop -o -s c | head -20");
	case EVENTS_LOST:
		return format("record again with --ring-size 64M, or with --sample-bytes 512K");
	case TRACE_INCOMPLETE:
		return format("follow the first line that begins \"incomplete\", and record again");
	case HEAP_UNRECORDED:
		return record_again(model, finding->process, "60");
	case TOO_SHORT:
		return record_again(model, finding->process, "10m");
	}
	return NULL;
}

static char *advice_for_kill(const struct model *model, const struct finding *finding)
{
	char *advice = finding->obstacle == IN_PART ? NULL : advice_for_obstacle(model, finding);
	bool can_sample = sampling_would_spare(model, finding->kill->reader_bytes);

	if (advice || !reader_took_much(finding->kill))
		return advice;
	return format("to leave the job more of its limit, %srecord from outside its cgroup",
		      can_sample ? "add --sample-bytes 512K, or " : "");
}

static char *advice_for_signal(const struct process *process)
{
	if (process->status != MT_STATUS_UNKNOWN && WTERMSIG(process->status) != SIGKILL)
		return NULL;
	if (process->oom_ruled_out)
		return format(
			"the kernel counted no OOM kill, so see what else ended it: a scheduler's limits, systemd-oomd, earlyoom or a user");
	return format("see whether it was for memory: sudo dmesg | grep -i 'killed process'");
}

char *finding_advice(const struct model *model, const struct finding *finding)
{
	switch (finding->kind) {
	case FOUND_OOM_KILL:
		return advice_for_kill(model, finding);
	case FOUND_SIGNAL:
		return advice_for_signal(finding->process);
	case FOUND_GROWTH:
		if (!finding->is_doubtful)
			return NULL;
		return format(
			"for the line that keeps them: PYTHONMALLOC=malloc fxtread record --engine preload --sample-bytes 64K -o out.fxt -- COMMAND");
	case FOUND_LEAK:
		return advice_for_leak(model, finding);
	case FOUND_KERNEL:
		return advice_for_kernel(model, finding);
	case FOUND_NO_SITE:
	case FOUND_UNKNOWN:
		return advice_for_obstacle(model, finding);
	default:
		return NULL;
	}
}
