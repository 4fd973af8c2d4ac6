#!/usr/bin/env bash
# Checks formatting and the direction of includes, and runs the linters.
#
#   lint.sh BUILD_FOLDER    check; the Windows build is in BUILD_FOLDER/windows
#   lint.sh --fix           format in place
set -euo pipefail

cd "$(dirname "$(realpath "$0")")/.."
PATH=$PATH:$PWD/build/tools/ruff/bin:$PWD/web/node_modules/.bin

mapfile -t c_files < <(find src tests bench examples -name '*.[ch]' -o -name '*.cc' -o -name '*.cu')
mapfile -t shell_files < <(find scripts src tests -name '*.sh' && echo .ci/run)

if [[ $1 == --fix ]]; then
    clang-format -i "${c_files[@]}"
    shfmt -i 4 -w "${shell_files[@]}"
    ruff format -q
    (cd web && prettier --log-level warn --write .)
    exit
fi

clang-format --dry-run --Werror "${c_files[@]}"
shfmt -i 4 -d "${shell_files[@]}"
shellcheck "${shell_files[@]}"
ruff format -q --check
ruff check -q
mypy --strict --cache-dir "$1/mypy" --no-error-summary scripts bench
(cd web && prettier --log-level warn --check . && tsc && eslint .)
python3 scripts/check_layers.py src

# tidy BUILD_FOLDER PATTERN: runs clang-tidy. It skips files that the build left out for lack of
# headers, as those have no compile command.
tidy() {
    sed -n 's/^ *"file": "\(.*\)",\{0,1\}$/\1/p' "$1/compile_commands.json" | grep -E "$2" | sort -u |
        grep -v "^$(realpath "$1")/" |
        xargs -d '\n' -n 8 -P "${JOBS:-$(nproc)}" nice clang-tidy -p "$1" --quiet \
            2> >(grep -v 'warnings\? generated' >&2)
}

tidy "$1" '\.cc?$'
tidy "$1/windows" '/(src/[a-z/]+|tests)/windows/.*\.c$'
