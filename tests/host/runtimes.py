# SPDX-License-Identifier: GPL-2.0-or-later
"""Java and Node: their frames reach the findings, and a collected heap is a part of its own."""

import re

from harness.cases import MIB, between, contains, equal, host
from harness.readers import first_screen, place_in, place_of, report

JAVA = """
    javac -d . "$PROJECT/tests/workloads/jobs/Archive.java"
"""
# zconf.h gives what deflate takes with the default window and memory level.
DEFLATER_BYTES = 256 << 10


def flags_in_note(run):
    return re.search(r"frames have no names for .*; start the program with (.*)", first_screen(run))[1].split()


@host(JAVA + """
    record_to other.fxt -- sort /etc/passwd >/dev/null
    record -- java -XX:+PreserveFramePointer Archive 1200 >output
""")
def jcmd_names_a_running_jvm(run):
    found = report(run)
    leak = found["findings"][0]
    equal((leak["kind"], leak["frame"]["function"]), ("growth", "Archive.compress"))
    between(leak["bytes"], 1200 * DEFLATER_BYTES, 1200 * 1.05 * DEFLATER_BYTES, "the leak")
    contains(leak["text"], "deflateInit2_")
    between(found["processes"][-1]["at_peak"]["resident"]["collected_heap"], 100e6, 400 * MIB, "the collected heap")
    contains(first_screen(run), "in its garbage-collected heap")
    equal(run.text("output"), "", "what the JVM printed")
    # The names that came late survive every rewriting of the trace.
    run.fxtread("convert", "trace.fxt", "other.fxt", "--symbols", ".", "--to", "fxt", "-o", "job.fxt")
    equal(report(run, "job.fxt")["findings"][0]["frame"]["function"], "Archive.compress")


@host(JAVA + """
    echo -XX:+DisableAttachMechanism >options
    record -- java "$EACH" -XX:-UsePerfData Archive 500 >output
""", each=["-Xrs", "@options"])
def a_jvm_that_cannot_be_asked_is_left_alone(run):
    equal(run.text("output"), "", "what the JVM printed")
    run.fxtread("record", "--engine", "preload", "-o", "named.fxt", "--", "java", *flags_in_note(run), run.each,
                "Archive", "100")
    [leak] = [finding for finding in report(run, "named.fxt")["findings"] if "deflateInit2_" in finding["text"]]
    contains(leak["frame"]["function"], "Archive.")
    assert not leak["estimate"]


@host(JAVA + """
    echo -XX:+DisableAttachMechanism >options
    JDK_JAVA_OPTIONS="-XX:-UsePerfData @options" record -- java Archive 500 >output
""")
def options_from_a_file_in_the_environment_count_too(run):
    equal(run.text("output"), "", "what the JVM printed")


@host("""
    cat >Buffers.java <<'END'
    public class Buffers {
        static java.util.List<Object> kept = new java.util.ArrayList<>();
        static void rare() { kept.add(java.nio.ByteBuffer.allocateDirect(500_000)); }
        static void often() { kept.add(java.nio.ByteBuffer.allocateDirect(20_000)); }
        public static void main(String[] words) throws Exception {
            for (int i = 0; i < 100; i++) rare();
            for (int i = 0; i < 3000; i++) { often(); Thread.sleep(1); }
        }
    }
    END
    javac Buffers.java
    record -- java -XX:+PreserveFramePointer Buffers
""")
def blocks_of_another_size_are_not_given_to_the_usual_caller(run):
    sizes = [finding["bytes"] for finding in report(run)["findings"] if "Buffers.often" in finding["text"]]
    between(max(sizes), MIB, 3000 * 20_000 * 1.02, "the method's bytes")


@host('record -- node "$PROJECT/tests/workloads/jobs/uploads.js"')
def node_is_told_its_flags(run):
    script = report(run)["recording"]["command"].split()[-1]
    program = next(frame["object"] for site in report(run)["sites"] for frame in site["stack"]
                   if frame["function"] == "_start")
    run.fxtread("record", "--engine", "preload", "-o", "named.fxt", "--", program, *flags_in_note(run), script)
    growth = report(run, "named.fxt")["findings"][0]
    equal((growth["frame"]["function"], place_of(growth)), ("receive", place_in("jobs/uploads.js", "// buffers")))
    between(growth["bytes"], 200 * 200_000, 201 * 200_000, "the buffers")
