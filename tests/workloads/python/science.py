# SPDX-License-Identifier: GPL-2.0-or-later
"""usage: science.py numpy|pandas [tracemalloc|memray]: keep some results; a peer prints their bytes by line."""

import collections
import os
import sys

import numpy
import pandas


def with_numpy():
    points = numpy.random.default_rng(1).random((200_000, 8))
    norms = numpy.linalg.norm(points, axis=1)
    near = points[norms < 1.5]
    order = numpy.argsort(norms)
    rows = [numpy.ones(100) for _ in range(3000)]
    return points, norms, near, order, rows


def with_pandas():
    table = pandas.DataFrame({"key": numpy.arange(200_000) % 1000, "value": numpy.arange(200_000) / 7})
    names = table["key"].astype(str) + " units"
    joined = table.merge(table.groupby("key").mean(), on="key")
    ranked = joined.sort_values("value_x")
    return table, names, joined, ranked


def by_tracemalloc(job):
    import tracemalloc
    tracemalloc.start(40)
    kept = job()
    for entry in tracemalloc.take_snapshot().statistics("traceback"):
        yield [(frame.filename, frame.lineno) for frame in reversed(entry.traceback)], entry.size
    del kept


def by_memray(job):
    import memray
    with memray.Tracker("memray.bin", trace_python_allocators=False):
        kept = job()
    for record in memray.FileReader("memray.bin").get_leaked_allocation_records():
        yield [(file, line) for _, file, line in record.stack_trace()], record.size
    os.remove("memray.bin")
    del kept


def main():
    job = globals()[f"with_{sys.argv[1]}"]
    if len(sys.argv) == 2:
        kept = job()
        os._exit(0 if kept else 1)
    totals = collections.Counter()
    for frames, size in globals()[f"by_{sys.argv[2]}"](job):
        totals[next((line for file, line in frames if file == __file__), 0)] += size
    for line, size in totals.items():
        print(line, size)


main()
