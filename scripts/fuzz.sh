#!/usr/bin/env bash
# Usage: fuzz.sh BUILD SECONDS [TARGET...]. Corpora, logs and findings stay in BUILD, and later runs go on from them.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build=$1 seconds=$2
targets=("${@:3}")
((${#targets[@]} > 0)) || targets=(run caffe2 onnx text tensor hints request)

mkdir -p "$build"/{nets,findings}
"$build/tests/fuzz/write_nets" "$build/nets"
python3 "$root/tests/fuzz/make_seeds.py" "$build/nets" "$build/corpora"

fuzz() {
    local target=$1 program=$1 log=$build/fuzz-$1.log
    [[ $target != @(caffe2|onnx|text) ]] || program=load
    if "$build/tests/fuzz/fuzz_$program" "$build/corpora/$target" -max_total_time="$seconds" -max_len=8192 \
        -timeout=60 -artifact_prefix="$build/findings/$target-" >"$log" 2>&1; then
        echo "$target: $(tail -1 "$log")"
    else
        tail -60 "$log"
        echo "$target: a finding. To see it again: $build/tests/fuzz/fuzz_$program FILE"
        return 1
    fi
}
export -f fuzz
export build seconds
# shellcheck disable=SC2016 # the inner shell expands it
printf '%s\n' "${targets[@]}" | xargs -P "${FUZZ_JOBS:-$(nproc)}" -n 1 bash -O extglob -c 'fuzz "$1"' fuzz
