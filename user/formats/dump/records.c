// SPDX-License-Identifier: GPL-2.0-or-later
/* The fields of each of FXT's records, in the order in which the record holds them. */
#include "formats/dump/internal.h"

enum { SCHEDULING_LEGACY_SWITCH, SCHEDULING_SWITCH, SCHEDULING_WAKEUP };
enum { PROFILER_MODULE, PROFILER_MMAP, PROFILER_BACKTRACE };
enum { LARGE_BLOB };
enum { LARGE_BLOB_WITH_METADATA, LARGE_BLOB_PLAIN };

/* A name for @value, or the number itself. */
static void put_name(struct dump *dump, const char *key, const char *const *names, size_t count,
		     u64 value)
{
	if (value < count && names[value])
		line_word(&dump->line, key, names[value]);
	else
		line_unsigned(&dump->line, key, value);
}

static void put_bits(struct dump *dump, const char *key, struct fxt_range range)
{
	line_unsigned(&dump->line, key, header_bits(dump, range));
}

static void put_size(struct dump *dump)
{
	line_unsigned(&dump->line, "size", dump->record.size * sizeof(u64));
}

static void put_unknown_subtype(struct dump *dump, const char *key, unsigned int subtype)
{
	line_word(&dump->line, key, "unknown");
	line_unsigned(&dump->line, "subtype", subtype);
	put_size(dump);
}

/* The bytes whose count is in @range of the header. */
static struct mt_text take_counted(struct dump *dump, struct fxt_range range)
{
	return fxt_take_bytes(&dump->fields, header_bits(dump, range));
}

static void dump_provider_info(struct dump *dump, u32 id)
{
	struct mt_text name = take_counted(dump, FXT_PROVIDER_NAME_SIZE_BITS);

	line_word(&dump->line, "metadata", "provider_info");
	line_unsigned(&dump->line, "provider", id);
	line_text(&dump->line, "name", name);
	dump->provider = fxt_declare_provider(&dump->providers, id, name);
}

static void dump_metadata(struct dump *dump)
{
	static const char *const events[] = { "buffer_full" };
	static const char *const infos[] = { "magic" };
	unsigned int subtype = header_bits(dump, FXT_METADATA_TYPE_BITS);
	u32 id = header_bits(dump, FXT_PROVIDER_ID_BITS);

	if (subtype == FXT_PROVIDER_INFO) {
		dump_provider_info(dump, id);
	} else if (subtype == FXT_PROVIDER_SECTION) {
		line_word(&dump->line, "metadata", "provider_section");
		line_unsigned(&dump->line, "provider", id);
		dump->provider = fxt_provider(&dump->providers, id);
	} else if (subtype == FXT_PROVIDER_EVENT) {
		line_word(&dump->line, "metadata", "provider_event");
		line_unsigned(&dump->line, "provider", id);
		put_name(dump, "what", events, ARRAY_SIZE(events),
			 header_bits(dump, FXT_PROVIDER_EVENT_BITS));
	} else if (subtype == FXT_TRACE_INFO) {
		line_word(&dump->line, "metadata", "trace_info");
		put_name(dump, "what", infos, ARRAY_SIZE(infos),
			 header_bits(dump, FXT_TRACE_INFO_TYPE_BITS));
	} else {
		put_unknown_subtype(dump, "metadata", subtype);
	}
}

static void dump_initialization(struct dump *dump)
{
	dump->provider->ticks_per_second = fxt_take_word(&dump->fields);
	line_unsigned(&dump->line, "ticks_per_second", dump->provider->ticks_per_second);
}

static void dump_string_record(struct dump *dump)
{
	struct mt_text text = take_counted(dump, FXT_STRING_SIZE_BITS);

	put_bits(dump, "index", FXT_STRING_INDEX_BITS);
	line_text(&dump->line, "text", text);
	fxt_define_string(dump->provider, header_bits(dump, FXT_STRING_INDEX_BITS), text);
}

static void dump_thread_record(struct dump *dump)
{
	struct fxt_ids ids;

	fxt_take_thread(&dump->fields, FXT_INLINE_THREAD, &ids);
	put_bits(dump, "index", FXT_THREAD_INDEX_BITS);
	line_unsigned(&dump->line, "pid", ids.pid);
	line_unsigned(&dump->line, "tid", ids.tid);
	fxt_define_thread(dump->provider, header_bits(dump, FXT_THREAD_INDEX_BITS), ids);
}

