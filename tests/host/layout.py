# SPDX-License-Identifier: GPL-2.0-or-later
"""tools/layout, on small trees that each break one rule."""

from harness.cases import ROOT, contains, equal, host

MAX_SOURCES = 15


def sources(folder, count):
    return {f"{folder}/source{number}.c": "" for number in range(count)}


def include(header):
    return f'#include "{header}"\n'


# All that comes close to a rule, and is allowed.
SOUND_TREE = {
    "user/base/util.c": include("base/util.h"),
    "user/engines/module/device.c": include("engines/module/device.h") + "ioctl(fd, MT_IOC_START);\n",
    "user/engines/agent/channel.c": "#include <memtrace/agent/channel.h>\n",
    "user/capture/capture.c": include("engines/engine.h") + "/* The engine calls ioctl(MT_IOC_START). */\n",
    "user/model/model.c": include("base/util.h") + "/* It never calls printf. */\nint failures;\n",
    "user/report/report.c": include("analysis/summary.h") + 'fprintf(out, "text");\n',
    "kmod/device/device.c": include("ring/ring.h") + include("compat.h"),
    **sources("user/formats", MAX_SOURCES),
    "user/formats/header.h": "",
}

# The files that break a rule, and what the complaint must say.
BREACHES = {
    "later_folder": ({"user/base/map.c": include("model/model.h")}, "user/base/map.c: includes model/model.h"),
    "later_folder_in_a_header": ({"user/export/a.h": include("report/report.h")}, "a.h: includes report/report.h"),
    "later_folder_from_below": ({"user/arch/x86/a.c": include("symbols/cfi.h")}, "a.c: includes symbols/cfi.h"),
    "relative_include": ({"user/base/map.c": include("../cli/options.h")}, "map.c: includes ../cli/options.h"),
    "later_layer": ({"kmod/ring/ring.c": include("device/device.h")}, "kmod/ring/ring.c: includes device/device.h"),
    "unknown_folder": ({"user/misc/a.c": ""}, "user/misc: has no place"),
    "large_reader_folder": (sources("user/formats", MAX_SOURCES + 1), "user/formats: has 16 sources"),
    "large_module_folder": (sources("kmod/hooks", MAX_SOURCES + 1), "kmod/hooks: has 16 sources"),
    "large_agent": (sources("agent", MAX_SOURCES + 1), "agent: has 16 sources"),
    "ioctl": ({"user/cli/a.c": "ioctl(fd, request);\n"}, "user/cli/a.c: has 'ioctl('"),
    "ioctl_name": ({"user/capture/a.c": "call(MT_IOC_STOP);\n"}, "a.c: has 'MT_IOC_STOP'"),
    "engine_header": ({"user/recorder/a.c": include("engines/module/device.h")}, "engines/module/"),
    "channel_header": ({"user/capture/a.c": "#include <memtrace/agent/channel.h>\n"},
                       "has '<memtrace/agent/channel.h>'"),
    "model_prints": ({"user/model/a.c": 'say("text");\n'}, "user/model prints nothing"),
    "analysis_prints": ({"user/analysis/a.h": "void show(FILE *out);\n"}, "user/analysis prints nothing"),
}


def check_tree(run, files, status):
    """Returns the complaints of tools/layout."""
    for name, content in files.items():
        path = run / "tree" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content)
    return run.command(ROOT / "tools/layout", "tree", status=status).stderr.splitlines()


@host()
def a_sound_tree_passes(run):
    equal(check_tree(run, SOUND_TREE, status=0), [])


@host(each=list(BREACHES))
def a_breach_is_refused(run):
    files, wanted = BREACHES[run.each]
    [complaint] = check_tree(run, SOUND_TREE | files, status=1)
    contains(complaint, wanted)
