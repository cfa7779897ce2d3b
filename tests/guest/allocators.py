# SPDX-License-Identifier: GPL-2.0-or-later
"""Every allocator, and the calls that trip tracers up."""

from harness.cases import contains, engines, equal, guest
from harness.readers import check_ledger, expected_total, lost_heap_calls, profile

# Calls of control_flow within which malloc is called again from a higher stack.
OVERTAKEN_CALLS = 20


@guest('record -- "known_totals-$EACH" >expected', each=["static", "static-pie", "musl-static", "jemalloc-static"])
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
    check_ledger(run)


@engines("""
    case $EACH in
    static) record -- operators-static tcmalloc ;;
    dlopen) record -- operators mimalloc libmimalloc.so.2 ;;
    esac >expected
""", each=["static", "dlopen"])
def an_allocator_that_no_symbol_lookup_reaches(run):
    check_ledger(run)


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


@engines("record -- cgo >expected")
def go_with_cgo(run):
    # Go does not exit through libc, so its pages get no last reading.
    found = check_ledger(run, may_say=["Go's own heap", "were last read"])
    if run.kernel != "host":
        assert found.says("Go's own heap shows only as mappings"), found.comments


@engines('record -- control_flow "$EACH" >expected',
         each=["longjmp", "signal", "low_stack", "coroutines"])
def control_flow(run):
    check_ledger(run)


@engines('record -- control_flow "$EACH" >expected', each=["high_stack", "yielding_malloc"])
def malloc_on_a_higher_stack_from_within_malloc(run):
    """The kernel drops the first call's return probe, which would kill the program. The call is counted as lost."""
    found = profile(run)
    if run.kernel == "host":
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


@guest("""
    record --allocator 'items: pool_get(_, size); pool_put(_, ptr)' -- heaps pool >expected
    fxtread record -o misnamed.fxt --allocator 'pool_take(size)' -- heaps pool >/dev/null
""")
def a_pool(run):
    equal([sample.labels["type"] for sample in check_ledger(run).having("pool_alloc_space")], ["items"])
    contains(profile(run, "misnamed.fxt").comments[0], "incomplete", "pool_take")
