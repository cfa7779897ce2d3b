// SPDX-License-Identifier: GPL-2.0-or-later
#include "formats/output.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

/* A record is most like the last few. Looking no further back is both quicker and smaller. */
static const struct {
	ZSTD_cParameter name;
	int value;
} zstd_settings[] = {
	{ ZSTD_c_compressionLevel, 1 }, { ZSTD_c_windowLog, 17 },   { ZSTD_c_hashLog, 8 },
	{ ZSTD_c_minMatch, 7 },		{ ZSTD_c_checksumFlag, 1 },
};

struct output_target {
	int fd;
	char *temporary, *final; /* NULL if it is written in place */
	FILE *stream;
	ZSTD_CStream *zstd;
	bool in_frame;
	z_stream *gzip;
	u8 packed[128 << 10];
};

_Atomic u64 output_writing_since;

static bool is_stdout(const char *path)
{
	return !path || !strcmp(path, "-");
}

static int write_failed(struct output *output, const char *action)
{
	const char *cure = "";

	if (errno == ENOSPC || errno == EDQUOT || errno == EFBIG)
		cure = "; free some space, or write elsewhere with -o (FILE.zst is smaller)";
	else if (errno == EPIPE)
		cure = "; keep its reader running, or write a file with -o";
	output->failed = true;
	return fail("cannot %s %s: %s%s", action, output->name, strerror(errno), cure);
}

static int write_all(struct output *output, const u8 *data, size_t size)
{
	while (size && !output->failed) {
		ssize_t done;

		output_writing_since = monotonic_time();
		done = TEMP_FAILURE_RETRY(write(output->target->fd, data, size));
		output_writing_since = 0;
		if (done < 0)
			return write_failed(output, "write");
		output->bytes += done;
		data += done;
		size -= done;
	}
	return -output->failed;
}

static int write_zstd(struct output *output, const void *data, size_t size, ZSTD_EndDirective mode)
{
	struct output_target *target = output->target;
	ZSTD_inBuffer in = { data, size, 0 };
	size_t left;

	do {
		ZSTD_outBuffer out = { target->packed, sizeof(target->packed), 0 };

		left = ZSTD_compressStream2(target->zstd, &out, &in, mode);
		must(ZSTD_isError(left) ? NULL : target);
		if (write_all(output, target->packed, out.pos))
			return -1;
	} while (mode == ZSTD_e_end ? left : in.pos < in.size);
	target->in_frame = mode != ZSTD_e_end;
	return 0;
}

static int write_gzip(struct output *output, const void *data, size_t size, int mode)
{
	struct output_target *target = output->target;
	z_stream *gzip = target->gzip;

	gzip->next_in = data;
	gzip->avail_in = size;
	do {
		gzip->next_out = target->packed;
		gzip->avail_out = sizeof(target->packed);
		deflate(gzip, mode);
		if (write_all(output, target->packed, sizeof(target->packed) - gzip->avail_out))
			return -1;
	} while (!gzip->avail_out);
	return 0;
}

int output_write(struct output *output, const void *data, size_t size)
{
	if (output->failed || !size)
		return -output->failed;
	if (output->target->zstd)
		return write_zstd(output, data, size, ZSTD_e_continue);
	if (output->target->gzip)
		return write_gzip(output, data, size, Z_NO_FLUSH);
	return write_all(output, data, size);
}

/* Ending the frame also writes its checksum. */
int output_flush(struct output *output)
{
	if (output->target->in_frame && !output->failed)
		return write_zstd(output, NULL, 0, ZSTD_e_end);
	return -output->failed;
}

static ssize_t write_stream(void *output, const char *data, size_t size)
{
	return output_write(output, data, size) ? 0 : (ssize_t)size;
}

FILE *output_stream(struct output *output)
{
	if (!output->target->stream)
		output->target->stream = must(
			fopencookie(output, "w", (cookie_io_functions_t){ .write = write_stream }));
	return output->target->stream;
}

