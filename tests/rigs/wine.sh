#!/usr/bin/env bash
# A private 64-bit Wine prefix with a warm server, for Windows console programs.
#
#   wine.sh start DIR      then:  DIR/run program.exe ARGUMENTS
#   wine.sh stop DIR
#
# DIR/run sets a UTF-8 locale (non-ASCII paths need one), uses no display and
# disables Mono and Gecko, so Wine never offers to download them. Drive C: is
# DIR/prefix/drive_c and drive Z: is /. The prefix is kept for the next start.
# A 32-bit program does not run, yet exits 0: check output, not only status.
# stop ends this prefix's server and programs, and no others.
#
# Needs: wine, wine64.
set -euo pipefail

die() {
    echo "wine.sh: $*" >&2
    exit 1
}

start() {
    mkdir -p "$WINEPREFIX" "$TMPDIR"
    {
        echo '#!/usr/bin/env bash'
        echo 'unset DISPLAY WAYLAND_DISPLAY'
        declare -p WINEPREFIX WINEARCH WINEDEBUG WINEDLLOVERRIDES LC_ALL TMPDIR
        # Debian's Wine has no preloader. A randomly placed heap now and then covers the page that
        # Windows needs at 0x7ffe0000, and Wine then exits with 1 and no message.
        echo 'exec setarch --addr-no-randomize wine "$@"'
    } >"$dir/run"
    chmod +x "$dir/run"
    # Start the background processes here, or they inherit the first program's
    # pipes and its reader never sees end of file. Status 2: already running.
    wineserver -p </dev/null >>"$dir/wine.log" 2>&1 || (($? == 2))
    "$dir/run" cmd /c exit </dev/null >>"$dir/wine.log" 2>&1 ||
        die "Wine did not start: $(tail -n 5 "$dir/wine.log")"
}

stop() {
    [[ -d $WINEPREFIX ]] || return 0
    wineserver -k || true # fails when none is running
    wineserver -w
}

[[ $# == 2 && $1 =~ ^(start|stop)$ ]] || die "usage: wine.sh start|stop DIR"
dir=$(realpath -m -- "$2")
export WINEPREFIX=$dir/prefix WINEARCH=win64 WINEDEBUG=-all LC_ALL=C.UTF-8
export WINEDLLOVERRIDES='mscoree,mshtml,winemenubuilder.exe=' TMPDIR=$dir/tmp
"$1"
