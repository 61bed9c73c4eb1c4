#!/usr/bin/env bash
# Installs the library from a release archive and from a git URL, and builds a program on each in every way.
set -euo pipefail
# shellcheck source=scripts/snapshot.sh
source "$(dirname "${BASH_SOURCE[0]}")/snapshot.sh"

largest_library=2500000
model=$root/examples/digits.onnx
lean=(-Dtests=disabled -Dexamples=false -Dopencl=disabled)

expect_digit() {
    [[ $("$@" "$model") == 'The picture shows a 4.' ]] || die "$* gave the wrong answer"
}

# install_from SOURCE PREFIX [OPTION...]: the installation is moved once it is made, and the build removed.
install_from() {
    quietly meson setup "$1/build" "$1" --prefix "$2.first" --libdir lib "${lean[@]}" "${@:3}"
    quietly meson install -C "$1/build"
    rm -rf "$1/build"
    mv "$2.first" "$2"
}

new_consumer() {
    cp -r "$root/tests/packages" "$1"
    cp "$root/examples/embed.c" "$1"
}

use_installed() (
    local prefix=$1 flags
    new_consumer "$prefix-consumer"
    cd "$prefix-consumer"
    export PKG_CONFIG_PATH=$prefix/lib/pkgconfig LD_LIBRARY_PATH=$prefix/lib
    read -ra flags <<<"$(pkg-config --cflags --libs nettransform)"
    quietly cc embed.c "${flags[@]}" -o shared
    quietly c++ -std=c++11 -Wall -Wextra -Wpedantic -Werror consumer.cpp "${flags[@]}" -o cxx
    read -ra flags <<<"$(pkg-config --static --cflags --libs nettransform)"
    quietly cc -static embed.c "${flags[@]}" -o static
    quietly cmake -S . -B cmake -DCMAKE_PREFIX_PATH="$prefix"
    quietly cmake --build cmake
    for program in ./shared ./cxx cmake/shared cmake/cxx; do
        expect_digit "$program"
    done
    unset LD_LIBRARY_PATH
    for program in ./static cmake/static; do
        ! readelf --dynamic "$program" | grep -q libnettransform || die "$program needs the shared library"
        expect_digit "$program"
    done
    quietly "$prefix/bin/nettransform" run "$model" --input "image=$root/examples/digits_input.npy"
    quietly mandoc -T lint -W warning "$prefix/share/man/man1/nettransform.1"
)

# use_as_subproject FOLDER WRAP_LINE...
use_as_subproject() {
    new_consumer "$1"
    mkdir -p "$1/subprojects/packagefiles"
    cp "$archive" "$1/subprojects/packagefiles"
    printf '%s\n' "${@:2}" '[provide]' 'dependency_names = nettransform' >"$1/subprojects/nettransform.wrap"
    quietly meson setup "$1/build" "$1" --force-fallback-for nettransform --buildtype plain
    quietly ninja -C "$1/build" embed
    expect_digit "$1/build/embed"
}

stripped_size() {
    strip -o "$stage/stripped.so" "$1/lib/libnettransform.so"
    stat --format %s "$stage/stripped.so"
}

expect_left_out() {
    local message
    ! message=$("$stage/minimal/bin/nettransform" "$@" 2>&1) || die "a minimal build could do: $*"
    [[ $message == *'minimal build'* ]] || die "$message"
}

echo "check-packages: from the archive of meson dist"
git clone --quiet "file://$stage/repository" "$stage/cloned"
quietly meson setup "$stage/dist" "$stage/cloned" "${lean[@]}"
quietly meson dist -C "$stage/dist" --no-tests
archive=$(echo "$stage"/dist/meson-dist/*.tar.xz)
release_name=$(basename "$archive" .tar.xz)
mkdir "$stage/unpacked"
tar --extract --file "$archive" --directory "$stage/unpacked" --strip-components 1
install_from "$stage/unpacked" "$stage/from-archive"
use_installed "$stage/from-archive"
use_as_subproject "$stage/wrap-file" '[wrap-file]' "directory = $release_name" "source_filename = ${archive##*/}"

echo "check-packages: from a git URL"
install_from "$stage/cloned" "$stage/from-git"
use_installed "$stage/from-git"
use_as_subproject "$stage/wrap-git" '[wrap-git]' "directory = $release_name" \
    "url = file://$stage/repository" 'revision = main'

echo "check-packages: a minimal build"
install_from "$stage/cloned" "$stage/minimal" -Dminimal=true -Dserver=disabled
use_installed "$stage/minimal"
"$stage/from-git/bin/nettransform" transform "$model" -o "$stage/model.pbtxt" >/dev/null
expect_left_out inspect "$stage/model.pbtxt"
expect_left_out transform "$model" -o "$stage/cut.pbtxt"
expect_left_out transform "$model" --export-onnx "$stage/exported.onnx"

full_size=$(stripped_size "$stage/from-git")
minimal_size=$(stripped_size "$stage/minimal")
echo "check-packages: stripped, the library has $full_size bytes, and a minimal one $minimal_size"
((minimal_size < full_size && full_size < largest_library)) || die "it must stay under $largest_library"
