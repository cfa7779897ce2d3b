// SPDX-License-Identifier: GPL-2.0-or-later
/* memtrace's blobs, shown as its events are: with a time, a thread and arguments. */
#include "base/decode.h"
#include "formats/dump/internal.h"

static void put_address(struct line *line, const void *item)
{
	line_pointer(line, NULL, *(const u64 *)item);
}

static void put_id(struct line *line, const void *item)
{
	line_unsigned(line, NULL, *(const u32 *)item);
}

static void put_source_line(struct line *line, const void *item)
{
	const struct source_line *source = item;

	line_open(line, NULL, '[');
	line_unsigned(line, NULL, source->function);
	line_unsigned(line, NULL, source->line);
	line_close(line, ']');
}

static void put_resident_site(struct line *line, const void *item)
{
	const struct resident_site *site = item;

	line_open(line, NULL, '{');
	line_unsigned(line, "tid", site->tid);
	line_unsigned(line, "stack", site->stack);
	line_unsigned(line, "touched", site->touched);
	line_unsigned(line, "idle", site->idle);
	line_unsigned(line, "pinned", site->pinned);
	line_close(line, '}');
}

static void put_paged_site(struct line *line, const void *item)
{
	const struct paged_site *site = item;

	line_open(line, NULL, '{');
	line_unsigned(line, "tid", site->tid);
	line_unsigned(line, "stack", site->stack);
	line_unsigned(line, "swapped", site->swapped);
	line_unsigned(line, "touched_mapped", site->touched_mapped);
	line_close(line, '}');
}

static void put_lost_site(struct line *line, const void *item)
{
	const struct lost_site *site = item;

	line_open(line, NULL, '{');
	line_unsigned(line, "tid", site->tid);
	line_unsigned(line, "stack", site->stack);
	line_unsigned(line, "bytes", site->bytes);
	line_unsigned(line, "blocks", site->blocks);
	line_close(line, '}');
}

static void put_held_site(struct line *line, const void *item)
{
	const struct held_site *site = item;

	line_open(line, NULL, '{');
	line_unsigned(line, "stack", site->stack);
	line_unsigned(line, "from", site->from);
	line_unsigned(line, "bytes", site->bytes);
	line_close(line, '}');
}

static void put_site_change(struct line *line, const void *item)
{
	const struct site_change *change = item;

	line_open(line, NULL, '{');
	line_unsigned(line, "stack", change->stack);
	line_unsigned(line, "pool", change->pool);
	line_signed(line, "change", change->amount);
	line_close(line, '}');
}

static void put_size_count(struct line *line, const void *item)
{
	const struct size_count *size = item;

	line_open(line, NULL, '[');
	line_unsigned(line, NULL, size->size);
	line_unsigned(line, NULL, size->count);
	line_close(line, ']');
}

static void put_number(struct line *line, const void *item)
{
	line_unsigned(line, NULL, *(const u64 *)item);
}

static void put_kernel_level(struct line *line, const void *item)
{
	const struct kernel_level *level = item;

	line_open(line, NULL, '[');
	line_unsigned(line, NULL, level->stack);
	line_unsigned(line, NULL, level->bytes);
	line_close(line, ']');
}

/* The records whose first text is an array. */
static const struct list {
	size_t item_size;
	void (*put)(struct line *line, const void *item);
} lists[MT_NR_TYPES] = {
	[MT_RAW_STACK] = { sizeof(u64), put_address },
	[MT_STACK_COPY] = { sizeof(u64), put_address },
	[MT_LOCATION] = { sizeof(struct source_line), put_source_line },
	[MT_STACK] = { sizeof(u32), put_id },
	[MT_FOLD] = { sizeof(u32), put_id },
	[MT_SAVED_TOTALS] = { sizeof(u64), put_address },
	[MT_SAVED_SITES] = { sizeof(u64), put_address },
	[MT_RESIDENT] = { sizeof(struct resident_site), put_resident_site },
	[MT_PAGED] = { sizeof(struct paged_site), put_paged_site },
	[MT_LEVELS] = { sizeof(struct site_change), put_site_change },
	[MT_SAVED_SIZES] = { sizeof(struct size_count), put_size_count },
	[MT_CENSUS] = { sizeof(u64), put_number },
	[MT_KERNEL_LEVELS] = { sizeof(struct kernel_level), put_kernel_level },
	[MT_KERNEL_ALLOC] = { sizeof(u64), put_address },
	[MT_POINTER_SCAN] = { sizeof(struct lost_site), put_lost_site },
	[MT_LOST_GROUP] = { sizeof(u32), put_id },
	[MT_HOLDER] = { sizeof(struct held_site), put_held_site },
};

static void put_list(struct line *line, const char *key, struct mt_text items,
		     const struct list *list)
{
	size_t i;

	line_open(line, key, '[');
	for (i = 0; i < items.size / list->item_size; i++)
		list->put(line, (const u8 *)items.data + i * list->item_size);
	line_close(line, ']');
}

static bool is_binary(enum mt_type type, unsigned int position)
{
	return (type == MT_OBJECT && position == MT_TEXT_OBJECT_BUILD_ID) ||
	       (type == MT_STACK_COPY && position == MT_TEXT_COPY_BYTES);
}

static void put_text(struct line *line, const struct mt_event *event, unsigned int position)
{
	const char *key = mt_layouts[event->type].texts[position];

	if (position == 0 && lists[event->type].put)
		put_list(line, key, event->text[position], &lists[event->type]);
	else if (event->type == MT_PACKED)
		line_unsigned(line, key, event->text[position].size);
	else if (is_binary(event->type, position))
		line_hex(line, key, event->text[position]);
	else
		line_text(line, key, event->text[position]);
}

static void put_arguments(struct line *line, const struct mt_event *event)
{
	const struct mt_layout *layout = &mt_layouts[event->type];
	unsigned int i;

	line_open(line, "args", '{');
	for (i = 0; i < layout->nr_args; i++) {
		bool is_pointer = layout->pointers & (1U << i);

		if (is_pointer)
			line_pointer(line, layout->args[i], event->arg.word[i]);
		else
			line_unsigned(line, layout->args[i], event->arg.word[i]);
	}
	for (i = 0; i < layout->nr_texts; i++)
		put_text(line, event, i);
	line_close(line, '}');
}

void dump_memtrace_event(struct line *line, const struct mt_event *event)
{
	line_unsigned(line, "time", event->time);
	line_unsigned(line, "pid", event->pid);
	line_unsigned(line, "tid", event->tid);
	line_text(line, "name", text_of(mt_layouts[event->type].name));
	put_arguments(line, event);
}

bool dump_memtrace_blob(struct dump *dump)
{
	struct mt_event event;
	enum decoded decoded = decode_record(dump->record.words, NULL, &event);

	if (decoded == DECODED_DAMAGED)
		dump->fields.overrun = true;
	if (decoded != DECODED_EVENT)
		return false;
	dump_memtrace_event(&dump->line, &event);
	if (event.type == MT_PACKED)
		dump->problem = unpacker_add(dump->unpacker, &event);
	return true;
}
