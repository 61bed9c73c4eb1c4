#!/usr/bin/env bash
# Installs the Python package from a folder, a wheel and a git URL, and tests it. Arguments go to pytest.
set -euo pipefail
# shellcheck source=scripts/snapshot.sh
source "$(dirname "${BASH_SOURCE[0]}")/snapshot.sh"

export TMPDIR=$stage # pip builds there
cd "$stage"
quietly "$onnx_python" -m venv fresh

# try_install REQUIREMENT: into an environment with nothing else.
try_install() {
    echo "check-python: pip install $1"
    quietly fresh/bin/python -m pip install --no-cache-dir "$1"
    quietly fresh/bin/nettransform run "$root/examples/digits.onnx" --input "image=$root/examples/digits_input.npy"
    quietly fresh/bin/python "$root/examples/embed.py" "$root"/examples/digits{.onnx,_input.npy}
    quietly fresh/bin/python -m pip uninstall --yes nettransform
}

quietly fresh/bin/python -m pip wheel --no-deps --wheel-dir wheels ./repository
wheel=$(echo wheels/*.whl)
if (($# == 0)); then
    try_install ./repository
    try_install "$wheel"
    try_install "git+file://$stage/repository"
fi

# The oracles' environments stay as they are. The package has no code for one Python, so Caffe2's can use it too.
quietly fresh/bin/python -m pip install --no-deps --target site "$wheel"
export PYTHONPATH=$stage/site
cd "$root"
"$onnx_python" -m pytest -q tests/python "$@"
(($# > 0)) || "$caffe2_python" -m pytest -q tests/python/test_caffe2_script.py
