// SPDX-License-Identifier: GPL-2.0-or-later
/* A C program loads this, and the C++ library with it, where nothing else can see them. */
#include "../ledger.h"

#include <cstdint>
#include <new>

extern "C" void site_cxx_plugin(void);

void site_cxx_plugin(void)
{
	volatile size_t too_much = SIZE_MAX / 4;

	delete[] static_cast<char *>(ALLOCATED(new char[70], 70));
	FREED(70);
	try {
		use(new char[too_much]);
		CHECK(false);
	} catch (const std::bad_alloc &) {
		ALLOCATED(new long, sizeof(long));
	}
	print_ledger();
}
