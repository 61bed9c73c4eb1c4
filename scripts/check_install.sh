#!/usr/bin/env bash
# Installs a finished build into a temporary folder, and uses it as a stranger would.
# Usage: check_install.sh BUILD_DIR
set -euo pipefail

build=$1
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
read -ra compile <<<"${CC:-cc} -std=c11 -Wall -Wextra -Wpedantic -Werror"

# expect_none WHAT LINES
expect_none() {
    [[ -z $2 ]] && return
    printf 'check-install: %s:\n%s\n' "$1" "$2" >&2
    exit 1
}

meson install -C "$build" --no-rebuild --quiet --destdir "$stage"
shared=$(find "$stage" -name libnettransform.so)
libdir=$(dirname "$shared")
command=$(find "$stage" -type f -path '*/bin/nettransform')
prefix=${command%/bin/nettransform}

export PKG_CONFIG_PATH=$libdir/pkgconfig${PKG_CONFIG_PATH:+:$PKG_CONFIG_PATH}
read -ra cflags <<<"$(pkg-config --cflags nettransform)"
read -ra shared_libs <<<"$(pkg-config --libs nettransform)"

echo "check-install: each header compiles alone"
for header in "$prefix"/include/nettransform/*.h; do
    echo "#include <nettransform/${header##*/}>" | "${compile[@]}" "${cflags[@]}" -fsyntax-only -x c -
done

echo "check-install: the library exports the public functions and nothing else"
declared=$(sed -n 's/^NT_API [^(]*\b\(nt_[a-z0-9_]*\)(.*/\1/p' "$prefix"/include/nettransform/*.h | sort)
exported=$(nm --dynamic --defined-only --just-symbols "$shared" | sed '/^NETTRANSFORM_/d; s/@@NETTRANSFORM_.*//' | sort)
expect_none "declared but not exported" "$(comm -23 <(echo "$declared") <(echo "$exported"))"
expect_none "exported but not declared" "$(comm -13 <(echo "$declared") <(echo "$exported"))"
expect_none "the static library has names that could clash with a program's" \
    "$(nm --extern-only --defined-only --just-symbols "$libdir/libnettransform.a" | sed '/^nt_/d')"

echo "check-install: each call refuses NULLs with a status"
python3 "$root/scripts/call_with_nulls.py" "$shared" "$prefix"/include/nettransform/*.h

echo "check-install: it needs only the C library and protobuf-c"
expect_none "other libraries are needed" "$(readelf --dynamic "$shared" | sed -n 's/.*(NEEDED).*\[\(.*\)\]/\1/p' |
    sed -E '/^(lib(c|m|pthread|dl|protobuf-c)\.so|ld-linux)/d')"

echo "check-install: the code of docs/embedding.md builds, and prints what that page says"
guide=$root/docs/embedding.md
awk '/^```/ { inside = $0 == "```c"; next } inside' "$guide" >"$stage/embedding.c"
"${compile[@]}" "${cflags[@]}" "$stage/embedding.c" -o "$stage/embedding" -pthread "${shared_libs[@]}"
LD_LIBRARY_PATH=$libdir "$stage/embedding" "$root"/examples/digits{.onnx,_input.npy} |
    diff - <(awk '/^```/ { inside = $0 == "```text"; next } inside' "$guide")

echo "check-install: libonnxifi.so has its soname and 16 functions, and loads with no library path"
onnxifi=$libdir/nettransform/libonnxifi.so
expect_none "its soname is wrong" \
    "$(readelf --dynamic "$onnxifi" | sed -n 's/.*(SONAME).*\[\(.*\)\]/\1/p' | diff - <(echo libonnxifi.so))"
declared=$(sed -n 's/^ONNXIFI_PUBLIC onnxStatus \(onnx[A-Za-z]*\)(.*/\1/p' "$prefix/include/nettransform/onnxifi.h" | sort)
expect_none "its exports are not those of onnxifi.h" \
    "$(nm --dynamic --defined-only --just-symbols "$onnxifi" | sort | diff - <(echo "$declared"))"
env -u LD_LIBRARY_PATH python3 -c 'import ctypes, sys; ctypes.CDLL(sys.argv[1])' "$onnxifi"

echo "check-install: the command runs the demo"
bash "$root/examples/demo.sh" "$command" >/dev/null

echo "check-install: the onnxifi plug-in drives libonnxifi.so"
NETTRANSFORM_PLUGIN_PATH=$libdir/nettransform "$command" check-backend \
    "onnxifi:library=$libdir/nettransform/libonnxifi.so" --ops FC,Relu >/dev/null

echo "check-install: the steps of docs/backends.md lead to a checked plug-in"
PATH=$prefix/bin:$PATH bash "$root/scripts/check_guide.sh"
echo "check-install: fine"
