// SPDX-License-Identifier: GPL-2.0-or-later
/* usage: embedding TEXT: run Python text in libpython. As a library, it churns for daemons.py. */
#include <stdlib.h>

void churn_for_ever(void);

void churn_for_ever(void)
{
	for (;;) {
		void *volatile block = malloc(100);

		free(block);
	}
}

#ifdef PROGRAM
void Py_Initialize(void);
int PyRun_SimpleString(const char *text);
int Py_FinalizeEx(void);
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
