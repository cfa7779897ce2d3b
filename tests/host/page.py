# SPDX-License-Identifier: GPL-2.0-or-later
"""The report's page, used with a mouse and keys."""

import collections
import re

from harness.browser import Page, element, every
from harness.cases import KIB, MIB, between, contains, equal, host, near
from harness.readers import expectations, expected_total, fact, line_of, profile

HOSTILE = "</script><img src=x onerror=alert(1)>"
# The page's words for pprof's sample types.
TITLES = {"peak_space": "Heap at the peak", "inuse_space": "Live at the end",
          "inuse_objects": "Blocks live at the end", "alloc_space": "Bytes allocated", "alloc_objects": "Allocations",
          "touched_space": "Live and resident", "mapped_space": "Mapped at the end", "mmap_space": "Bytes ever mapped"}
UNITS = {"B": 1, "KiB": KIB, "MiB": MIB}
# A size has three digits.
ROUNDING = 0.005
FIRST_ROWS = 50
NARROW = 800
MAX_TABS = 200
TIMELINE = element("#timeline")


def write_page(run, name="trace"):
    run.fxtread("report", f"{name}.fxt", "--html", f"{name}.html")
    return run / f"{name}.html"


def size(text):
    """The first one in a text."""
    number, unit = re.search(r"([\d.]+) (B|KiB|MiB)\b", text).groups()
    return float(number) * UNITS[unit]


def count(text):
    return int(text.replace(",", "").replace("none", "0"))


def total(page):
    """Of the graph. For a size, the exact figure is in a tooltip."""
    exact = page.value(f"{element('#status')}.title").removesuffix(" bytes")
    return count(exact or page.text("#status").split(";")[0].split(": ")[-1])


def frame(name):
    return f"{every('#graph div')}.find(box => box.textContent === {name!r})"


def fills_graph(page, name):
    return page.box(frame(name))["width"] == page.box(frame("all"))["width"]


def row_of(page, table, start):
    [row] = [row for row in page.rows(table) if next(iter(row.values())).startswith(start)]
    return row


def tab_to(page, selector, text=""):
    for _ in range(MAX_TABS):
        page.press("Tab")
        if page.value(f"document.activeElement.matches({selector!r})") and page.focused().startswith(text):
            return
    raise AssertionError(f"Tab does not reach {selector} {text}")


def says_no_zero_bytes(page):
    """The text report's own words are not the page's."""
    assert not re.search(r"(?<![\d.,])0 B\b", page.text("main")), page.text("main")


@host(f"""
    objcopy -g --redefine-sym 'site_cache={HOSTILE}' "$(command -v server)" '<img src=x>'
    record -- './<img src=x>' leak 1 >expected
""")
def totals_and_names(run):
    found, cache = profile(run), expectations(run)["site_cache", "inuse_space"]
    with Page() as page:
        page.open(write_page(run))
        shown = {}
        for kind, title in TITLES.items():
            page.choose("measure", title)
            shown[kind] = total(page)
            equal(shown[kind], found.total(kind), kind)
            says_no_zero_bytes(page)
        for kind in "alloc_objects", "alloc_space", "inuse_objects", "inuse_space":
            equal(shown[kind], expected_total(run, kind), kind)
        equal(shown["peak_space"], fact(run, "peak_space"))
        contains(page.text("#measure"), "Page faults (not recorded)", "Live and idle (not recorded)")
        assert "_" not in page.text("#measure")

        page.choose("measure", "Live at the end")
        assert not fills_graph(page, HOSTILE)
        page.click(frame(HOSTILE))
        assert fills_graph(page, HOSTILE)
        equal(page.text("#function"), HOSTILE)
        page.click(element("#unzoom"))
        assert not fills_graph(page, HOSTILE)
        page.fill("#search", "</SCRIPT")
        equal(page.texts(".match"), [HOSTILE])
        near(size(page.text("#matched")), cache, ROUNDING)
        page.click(element("#sites button", HOSTILE))
        contains(page.text("#sites pre"), HOSTILE)
        contains(page.text("#processes"), "<img src=x>")
        equal(page.value("document.images.length"), 0)


