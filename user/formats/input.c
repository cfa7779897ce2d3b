// SPDX-License-Identifier: GPL-2.0-or-later
#include "formats/input.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>
#include <zstd.h>

#define FOLLOW_MICROSECONDS 100000
#define PROGRESS_INTERVAL (SECOND / 2)

struct input_source {
	int fd;
	u64 file_size, file_offset;
	u64 next_progress; /* 0 if none is shown */
	bool showed_progress;
	ssize_t (*read)(struct input *input, void *to, size_t size);
	ZSTD_DStream *zstd;
	z_stream gzip;
	bool in_frame;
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
		fprintf(stderr, "\033[Kreading: %llu%%\r",
			min(100, 100 * source->file_offset / source->file_size));
	else
		fprintf(stderr, "\033[Kreading: %s\r", size_text((s64)source->file_offset).text);
}

static ssize_t read_file(struct input *input, void *to, size_t size)
{
	struct input_source *source = input->source;
	ssize_t got;

	for (;;) {
		got = TEMP_FAILURE_RETRY(read(source->fd, to, size));
		if (got < 0)
			return fail("cannot read %s: %s", input->name, strerror(errno));
		if (got || !input->follow || lseek(source->fd, 0, SEEK_CUR) < 0)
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

	if (out->pos || source->packed.pos != before)
		source->in_frame = result;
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
	if (result == Z_BUF_ERROR)
		return NULL;
	source->in_frame = result == Z_OK;
	if (result == Z_STREAM_END)
		result = inflateReset(gzip);
	return result == Z_OK ? NULL : gzip->msg ?: "bad gzip data";
}

static ssize_t read_packed(struct input *input, void *to, size_t size)
{
	struct input_source *source = input->source;
	ZSTD_outBuffer out = { to, size, 0 };
	const char *problem;
	ssize_t got;

	for (;;) {
		problem = source->zstd ? unpack_zstd(source, &out) : unpack_gzip(source, &out);
		if (problem)
			return fail("%s is damaged near offset %llu of its compressed bytes: %s",
				    input->name,
				    source->file_offset - source->packed.size + source->packed.pos,
				    problem);
		if (out.pos)
			return (ssize_t)out.pos;
		if (source->packed.pos < source->packed.size)
			continue;
		got = read_file(input, source->packed_bytes, sizeof(source->packed_bytes));
		if (got <= 0) {
			input->cut = source->in_frame;
			return got;
		}
		source->packed = (ZSTD_inBuffer){ source->packed_bytes, got, 0 };
	}
}

static int choose_reader(struct input *input)
{
	struct input_source *source = input->source;
	u8 *start = source->packed_bytes;
	size_t size = 0;
	ssize_t got = 1;

	for (; size < 4 && got; size += got) {
		got = read_file(input, start + size, sizeof(source->packed_bytes) - size);
		if (got < 0)
			return -1;
	}
	source->packed = (ZSTD_inBuffer){ start, size, 0 };
	if (size && !memcmp(start, "\x28\xb5\x2f\xfd", min(size, 4))) {
		source->zstd = must(ZSTD_createDStream());
		source->in_frame = true;
		input->compressed = true;
	} else if (size >= 2 && !memcmp(start, "\x1f\x8b", 2)) {
		must(inflateInit2(&source->gzip, MAX_WBITS + 16) == Z_OK ? source : NULL);
		input->compressed = true;
	}
	source->read = input->compressed ? read_packed : read_plain;
	return 0;
}

int input_fill(struct input *input, size_t size)
{
	u8 *window = (u8 *)input->source->window;
	ssize_t got = 1;

	if (input->size >= size)
		return 0;
	if (!input->source->read && choose_reader(input))
		return -1;
	input->data = memmove(window, input->data, input->size);
	for (; input->size < size && got; input->size += got) {
		got = input->source->read(input, window + input->size, INPUT_WINDOW - input->size);
		if (got < 0)
			return -1;
	}
	return 0;
}

int input_open_fd(struct input *input, int fd, const char *name)
{
	struct input_source *source = zalloc(sizeof(*source));
	struct stat status = {};

	*input = (struct input){ .name = name, .data = (u8 *)source->window, .source = source };
	source->fd = fd;
	if (!fstat(fd, &status) && S_ISREG(status.st_mode))
		source->file_size = status.st_size;
	if (is_styled_terminal(STDERR_FILENO))
		source->next_progress = monotonic_time() + 2 * PROGRESS_INTERVAL;
	if (!isatty(fd))
		return 0;
	input_close(input);
	return fail("%s is a terminal; name a trace file, or pipe one in", name);
}

int input_open(struct input *input, const char *path)
{
	bool piped = !strcmp(path, "-");
	int fd = piped ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return fail("cannot open %s: %s", path, strerror(errno));
	return input_open_fd(input, fd, piped ? "standard input" : path);
}

void input_close(struct input *input)
{
	struct input_source *source = input->source;

	if (source->showed_progress)
		fputs("\033[K", stderr);
	if (input->compressed && !source->zstd)
		inflateEnd(&source->gzip);
	ZSTD_freeDStream(source->zstd);
	close(source->fd);
	free(source);
}

static bool looks_like_text(const u8 *bytes, size_t size)
{
	while (size--)
		if (bytes[size] < ' ' && !memchr("\t\n\r", bytes[size], 3))
			return false;
	return true;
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
		if (input->size >= strlen(kinds[i].start) &&
		    !memcmp(input->data, kinds[i].start, strlen(kinds[i].start)))
			return kinds[i].kind;
	if (looks_like_text(input->data, min(input->size, 512)))
		return "text";
	/* Protocol buffers have no magic, but these begin with the tag of a low field. */
	if (input->data[0] == '\n' || input->data[0] == 0x48)
		return "a pprof profile or a Perfetto trace, which are outputs only";
	return "binary data of an unknown kind";
}