static const struct {
	const char *name;
	const char *id_key; /* for the types that end with an id */
} event_types[] = {
	[FXT_INSTANT] = { "instant" },
	[FXT_COUNTER] = { "counter", "counter_id" },
	[FXT_DURATION_BEGIN] = { "duration_begin" },
	[FXT_DURATION_END] = { "duration_end" },
	[FXT_DURATION_COMPLETE] = { "duration_complete" },
	[FXT_ASYNC_BEGIN] = { "async_begin", "correlation_id" },
	[FXT_ASYNC_INSTANT] = { "async_instant", "correlation_id" },
	[FXT_ASYNC_END] = { "async_end", "correlation_id" },
	[FXT_FLOW_BEGIN] = { "flow_begin", "flow_id" },
	[FXT_FLOW_STEP] = { "flow_step", "flow_id" },
	[FXT_FLOW_END] = { "flow_end", "flow_id" },
};

static void dump_event(struct dump *dump)
{
	unsigned int type = header_bits(dump, FXT_EVENT_TYPE_BITS);
	bool known = type < ARRAY_SIZE(event_types);

	if (known)
		line_word(&dump->line, "event", event_types[type].name);
	else
		put_unknown_subtype(dump, "event", type);
	dump_time(dump, "");
	dump_thread(dump, "", header_bits(dump, FXT_EVENT_THREAD_BITS));
	dump_string(dump, "category", header_bits(dump, FXT_EVENT_CATEGORY_BITS));
	dump_string(dump, "name", header_bits(dump, FXT_EVENT_NAME_BITS));
	dump_arguments(dump, header_bits(dump, FXT_EVENT_NR_ARGS_BITS));
	if (type == FXT_DURATION_COMPLETE)
		dump_time(dump, "end_");
	else if (known && event_types[type].id_key)
		dump_number(dump, event_types[type].id_key);
}

static void dump_blob(struct dump *dump)
{
	static const char *const types[] = {
		[FXT_BLOB_RAW] = "raw",
		[FXT_BLOB_LAST_BRANCH] = "last_branch",
		[FXT_BLOB_PERFETTO] = "perfetto",
	};
	struct fxt_fields start = dump->fields;
	struct mt_text payload;

	/* Even our own blobs must be whole as FXT sees them. */
	fxt_take_string(&dump->fields, header_bits(dump, FXT_BLOB_NAME_BITS));
	payload = take_counted(dump, FXT_BLOB_SIZE_BITS);
	put_name(dump, "blob", types, ARRAY_SIZE(types), header_bits(dump, FXT_BLOB_TYPE_BITS));
	if (dump->provider->is_memtrace && dump_memtrace_blob(dump))
		return;
	if (dump->fields.overrun)
		return;
	dump->fields = start;
	dump_string(dump, "name", header_bits(dump, FXT_BLOB_NAME_BITS));
	line_unsigned(&dump->line, "payload_size", payload.size);
	line_hex(&dump->line, "payload", payload);
}

static void dump_userspace_object(struct dump *dump)
{
	unsigned int thread = header_bits(dump, FXT_USER_OBJECT_THREAD_BITS);
	struct fxt_ids ids;

	dump_pointer(dump, "pointer");
	if (thread == FXT_INLINE_THREAD)
		dump_number(dump, "pid");
	else if (fxt_take_thread(&dump->fields, thread, &ids))
		line_unsigned(&dump->line, "pid", ids.pid);
	else
		line_unsigned(&dump->line, "undefined_thread", thread);
	dump_string(dump, "name", header_bits(dump, FXT_OBJECT_NAME_BITS));
	dump_arguments(dump, header_bits(dump, FXT_OBJECT_NR_ARGS_BITS));
}

static void dump_kernel_object(struct dump *dump)
{
	static const char *const types[] = {
		[FXT_OBJECT_PROCESS] = "process",
		[FXT_OBJECT_THREAD] = "thread",
	};

	put_name(dump, "object", types, ARRAY_SIZE(types),
		 header_bits(dump, FXT_KERNEL_OBJECT_TYPE_BITS));
	dump_number(dump, "koid");
	dump_string(dump, "name", header_bits(dump, FXT_OBJECT_NAME_BITS));
	dump_arguments(dump, header_bits(dump, FXT_OBJECT_NR_ARGS_BITS));
}

