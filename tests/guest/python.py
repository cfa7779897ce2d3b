# SPDX-License-Identifier: GPL-2.0-or-later
"""Python's frames, against those that the interpreter itself reports."""

import collections
import json
import os

from harness.cases import MIB, between, contains, engines, equal, guest, host, near
from harness.readers import fact, first_screen, line_of, perfetto, place_in, place_of, profile, report

VERSIONS = ["debian", "3.8", "3.9", "3.10", "3.11", "3.12", "3.13", "3.14"]
BLOCK = 100_000
SMALL_OBJECTS, BLOCKS = (place_in("python/service.py", marker) for marker in ("# small objects", "# blocks"))


def python_frames(sample):
    return tuple((frame.function, frame.file, frame.line) for frame in sample.frames if frame.mapping == "[python]")


def innermost_line(sample):
    frames = python_frames(sample)
    return frames and frames[0][2]


def check_lines(run):
    """Returns the profile."""
    expected, got, found = collections.Counter(), collections.Counter(), profile(run)
    for size, frames in map(json.loads, run.text("expected").splitlines()):
        expected[tuple(map(tuple, frames))] += size
    for sample in found.samples:
        frames = python_frames(sample)
        if frames and frames[0][0] == "allocate" and sample.values["inuse_space"] >= BLOCK:
            got[frames] += sample.values["inuse_space"]
            equal([name for name in sample.functions if "PyEval" in name], [], "the evaluator's frames")
    equal(got - expected, {}, "stacks that Python did not have")
    equal(expected - got, {}, "stacks that are missing")
    return found


@engines('need_python "$EACH"; record -- "$(python_of "$EACH")" "$SCRIPTS/lines.py" >expected', each=VERSIONS)
def lines(run):
    found = check_lines(run)
    assert found.is_complete(), found.comments
    [sorting] = [sample for sample in found.having("inuse_space") if sample.values["inuse_space"] == BLOCK
                 and "compare" in sample.functions]
    order = [next(i for i, frame in enumerate(sorting.frames) if part in frame.function + frame.mapping)
             for part in ("libffi", "allocate", "compare", "qsort", "sort_natively", "__libc_start_main")]
    equal(order, sorted(order), f"the order in {sorting.functions}")
    assert "[truncated]" not in sorting.functions, sorting.functions
    [native] = [sample for sample in found.samples if sample.values["inuse_space"] == 7 * BLOCK + 7]
    equal(python_frames(native), (), "a native thread's Python frames")


@host("""
    need_python "$EACH"
    "$(python_of "$EACH")" "$SCRIPTS/hurried.py" note >expected
    record -- "$(python_of "$EACH")" "$SCRIPTS/hurried.py"
""", each=VERSIONS)
def lines_in_quick_succession(run):
    expected = {tuple(map(tuple, frames)): size for frames, size in json.loads(run.text("expected"))}
    got = collections.Counter()
    for sample in profile(run).samples:
        got[python_frames(sample)] += sample.values["alloc_space"]
    equal(len(expected), 15, "stacks")
    equal([(frames[:3], got[frames], size) for frames, size in expected.items() if got[frames] != size], [],
          "stacks with other bytes")


@engines("""
    /usr/bin/python3 -m venv --copies --without-pip environment
    record -- environment/bin/python "$SCRIPTS/lines.py" >expected
""")
def a_virtual_environment(run):
    check_lines(run)


@engines("""
    record -- embedding "
    import sys
    sys.dont_write_bytecode = True
    sys.path.append('$SCRIPTS')
    import lines
    lines.sort_natively()" >expected
""")
def an_embedded_interpreter(run):
    [sample] = [sample for sample in check_lines(run).samples if sample.values["inuse_space"] == BLOCK]
    equal([name for name in sample.functions if name in ("<module>", "main")], ["<module>", "main"])


@guest("""
    need_python "$EACH"
    record -F 200 --fault-period 1 -- "$(python_of "$EACH")" "$SCRIPTS/samples.py"
    record_to light.fxt --no-heap -F 200 --fault-period 1 -- "$(python_of "$EACH")" "$SCRIPTS/samples.py"
""", each=["debian", "3.14"])
def mappings_and_samples(run):
    for trace in "trace.fxt", "light.fxt":
        found = profile(run, trace)
        maps, touches, computes = (
            [sample for sample in found.samples if innermost_line(sample) == line_of("python/samples.py", marker)
             and python_frames(sample)[0][0] == "work"] for marker in ("# maps", "# touches", "# computes"))
        between(sum(sample.values["mmap_space"] for sample in maps), 8 * MIB, 8.5 * MIB, "mapped bytes")
        near(sum(sample.values["page_faults"] for sample in touches), 8 * MIB / run.page, 0.02, "page faults")
        # The faults take longer than the computing on the debug kernel.
        rest = found.under("work", "cpu") - sum(sample.values["cpu"] for sample in touches)
        near(sum(sample.values["cpu"] for sample in computes), rest, 0.5, "CPU time")
        assert rest > 0.5e9


