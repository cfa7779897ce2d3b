# SPDX-License-Identifier: GPL-2.0-or-later
"""A pass is some of the tests, run on one machine with one build of the reader."""

import dataclasses
import platform
import re
import subprocess

from .cases import ALL, READER, ROOT, SANITIZED_READER, Case

# Between them, these use every hook of the module and every way in which it reads a process's memory.
MODULE_TESTS = (
    r"recording\.known_totals$",
    r"recording\.hard_stacks",
    r"recording\.attach",
    r"allocators\.control_flow\.longjmp",
    r"allocators\.operators\.glibc",
    r"cgroups\.a_service_without_accounting",
    r"formats\.an_annotated_arena\.arena$",
    r"processes\.family\.thread_execs",
    r"allocators\.another_way_in\.mimalloc",
    r"books\.each_part$",
    r"python\.damaged_frames",
    r"faults\.(storm\.garbage|kprobes_stay_breakpoints)",
    r"faults\.target_killed\.oom",
    r"faults\.faulty_reader\.(rows|layouts|contents)",
    r"kernel_memory\.(a_driver_leaks|a_program_hoards\.unix)",
)

KERNEL_FAULT_TESTS = r"faults\.(?!a_module_of_another_release|allocations_fail_in_turn)"

# Those that depend most on the kernel. The rest are mainly about the reader or an allocator.
KERNEL_TESTS = MODULE_TESTS + (
    r"inlined\.(a_container|an_oom_kill)",
    r"machine\.each_owner",
    r"lost\.(each_kind_of_root$|a_service)",
    KERNEL_FAULT_TESTS,
    r"recording\.(samples|untraced_processes|whole_machine)",
    r"allocators\.(control_flow|malloc_on_a_higher_stack|known_totals\.glibc\.preload)",
    r"code\.a_moved_allocator",
    r"formats\.sampling",
    r"bounds\.(a_debugger|holds_do_not)",
    r"processes\.(family|a_32_bit|a_binary|a_container|a_library|a_pid|idle_bytes|touched_bytes|the_vdso)",
    r"services\.(a_service_is_followed|the_probes_come_out|the_victim_is_not_the_culprit\.cgroup)",
)

# These are slow. make test-kernels has them on 6.1, and all but the first run on 6.12 or on the host anyway.
COVERED_ELSEWHERE = (
    r"systemd\.",
    r"inlined\.rounds",
    r"allocators\.known_totals\.(?!glibc).*\.inline",
    KERNEL_FAULT_TESTS,
    r"services\.the_probes_come_out",
    r"bounds\.a_debugger",
    r"code\.a_moved_allocator",
    r"views\.(top|a_slow_leak)",
    r"processes\.a_parallel_build",
    r"python\.(lines\.3|a_virtual|another_layout_gives_no_lines\.(10|13|99)|mappings_and_samples\.debian)",
)

# make test fetches only the oldest and the newest Python, so none of its passes has these.
OTHER_PYTHONS = r"python\.\w+\.3\.(9|1[0-3])"

# tools/python has these interpreters only for x86-64, and the host's Valgrind cannot run another CPU's compiler.
# The others need a reader that keeps pace with the clock, and an emulated one says that it has not.
ONLY_NATIVE = (r"python\.(\w+\.3\.8|bytes_by_line)|processes\.agrees_with_valgrind\.cc1plus"
               r"|bounds\.(ended_threads_are_folded\.rolling|max_size_is_a_promise\.mappings|untouched_addresses)"
               r"|lost\.(workers_that_exit|a_scan_changes_no_blocked)")

# The debug kernel is several times slower.
DEBUG_TESTS = (
    r"recording\.known_totals$",
    r"recording\.attach",
    r"processes\.family\.thread_execs",
    r"python\.damaged_frames",
    r"kernel_memory\.(a_driver_leaks|a_program_hoards\.unix)",
)

