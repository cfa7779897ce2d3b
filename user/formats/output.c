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

#define PRIVATE_MODE (S_IRUSR | S_IWUSR)
#define PACKED_BYTES (128 << 10)

/* Adding 16 tells zlib to write a gzip header. */
#define GZIP_WINDOW_BITS (MAX_WBITS + 16)
#define GZIP_MEMORY_LEVEL 8 /* zlib's default */

/* A record is most like the last few. Looking no further back is both quicker and smaller. */
static const struct {
	ZSTD_cParameter name;
	int value;
} zstd_settings[] = {
	{ .name = ZSTD_c_compressionLevel, .value = 1 }, { .name = ZSTD_c_windowLog, .value = 17 },
	{ .name = ZSTD_c_hashLog, .value = 8 },		 { .name = ZSTD_c_minMatch, .value = 7 },
	{ .name = ZSTD_c_checksumFlag, .value = 1 },
};

/* It skips more bytes after a failed search, and leaves them without Huffman codes. */
#define QUICK_ZSTD_LEVEL (-4)

struct output_target {
	int fd;
	char *temporary, *final; /* NULL if it is written in place */
	FILE *stream;
	ZSTD_CStream *zstd;
	bool in_frame;
	bool is_racing; /* it is live and parallel, so a traced program may be waiting for it */
	z_stream *gzip;
	u8 packed[PACKED_BYTES];
};

static bool is_stdout(const char *path)
{
	return !path || !strcmp(path, "-");
}

static int status_of(const struct output *output)
{
	return output->failed ? -1 : 0;
}

static int write_failed(struct output *output, const char *action)
{
	const char *cure = "";

	if (errno == ENOSPC || errno == EDQUOT || errno == EFBIG)
		cure = "; free some space, or write elsewhere with -o (FILE.zst is smaller)";
	else if (errno == EPIPE)
		cure = "; keep its reader running, or write a file with -o";
	output->failed = true;
	output->error = errno;
	if (output->is_quiet)
		return -1;
	return fail("cannot %s %s: %s%s", action, output->name, strerror(errno), cure);
}

static int write_all(struct output *output, const u8 *data, size_t size)
{
	if (output->limit && output->bytes + size > output->limit && !output->failed) {
		errno = EFBIG;
		return write_failed(output, "write");
	}
	while (size && !output->failed) {
		ssize_t done = TEMP_FAILURE_RETRY(write(output->target->fd, data, size));

		if (done < 0)
			return write_failed(output, "write");
		output->bytes += done;
		data += done;
		size -= done;
	}
	return status_of(output);
}

static int write_zstd(struct output *output, const void *data, size_t size, ZSTD_EndDirective mode)
{
	struct output_target *target = output->target;
	ZSTD_inBuffer in = { .src = data, .size = size };
	bool is_done;

	do {
		ZSTD_outBuffer out = { .dst = target->packed, .size = sizeof(target->packed) };
		size_t unflushed = ZSTD_compressStream2(target->zstd, &out, &in, mode);

		if (ZSTD_isError(unflushed))
			out_of_memory();
		if (write_all(output, target->packed, out.pos))
			return -1;
		is_done = mode == ZSTD_e_end ? !unflushed : in.pos == in.size;
	} while (!is_done);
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
		return status_of(output);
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
	return status_of(output);
}

static ssize_t write_stream(void *output, const char *data, size_t size)
{
	return output_write(output, data, size) ? 0 : (ssize_t)size;
}

FILE *output_stream(struct output *output)
{
	const cookie_io_functions_t functions = { .write = write_stream };

	if (!output->target->stream)
		output->target->stream = must(fopencookie(output, "w", functions));
	return output->target->stream;
}

void give_to_caller(int fd)
{
	const char *uid = getenv("SUDO_UID"), *gid = getenv("SUDO_GID");
	u64 user, group;

	if (geteuid() != 0 || !uid || !gid)
		return;
	if (!parse_count(uid, &user) || !parse_count(gid, &group))
		return;
	if (fchown(fd, user, group))
		say("cannot give the output to user %llu: %s", user, strerror(errno));
}

