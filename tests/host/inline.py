# SPDX-License-Identifier: GPL-2.0-or-later
"""What only the inline engine has to get right. tests/guest has the tests of all engines."""

from harness.cases import MIB, between, contains, equal, host, near
from harness.readers import check_ledger, expectations, fact, line_of, profile, report

FUNCTIONS = """
    # begin COMMAND...: start it, and set $program once it is ready.
    begin() { "$@" >expected & program=$!; await test -e ready; }
    attach() { start_reader trace --engine inline -p "$program" "$@"; }
    finish() { touch go; wait "$program"; wait "$reader"; }
    changed_code() { /usr/bin/python3 "$SCRIPTS/changed_code.py" "$program"; }
    # refused OPTION...: the attach fails, and the program does not notice.
    refused() {
        expect_status 1 "${as_user[@]}" fxtread record --engine inline -o /dev/null -p "$program" "$@" 2>messages
        grep -c memtrace "/proc/$program/maps" >mapped || true
    }
    as_user=()
    need_root() { ((EUID == 0)) || skip "only root can $1"; }
    may_attach() { ((EUID == 0)) || ! grep -qs '[123]' /proc/sys/kernel/yama/ptrace_scope || skip "Yama forbids it"; }
    may_attach
"""
POOLS = {"signal_frame": "pool_faults", "thread_inside": "pool_scans", "registers": "pool_lands",
         "many_arguments": "pool_takes_many"}


def inline(script, each=None):
    return host(FUNCTIONS + script, each, engine="inline")


def check_untouched(run, *words):
    contains(run.text("messages"), "cannot attach to process", *words)
    equal(run.number("mapped"), 0, "mappings of the agent")


@inline("""
    begin "$EACH" 3
    /usr/bin/python3 "$SCRIPTS/rounds.py" "$program" $((10 * ${MEMTRACE_ROUNDS:-2})) 0.6 >rounds
    changed_code >changed
    touch stop
    wait "$program"
""", each=["durable", "durable-static"])
def rounds_with_readers_killed(run):
    equal(fact(run, "received"), fact(run, "sent"), "signals")
    assert fact(run, "sent") and fact(run, "killed", "rounds")
    for what in "mapped", "descriptors":
        equal(fact(run, f"last_{what}", "rounds"), fact(run, f"first_{what}", "rounds"), what)
    equal(run.number("changed"), 0, "changed bytes of code")


@inline("""
    begin durable 2
    /usr/bin/python3 "$SCRIPTS/rounds.py" "$program" 3 0 >rounds
    attach
    changed_code >changed
    kill -STOP "$program"
    stop_reader
    grep State "/proc/$program/status" >state
    changed_code >restored
    kill -CONT "$program"
    touch stop
    wait "$program"
""")
def no_system_call_is_interrupted(run):
    equal(fact(run, "interrupted"), 0, "calls of epoll_wait() that failed")
    contains(run.text("state"), "stopped")
    assert run.number("changed") and not run.number("restored")


@inline("begin awkward crowded; attach; finish")
def no_hole_among_the_libraries(run):
    assert expectations(run)
    check_ledger(run)


@inline('begin awkward "signal_in_$EACH"; attach; finish', each=["epoll", "poll"])
def a_signal_during_the_stop_ends_a_wait(run):
    check_ledger(run)


@inline("""
    begin awkward plain
    attach --sample-bytes 1M
    kill -KILL "$reader"
    expect_status 137 wait "$reader"
    attach
    expect_status 1 fxtread record --engine inline -o second.fxt -p "$program" 2>messages
    finish
""")
def a_later_attach_is_exact(run):
    check_ledger(run)
    contains(run.text("messages"), "is recording it already")


@inline("""
    declare -A pools=(""" + " ".join(f"[{mode}]={pool}" for mode, pool in POOLS.items()) + """)
    begin awkward "$EACH"
    attach --allocator "${pools[$EACH]}(size)"
    finish
""", each=list(POOLS))
def a_hard_entry(run):
    assert expectations(run)
    check_ledger(run)


@inline("""
    begin awkward exceptions
    attach --allocator 'pool_throws(size)'
    touch go
    await test -e inside
    stop_reader
    touch throw
    wait "$program"
""")
def exceptions_pass_during_and_after(run):
    check_ledger(run)
    contains(run.text("trace.err"), "some of the agent stays", "has yet to return")


