#!/usr/bin/env bash
# Test hosts: head (10.77.0.1, holds the bridge) and n1..nN (10.77.0.11 and up). Each has its own
# network, UTS and mount namespace, sshd, /var/tmp and /dev/shm. They share the other files and
# the process ids. There is no default route and no DNS.
# Usage: [TESTBED=FOLDER] hosts.sh COMMAND     (default folder: /tmp/testbed)
#   check            fail, saying why, if this machine cannot hold the hosts
#   up [N]           start head and N hosts (default 4)
#   on HOST ARGV...  run a command on a host, in the current folder
#   pids HOST        list the processes in a host's network namespace
#   cut HOST         take a host's link down: its packets vanish
#   heal HOST        bring the link up again
#   down             remove the hosts and all that runs on them, Slurm and Kubernetes included
set -euo pipefail
# shellcheck source=tests/remote/bed/common.sh
source "$(dirname "$0")/common.sh"
state=$TESTBED/hosts

check() {
    ((EUID == 0)) || die "the test hosts need root"
    need ip nsenter unshare setsid ssh ssh-keygen /usr/sbin/sshd
    unshare --net --uts --mount sh -c 'ip link add br0 type bridge && ip link add type veth' ||
        die "cannot make namespaces with a bridge and veth links"
}

configure() {
    local i
    {
        echo "127.0.0.1 localhost"
        echo "10.77.0.1 head"
        for ((i = 1; i <= $1; i++)); do echo "10.77.0.$((10 + i)) n$i"; done
    } >"$state/etc-hosts"
    sed 's/^hosts:.*/hosts: files/' /etc/nsswitch.conf >"$state/nsswitch.conf"
    echo "nameserver 127.0.0.1" >"$state/resolv.conf"
    : >"$state/empty"

    mkdir -m 700 "$state/ssh"
    ssh-keygen -q -t ed25519 -N '' -f "$state/host_key"
    ssh-keygen -q -t ed25519 -N '' -f "$state/ssh/id_ed25519"
    cp "$state/ssh/id_ed25519.pub" "$state/ssh/authorized_keys"
    echo "* $(<"$state/host_key.pub")" >"$state/ssh/known_hosts"
    cat >"$state/ssh/config" <<END
BatchMode yes
ConnectTimeout 10
# The default post-quantum key exchange costs CPU on every connection.
KexAlgorithms curve25519-sha256
END
    cat >"$state/sshd_config" <<END
HostKey $state/host_key
PidFile none
UsePAM no
UseDNS no
PasswordAuthentication no
MaxStartups 200
SetEnv TMPDIR=/var/tmp
Subsystem sftp internal-sftp
END
    # All namespaces share the kernel's 1024 learned ARP entries, too few for 64 hosts that talk
    # to each other. Permanent entries do not count.
    awk 'NR > 1 { split($1, byte, "."); printf "%s 02:00:00:00:00:%02x\n", $1, byte[4] }' \
        "$state/etc-hosts" >"$state/ethers"
}

connect() {
    local host=$1 ns ip mac link=eth0
    ns=$(namespace "$host")
    ip=$(address "$host")
    printf -v mac '02:00:00:00:00:%02x' "${ip##*.}"
    echo "$host" >>"$state/list"
    ip netns add "$ns"
    if [[ $host == head ]]; then
        link=br0
        ip -n "$ns" link add br0 address "$mac" type bridge
    else
        ip -n "$(namespace head)" -batch - <<END
link add v-$host type veth peer name eth0 address $mac netns $ns
link set v-$host master br0 up
END
    fi
    ip -n "$ns" -batch - <<END
link set lo up
address add $ip/24 dev $link
link set $link up
$(awk -v link=$link '{ print "neighbour add", $1, "lladdr", $2, "dev", link }' "$state/ethers")
END
}

