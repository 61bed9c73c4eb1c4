# shellcheck shell=bash
# shellcheck disable=SC2034 # ./dev uses the variables
# Sourced by ./dev: installs system packages and the oracles' Python environments.

cache=${XDG_CACHE_HOME:-~/.cache}/libnettransform
onnx_python=$cache/onnx/bin/python
caffe2_python=$cache/caffe2/bin/python
torch_python=$cache/torch/bin/python
openvino_python=$cache/openvino/bin/python
ray_python=$cache/ray/bin/python
exports=$cache/exports
arm64_root=$cache/arm64
bench_files=$cache/bench

build_packages=(gcc libc6-dev meson ninja-build pkg-config libprotobuf-c-dev protobuf-c-compiler uthash-dev check
    libmicrohttpd-dev libjansson-dev)
opencl_packages=(ocl-icd-opencl-dev libclblast-dev)
arm64_packages=(libprotobuf-c-dev check libsubunit-dev) # each has a static library

onnx_pins=(onnx==1.22.0 onnxruntime==1.26.0 numpy==2.4.6 huggingface_hub==2.8.0 pytest==9.2.0 ruff==0.17.8
    mypy==2.5.0 highspy==1.16.1 'tritonclient[http]==2.76.0' prometheus_client==0.27.0
    sympy==1.14.0) # ONNX Runtime's quantizer imports sympy
caffe2_conda_pins=(python=3.9 pytorch-cpu=1.10.2 protobuf=3.19.6 numpy=1.23.5 future six pip)
caffe2_pip_pins=(pytest==8.4.2)
torch_conda_pins=(python=3.13 pytorch-cpu=2.14.1 pip)
torch_pip_pins=(transformers==5.17.0 onnx==1.22.0 onnxscript==0.7.2 onnx_ir==1.2.0)
ray_pins=('ray[serve]==2.61.0' numpy==2.4.6 pytest==9.2.0)
openvino_pins=(openvino==2026.5.1 numpy==2.4.6)

say() {
    printf 'dev: %s\n' "$*" >&2
}

die() {
    say "$@"
    exit 1
}

# Runs a command, and shows its output only if it fails.
quietly() {
    local output
    if ! output=$("$@" 2>&1); then
        printf '%s\n' "$output" >&2
        die "this failed: $*"
    fi
}

# A folder's stamp says how it was made. It is written last, so a half-made folder has none.
stamp_matches() {
    [[ -f $1/dev-stamp && $(<"$1/dev-stamp") == "$2" ]]
}

write_stamp() {
    printf '%s\n' "$2" >"$1/dev-stamp"
}

has_header() {
    # shellcheck disable=SC2086 # CC may be several words, as in "ccache gcc"
    echo "#include <$1>" | ${CC:-cc} -E -x c -
}

# Whether what a Debian package provides is here, however it was installed.
is_present() {
    case $1 in
    gcc) command -v cc || [[ -n ${CC:-} ]] ;;
    libc6-dev) has_header stdio.h ;;
    ninja-build) command -v ninja ;;
    libprotobuf-c-dev) pkg-config --exists libprotobuf-c ;;
    protobuf-c-compiler) command -v protoc-c ;;
    uthash-dev) has_header uthash.h ;;
    libmicrohttpd-dev) pkg-config --exists libmicrohttpd ;;
    libjansson-dev) pkg-config --exists jansson ;;
    check) pkg-config --exists check ;;
    libclang-rt-dev) echo 'int main(void) { return 0; }' | clang -fsanitize=address -x c - -o /dev/null ;;
    gcc-aarch64-linux-gnu) command -v aarch64-linux-gnu-gcc ;;
    libc6-dev-arm64-cross) CC=aarch64-linux-gnu-gcc has_header stdio.h ;;
    ocl-icd-opencl-dev) pkg-config --exists OpenCL ;;
    libclblast-dev) pkg-config --exists clblast ;;
    pocl-opencl-icd) compgen -G '/etc/OpenCL/vendors/pocl*' ;;
    qemu-user) command -v qemu-aarch64 ;;
    abigail-tools) command -v abidiff ;;
    graphviz) command -v dot ;;
    xz-utils) command -v xz ;;
    python3-venv) python3 -c 'import ensurepip, venv' ;;
    *) command -v "$1" ;;
    esac >/dev/null 2>&1
}

