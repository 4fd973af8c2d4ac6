#!/usr/bin/env bash
# Runs a command as on a user's machine: the checkout is hidden, and installations are discarded.
#
#   machine.sh HIDDEN_FOLDER... -- COMMAND ARGUMENTS
#
# COMMAND runs in /mnt, which is the current folder. It finds the hidden folders and /tmp empty.
# What it writes to /usr, /etc and /var is gone when it ends, and so is any process that it leaves.
#
# Needs: root; overlayfs, util-linux.
set -euo pipefail

if (($$ != 1)); then
    exec unshare --mount --pid --kill-child --mount-proc bash "$0" "$@"
fi

mount --bind . /mnt
cd /mnt
mount -t tmpfs -o mode=755 rig /run
for folder in usr etc var; do
    mkdir -p "/run/$folder"/{upper,work}
    mount -t overlay -o "lowerdir=/$folder,upperdir=/run/$folder/upper,workdir=/run/$folder/work" \
        rig "/$folder"
done
while [[ $1 != -- ]]; do
    [[ ! -d $1 ]] || mount -t tmpfs rig "$1"
    shift
done
mount -t tmpfs rig /tmp
"${@:2}"