# Runs in the host's new namespaces and becomes its sshd.
boot() {
    local folder=$state/$1
    echo "$1" >/proc/sys/kernel/hostname
    # A fresh /sys shows this host's links, but would hide the cgroups.
    mount --rbind /sys/fs/cgroup "$state/cgroup"
    mount -t sysfs sysfs /sys
    mount --no-mtab --move "$state/cgroup" /sys/fs/cgroup
    mount --bind "$state/etc-hosts" /etc/hosts
    mount --bind "$state/nsswitch.conf" /etc/nsswitch.conf
    mount --bind "$state/resolv.conf" /etc/resolv.conf
    mount --bind "$state/ssh" /root/.ssh
    [[ ! -f /root/.bashrc ]] || mount --bind "$state/empty" /root/.bashrc
    mount -t tmpfs tmpfs /dev/shm
    mount -t tmpfs tmpfs /var/tmp
    echo $$ >"$folder/pid"
    exec /usr/sbin/sshd -D -e -f "$state/sshd_config"
}

up() {
    local count=${1:-4} host hosts
    if [[ ! $count =~ ^[1-9][0-9]{0,2}$ ]] || ((count > 240)); then
        die "The number of hosts must be from 1 to 240."
    fi
    case $TESTBED/ in
    /var/tmp/* | /dev/shm/*) die "The hosts could not see $TESTBED: each has its own." ;;
    esac
    check
    mkdir -p "$TESTBED" /run/sshd
    [[ -d /root/.ssh ]] || mkdir -m 700 /root/.ssh
    mkdir "$state" || die "A bed is already up in $TESTBED."
    trap 'tail -n 3 "$state"/*/sshd.log >&2 || true; down' EXIT
    mkdir "$state/cgroup"
    configure "$count"
    mapfile -t hosts < <(echo head && seq -f 'n%g' "$count")
    for host in "${hosts[@]}"; do
        connect "$host"
        mkdir "$state/$host"
        setsid --fork nsenter --net="/run/netns/$(namespace "$host")" unshare --uts --mount \
            "$scripts/hosts.sh" _boot "$host" </dev/null >"$state/$host/sshd.log" 2>&1
    done
    for host in "${hosts[@]}"; do
        await 60 grep -q listening "$state/$host/sshd.log"
    done
    trap - EXIT
}

# Succeeds once nothing is left to kill.
kill_processes() {
    local pids
    mapfile -t pids < <(ip netns pids "$1")
    ((${#pids[@]})) || return 0
    kill -KILL "${pids[@]}" 2>/dev/null || true
    return 1
}

down() {
    local host ns status=0
    "$scripts/k8s.sh" down || status=1
    if [[ -f $state/list ]]; then
        while read -r host; do
            ns=$(namespace "$host")
            [[ -e /run/netns/$ns ]] || continue
            kill_processes "$ns" || true
        done <"$state/list"
        while read -r host; do
            ns=$(namespace "$host")
            [[ -e /run/netns/$ns ]] || continue
            (await 30 kill_processes "$ns") && ip netns delete "$ns" || status=1
        done <"$state/list"
    fi
    ((status == 0)) || die "Some of the bed is left; its state stays in $TESTBED."
    rm -rf "$state" "$TESTBED/slurm" "$TESTBED/k8s"
    [[ ! -d $TESTBED ]] || rmdir --ignore-fail-on-non-empty "$TESTBED"
}

link_is_up() {
    [[ $(ip -n "$(namespace head)" -details link show "v-$1") == *"state forwarding"* &&
        $(ip -n "$(namespace "$1")" link show eth0) == *"state UP"* ]]
}

case ${1:-} in
on | pids | cut | heal) [[ -f $state/${2:-}/pid ]] || die "No host '${2:-}' is up in $TESTBED." ;;
esac
case ${1:-} in
check) check ;;
up) up "${2:-}" ;;
on) exec nsenter --target "$(<"$state/$2/pid")" --net --uts --mount env --chdir="$PWD" "${@:3}" ;;
pids) ip netns pids "$(namespace "$2")" ;;
cut) ip -n "$(namespace head)" link set "v-$2" down ;;
heal)
    ip -n "$(namespace head)" link set "v-$2" up
    await 30 link_is_up "$2"
    ;;
down) down ;;
_boot) boot "$2" ;;
*) usage ;;
esac
