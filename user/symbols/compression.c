// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/compression.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <zlib.h>
#include <zstd.h>

/* ELFCOMPRESS_ZSTD, which glibc's elf.h has from 2.37 on. */
#define COMPRESSED_WITH_ZSTD 2
/* For elf_compress(). */
#define DECOMPRESS 0

/* A file chooses its own sizes, so these bound what a small one can make the reader allocate. */
#define MAX_ZSTD_RATIO 4096
#define MAX_ZLIB_RATIO 1032

/* The default of 8 MiB would count against ulimit -v. */
#define THREAD_STACK_BYTES (256 << 10)

/* A compressed section. */
struct job {
	Elf_Scn *section;
	bool is_zstd;
	const u8 *packed;
	size_t packed_size, size;
	void *bytes; /* the result, or NULL */
};

/*
 * A job belongs to the thread that draws its number from @next_job, until the other thread is
 * joined. That one calls nothing of libelf, which has no locks.
 */
struct unpacker {
	struct elf_file *file;
	VEC(struct job) jobs;
	atomic_size_t next_job;
	pthread_t thread;
	bool has_thread;
};

static bool decompress(const struct job *job)
{
	uLongf size = job->size;

	if (job->is_zstd)
		return ZSTD_decompress(job->bytes, size, job->packed, job->packed_size) == size;
	return uncompress(job->bytes, &size, job->packed, job->packed_size) == Z_OK &&
	       size == job->size;
}

static void run_job(struct job *job)
{
	job->bytes = malloc(job->size);
	if (!job->bytes || decompress(job))
		return;
	free(job->bytes);
	job->bytes = NULL;
}

/* Returns false for a section that is not compressed, or not in a way that can be undone. */
static bool plan_job(struct job *job, const struct elf_file *file, Elf_Scn *section)
{
	size_t skipped = gelf_fsize(file->elf, ELF_T_CHDR, 1, EV_CURRENT);
	GElf_Chdr compression;
	const Elf_Data *data;

	if (!gelf_getchdr(section, &compression))
		return false;
	data = elf_rawdata(section, NULL);
	if (!data || data->d_size < skipped || !compression.ch_size)
		return false;
	*job = (struct job){
		.section = section,
		.is_zstd = compression.ch_type == COMPRESSED_WITH_ZSTD,
		.packed = (const u8 *)data->d_buf + skipped,
		.packed_size = data->d_size - skipped,
		.size = compression.ch_size,
	};
	if (job->is_zstd)
		return job->size / MAX_ZSTD_RATIO <= job->packed_size;
	return compression.ch_type == ELFCOMPRESS_ZLIB &&
	       job->size / MAX_ZLIB_RATIO <= job->packed_size;
}

static void point_at_result(Elf_Data *data, const struct job *job)
{
	data->d_buf = job->bytes;
	data->d_size = job->size;
	data->d_type = ELF_T_BYTE;
}

/*
 * Leave the section as elf_compress() would. libelf keeps two views of its data, and
 * which of them libdw reads depends on the release.
 */
static void install_result(struct elf_file *file, struct job *job)
{
	Elf_Data *raw = elf_rawdata(job->section, NULL);
	Elf_Data *converted = elf_getdata(job->section, NULL);
	GElf_Shdr header;

	if (!job->bytes || !raw || !converted || !gelf_getshdr(job->section, &header))
		return;
	header.sh_flags &= ~(GElf_Xword)SHF_COMPRESSED;
	header.sh_size = job->size;
	if (!gelf_update_shdr(job->section, &header))
		return;
	point_at_result(raw, job);
	point_at_result(converted, job);
	vec_push(&file->buffers, job->bytes);
	job->bytes = NULL;
}

static bool is_compressed(Elf_Scn *section)
{
	GElf_Shdr header;

	return gelf_getshdr(section, &header) && header.sh_flags & SHF_COMPRESSED;
}

/* libelf gets what is left over, such as a section that holds several zlib streams. */
static bool decompress_section(struct elf_file *file, Elf_Scn *section)
{
	struct job job;

	if (plan_job(&job, file, section)) {
		run_job(&job);
		install_result(file, &job);
		free(job.bytes);
	}
	return !is_compressed(section) || elf_compress(section, DECOMPRESS, 0) >= 0;
}

/* The older GNU format renames .debug_info to .zdebug_info, and sets no flag. */
static Elf_Scn *gnu_compressed_section(const struct elf_file *file, const char *name)
{
	autofree char *renamed = format(".z%s", name + strlen("."));
	Elf_Scn *section = elf_file_section(file, renamed);

	/* This fails, and does no harm, if it has been done before. */
	if (section)
		elf_compress_gnu(section, DECOMPRESS, 0);
	return section;
}

