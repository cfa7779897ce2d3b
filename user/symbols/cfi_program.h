/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Running one function's call frame instructions. libdw runs them from the start
 * for every address asked about, which is too slow to hold a process for.
 */
#ifndef SYMBOLS_CFI_PROGRAM_H
#define SYMBOLS_CFI_PROGRAM_H

#include "arch/frames.h"

struct cfi_program {
	struct byte_reader initial; /* the CIE's instructions */
	struct byte_reader instructions; /* the FDE's */
	u64 code_factor;
	s64 data_factor;
	u64 start, end;
};

void cfi_run(const struct cfi_program *program, rule_fn emit, void *context);

#endif