static void put_outgoing_state(struct dump *dump, unsigned int state)
{
	static const char *const states[] = {
		"new", "running", "suspended", "blocked", "dying", "dead",
	};

	put_name(dump, "outgoing_state", states, ARRAY_SIZE(states), state);
}

static void dump_legacy_switch(struct dump *dump)
{
	line_word(&dump->line, "scheduling", "legacy_switch");
	dump_time(dump, "");
	put_bits(dump, "cpu", FXT_LEGACY_CPU_BITS);
	put_outgoing_state(dump, header_bits(dump, FXT_LEGACY_STATE_BITS));
	dump_thread(dump, "outgoing_", header_bits(dump, FXT_LEGACY_OUTGOING_THREAD_BITS));
	dump_thread(dump, "incoming_", header_bits(dump, FXT_LEGACY_INCOMING_THREAD_BITS));
	put_bits(dump, "outgoing_priority", FXT_LEGACY_OUTGOING_PRIORITY_BITS);
	put_bits(dump, "incoming_priority", FXT_LEGACY_INCOMING_PRIORITY_BITS);
}

static void dump_switch(struct dump *dump)
{
	line_word(&dump->line, "scheduling", "context_switch");
	dump_time(dump, "");
	put_bits(dump, "cpu", FXT_SCHEDULING_CPU_BITS);
	put_outgoing_state(dump, header_bits(dump, FXT_SWITCH_STATE_BITS));
	dump_number(dump, "outgoing_tid");
	dump_number(dump, "incoming_tid");
	dump_arguments(dump, header_bits(dump, FXT_SCHEDULING_NR_ARGS_BITS));
}

static void dump_wakeup(struct dump *dump)
{
	line_word(&dump->line, "scheduling", "wakeup");
	dump_time(dump, "");
	put_bits(dump, "cpu", FXT_SCHEDULING_CPU_BITS);
	dump_number(dump, "tid");
	dump_arguments(dump, header_bits(dump, FXT_SCHEDULING_NR_ARGS_BITS));
}

static void dump_scheduling(struct dump *dump)
{
	unsigned int subtype = header_bits(dump, FXT_SCHEDULING_TYPE_BITS);

	if (subtype == SCHEDULING_LEGACY_SWITCH)
		dump_legacy_switch(dump);
	else if (subtype == SCHEDULING_SWITCH)
		dump_switch(dump);
	else if (subtype == SCHEDULING_WAKEUP)
		dump_wakeup(dump);
	else
		put_unknown_subtype(dump, "scheduling", subtype);
}

static void dump_log(struct dump *dump)
{
	dump_time(dump, "");
	dump_thread(dump, "", header_bits(dump, FXT_LOG_THREAD_BITS));
	line_text(&dump->line, "text", take_counted(dump, FXT_LOG_SIZE_BITS));
}

static void dump_module(struct dump *dump)
{
	put_bits(dump, "module", FXT_MODULE_ID_BITS);
	line_text(&dump->line, "name", take_counted(dump, FXT_MODULE_NAME_SIZE_BITS));
	line_hex(&dump->line, "build_id", take_counted(dump, FXT_MODULE_BUILD_ID_SIZE_BITS));
}

static void dump_module_mapping(struct dump *dump)
{
	put_bits(dump, "module", FXT_MODULE_ID_BITS);
	put_bits(dump, "flags", FXT_MAPPING_FLAGS_BITS);
	dump_pointer(dump, "start");
	dump_number(dump, "length");
	dump_pointer(dump, "vaddr");
}

static void dump_backtrace(struct dump *dump)
{
	unsigned int count = header_bits(dump, FXT_BACKTRACE_NR_FRAMES_BITS);

	line_open(&dump->line, "frames", '[');
	for (; count; count--)
		dump_pointer(dump, NULL);
	line_close(&dump->line, ']');
}

struct layout {
	const char *name;
	void (*dump)(struct dump *dump);
};

