#!/usr/bin/env bash
# Usage: check_abi.sh BUILD [update]. Any change fails, an addition too, so that the baseline pins that as well.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build=$1 action=${2:-compare}
[[ $action == @(compare|update) ]] || {
    echo "abi: the only argument is 'update'" >&2
    exit 2
}

# abidiff overlooks a constant that takes the value of another in its enum.
constants() {
    grep -o '<enumerator .*' "$1" | sort -u
}

folder=$root/tests/compatibility/abi
status=0
for library in "$build/libnettransform.so" "$build/tests/compatibility/libbackend_abi.so"; do
    name=$(basename "$library" .so)
    baseline=$folder/$name.abi
    abidw --suppressions "$folder/opaque.suppressions" --exported-interfaces-only --drop-undefined-syms \
        --no-architecture --no-corpus-path --no-comp-dir-path --no-elf-needed --no-show-locs --short-locs --type-id-style hash \
        --out-file "$build/$name.abi" "$library"
    if [[ $action == update ]]; then
        cp "$build/$name.abi" "$baseline"
    fi
    abidiff --harmless "$baseline" "$build/$name.abi" || status=1
    diff <(constants "$baseline") <(constants "$build/$name.abi") || status=1
done
if ((status != 0)); then
    echo "abi: it has changed. If all of that is additions that docs/reliability.md allows, run ./dev abi update" >&2
    exit 1
fi
echo "abi: it equals the baseline"
