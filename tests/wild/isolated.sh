#!/usr/bin/env bash
# Runs a command as if on an empty machine whose only network is its own loopback.
#
#   isolated.sh FOLDER BUILD COMMAND...
#
# FOLDER is the current one, as /run/work. kymoprof's BUILD is /run/kymoprof, the checkout is
# /run/source, and its build/tools is /run/tools. So paths are the same in each run, and any user
# can reach them. Whatever the command leaves running ends with it.
#
# Needs: root, util-linux, iproute2.
set -euo pipefail

if (($$ != 1)); then
    exec unshare --net --uts --ipc --pid --mount-proc --kill-child bash "$0" "$@"
fi

source=$(dirname "$(realpath "$0")")/../..
ip link set lo up
hostname localhost
# This also hides the sockets of the machine's own services.
mount -t tmpfs -o mode=755 wild /run
mkdir -p /run/{work,kymoprof,source,tools,sshd,dev/{pts,shm}} "$source/build/tools"
mount --bind "$1" /run/work
mount --bind "$2" /run/kymoprof
mount --bind "$source" /run/source
mount --bind "$source/build/tools" /run/tools
mount -t tmpfs wild /tmp

# Test suites try whichever devices they find, and some of those lead out of the namespace.
cp -a /dev/{null,zero,full,random,urandom,tty,fd,stdin,stdout,stderr} /run/dev
ln -s pts/ptmx /run/dev/ptmx
mount --bind /run/dev /dev
mount -t devpts -o newinstance,ptmxmode=666 wild /dev/pts
mount -t tmpfs wild /dev/shm
# Without a list of name servers, the C library asks the loopback.
[[ ! -e /etc/resolv.conf ]] || mount --bind /dev/null /etc/resolv.conf

cd /run/work
# Don't exec. This shell has to reap orphans, and the command would ignore most signals as PID 1.
"${@:3}"
exit