/* A trace shows what programs were doing, and a file that root made is of no use to its caller. */
static void make_private(int fd)
{
	struct stat status;

	if (fstat(fd, &status) || !S_ISREG(status.st_mode) || status.st_size)
		return;
	fchmod(fd, PRIVATE_MODE);
	if (status.st_uid == 0)
		give_to_caller(fd);
}

bool output_is_stream(const char *path)
{
	struct stat status;

	if (is_stdout(path))
		return true;
	return !stat(path, &status) && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode);
}

/* It lies beside the file that it will replace, which a symbolic link may lead to. */
static int open_temporary(struct output_target *target, const char *path)
{
	int directory_length;

	target->final = realpath(path, NULL);
	if (!target->final)
		target->final = must(strdup(path));
	directory_length = (int)(base_name(target->final) - target->final);
	target->temporary = format("%.*s.fxtread-XXXXXX", directory_length, target->final);
	return mkostemp(target->temporary, O_CLOEXEC);
}

static int open_file(struct output_target *target, const char *path, unsigned int flags)
{
	if (is_stdout(path))
		return fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
	/* A rename would replace a device or a pipe, and would find a directory only at the end. */
	if (flags & OUTPUT_LIVE || output_is_stream(path) || is_directory(path))
		return open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, PRIVATE_MODE);
	return open_temporary(target, path);
}

static void start_gzip(struct output_target *target)
{
	target->gzip = zalloc(sizeof(*target->gzip));
	if (deflateInit2(target->gzip, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW_BITS,
			 GZIP_MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
		out_of_memory();
}

static void start_zstd(struct output_target *target, unsigned int flags)
{
	size_t i;

	target->zstd = must(ZSTD_createCStream());
	target->in_frame = true;
	target->is_racing = flags & OUTPUT_LIVE && flags & OUTPUT_PARALLEL;
	for (i = 0; i < ARRAY_SIZE(zstd_settings); i++)
		ZSTD_CCtx_setParameter(target->zstd, zstd_settings[i].name, zstd_settings[i].value);
	/* A library that was built without threads refuses, and does the work in place. */
	if (flags & OUTPUT_PARALLEL)
		ZSTD_CCtx_setParameter(target->zstd, ZSTD_c_nbWorkers, 1);
}

void output_prefer_speed(struct output *output)
{
	if (output->target->is_racing)
		ZSTD_CCtx_setParameter(output->target->zstd, ZSTD_c_compressionLevel,
				       QUICK_ZSTD_LEVEL);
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
	*output = (struct output){ .name = is_stdout(path) ? "standard output" : path,
				   .is_quiet = flags & OUTPUT_QUIET };
	target->fd = open_file(target, path, flags);
	if (target->fd < 0) {
		write_failed(output, "create");
		free_target(target);
		return -1;
	}
	if (!is_stdout(path) || flags & OUTPUT_LIVE)
		make_private(target->fd);
	if (flags & OUTPUT_GZIP)
		start_gzip(target);
	else if (flags & OUTPUT_ZSTD || ends_with(path, ".zst"))
		start_zstd(target, flags);
	output->target = target;
	return 0;
}

static void end_compression(struct output *output)
{
	if (output->target->gzip && !output->failed)
		write_gzip(output, NULL, 0, Z_FINISH);
	output_flush(output);
}

static void rename_or_remove(struct output *output, bool keep)
{
	const struct output_target *target = output->target;

	if (keep && !output->failed) {
		if (!rename(target->temporary, target->final))
			return;
		write_failed(output, "create");
	}
	unlink(target->temporary);
}

int output_close(struct output *output, bool keep)
{
	struct output_target *target = output->target;

	if (target->stream)
		fclose(target->stream);
	if (keep)
		end_compression(output);
	if (close(target->fd) && !output->failed)
		write_failed(output, "write");
	if (target->temporary)
		rename_or_remove(output, keep);
	free_target(target);
	output->target = NULL;
	return keep ? status_of(output) : -1;
}