# The parts of the reader that need the module, and so never run on the host.
READER_TESTS = (
    r"recording\.known_totals$",
    r"recording\.attach",
    r"recording\.whole_machine$",
    r"recording\.errors_name_the_cure",
    r"allocators\.a_pool",
    r"allocators\.known_totals\.glibc\.preload",
    r"processes\.a_growing_heap_hides_idle_pages",
    r"services\.the_victim_is_not_the_culprit\.snapshots",
    r"doctor\.an_ordinary_machine",
    r"lost\.a_service",
    r"machine\.each_owner",
    r"kernel_memory\.a_driver_that",
)

# These need few programs, so any release has what they need. tests/tests.mk lists their workloads.
BASIC_TESTS = (
    r"allocators\.(known_totals\.glibc|control_flow\.longjmp|operators\.glibc)",
    r"recording\.(known_totals$|attach$|hard_stacks)",
    r"processes\.family\.thread_execs",
    r"books\.each_part$",
)
OWN_SUITE = subprocess.check_output(["bash", "-c", ". tools/lib.sh; own_suite"], cwd=ROOT, text=True).strip()

# Those of the host's tests that run the agent. An arm64 guest has them, without the module.
AGENT_TESTS = (r"(allocators|arm64|books|bounds|code|faults|formats|inline|lost|preload|processes|python|recording)\.",)
# Those of them that depend most on the kernel.
AGENT_KERNEL_TESTS = (r"(inline|processes|recording)\.", r"arm64\.(?!the_unit)", r"lost\.each_kind_of_root",
                      r"allocators\.(known_totals|control_flow)", r"python\.(lines|damaged_frames)")
# The ledger under each engine. tests/tests.mk lists their workloads.
LEDGER_TESTS = (r"recording\.known_totals$", r"allocators\.known_totals\.glibc\.", r"arm64\.")
NO_MODULE = "--no-module"
# With pointer authentication, BTI and SVE. The architecture's own signatures take long to emulate.
NEWEST_ARM = ("--cpu-model", "max,pauth-impdef=on,sve256=on,sme=off")
IS_NEWEST_ARM = "grep -qw paca /proc/cpuinfo; grep -qw bti /proc/cpuinfo; grep -qw sve /proc/cpuinfo"
# The tests' huge pages are of 2 MiB, where this kernel's default is 32.
SMALL_HUGE_PAGES = ("--append", "default_hugepagesz=2M")
HAS_16K_PAGES = "((PAGE == 16384))"

IS_SANITIZED = 'nm "$(command -v fxtread)" >symbols; grep -q __asan_report symbols; grep -q __ubsan_handle symbols'


@dataclasses.dataclass
class Pass:
    name: str
    kernel: str
    # Patterns for the start of a test's name.
    tests: tuple = ("",)
    reader: object = READER
    vm_options: tuple = ()
    # A script that fails unless the machine or the reader has what the pass is for.
    premise: str = ""
    # Whether to skip the pass, outside CI, if its kernel would have to be compiled first.
    needs_cached_kernel: bool = False

    @property
    def in_guest(self):
        return self.kernel != "host"

    @property
    def has_module(self):
        return self.in_guest and NO_MODULE not in self.vm_options

    @property
    def is_foreign(self):
        return self.kernel.startswith("arm64") and platform.machine() != "aarch64"

    @property
    def build(self):
        return ROOT / ("build/arm64/build" if self.is_foreign else "build")

    @property
    def recorder(self):
        """The reader that the scripts run. The host's own then reads another CPU's traces."""
        return self.build / "fxtread" if self.is_foreign else self.reader

    def choose(self, pattern):
        """This pass's tests that also match the user's pattern."""
        possible = [case for case in ALL if case.in_guest == self.has_module]
        if self in DEFAULT:
            possible = [case for case in possible if not re.match(OTHER_PYTHONS, case.name)]
        if not self.kernel.startswith("arm64"):
            possible = [case for case in possible if not case.name.startswith("arm64.")]
        if self.is_foreign:
            possible = [case for case in possible if not re.match(ONLY_NATIVE, case.name)]
        for wanted in self.tests:
            assert any(re.match(wanted, case.name) for case in possible), f"{self.name} has no test {wanted}"
        chosen = [case for case in possible
                  if re.match("|".join(self.tests), case.name) and re.search(pattern, case.name)]
        if chosen and self.premise:
            chosen.insert(0, Case("premise", self.premise, lambda run: None, self.in_guest, "uprobe"))
        return chosen


