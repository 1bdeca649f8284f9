#!/bin/sh
# Installs what `make test-arm` needs on Debian 12 or later, and checks that the kernel can run it.
set -eu

packages="qemu-user-static mmdebstrap debian-archive-keyring systemd"
if [ "$(dpkg-query -W -f '${db:Status-Status}\n' $packages 2>&1 | sort -u)" != installed ]; then
    as_root=$([ "$(id -u)" = 0 ] || echo sudo)
    $as_root apt-get update -qq
    $as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends $packages
fi

unshare -Urm mount -t binfmt_misc binfmt_misc /proc/sys/fs/binfmt_misc || {
    echo "error: the emulator needs Linux 6.7 or later, with user namespaces allowed." >&2
    exit 1
}
