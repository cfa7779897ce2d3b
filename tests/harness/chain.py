# SPDX-License-Identifier: GPL-2.0-or-later
"""The stack that tests/workloads/parts/chain.c allocates from, as its source gives it."""

from .cases import equal
from .readers import line_of, profile

CHAIN_BYTES = 43210
CALLS = {"chain_inlined": "use(malloc(", "chain_static": "use(chain_inlined(", "chain_exported": "use(chain_static("}


def chain_samples(run, trace="trace.fxt", *options):
    return [sample for sample in profile(run, trace, *options).samples if sample.values["alloc_space"] == CHAIN_BYTES]


def check_chain(run, trace="trace.fxt", *options, times=1):
    """With `times`, that many processes have each allocated once."""
    wanted = [(function, line_of("parts/chain.c", call)) for function, call in CALLS.items()]
    samples = chain_samples(run, trace, *options)
    equal(len(samples), times, f"number of stacks in {trace}")
    for sample in samples:
        equal([(frame.function, frame.line) for frame in sample.frames[:len(wanted)]], wanted, trace)
        equal((sample.functions[len(wanted)], sample.functions[-1]), ("main", "_start"), trace)
