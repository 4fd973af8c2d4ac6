#!/usr/bin/env bash
# Gathers the licences of the libraries in a package, from Debian's files.
#
#   licences.sh OUTPUT_FOLDER LIBRARY...
#
# A LIBRARY is the name of an installed package, or the path of an unpacked one's folder with its
# copyright and changelog: SOURCE/debian, or usr/share/doc/PACKAGE.
set -euo pipefail

output=$1

# Prints SOURCE=VERSION.
source_of() {
    if [[ $1 != */* ]]; then
        dpkg-query -W -f '${source:Package}=${source:Version}\n' "$1" | sed -n 1p
        return
    fi
    local changelog=$1/changelog

    [[ -e $changelog ]] || changelog+=.Debian.gz
    gzip -cdf "$changelog" | sed -n '1s/ (\([^)]*\)).*/=\1/p'
}

mkdir -p "$output/common-licenses"
for library in "${@:2}"; do
    source=$(source_of "$library")
    [[ $library == */* ]] || library=/usr/share/doc/$library
    cp "$library/copyright" "$output/${source%%=*}.txt"
    echo "$source"
done | sort -u >"$output/SOURCES"

# The copyright files only refer to these texts. The LGPL 3 is a supplement to the GPL 3.
for text in /usr/share/common-licenses/*; do
    if [[ $text == */GPL-3 ]] || grep -qwF "$text" "$output"/*.txt; then
        cp "$text" "$output/common-licenses"
    fi
done
cp "$(dirname "$(realpath "$0")")/dist/third-party.txt" "$output/README"