def check_growth(run, page):
    leaked = expectations(run)["site_slow_leak", "inuse_space"]
    place = f"site_slow_leak (server.c:{line_of('server.c', 'the leaking line')})"
    page.choose("measure", "Bytes allocated")
    page.click(f"{every('#findings button')}.find(each => each.textContent.includes('site_slow_leak'))")
    equal(page.chosen("measure"), "Growth over the run")
    equal(page.texts("#graph .chosen"), ["site_slow_leak"])
    equal(page.texts("#sites .chosen button"), [place])
    between(size(row_of(page, "#sites", place)["Growth"]), leaked / 3, leaked * (1 + ROUNDING))
    contains(page.text("#sites pre"), "site_slow_leak", "leak_slowly")
    # Seconds of life give no rate.
    assert "an hour" not in page.text("body > nav, main")
    return leaked


def check_moments(page, leaked):
    page.point(TIMELINE, 0.5)
    halfway = page.text("#readout")
    assert re.fullmatch(r"At [\d.]+ s: heap [\d.]+ MiB, RSS [\d.]+ MiB", halfway), halfway
    levels = []
    for across in 0.5, 0.8:
        page.click(TIMELINE, across)
        equal(page.chosen("measure"), "Heap at a moment")
        near(size(page.text("#readout")), total(page), ROUNDING)
        levels.append(size(row_of(page, "#sites", "site_slow_leak")["At the moment"]))
    assert page.text("#readout") != halfway
    assert 0 < levels[0] < levels[1] <= leaked, levels
    picked = page.text("#status")
    page.press("ArrowLeft", "ArrowLeft")
    assert page.text("#status") != picked
    page.back()
    equal(page.text("#status"), picked)
    page.click(element("#unpick"))
    equal(page.chosen("measure"), "Heap at the peak")


def all_shown(page):
    controls = page.value(f"[{element('#search')}.value, {element('#inverted')}.checked]")
    return page.chosen("measure"), controls, [page.text(part) for part in ("#graph-section", "#calls", "#site-list")]


def check_address(page, path):
    page.open(path)
    page.choose("measure", "Heap at a moment")
    steps = [lambda: page.click(element("#unpick")),
             lambda: page.click(element("#inverted")),
             lambda: page.fill("#search", "site_"),
             lambda: page.click(element("#sites th button", "Site")),
             lambda: page.click(element("#sites button", "site_cache")),
             lambda: page.click(frame("site_cache"))]
    seen = []
    for step in steps:
        seen.append(all_shown(page))
        step()
        assert all_shown(page) != seen[-1]
    page.reload()
    last, link = all_shown(page), page.value("location.hash")
    assert fills_graph(page, "site_cache") and page.texts("#sites pre")
    for earlier in reversed(seen):
        page.back()
        equal(all_shown(page), earlier)
    page.open(path, link)
    equal(all_shown(page), last)
    page.open(path, "#measure=constructor&process=9&group=0&zoom=x.99999&moment=-1&calls=1e9&sort=%&open=..")
    equal(page.chosen("measure"), "Heap at the peak")
    assert total(page)


def check_keyboard(page):
    tab_to(page, "#graph div", "all")
    for _ in range(len(page.texts("#graph div"))):
        page.press("ArrowDown")
    equal(page.focused(), "site_requests")
    page.press("ArrowRight")
    equal(page.focused(), "site_cache")
    contains(page.text("#frame"), "site_cache", "server.c:")
    page.press("Enter")
    assert fills_graph(page, "site_cache")
    equal(page.focused(), "site_cache")
    page.press("Escape")
    assert not fills_graph(page, "site_cache")

    tab_to(page, "#sites th button", "Site")
    page.press("Enter")
    equal([row["Site"].split()[0] for row in page.rows("#sites")], ["site_cache", "site_requests", "site_slow_leak"])
    equal(page.focused(), "Site")
    tab_to(page, "#sites button", "site_cache")
    page.press("Enter")
    tab_to(page, "#sites button", "Zoom to this stack")
    page.press("Enter")
    assert fills_graph(page, "site_cache")
    tab_to(page, "#sites pre", "site_cache")
    tab_to(page, "#processes td button", "server")


