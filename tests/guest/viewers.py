# SPDX-License-Identifier: GPL-2.0-or-later
"""What pprof and Perfetto's UI make of our files, beyond loading them."""

from harness.cases import MIB, ROOT, contains, engines, equal, host
from harness.readers import Profile, expectations, line_of, perfetto, profile

WORKLOADS = ROOT / "build/workloads"
POOLS = ["ast::Node", "ast::Leaf", "Ref<'a>"]
ITEM_BYTES = 8

# These filter as the flame graphs of Perfetto's UI do, for a click on the last dump or a selection of all of them.
# Up to v53, a graph has all the heaps of a process.
OLD_GRAPHS = """
    select name, sum(size) from heap_profile_allocation join process using (upid) group by upid
"""
# From v54, it has one heap, and only the stacks whose count has risen in the selected time.
NEW_GRAPHS = """
    select heap_name, sum(size) from heap_profile_allocation
    join (select upid, heap_name, callsite_id from heap_profile_allocation group by 1, 2, 3 having sum(count) > 0)
    using (upid, heap_name, callsite_id)
    group by upid, heap_name
"""
# The same, for a click on any one dump.
HIDDEN_GROWTH = """
    select heap_name from heap_profile_allocation group by upid, heap_name, ts, callsite_id
    having sum(size) > 0 and sum(count) <= 0
"""
# v58 joins the dumps of a process by their time alone.
MIXED_DUMPS = "select upid from heap_profile_allocation group by upid, ts having count(distinct heap_name) > 1"
MAPPED_AT_SITE = """
    select sum(size) from heap_profile_allocation as allocation
    join stack_profile_callsite as callsite on callsite.id = allocation.callsite_id
    join stack_profile_frame as frame on frame.id = callsite.frame_id
    where frame.name = 'site_mapping' and heap_name = 'mmap'
"""


def sizes(rows):
    return {name: int(size) for name, size in rows}


def graph_by_name(heap):
    """From v54, the UI takes the name from a track's type, and pastes it into its query."""
    name = f"heap_profile:{heap}".split(":")[1]
    return f"select sum(size) from heap_profile_allocation where heap_name = '{name}'"


@host("""record -- heaps_by_name ast::Node ast::Leaf "Ref<'a>" >expected""")
def perfettos_ui_shows_each_heap(run):
    run.fxtread("convert", "trace.fxt", "--to", "perfetto", "--interval", "20ms", "-o", "heap.pftrace")
    pool_sizes = [count * ITEM_BYTES for count in range(1, len(POOLS) + 1)]
    for trace in "trace.fxt", "heap.pftrace":
        old, new, hidden, mixed, mapped, whole = perfetto(
            run, trace, OLD_GRAPHS, NEW_GRAPHS, HIDDEN_GROWTH, MIXED_DUMPS, MAPPED_AT_SITE, graph_by_name("mmap"))
        old, new = sizes(old), sizes(new)
        equal((hidden, mixed), ([], []))
        equal(old.pop("heaps_by_name"), MIB, "malloc's graph up to v53")
        equal(new.pop("libc.malloc"), MIB, "malloc's graph from v54")
        equal({name.split(": ")[1]: size for name, size in old.items()}, new, "the other graphs")
        equal(new["libc.malloc.peak"], MIB)
        equal(mapped, [[str(expectations(run)["site_mapping", "mapped_space"])]])
        equal(whole, [[str(new["mmap"])]])
    pools = perfetto(run, "trace.fxt", *(graph_by_name(heap) for heap in new if heap.startswith("pool.")))
    equal(sorted(int(size) for [[size]] in pools), pool_sizes)


@host("""
    strip -o stripped "$(command -v heaps_by_name)"
    record -- sh -c 'date; ./stripped; true' >expected
    fxtread convert trace.fxt --to pprof -o profile.pb.gz
""")
def pprof_names_a_stripped_program_from_its_debug_file(run):
    equal(Profile(run, "profile.pb.gz").flat("inuse_space")["site_block"], 0)
    found = Profile(run, WORKLOADS / "heaps_by_name", "profile.pb.gz", symbolize="local")
    [sample] = [sample for sample in found.samples if sample.values["inuse_space"] == MIB]
    equal((sample.frames[0].function, sample.frames[0].line), ("site_block", line_of("heaps_by_name.c", "malloc(MIB)")))


@host("""
    objcopy --strip-debug "$(command -v heaps_by_name)" without_lines
    record -- sh -c './without_lines; arena' >expected
""")
def pprof_is_told_what_symbols_a_mapping_has(run):
    flags = {mapping.path.split("/")[-1]: mapping.flags for mapping in profile(run).mappings.values()}
    equal([flags[name] for name in ("arena", "without_lines", "dash")], ["[FN][FL][LN][IN]", "[FN]", ""])


@host("""
    for name in first second; do
        cp "$(command -v heaps_by_name-anonymous)" $name
        record_to $name.pb.gz --to pprof -- ./$name >expected
    done
""")
def pprof_keeps_programs_without_build_ids_apart(run):
    merged = Profile(run, "first.pb.gz", "second.pb.gz")
    programs = [sample.frames[0].mapping for sample in merged.samples if sample.values["inuse_space"] == MIB]
    equal(sorted(path.split("/")[-1] for path in programs), ["first", "second"])
    equal({mapping.build_id for mapping in merged.mappings.values() if mapping.path in programs}, {""})


@host("""
    record_to known_totals.fxt -- bash -c 'env nice known_totals; date' >expected
    record_to sleep.fxt -- bash -c 'sleep 0; true'
    record_to dd.fxt -- sh -c 'arena; dd if=/dev/zero of=/dev/null bs=8M count=1; date' >expected
    record_to arena.fxt -- sh -c 'exec timeout 100 arena' >expected
""")
def pprof_takes_no_launcher_for_the_program(run):
    for program in "known_totals", "sleep", "dd", "arena":
        equal(profile(run, f"{program}.fxt").mappings["1"].path.split("/")[-1], program)


@engines("""
    cp "$(command -v arena)" ./программа
    cp "$(command -v arena)" $'caf\\xe9'
    record -- sh -c './программа; ./caf*' $'\\xff' >expected
""")
def strings_in_a_trace_are_utf8(run):
    """The kernel keeps 15 bytes of a name, which is seven and a half of these letters."""
    names, strings = perfetto(run, "trace.fxt", "select name from process",
                              "select distinct hex(string_value) from args where string_value != ''")
    contains(names, ["програм"], [r"caf\xe9"])
    texts = [bytes.fromhex(digits).decode("utf-8") for [digits] in strings]
    contains(texts, "програм", "./программа", r"./caf\xe9")
