# shellcheck shell=bash
# Shared by the scripts in this directory.

set -euo pipefail
shopt -s inherit_errexit

tools=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
# shellcheck disable=SC2034
project=$(dirname "$tools")
cache=$(realpath -m "${MEMTRACE_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/memtrace}")
# An ordinary user's PATH lacks modprobe, chroot and debootstrap.
PATH=$PATH:/usr/sbin:/sbin

say() {
	echo "tools/${0##*/}: $*" >&2
}

# die MESSAGE [STATUS]
die() {
	say "$1"
	exit "${2:-1}"
}

# Print the comment that opens the script.
usage() {
	sed -n '2,/^$/s/^# \?//p' "$0"
}

have() {
	command -v "$1" >/dev/null
}

as_root() {
	if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# Run a command, showing its output only if it fails.
quietly() {
	local output
	output=$("$@" 2>&1 </dev/null) && return
	tail -n 40 <<<"$output" >&2
	return 1
}

# cached ENTRY FILL [ARG...]: print the entry's directory. If it is missing, run
# FILL in an empty directory and rename that, so an entry that exists is whole.
cached() {
	local entry=$cache/$1
	shift
	[[ -d $entry ]] || fill_entry "$entry" "$@" >&2
	echo "$entry"
}

fill_entry() (
	local entry=$1 lock
	shift
	mkdir -p "$cache"
	exec {lock}>"$entry.lock"
	flock "$lock"
	[[ ! -d $entry ]] || return 0
	# An interrupted debootstrap leaves files that belong to root.
	rm -rf --one-file-system "$entry.partial" 2>/dev/null ||
		as_root rm -rf --one-file-system "$entry.partial"
	mkdir "$entry.partial"
	cd "$entry.partial"
	"$@"
	mv -T "$entry.partial" "$entry"
)
