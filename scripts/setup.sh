#!/usr/bin/env bash
# Installs what the named groups need and this machine lacks.
#
#   setup.sh [build] [aarch64] [windows] [wine] [dist] [demo] [test]
#            [real] [kit] [bench] [pytorch] [lint] [slow] [wild] [wild-short]
set -euo pipefail

root=$(dirname "$(dirname "$(realpath "$0")")")
tools=$root/build/tools

is_ubuntu() {
    [[ -r /etc/os-release ]] && grep -q '^ID=ubuntu' /etc/os-release
}

perf_package() {
    if is_ubuntu; then
        echo "linux-tools-$(uname -r)"
    else
        echo linux-perf
    fi
}

# Ubuntu's browsers are snaps, which can't write to the folders in which the tests run.
browser_packages() {
    is_ubuntu || echo chromium firefox-esr
}

# gcc-multilib would do too, but it can't be installed beside a cross compiler.
packages_for_32_bit() {
    local version

    [[ $(uname -m) == x86_64 ]] || return 0
    version=$(apt-cache depends gcc 2>/dev/null | sed -n 's/^ *Depends: gcc-\([0-9]*\)$/\1/p')
    echo libc6-dev-i386 "${version:+lib32gcc-$version-dev}"
}

packages_of() {
    case $1 in
    build) echo gcc libc6-dev make cmake pkg-config libzstd-dev zlib1g-dev libdeflate-dev libsqlite3-dev \
        libdw-dev libelf-dev libiberty-dev libcivetweb-dev esbuild opencl-c-headers musl-dev liblzma-dev libbz2-dev \
        libsodium-dev libunistring-dev "$(packages_for_32_bit)" ;;
    aarch64) echo gcc-aarch64-linux-gnu libc6-dev-arm64-cross ;;
    windows) echo gcc-mingw-w64-x86-64-win32 libz-mingw-w64-dev dpkg-dev tcl ;;
    wine) echo wine wine64 ;;
    dist) echo dpkg-dev xz-utils ;;
    demo) echo ocl-icd-opencl-dev pocl-opencl-icd ;;
    test) echo g++ binutils libcmocka-dev python3 python3-pytest util-linux strace \
        sqlite3 zstd protobuf-compiler time libjemalloc2 libtcmalloc-minimal4 libunwind8 ;;
    real) echo nodejs tmux clang "$(browser_packages)" golang-go clpeak valgrind "$(perf_package)" \
        openssh-server openssh-client slurmctld slurmd slurm-client munge iproute2 libopenmpi-dev \
        openmpi-bin libmpich-dev mpich qemu-user git zsh man-db python3-gevent python3-eventlet ;;
    kit) echo patchelf ;;
    pytorch) ;;
    slow) echo lintian default-jdk-headless ;;
    wild-short) echo "$(perf_package)" iproute2 nodejs golang-go openssh-server openssh-client \
        redis-server ;;
    wild) echo "$(packages_of wild-short)" git default-jdk-headless rustc ripgrep postgresql lammps \
        openmpi-bin dpkg-dev ;;
    bench) echo libyajl-dev heaptrack ;;
    lint) echo clang clang-format clang-tidy libclang-rt-dev shellcheck shfmt mypy ;;
    *)
        echo "setup.sh: there is no group '$1'" >&2
        return 2
        ;;
    esac
}

is_installed() {
    dpkg-query -W -f '${db:Status-Status}\n' "$1" 2>/dev/null | grep -qx installed
}