void give_to_caller(int fd)
{
	const char *uid = getenv("SUDO_UID"), *gid = getenv("SUDO_GID");
	u64 user, group;

	if (!geteuid() && uid && gid && parse_count(uid, &user) && parse_count(gid, &group) &&
	    fchown(fd, user, group))
		say("cannot give the output to user %llu: %s", user, strerror(errno));
}

/* A trace shows what programs were doing, and a file that root made is of no use to its caller. */
static void make_private(int fd)
{
	struct stat status;

	if (fstat(fd, &status) || !S_ISREG(status.st_mode) || status.st_size)
		return;
	fchmod(fd, 0600);
	if (!status.st_uid)
		give_to_caller(fd);
}

static int open_file(struct output_target *target, const char *path, unsigned int flags)
{
	struct stat status;

	if (is_stdout(path))
		return fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
	if (flags & OUTPUT_LIVE || (!stat(path, &status) && !S_ISREG(status.st_mode)))
		return open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	target->final = realpath(path, NULL) ?: must(strdup(path));
	target->temporary = format("%.*s.fxtread-XXXXXX",
				   (int)(base_name(target->final) - target->final), target->final);
	return mkostemp(target->temporary, O_CLOEXEC);
}

static void start_compression(struct output_target *target, const char *path, unsigned int flags)
{
	const char *suffix = path ? strrchr(path, '.') : NULL;
	size_t i;

	if (flags & OUTPUT_GZIP) {
		target->gzip = zalloc(sizeof(*target->gzip));
		if (deflateInit2(target->gzip, Z_BEST_SPEED, Z_DEFLATED, MAX_WBITS + 16, 8,
				 Z_DEFAULT_STRATEGY) != Z_OK)
			must(NULL);
	} else if (flags & OUTPUT_ZSTD || (suffix && !strcmp(suffix, ".zst"))) {
		target->zstd = must(ZSTD_createCStream());
		target->in_frame = true;
		for (i = 0; i < ARRAY_SIZE(zstd_settings); i++)
			ZSTD_CCtx_setParameter(target->zstd, zstd_settings[i].name,
					       zstd_settings[i].value);
		/* A library that was built without threads refuses, and does the work in place. */
		if (flags & OUTPUT_PARALLEL)
			ZSTD_CCtx_setParameter(target->zstd, ZSTD_c_nbWorkers, 1);
	}
}

static void free_target(struct output_target *target)
{
	if (target->gzip)
		deflateEnd(target->gzip);
	free(target->gzip);
	ZSTD_freeCStream(target->zstd);
	free(target->temporary);
	free(target->final);
	free(target);
}

int output_check(const char *path, unsigned int flags)
{
	if (flags & OUTPUT_BINARY && is_stdout(path) && isatty(STDOUT_FILENO))
		return fail("will not write binary data to a terminal; add -o FILE or > FILE");
	return 0;
}

int output_open(struct output *output, const char *path, unsigned int flags)
{
	struct output_target *target;

	if (output_check(path, flags))
		return -1;
	target = zalloc(sizeof(*target));
	*output = (struct output){ .name = is_stdout(path) ? "standard output" : path };
	target->fd = open_file(target, path, flags);
	if (target->fd < 0) {
		write_failed(output, "create");
		free_target(target);
		return -1;
	}
	if (!is_stdout(path) || flags & OUTPUT_LIVE)
		make_private(target->fd);
	start_compression(target, path, flags);
	output->target = target;
	return 0;
}

int output_close(struct output *output, bool keep)
{
	struct output_target *target = output->target;

	if (target->stream)
		fclose(target->stream);
	if (target->gzip && keep && !output->failed)
		write_gzip(output, NULL, 0, Z_FINISH);
	if (keep)
		output_flush(output);
	if (close(target->fd) && !output->failed)
		write_failed(output, "write");
	if (target->temporary && keep && !output->failed &&
	    rename(target->temporary, target->final))
		write_failed(output, "create");
	if (target->temporary && (!keep || output->failed))
		unlink(target->temporary);
	free_target(target);
	output->target = NULL;
	return -(output->failed || !keep);
}
