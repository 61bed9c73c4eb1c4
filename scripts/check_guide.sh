#!/usr/bin/env bash
# Follows docs/backends.md in an empty folder, with the nettransform that PATH and PKG_CONFIG_PATH lead to.
# It saves the block that starts with /* relu.c */, runs the sh blocks, and looks for the text blocks' lines in the output.
# The last step installs dense.so beside that library, so check_install.sh calls this on a temporary installation.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
guide=$root/docs/backends.md
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder"

# blocks LANGUAGE
blocks() {
    awk -v fence="\`\`\`$1" '/^```/ { inside = $0 == fence; next } inside' "$guide"
}

fail() {
    cat output.txt >&2
    echo "check-guide: $1" >&2
    exit 1
}

awk '$0 == "/* relu.c */" { inside = 1 } /^```/ { inside = 0 } inside' "$guide" >relu.c
blocks sh >steps.sh
EXAMPLES=$root/examples bash -eux steps.sh >output.txt 2>&1 || fail "the last step failed"
while IFS= read -r line; do
    grep -qxF -- "$line" output.txt || fail "no step printed '$line'"
done < <(blocks text)
