#!/usr/bin/env bash
# Runs every linter, even after one fails. ./dev lint sets up and calls it.
# Usage: lint.sh BUILD_DIR PYTHON [FILE.c...]
set -euo pipefail

build=$1
python=$2
tidy_files=()
for file in "${@:3}"; do
    tidy_files+=("$(realpath -e "$file")")
done
cd "$(dirname "${BASH_SOURCE[0]}")/.."

folders=(include lib passes backends tools python examples tests bench scripts)
mapfile -t c_files < <(find "${folders[@]}" -name '*.[ch]' -o -name '*.cl' -o -name '*.cpp' | sort)
mapfile -t shell_files < <(find "${folders[@]}" -name '*.sh' | sort)
mapfile -t typed_files < <(find "${folders[@]}" -name '*.py' ! -name 'test_*' ! -path tests/python/conftest.py | sort)
((${#tidy_files[@]} > 0)) || mapfile -t tidy_files < <(find "${folders[@]}" -name '*.c' -o -name '*.cpp' | sort)

tidy() {
    # clang-tidy needs the generated headers, and nothing else from the build.
    ninja -C "$build" build.ninja >/dev/null || return
    ninja -C "$build" -t targets all | sed -n 's/^\(.*\.h\): CUSTOM_COMMAND.*/\1/p' |
        xargs -r -d '\n' ninja -C "$build" --quiet >/dev/null || return
    # Without carets, the compiler inside doesn't count the warnings that were suppressed in system headers.
    printf '%s\0' "${tidy_files[@]}" | xargs -0 -n 1 -P "$(nproc)" clang-tidy -p "$build" --quiet \
        --extra-arg=-Wno-unknown-warning-option --extra-arg=-fno-caret-diagnostics
}

failed=()
step() {
    echo "lint: $1"
    "${@:2}" || failed+=("$1")
}

step clang-format clang-format --dry-run --Werror "${c_files[@]}"
step shellcheck shellcheck --external-sources dev .ci/run "${shell_files[@]}"
step ruff "$python" -m ruff check --quiet .
step ruff-format "$python" -m ruff format --quiet --diff .
step mypy "$python" -m mypy "${typed_files[@]}"
step script-tests "$python" -m pytest -q tests/scripts
step layers "$python" scripts/check_layers.py
step clang-tidy tidy

if ((${#failed[@]} > 0)); then
    echo "lint: failed: ${failed[*]}" >&2
    exit 1
fi
echo "lint: clean"