@engines('record -- /usr/bin/python3 "$SCRIPTS/service.py" 150 >expected', beside_module=True)
def findings_name_the_users_lines(run):
    found = report(run)
    assert found["complete"], found["caveats"]
    by_place = {(place_of(finding), finding["estimate"]): finding for finding in found["findings"]}
    small, blocks = by_place[SMALL_OBJECTS, True], by_place[BLOCKS, False]
    # The allocator rounds each object up.
    between(small["bytes"], 0.9 * fact(run, "arenas"), 1.3 * fact(run, "arenas"), "small objects")
    near(blocks["bytes"], 150 * 200_000, 0.02, "blocks")
    contains(first_screen(run), small["text"], blocks["text"])
    contains(small["text"], "an estimated")
    contains(blocks["text"], "at receive (service.py:", "through loads (json/__init__.py:")
    [imports] = [finding for finding in found["findings"] if finding["kind"] == "imports"]
    contains(imports["text"], "for unittest")
    parts = found["processes"][-1]["at_peak"]["resident"]
    between(parts["python_arenas"], 0.7 * small["bytes"], small["bytes"] + 12 * MIB, "arenas")
    between(parts["mappings"], 0, MIB, "other mappings")


@host("""
    cat >churn.py <<'END'
    import multiprocessing, signal, time
    kept, parked = [], multiprocessing.Event()
    def work(number):
        len([str(j) * 9 for j in range(20_000)])
        kept.extend(number + j / 2 for j in range(5000))
        time.sleep(0.01)
    def park():
        parked.set()
        signal.pause()
    with multiprocessing.Pool(1) as pool:
        pool.map(work, range(150))
        # Pool.terminate() tells an idle worker to exit before it sends SIGTERM, and either may come first.
        pool.apply_async(park)
        parked.wait()
    END
    record -- /usr/bin/python3 churn.py
""")
def temporaries_do_not_take_the_blame_alone(run):
    found = report(run)
    equal([process["signal"] for process in found["processes"]], [None, 15])
    growth = found["findings"][0]
    assert growth["estimate"], growth
    contains(growth["text"], "small objects", "(churn.py:5)")


@host("""
    cat >chain.py <<'END'
    import time
    log, head = [], None
    for _ in range(150):
        log.append(",".join([str(j) * 9 for j in range(20_000)])[:600])
        for j in range(3000):
            head = (head, j + 0.5)
        time.sleep(0.01)
    END
    record -- /usr/bin/python3 chain.py
""")
def a_few_kept_blocks_do_not_vouch_for_a_line(run):
    contains(first_screen(run), "Next: for the line that keeps them: PYTHONMALLOC=malloc")


@host("""
    cat >slow.py <<'END'
    import copy, time
    began, kept, nested = time.time(), [], [bytearray(500_000)]
    for _ in range(140):
        nested = [nested]
    for _ in range(60):
        kept += bytearray(1_000_000), copy.deepcopy(nested)
        time.sleep(0.04)
    del kept
    time.sleep((time.time() - began) / 7)
    END
    record -- /usr/bin/python3 slow.py
""")
def a_long_shutdown_hides_no_growth_and_a_cut_stack_says_so(run):
    own, copies = report(run)["findings"][:2]
    equal((own["kind"], place_of(own), copies["kind"]), ("growth", "slow.py:6", "growth"))
    near(own["bytes"], 60e6, 0.01)
    contains(copies["text"], "(copy.py:", "cut short of your own code")


@host("""
    cp "$SCRIPTS/service.py" .
    record -- /usr/bin/python3 service.py 30
    rm service.py
    record_to sampled.fxt --sample-bytes 64K -- /usr/bin/python3 "$SCRIPTS/service.py" 30
""")
def every_output_has_them(run):
    for trace in "trace.fxt", "sampled.fxt":
        run.fxtread("convert", trace, "--to", "folded", "--sample-type", "alloc_space", "-o", "folded")
        contains(run.text("folded"), "<module>;main;receive;loads;decode;raw_decode")
    run.fxtread("report", "trace.fxt", "--html", "page.html")
    contains(run.text("page.html"), f'"place":"{BLOCKS}"')
    [rows] = perfetto(run, "trace.fxt",
                      "select source_file, line_number from stack_profile_symbol where name = 'receive'")
    assert BLOCKS in [f"{os.path.basename(file)}:{line}" for file, line in rows], rows


@guest("""
    mkdir root
    mount --rbind / root
    unshare --mount --pid --fork chroot root sh -c 'cd "$0" && exec /usr/bin/python3 "$1" 100000' \\
        "$PWD" "$SCRIPTS/service.py" &
    await test -e ready
    record -p "$(pgrep -P $!)" --no-heap -d 5
    pkill -KILL -P $!
    umount -Rl root
""")
def attaching_without_the_heap(run):
    growing = [place_of(finding) for finding in report(run)["findings"] if finding["kind"] == "growth"]
    assert SMALL_OBJECTS in growing and BLOCKS in growing, growing
    contains(first_screen(run), SMALL_OBJECTS, BLOCKS)


