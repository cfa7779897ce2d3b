// SPDX-License-Identifier: GPL-2.0-or-later
#include "formats/input.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>
#include <zstd.h>

/* The most that Linux allows any user by default. */
#define PIPE_BYTES (1 << 20)
#define FOLLOW_MICROSECONDS 100000
#define PROGRESS_DELAY SECOND
#define PROGRESS_INTERVAL (SECOND / 2)

#define ZSTD_MAGIC "\x28\xb5\x2f\xfd"
#define GZIP_MAGIC "\x1f\x8b"
/* Adding 16 tells zlib to expect a gzip header. */
#define GZIP_WINDOW_BITS (MAX_WBITS + 16)

#define TEXT_SAMPLE_BYTES 512
/* Protocol buffers have no magic. These are the tags that such files begin with. */
#define TAG_OF_FIRST_FIELD 0x0a /* Perfetto's packet, and pprof's sample type */
#define TAG_OF_PPROF_TIME 0x48 /* which Go writes first */

struct input_source {
	int fd;
	u64 file_size; /* 0 unless it is a regular file */
	u64 file_offset;
	u64 next_progress; /* 0 if none is shown */
	bool showed_progress;
	/* NULL until the first bytes have shown whether they are compressed. */
	ssize_t (*read)(struct input *input, void *to, size_t size);
	ZSTD_DStream *zstd;
	z_stream gzip;
	bool in_frame;
	/* The file's own bytes. zstd's descriptions of buffers serve for gzip too. */
	ZSTD_inBuffer packed;
	u8 packed_bytes[INPUT_WINDOW / 2];
	u64 window[INPUT_WINDOW / sizeof(u64)];
};

static void show_progress(struct input *input)
{
	struct input_source *source = input->source;
	u64 now = monotonic_time();

	if (now < source->next_progress)
		return;
	source->next_progress = now + PROGRESS_INTERVAL;
	source->showed_progress = true;
	if (source->file_size)
		fprintf(stderr, ERASE_LINE "reading: %llu%%\r",
			min(100, 100 * source->file_offset / source->file_size));
	else
		fprintf(stderr, ERASE_LINE "reading: %s\r",
			size_text((s64)source->file_offset).text);
}

/* A pipe's end is final, but a file may grow. */
static bool waits_for_more(const struct input *input)
{
	return input->follow && lseek(input->source->fd, 0, SEEK_CUR) >= 0;
}

static ssize_t read_file(struct input *input, void *to, size_t size)
{
	struct input_source *source = input->source;
	ssize_t got;

	for (;;) {
		got = TEMP_FAILURE_RETRY(read(source->fd, to, size));
		if (got < 0)
			return fail("cannot read %s: %s", input->name, strerror(errno));
		if (got || !waits_for_more(input))
			break;
		fflush(NULL);
		usleep(FOLLOW_MICROSECONDS);
	}
	source->file_offset += got;
	if (source->next_progress && !input->follow)
		show_progress(input);
	return got;
}

/* The bytes that were read to recognize the compression come first. */
static ssize_t read_plain(struct input *input, void *to, size_t size)
{
	ZSTD_inBuffer *packed = &input->source->packed;

	if (packed->pos == packed->size)
		return read_file(input, to, size);
	size = min(size, packed->size - packed->pos);
	memcpy(to, input->source->packed_bytes + packed->pos, size);
	packed->pos += size;
	return (ssize_t)size;
}

/* Each of these returns what is wrong, or NULL. */
static const char *unpack_zstd(struct input_source *source, ZSTD_outBuffer *out)
{
	size_t before = source->packed.pos;
	size_t result = ZSTD_decompressStream(source->zstd, out, &source->packed);

	/* 0 says that a frame has ended, but only from the call that ended it. */
	if (out->pos || source->packed.pos != before)
		source->in_frame = result != 0;
	return ZSTD_isError(result) ? ZSTD_getErrorName(result) : NULL;
}

static const char *unpack_gzip(struct input_source *source, ZSTD_outBuffer *out)
{
	z_stream *gzip = &source->gzip;
	int result;

	gzip->next_in = source->packed_bytes + source->packed.pos;
	gzip->avail_in = source->packed.size - source->packed.pos;
	gzip->next_out = out->dst;
	gzip->avail_out = out->size;
	result = inflate(gzip, Z_NO_FLUSH);
	source->packed.pos = source->packed.size - gzip->avail_in;
	out->pos = out->size - gzip->avail_out;
	/* This only says that it needs more input. */
	if (result == Z_BUF_ERROR)
		return NULL;
	source->in_frame = result == Z_OK;
	if (result == Z_STREAM_END)
		result = inflateReset(gzip);
	if (result == Z_OK)
		return NULL;
	return gzip->msg ?: "bad gzip data";
}

static int fail_to_unpack(const struct input *input, const char *problem)
{
	const struct input_source *source = input->source;
	size_t unread = source->packed.size - source->packed.pos;

	return fail("%s is damaged near offset %llu of its compressed bytes: %s", input->name,
		    source->file_offset - unread, problem);
}

static ssize_t read_packed(struct input *input, void *to, size_t size)
{
	struct input_source *source = input->source;
	ZSTD_outBuffer out = { .dst = to, .size = size };
	const char *problem;
	ssize_t got;

	for (;;) {
		problem = source->zstd ? unpack_zstd(source, &out) : unpack_gzip(source, &out);
		if (problem)
			return fail_to_unpack(input, problem);
		if (out.pos)
			return (ssize_t)out.pos;
		if (source->packed.pos < source->packed.size)
			continue;
		got = read_file(input, source->packed_bytes, sizeof(source->packed_bytes));
		if (got <= 0) {
			input->cut = source->in_frame;
			return got;
		}
		source->packed = (ZSTD_inBuffer){ .src = source->packed_bytes, .size = got };
	}
}