# need PACKAGE...: installs those that are missing.
need() {
    local package missing=() apt=(env DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=120)
    for package in "$@"; do
        is_present "$package" || missing+=("$package")
    done
    ((${#missing[@]} > 0)) || return 0

    command -v apt-get >/dev/null ||
        die "there is no apt-get here. Install what Debian calls: ${missing[*]}"
    say "installing with apt-get: ${missing[*]}"
    if ((EUID != 0)); then
        if ! command -v sudo >/dev/null || ! sudo true; then
            die "that needs root. Have this run, then try again: apt-get install ${missing[*]}"
        fi
        apt=(sudo "${apt[@]}")
    fi
    # An unrelated source that is out of reach fails the update; the install shows whether it mattered.
    "${apt[@]}" update -qq || true
    quietly "${apt[@]}" install -y --no-install-recommends "${missing[@]}"
    hash -r
}

# They are unpacked, with package lists of their own, so that the system needs no second architecture.
unpack_arm64_libraries() (
    command -v apt-get >/dev/null || die "there is no apt-get here, to fetch for arm64: ${arm64_packages[*]}"
    say "unpacking Debian's arm64 packages into $arm64_root: ${arm64_packages[*]}"
    mkdir -p "$arm64_root/apt/lists/partial"
    cd "$arm64_root/apt" || exit
    local package apt=(apt-get -o APT::Architecture=arm64 -o APT::Architectures=arm64
        -o "Dir::State::Lists=$PWD/lists" -o "Dir::Cache=$PWD" -o Dir::State::Status=/dev/null)
    "${apt[@]}" update -qq 2>/dev/null || true
    quietly "${apt[@]}" download "${arm64_packages[@]}"
    for package in ./*.deb; do
        dpkg-deb --extract "$package" "$arm64_root"
    done
    rm -rf "$arm64_root/apt"
)

need_arm64_libraries() {
    mkdir -p "$cache"
    {
        flock 9
        if ! stamp_matches "$arm64_root" "${arm64_packages[*]}"; then
            rm -rf "$arm64_root"
            unpack_arm64_libraries
            write_stamp "$arm64_root" "${arm64_packages[*]}"
        fi
    } 9>"$arm64_root.lock"
}

make_onnx_environment() {
    python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))' ||
        die "the oracles need python3 to be 3.11 or later, and it is $(python3 --version)"
    say "installing with pip into $1: ${onnx_pins[*]}"
    quietly python3 -m venv "$1"
    quietly "$1/bin/python" -m pip install "${onnx_pins[@]}"
}

# conda_create DIR PIN...
conda_create() {
    local conda
    conda=$(command -v micromamba || command -v mamba || command -v conda) ||
        die "this comes from conda-forge, so it needs micromamba, mamba or conda on the PATH." \
            "micromamba is a single file: see 'Micromamba Installation' in the Mamba documentation."
    quietly "$conda" create -y -p "$1" --override-channels -c conda-forge "${@:2}"
}

make_caffe2_environment() {
    say "installing into $1 (1.3 GB): ${caffe2_conda_pins[*]} ${caffe2_pip_pins[*]}"
    conda_create "$1" "${caffe2_conda_pins[@]}"
    quietly "$1/bin/python" -m pip install "${caffe2_pip_pins[@]}"
}

# PyPI's PyTorch would bring several gigabytes of GPU libraries.
make_torch_environment() {
    say "installing into $1 (2 GB): ${torch_conda_pins[*]} ${torch_pip_pins[*]}"
    conda_create "$1" "${torch_conda_pins[@]}"
    quietly "$1/bin/python" -m pip install "${torch_pip_pins[@]}"
}

# --no-deps leaves out openvino-telemetry, the package through which OpenVINO reports its use.
make_openvino_environment() {
    say "installing with pip into $1: ${openvino_pins[*]}"
    quietly python3 -m venv "$1"
    quietly "$1/bin/python" -m pip install --no-deps "${openvino_pins[@]}"
}

make_ray_environment() {
    say "installing with pip into $1: ${ray_pins[*]}"
    quietly python3 -m venv "$1"
    quietly "$1/bin/python" -m pip install "${ray_pins[@]}"
}

# need_environment NAME PINS MODULES: makes it anew unless it was finished, with these pins, and still works.
need_environment() {
    local dir=$cache/$1
    mkdir -p "$cache"
    {
        flock 9 # another checkout may be making it
        if ! stamp_matches "$dir" "$2" || ! "$dir/bin/python" -I -c "import $3" >/dev/null 2>&1; then
            rm -rf "$dir"
            "make_$1_environment" "$dir"
            quietly "$dir/bin/python" -I -c "import $3"
            write_stamp "$dir" "$2"
        fi
    } 9>"$dir.lock"
}

need_onnx_python() {
    need_environment onnx "${onnx_pins[*]}" 'onnx, onnxruntime, huggingface_hub, pytest, ruff, mypy'
}

need_caffe2_python() {
    need_environment caffe2 "${caffe2_conda_pins[*]} ${caffe2_pip_pins[*]}" 'caffe2.python.workspace, pytest'
}

need_torch_python() {
    need_environment torch "${torch_conda_pins[*]} ${torch_pip_pins[*]}" 'torch, transformers, onnxscript'
}

need_openvino_python() {
    need_environment openvino "${openvino_pins[*]}" openvino
}

need_ray_python() {
    need_environment ray "${ray_pins[*]}" 'ray.serve, pytest'
}

# need_bench_folder SCRIPT...: empties it if the pins, or the scripts that make its files, changed.
need_bench_folder() {
    local wanted
    wanted="${onnx_pins[*]} ${torch_conda_pins[*]} ${torch_pip_pins[*]} $(cat "$@" | cksum)"
    stamp_matches "$bench_files" "$wanted" && return
    rm -rf "$bench_files"
    mkdir -p "$bench_files"
    write_stamp "$bench_files" "$wanted"
}

# need_exports SCRIPT: has it export the models that are missing, or all if it or the pins changed.
need_exports() {
    local pins="${torch_conda_pins[*]} ${torch_pip_pins[*]}" wanted
    wanted="$pins $(cksum <"$1")"
    mkdir -p "$cache"
    {
        flock 8
        if ! stamp_matches "$exports" "$wanted"; then
            need_torch_python
            stamp_matches "$exports/begun" "$wanted" || rm -rf "$exports"
            mkdir -p "$exports/begun"
            write_stamp "$exports/begun" "$wanted" # so that an interrupted export resumes
            say "exporting pretrained models into $exports (4 GB, a few minutes)"
            quietly "$torch_python" -I "$1" "$exports"
            write_stamp "$exports" "$wanted"
        fi
    } 8>"$exports.lock"
}