install_packages() {
    local package missing=() as_root=()

    # Without apt, install nothing. CMake then names whatever is missing.
    command -v apt-get >/dev/null || return 0
    for package in "$@"; do
        is_installed "$package" || missing+=("$package")
    done
    ((${#missing[@]} > 0)) || return 0
    echo "Installing ${missing[*]}" >&2
    ((EUID == 0)) || as_root=(sudo)
    # One unreachable source must not stop packages that come from the others.
    "${as_root[@]}" apt-get update -qq || true
    if ! "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends "${missing[@]}"; then
        echo "Could not install them. Have an administrator run: apt-get install ${missing[*]}" >&2
        echo "If they are present under other names, run make with KYMOPROF_NO_INSTALL=1." >&2
        return 1
    fi
}

# install_tool FOLDER PACKAGE..., for what Debian doesn't package.
install_tool() {
    [[ -e $tools/$1/installed ]] && return
    command -v micromamba >/dev/null || return
    echo "Installing ${*:2} from conda-forge into build/tools/$1" >&2
    micromamba create -y -q -p "$tools/$1" -c conda-forge "${@:2}" && touch "$tools/$1/installed"
}

has_header() {
    local folder

    for folder in "${CUDA_HOME:-}" "${CONDA_PREFIX:-}" /usr/local/cuda /usr; do
        [[ -r $folder/include/$1 || -r $folder/extras/CUPTI/include/$1 ]] && return
    done
    return 1
}

# install_header HEADER FOLDER PACKAGE...
install_header() {
    has_header "$1" || install_tool "${@:2}" ||
        echo "$1 needs a CUDA toolkit or micromamba; what uses it is left out." >&2
}

install_vendor_headers() {
    install_header nvtx3/nvToolsExt.h nvtx cuda-nvtx-dev
    install_header nvml.h nvml cuda-nvml-dev
    install_header cupti.h cupti cuda-cupti-dev cuda-cudart-dev_linux-64 cuda-crt-dev_linux-64
}

# has_unpacked FOLDER PACKAGE...: fails if the list has changed since the folder was unpacked.
has_unpacked() {
    grep -qsxF "${*:2}" "$1/installed"
}

# The packages are only unpacked, so that dpkg needs no second architecture.
unpack_arm_libraries() {
    local folder=$tools/aarch64 package
    local packages=(musl-dev linux-libc-dev libzstd-dev zlib1g-dev libdw-dev libelf-dev liblzma-dev
        libbz2-dev libdeflate-dev libiberty-dev libsodium-dev opencl-c-headers)

    has_unpacked "$folder" "${packages[@]}" && return
    echo "Unpacking the libraries for aarch64 into build/tools/aarch64" >&2
    rm -rf "$folder"
    mkdir -p "$folder"/apt/{lists,archives}/partial
    local apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64
        -o "APT::Sandbox::User=$(id -un)" -o Dir::State::status=/dev/null
        -o "Dir::State::Lists=$folder/apt/lists" -o "Dir::Cache=$folder/apt")

    "${apt[@]}" update || true
    (cd "$folder/apt" && "${apt[@]}" download "${packages[@]}")
    for package in "$folder"/apt/*.deb; do
        dpkg -x "$package" "$folder"
    done
    # Move OpenCL's headers to their own folder, to keep the C library's headers off the include
    # path.
    mkdir -p "$folder/opencl"
    mv "$folder/usr/include/CL" "$folder/opencl"
    rm -r "$folder/apt"
    echo "${packages[*]}" >"$folder/installed"
}

# unpack_sources FOLDER PACKAGE...
unpack_sources() {
    local folder=$tools/$1 package version suite

    echo "Unpacking the sources of ${*:2} into build/tools/$1" >&2
    rm -rf "$folder"
    mkdir -p "$folder"/apt/{lists/partial,parts}
    local options=(-o "APT::Sandbox::User=$(id -un)" -o "Dir::Cache=$folder/apt"
    -o "Dir::State::Lists=$folder/apt/lists" -o "Dir::Etc::SourceParts=$folder/apt/parts"
    -o "Dir::Etc::SourceList=$folder/apt/sources.list")

    # shellcheck disable=SC2016 # these are apt's fields
    apt-get indextargets --no-release-info --format 'deb-src $(REPO_URI) $(RELEASE) $(COMPONENT)' \
        'Identifier: Packages' | sort -u >"$folder/apt/sources.list"
    apt-get -qq "${options[@]}" update || true
    for package in "${@:2}"; do
        # A mirror may lack the sources of the latest update, or have them in only one of its suites.
        for version in $(apt-cache "${options[@]}" showsrc --only-source "$package" | sed -n 's/^Version: //p' | sort -Vru); do
            while read -r suite; do
                echo "$suite" >"$folder/apt/suite.list"
                (cd "$folder/apt" && apt-get -qq "${options[@]}" -o "Dir::Etc::SourceList=$folder/apt/suite.list" \
                    source --download-only "$package=$version") >/dev/null 2>&1 && break 2
            done <"$folder/apt/sources.list"
            echo "Could not fetch the source of $package $version" >&2
            rm -f "$folder/apt/$package"_*
        done
        dpkg-source -q --no-check --no-copy -x "$folder/apt/$package"_*.dsc "$folder/$package"
    done
    rm -r "$folder/apt"
}

# Debian has no Windows builds of these, so they are built from its sources.
unpack_windows_sources() {
    local folder=$tools/windows packages=(libzstd libdeflate sqlite3 civetweb libiberty libsodium)

    has_unpacked "$folder" "${packages[@]}" && return
    unpack_sources windows "${packages[@]}"
    (cd "$folder/sqlite3" && ./configure --disable-tcl && make sqlite3.c) >"$folder/sqlite3.log"
    echo "${packages[*]}" >"$folder/installed"
}

# unpack_python_tests VERSION DEBIAN_RELEASE, as conda-forge leaves CPython's tests out.
unpack_python_tests() {
    local folder=$tools/python-tests mirror

    [[ -d $folder/usr/lib/python$1 ]] && return
    echo "Unpacking the tests of CPython $1 into build/tools/python-tests" >&2
    mkdir -p "$folder"/apt/{lists/partial,parts}
    local apt=(apt-get -qq -o "APT::Sandbox::User=$(id -un)" -o "Dir::Cache=$folder/apt"
    -o Dir::State::status=/dev/null -o "Dir::State::Lists=$folder/apt/lists"
    -o "Dir::Etc::SourceParts=$folder/apt/parts" -o "Dir::Etc::SourceList=$folder/apt/sources.list")

    # shellcheck disable=SC2016 # this is apt's field
    if mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p) &&
        echo "deb $mirror $2 main" >"$folder/apt/sources.list" && "${apt[@]}" update &&
        (cd "$folder/apt" && "${apt[@]}" download "libpython$1-testsuite"); then
        dpkg -x "$folder"/apt/*.deb "$folder"
    else
        echo "They need a mirror of Debian $2 among apt's sources, and are left out." >&2
    fi
    rm -r "$folder/apt"
}

# These tools test and lint the viewer. Building the viewer needs none of them.
install_web_tools() {
    [[ $root/web/node_modules/.package-lock.json -nt $root/web/package-lock.json ]] && return
    command -v npm >/dev/null || install_packages npm
    echo "Installing the packages of web/package.json into web/node_modules" >&2
    npm ci --prefix "$root/web" --silent --ignore-scripts --no-audit --no-fund
}

is_wanted() {
    [[ $groups == *" $1 "* ]]
}

install_tools() {
    local version

    if is_wanted build; then
        install_vendor_headers
    fi
    if is_wanted aarch64; then
        unpack_arm_libraries
    fi
    # Tests check the agent against these releases of CUPTI and Python.
    if is_wanted real; then
        for version in 12.1 13.0 13.2; do
            install_tool "cupti-$version" "cuda-cupti=$version" || true
        done
        # Only this package has libnvperf_host, which knows the metrics.
        for version in 12.6 12.9; do
            install_tool "cupti-dev-$version" "cuda-cupti-dev=$version" || true
        done
        for version in 3.9 3.10 3.11 3.12 3.13 3.14; do
            install_tool "python-$version" "python=$version" || true
        done
        for version in 3.10 3.14; do
            install_tool "python-gevent-$version" "python=$version" gevent eventlet || true
        done
        install_tool python-free-threaded python-freethreading || true
        # Debian's MPI packages lack MPI 5 and its standard ABI.
        install_tool mpich-5 mpich=5 || true
        install_tool openmpi-5 openmpi=5 || true
    fi
    if is_wanted bench; then
        install_tool py-spy py-spy || true
    fi
    if is_wanted wild-short; then
        install_tool python-3.12 python=3.12 || true
        install_tool python-3.13 python=3.13 || true
    fi
    if is_wanted wild; then
        for version in 3.10 3.11 3.12 3.13 3.14; do
            install_tool "python-$version" "python=$version" || true
        done
        install_tool python-libraries python=3.12 gevent psutil pandas pytest hypothesis || true
    fi
    if is_wanted pytorch || is_wanted wild; then
        install_tool pytorch pytorch-cpu
    fi
    if is_wanted lint && ! command -v ruff >/dev/null && ! install_tool ruff ruff; then
        echo "Linting needs ruff on the PATH, or micromamba to install it." >&2
        return 1
    fi
}

[[ -z ${KYMOPROF_NO_INSTALL:-} ]] || exit 0
groups=" $* "
wanted=()
for group in "$@"; do
    names=$(packages_of "$group")
    read -ra names_of_group <<<"$names"
    wanted+=("${names_of_group[@]}")
done
install_tools &
install_packages "${wanted[@]}"
if is_wanted windows; then
    unpack_windows_sources
fi
if is_wanted real || is_wanted lint; then
    install_web_tools
fi
if is_wanted wild || is_wanted slow; then
    unpack_python_tests 3.11 bookworm
fi
if is_wanted wild || is_wanted wild-short; then
    unpack_python_tests 3.13 trixie
fi
if is_wanted wild; then
    unpack_python_tests 3.14 forky
fi
if is_wanted wild && [[ ! -e $tools/wild-sources/libiberty ]]; then
    unpack_sources wild-sources libiberty
fi
if is_wanted dist && [[ ! -e $tools/sources/civetweb ]]; then
    unpack_sources sources civetweb
fi
wait $!
