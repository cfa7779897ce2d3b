// SPDX-License-Identifier: GPL-2.0-or-later
/* A C program loads this, and the C++ library with it, where nothing else can see them. */
#include "../ledger.h"

#include <new>

extern "C" void site_cxx_plugin(void);

void site_cxx_plugin(void)
{
	volatile size_t too_much = -1UL / 4;

	delete[] static_cast<char *>(GOT(new char[70], 70));
	GAVE(70);
	try {
		use(new char[too_much]);
		CHECK(false);
	} catch (const std::bad_alloc &) {
		GOT(new long, sizeof(long));
	}
	print_ledger();
}
