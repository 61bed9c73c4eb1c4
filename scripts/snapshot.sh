# shellcheck shell=bash
# Sourced by the checks that build the project as a stranger would get it.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT

# shellcheck source=scripts/setup.sh
source "$root/scripts/setup.sh"

# Builds that differ only in their folder then share their objects.
export CCACHE_BASEDIR=$stage CCACHE_NOHASHDIR=1

# $stage/repository holds the working tree, uncommitted changes included, as one commit.
git init --quiet --initial-branch main "$stage/repository"
git -C "$stage/repository" --work-tree "$root" add --all
git -C "$stage/repository" -c user.name=check -c user.email=check@localhost -c commit.gpgsign=false \
    commit --quiet --no-verify --message Snapshot
git -C "$stage/repository" reset --quiet --hard
