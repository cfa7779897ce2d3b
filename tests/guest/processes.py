# SPDX-License-Identifier: GPL-2.0-or-later
"""Process trees, the code that they run, and what they keep resident."""

import re

from harness.cases import MIB, between, contains, engines, equal, guest, near
from harness.readers import check_ledger, line_of, perfetto, profile, records, valgrind_allocations


@engines('record -- families "$EACH" >expected',
         each=["vfork", "spawn", "daemon", "thread_execs", "main_exits_first", "shell", "destructors"])
def family(run):
    assert check_ledger(run).flat("alloc_objects")["site_leaf"]


@guest("record -- families reuse_pid >expected")
def a_pid_is_reused(run):
    equal(check_ledger(run).flat("inuse_objects")["site_leaf"], 3)


@engines("record -- families fork >expected")
def a_child_frees_an_inherited_block(run):
    equal(check_ledger(run, must_say=["1 free was of a block from before"]).flat("inuse_space")["site_parent"], 1000)


@guest("LEAF=families-static record -- families spawn >expected")
def a_static_child(run):
    equal(check_ledger(run).flat("alloc_space", process="families-static")["site_leaf"], 321)


@engines("SAME_ADDRESS=1 record -- heaps plugins >expected")
def a_library_takes_anothers_address(run):
    found = check_ledger(run)
    for sample in found.having("alloc_space"):
        assert "plugin" not in sample.functions[0] or sample.functions[1] == "plugins", sample


@guest("""
    cp "$(command -v families)" program
    ./program later >expected &
    await test -e ready
    rm program
    [[ $EACH == deleted ]] || cp /bin/true program
    start_reader trace -p $!
    touch go
    wait
""", each=["deleted", "replaced"])
def a_binary_goes_while_running(run):
    check_ledger(run)


@guest("""
    cp "$(command -v families-static)" program
    record -- sh -c "./program leaf; cp $(command -v known_totals-static) program; ./program" >both
    grep -v peak_space both >expected
""")
def a_binary_is_rewritten_in_place(run):
    check_ledger(run, may_say=["or a fork"])


@guest("""
    mkdir -p lower/{lib,lib64} upper work root
    cp -L "/lib/ld-musl-$HOSTTYPE.so.1" lower/lib
    cp "$(command -v known_totals-musl)" lower/program
    record -- unshare -pmf sh -c \\
        'mount -t overlay -o lowerdir=lower,upperdir=upper,workdir=work overlay root && exec chroot root /program' \\
        >expected
""")
def a_container(run):
    check_ledger(run, may_say=["or a fork"])


@engines(r"""
    not_on_debug
    name=$'odd "name\n\xff\e[31m'
    cp "$(command -v families)" "$name"
    record -- "./$name" leaf >expected
    rm "$name"
""")
def an_odd_path(run):
    [sample] = [sample for sample in check_ledger(run).samples if sample.values["alloc_space"] == 321]
    contains(sample.frames[0].mapping, r'odd "name\x0a\xff\x1b[31m')
    contains(records(run, name="exec")[0]["args"]["path"], 'odd "name\n\\xff')
    assert "\x1b" not in run.fxtread("dump", "trace.fxt").stdout


@engines("""
    record -- heaps jit >expected
    rm "/tmp/perf-$(sed -n 's/^fact pid //p' expected).map"
""")
def generated_code(run):
    [sample] = [sample for sample in check_ledger(run).samples if sample.values["alloc_space"] == 123]
    equal(sample.functions[:3], ["site_from_jit", "hot", "run_jit"])
    equal((sample.frames[1].file, sample.frames[1].line), ("loop.js", 1))
    equal(sample.functions[-1], "_start")


@guest("record -F 499 -- heaps vdso")
def the_vdso(run):
    inside = [sample for sample in profile(run).having("samples") if sample.frames[0].mapping == "[vdso]"]
    assert inside
    for sample in inside:
        equal(sample.functions[-1], "_start")


@guest("""
    only_on x86_64 "the tests have no compiler for 32-bit Arm"
    status=0
    families-32 leaf >/dev/null || status=$?
    ((status != 126)) || skip "this kernel runs no 32-bit programs"
    record -- families-32 leaf >expected
""")
def a_32_bit_program(run):
    contains(profile(run).comments[0], "incomplete", "32-bit")
    contains(run.text("expected"), "site_leaf")


@guest("""
    not_on_debug
    strip -o families "$(command -v families)"
    record -- ./families leaf >expected
    mkdir right wrong
    objcopy --only-keep-debug "$(command -v families)" right/families.debug
    objcopy --only-keep-debug "$(command -v heaps)" wrong/families.debug
    convert() { fxtread convert trace.fxt --to fxt -o "$1.fxt" "${@:2}"; }
    convert right --symbols right
    convert wrong --symbols wrong

    /run/vm/busybox ip link set lo up
    debuginfod -d :memory: -p 8002 -F right &>server.log &
    export DEBUGINFOD_URLS=http://127.0.0.1:8002 DEBUGINFOD_CACHE_PATH=$PWD/cache
    is_served() { DEBUGINFOD_CACHE_PATH=$(mktemp -d) debuginfod-find debuginfo ./families; }
    await is_served
    convert unasked
    convert served --debuginfod
""")
def symbols_from_elsewhere(run):
    for name in "wrong", "unasked":
        found = profile(run, f"{name}.fxt")
        equal((found.total("alloc_space"), found.flat("alloc_space")["site_leaf"]), (321, 0), name)
    for name in "right", "served":
        found = check_ledger(run, profile(run, f"{name}.fxt"))
        equal(found.having("alloc_space")[0].frames[0].line, line_of("families.c", "malloc(321)"))


