#!/bin/sh
# Keeps a job off a node that has a fault. In slurm.conf:
#
#   Prolog=/etc/slurm/canary-prolog.sh
#   PrologFlags=Alloc
#   BatchStartTimeout=120
#   SchedulerParameters=nohold_on_prolog_fail
#
# When a prolog fails, Slurm drains the node and requeues the job, which it holds unless
# nohold_on_prolog_fail is set. So this one fails only on a fault of the node: a missing program
# or a broken baseline would otherwise drain every node in turn.

# A prolog has no search path, and none of a login's variables.
export PATH=/usr/local/bin:/usr/bin:/bin
SHAKEDOWN=shakedown # the package puts it in /usr/bin, and `cmake --install` in /usr/local/bin
BASELINE=/etc/shakedown/baseline.jsonl
LOG=/var/log/shakedown-canary.log
OPTIONS= # more of them, such as --env CUDA_HOME=/opt/cuda
REFUSE=fault # or 'fault|not-tested|changed', to keep jobs off those nodes too
# shellcheck source=/dev/null
[ ! -r /etc/slurm/canary.conf ] || command . /etc/slurm/canary.conf

# Other jobs may have the node's other GPUs.
if [ -n "${SLURM_JOB_GPUS:-}" ]; then
    set -- --approve --only "$SLURM_JOB_GPUS"
else
    set -- --passive
fi

# shellcheck disable=SC2086
report=$("$SHAKEDOWN" canary --baseline "$BASELINE" --node "$SLURMD_NODENAME" "$@" $OPTIONS 2>&1) ||
    printf '%s job %s: %s\n' "$(date -u +%FT%TZ)" "$SLURM_JOB_ID" "$report" >>"$LOG"
# The status would not do: the loader also gives 1, for a program that cannot start.
! printf '%s\n' "$report" | grep -Eq "^($REFUSE): "
