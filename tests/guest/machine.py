# SPDX-License-Identifier: GPL-2.0-or-later
"""The books of the machine and of cgroups, and the owners of what lies outside processes."""

import json
import re
import textwrap

from harness.cases import KIB, MIB, between, contains, equal, guest, near
from harness.readers import fact, first_screen, report

HOARDING = textwrap.dedent("""
    not_on_debug
    trap 'touch stop; rm -f /dev/shm/hoard.*; ipcrm --all=shm' EXIT
    # With larger pages, the huge page of zeros that an earlier test has left would count as a driver's.
    ((PAGE == 4096)) || echo 2 >/proc/sys/vm/drop_caches

    # Growth counts from the first census, which a slow reader takes some time after it has started.
    await_census() { await sh -c 'fxtread dump trace.fxt | grep name=.census >/dev/null'; }

    # hoard WAY MEBIBYTES [WRAPPER...]: in the background, as a program named for the way.
    hoard() {
        cp "$(command -v hoards)" "/tmp/$1-hog"
        "${@:3}" "/tmp/$1-hog" "$1" "$2" >"$1.facts" &
        echo $! >"$1.pid"
        await test -e "$1"
    }
""")


def hoarding(script, **options):
    return guest(HOARDING + textwrap.dedent(script), **options)


def books_of(found, cgroup=None):
    [books] = [books for books in found["books"] if books["cgroup"] == cgroup]
    for moment in "first", "worst", "last":
        equal(sum(books[moment]["parts"].values()), books[moment]["limit"], f"the sum of the {moment} parts")
    return books


def owner_of(census, part, kind, name=""):
    return next(owner for owner in census["owners"]
                if (owner["part"], owner["kind"]) == (part, kind) and name in (owner["name"] or ""))


def meminfo(run, key):
    return int(re.search(rf"(?m)^{key}: +(\d+) kB", run.text("meminfo"))[1]) * KIB


OWNERS = {
    "pipes": ("pipes", "process", "pipes-hog"),
    "unix": ("sockets", "process", "unix-hog"),
    "tcp": ("sockets", "process", "tcp-hog"),
    "named": ("shared", "files", "/dev/shm/hoard.open"),
    "deleted": ("shared", "deleted_files", "/dev/shm/hoard.deleted"),
    "memfd": ("shared", "deleted_files", "/memfd:hoard"),
    "mapping": ("shared", "deleted_files", "/dev/zero"),
    "orphan": ("shared", "orphaned_segments", ""),
}


@hoarding("""
    start_reader trace
    await_census
    for way in pipes unix tcp named deleted memfd mapping orphan; do hoard $way 24; done
    hoard forked 48 setpriv --reuid nobody --inh-caps +dac_override --ambient-caps +dac_override
    cat /proc/meminfo >meminfo
    stop_reader
    fxtread convert trace.fxt --to fxt --no-events -o small.fxt
""")
def each_owner_is_named(run):
    found = report(run)
    books = books_of(found)
    last, first = books["last"], books["first"]
    equal(last["limit"], meminfo(run, "MemTotal"))
    near(last["parts"]["shared"], meminfo(run, "Shmem"), 0.02)
    near(last["parts"]["processes"], meminfo(run, "AnonPages"), 0.1)
    between(last["parts"]["rest"] - first["parts"]["rest"], -8 * MIB, 8 * MIB, "the growth of the rest")
    for way, (part, kind, name) in OWNERS.items():
        owner = owner_of(last, part, kind, name)
        near(owner["bytes"], fact(run, "bytes", f"{way}.facts"), 0.15 if part == "sockets" else 0.01, way)
        equal(owner["pid"], run.number(f"{way}.pid"), way)
        contains([finding["pid"] for finding in found["findings"] if finding["culprit"]], owner["pid"])
    equal(owner_of(last, "shared", "orphaned_segments")["name"], str(fact(run, "segment", "orphan.facts")))
    # Four processes have the same pages.
    near(owner_of(last, "processes", "user", "nobody")["bytes"], 48 * MIB, 0.05)
    equal(report(run, "small.fxt")["books"], found["books"])


