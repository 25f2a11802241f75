#!/usr/bin/env bash
# Set up both sandbox back ends on Debian 12, with no image registry. Does only what is missing.
#
#     tools/setup_sandbox.sh [MORE DEBIAN PACKAGES]
set -euo pipefail

context="$(cd "$(dirname "$0")/../stillme/sandbox" && pwd)"
image=stillme-sandbox:1
base=localhost/stillme-sandbox-base:12

as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

install_missing() {
    local package missing=()
    for package in "$@"; do
        [ "$(dpkg-query --show --showformat='${db:Status-Status}' "$package" 2>/dev/null)" = installed ] ||
            missing+=("$package")
    done
    [ ${#missing[@]} = 0 ] && return
    echo "Installing ${missing[*]}"
    as_root apt-get update -qq
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${missing[@]}" >/dev/null
}

build_base() {
    install_missing debootstrap debian-archive-keyring
    echo "Building a Debian base image (a minute or two)"
    scratch="$(mktemp -d)"
    trap 'as_root rm -rf --one-file-system "$scratch"' EXIT
    # In a mount namespace of its own, an interrupted debootstrap leaves nothing mounted.
    as_root unshare --mount debootstrap --variant=minbase --include=python3 bookworm "$scratch/root" >"$scratch/log" ||
        { tail "$scratch/log" >&2; exit 1; }
    # debootstrap copies the host's name and resolver into etc/.
    as_root tar --create --directory "$scratch/root" --exclude=./etc/{hostname,resolv.conf} \
        --exclude=./{dev,var/cache/apt,var/lib/apt/lists,var/log,usr/share/{doc,info,locale,man}}/'*' . >"$scratch/base.tar"
    podman import --quiet "$scratch/base.tar" "$base" >/dev/null
}

install_missing bubblewrap python3 podman runc "$@"
# Podman without root needs these as well.
[ "$(id -u)" = 0 ] || install_missing uidmap fuse-overlayfs

if ! podman image exists "$image"; then
    podman image exists "$base" || build_base
    podman --runtime runc build --quiet --pull=never --network none --ulimit nofile=1024:1024 \
        --ulimit nproc=256:256 --build-arg "BASE=$base" --tag "$image" "$context" >/dev/null
    echo "Built $image"
fi
