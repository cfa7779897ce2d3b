// SPDX-License-Identifier: GPL-2.0-or-later
/* Records that only a stray write or a hostile process would put in the agent's rings. */
#include "scribbler.h"
#include "unit.h"

#define PID SCRIBBLER_PID
#define BLOCK 0x9000
/* What sample_script() leaves allocated: the block from its realloc. */
#define SAMPLE_HEAP 300

static struct model *record(word_list *script)
{
	struct model *model = record_script(script->at, script->count * sizeof(u64));

	expect_that(model, "the trace does not open: %s", said());
	vec_free(script);
	return model;
}

static void add_malloc(word_list *script, u64 size)
{
	script_event(script, &(struct mt_event){ MT_MALLOC, PID, PID,
						 .arg.heap = { .address = BLOCK, .size = size } });
}

TEST(sound_records_are_all_taken)
{
	word_list script = sample_script();
	struct model *model = record(&script);

	expect_equal(model->heap, SAMPLE_HEAP);
	expect_equal(model->recording.lost[MT_LOSS_OTHER], 0);
	model_free(model);
}

static const struct mt_event impossible[] = {
	{ MT_FREE, PID, PID, .arg.heap = { .stack = 1 << 30, .address = 0x3000 } },
	{ MT_FREE, PID, PID, .arg.heap = { .address = 0x3000, .size = UINT64_MAX } },
	{ MT_RELEASING, PID, PID + 1, .arg.heap = { .stack = 1 << 30, .address = BLOCK } },
	{ MT_RELEASING, PID, PID + 1, .arg.heap = { .address = BLOCK, .size = UINT64_MAX } },
	{ MT_UNMAPPING, PID, PID + 1, .arg.map = { .stack = 1 << 30, .size = 1 << 20 } },
	{ MT_MALLOC, PID, PID, .arg.heap = { .address = 0x8000, .size = 1, .pool = 7 } },
	{ MT_MALLOC, PID, PID, .arg.heap = { .address = 0x8000, .size = 1, .age = 7 } },
	{ MT_RAW_STACK, PID, PID, .arg.frames.id = UINT32_MAX },
	{ MT_CODE, PID, PID, .arg.code.object = UINT32_MAX },
	{ MT_END, PID, PID },
};

/* The calls after it are those that would make the reader act on an announced release. */
TEST_EACH(an_impossible_record_is_counted_as_lost, ARRAY_SIZE(impossible))
{
	word_list script = sample_script();
	struct model *model;

	script_event(&script, &impossible[run]);
	add_malloc(&script, 5);
	script_event(&script, &(struct mt_event){ MT_MMAP, PID, PID,
						  .arg.map = { .address = BLOCK, .size = 4096 } });
	model = record(&script);
	expect_equal(model->heap, SAMPLE_HEAP + 5);
	expect_equal(model->recording.lost[MT_LOSS_OTHER], 1);
	model_free(model);
}

TEST(a_record_that_cannot_be_decoded_is_counted_as_lost)
{
	word_list script = sample_script();
	size_t header = script.count + 1;
	struct model *model;

	add_malloc(&script, 5);
	script.at[header] ^= fxt_in_bits(1, FXT_EVENT_CATEGORY_BITS);
	model = record(&script);
	expect_equal(model->heap, SAMPLE_HEAP);
	expect_equal(model->recording.lost[MT_LOSS_OTHER], 1);
	model_free(model);
}

/* The module announces a munmap before the kernel has checked its arguments. */
TEST(a_munmap_that_is_bound_to_fail_releases_nothing)
{
	struct mt_event mmap = { MT_MMAP, PID, PID, .arg.map = { .address = BLOCK, .size = 4096 } };
	word_list script = sample_script();
	struct model *model;

	script_event(&script, &mmap);
	script_event(&script,
		     &(struct mt_event){ MT_UNMAPPING, PID, PID + 1, .arg.map.size = INT64_MAX });
	mmap.arg.map.address += 4096;
	script_event(&script, &mmap);
	model = record(&script);
	expect_equal(model->mapped, 8192);
	expect_equal(model->recording.lost[MT_LOSS_OTHER], 0);
	model_free(model);
}

TEST(a_time_in_the_future_is_brought_back)
{
	word_list script = sample_script();
	struct model *model;

	script_event(&script, &(struct mt_event){ MT_MALLOC, PID, PID, .time = UINT64_MAX,
						  .arg.heap = { .address = BLOCK, .size = 5 } });
	model = record(&script);
	expect_equal(model->heap, SAMPLE_HEAP + 5);
	expect(model->recording.ended <= monotonic_time());
	model_free(model);
}

TEST(a_head_between_two_words_is_survived)
{
	const struct scribble scribble = { .then_drain = true, .head_error = 3 };
	word_list script = sample_script();
	struct model *model;

	memcpy(vec_add(&script), &scribble, sizeof(scribble));
	add_malloc(&script, 5);
	model = record(&script);
	expect_equal(model->heap, SAMPLE_HEAP);
	expect(model->recording.lost[MT_LOSS_OTHER]);
	model_free(model);
}