@host("record -- server leak 3 >expected")
def a_slow_leak(run):
    path = write_page(run)
    with Page() as page:
        page.open(path)
        check_moments(page, check_growth(run, page))
        check_address(page, path)
        page.open(path, "#measure=peak_space")
        check_keyboard(page)

        page.open(path, "#measure=live_space")
        page.fill("#search", f"server.c:{line_of('server.c', 'the leaking line')}")
        near(size(page.text("#matched")), expectations(run)["site_slow_leak", "inuse_space"], ROUNDING)
        equal(len(page.rows("#sites")), 1, "rows")


def matching(samples, is_found):
    return sum(sample.values["alloc_objects"] for sample in samples if any(map(is_found, sample.frames)))


def check_search(page, found):
    whole = found.total("alloc_objects")
    in_library = matching(found.samples, lambda each: "libsqlite3" in each.mapping)
    page.fill("#search", "libsqlite3")
    equal(page.text("#matched"), f"{in_library:,} match, {in_library / whole:.1%}")
    contains(page.texts(".match"), "sqlite3_step")

    page.click(element("#inverted"))
    leaf, zoomed = found.flat("alloc_objects").most_common(1)[0]
    assert not fills_graph(page, leaf)
    page.click(frame(leaf))
    within = matching([sample for sample in found.samples if sample.functions[0] == leaf],
                      lambda each: "sqlite3VdbeExec" in each.function)
    page.fill("#search", "sqlite3vdbeexec")
    equal(page.text("#matched"), f"{within:,} match, {within / zoomed:.1%} of the zoom")
    page.fill("#search", "")
    page.click(element("#inverted"))


def neighbours(found, function, step):
    """Callers for a step of 1, and callees for -1."""
    totals = collections.Counter()
    for sample in found.having("alloc_objects"):
        names = [None, *sample.functions, None]
        for name in {names[index + step] for index, each in enumerate(names) if each == function} - {None}:
            totals[name] += sample.values["alloc_objects"]
    return totals


def check_calls(page, found, function):
    equal(page.text("#function"), function)
    contains(page.text("#function-totals"), f"{found.under(function, 'alloc_objects'):,} with its callees")
    for title, step in ("Callers", 1), ("Callees", -1):
        shown = {row[title].split()[0]: count(row["Allocations"]) for row in page.rows(f"#{title.lower()}")}
        equal(shown, neighbours(found, function, step), title)


@host("""
    record -- sqlite3 >/dev/null <<<"
        create table t(a primary key, b);
        create view v as select a % 7 k, group_concat(b) c from t group by 1;
        create trigger g after insert on t begin update t set b = b || 'x' where a = new.a; end;
        with recursive n(i) as (select 1 union all select i + 1 from n where i < 500) insert into t select i, i from n;
        create index i on t(b);
        alter table t add column d;
        select k, json_array(c), rank() over (order by k) from v join t on a = k order by 2;
        analyze; vacuum;"
""")
def a_real_program(run):
    found = profile(run)
    with Page() as page:
        page.open(write_page(run))
        page.choose("measure", "Allocations")
        rows = page.rows("#sites")
        equal(len({row["Site"] for row in rows}), len(rows), "different rows")
        check_search(page, found)
        page.click(frame("sqlite3VdbeExec"))
        check_calls(page, found, "sqlite3VdbeExec")
        page.click(element("#callers button", "sqlite3_step"))
        check_calls(page, found, "sqlite3_step")

        page.resize(NARROW)
        page.open(run / "trace.html")
        assert page.box(element("#sites td.name"))["width"] > NARROW / 3
        assert page.value("document.documentElement.scrollWidth <= document.documentElement.clientWidth")


