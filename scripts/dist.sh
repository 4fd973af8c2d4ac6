#!/usr/bin/env bash
# Packs a finished build into BUILD_FOLDER/dist, as a .deb, a tarball and a zip for Windows.
#
#   dist.sh BUILD_FOLDER COMPRESSION_LEVEL
set -euo pipefail
umask 022

root=$(dirname "$(dirname "$(realpath "$0")")")
parts=$root/scripts/dist
build=$(realpath "$1")
level=$2
output=$build/dist
version=$("$build/bin/kymoprof" --version)
version=${version#kymoprof }
processor=$(uname -m)
name=kymoprof-$version
work=$(mktemp -d "$build/packing.XXXXXX")
trap 'rm -rf "$work"' EXIT
# Take file dates from the commit, so that the packages are reproducible.
SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(git -C "$root" log -1 --format=%ct 2>/dev/null || date +%s)}
export SOURCE_DATE_EPOCH

# gather_licences FOLDER [LIBRARY...]
gather_licences() {
    local libgcc

    libgcc=$(dpkg-query -S "$(realpath "$(gcc -print-libgcc-file-name)")")
    # The aarch64 libraries may have different versions, and the LGPL needs the exact ones.
    "$root/scripts/licences.sh" "$1" "$root"/build/tools/aarch64/usr/share/doc/lib{dw,iberty}-dev \
        "$root/build/tools/sources/civetweb/debian" "${libgcc%%:*}" libc6-dev musl-dev libdw-dev \
        libiberty-dev libsqlite3-dev libzstd-dev zlib1g-dev libdeflate-dev liblzma-dev libbz2-dev \
        libsodium-dev libunistring-dev opencl-c-headers "${@:2}"
}

# Stages the files that both Linux packages hold.
stage() {
    local prefix=$work/$name target

    cmake --install "$build" --prefix "$prefix" >/dev/null
    for target in x86_64 aarch64; do
        if [[ ! -x $prefix/lib/kymoprof/targets/$target/bin/kymoprof ]]; then
            echo "dist.sh: the build has no remote recorder for $target; see CMake's warnings" >&2
            return 1
        fi
    done
    strip --remove-section=.comment "$prefix/bin/kymoprof"
    # Use the remote recorder's agents, which are the same but have no debug information.
    cp -PR "$prefix/lib/kymoprof/targets/$processor/lib/kymoprof" "$prefix/lib"
    gather_licences "$prefix/share/doc/kymoprof/third-party"
    chmod -R u+w,go=rX "$prefix"
}

write_changelog() {
    printf 'kymoprof (%s) unstable; urgency=medium\n\n  * Release %s.\n\n -- %s  %s\n' "$version" \
        "$version" "$(sed -n 's/^Maintainer: //p' "$parts/control")" \
        "$(date -Rud "@$SOURCE_DATE_EPOCH")"
}

pack_deb() (
    local tree=debian/tmp
    local share=$tree/usr/share

    cd "$work"
    mkdir -p "$tree/DEBIAN"
    cp -a "$name" "$tree/usr"
    cp "$parts/control" debian
    write_changelog >debian/changelog
    gzip -9n <debian/changelog >"$share/doc/kymoprof/changelog.gz"
    gzip -9n "$share/man/man1/kymoprof.1"
    mv "$share/zsh/site-functions" "$share/zsh/vendor-completions"
    ln -sf ../../common-licenses/Apache-2.0 "$share/doc/kymoprof/LICENSE"
    install -m 644 "$parts/copyright" "$share/doc/kymoprof"
    install -D -m 644 "$parts/lintian-overrides" "$share/lintian/overrides/kymoprof"
    # Only the program adds dependencies. The agents use the glibc of the program that loads them.
    dpkg-shlibdeps "$tree/usr/bin/kymoprof"
    dpkg-gencontrol
    (cd "$tree" && find usr -type f -print0 | sort -z | xargs -0 md5sum >DEBIAN/md5sums)
    dpkg-deb --root-owner-group -Zxz "-z$level" --build "$tree" "$output" >/dev/null
)

pack_tarball() {
    install "$build/portable/kymoprof" "$work/$name/bin"
    tar -C "$work" --sort=name --owner=0 --group=0 --numeric-owner --mtime="@$SOURCE_DATE_EPOCH" \
        -c "$name" | gzip -n "-$level" >"$output/$name-linux-$processor.tar.gz"
}

# The zip has the same remote recorders as the Linux packages, so it needs their licences too.
pack_zip() (
    local folder=$work/windows/$name

    mkdir -p "$folder"
    cp -R "$build"/windows/{bin,lib} "$folder"
    x86_64-w64-mingw32-strip "$folder"/bin/*.exe "$folder"/lib/kymoprof/kymoprof-*
    cp -R "$work/$name/share/doc/kymoprof" "$folder/doc"
    rm -r "$folder/doc/third-party"
    gather_licences "$folder/doc/third-party" "$root"/build/tools/windows/*/debian libz-mingw-w64-dev \
        mingw-w64-x86-64-dev gcc-mingw-w64-x86-64-win32
    cd "$work/windows"
    cmake -E tar cf "$output/$name-windows-x86_64.zip" --format=zip "--mtime=$(date -Rud "@$SOURCE_DATE_EPOCH")" "$name"
)

mkdir -p "$output"
rm -f "$output"/kymoprof-*.zip "$output"/kymoprof_*.deb "$output"/kymoprof-*-linux-*.tar.gz
stage
pack_deb
pack_tarball
pack_zip
ls -1 "$output"/kymoprof[-_]*
