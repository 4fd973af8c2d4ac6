# Helpers for the rigs that run a daemon. The daemon's PID is in "$dir/pid".
# shellcheck shell=bash disable=SC2154

die() {
    echo "${0##*/}: $*" >&2
    exit 1
}

# A process is known by PID and start time, so a reused PID is never signalled.
birth() { sed 's/.*) //' "/proc/$1/stat" 2>/dev/null | awk '$1 != "Z" { print $20 }'; }
running() {
    [[ -s $dir/pid ]] && read -r pid born <"$dir/pid" &&
        [[ -n $born && $(birth "$pid") == "$born" ]]
}