@hoarding("""
    mkdir /tmp/scratch
    mount -t tmpfs tmpfs /tmp/scratch
    # Each CPU adds its part to the kernel's counters only in batches, or when asked.
    echo 1 >/proc/sys/vm/stat_refresh
    start_reader trace
    await_census
    hoard pipes 40
    for number in 1 2 3; do dd if=/dev/zero of="/tmp/scratch/part $number" bs=1M count=20 status=none; done
    echo 1 >/proc/sys/vm/stat_refresh
    hoard unix 20
    stop_reader
    # A recording that starts only now must name them too.
    hoard memfd 110
    fxtread /dev/memtrace -d 0.1 >late.fxt
    umount /tmp/scratch
""")
def the_report_opens_with_the_culprits(run):
    lines = first_screen(run).splitlines()
    assert re.match(r"RAM at its worst.* tmpfs and shared memory .*\(\+6\d\.\d MiB\)", lines[2]), lines[2]
    contains(lines[4], "/tmp/scratch/part ", "and 2 more files", "60.0 MiB")
    contains(lines[6], f"pipes-hog (pid {run.number('pipes.pid')}", "40.0 MiB in 640 unread pipes")
    contains(lines[8], f"unix-hog (pid {run.number('unix.pid')}", "sockets")
    contains(first_screen(run, "late.fxt"), "memfd-hog", "110 MiB in /memfd:hoard")


@hoarding("""
    needs_small_reader
    # The victim is chosen by RSS, of which the culprit has next to none.
    server large 100 &
    victim=$!
    await test -e large
    start_reader trace ${EACH/#events/}
    hoard pipes "$(awk '/^MemAvailable/ { print int($2 / 1024) + 35 }' /proc/meminfo)"
    expect_status 137 wait $victim
    stop_reader
    fxtread report trace.fxt --json >report.json
""", boot="mem=400M", each=["events", "--every=60"])
def the_culprit_comes_before_the_victim(run):
    kill = json.loads(run.text("report.json"))["oom_kills"][0]
    equal((kill["name"], kill["culprit"]["part"], kill["culprit"]["pid"]), ("server", "pipes", run.number("pipes.pid")))
    finding = json.loads(run.text("report.json"))["findings"][0]
    equal((finding["kind"], finding["pid"]), ("oom_kill", run.number("pipes.pid")))
    assert re.match(r"pipes-hog \(pid \d+, user root\) held .* unread pipes; then .* was OOM-killed", finding["text"])


@hoarding("""
    limited_cgroup books 200M
    inside() { echo 0 >"$cgroup/cgroup.procs" && exec "$@"; }
    start_reader trace --cgroup "$cgroup" --no-heap
    hoard pipes 40 inside
    hoard memfd 30 inside
    hoard unix 60
    cat "$cgroup/memory.current" >current
    stop_reader
    echo "${cgroup#/sys/fs/cgroup}" >cgroup
""")
def a_cgroup_has_books_against_its_limit(run):
    found = report(run)
    equal(len(found["books"]), 1)
    last = books_of(found, run.text("cgroup").strip())["last"]
    equal((last["limit"], last["parts"]["pipes"], last["parts"]["sockets"]), (200 * MIB, 40 * MIB, 0))
    near(last["limit"] - last["parts"]["free"], run.number("current"), 0.03)
    contains(first_screen(run), "of 200 MiB taken", "pipes-hog", "memfd-hog")
    assert "unix-hog" not in run.fxtread("report", "trace.fxt", "--all").stdout