def check_workers(page, found):
    """They are started as /proc/self/exe, which gives them their name."""
    group = row_of(page, "#processes", "exe \u00d7 200")
    equal(group["Peak heap"], "100 B\nhighest")
    near(size(group["Live at end"]), 200 * 100, ROUNDING)
    page.click(element("#processes button", "exe"))
    page.choose("measure", "Live at the end")
    children = [sample for sample in found.having("inuse_space") if sample.functions[0] == "site_child"]
    equal(len({sample.labels["pid"] for sample in children}), 200)
    near(size(row_of(page, "#sites", "site_child")["Live at the end"]), 200 * 100, ROUNDING)

    page.click(element("#processes .chosen [aria-expanded]"))
    equal(len(page.texts("#processes .member")), 200)
    title = f"exe (pid {children[-1].labels['pid']})"
    row = row_of(page, "#processes", title)
    equal((row["Peak heap"], row["Live at end"]), ("100 B", "100 B"))
    page.click(element("#processes button", title))
    page.reload()
    equal((page.chosen("process"), total(page)), (title, 100))
    equal(page.texts("#processes .chosen button"), [title])


@host("""
    cp "$(command -v server)" big
    record -- sh -c '
        loads processes 200 >/dev/null
        ./big large 200 &
        until test -e large; do sleep 0.05; done
        server leak 1 >expected
        kill $!'
""")
def many_processes(run):
    found = profile(run)
    with Page() as page:
        page.open(write_page(run))
        # The first finding is of the mapping, while the heap's peak is another process's.
        contains(page.texts("#findings button")[0], "big")
        assert page.chosen("process").startswith("big")
        equal(page.texts("#graph .chosen"), ["site_direct"])
        near(total(page), 200 * MIB, 0.01)

        page.click(element("#all-processes"))
        page.choose("measure", "Heap at the peak")
        equal(total(page), found.total("peak_space"))
        assert page.box(element("#timeline .layer"))["height"] > page.box(TIMELINE)["height"] / 2, "the heap is flat"
        assert size(page.text("#readout").split("RSS")[1]) > 200 * MIB

        page.click(element("#processes button", "server"))
        equal(total(page), fact(run, "peak_space"))
        row = row_of(page, "#processes", "server")
        near(size(row["Peak heap"]), fact(run, "peak_space"), ROUNDING)
        near(size(row["Live at end"]), expected_total(run, "inuse_space"), ROUNDING)
        assert size(row["Peak RSS"]) < 100 * MIB
        # This one had ended by the peak of all together. It has 100 blocks of 16 bytes for each child.
        page.choose("process", "loads")
        near(size(row_of(page, "#sites", "site_block")["At the peak"]), 200 * 100 * 16, ROUNDING)
        check_workers(page, found)
        says_no_zero_bytes(page)


def check_pools(run, page):
    page.open(write_page(run, "pools"))
    page.choose("measure", "Live at the end")
    equal(total(page), expected_total(run, "inuse_space", "pools"))
    page.choose("measure", "Pool bytes live at the end")
    equal(total(page), expected_total(run, "pool_inuse_space", "pools"))
    items = {row["Site"].split(" as ")[1]: count(row["Live items"]) for row in page.rows("#sites")}
    equal((items["AstNode"], items["Token"], len(items)), (1200, 300, 3))
    page.fill("#search", "token")
    equal(page.texts(".match"), ["[Token]"])
    near(size(page.text("#matched")), 300 * 24, ROUNDING)


def check_incomplete(run, page):
    assert not page.text("#incomplete")
    page.open(write_page(run, "static"), "#measure=peak_space")
    contains(page.text("#incomplete"), "incomplete")
    equal(page.texts("#warnings li"), [text for text in profile(run, "static.fxt").comments if "incomplete" in text])
    contains(page.text("#status"), "not recorded")
    says_no_zero_bytes(page)


def check_failure(run, page):
    """The line has never had any memory."""
    page.open(write_page(run, "lines"))
    contains(page.chosen("measure"), "Failed requests")
    equal([(row["Site"], row["Refused"]) for row in page.rows("#sites")], [("main (lines.c:62)", "4.00 EiB")])