# Longest first, because several run at a time. With make lint, these must fit in half an hour on two CPUs.
DEFAULT = [
    Pass("host", "host", (r"(?!secure_boot\.)",)),
    # The tests that are left out make no use of the reader on PATH, would take minutes with this one,
    # or use the same parts of it as others that are run.
    Pass("host-sanitized", "host", (r"(?!packages\.|layout\.|vm\.|toolchains\.|secure_boot\.|programs\.(?!redis)"
                                    r"|(?!inline\.|processes\.family|allocators\.a_pool).*\.inline$"
                                    r"|page\.(?!totals_and_names)|runtimes\.(?!jcmd)"
                                    r"|metrics\.(the_rules|prometheus)|lost\.workers"
                                    r"|python\.(lines\.3|bytes_by|daemon|an_interpreter_is|another_layout))",),
         SANITIZED_READER, premise=IS_SANITIZED),
    Pass("6.1-most", "6.1", (f"(?!{'|'.join(COVERED_ELSEWHERE)})",)),
    Pass("6.12-kernel", "6.12", KERNEL_TESTS),
    Pass("debug-short", "debug", DEBUG_TESTS, premise="grep -q __asan_report /proc/kallsyms",
         needs_cached_kernel=True),
    Pass("sanitized-short", "6.1", READER_TESTS, SANITIZED_READER, premise=IS_SANITIZED),
    Pass("smap-short", "6.12", MODULE_TESTS, vm_options=("--cpu-model", "max", "--append", "mitigations=auto pti=on"),
         premise="grep -qw smap /proc/cpuinfo"),
    Pass("5.10-short", "5.10", MODULE_TESTS, premise="[[ $(uname -r) == 5.10.* ]]"),
    Pass("arm64-short", "arm64-16k", LEDGER_TESTS, vm_options=NEWEST_ARM, premise=f"{IS_NEWEST_ARM}; {HAS_16K_PAGES}"),
]
ON_REQUEST = [
    Pass("basic-host", "host", BASIC_TESTS),
    Pass("basic", OWN_SUITE, BASIC_TESTS + (r"faults\.target_killed\.oom", r"doctor\.an_ordinary_machine")),
    Pass("pythons", "host", (OTHER_PYTHONS,)),
    Pass("secure-boot", "host", (r"secure_boot\.",)),
    Pass("debug", "debug"),
    Pass("5.10", "5.10"),
    Pass("6.1", "6.1"),
    Pass("6.12", "6.12"),
    Pass("backport", "backport"),
    Pass("sanitized", "6.1", reader=SANITIZED_READER, premise=IS_SANITIZED),
    Pass("arm64", "arm64"),
    Pass("arm64-agent", "arm64", AGENT_KERNEL_TESTS, vm_options=(NO_MODULE,)),
    Pass("arm64-6.12", "arm64-6.12", vm_options=NEWEST_ARM, premise=IS_NEWEST_ARM),
    Pass("arm64-6.12-agent", "arm64-6.12", AGENT_TESTS, vm_options=(NO_MODULE, *NEWEST_ARM), premise=IS_NEWEST_ARM),
    Pass("arm64-16k", "arm64-16k", vm_options=SMALL_HUGE_PAGES, premise=HAS_16K_PAGES),
    Pass("arm64-16k-agent", "arm64-16k", AGENT_KERNEL_TESTS + (r"(books|bounds|lost|preload)\.",),
         vm_options=(NO_MODULE,), premise=HAS_16K_PAGES),
]
BY_NAME = {each.name: each for each in DEFAULT + ON_REQUEST}