@inline("""
    begin awkward branch_inside
    refused --allocator 'pool_loops(size)'
    changed_code >changed
    touch go
    wait "$program"
""")
def a_branch_into_the_first_bytes(run):
    check_untouched(run, "pool_loops", "leads into its first bytes")
    equal(run.number("changed"), 0)


@inline("""
    begin awkward harsh_filter
    refused
    touch go
    wait "$program"
    rm ready go
    begin awkward mild_filter
    start_reader trace --engine inline -p "$program"
    grep -q 'recording;' trace.err || skip "this user cannot read seccomp filters"
    finish
""")
def seccomp(run):
    check_untouched(run, "seccomp filter forbids mremap()")
    check_ledger(run)


@inline("""
    begin awkward plain
    gdb -q -batch -p "$program" -ex 'shell touch held; until [ -e release ]; do sleep 0.05; done' >/dev/null &
    await test -e held
    refused
    touch release
    wait $!
    attach
    gdb -q -batch -p "$program" -ex 'shell touch go' -ex 'break malloc' -ex continue -ex bt -ex delete >backtrace
    finish
""")
def debuggers(run):
    check_untouched(run, "gdb (process", "detach that first")
    contains(run.text("backtrace"), "site_keeps")
    check_ledger(run)


@inline("""
    need_root "be another user"
    chmod 777 .
    cp "$(command -v fxtread)" "$(command -v awkward)" .
    PATH=$PWD:$PATH
    begin awkward plain
    as_user=(setpriv --reuid 65534 --regid 65534 --clear-groups)
    refused
    kill "$program"
    rm ready
    begin "${as_user[@]}" awkward family
    if [[ $EACH == root ]]; then as_user=(); fi
    "${as_user[@]}" fxtread record --engine inline -o trace.fxt -p "$program" 2>trace.err &
    reader=$!
    await grep -q 'recording;\\|cannot' trace.err
    finish
    rm fxtread awkward
""", each=["root", "same"])
def other_users(run):
    check_untouched(run, "another user's", "run as root")
    check_ledger(run)


@inline("""
    unshare --pid --fork --mount-proc --ipc --net --time true || skip "this user cannot make a container"
    unshare --pid --fork --mount-proc --ipc --net --time --monotonic 100000 awkward family >expected &
    await test -e ready
    program=$(pgrep -P $!)
    echo "$program" >pid
    attach
    touch go
    wait
""")
def a_container(run):
    check_ledger(run)
    processes = report(run)["processes"]
    assert run.number("pid") in [process["pid"] for process in processes]
    assert all(process["pid"] < 4 * MIB for process in processes), processes


@inline("""
    [[ $EACH == first_call ]] || unshare --pid --time true || skip "this user cannot make namespaces"
    begin awkward "$EACH"
    attach
    finish
""", each=["first_call", "new_namespaces"])
def what_follows_an_attach(run):
    check_ledger(run)


@inline("""
    unshare --pid --fork true || skip "this user cannot make a container"
    record -- unshare --pid --fork --mount-proc known_totals >expected
    expect_status 1 unshare --pid --fork fxtread record --engine inline -o refused.fxt -- true 2>messages
""")
def a_command_that_makes_a_container(run):
    check_ledger(run)
    contains(run.text("messages"), "/proc is that of another pid namespace")


@inline("""
    need_root "make a setuid program"
    chmod 777 .
    install -m 4755 "$(command -v awkward)" helper
    cp "$(command -v awkward)" .
    record --user nobody -- sh -c './helper start_as_root; true' 2>messages
    sleep 100 &
    other=$!
    OTHER=$other record_to forged.fxt --user nobody -- ./awkward forge_records &
    await test -e ready
    sleep 0.5
    grep -c memtrace "/proc/$other/maps" >mapped || true
    kill "$other"
    touch go
    pkill -s 0 -x fxtread || true
    wait $! || true
    rm helper awkward
""")
def no_privileged_process_gets_the_channel(run):
    contains(run.text("messages").splitlines(), "0")
    assert profile(run).says("has gained privileges")
    equal(run.number("mapped"), 0, "mappings in a process that was only named in records")


@inline("""
    for option in v d; do
        record_to "$option.fxt" -- bash -c "ulimit -$option 16000; exec true"
    done
""")
def a_program_near_its_limit_is_left_alone(run):
    for name, cure in ("v.fxt", "--as"), ("d.fxt", "--data"):
        [caveat] = profile(run, name).comments
        contains(caveat, "incomplete", "left under its limit", cure)