@hoarding("""
    start_reader trace
    await_census
    name=$'/dev/shm/a "b"\\e[31m\\n\\xff<i>'
    fill='mount -t tmpfs tmpfs /dev/shm; head -c 40M /dev/zero >"$1"; touch full; exec sleep 100'
    unshare --mount sh -c "$fill" - "$name" &
    await test -e full
    stop_reader
""")
def a_private_tmpfs_is_found_and_its_names_stay_text(run):
    [finding] = [finding for finding in report(run)["findings"] if finding["culprit"]]
    equal((finding["culprit"]["name"], finding["bytes"]), ('/dev/shm/a "b"\\x1b[31m\\x0a\\xff<i>', 40 * MIB))
    assert "\033" not in run.fxtread("report", "trace.fxt", "--all").stdout


@hoarding("""
    limited_cgroup quick 30M
    inside="echo 0 >$cgroup/cgroup.procs; exec hoards pipes 100"
    start_reader trace
    await_census
    expect_status 137 sh -c "$inside"
    stop_reader
    expect_status 137 record_to command.fxt --no-heap -- sh -c "$inside"
    echo "${cgroup#/sys/fs/cgroup}" >cgroup
""")
def a_victim_that_fills_its_cgroup_between_two_readings(run):
    found = report(run)
    near(books_of(found, run.text("cgroup").strip())["worst"]["parts"]["pipes"], 29 * MIB, 0.05)
    near(found["findings"][0]["culprit"]["bytes"], 29 * MIB, 0.05)
    assert re.search(r"while it had 2\d\.\d MiB in pipe buffers", first_screen(run, "command.fxt"))


@hoarding("""
    limited_cgroup brief 100M
    start_reader trace
    await_census
    expect_status 137 sh -c "echo 0 >$cgroup/cgroup.procs; exec setpriv --reuid nobody tail /dev/zero"
    stop_reader
    echo "${cgroup#/sys/fs/cgroup}" >cgroup
""")
def a_victims_pages_and_user_are_as_at_the_kill(run):
    found = report(run)
    worst = books_of(found, run.text("cgroup").strip())["worst"]
    near(worst["parts"]["processes"], 100 * MIB, 0.03)
    equal(owner_of(worst, "processes", "process", "tail")["user"], "nobody")
    machine = books_of(found)
    between(machine["worst"]["parts"]["rest"] - machine["first"]["parts"]["rest"], -8 * MIB, 8 * MIB, "the rest")
    # On a slow machine, the victim lives for long enough to be seen growing.
    equal([finding["kind"] for finding in found["findings"] if finding["kind"] != "growth"], ["oom_kill", "unknown"])


@hoarding("""
    limited_cgroup crowd 200M
    inside() { echo 0 >"$cgroup/cgroup.procs" && exec "$@"; }
    start_reader trace
    await_census
    inside server large 60 &
    victim=$!
    await test -e large
    for number in $(seq 20); do
        inside perl -e '$x = "a"; $x x= 7e6; open F, ">$ARGV[0]"; sleep 100' "ready$number" &
        await test -e "ready$number"
        test -d /proc/$victim || break
    done
    expect_status 137 wait $victim
    stop_reader
""")
def many_small_workers_are_one_culprit(run):
    found = report(run)
    equal((found["oom_kills"][0]["name"], found["oom_kills"][0]["culprit"]["name"]), ("server", "perl"))
    # The kernel may kill a worker too, before the server's pages are free.
    text = found["findings"][0]["text"]
    assert re.match(r"perl \(pid \d+, user root\) and 1\d more of that name .*; then ", text), text


@hoarding("""
    fxtread /dev/memtrace -d 0.1 >quiet.fxt
    mkdir /dev/shm/hoard.a /dev/shm/hoard.b
    head -c 80M /dev/zero >/dev/shm/hoard.a/file
    ln /dev/shm/hoard.a/file /dev/shm/hoard.b/
    fxtread /dev/memtrace -d 0.1 >trace.fxt
    rm -r /dev/shm/hoard.[ab]
""", boot="mem=1000M")
def a_quiet_machine_says_so_and_a_linked_file_counts_once(run):
    contains(first_screen(run, "quiet.fxt"), "Nothing stands out")
    equal([finding["bytes"] for finding in report(run)["findings"]], [80 * MIB])