def check_long_table(page):
    page.choose("measure", "Bytes allocated")
    equal(len(page.rows("#sites")), FIRST_ROWS)
    page.click(element("#sites button", "Show 10 more"))
    rows = page.rows("#sites")
    equal([(row["Site"], row["Allocated"]) for row in rows],
          [(f"main (lines.c:{line})", f"{line} B") for line in range(61, 1, -1)])
    page.click(element("#sites button", "main (lines.c:2)"))
    page.fill("#search", "no such name")
    equal((page.text("#matched"), page.rows("#sites")), ("Nothing matches", []))
    page.fill("#search", "")
    equal(page.rows("#sites"), rows)
    page.choose("measure", "Allocations")
    equal([list(row.items())[1] for row in page.rows("#sites")], [("Allocations", "1")] * len(rows))
    contains(page.text("#sites pre"), "lines.c:2 ")


def check_many_stacks(run, page):
    page.open(write_page(run, "stacks"), "#measure=alloc_objects")
    [row] = page.rows("#sites")
    equal(count(row["Allocations"]), expected_total(run, "alloc_objects", "stacks"))
    page.click(element("#sites button", "site_digit"))
    contains(page.text("#sites"), "5,000 stacks")
    first = len(page.texts("#sites pre"))
    page.click(element("#sites button", "More stacks"))
    assert first < len(page.texts("#sites pre")) < FIRST_ROWS

    # A key in the search box leaves the graph's boxes, and the tree behind them, as they are.
    page.value(f"window.before = [treeRoot(), ...{every('#graph div')}]; null")
    page.fill("#search", "digit")
    equal(page.text("#matched"), "5,000 match, 100.0%")
    assert page.value(f"[treeRoot(), ...{every('#graph div')}].every((each, index) => each === before[index])")


@host("""
    record_to pools.fxt -- arena >pools
    record_to static.fxt -- known_totals-static >/dev/null
    record_to stacks.fxt -- loads stacks 5000 >stacks
    {
        echo 'void *kept; int main(void) {'
        seq -f 'kept = __builtin_malloc(%g);' 2 61
        echo 'kept = __builtin_malloc(1UL << 62); }'
    } >lines.c
    gcc -g -o lines lines.c
    record_to lines.fxt -- ./lines
""")
def other_traces(run):
    with Page() as page:
        check_pools(run, page)
        check_incomplete(run, page)
        check_failure(run, page)
        check_long_table(page)
        check_many_stacks(run, page)


@host("""
    expect_status 143 record_to retained.fxt -- sh -c 'server fragment & until test -L ready; do sleep 0.05; done
        sleep 1; kill $!; wait $!' >/dev/null
    record_to refused.fxt -- batch refused
    record_to misuse.fxt -- sh -c 'LD_PRELOAD=$LD_PRELOAD:$0 exec server misuse' \\
        "$WORKLOADS/libtoy_malloc.so"
""")
def a_finding_opens_its_own_measure(run):
    with Page() as page:
        for name, words, measure, functions in (
                ("retained", "retains", "Free bytes pinned by live blocks", ["site_session"]),
                ("refused", "could not allocate", "Failed requests, the largest of each stack", ["ask_too_much"]),
                ("misuse", "free", "Double and invalid frees", ["site_twice", "site_misuse"])):
            page.open(write_page(run, name))
            page.choose("measure", "Bytes allocated")
            page.click(f"{every('#findings button')}.find(each => each.textContent.includes({words!r}))")
            equal(page.chosen("measure"), measure)
            [chosen] = page.texts("#graph .chosen")
            assert chosen in functions, chosen


@host("record --find-lost -- roots usual >expected")
def lost_blocks_are_a_measure(run):
    with Page() as page:
        page.open(write_page(run))
        page.click(f"{every('#findings button')}.find(each => each.textContent.includes('lost_before_the_top'))")
        equal(page.chosen("measure"), "Lost: no pointer reaches it")
        equal((total(page), page.texts("#graph .chosen")), (expected_total(run, "lost_space"), ["lost_before_the_top"]))
        page.choose("measure", "Blocks lost")
        equal(total(page), expected_total(run, "lost_objects"))
