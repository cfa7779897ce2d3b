# SPDX-License-Identifier: GPL-2.0-or-later
"""--kernel: the kernel's own allocations, for programs and for drivers."""

import re
import textwrap

from harness.cases import KIB, MIB, between, contains, equal, guest, host, near
from harness.readers import fact, first_screen, line_of, place_in, place_of, profile, records, report

DRIVER = "driver/leaky-driver.c"
WITH_DRIVER = textwrap.dedent("""
    trap 'rmmod leaky_driver' EXIT

    # leak WAY COUNT: each time from another process.
    leak() {
        sh -c "echo $1 $2 >/sys/module/leaky_driver/parameters/leak"
    }
""")


def leaks_of(run):
    """By the marker of each line. Each is 1,000 samples or more, which puts 10% at over four standard errors."""
    return {"start": 1000 * run.page, "small": 8000 * 600, "large": 40 * 100000, "cache": 10000 * 400,
            "pages": 500 * 2 * run.page, "vmalloc": 25 * 40 * run.page, "timer": 1000 * run.page}


def held_under(found, function, kind="kernel_space"):
    return sum(sample.values[kind] for sample in found.samples if function in sample.functions)


def check_no_kernel_address(run):
    for record in records(run):
        for value in record.get("args", {}).values():
            assert not re.search(r"\bffff[89a-f][0-9a-f]{11}\b", str(value).replace("0x", " ")), record
            assert record["name"] in ("checksum", "owner") or not isinstance(value, int) or value < 1 << 63, record


@guest(WITH_DRIVER + textwrap.dedent("""
    # On older kernels, each of vmalloc's pages is an event. The rings have room for the whole run.
    start_reader trace --kernel -F 0 --sample-bytes 4K --ring-size 32M
    insmod "$LEAKY_DRIVER" start_blocks=1000
    leak none "$(scaled 500)"
    for _ in 1 2; do leak small 4000; done
    leak large 40
    leak cache 10000
    leak pages 500
    leak vmalloc 25
    leak timer 1000
    stop_reader
"""))
def a_driver_leaks_in_every_way(run):
    found = report(run)
    assert found["complete"], found["caveats"]
    lines = {place_of(finding): finding for finding in found["findings"] if finding["kind"] == "kernel"}
    for way, leaked in leaks_of(run).items():
        near(lines[place_in(DRIVER, f"the {way} line")]["bytes"], leaked, 0.1, way)
    contains(lines[place_in(DRIVER, "the small line")]["text"], "in the module leaky_driver")
    pprof = profile(run)
    near(held_under(pprof, "leak_small"), leaks_of(run)["small"], 0.1)
    # The kernel frees its records of vmalloc's areas later, in batches.
    between(held_under(pprof, "free_in_every_way"), 0, 400 * KIB, "what was freed")
    assert not any("[kernel] memtrace" in mapping[0] for mapping in pprof.mappings.values())
    check_no_kernel_address(run)


@guest(WITH_DRIVER + textwrap.dedent("""
    start_reader trace --kernel -F 0 --sample-bytes 4K
    insmod "$LEAKY_DRIVER"
    leak timer 1000
    leak interrupt 100
    stop_reader
"""))
def a_driver_leaks_in_interrupts(run):
    """Neither the count nor the stack depends on the code that was interrupted. No page escapes sampling."""
    pprof = profile(run)
    equal(held_under(pprof, "leak_in_timer"), 1000 * run.page, "the timer's blocks")
    equal(held_under(pprof, "leak_in_interrupt"), 100 * run.page, "the interrupt's blocks")
    for sample in pprof.samples:
        if {"leak_in_timer", "leak_in_interrupt"} & set(sample.functions):
            assert "set_leak" not in sample.functions, sample.functions


@guest("not_on_debug" + WITH_DRIVER + textwrap.dedent("""
    insmod "$LEAKY_DRIVER"
    leak large 100
    # A file of this name in the current directory is tried, and must not hang the reader.
    mkfifo leaky-driver.ko
    fxtread record -o nameless.fxt --kernel --no-heap -- sh -c 'echo large 50 >/sys/module/leaky_driver/parameters/leak'
    fxtread record -o trace.fxt --kernel --no-events --symbols "${LEAKY_DRIVER%/*}" -- \\
        sh -c 'echo large 50 >/sys/module/leaky_driver/parameters/leak'
"""))
def a_driver_that_is_loaded_already(run):
    finding = report(run, "nameless.fxt")["findings"][0]
    equal((finding["kind"], finding["frame"]["function"], finding["bytes"]), ("kernel", "leak_large", 50 * 100000))
    contains(finding["next"], "--symbols DIR")
    finding = report(run)["findings"][0]
    equal((finding["frame"]["line"], finding["bytes"]), (line_of(DRIVER, "the large line"), 50 * 100000))


@guest("""
    start_reader trace --kernel -F 0
    hoards "$EACH" 20 >expected &
    await test -e "$EACH"
    stop_reader
    echo $! >pid
    touch stop
""", each=["pipes", "unix"])
def a_program_hoards(run):
    function, marker = {"pipes": ("hoard_pipe", "the pipe line"), "unix": ("hoard_socket", "the socket line")}[run.each]
    finding = next(finding for finding in report(run)["findings"] if finding["kind"] == "kernel")
    equal((finding["pid"], finding["frame"]["function"], place_of(finding)),
          (run.number("pid"), function, place_in("hoards.c", marker)))
    near(finding["bytes"], fact(run, "bytes"), 0.1)
    near(held_under(profile(run), function), fact(run, "bytes"), 0.1)
    contains(first_screen(run), function)


@guest("""
    not_on_debug
    touch stop
    record --kernel -- hoards pipes 20 >expected
""")
def what_an_exit_frees_shows_at_the_peak(run):
    found = profile(run)
    near(held_under(found, "hoard_pipe", "kernel_peak_space"), 20 * MIB, 0.1)
    between(found.total("kernel_space"), 0, MIB, "what is still held")
    contains(report(run)["findings"][0]["text"], "hoards (pid", "hoard_pipe", "at its peak")


@guest("""
    not_on_debug
    grep -q io_uring_setup /proc/kallsyms || skip "this kernel has no io_uring"
    start_reader trace --kernel -F 0
    hoards pinned 30 >expected &
    await test -e pinned -o ! -d /proc/$!
    test -e pinned || skip "io_uring cannot pin pages here"
    stop_reader
    touch stop
""")
def pinned_pages_are_the_programs(run):
    between(profile(run).total("kernel_space"), 0, fact(run, "bytes") // 10, "the kernel's memory")


@guest("""
    not_on_debug
    start_reader trace --kernel -F 0
    mkdir /tmp/many
    # Each empty file costs an inode, which stays when its maker has gone.
    perl -e 'open F, ">/tmp/many/$_" for 1..10000'
    stop_reader
    rm -r /tmp/many
""")
def what_outlives_a_process_is_still_held(run):
    texts = [finding["text"] for finding in report(run)["findings"] if finding["kind"] == "kernel"]
    equal(len(texts), 1)
    contains(texts[0], "The kernel holds", "for perl (pid")


@host("""
    expect_status 2 record --kernel -- true 2>error
""")
def it_needs_the_module(run):
    contains(run.text("error"), "--kernel needs the uprobe engine")
