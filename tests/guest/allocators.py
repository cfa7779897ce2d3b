# SPDX-License-Identifier: GPL-2.0-or-later
"""Every allocator, and the calls that trip tracers up."""

from harness.cases import MIB, contains, engines, equal, guest, host
from harness.readers import check_ledger, expected_total, fact, lost_heap_calls, profile, report, top_function

# Calls of control_flow within which malloc is called again from a higher stack.
OVERTAKEN_CALLS = 20
# What the operators workload asks for in vain, and how often.
TOO_MUCH, THROWS = 2**63 - 1, 20


def check_operators(run, throws):
    check_ledger(run)
    failures = report(run)["failed_allocations"]
    equal(sum(failure["count"] for failure in failures), THROWS if throws else 0, "failed allocations")
    for failure in failures:
        equal(failure["size"], TOO_MUCH)
        contains(top_function(failure), "site_bad_alloc")


@engines('record -- "known_totals-$EACH" >expected', each=["static", "static-pie", "musl-static", "jemalloc-static"],
         preloads=False)
def linked_in(run):
    check_ledger(run)


@engines('[[ $ENGINE == uprobe || $EACH == glibc ]] || not_on_debug; record -- "known_totals-$EACH" >expected',
         each=["glibc", "musl", "jemalloc", "tcmalloc", "mimalloc"], beside_module=True)
def known_totals(run):
    check_ledger(run)


@engines("""
    case $EACH in
    glibc) record -- operators none ;;
    jemalloc) LD_PRELOAD=libjemalloc.so.2 record -- operators jemalloc ;;
    tcmalloc) LD_PRELOAD=libtcmalloc_minimal.so.4 record -- operators tcmalloc ;;
    mimalloc) LD_PRELOAD=libmimalloc.so.2 record -- operators mimalloc ;;
    linked) record -- operators-linked tcmalloc ;;
    esac >expected
""", each=["glibc", "jemalloc", "tcmalloc", "mimalloc", "linked"])
def operators(run):
    check_operators(run, throws=run.each != "mimalloc")


@engines("""
    case $EACH in
    static) record -- operators-static tcmalloc ;;
    dlopen) record -- operators mimalloc libmimalloc.so.2 ;;
    esac >expected
""", each=["static", "dlopen"])
def an_allocator_that_no_symbol_lookup_reaches(run):
    check_operators(run, throws=True)


@engines("""
    here=$WORKLOADS
    case $EACH in
    ifunc) record -- entries-shaped plain ;;
    wrapper) LD_PRELOAD=$here/libcounting_malloc.so record -- entries plain ;;
    wrapped_jemalloc) LD_PRELOAD=$here/libcounting_malloc.so:libjemalloc.so.2 record -- entries plain ;;
    tbb_proxy) LD_PRELOAD=libtbbmalloc_proxy.so.2 record -- entries plain ;;
    deep_behind_jemalloc) LD_PRELOAD=libjemalloc.so.2 record -- entries deep_binding ;;
    private_jemalloc | second_attempt)
        GLIBC_TUNABLES=glibc.rtld.optional_static_tls=8192 record -- entries "$EACH" ;;
    *) record -- entries "$EACH" ;;
    esac >expected
""", each=["ifunc", "wrapper", "wrapped_jemalloc", "tbb", "tbb_proxy", "mimalloc", "deep_binding",
           "deep_behind_jemalloc", "new_namespace", "private_jemalloc", "second_attempt", "small_stack"])
def another_way_in(run):
    check_ledger(run)


@engines("""
    debugged() { MALLOC_CHECK_=3 MALLOC_TRACE=$1.log LD_PRELOAD=libc_malloc_debug.so.0 "${@:2}"; }
    debugged untraced entries checked >untraced
    debugged traced record -- entries checked >expected
""")
def malloc_debugging_goes_on_working(run):
    check_ledger(run)
    equal(fact(run, "usable"), fact(run, "usable", "untraced"))
    equal(run.text("traced.log").count("@"), run.text("untraced.log").count("@"), "calls that mtrace() logged")


