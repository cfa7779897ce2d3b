// SPDX-License-Identifier: GPL-2.0-or-later
/* The names in perf maps, whose code a script's frame is, and the keys of Python's code. */
#include "model/code/scripts.h"
#include "base/map.h"
#include "capture/generated/names.h"
#include "unit.h"

#include <memtrace/python/codes.h>

/* In the forms that V8 and HotSpot write. */
static const struct {
	const char *written, *name, *file;
	u32 line;
} jit_names[] = {
	{ "JS:~onUpload /srv/app.js:2:18", "onUpload", "/srv/app.js", 2 },
	{ "LazyCompile:*get size /my app/a.js:70", "get size", "/my app/a.js", 70 },
	{ "JS:^ file:///srv/main.mjs:4:34", "<anonymous>", "/srv/main.mjs", 4 },
	{ "JS:~alloc node:buffer:391:30", "alloc", "node:buffer", 391 },
	{ "JS:~", "", "", 0 },
	{ "void shop.Leak.unpack(byte[], java.lang.String)", "shop.Leak.unpack", "", 0 },
	{ "java.util.List shop.Leak.<init>()", "shop.Leak.<init>", "", 0 },
	{ "StubRoutines (1)", "StubRoutines (1)", "", 0 },
};

TEST_EACH(jit_names_are_parsed, ARRAY_SIZE(jit_names))
{
	autofree char *written = must(strdup(jit_names[run].written));
	struct source_frame frame = parse_jit_name(written);

	expect_string(frame.symbol, jit_names[run].name);
	expect_string(frame.file ?: "", jit_names[run].file);
	expect_equal(frame.line, jit_names[run].line);
}

static const struct {
	const char *name, *file, *library;
	enum role role;
} functions[] = {
	{ "malloc", "/home/ann/job.py", "", ROLE_OWN },
	{ "main", "<string>", "", ROLE_OWN },
	{ "<module>", "<ipython-input-3-9c1f>", "", ROLE_OWN },
	{ "main", "/home/ann/bin/job", "", ROLE_OWN },
	{ "<module>", "/opt/env/bin/black", "", ROLE_INSTALLED },
	{ "loads", "/usr/lib64/python3.9/json/__init__.py", "json", ROLE_INSTALLED },
	{ "f", "/opt/env/lib/python3.12/site-packages/six.py", "six", ROLE_INSTALLED },
	{ "f", "/usr/lib/python3/dist-packages/numpy/core/a.py", "numpy", ROLE_INSTALLED },
	{ "walk", "<frozen os>", "os", ROLE_INSTALLED },
	{ "dot", "<__array_function__ internals>", "", ROLE_INSTALLED },
	{ "__init__", "<string>", "", ROLE_RUNTIME },
	{ "_load", "<frozen importlib._bootstrap>", "importlib", ROLE_RUNTIME },
};

TEST_EACH(python_functions_have_owners, ARRAY_SIZE(functions))
{
	autofree char *library = library_of(functions[run].file);

	expect_equal(role_of_python(functions[run].name, functions[run].file), functions[run].role);
	expect_string(library ?: "", functions[run].library);
}

TEST(a_path_that_is_not_utf8_keeps_its_bytes)
{
	static const u16 path[] = { '/', 0xe9, 0xdce9, 0x20ac };
	autofree char *text = utf8_of_code_points((struct mt_text){ path, sizeof(path) }, 2);

	expect_string(text, "/\xc3\xa9\xe9\xe2\x82\xac");
}

/* Moving a blank line raises one byte of a line table, and lowers another. */
TEST(texts_whose_changes_cancel_have_different_keys)
{
	struct map seen = {};
	u8 text[67];
	size_t raised, lowered;

	for (raised = 0; raised < sizeof(text); raised++) {
		for (lowered = 0; lowered < sizeof(text); lowered++) {
			u64 key;

			if (raised == lowered)
				continue;
			memset(text, 1, sizeof(text));
			text[raised]++;
			text[lowered]--;
			key = mt_python_hash_text(0, (struct mt_text){ text, sizeof(text) });
			expect_equal(map_get(&seen, key), 0);
			map_set(&seen, key, 1);
		}
	}
	map_free(&seen);
}