@inline("""
    echo leak:plugin_keeps >suppressions
    unset ASAN_OPTIONS
    LSAN_OPTIONS=suppressions=suppressions record -- keeper-address
    echo '#include <stdlib.h>
          void *volatile kept; int main(void) { for (int i = 0; i < 9; i++) kept = malloc(9); }' >leak.c
    gcc -g -fsanitize=address -o leak leak.c
    expect_status 1 record_to leak.fxt -- ./leak 2>report
""")
def a_sanitizer_keeps_its_stacks(run):
    equal(profile(run).flat("inuse_space")["plugin_keeps"], 20 * MIB)
    contains(run.text("report"), "in main", "leak.c:2")


@inline("""
    begin awkward unseen_exec
    attach
    touch go
    await test -e started
    await grep -q memtrace-channel "/proc/$program/maps"
    await grep -qa 'attached to late' trace.fxt
    touch attached
    finish
""")
def an_exec_past_the_c_library(run):
    assert not check_ledger(run, must_say=["attached to late"]).is_complete()


@inline("""
    need_root "make a setuid program"
    install -o nobody -m 4755 "$(command -v id)" id
    record -- sh -c './id -un; true' >user
    rm id
""")
def a_setuid_program_keeps_its_rights(run):
    equal(run.text("user"), "nobody\n")
    # Which of two warnings it is depends on whether the reader has looked while the program ran.
    warning = profile(run).comments[0]
    contains(warning, "incomplete", "setuid")
    assert "./id ran without the agent" in warning or "heap calls of id " in warning, warning


@inline("""
    redis-server --port 0 --unixsocket socket --save '' >/dev/null &
    program=$!
    await redis-cli -s socket ping
    redis-benchmark -s socket -l -q -c 4 -r 1000 -t set,get >/dev/null &
    load=$!
    attach
    # A client that pushes jobs which nobody takes.
    redis-benchmark -s socket -q -n 2000 -d 10000 -t lpush >/dev/null
    redis-cli -s socket memory usage mylist samples 0 >used
    stop_reader
    changed_code >changed
    kill "$load"
    redis-cli -s socket llen mylist >length
    redis-cli -s socket shutdown
    wait "$program"
""")
def redis_under_load(run):
    found = report(run)
    assert found["complete"], found["caveats"]
    equal((run.number("length"), run.number("changed")), (2000, 0))
    contains(run.fxtread("report", "trace.fxt").stdout.split("\n\n")[1].splitlines()[0], "redis-server")
    # Redis counts each block as jemalloc has rounded it up.
    between(found["findings"][0]["bytes"], 2000 * 10000, run.number("used"), "the first finding")
    between(profile(run).under("lpushCommand", "inuse_space") + profile(run).under("pushGenericCommand", "inuse_space"),
            2000 * 10000, 2 * run.number("used"))


@inline("""
    begin /usr/bin/python3 "$SCRIPTS/worker.py"
    attach
    touch leak
    await test -e leaked
    stop_reader
    touch stop
    wait "$program"
""")
def a_python_job_under_load(run):
    found = report(run)
    assert found["complete"], found["caveats"]
    first = found["findings"][0]
    equal((first["frame"]["function"], first["frame"]["line"]), ("remember", line_of("python/worker.py", "the leak")))
    between(first["bytes"], 0.9 * fact(run, "bytes"), 1.01 * fact(run, "bytes"))


@inline("""
    case $EACH in
    musl) record --sample-bytes 20K -- callocs ;;
    glibc) record --sample-bytes 20K -- callocs-glibc ;;
    *) LD_PRELOAD=$EACH record --sample-bytes 20K -- callocs-glibc ;;
    esac >expected
""", each=["musl", "glibc", "libjemalloc.so.2", "libtcmalloc_minimal.so.4", "libmimalloc.so.2"])
def a_calloc_has_one_chance_of_being_sampled(run):
    near(profile(run).flat("alloc_space")["site_callocs"], expectations(run)["site_callocs", "alloc_space"], 0.1)


@inline("""
    miscounts locked >untraced || skip "ulimit -l is too low even untraced"
    record -- miscounts locked >expected
""")
def mlockall_leaves_the_agent_out(run):
    check_ledger(run)
    near(fact(run, "locked_kib"), fact(run, "locked_kib", "untraced"), 0.1, "locked KiB")


@inline("""
    echo 'exec known_totals' >no_first_line
    touch unrunnable
    chmod +x no_first_line
    record -- bash -c './unrunnable; ./no_first_line' >expected
""")
def a_failed_exec_is_no_escape(run):
    check_ledger(run, may_say=["or a fork"])
