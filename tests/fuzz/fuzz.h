/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef FUZZ_FUZZ_H
#define FUZZ_FUZZ_H

#include "unit/fixtures.h"

#include <assert.h>

int LLVMFuzzerTestOneInput(const u8 *data, size_t size);

#endif
