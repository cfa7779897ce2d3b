// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * usage: false_python ROUNDS: pass for CPython 3.11, and allocate while its structures are damaged.
 * It begins with two frames that call each other, in a loop.
 */
#include "ledger.h"

#include <stdint.h>

#define ROUNDS_OF_DAMAGE 8
#define KERNEL_ADDRESS 0xffff888000001000
#define COMPACT_ASCII 0xe4
#define WORD(offset) ((offset) / sizeof(uintptr_t))

typedef uintptr_t object[WORD(256)];

static struct {
	object interpreter, thread, c_frame, frames[2], code, name, file, lines;
} world;

const unsigned long Py_Version = 0x030b00f0;
object _PyRuntime, PyCode_Type;
static char *passing_page;

void *PyGILState_GetThisThreadState(void);
void _PyEval_EvalFrameDefault(void);

void *PyGILState_GetThisThreadState(void)
{
	return world.thread;
}

__attribute__((noinline)) void _PyEval_EvalFrameDefault(void)
{
	free(use(malloc(1000)));
	CHECK(munmap(PRIVATE_MAPPING(PAGE, PROT_READ), PAGE) == 0);
}

static void make_string(object string, const char *text)
{
	string[WORD(16)] = strlen(text);
	string[WORD(32)] = COMPACT_ASCII;
	strcpy((char *)&string[WORD(48)], text);
}

static void make_world(void)
{
	memset(&world, 0, sizeof(world));
	_PyRuntime[WORD(40)] = (uintptr_t)world.interpreter;
	world.interpreter[WORD(16)] = (uintptr_t)world.thread;
	world.thread[WORD(56)] = (uintptr_t)world.c_frame;
	world.thread[WORD(152)] = pthread_self();
	world.c_frame[WORD(8)] = (uintptr_t)world.frames[0];
	for (int i = 0; i < 2; i++) {
		world.frames[i][WORD(32)] = (uintptr_t)world.code;
		world.frames[i][WORD(48)] = (uintptr_t)world.frames[!i];
		world.frames[i][WORD(56)] = (uintptr_t)&world.code[WORD(184)];
	}
	world.code[WORD(8)] = (uintptr_t)PyCode_Type;
	world.code[WORD(112)] = (uintptr_t)world.file;
	world.code[WORD(120)] = (uintptr_t)world.name;
	world.code[WORD(136)] = (uintptr_t)world.lines;
	make_string(world.name, "round_and_round");
	make_string(world.file, "/loop.py");
	world.lines[WORD(16)] = 8;
}

static uintptr_t noise(void)
{
	uintptr_t inside = (uintptr_t)&world + random() % sizeof(world);
	uintptr_t some_object = (uintptr_t)&world +
				inside % sizeof(world) / sizeof(object) * sizeof(object);
	uintptr_t kinds[] = {
		random() % 300, 1UL << random() % 64, -(random() % 64), (uintptr_t)random() << 33,
		inside,		some_object,	      KERNEL_ADDRESS,	(uintptr_t)passing_page,
	};

	return kinds[random() % COUNT_OF(kinds)];
}

/* Mostly a word that is in use. The lists of threads and interpreters get loops too. */
static void damage(void)
{
	uintptr_t *words = (uintptr_t *)&world;
	size_t at = random() % WORD(sizeof(world));

	for (int tries = 0; tries < 50 && !words[at]; tries++)
		at = random() % WORD(sizeof(world));
	words[at] = noise();
	world.thread[WORD(8)] = (uintptr_t)world.thread;
	world.interpreter[WORD(0)] = (uintptr_t)world.interpreter;
}

/* Each page is read once while it is there, and again once it has gone. */
static void run_round(void)
{
	passing_page = PRIVATE_MAPPING(PAGE, PROT_READ | PROT_WRITE);
	memcpy(passing_page, world.frames, sizeof(world.frames));
	for (int i = 0; i < ROUNDS_OF_DAMAGE; i++) {
		_PyEval_EvalFrameDefault();
		damage();
	}
	CHECK(munmap(passing_page, PAGE) == 0);
	_PyEval_EvalFrameDefault();
}

int main(int argc, char **argv)
{
	CHECK(argc == 2);
	for (long round = strtol(argv[1], NULL, 10); round > 0; round--) {
		make_world();
		run_round();
	}
	print_line("unharmed\n");
	return 0;
}
