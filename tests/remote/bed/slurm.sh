#!/usr/bin/env bash
# Slurm on the hosts of hosts.sh: slurmctld on head, slurmd on n1..n4, 8 fake GPUs on each.
# Its clients work only on those hosts (hosts.sh on head sinfo). `hosts.sh down` ends it.
# Usage: [TESTBED=FOLDER] slurm.sh COMMAND
#   check    fail, saying why, if this machine cannot run Slurm
#   up       start it, after `hosts.sh up 4`
#   resume   return drained and down nodes to service, and wait until they answer
set -euo pipefail
# shellcheck source=tests/remote/bed/common.sh
source "$(dirname "$0")/common.sh"
state=$TESTBED/slurm
nodes=(n1 n2 n3 n4)

check() {
    need munged mungekey slurmctld slurmd srun sinfo squeue scontrol
    [[ -d /etc/slurm ]] || die "/etc/slurm is missing (scripts/install-deps cluster)"
}

configure() {
    local i
    for i in {0..7}; do mknod -m 666 "$state/dev/nvidia$i" c 1 3; done # copies of /dev/null
    cat >"$state/etc/slurm.conf" <<END
ClusterName=testbed
SlurmctldHost=head
SlurmUser=root
AuthType=auth/munge
# A requeued job waits for cred_expire, by default 120 s.
AuthInfo=socket=$state/munge/socket,cred_expire=10
StateSaveLocation=$state/saved
SlurmdSpoolDir=$state/spool/%n
SlurmctldPidFile=$state/slurmctld.pid
SlurmdPidFile=$state/slurmd-%n.pid
SlurmctldLogFile=$state/log/slurmctld.log
SlurmdLogFile=$state/log/%n.log
TmpFS=/var/tmp
TaskProlog=$state/etc/task-prolog
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/none
JobCompType=jobcomp/filetxt
JobCompLoc=$state/log/jobcomp.txt
MpiDefault=none
SlurmdParameters=config_overrides
SelectType=select/cons_tres
SelectTypeParameters=CR_Core
SchedulerParameters=sched_interval=1,batch_sched_delay=0,bf_interval=1
TopologyPlugin=topology/tree
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
KillWait=2
ReturnToService=2
GresTypes=gpu
NodeName=n[1-4] CPUs=8 RealMemory=2000 Gres=gpu:h100:8
PartitionName=batch Nodes=ALL Default=YES PriorityTier=10 PreemptMode=OFF
PartitionName=low Nodes=ALL PriorityTier=1 PreemptMode=REQUEUE
END
    cat >"$state/etc/topology.conf" <<END
SwitchName=leaf1 Nodes=n[1-2]
SwitchName=leaf2 Nodes=n[3-4]
SwitchName=spine Switches=leaf[1-2]
END
    cat >"$state/etc/gres.conf" <<END
AutoDetect=off
Name=gpu Type=h100 File=$state/dev/nvidia[0-7]
END
    echo CgroupPlugin=cgroup/v1 >"$state/etc/cgroup.conf"
    cat >"$state/etc/task-prolog" <<'END'
#!/bin/sh
# The nodes share /tmp, which real ones do not.
[ "${TMPDIR:-/tmp}" != /tmp ] || echo export TMPDIR=/var/tmp
END
    chmod +x "$state/etc/task-prolog"
}

# The nodes that are drained or down, or, given a pattern, in any state that it matches.
unusable() {
    on head sinfo --noheader --Node --partition batch --format '%N %T' |
        awk -v pattern="${1:-drain|down|fail}" '$2 ~ pattern { print $1 }'
}

in_service() {
    local names
    names=$(unusable 'drain|down|fail|unknown|inval|[*]') && [[ -z $names ]]
}

up() {
    local host
    check
    [[ -f $TESTBED/hosts/n4/pid ]] || die "Slurm needs 'hosts.sh up 4' first."
    mkdir "$state" || die "Slurm is already up in $TESTBED."
    trap 'tail -n 10 "$state"/log/* >&2' EXIT
    mkdir -p "$state"/{etc,saved,spool/n{1..4},log,munge,dev}
    cd "$state"
    configure
    for host in head "${nodes[@]}"; do on "$host" mount --bind "$state/etc" /etc/slurm; done
    mungekey --create --keyfile munge/key
    on head munged --force --socket="$state/munge/socket" --key-file="$state/munge/key" \
        --pid-file="$state/munge/pid" --seed-file="$state/munge/seed" \
        --log-file="$state/log/munged.log"
    on head slurmctld -c
    for host in "${nodes[@]}"; do on "$host" slurmd; done
    await 60 in_service
    trap - EXIT
}

resume() {
    local names
    names=$(unusable | paste -sd,)
    [[ -z $names ]] || on head scontrol update nodename="$names" state=resume
    await 120 in_service
}

case ${1:-} in
check | up | resume) "$1" ;;
*) usage ;;
esac