@host("""
    need_python peers
    python=$(python_of peers)
    export PYTHONMALLOC=malloc
    for peer in tracemalloc memray; do "$python" "$SCRIPTS/science.py" "$EACH" $peer >$peer; done
    record -- "$python" "$SCRIPTS/science.py" "$EACH"
""", each=["numpy", "pandas"])
def bytes_by_line_agree_with_peers(run):
    ours = collections.Counter()
    for sample in profile(run).having("inuse_space"):
        lines = [line for _, file, line in python_frames(sample) if file.endswith("/science.py")]
        ours[lines[0] if lines else 0] += sample.values["inuse_space"]
    for peer in "tracemalloc", "memray":
        theirs = dict(map(int, line.split()) for line in run.text(peer).splitlines())
        large = {line: size for line, size in theirs.items() if size > MIB}
        between(len(large), 4, 5, f"{peer}'s large lines")
        for line, size in large.items():
            near(ours[line], size, 0.01, f"line {line} against {peer}")


@engines("""
    # Py_Version's minor number.
    /usr/bin/python3 - "$EACH" <<'END'
    import re, struct, subprocess, sys
    program = bytearray(open("/usr/bin/python3", "rb").read())
    listing = subprocess.check_output(["objdump", "-Tp", "/usr/bin/python3"], text=True)
    base = int(re.search(r"LOAD off +0x0+ vaddr 0x(\\w+)", listing)[1], 16)
    at = int(re.search(r"(?m)^(\\w+) .* Py_Version$", listing)[1], 16) - base
    assert struct.unpack_from("I", program, at) == (sys.hexversion,)
    program[at + 2] = int(sys.argv[1])
    open("python3", "wb").write(program)
    END
    chmod +x python3
    record -- ./python3 "$SCRIPTS/service.py" 30
""", each=[10, 12, 13, 99])
def another_layout_gives_no_lines(run):
    found = profile(run)
    equal([sample for sample in found.samples if any(line for *_, line in python_frames(sample))], [],
          "samples with Python lines")
    assert found.under("_PyEval_EvalFrameDefault", "alloc_space") > 30 * 200_000
    contains(first_screen(run), "Python", "frames", "be read")


@host("""
    for _ in $(seq 10); do
        record --ring-size 64K -- /usr/bin/python3 "$SCRIPTS/daemons.py" "$WORKLOADS/libchurning.so"
    done
""")
def daemon_threads_outlive_their_frames(run):
    assert profile(run).under("<lambda>", "alloc_objects") > 1000


@host("""record -- unloading $'def make(): bytearray(1 << 20)\\nmake()' """)
def an_interpreter_is_unloaded_beside_a_busy_thread(run):
    near(profile(run).under("make", "alloc_space"), 10 * MIB, 0.01)


@host("""
    record -- lending "
    import time
    def descend(depth): return depth and descend(depth - 1)
    end = time.time() + 3
    while time.time() < end: descend(400)"
""")
def a_lent_thread_state_does_no_harm(run):
    assert profile(run).under("churn_for_ever", "alloc_objects") > 1000


@host("""
    unshare -Urpf true || skip "this user may not make namespaces"
    cat >child.py <<'END'
    import ctypes, os, threading, time
    libc = ctypes.CDLL(None)
    CLONE_NEWUSER, CLONE_NEWPID = 0x10000000, 0x20000000
    def unmap():
        while time.time() < end:
            libc.munmap(4096, 4096)
    assert not libc.unshare(CLONE_NEWUSER | CLONE_NEWPID)
    if not os.fork():
        end = time.time() + 2
        for _ in range(4):
            threading.Thread(target=unmap).start()
    else:
        print(os.wait()[1])
    END
    record -- /usr/bin/python3 child.py >output
""")
def a_child_in_a_new_pid_namespace_runs_on(run):
    equal(run.text("output"), "0\n", "how the child ended")


@engines("""
    record -- /usr/bin/python3 -c "
    for job in range(10):
        for worker in range(10):
            exec(compile('bytearray(size)', f'/srv/run/job{job}/worker{worker}/main_task.py', 'exec'),
                 {'size': 100_000 + 10 * job + worker})"
""")
def files_of_nearly_one_name_stay_apart(run):
    # A bytearray has a zero after its contents.
    equal({python_frames(sample)[0][1]: sample.values["alloc_space"] - 1 - BLOCK for sample in profile(run).samples
           if sample.values["alloc_space"] > BLOCK and "main_task" in str(python_frames(sample)[:1])},
          {f"/srv/run/job{number // 10}/worker{number % 10}/main_task.py": number for number in range(100)})


@engines('record -- false_python "$(scaled 400)" >output')
def damaged_frames(run):
    equal(run.text("output"), "unharmed\n")
    # Damaged names can be any text, which pprof's listing does not quote.
    run.fxtread("convert", "trace.fxt", "--to", "folded", "--sample-type", "alloc_space", "-o", "folded")
    looping = max(run.text("folded").split("\n"), key=lambda line: line.count("round_and_round"))
    between(looping.count("round_and_round"), 200, 256, "frames of the loop")
    contains(looping, "[truncated];")
