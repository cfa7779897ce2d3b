// SPDX-License-Identifier: GPL-2.0-or-later
#include "fixtures.h"
#include "unit.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

struct folder {
	char path[32];
	char *file;
};

/* With one file, which holds "old". */
static struct folder make_folder(const char *name)
{
	struct folder folder = { "/tmp/memtrace-unit-XXXXXX" };
	FILE *file;

	expect(mkdtemp(folder.path));
	folder.file = format("%s/%s", folder.path, name);
	file = fopen(folder.file, "w");
	expect(file && fputs("old", file) >= 0 && !fclose(file));
	return folder;
}

static void remove_folder(struct folder *folder)
{
	expect(!unlink(folder->file));
	expect_that(!rmdir(folder->path), "a temporary file was left in %s", folder->path);
	free(folder->file);
}

static void expect_content(const struct folder *folder, const char *wanted)
{
	byte_list bytes = take_file(open(folder->file, O_RDONLY));

	vec_add(&bytes);
	expect_string((const char *)bytes.at, wanted);
	vec_free(&bytes);
}

TEST(a_file_appears_whole_and_private_at_the_close)
{
	struct folder folder = make_folder("out");
	struct output output;
	struct stat status;

	expect(!output_open(&output, folder.file, 0));
	expect(!output_write(&output, "new", 3) && !output_flush(&output));
	fputs(" text", output_stream(&output));
	expect_content(&folder, "old");
	expect(!output_close(&output, true));
	expect_content(&folder, "new text");
	expect(!stat(folder.file, &status));
	expect_equal(status.st_mode & 0777, 0600);
	remove_folder(&folder);
}

TEST(a_discarded_output_leaves_the_old_file)
{
	struct folder folder = make_folder("out");
	struct output output;

	expect(!output_open(&output, folder.file, 0) && !output_write(&output, "new", 3));
	expect_equal(output_close(&output, false), -1);
	expect_content(&folder, "old");
	remove_folder(&folder);
}

static const unsigned int compressions[] = { 0, OUTPUT_ZSTD, OUTPUT_GZIP };

/* A compressor first writes, and so fails, within the close. */
TEST_EACH(a_failed_output_leaves_the_old_file, ARRAY_SIZE(compressions))
{
	struct folder folder = make_folder("out");
	struct output output;
	struct rlimit limit;
	const char *message;
	int result;

	signal(SIGXFSZ, SIG_IGN);
	expect(!output_open(&output, folder.file, compressions[run]));
	/* Check reports through a file too, so nothing is asserted under the limit. */
	getrlimit(RLIMIT_FSIZE, &limit);
	setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 4, limit.rlim_max });
	output_write(&output, "too long", 8);
	output_write(&output, "and more", 8);
	result = output_close(&output, true);
	setrlimit(RLIMIT_FSIZE, &limit);

	expect_equal(result, -1);
	message = said();
	expect_within(message, "File too large; free some space");
	expect_string(strchr(message, '\n'), "\n");
	expect_content(&folder, "old");
	remove_folder(&folder);
}

TEST(a_live_output_is_readable_at_once_and_always_kept)
{
	struct folder folder = make_folder("out");
	struct output output;

	expect(!output_open(&output, folder.file, OUTPUT_LIVE) && !output_write(&output, "n", 1));
	expect_content(&folder, "n");
	output_close(&output, false);
	expect_content(&folder, "n");
	remove_folder(&folder);
}

TEST(a_name_that_ends_in_zst_is_compressed)
{
	struct folder folder = make_folder("out.zst");
	struct output output;
	char text[8] = {};
	byte_list bytes;

	expect(!output_open(&output, folder.file, 0) && !output_write(&output, "new", 3));
	expect(!output_close(&output, true));
	bytes = take_file(open(folder.file, O_RDONLY));
	expect_equal(ZSTD_decompress(text, sizeof(text), bytes.at, bytes.count), 3);
	expect_string(text, "new");
	vec_free(&bytes);
	remove_folder(&folder);
}

TEST(a_path_that_cannot_be_created_is_named)
{
	struct folder folder = make_folder("out");
	autofree char *path = format("%s/below", folder.file);
	struct output output;

	expect_equal(output_open(&output, path, 0), -1);
	expect_within(said(), "out/below: Not a directory");
	remove_folder(&folder);
}
