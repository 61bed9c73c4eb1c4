#!/usr/bin/env bash
# Cuts and runs the small model beside this script, showing each command.
# Usage: examples/demo.sh NETTRANSFORM
set -euo pipefail

if (($# != 1)); then
    echo "usage: $0 NETTRANSFORM (the path of the command)" >&2
    exit 2
fi
command=$(realpath "$(command -v "$1" || echo "$1")")
examples=$(realpath "$(dirname "$0")")

# Work on copies, so that the commands read as they would in any folder and leave nothing behind.
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cp "$examples/digits.onnx" "$examples/digits_input.npy" "$folder"
cd "$folder"

step() {
    printf '\n# %s\n$ nettransform %s\n' "$1" "${*:2}"
    "$command" "${@:2}"
}

step "examples/digits.onnx is a tiny convolutional net that reads seven-segment digits." \
    inspect digits.onnx
step "Cut it for a backend that, we pretend, has no Tanh." \
    transform digits.onnx --block-op Tanh --bound batch=32 -o cut.onnx
step "Run it, cut like that, on noisy pictures of the digits 3 1 4 1 5 9 2 6." \
    run digits.onnx --block-op Tanh --input image=digits_input.npy