@engines("record -- heaps sparse >expected")
def touched_bytes(run):
    # A huge page at either end may add to the 10 MiB.
    huge_page = run.page // 8 * run.page
    between(check_ledger(run).flat("touched_space")["site_sparse"], 10 * MIB, 10 * MIB + 2 * huge_page)


@guest("need_idle_pages; ls /sys/kernel/mm >features; record --idle 2 -- heaps idle >expected")
def idle_bytes(run):
    found = check_ledger(run, may_say=["not written", "may be too low"])
    equal(found.says("not written"), "page_idle" not in run.text("features"))
    near(found.flat("idle_space")["site_cold"], 6 * MIB, 0.01)
    assert found.flat("idle_space")["site_hot"] <= run.page
    # From v54, Perfetto's UI shows only the stacks that have a count.
    [[[shown]]] = perfetto(run, "trace.fxt", "select sum(size) from heap_profile_allocation "
                                             "where heap_name = 'libc.malloc.idle' and count > 0")
    equal(int(shown), found.total("idle_space"))
    near(found.flat("touched_space")["site_hot"], 8 * MIB, 0.01)
    last = records(run, name="rss")[-1]["args"]
    near(last["anonymous"], 14 * MIB, 0.08)
    near(last["shared"], 4 * MIB, 0.08)
    assert last["file"] > 0


@engines(r"""
    not_on_debug
    echo 'template <int N> int f() { return N * f<N - 1>(); } template <> int f<0>() { return 1; }
          int g() { return f<5>(); }' >a.cc
    echo 'int g(); int main() { return g() != 120; }' >b.cc
    printf 'program: a.o b.o\n\tgcc -o $@ $^\n' >Makefile
    make -j2 >plain
    mv program untraced && rm ./*.o
    record_to trace.fxt.zst -- make -j2 >traced
    cmp program untraced
    cmp plain traced
    ./program
""")
def a_parallel_build(run):
    found = profile(run, "trace.fxt.zst")
    assert found.is_complete()
    for name, count in ("make", 1), ("cc1plus", 2), ("as", 2), ("ld", 1):
        assert len({sample.labels["pid"] for sample in found.having("alloc_space", process=name)}) >= count, name


@engines("""
    not_on_debug
    echo '#include <cstdlib>' >source.cc
    if [[ $EACH == python ]]; then
        echo /usr/bin/python3 -S -B -c 'x=[str(i)for(i)in(range(30000))]'
    else
        echo "$(g++ -print-prog-name=cc1plus)" -quiet -imultiarch "$HOSTTYPE-linux-gnu" source.cc -o /dev/null
    fi >words
    read -ra words <words
    env -i PYTHONMALLOC=malloc PYTHONHASHSEED=0 "$(command -v fxtread)" record --engine "$ENGINE" \\
        -o trace.fxt.zst -- "${words[@]}"
""", each=["python", "cc1plus"])
def agrees_with_valgrind(run):
    wanted = valgrind_allocations(run, *run.text("words").split(),
                                  env={"PYTHONMALLOC": "malloc", "PYTHONHASHSEED": "0"})
    found = profile(run, "trace.fxt.zst")
    near(found.total("alloc_objects"), wanted, 0.01, "allocations")
    equal(found.comments, [])


@guest("""
    need_idle_pages
    sleep 1000 &
    start_reader trace -p $! --idle 1
    sleep 1
    kill -STOP "$reader"
    sleep 2
    kill -CONT "$reader"
    stop_reader
    pkill -x sleep
""")
def a_gap_between_readings_is_told(run):
    contains("".join(profile(run).comments), "as often as --idle needs")


@guest("""
    need_idle_pages
    [[ ! -d /sys/kernel/mm/page_idle ]] || skip "this kernel tracks idle pages itself"
    record --idle 1 -- server creep 3 >expected
""")
def a_growing_heap_hides_idle_pages(run):
    contains("".join(profile(run).comments), "idle bytes may be too low: when the heap's mapping grows")


@guest("""
    limited_cgroup quick 30M
    fxtread record -o trace.fxt -- sh -c "echo \\$\\$ >pid; echo 0 >$cgroup/cgroup.procs; exec server surge 80" &
    reader=$!
    await test -e ready
    # A stopped reader reads no pages, from before the growth until after the kill.
    kill -STOP $reader
    await grep -q '^State:.T' /proc/$reader/status
    touch go
    await grep -q '^State:.Z' "/proc/$(<pid)/status"
    kill -CONT $reader
    expect_status 137 wait $reader
""")
def a_stale_reading_is_told(run):
    found = profile(run)
    equal(found.flat("touched_space")["site_surge"], 0)
    [growth] = re.findall(r"server grew by ([\d.]+) MiB after its pages were last read", "".join(found.comments))
    near(float(growth), 30, 0.1, "MiB of growth, up to the cgroup's limit")


@guest("""
    not_on_debug
    touch go
    record -- server surge 30 &
    await test -e large
    has_reading() { fxtread report trace.fxt --json | jq -e '.totals.touched_space >= 30 * 1024 * 1024'; }
    await has_reading >/dev/null
    pkill -KILL -x server
    expect_status 137 wait $!
""")
def a_fresh_reading_outlasts_a_kill(run):
    found = profile(run)
    equal(found.flat("touched_space")["site_surge"], 30 * MIB)
    equal(found.comments, [])
