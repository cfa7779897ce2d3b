# shellcheck shell=bash
# Completion for fxtread. Commands and options come from its own --help.

_fxtread() {
	local word=${COMP_WORDS[COMP_CWORD]} command=${COMP_WORDS[1]} choices='' i
	[[ $command != /dev/* ]] || command=record
	for ((i = 1; i < COMP_CWORD; i++)); do
		[[ ${COMP_WORDS[i]} != -- ]] || {
			! declare -F _command_offset >/dev/null || _command_offset $((i + 1))
			return
		}
	done

	case $COMP_CWORD:${COMP_WORDS[COMP_CWORD - 1]}:$word in
	1:*) choices=$("$1" --help | awk '/^  [a-z]+  +[A-Z]/ { print $1 }') ;;
	*:--to:*) choices='pprof perfetto memtrack folded fxt' ;;
	*:--engine:*) choices='uprobe inline preload' ;;
	*:--by:*) choices='site function type' ;;
	*:--sample-type:*)
		choices=$(echo {alloc,inuse,pool_alloc,pool_inuse,lost}_{objects,space} page_faults samples cpu \
			{peak,mmap,mapped,touched,touched_mapped,swapped,idle,kernel,kernel_peak}_space)
		;;
	*:--user:*) choices=$(compgen -u) ;;
	*:-*) choices=$("$1" "$command" --help 2>/dev/null | sed -n 's/^  \(-.,\|   \) \(--[a-z-]*\).*/\2/p') ;;
	esac
	mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}

complete -o default -F _fxtread fxtread
