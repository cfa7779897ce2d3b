# SPDX-License-Identifier: GPL-2.0-or-later
"""The books of other people's programs, against what the kernel says of them at the same moment."""

import os
import subprocess

from harness.cases import MIB, ROOT, SKIPPED, between, contains, equal, host, near
from harness.environment import clean_environment, download_settings
from harness.readers import kernel_figures, missing_checker, profile, report

# trace COMMAND... starts a recording, and settle NAME ends it with those processes stopped.
FUNCTIONS = """
    trace() {
        fxtread record --engine "$ENGINE" -o trace.fxt "$@" >output <&0 &
        reader=$!
    }
    settle() {
        local pid pids
        pids=$(pgrep -x "$1" -P "$reader")
        pids+=" $(pgrep -P "$pids" || true)"
        # shellcheck disable=SC2086
        kill -STOP $pids
        for pid in $pids; do
            await grep -q '^State:.T' "/proc/$pid/status"
        done
        for pid in $pids; do
            cat "/proc/$pid/smaps_rollup" >"rollup.$pid"
        done
        # The first signal is passed on, and the next ends the recording with a reading of every process.
        while kill "$reader" 2>/dev/null; do sleep 0.2; done
        # shellcheck disable=SC2086
        kill -KILL $pids
    }
"""


def check_books(run):
    """Returns the report. The figures are left in the file "balance"."""
    found, lines = report(run), []
    rollups = {int(path.suffix[1:]): path.read_text() for path in run.directory.glob("rollup.*")}
    processes = [process for process in found["processes"] if process["pid"] in rollups and process["charged"]]
    equal({process["pid"] for process in processes}, set(rollups), "processes with books")
    for process in {process["pid"]: process for process in processes}.values():
        kernel, parts = kernel_figures(rollups[process["pid"]]), process["resident"]
        total = sum(parts.values()) - parts["trimmable"] - parts["time_ns"]
        lines.append(f"{process['name']}: Rss {kernel['Rss']}, parts {total}, unexplained {parts['other']}\n")
        (run / "balance").write_text("".join(lines))
        near(total, kernel["Rss"], 0.02, "the sum of the parts")
        between(parts["other"], 0, 0.05 * kernel["Rss"], "unexplained")
    return found


@host()
def ruff(run):
    fetched = subprocess.run([ROOT / "tools/ruff"], capture_output=True, text=True)
    if fetched.returncode == SKIPPED:
        missing_checker(fetched.stderr)
    equal(fetched.returncode, 0, fetched.stderr)
    script = FUNCTIONS + """
        cp -r /usr/lib/python3.*/{asyncio,email,unittest,*.py} .
        trace -- "$RUFF" check --watch --no-cache --select ALL --output-format concise .
        await grep -q 'Watching for file changes' output
        settle ruff
        rm -r asyncio email unittest ./*.py
    """
    settings = {"RUFF": fetched.stdout.strip(), "ENGINE": "preload", "PATH": f"{run.reader.parent}:{os.defpath}"}
    run.command("bash", "-c", (ROOT / "tests/harness/prelude.sh").read_text() + script, stdin=subprocess.DEVNULL,
                env=clean_environment(run.directory) | download_settings() | settings)
    check_books(run)
    contains(profile(run).comments[0], "incomplete", "ruff allocates with a copy of jemalloc")


@host(FUNCTIONS + """
    trace -- redis-server --port 0 --unixsocket socket --save '' --enable-debug-command yes
    await redis-cli -s socket ping
    redis-cli -s socket debug populate 100000 key 500
    redis-cli -s socket info memory | tr -d '\\r' | sed -n 's/^used_memory://p' >used
    settle redis-server
""")
def redis(run):
    found = check_books(run)
    assert found["complete"], found["caveats"]
    # Redis counts each block as jemalloc has rounded it up.
    between(found["processes"][0]["heap"], 0.8 * run.number("used"), run.number("used"), "the live heap")


@host(FUNCTIONS + """
    PATH=$(echo /usr/lib/postgresql/*/bin):$PATH
    owner=() as_owner=()
    ((EUID)) || owner=(--user nobody) as_owner=(setpriv --reuid nobody --regid nogroup --clear-groups)
    mkdir -m 777 server
    "${as_owner[@]}" initdb --no-sync -U postgres -D server/data >/dev/null
    # The report has the highest reading, which must be the last: so the index is sorted in little memory.
    echo 'maintenance_work_mem = 1MB' >>server/data/postgresql.conf
    trace "${owner[@]}" -- postgres -D server/data -k "$PWD/server" -c listen_addresses= -c fsync=off -c autovacuum=off
    export PGHOST=$PWD/server PGUSER=postgres
    await pg_isready -q
    pgbench -i -q -s 2
    pgbench -c 4 -T 60 -P 1 2>progress &
    await grep -q 'progress: 2' progress
    settle postgres
""")
def postgresql(run):
    found = check_books(run)
    assert found["complete"], found["caveats"]
    rollups = [path.read_text() for path in run.directory.glob("rollup.*")]
    between(len(rollups), 5, 12, "the server's processes")
    kernel = kernel_figures("".join(rollups))
    near(found["together"]["charged"]["resident"], kernel["Pss"], 0.1, "all processes together")


@host(FUNCTIONS + """
    cat >Shop.java <<'END'
    public class Shop {
        public static void main(String[] words) throws Exception {
            var stock = new java.util.ArrayList<Object>();
            for (int i = 0; i < 100000; i++)
                stock.add(new byte[1000]);
            stock.add(java.nio.ByteBuffer.allocateDirect(20 << 20));
            System.out.println("ready");
            Thread.sleep(300000);
            System.out.println(stock.size());
        }
    }
    END
    trace -- java -XX:-UsePerfData Shop.java
    await grep -q ready output
    settle java
""")
def jvm(run):
    parts = check_books(run)["processes"][-1]["resident"]
    assert parts["collected_heap"] > 100e6 and parts["heap"] > 20 * MIB, parts
    assert profile(run).says("the heap that the JVM manages")


@host(FUNCTIONS + """
    trace -- node -e '
        const stock = Array.from({length: 1e6}, (_, id) => ({id}));
        const upload = Buffer.alloc(30 << 20, 1);
        console.log("ready");
        setTimeout(() => console.log(stock.length, upload.length), 300000)'
    await grep -q ready output
    settle 'node.*|MainThread'
""")
def node(run):
    parts = check_books(run)["processes"][-1]["resident"]
    assert parts["collected_heap"] > 30e6 and parts["heap"] > 30 * MIB, parts
    assert profile(run).says("the heap that V8 manages")


@host(FUNCTIONS + """
    trace -- /usr/bin/python3 -c '
    import time, numpy
    samples = numpy.ones((8, 1 << 20))
    untouched = numpy.zeros(1 << 25)
    product = samples @ samples.T
    print("ready", flush=True)
    time.sleep(300)'
    await grep -q ready output
    settle python3
""")
def numpy(run):
    found = check_books(run)
    assert found["complete"], found["caveats"]
    near(found["processes"][-1]["resident"]["heap"], 64 * MIB, 0.1, "the resident heap")
