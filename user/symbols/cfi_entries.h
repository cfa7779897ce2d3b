/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Listing the frame description entries (FDEs) of .eh_frame and .debug_frame. */
#ifndef SYMBOLS_CFI_ENTRIES_H
#define SYMBOLS_CFI_ENTRIES_H

#include "symbols/binary.h"
#include "symbols/cfi_program.h"

/* Its instructions point into the binary. */
struct fde {
	struct cfi_program program;
	bool is_signal_frame;
};

typedef VEC(struct fde) fde_list;

/* In order of address. The list is the caller's to free. */
fde_list list_fdes(struct binary *binary);

#endif
