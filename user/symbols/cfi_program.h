/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Running one function's CFA instructions. libdw runs them from the start for
 * every address asked about, which is too slow to hold a process for.
 */
#ifndef SYMBOLS_CFI_PROGRAM_H
#define SYMBOLS_CFI_PROGRAM_H

#include "base/util.h"

#include <memtrace/unwind.h>

/* Reading past the end gives zeros. */
struct cfi_bytes {
	const u8 *at, *end;
};

u64 cfi_fixed(struct cfi_bytes *bytes, size_t size);
u64 cfi_unsigned(struct cfi_bytes *bytes);
s64 cfi_signed(struct cfi_bytes *bytes);

struct cfi_program {
	struct cfi_bytes initial, instructions;
	u64 code_factor;
	s64 data_factor;
	u64 start, end;
};

/* @rule holds from @address until the next call, or the function's end. */
typedef void (*cfi_row_fn)(void *context, u64 address, struct mt_rule rule);

void cfi_run(const struct cfi_program *program, cfi_row_fn emit, void *context);

#endif