@engines("record -- entries-toy moved_call >expected")
def a_call_that_returns_in_another_thread(run):
    if not run.has_module:
        check_ledger(run)
    else:
        equal(lost_heap_calls(run), 1, "lost calls")


@engines("""
    cp "$(command -v keeper-jemalloc)" whole
    strip -o stripped whole
    objcopy --strip-all --keep-symbol=main whole inlined
    record -- ./whole
    record_to stripped.fxt -- ./stripped
    record_to inlined.fxt -- ./inlined
    rm whole stripped inlined
""")
def a_private_jemalloc_is_traced_or_owned_up_to(run):
    found = profile(run)
    equal(found.flat("inuse_space")["plugin_keeps"], 20 * MIB)
    equal(found.comments, [])
    contains(profile(run, "stripped.fxt").comments[0], "incomplete", "a copy of jemalloc", "not stripped")
    contains(profile(run, "inlined.fxt").comments[0], "incomplete", "a copy of jemalloc", "it is compiled into")
    run.fxtread("check", "trace.fxt", "--max-leaked", "1M", status=3)
    run.fxtread("check", "stripped.fxt", "--max-leaked", "1M", status=1)


@engines("record -- heaps cxx_plugin >expected")
def a_cxx_plugin_of_a_c_program(run):
    check_ledger(run)


@guest("""
    not_on_debug
    cp "$(command -v known_totals-static)" program
    objcopy --only-keep-debug program program.debug
    strip program
    fxtread record -o stripped.fxt -- ./program >/dev/null
    objcopy --add-gnu-debuglink program.debug program
    record -- ./program >expected
    rm program program.debug
""")
def symbols_only_in_a_debug_file(run):
    check_ledger(run)
    [caveat] = profile(run, "stripped.fxt").comments
    contains(caveat, "incomplete", "static and has no symbols for malloc", "--symbols")


@engines("not_on_debug; record -- boxes >/dev/null")
def rust(run):
    found = profile(run)
    equal(found.under("boxes::shop::stock", "inuse_space"), 10000)
    equal(found.comments, [])


@engines("record -- cgo large >expected")
def go_with_cgo(run):
    # Go does not exit through libc, so its pages get no last reading.
    unseen_exit = ["no last reading"] if not run.has_module else []
    found = check_ledger(run, may_say=["Go's own heap", "that Go manages", "were last read", *unseen_exit])
    if run.has_module:
        assert found.says("Go's own heap shows only as mappings"), found.comments


@host('strip -o stripped "$(command -v cgo)"; record -- ./stripped large >/dev/null; rm stripped')
def go_without_symbols(run):
    found = profile(run)
    assert found.is_complete() and found.says("the heap that Go manages"), found.comments


@engines('record -- control_flow "$EACH" >expected',
         each=["longjmp", "signal", "low_stack", "coroutines"])
def control_flow(run):
    check_ledger(run)


@engines('record -- control_flow "$EACH" >expected', each=["high_stack", "yielding_malloc"])
def malloc_on_a_higher_stack_from_within_malloc(run):
    """The kernel drops the first call's return probe, which would kill the program. The call is counted as lost."""
    found = profile(run)
    if not run.has_module:
        check_ledger(run, found)
        lost = 0
    else:
        assert not found.is_complete()
        lost = OVERTAKEN_CALLS
    equal(lost_heap_calls(run), lost, "lost calls")
    equal(found.total("alloc_objects") + lost, expected_total(run, "alloc_objects"))


@engines('record -- heaps "$EACH" >expected', each=["reallocs", "seccomp", "errno", "close_all", "threads"])
def hard_heaps(run):
    check_ledger(run)


@engines("""
    record --allocator 'items: pool_get(_, size); pool_put(_, ptr)' -- heaps pool >expected
    record_to misnamed.fxt --allocator 'pool_take(size)' -- heaps pool >/dev/null
""", preloads=False)
def a_pool(run):
    equal([sample.labels["type"] for sample in check_ledger(run).having("pool_alloc_space")], ["items"])
    contains(profile(run, "misnamed.fxt").comments[0], "incomplete", "pool_take")
