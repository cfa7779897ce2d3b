# SPDX-License-Identifier: GPL-2.0-or-later
"""What only the preload engine has to get right. tests/guest has the tests of all engines."""

import re

from harness.cases import MIB, ROOT, contains, equal, host, near
from harness.readers import check_ledger, expectations, fact, profile, records, report


@host("""
    record -- storms mmaps >/dev/null 2>messages
    record_to killed.fxt -- storms grow >counts &
    await grep -qx 20 counts
    pkill -KILL -s 0 -x storms
    expect_status 137 wait $!
""")
def without_the_module(run):
    contains(run.text("messages"), "without the module, mappings")
    found, count = profile(run, "killed.fxt"), int(run.text("counts").split()[-1])
    assert found.flat("peak_space")["site_grow"] in (count * MIB, (count - 1) * MIB) and found.is_complete()
    equal(report(run, "killed.fxt")["processes"][0]["signal"], 9)
    assert records(run, name="rss")


@host('record -- storms "$EACH" >expected', each=["forks", "garbage"])
def storm(run):
    check_ledger(run)


@host("""
    record -- sh -c 'churn 2 0 >expected && touch survived' &
    await pgrep -s 0 -x churn
    pkill "-$EACH" -s 0 -x fxtread
    sleep 2
    touch stop
    await test -e survived
    if [[ $EACH == STOP ]]; then
        pkill -CONT -s 0 -x fxtread
        wait $!
    fi
""", each=["KILL", "STOP"])
def the_program_outlives_the_reader(run):
    assert expectations(run)["site_churn", "alloc_objects"]
    assert fact(run, "longest_stall_ms") < 2000
    if run.each == "STOP":
        assert not profile(run).is_complete()


@host("""
    case $EACH in
    static) record -- families-static leaf ;;
    spawned) LEAF=families-static record -- families spawn ;;
    shell) record -- /usr/bin/python3 -S -c "import posix; posix.system(b'exec families-static leaf')" ;;
    cleared) record -- env -i "$(command -v families)" leaf ;;
    setuid)
        ((EUID == 0)) || skip "only root can make a setuid program"
        install -o nobody -m 4755 "$(command -v families)" families
        record -- ./families leaf ;;
    esac >expected
""", each=["static", "spawned", "shell", "cleared", "setuid"])
def an_escape_is_reported(run):
    caveat = profile(run).comments[0]
    contains(caveat, "incomplete", "families", "static or setuid", "--engine uprobe")
    assert expectations(run)["site_leaf", "alloc_space"]


@host("""
    ((EUID == 0)) || skip "every test here is unprivileged already"
    mkdir -m 777 'odd: place' && cd 'odd: place'
    cp "$(command -v fxtread)" "$(command -v known_totals)" .
    setpriv --reuid 65534 ./fxtread record --engine preload -o trace.fxt -- ./known_totals >../expected
    ./fxtread record --engine preload --user nobody -o ../other.fxt -- ./known_totals >/dev/null
    mv trace.fxt ..
""")
def one_file_and_no_root(run):
    check_ledger(run)
    check_ledger(run, profile(run, "other.fxt"))
    equal(report(run, "other.fxt")["processes"][0]["user"], "nobody")


@host()
def the_library_links_only_libc(run):
    text = run.command("readelf", "-d", ROOT / "build/libmemtrace.so").stdout
    equal(re.findall(r"NEEDED.*\[(.*)\]", text), ["libc.so.6"])


@host("record -- loads stacks 1000 >expected")
def the_library_does_not_allocate(run):
    equal(check_ledger(run).total("alloc_objects"), 1000)


@host("""
    cp "$(command -v fxtread)" inner
    record_to outer.fxt -- ./inner record --engine preload -o trace.fxt -- known_totals >expected
    ./inner record --engine preload -d 0.3 -o short.fxt -- \\
        sh -c 'until [ -e go ]; do sleep 0.1; done; /bin/echo' >late 2>&1
    rm inner
    touch go
    await grep -qx '' late
""")
def readers_within_and_before_their_programs(run):
    check_ledger(run)
    assert "ld.so" not in run.text("late")


@host("record --sample-bytes 20K -- callocs >expected")
def an_inner_malloc_is_not_sampled_again(run):
    near(profile(run).total("alloc_space"), expectations(run)["site_callocs", "alloc_space"], 0.1)


@host("""
    [[ $EACH != thread ]] || ((PAGE == 4096)) || skip "gcc 12's ThreadSanitizer refuses this kernel's 47-bit addresses"
    ASAN_OPTIONS=detect_leaks=0 record -- "keeper-$EACH"
""", each=["address", "thread"])
def a_program_with_a_sanitizer(run):
    equal(profile(run).flat("inuse_space")["plugin_keeps"], 20 * MIB)


@host("record -- keeper-jumping")
def a_malloc_that_begins_with_a_jump(run):
    contains(profile(run).comments[0], "incomplete", "keeper-jumping has its own malloc")


@host("record -- known_totals-hasty >expected")
def a_library_that_runs_before_the_agent(run):
    check_ledger(run)


@host("record -- sh -c 'ulimit -v 200000; exec families-static leaf' >/dev/null")
def an_escaped_program_keeps_the_raised_limit(run):
    assert profile(run).says("more address space than ulimit -v allows")


@host("record -- charges leaves_unseen")
def an_exit_that_nothing_sees(run):
    assert profile(run).says("charges ended with no last reading")


@host("""
    record -- /usr/bin/python3 -c 'pairs = [(i, i) for i in range(300000)]'
    PYTHONMALLOC=malloc record_to malloc.fxt -- /usr/bin/python3 -c 'pairs = [(i, i) for i in range(300000)]'
""")
def a_brief_peak_in_pythons_arenas(run):
    contains(profile(run).comments[0], "heap figures leave out", "PYTHONMALLOC=malloc")
    equal(profile(run, "malloc.fxt").comments, [])
    contains(run.fxtread("check", "trace.fxt", "--max-peak", "15M", status=1).stdout, "FAIL", "small objects")
    run.fxtread("check", "malloc.fxt", "--max-peak", "15M", status=3)
    run.fxtread("check", "trace.fxt", "--max-peak", "100M")