static void dump_profiler(struct dump *dump)
{
	static const struct layout subtypes[] = {
		[PROFILER_MODULE] = { "module", dump_module },
		[PROFILER_MMAP] = { "mmap", dump_module_mapping },
		[PROFILER_BACKTRACE] = { "backtrace", dump_backtrace },
	};
	unsigned int subtype = header_bits(dump, FXT_PROFILER_TYPE_BITS);

	if (subtype >= ARRAY_SIZE(subtypes)) {
		put_unknown_subtype(dump, "profiler", subtype);
		return;
	}
	line_word(&dump->line, "profiler", subtypes[subtype].name);
	dump_time(dump, "");
	dump_thread(dump, "", header_bits(dump, FXT_PROFILER_THREAD_BITS));
	subtypes[subtype].dump(dump);
}

/* It may be gigabytes, so only as much is shown as an ordinary blob could hold. */
static void dump_large_payload(struct dump *dump, u64 size)
{
	struct fxt_fields *fields = &dump->fields;
	u64 words_left = dump->record.size - (fields->next - dump->record.words);
	u64 bytes_in_view = (fields->end - fields->next) * sizeof(u64);
	u64 shown = min(size, min(bytes_in_view, FXT_MAX_BYTES));

	if (size > words_left * sizeof(u64))
		fields->overrun = true;
	line_unsigned(&dump->line, "payload_size", size);
	line_hex(&dump->line, shown < size ? "payload_start" : "payload",
		 fxt_take_bytes(fields, shown));
}

static void dump_large_head(struct dump *dump, bool with_metadata)
{
	u64 refs = fxt_take_word(&dump->fields);

	line_word(&dump->line, "large", "blob");
	dump_string(dump, "category", fxt_bits(refs, FXT_LARGE_BLOB_CATEGORY_BITS));
	dump_string(dump, "name", fxt_bits(refs, FXT_LARGE_BLOB_NAME_BITS));
	if (with_metadata) {
		dump_time(dump, "");
		dump_thread(dump, "", fxt_bits(refs, FXT_LARGE_BLOB_THREAD_BITS));
		dump_arguments(dump, fxt_bits(refs, FXT_LARGE_BLOB_NR_ARGS_BITS));
	}
}

static void dump_large(struct dump *dump)
{
	unsigned int subtype = header_bits(dump, FXT_LARGE_TYPE_BITS);
	unsigned int form = header_bits(dump, FXT_LARGE_BLOB_FORMAT_BITS);
	u64 payload_size;

	if (subtype != LARGE_BLOB || form > LARGE_BLOB_PLAIN) {
		put_unknown_subtype(dump, "large", subtype);
		return;
	}
	dump_large_head(dump, form == LARGE_BLOB_WITH_METADATA);
	payload_size = fxt_take_word(&dump->fields);
	/* With only its start in view, fields that seem not to fit may just be long. */
	if (dump->fields.overrun && dump->record.count < dump->record.size) {
		dump->fields.overrun = false;
		line_begin(&dump->line, dump->record.offset, "large", FXT_LARGE);
		line_word(&dump->line, "large", "blob");
		put_size(dump);
		return;
	}
	dump_large_payload(dump, payload_size);
}

static const struct layout layouts[] = {
	[FXT_METADATA] = { "metadata", dump_metadata },
	[FXT_INITIALIZATION] = { "initialization", dump_initialization },
	[FXT_STRING] = { "string", dump_string_record },
	[FXT_THREAD] = { "thread", dump_thread_record },
	[FXT_EVENT] = { "event", dump_event },
	[FXT_BLOB] = { "blob", dump_blob },
	[FXT_USER_OBJECT] = { "userspace_object", dump_userspace_object },
	[FXT_KERNEL_OBJECT] = { "kernel_object", dump_kernel_object },
	[FXT_SCHEDULING] = { "scheduling", dump_scheduling },
	[FXT_LOG] = { "log", dump_log },
	[FXT_PROFILER] = { "profiler", dump_profiler },
	[FXT_LARGE] = { "large", dump_large },
};

bool dump_record(struct dump *dump)
{
	const struct fxt_record *record = &dump->record;
	unsigned int type = fxt_type(record->words[0]);

	dump->fields = (struct fxt_fields){
		.provider = dump->provider,
		.next = record->words + 1,
		.end = record->words + record->count,
	};
	line_begin(&dump->line, record->offset, layouts[type].name ?: "unknown", type);
	if (layouts[type].dump) {
		layouts[type].dump(dump);
		return !dump->fields.overrun;
	}
	/* JSON has the type of every record. */
	if (!dump->line.json)
		line_unsigned(&dump->line, "type", type);
	put_size(dump);
	return true;
}
