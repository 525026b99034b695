# shellcheck shell=bash
# What the bed's scripts share. TESTBED names the folder that holds one bed's state. Its
# namespaces and cgroups are named after that folder, so that several beds can run at once.
PATH=$PATH:/usr/sbin:/sbin
TESTBED=$(realpath -m "${TESTBED:-/tmp/testbed}")
export TESTBED
prefix=bed-$(sha256sum <<<"$TESTBED" | cut -c1-8)
scripts=$(dirname "$(realpath "${BASH_SOURCE[0]}")")

die() {
    echo "$*" >&2
    exit 1
}

usage() {
    sed -n '2,/^[^#]/s/^# \?//p' "$0" >&2
    exit 2
}

need() {
    local program
    for program; do
        command -v "$program" >/dev/null || die "$program is missing (scripts/install-deps cluster)"
    done
}

# await SECONDS COMMAND...: repeats the command until it succeeds.
await() {
    local deadline=$((SECONDS + $1))
    shift
    until "$@"; do
        ((SECONDS < deadline)) || die "Gave up waiting for: $*"
        sleep 0.1
    done
}

# on HOST COMMAND...: runs the command on that host, in the current folder.
on() {
    "$scripts/hosts.sh" on "$@"
}

namespace() {
    echo "$prefix-$1"
}

address() {
    awk -v host="$1" '$2 == host { print $1 }' "$TESTBED/hosts/etc-hosts"
}
