// SPDX-License-Identifier: GPL-2.0-or-later
/* The expected values are what C, POSIX and the allocators' manuals say that each call does. */
#include "unit.h"

#include <errno.h>
#include <memtrace/calls.h>
#include <memtrace/signatures.h>

#define OLD 0x1000
#define NEW 0x2000
#define SLOT 0x3000
#define HALF_OF_ALL (1ULL << 63)

static bool read_slot(u64 address, u64 *word)
{
	*word = NEW;
	return address == SLOT;
}

static struct mt_probe probe_for(const char *function)
{
	struct mt_probe probe = {};
	enum mt_family family;

	expect_that(mt_known_signature(function, &family, &probe), "%s is not known", function);
	return probe;
}

static const struct {
	const char *function;
	u64 args[MT_MAX_PROBE_ARG], result;
	struct {
		u64 address, size, old;
	} record; /* all zero for none */
	u64 survivor;
} calls[] = {
	{ "malloc", { 10 }, NEW, { NEW, 10 }, NEW },
	{ "malloc", { 0 }, NEW, { NEW, 0 }, NEW },
	{ "malloc", { 0 }, 0 },
	{ "malloc", { 10 }, 0, { 0, 10 } },
	{ "calloc", { 3, 10 }, NEW, { NEW, 30 }, NEW },
	{ "calloc", { HALF_OF_ALL, 2 }, 0, { 0, MT_IMPOSSIBLE_SIZE } },
	{ "realloc", { 0, 10 }, NEW, { NEW, 10 }, NEW },
	{ "realloc", { 0, 10 }, 0, { 0, 10 } },
	{ "realloc", { OLD, 10 }, NEW, { NEW, 10, OLD }, NEW },
	{ "realloc", { OLD, 10 }, OLD, { OLD, 10, OLD }, OLD },
	{ "realloc", { OLD, 10 }, 0, { 0, 10, OLD }, OLD },
	/* glibc frees the block, and musl gives an empty one. */
	{ "realloc", { OLD, 0 }, 0, { 0, 0, OLD }, 0 },
	{ "realloc", { OLD, 0 }, NEW, { NEW, 0, OLD }, NEW },
	/* The product wraps to zero, which must not read as realloc(p, 0). */
	{ "reallocarray", { OLD, HALF_OF_ALL, 2 }, 0, { 0, MT_IMPOSSIBLE_SIZE, OLD }, OLD },
	{ "posix_memalign", { SLOT, 64, 10 }, 0, { NEW, 10 }, NEW },
	/* It returns an int, so the upper half of the register is anything. */
	{ "posix_memalign", { SLOT, 64, 10 }, HALF_OF_ALL, { NEW, 10 }, NEW },
	{ "posix_memalign", { SLOT, 3, 10 }, ENOMEM, { 0, 10 } },
	{ "posix_memalign", { SLOT + 1, 64, 10 }, 0, { 0, 10 } },
	{ "aligned_alloc", { 64, 128 }, NEW, { NEW, 128 }, NEW },
	{ "xallocx", { OLD, 100 }, 112, { OLD, 100, OLD }, OLD },
	{ "xallocx", { OLD, 100 }, 64, { 0, 100, OLD }, OLD },
	{ "scalable_aligned_realloc", { OLD, 10, 64 }, NEW, { NEW, 10, OLD }, NEW },
	/* It has filled the buffer that it was given. */
	{ "mi_realpath", { SLOT, OLD }, OLD },
	{ "mi_strdup", { 0 }, 0 },
	{ "mi_heap_recalloc", { SLOT, OLD, 3, 10 }, NEW, { NEW, 30, OLD }, NEW },
	{ "_ZnamSt11align_val_tRKSt9nothrow_t", { 10, 64 }, NEW, { NEW, 10 }, NEW },
};

TEST_EACH(a_call_makes_its_record, ARRAY_SIZE(calls))
{
	struct mt_probe probe = probe_for(calls[run].function);
	struct mt_call call = mt_call_begin(&probe, calls[run].args);
	u64 block = mt_returned_block(&probe, &call, calls[run].result, read_slot);
	struct mt_heap_call record = {};
	bool is_written = mt_call_end(&probe, &call, block, &record);

	expect_equal(is_written,
		     calls[run].record.address || calls[run].record.size || calls[run].record.old);
	if (!is_written)
		return;
	expect_equal(record.address, calls[run].record.address);
	expect_equal(record.size, calls[run].record.size);
	expect_equal(record.old, calls[run].record.old);
	expect_equal(mt_surviving_block(&record), calls[run].survivor);
}

static struct mt_call begin(const char *function, u64 first, u64 second)
{
	struct mt_probe probe = probe_for(function);

	return mt_call_begin(&probe, (const u64[MT_MAX_PROBE_ARG]){ first, second });
}

static struct mt_heap_call end(const struct mt_call *call, u64 block)
{
	struct mt_heap_call record = {};

	expect(mt_call_end(&(struct mt_probe){}, call, block, &record));
	return record;
}

