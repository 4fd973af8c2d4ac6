#!/bin/sh
# Runs on an ssh target: finds or stores the remote recorder, and runs it. $1 marks our lines among
# whatever else the login prints. remote/install.c has the other half of the dialogue.
#
# The work is done in a subshell, so that the program's environment and umask stay as they were.

say() {
    printf '\n%s %s\n' "$mark" "$*" >&3
}

# Nobody else may be able to put a program there.
is_private() {
    # shellcheck disable=SC2046 # the owner is the third word
    [ -d "$1" ] && [ ! -h "$1" ] && set -- "$1" $(ls -ldn "$1") && [ "$4" = "$user" ] &&
        chmod 700 "$1"
}

is_whole() {
    for name in $names; do
        [ -f "$1/$name" ] || return 1
    done
    "$1/bin/kymoprof" --version </dev/null >/dev/null
}

can_hold_programs() {
    echo 'exit 0' >"$1/probe" && chmod 700 "$1/probe" || return 1
    "$1/probe" </dev/null 2>/dev/null || {
        echo "programs may not run from there (noexec)" >&2
        return 1
    }
    rm "$1/probe"
}

# Whatever fails, all of a file's bytes are read.
receive_files() {
    say send
    while read -r kind name detail || return 1; do
        [ "$kind" = end ] && return
        mkdir -p "$(dirname "$1/$name")"
        if [ "$kind" = link ]; then
            ln -s "$detail" "$1/$name"
        else
            head -c "$detail" | { cat >"$1/$name" || ! cat >/dev/null; } &&
                [ "$(wc -c <"$1/$name")" -eq "$detail" ] && chmod 700 "$1/$name"
        fi || return 1
        say stored
    done
}

install_in() {
    mkdir -p "$1" || return 1
    is_private "$1" || {
        echo "it is not yours" >&2
        return 1
    }
    mkdir "$1/$draft" && can_hold_programs "$1/$draft" && receive_files "$1/$draft" &&
        is_whole "$1/$draft" || return 1
    # Another login may have been quicker.
    is_whole "$1/$hash" 2>/dev/null || { rm -rf "${1:?}/$hash" && mv "$1/$draft" "$1/$hash"; }
}

find_recorder() {
    mark=$1 user=$(id -u) draft=draft.$$
    umask 077
    trap '' PIPE XFSZ
    say system "$(uname -s) $(uname -m) $(uname -r)"
    read -r hash names || return 1
    set -- "${XDG_CACHE_HOME:-$HOME/.cache}/kymoprof" ${TMPDIR:+"$TMPDIR/kymoprof-$user"} \
        "/tmp/kymoprof-$user" "/var/tmp/kymoprof-$user" "/dev/shm/kymoprof-$user"
    for place; do
        if is_private "$place" 2>/dev/null && is_whole "$place/$hash" 2>/dev/null; then
            say ready "$place/$hash"
            printf %s "$place/$hash"
            return
        fi
    done
    for place; do
        trouble=$(install_in "$place" 2>&1)
        result=$?
        { is_private "$place" && rm -rf "${place:?}/$hash/$draft" "${place:?}/$draft"; } 2>/dev/null
        if [ $result = 0 ]; then
            say ready "$place/$hash"
            printf %s "$place/$hash"
            return
        fi
        say unfit "$place: $(printf '%s\n' "$trouble" | sed -n '1{s/.*: //;p;}')"
    done
    say nowhere
}

{ set -- "$(find_recorder "$1")"; } 3>&1
[ -n "$1" ] && exec "$1/bin/kymoprof" forwarder