/* Read enough to tell a magic number by. */
static int read_first_bytes(struct input *input)
{
	struct input_source *source = input->source;
	ZSTD_inBuffer *packed = &source->packed;

	packed->src = source->packed_bytes;
	while (packed->size < strlen(ZSTD_MAGIC)) {
		ssize_t got = read_file(input, source->packed_bytes + packed->size,
					sizeof(source->packed_bytes) - packed->size);

		if (got <= 0)
			return (int)got;
		packed->size += got;
	}
	return 0;
}

/* A file that ends within the magic number counts too, as one that is cut short. */
static bool is_zstd(const ZSTD_inBuffer *start)
{
	return start->size && !memcmp(start->src, ZSTD_MAGIC, min(start->size, strlen(ZSTD_MAGIC)));
}

static bool is_gzip(const ZSTD_inBuffer *start)
{
	size_t size = strlen(GZIP_MAGIC);

	return start->size >= size && !memcmp(start->src, GZIP_MAGIC, size);
}

static int choose_reader(struct input *input)
{
	struct input_source *source = input->source;

	if (read_first_bytes(input))
		return -1;
	if (is_zstd(&source->packed)) {
		source->zstd = must(ZSTD_createDStream());
		source->in_frame = true;
		input->compressed = true;
	} else if (is_gzip(&source->packed)) {
		if (inflateInit2(&source->gzip, GZIP_WINDOW_BITS) != Z_OK)
			out_of_memory();
		input->compressed = true;
	}
	source->read = input->compressed ? read_packed : read_plain;
	return 0;
}

int input_fill(struct input *input, size_t size)
{
	struct input_source *source = input->source;
	u8 *window = (u8 *)source->window;

	if (input->size >= size)
		return 0;
	if (!source->read && choose_reader(input))
		return -1;
	memmove(window, input->data, input->size);
	input->data = window;
	while (input->size < size) {
		ssize_t got = source->read(input, window + input->size, INPUT_WINDOW - input->size);

		if (got <= 0)
			return (int)got;
		input->size += got;
	}
	return 0;
}

int input_open_fd(struct input *input, int fd, const char *name)
{
	struct input_source *source;
	struct stat status;

	if (isatty(fd)) {
		close(fd);
		return fail("%s is a terminal; name a trace file, or pipe one in", name);
	}
	source = zalloc(sizeof(*source));
	source->fd = fd;
	if (!fstat(fd, &status) && S_ISREG(status.st_mode))
		source->file_size = status.st_size;
	/* A longer pipe wakes its writer less often. This fails for anything else, which does no harm. */
	if (fcntl(fd, F_GETPIPE_SZ) < PIPE_BYTES)
		fcntl(fd, F_SETPIPE_SZ, PIPE_BYTES);
	if (is_styled_terminal(STDERR_FILENO))
		source->next_progress = monotonic_time() + PROGRESS_DELAY;
	*input = (struct input){ .name = name, .data = (u8 *)source->window, .source = source };
	return 0;
}

int fail_to_open(const char *path)
{
	bool needs_root = errno == EACCES && geteuid();

	return fail("cannot open %s: %s%s", path, strerror(errno),
		    needs_root ? "; run fxtread with sudo" : "");
}

int input_open(struct input *input, const char *path)
{
	bool piped = !strcmp(path, "-");
	int fd = piped ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return fail_to_open(path);
	return input_open_fd(input, fd, piped ? "standard input" : path);
}

void input_close(struct input *input)
{
	struct input_source *source = input->source;

	if (source->showed_progress)
		fputs(ERASE_LINE, stderr);
	if (input->compressed && !source->zstd)
		inflateEnd(&source->gzip);
	ZSTD_freeDStream(source->zstd);
	close(source->fd);
	free(source);
}

static bool looks_like_text(const u8 *bytes, size_t size)
{
	size_t i;

	for (i = 0; i < size; i++)
		if (bytes[i] < ' ' && bytes[i] != '\t' && bytes[i] != '\n' && bytes[i] != '\r')
			return false;
	return true;
}

static bool input_starts_with(const struct input *input, const char *start)
{
	return input->size >= strlen(start) && !memcmp(input->data, start, strlen(start));
}

const char *input_guess(const struct input *input)
{
	static const struct {
		const char *start, *kind;
	} kinds[] = {
		{ "\177ELF", "an ELF program or library" },
		{ "PERFILE2", "a perf.data file" },
		{ "\xfd\x37zXZ", "xz-compressed (run unxz on it)" },
		{ "BZh", "bzip2-compressed (run bunzip2 on it)" },
		{ "PK\3\4", "a zip archive" },
		{ "\x89PNG", "a PNG image" },
		{ "{", "JSON" },
		{ "<", "HTML or XML" },
		{ "v 1", "a heaptrack recording" },
	};
	size_t i;

	for (i = 0; i < ARRAY_SIZE(kinds); i++)
		if (input_starts_with(input, kinds[i].start))
			return kinds[i].kind;
	if (looks_like_text(input->data, min(input->size, TEXT_SAMPLE_BYTES)))
		return "text";
	if (input->data[0] == TAG_OF_FIRST_FIELD || input->data[0] == TAG_OF_PPROF_TIME)
		return "a pprof profile or a Perfetto trace, which are outputs only";
	return "binary data of an unknown kind";
}
