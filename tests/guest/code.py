# SPDX-License-Identifier: GPL-2.0-or-later
"""Whole stacks through code that has no path, has been moved, or was written by hand."""

from harness.cases import MIB, contains, engines, equal, guest, host
from harness.chain import check_chain
from harness.readers import profile

# Without capabilities, the reader cannot open /proc/PID/map_files.
UNPRIVILEGED = """
    unprivileged=()
    [[ $ENGINE == uprobe || $EUID != 0 ]] || unprivileged=(setpriv --bounding-set=-all --inh-caps=-all)
"""
# use_library NAME: moved_code loads that build of libchain.so from now on.
USE_LIBRARY = """
    use_library() { ln -sf "$(dirname "$(command -v chain)")/$1" libchain.so; export LD_LIBRARY_PATH=$PWD; }
"""
ONLY_ON_X86 = 'only_on x86_64 "only x86-64 has hand-written code that keeps its frame in odd places"; '


@engines(UNPRIVILEGED + """
    file=$(command -v chain)
    [[ $EACH == exec ]] || file=${file%/*}/libchain.so
    "${unprivileged[@]}" fxtread record --engine "$ENGINE" -o trace.fxt -- pathless "$EACH" "$file"
""", each=["exec", "memfd", "unlinked"])
def a_file_with_no_path(run):
    check_chain(run)


@host(USE_LIBRARY + """
    use_library "$EACH"
    for how in mmap part mremap memfd; do
        for when in early late; do
            record_to "$how-$when.fxt" -- moved_code "$how" "$when"
        done
    done
""", each=["libchain.so", "libchain-joined.so"])
def moved_code_under_the_agent(run):
    traces = list(run.directory.glob("*.fxt"))
    equal(len(traces), 8)
    for trace in traces:
        check_chain(run, trace)


@guest(USE_LIBRARY + """
    not_on_debug
    echo 1 >/proc/sys/vm/nr_hugepages
    trap 'echo 0 >/proc/sys/vm/nr_hugepages' EXIT
    in_turn() {
        for how in mmap part mremap memfd; do moved_code "$how" late; done
        use_library libchain-joined.so
        moved_code mmap late
        use_library libchain-huge.so
        moved_code hugetlb late
    }
    export -f in_turn use_library
    record -- bash -ec in_turn
""")
def moved_code_under_the_module(run):
    check_chain(run, times=6)


@guest("record -- sh -ec 'for i in 1 2 3 4; do moved_code busy late; done'")
def code_moved_while_another_thread_maps(run):
    check_chain(run, times=4)


@guest("""
    not_on_debug
    moved_code mremap waiting &
    program=$!
    await test -L moved
    start_reader trace -p "$program"
    touch go
    wait "$program" "$reader"
""")
def code_moved_before_an_attach(run):
    check_chain(run)


@guest(USE_LIBRARY + """
    not_on_debug
    use_library libchain-malloc.so
    record -- sh -ec 'moved_code mmap late; moved_code mremap late'
""", boot="proc_mem.force_override=ptrace")
def a_moved_allocator_runs_on(run):
    """From 6.12, that setting keeps the reader from writing to code. Older kernels let it."""
    contains(profile(run).comments[0], "incomplete", "libchain-malloc.so was moved", "--engine preload")


def stacks_up_to_main(found, kind, through):
    samples = [sample for sample in found.having(kind) if through in sample.functions]
    assert all(sample.functions[-1] == "_start" for sample in samples)
    return {tuple(sample.functions[:sample.functions.index("main")]) for sample in samples}


@engines(ONLY_ON_X86 + "record -- assembly calls")
def calls_from_assembly(run):
    equal(stacks_up_to_main(profile(run), "alloc_objects", "run_calls"),
          {(callee, f"call_with_{place}", "run_calls")
           for callee in ("keeps_registers", "saves_registers") for place in ("rbx", "r12", "r15", "pointer")})


# With the heap, a process waits for its rows. Without, the reader walks copies of its first stacks.
@guest(ONLY_ON_X86 + """
    record_to rows.fxt --fault-period 1 -- assembly faults
    record_to copies.fxt --fault-period 1 --no-heap -- assembly faults
""")
def faults_in_assembly(run):
    wanted = {(f"write_with_{place}", "run_faults") for place in ("r9", "pointer", "red_zone", "array")}
    wanted.add(("write_byte", "write_with_r11", "run_faults"))
    for trace in "rows.fxt", "copies.fxt":
        equal(wanted - stacks_up_to_main(profile(run, trace), "page_faults", "run_faults"), set(), trace)


@guest("not_on_debug; record --fault-period 4 --no-heap -- ciphers")
def faults_in_openssl(run):
    inside = [sample for sample in profile(run).having("page_faults") if "libcrypto" in sample.frames[0].mapping]
    total = sum(sample.values["page_faults"] for sample in inside)
    whole = sum(sample.values["page_faults"] for sample in inside if "main" in sample.functions)
    # Three hashes read a mebibyte each, and two ciphers read one and write one.
    assert total >= 0.9 * 7 * MIB / run.page, total
    assert whole >= 0.95 * total, (whole, total)