TEST(a_pool_of_one_size_needs_no_size_argument)
{
	struct mt_probe probe = { .fixed_size = 48, .count_arg = 2 };

	expect_equal(mt_call_begin(&probe, (const u64[MT_MAX_PROBE_ARG]){ SLOT, 2 }).size, 96);
}

TEST(a_reallocf_that_fails_has_freed_its_block)
{
	struct mt_call call = begin("reallocf", OLD, 10);
	struct mt_heap_call record;

	call.old_released = true;
	record = end(&call, 0);
	expect(!mt_call_failed(&record));
	expect_equal(record.old, OLD);
	expect_equal(mt_surviving_block(&record), 0);
	expect_equal(mt_call_loss(&record), MT_LOSS_HEAP);
}

TEST(a_resize_that_is_not_sampled_still_frees_or_keeps_the_old_block)
{
	struct mt_sampler sampler = { .until = 1000 };
	struct mt_call call = begin("realloc", OLD, 10);
	struct mt_heap_call record;

	mt_call_sample(&call, &sampler, 4096);
	expect_equal(sampler.until, 990);
	record = end(&call, NEW);
	expect_equal(record.address, 0);
	expect_equal(mt_surviving_block(&record), 0);
	record = end(&call, 0);
	expect_equal(mt_surviving_block(&record), OLD);
	expect_equal(mt_call_loss(&record), MT_LOSS_OTHER);
}

TEST(a_block_that_grows_in_place_can_be_sampled_for_the_first_time)
{
	struct mt_probe probe = probe_for("xallocx");
	struct mt_call call = begin("xallocx", OLD, 100);
	struct mt_heap_call record;

	call.old = 0;
	record = end(&call, mt_returned_block(&probe, &call, 100, read_slot));
	expect_equal(record.address, OLD);
	expect_equal(record.old, 0);
}

TEST(a_block_that_cannot_grow_in_place_is_no_failure)
{
	struct mt_probe probe = probe_for("mi_expand");
	struct mt_call call = begin("mi_expand", OLD, 100);
	struct mt_heap_call record = {};

	expect(mt_call_end(&probe, &call, 0, &record));
	expect(record.nested);
	expect_equal(mt_surviving_block(&record), OLD);
}

TEST(a_string_is_sampled_once_its_size_is_known)
{
	struct mt_call call = begin("mi_heap_strdup", SLOT, OLD);
	struct mt_sampler sampler = { .until = 1000 };

	mt_call_sample(&call, &sampler, 4096);
	expect(call.wanted && call.awaits_size);
	mt_call_measure(&call, 10, &sampler, 4096);
	expect_equal(sampler.until, 990);
	expect(!call.wanted);
	expect_equal(call.heap, SLOT);
}

TEST(a_block_is_released_by_one_of_two_nested_calls)
{
	struct mt_call outer = begin("reallocf", OLD, 10);
	struct mt_call same = begin("realloc", OLD, 10), other = begin("realloc", SLOT, 10);

	mt_call_nest(&same, &outer, 0);
	mt_call_nest(&other, &outer, 0);
	expect_equal(end(&same, NEW).old, 0);
	expect_equal(end(&other, NEW).old, SLOT);
	expect(end(&same, NEW).nested);
	expect(!end(&outer, NEW).nested);
	expect(mt_call_counts(MT_INNER));
	expect(!mt_call_counts(MT_FORWARDED));
}

TEST(an_inner_call_is_never_sampled_and_uses_up_no_bytes)
{
	struct mt_call outer = begin("calloc", 1, 5000), inner = begin("malloc", 5000, 0);
	struct mt_sampler sampler = { .until = 1000 };

	mt_call_nest(&inner, &outer, 4096);
	mt_call_sample(&inner, &sampler, 4096);
	expect_equal(sampler.until, 1000);
	expect(!mt_call_end(&(struct mt_probe){}, &inner, NEW, &(struct mt_heap_call){}));
}

static const char *const strangers[] = {
	"new", /* only under a prefix */
	"je_zalloc",
	"mi_heap_new", /* it makes a heap */
	"malloc_usable_size",
	"_ZnwmPv", /* placement new */
	"_ZdlPvS_", /* placement delete */
	"_ZnwmR5Arena",
	"",
};

TEST_EACH(a_function_that_gives_no_block_has_no_signature, ARRAY_SIZE(strangers))
{
	enum mt_family family;

	expect(!mt_known_signature(strangers[run], &family, &(struct mt_probe){}));
}

static const char *const releases[] = {
	"free@GLIBC_2.2.5", "__libc_free", "_rjem_sdallocx",	     "mi_free_size",
	"_ZdlPv",	    "_ZdaPvm",	   "_ZdlPvmSt11align_val_t", "_ZdlPvRKSt9nothrow_t",
};

TEST_EACH(a_release_takes_its_block_first, ARRAY_SIZE(releases))
{
	struct mt_probe probe = probe_for(releases[run]);

	expect_equal(probe.action, MT_PROBE_RELEASE);
	expect_equal(probe.block_arg, 1);
}
