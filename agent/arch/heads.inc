/* SPDX-License-Identifier: GPL-2.0-or-later OR MIT */
/* For each hooks.S. The reader copies a head, with the addresses in it, and puts the displaced instructions at its end. */

.macro label name
	.globl \name
	.hidden \name
\name:
.endm

.macro begin name, function
	.balign 8
	label \name\()_start
.L\name:
	.quad \function
.endm

.macro finish name
.L\name\()_copy:
	label \name\()_end
.endm
