/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The ELF file in .gnu_debugdata, where Fedora and RHEL keep a stripped binary's symbols. */
#ifndef SYMBOLS_MINI_DEBUG_INFO_H
#define SYMBOLS_MINI_DEBUG_INFO_H

#include "symbols/elf_file.h"

bool open_mini_debug_info(struct elf_file *file, struct elf_file *mini);

#endif
