#!/bin/sh
# Drains a node that has a fault. It loads nothing, so it is safe beside jobs. In slurm.conf:
#
#   HealthCheckProgram=/etc/slurm/canary-health-check.sh
#   HealthCheckInterval=300
#
# Slurm takes no action on this program's exit status, and kills it after 60 s. Only a fault
# drains the node, and nothing here resumes one. The alerts report everything else.

export PATH=/usr/local/bin:/usr/bin:/bin
SHAKEDOWN=shakedown # the package puts it in /usr/bin, and `cmake --install` in /usr/local/bin
BASELINE=/etc/shakedown/baseline.jsonl
METRICS=/var/lib/prometheus/node-exporter/shakedown-canary.prom
OPTIONS=
# shellcheck source=/dev/null
[ ! -r /etc/slurm/canary.conf ] || command . /etc/slurm/canary.conf

node=${SLURMD_NODENAME:-$(hostname -s)}
# shellcheck disable=SC2086
report=$("$SHAKEDOWN" canary --baseline "$BASELINE" --node "$node" --passive \
    --prometheus "$METRICS" $OPTIONS)
# The status would not do: the loader also gives 1, for a program that cannot start.
case $report in fault:*) ;; *) exit 0 ;; esac

# A node that is drained already keeps its reason.
scontrol show node "$node" | grep -q 'State=.*DRAIN' ||
    scontrol update nodename="$node" state=drain reason="canary $(printf '%s\n' "$report" | head -n 1)"