Elf_Data *section_contents(struct elf_file *file, const char *name)
{
	Elf_Scn *section = elf_file_section(file, name) ?: gnu_compressed_section(file, name);
	Elf_Data *data;

	if (!section || !decompress_section(file, section))
		return NULL;
	data = elf_getdata(section, NULL);
	return data && data->d_buf ? data : NULL;
}

/* The places of variables, macros and an index of names: a fifth of the C library's DWARF. */
static bool is_never_read(const char *name)
{
	static const char *const names[] = { ".debug_loc", ".debug_loclists", ".debug_macro",
					     ".debug_macinfo", ".debug_pubnames" };
	size_t i;

	for (i = 0; i < ARRAY_SIZE(names); i++)
		if (!strcmp(name, names[i]))
			return true;
	return false;
}

static bool is_needed_dwarf(const struct elf_file *file, Elf_Scn *section)
{
	const char *name = elf_file_section_name(file, section);

	/* section_contents() may be decompressing .debug_frame while the jobs run. */
	if (is_never_read(name) || !strcmp(name, ".debug_frame"))
		return false;
	return starts_with(name, ".debug_") || starts_with(name, ".zdebug_");
}

/* A .zdebug section counts as it is stored. */
static u64 full_size(Elf_Scn *section)
{
	GElf_Chdr compression;
	GElf_Shdr header;

	if (gelf_getchdr(section, &compression))
		return compression.ch_size;
	return gelf_getshdr(section, &header) ? header.sh_size : 0;
}

u64 dwarf_size(const struct elf_file *file)
{
	Elf_Scn *section;
	u64 size = 0;

	for (section = elf_nextscn(file->elf, NULL); section;
	     section = elf_nextscn(file->elf, section))
		if (is_needed_dwarf(file, section))
			size += full_size(section);
	return size;
}

struct unpacker *unpacker_create(struct elf_file *file)
{
	struct unpacker *unpacker = zalloc(sizeof(*unpacker));
	Elf_Scn *section;
	struct job job;

	unpacker->file = file;
	for (section = elf_nextscn(file->elf, NULL); section;
	     section = elf_nextscn(file->elf, section))
		if (is_needed_dwarf(file, section) && plan_job(&job, file, section))
			vec_push(&unpacker->jobs, job);
	return unpacker;
}

static void *run_jobs(void *context)
{
	struct unpacker *unpacker = context;

	for (;;) {
		size_t number = atomic_fetch_add(&unpacker->next_job, 1);

		if (number >= unpacker->jobs.count)
			return NULL;
		run_job(&unpacker->jobs.at[number]);
	}
}

void unpacker_start(struct unpacker *unpacker)
{
	pthread_attr_t attributes;
	sigset_t blocked, old;

	if (!unpacker->jobs.count)
		return;
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, THREAD_STACK_BYTES);
	/* Signals go to the main thread, but for the one that reading a truncated file raises. */
	sigfillset(&blocked);
	sigdelset(&blocked, SIGBUS);
	pthread_sigmask(SIG_SETMASK, &blocked, &old);
	unpacker->has_thread = !pthread_create(&unpacker->thread, &attributes, run_jobs, unpacker);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	pthread_attr_destroy(&attributes);
}

/* Jobs that have not begun are left undone. */
static void stop_thread(struct unpacker *unpacker)
{
	unpacker->next_job = unpacker->jobs.count;
	if (unpacker->has_thread)
		pthread_join(unpacker->thread, NULL);
	unpacker->has_thread = false;
}

/* libdw decompresses every section that it knows, unless that has no contents. */
static void hide_unread_sections(const struct elf_file *file)
{
	Elf_Scn *section;
	GElf_Shdr header;

	for (section = elf_nextscn(file->elf, NULL); section;
	     section = elf_nextscn(file->elf, section)) {
		if (!is_compressed(section) || !is_never_read(elf_file_section_name(file, section)))
			continue;
		gelf_getshdr(section, &header);
		header.sh_type = SHT_NOBITS;
		gelf_update_shdr(section, &header);
	}
}

void unpacker_finish(struct unpacker *unpacker)
{
	run_jobs(unpacker);
	stop_thread(unpacker);
	vec_for_each(job, &unpacker->jobs)
		install_result(unpacker->file, job);
	hide_unread_sections(unpacker->file);
	unpacker_free(unpacker);
}

void unpacker_free(struct unpacker *unpacker)
{
	if (!unpacker)
		return;
	stop_thread(unpacker);
	vec_for_each(job, &unpacker->jobs)
		free(job->bytes);
	vec_free(&unpacker->jobs);
	free(unpacker);
}
