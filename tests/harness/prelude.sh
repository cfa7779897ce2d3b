# shellcheck shell=bash
# What every test's script starts with.

set -Eeuo pipefail
trap 'echo "failed: $BASH_COMMAND" >&2' ERR

skip() {
	echo "$1"
	exit 77
}

# The debug kernel is slow, so its tests ask for less.
scaled() {
	echo $(($1 / ${MEMTRACE_SHRINK:-1} + 1))
}

not_on_debug() {
	[[ ${MEMTRACE_KERNEL-} != debug ]] ||
		skip "it would take minutes on the debug kernel, where other tests cover what the module does"
}

# only_on MACHINE REASON
only_on() {
	[[ $HOSTTYPE == "$1" ]] || skip "$2"
}

reader_is_sanitized() {
	nm "$(command -v fxtread)" | grep __asan_report >/dev/null
}

needs_small_reader() {
	! reader_is_sanitized || skip "the sanitized reader would be the victim"
}

# For tests that forbid ptrace, which LeakSanitizer uses.
no_leak_check() {
	ASAN_OPTIONS+=:detect_leaks=0
}

need_idle_pages() {
	[[ -d /sys/kernel/mm/page_idle ]] || only_on x86_64 "this kernel has neither idle-page tracking nor soft-dirty bits"
}

# record_to FILE OPTION...
record_to() {
	fxtread record --engine "${ENGINE:?}" -o "$@"
}

record() {
	record_to trace.fxt "$@"
}

# expect_status STATUS COMMAND...
expect_status() {
	local status=0
	"${@:2}" || status=$?
	[[ $status != "$1" ]] || return 0
	echo "${*:2} exited $status, not $1" >&2
	return 1
}

# shellcheck disable=SC2034 # the scripts use it
SCRIPTS=${PROJECT-}/tests/workloads/python

# python_of NAME: print the path of Debian's interpreter, or of one that tools/python has fetched.
python_of() {
	local path=$BUILD/python/$1/bin/python
	[[ $1 != debian ]] || path=/usr/bin/python3
	echo "$path"
}

# need_python NAME
need_python() {
	[[ ! -x $(python_of "$1") ]] || return 0
	echo "Python $1 has not been fetched; run make build/python/$1, which needs micromamba"
	[[ ${CI-} ]] || exit 77
	return 1
}

# Wait until a command succeeds. The test's own time limit ends this.
await() {
	until "$@" 2>/dev/null; do sleep 0.05; done
}

# start_reader NAME OPTION...: record to NAME.fxt in the background, and set $reader.
start_reader() {
	rm -f "$1.err"
	fxtread record -o "$1.fxt" "${@:2}" 2>"$1.err" &
	reader=$!
	await grep -q 'recording;\|cannot' "$1.err"
}

# stop_reader [PID]
stop_reader() {
	kill -TERM "${1:-$reader}"
	wait "${1:-$reader}"
}

# Swap to a disk in memory, until the script ends.
add_swap() {
	local module
	for module in "$MEMTRACE_CACHE"/linux-*/*/{,usr/}lib/modules/"$(uname -r)"/kernel/drivers/block/brd.ko*; do
		[[ -b /dev/ram0 || ! -f $module ]] || insmod "$module" rd_nr=1 rd_size=262144
	done
	mkswap /dev/ram0 >/dev/null
	swapon /dev/ram0
	trap 'swapoff /dev/ram0' EXIT
}

# limited_cgroup NAME MEMORY: set $cgroup to a new one.
limited_cgroup() {
	echo +memory >/sys/fs/cgroup/cgroup.subtree_control
	cgroup=/sys/fs/cgroup/$1.$$
	mkdir "$cgroup"
	echo "$2" >"$cgroup/memory.max"
}

# keep_newest OUTPUT FILE: copy a trace, or the newest of a directory of snapshots.
keep_newest() {
	cp "$(find "$1" -type f | sort | tail -n 1)" "$2"
}
