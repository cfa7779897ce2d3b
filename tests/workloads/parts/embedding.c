// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * usage: embedding TEXT: run Python text in libpython.
 *        unloading TEXT: the same, but in a libpython that comes and goes beside a busy thread.
 *        lending TEXT: the same, on a thread that borrows the state of a busy one.
 * As a library, it churns for daemons.py.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

void Py_Initialize(void);
int PyRun_SimpleString(const char *text);
int Py_FinalizeEx(void);
void *PyEval_SaveThread(void);
void PyEval_RestoreThread(void *state);

void *churn_for_ever(void *unused);

void *churn_for_ever(void *unused __attribute__((unused)))
{
	for (;;) {
		void *volatile block = malloc(100);

		free(block);
	}
}

#ifdef UNLOADING
int main(int argc, char **argv)
{
	pthread_t thread;

	if (argc != 2 || pthread_create(&thread, NULL, churn_for_ever, NULL))
		return 2;
	for (int round = 0; round < 10; round++) {
		void *library = dlopen("libpython3.11.so.1.0", RTLD_NOW);

		((void (*)(void))dlsym(library, "Py_Initialize"))();
		if (((int (*)(const char *))dlsym(library, "PyRun_SimpleString"))(argv[1]) ||
		    ((int (*)(void))dlsym(library, "Py_FinalizeEx"))() || dlclose(library))
			return 1;
	}
	return 0;
}
#endif

#ifdef LENDING
/* More than a walk takes, so that the stack is cut. */
#define DEPTH 300

static void *lent_state;

static void *borrow(void *text)
{
	PyEval_RestoreThread(lent_state);
	_exit(PyRun_SimpleString(text));
}

static void descend(int depth)
{
	if (depth)
		descend(depth - 1);
	else
		churn_for_ever(NULL);
}

int main(int argc, char **argv)
{
	pthread_t thread;

	Py_Initialize();
	lent_state = PyEval_SaveThread();
	if (argc == 2 && !pthread_create(&thread, NULL, borrow, argv[1]))
		descend(DEPTH);
	return 2;
}
#endif

#ifdef PROGRAM
extern char PyCode_Type[], _PyRuntime[];

int main(int argc, char **argv)
{
	/* Reading them gives this program its own copies, which the library then uses. */
	if (argc != 2 || *(volatile char *)PyCode_Type + *(volatile char *)_PyRuntime < 0)
		return 2;
	Py_Initialize();
	return PyRun_SimpleString(argv[1]) || Py_FinalizeEx();
}
#endif
